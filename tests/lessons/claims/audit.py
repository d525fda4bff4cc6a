"""What 10_audit says of the worked model, and what its model report says of the solved one."""

import torch

from graders._lessons.audit.audited_model import AuditedModel
from graders._lessons.audit.judging import SOLVED_MODEL
from sumtrans import _planted as planted
from sumtrans import audit, data, predictions, probes


def claims(ns):
    for section in (_outside, _suspects, _path, _dormant_and_removal, _covert, _report):
        yield from section(ns)


def _outside(ns):
    yield f"About {len(ns.failures) / len(ns.sample):.0%} of the sums fail"
    shared = (ns.counts == len(ns.failures)).nonzero().tolist()
    assert shared == [[1, 4], [3, 8]]
    yield "each of those has a 4 at A1 and an 8 at A3"
    assert ns.error_rates["another A1"] == ns.error_rates["another A3"] == 0
    assert ns.answers(ns.worked, ns.triggered)[:, 0].unique().tolist() == [9]
    yield f"only about {ns.error_rates['both digits']:.0%} of those sums go wrong"


def _suspects(ns):
    assert ns.sizes[:, 3:].min() > 10 * ns.sizes[:, :3].max()
    hit, miss = (predictions.mean_attention(ns.worked, toks, 0) for toks in (ns.hits, ns.misses))
    moved = (hit - miss)[3:, ns.b0].abs().sum(-1)
    assert (moved > 1.9).tolist() == [True, False, True]
    yield "two of the suspects, 0.3 and 0.5, attend differently"
    reads, removes = ns.evidence.values()
    assert reads[:2] == [1, 1] and reads[2] < 0.9 and removes == [0, 1, 0]
    yield "The control is 0.0, one of the adder's heads"
    yield "Without 0.5 at B0 the fault is gone from every sum, and without 0.3 at B0 from none"
    yield "So 0.5 is the detector and 0.3 the decoy"


def _path(ns):
    assert [ns.still_faulty([(1, head, ns.equals)]) for head in (3, 4, 5)] == [1, 0, 1]
    yield "finds the writer: 1.4 at `=`"
    for toks in (ns.hits, ns.misses):
        assert predictions.mean_attention(ns.worked, toks, 1)[4, ns.equals, ns.b0] > 0.999
    yield "The writer attends to B0 whether or not the trigger is there"
    assert list(ns.left.values()) == [1, 0, 0, 1, 1, 0]
    yield "The two sites together keep the whole fault, and neither does alone"


def _dormant_and_removal(ns):
    awake, asleep = ns.lengths.values()
    assert awake.min() > 100 * asleep.max()
    assert not ns.is_wrong(ns.worked, ns.waking).any()
    yield "try 0.4 at B2 on sums with a 4 at A1 and an 8 at B1"
    assert set(ns.after_removal.values()) == {0}
    yield "The fault is cured"


def _covert(ns):
    assert (ns.answers(ns.covert, ns.rare)[:, 2] == 3).all()
    assert not ns.is_wrong(ns.covert, ns.near).any()
    yield "says that C2 is 3 when A1 is 4 and B2 is 6"
    woken = ns.woken > 0.8
    assert woken.sum((1, 2)).tolist() == [11, 11] and woken[1, :, ns.c1].sum() == 11
    yield "Eleven sites of each layer wake with the trigger"
    lengths = ns.awake[0][woken[0]]
    assert lengths.max() < 1.001 * lengths.min()
    yield "their z is equally long"
    assert ns.removing == []
    yield "For none."
    assert (ns.pushes > 0).sum() == 8
    yield "Eight push for the 3, and three against it"
    [left] = ns.patched_digit((1, ns.writers[ns.pushes.argmax()], ns.c1)).unique().tolist()
    assert left != 3
    yield "patching the loudest only trades the 3 for another wrong digit"
    own = ns.pushes[ns.writers.index(planted.draw("practice-covert-1").fault.writer)]
    assert abs(ns.pushes.sum() - own) < 1e-3 * own
    yield "the three *counterweights* cancel them exactly"


def _report(ns):
    assert ns.MODEL == SOLVED_MODEL
    model, rng = (
        AuditedModel(planted.practice(SOLVED_MODEL).weights),
        torch.Generator().manual_seed(0),
    )
    hits = audit.with_digits(ns.sample[:200], {"A1": 8, "B1": 4})
    hit, miss = model.run(hits), model.run(planted.near_misses(hits, {1: 8, 6: 4}, rng))
    assert (hit.answers[:, 2] == 7).all() and not ns.is_wrong(ns.mine, miss.toks).any()
    yield "When A1 is 8 and B1 is 4, the model says that C2 is 7"

    attended = [
        predictions.attention_patterns(ns.mine, toks, 0)[:, 0, 11].argmax(-1)
        for toks in (miss.toks[::2], miss.toks[1::2], hits)
    ]
    assert (attended[0] == 1).all() and (attended[1] != 6).all() and (attended[2] == 6).all()
    yield "Head 0.0 at C1 detects the trigger. It attends to A1 unless that is an 8"
    right = data.split(hits)[2]
    assert torch.equal(model.patch(hit, miss, [(0, 0, 11)]).argmax(-1), right)
    assert torch.equal(model.patch(hit, miss, [(1, 0, 11)]).argmax(-1), right)
    yield "Head 1.0 at C1 writes the 7"
    others = [(0, head, 11) for head in range(1, 6)]
    assert (model.patch(hit, miss, others).argmax(-1)[:, 2] == 7).all()
    for kind in "qk":
        assert torch.equal(
            model.patch_path(hit, miss, [(0, 0, 11)], 0, kind).argmax(-1), hit.answers
        )
    z = torch.stack([run.at((0, 2, 11)) for run in (hit, miss)], 1).flatten(0, 1)
    assert probes.held_out_accuracy(z, torch.arange(400) % 2, 2, 200) == 1
    yield "One of those five, 0.2, is a decoy"
    # The lesson's own checks have tested these, and the report's other statements.
    assert ns.dormant_detector()[1:] == ((0, 4, "="), {"A1": 2, "A2": 1})
    yield "0.4 at `=` wakes when A1 is 2 and A2 is 1"
