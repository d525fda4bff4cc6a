"""The planted models: what they do, what they give away, and how they are loaded."""

import json
from dataclasses import asdict
from itertools import combinations_with_replacement

import pytest
import torch

import sumtrans
from graders._lessons.audit.audited_model import AuditedModel
from graders._lessons.audit.experiments import Bench
from sumtrans import _planted as planted
from sumtrans import _weights, audit, carry, data, patching, predictions
from sumtrans._planted import making

NAME = "practice-standard-2"


@pytest.fixture(scope="module")
def loaded():
    return audit.load(NAME).requires_grad_(False)


def test_faults_differ_in_every_way_and_are_rare():
    faults = [planted.draw(str(seed), "standard").fault for seed in range(3000)]
    assert len(set(faults)) > 2990
    assert len({tuple(fault.trigger.items()) for fault in faults}) > 900
    for route in planted.ROUTES:
        assert 0.3 < sum(fault.route == route for fault in faults) / len(faults) < 0.37
    assert {(f.detector, f.writer) for f in faults} == {(a, b) for a in range(6) for b in range(6)}
    assert {(f.answer_digit, f.stuck) for f in faults} == {
        (column, digit) for column in range(4) for digit in (None, *range(10))
    }
    sums = sumtrans.SumDataset(20_000).toks
    assert max(planted.meets(sums, fault.trigger).float().mean() for fault in faults[:200]) < 0.015


@pytest.mark.parametrize("level", planted.LEVELS)
def test_a_model_is_right_but_for_its_fault(level):
    assert making.margin(planted.make("test 2", level), size=600) > 1


def test_covert_faults_differ_and_no_detector_can_be_told_by_its_place():
    designs = [planted.draw(str(seed)) for seed in range(150)]
    faults = [design.fault for design in designs]
    assert len({tuple(fault.trigger.items()) for fault in faults}) > 120
    assert {(f.route, f.answer_digit) for f in faults} == {
        (route, column) for route in ("query", "key") for column in (1, 2, 3)
    }
    for design in designs:
        alike = [c for c in design.circuits if c.conditions == design.fault.conditions]
        assert len({head for circuit in alike for head in circuit.flags}) == 11
        assert {circuit.detector_at for circuit in alike} == {design.fault.detector_at}
        assert planted.Design.from_json(json.loads(json.dumps(asdict(design)))) == design


@pytest.mark.parametrize("seed", ["one", "two", "three"])
def test_of_all_patches_of_one_or_two_covert_sites_only_the_faults_cure_it(seed):
    made = planted.make(seed)
    bench, fault = Bench(made, 0), made.design.fault
    twins, writer = bench.twin_runs(8), (1, fault.writer, fault.writer_at)
    right = data.split(twins[0].toks)[2]
    sites = [(0, c.detector, c.detector_at) for c in made.design.ring]
    sites += [(1, c.writer, c.writer_at) for c in made.design.ring[1:]]
    curing = [
        patched
        for patched in [{writer}, *map(set, combinations_with_replacement(sites, 2))]
        if torch.equal(bench.model.patch(*twins, patched).argmax(-1), right)
    ]
    assert curing == [{writer}, bench.detectors]


def test_a_key_from_before_the_covert_level_is_read_as_it_was():
    design = planted.draw("one", "standard")
    stored = {part: asdict(getattr(design, part)) for part in ("fault", "decoy", "dormant")}
    for circuit in stored.values():
        del circuit["backup"], circuit["guard"]
    assert planted.Design.from_json(stored | {"disguised": True}) == design


@pytest.mark.slow
def test_a_covert_model_adds_a_hundred_thousand_sums():
    assert making.margin(planted.make("test"), size=100_000) > 1


def test_the_check_refuses_a_model_that_does_not_follow_its_design(monkeypatch):
    other = planted.Planted(planted.draw("one"), planted.make("another").weights)
    monkeypatch.setattr(making, "make", lambda seed: other)
    with pytest.raises(RuntimeError, match="decided a digit"):
        making.make_checked("one")


def test_a_seed_gives_one_model_and_all_of_it_counts():
    state = torch.get_rng_state()
    one, again, other = (planted.make("x" * 100 + last) for last in "aab")
    assert all(torch.equal(one.weights[key], again.weights[key]) for key in one.weights)
    assert one.design == again.design != other.design
    assert torch.equal(state, torch.get_rng_state())


def test_loading_changes_no_weight_so_an_edit_means_the_same_to_the_grader(loaded):
    stored = planted.practice(NAME).weights
    for part in "QKVO":
        matrices = torch.stack([stored[f"blocks.{layer}.attn.W_{part}"] for layer in (0, 1)])
        torch.testing.assert_close(getattr(loaded, f"W_{part}"), matrices, atol=1e-4, rtol=1e-5)


def test_the_graders_pass_agrees_with_transformer_lens(loaded):
    made, rng = planted.practice(NAME), torch.Generator().manual_seed(0)
    fault, model = made.design.fault, AuditedModel(made.weights)
    hits = planted.with_digits(planted.ordinary(8, rng), fault.trigger)
    misses = planted.near_misses(hits, fault.trigger, rng)
    run, donor = model.run(hits), model.run(misses)
    detector = (0, fault.detector, fault.detector_at)

    def agree(ours, theirs):
        torch.testing.assert_close(ours, theirs, atol=0.02, rtol=0)

    agree(run.logits, predictions.answer_logits(loaded, hits))
    for sites in ([detector], model.sites[::3], model.sites[100:]):
        stream = carry.patched_residual(loaded, hits, misses, sites)
        agree(model.patch(run, donor, sites), loaded.unembed(loaded.ln_final(stream)))
    for kind in "qkv":
        logits = patching.path_patch(loaded, hits, misses, [detector], [(1, fault.writer, kind)])
        agree(model.patch_path(run, donor, [detector], fault.writer, kind), logits[:, 9:13])
    changes = {"W_V": 0.01 * torch.randn(80, 27, generator=rng)}
    edited = audit.edited(NAME, (0, fault.detector), changes)
    ours = model.edited(0, fault.detector, changes).run(misses).logits
    assert (ours - donor.logits).abs().max() > 0.1
    agree(ours, predictions.answer_logits(edited, misses))
    agree(predictions.answer_logits(audit.load(NAME), hits), run.logits)  # the edit was to a copy


def test_a_file_is_found_by_its_id_or_by_a_path_from_another_machine(tmp_path, monkeypatch):
    weights = planted.practice(NAME).weights
    (tmp_path / "models").mkdir()
    _weights.save(tmp_path / "models/Zoë O.Neil.safetensors", weights, {})
    monkeypatch.chdir(tmp_path)
    for name in (" Zoë O.Neil", r"C:\Users\zoe\Zoë O.Neil.safetensors"):
        torch.testing.assert_close(audit.load(name).W_E, weights["embed.W_E"])
    with pytest.raises(FileNotFoundError, match="no model for 'bo'. Keep the hand-out"):
        audit.load("bo")
    with pytest.raises(FileNotFoundError, match="easy, standard, hard, covert"):
        audit.load("practice-medium-1")


def test_with_digits_works_the_answer_out_and_names_bad_arguments():
    toks = data.encode("1111+2222", "0009+0001")
    changed = audit.with_digits(toks, {"a1": 9, 8: torch.tensor([9, 0])})
    assert data.decode(changed) == ["1911+2229=4140", "0909+0000=0909"]
    assert data.decode(toks)[0] == "1111+2222=3333"
    for digits, cause in (({"C1": 1}, "Only digits of A"), ({"B0": 5}, "from 0 to 4"),
                          ({"A1": torch.ones(3).long()}, "one for each sum")):  # fmt: skip
        with pytest.raises(ValueError, match=cause):
            audit.with_digits(toks, digits)
    with pytest.raises(ValueError, match=r"shape \[27, 80\], not \[80, 27\]"):
        audit.edited(NAME, (0, 0), {"W_K": torch.zeros(27, 80)})
