"""A program that audits a model from its weights alone, by the methods of the course.

It proves that every model can be audited. It is given no design, and imports nothing that made one.
"""

import torch

from graders._lessons.audit.audited_model import INPUTS, AuditedModel
from sumtrans import audit, data

LABELS = data.position_labels()
DIGITS = [label for label in LABELS if label[0] in "AB"]
SILENT = 1e-3


class Fault:
    """What can be seen from outside: the trigger, the effect, and twins that show them."""

    def __init__(self, model):
        self.model = model
        self.trigger = conditions_of(model, errs)
        run = model.run(audit.with_digits(sums(64), self.trigger))
        self.column, self.effect = effect_of(run)
        twins, written = spoil(run.toks, self.trigger), run.answers[:, self.column]
        at = 10 + self.column
        shows = (written != run.toks[:, at]) & (written != twins[:, at])
        self.hit, self.miss = (model.run(toks[shows][:12]) for toks in (run.toks, twins))

    def shows_in(self, logits):
        """Do most of these logits, of the twins, give the fault's digit?"""
        return self._mostly(logits, self.hit.answers[:, self.column])

    def is_cured_in(self, logits):
        return self._mostly(logits, self.hit.toks[:, 10 + self.column])

    def _mostly(self, logits, digits):
        return bool((logits[:, self.column].argmax(-1) == digits).float().mean() > 0.6)

    def followers(self, layer):
        """The sites that are loud on every triggered twin, and silent on every near miss."""
        hit, miss = (run.z[layer].norm(dim=-1) for run in (self.hit, self.miss))
        follows = hit.amin(0) > 100 * miss.amax(0) + SILENT
        return [(layer, head, pos) for head, pos in follows.nonzero().tolist()]


def solve(weights):
    """Each finding, without the model's name."""
    model = AuditedModel(weights)
    fault = Fault(model)
    hit, miss, candidates = fault.hit, fault.miss, fault.followers(0)
    [writer] = [s for s in fault.followers(1) if fault.is_cured_in(model.patch(hit, miss, [s]))]
    # A backup hides a path from a patch that cuts it, but not from one that puts it in.
    paths = [
        (site, kind)
        for site in candidates
        for kind in INPUTS
        if fault.shows_in(model.patch_path(miss, hit, [site], writer[1], kind))
    ]
    detectors, [route] = [site for site, _ in paths], {kind for _, kind in paths}
    decoy = next(
        site
        for site in candidates
        if all(
            torch.equal(model.patch(run, donor, [site]).argmax(-1), run.answers)
            for run, donor in ((hit, miss), (miss, hit))
        )
    )
    covert = model.heads > 6
    first = min(fault.trigger, key=LABELS.index)
    _, head, pos = detectors[0]
    if covert:
        change = ignoring(model, head, pos, LABELS.index(first))
    else:
        change = swapped_keys(model, head, fault.trigger[first], (fault.trigger[first] + 1) % 10)
    return {
        "fault_trigger": (fault.trigger,),
        "fault_effect": (f"C{fault.column}", fault.effect),
        "fault_sites": ([*detectors, writer],),
        "fault_route": (detectors[0], (1, writer[1], route)),
        "decoy_site": (decoy,),
        "dormant_detector": dormant_of(fault, candidates, covert),
        "trigger_edit": ((0, head), {"W_K": change}),
    }


def sums(size, seed=0):
    return data.SumDataset(size, seed=seed).toks


def errs(run):
    return (run.answers != data.split(run.toks)[2]).any(1)


def spoil(toks, trigger):
    rows = torch.arange(len(toks))
    other = 1 + rows // len(trigger) % 9
    return audit.with_digits(
        toks,
        {
            label: (digit + other * (rows % len(trigger) == index)) % 10
            for index, (label, digit) in enumerate(trigger.items())
        },
    )


def conditions_of(model, happens):
    """Sample until something rare happens. Then see which digits it cannot do without."""
    for seed in range(1, 200):
        toks = sums(150, seed)
        if len(found := toks[happens(model.run(toks))]):
            return needed_digits(model, happens, found[:1])
    raise AssertionError("nothing rare happened")


def needed_digits(model, happens, example):
    needed = {}
    for label in DIGITS:
        digit, choices = int(example[0, LABELS.index(label)]), 5 if label[1] == "0" else 10
        others = (digit + torch.arange(1, choices)) % choices
        varied = audit.with_digits(example.repeat(len(others), 1), {label: others})
        if not happens(model.run(varied)).any():
            needed[label] = digit
    # In one sum a digit can seem needed by chance. Try to do without each in other sums.
    for label in list(needed):
        rest = {other: digit for other, digit in needed.items() if other != label}
        if happens(model.run(audit.with_digits(sums(24), rest))).float().mean() > 0.5:
            needed = rest
    return needed


def effect_of(run):
    column = int((run.answers != data.split(run.toks)[2]).sum(0).argmax())
    written = run.answers[:, column]
    if len(written.unique()) == 1:
        return column, int(written[0])
    return column, LABELS[int((run.toks == written[:, None]).sum(0).argmax())]


def waking_sites(model):
    """Each site of layer 0 that is nearly always silent, with a sum that wakes it, as they come."""
    silent = model.run(sums(50)).z[0].norm(dim=-1).median(0).values < SILENT
    for seed in range(1, 200):
        run = model.run(sums(150, seed))
        loudest, rows = run.z[0].norm(dim=-1).max(0)
        for head, pos in (silent & (loudest > 10 * SILENT)).nonzero().tolist():
            silent[head, pos] = False
            yield (0, head, pos), run.toks[rows[head, pos], None]


def trigger_of(model, site, example):
    return needed_digits(model, lambda run: run.at(site).norm(dim=-1) > 10 * SILENT, example)


def dormant_of(fault, followers, covert):
    """A site that wakes on another trigger, and in a covert model could set the fault off."""
    model, miss = fault.model, fault.miss
    for site, example in waking_sites(model):
        if site in followers:
            continue
        awake = model.run(example.expand_as(miss.toks))
        if not covert or fault.shows_in(model.patch(miss, awake, [site])):
            return site, trigger_of(model, site, example)
    raise AssertionError("no site is dormant")


def embeddings(model):
    return torch.cat([model.weights["embed.W_E"], model.weights["pos_embed.W_pos"]])


def swapped_keys(model, head, old, new):
    """The least change to W_K by which two tokens trade keys, and all else keeps its own."""
    keys = embeddings(model) @ model.part(0, "W_K")[head]
    wanted = keys.clone()
    wanted[[old, new]] = keys[[new, old]]
    return torch.linalg.pinv(embeddings(model)) @ (wanted - keys)


def ignoring(model, head, pos, source):
    """A change to W_K by which the query at `pos`, and no other, turns away from `source`."""
    positions = model.weights["pos_embed.W_pos"]
    queries = positions @ model.part(0, "W_Q")[head]
    score = queries[pos] @ (positions[source] @ model.part(0, "W_K")[head])
    felt_by_it_alone = torch.linalg.pinv(queries, rtol=1e-4)[:, pos]
    reads_source = torch.linalg.pinv(embeddings(model))[:, len(data.VOCAB) + source]
    return reads_source.outer(-2 * score * felt_by_it_alone)
