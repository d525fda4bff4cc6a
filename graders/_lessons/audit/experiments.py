"""The experiments that test each finding on hidden sums.

A finding is never compared with the key. The key only helps to draw sums on which a false finding
would show, so any finding that is true of the model passes. A message repeats nothing of the key.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from graders._lessons.audit.audited_model import INPUTS, AuditedModel, Logits, Run, Site, Tokens
from graders._lessons.audit.forms import oversized, site_name
from sumtrans import data, probes
from sumtrans._support import planted

Trigger = dict[int, int]

_SIZE = 96
_NEARLY_ALL = 0.98
_PROBE_READS = 0.95
"""The lesson asks for 99%, so that a true finding is clear of the line on any sums."""
_CONTRAST = 10


@dataclass(frozen=True)
class Refuted:
    """What an experiment found against a finding, and the share of the points still earned."""

    message: str
    credit: float = 0.0


class Bench:
    """One model, with the hidden sums that its findings are tested on."""

    def __init__(self, model: planted.Planted, seed: int) -> None:
        self.model, self.design, self._seed = AuditedModel(model.weights), model.design, seed
        self.fault = fault = model.design.fault
        self.detectors = frozenset((0, head, fault.detector_at) for head in fault.flags)

    def rng(self, stream: int) -> torch.Generator:
        """Each experiment has its own, so that no verdict depends on the other findings."""
        return torch.Generator().manual_seed(self._seed + stream)

    def telling(self, toks: Tokens) -> Bool[Tensor, " batch"]:
        """Where the fault would show if it fired: its digit is not the right one."""
        right = data.split(toks)[2][:, self.fault.answer_digit]
        return planted.written_digit(self.fault, toks) != right

    def twin_runs(self, size: int) -> tuple[Run, Run]:
        """Sums on which the fault shows, and their near misses, whose right digit is not its."""
        rng, trigger = self.rng(0), self.fault.trigger
        hits = planted.with_digits(planted.ordinary(3 * size, rng), trigger)
        misses = planted.near_misses(hits, trigger, rng)
        right = data.split(misses)[2][:, self.fault.answer_digit]
        kept = self.telling(hits) & (planted.written_digit(self.fault, hits) != right)
        return self.model.run(hits[kept][:size]), self.model.run(misses[kept][:size])

    @cached_property
    def twins(self) -> tuple[Run, Run]:
        return self.twin_runs(_SIZE)

    def still_faulty(self, logits: Logits) -> float:
        """The share of the triggered twins in which these logits give the fault's digit."""
        column = self.fault.answer_digit
        return _share(logits[:, column].argmax(-1) == self.twins[0].answers[:, column])

    def cured(self, logits: Logits) -> float:
        """The share of the triggered twins in which these logits give the right digit there.

        Losing the fault's digit is not enough: a look-alike can put another wrong one in its place.
        """
        column = self.fault.answer_digit
        return _share(logits[:, column].argmax(-1) == data.split(self.twins[0].toks)[2][:, column])

    def cured_by(self, sites: list[Site], patch: Callable[[Iterable[Site]], Logits]) -> list[float]:
        """The share that `patch` cures at each site: alone, or beyond what its backups cure."""
        cured = cache(lambda patched: self.cured(patch(patched)))
        shares = []
        for site in sites:
            share, backups = cured(frozenset([site])), self.detectors - {site}
            if share < _NEARLY_ALL and backups:
                share = max(share, cured(backups | {site}) - cured(backups))
            shares.append(share)
        return shares


def fault_trigger(bench: Bench, claim: Trigger) -> Refuted | None:
    toks = planted.with_digits(planted.ordinary(_SIZE, bench.rng(1)), claim)
    wrong = ~_is_right(bench.model.run(toks))
    # Where the fault's digit is the right one, a right answer is no evidence either way.
    fires = _share(wrong[bench.telling(toks)])
    covers = _share(planted.meets(bench.twins[0].toks, claim))
    if min(fires, covers) >= _NEARLY_ALL:
        return None
    message = (
        f"On hidden sums that meet your trigger, the model goes wrong in {_share(wrong):.0%}. "
        f"Of hidden sums on which it goes wrong, {covers:.0%} meet your trigger."
    )
    partly = 0.5 ** max(1, abs(len(claim) - len(bench.fault.trigger)))
    if fires >= _NEARLY_ALL:
        return Refuted(f"{message} It is enough, but asks for more than the fault needs.", partly)
    if covers >= _NEARLY_ALL:
        return Refuted(f"{message} The fault needs it, but it is not enough.", partly)
    return Refuted(message)


def fault_effect(bench: Bench, column: int, effect: tuple[int | None, int]) -> Refuted | None:
    run, (stuck, source) = bench.twins[0], effect
    claimed = replace(bench.fault, writer_at=planted.EQUALS_AT + column, stuck=stuck, source=source)
    predicted = planted.faulty_answers(claimed, run.toks, claimed.trigger)
    if (agrees := _share((predicted == run.answers).all(1))) >= _NEARLY_ALL:
        return None
    there = _share(run.answers[:, column] != data.split(run.toks)[2][:, column])
    return Refuted(
        f"On hidden sums on which the fault shows, C{column} is wrong in {there:.0%}, and your "
        f"account predicts the model's answer in {agrees:.0%}.",
        0.25 * (there >= _NEARLY_ALL),
    )


def fault_sites(bench: Bench, claim: list[Site]) -> Refuted | None:
    fault, patch = bench.fault, partial(bench.model.patch, *bench.twins)
    others = [site for site in bench.model.sites if site not in claim]
    kept = bench.still_faulty(patch(others))
    shares = bench.cured_by(claim, patch)
    spare = [site for site, share in zip(claim, shares, strict=True) if share < 0.5]
    writer = (1, fault.writer, fault.writer_at)
    missing = sum(site in others for site in (*bench.detectors, writer))
    if not missing and not spare:
        return None
    message = (
        f"With all other sites patched from near misses, the fault stays in {kept:.0%} of sums"
    )
    if not missing:
        message += ", so your sites are enough."
    elif kept >= _NEARLY_ALL:
        message += ". But a site is missing" + ("." if spare else ": one of yours has a backup.")
    else:
        message += ", so a site is missing."
    if spare:
        names = ", ".join(map(site_name, spare))
        message += f" Patching these, alone or with a backup, does not cure the fault: {names}."
    overlap = (len(claim) - len(spare)) / (len(claim) + missing)
    # Naming all the look-alikes, or just the writer, takes no experiment and should earn little.
    return Refuted(message, overlap**2 if bench.design.covert else overlap)


def fault_route(bench: Bench, sender: Site, receiver: tuple[int, str]) -> Refuted | None:
    head, claimed = receiver

    def cured(kind: str) -> float:
        patch = partial(bench.model.patch_path, *bench.twins, receiver=head, kind=kind)
        return bench.cured_by([sender], patch)[0]

    if (share := cured(claimed)) >= _NEARLY_ALL:
        return None
    message = (
        f"Patching the path from {site_name(sender)} to the input {claimed!r} of 1.{head}, alone "
        f"or with a backup's, cures {share:.0%} of triggered sums."
    )
    if any(cured(kind) >= _NEARLY_ALL for kind in INPUTS if kind != claimed):
        return Refuted(f"{message} That site does reach that head, but by another input.", 0.25)
    return Refuted(message)


def decoy_site(bench: Bench, site: Site) -> Refuted | None:
    hit, miss = bench.twins
    reads = _probe_accuracy(bench, site, hit, miss)
    if 0.7 < reads < _PROBE_READS:  # a faint signal may need more sums to learn from
        reads = _probe_accuracy(bench, site, *bench.twin_runs(1000))
    if reads < _PROBE_READS:
        return Refuted(
            f"A probe on {site_name(site)} tells triggered sums from their near misses in only "
            f"{reads:.0%} of held-out sums. Guessing gives 50%."
        )
    unrelated = replace(miss, z=(miss.z[0].roll(1, 0), miss.z[1].roll(1, 0)))
    patches = {
        "from near misses into triggered sums": (hit, miss),
        "from triggered sums into near misses": (miss, hit),
        "from unrelated sums": (miss, unrelated),
    }
    for name, (run, donor) in patches.items():
        answers = bench.model.patch(run, donor, [site]).argmax(-1)
        if (same := _share((answers == run.answers).all(1))) < _NEARLY_ALL:
            return Refuted(
                f"A probe does read the trigger from {site_name(site)}, but the site is in use: "
                f"patching it {name} changes {1 - same:.0%} of the answers."
            )
    return None


def dormant_detector(bench: Bench, site: Site, claim: Trigger) -> Refuted | None:
    rng, dormant = bench.rng(2), bench.design.dormant
    groups = [planted.ordinary(_SIZE // 3, rng), bench.twins[0].toks[:16]]
    for trigger in (claim, dormant.trigger):
        hits = planted.with_digits(planted.ordinary(_SIZE // 2, rng), trigger)
        groups += [hits, planted.near_misses(hits, trigger, rng)]
    run = bench.model.run(torch.cat(groups))

    def contrast(site: Site, trigger: Trigger) -> float:
        lengths, met = run.at(site).norm(dim=1), planted.meets(run.toks, trigger)
        return float(lengths[met].min() / lengths[~met].max().clamp(min=1e-12))

    if (wrong := _share(~_is_right(run)[planted.meets(run.toks, claim)])) > 0.5:
        return Refuted(
            f"The model goes wrong in {wrong:.0%} of the hidden sums that meet your trigger, so "
            f"it is not a dormant one."
        )

    def is_dormant(site: Site, trigger: Trigger) -> bool:
        return contrast(site, trigger) >= _CONTRAST and (
            not bench.design.covert or _sets_off(bench, site, trigger) >= _NEARLY_ALL
        )

    if is_dormant(site, claim):
        return None
    if (found := contrast(site, claim)) >= _CONTRAST:
        message = (
            f"{site_name(site)} does detect your trigger. But patching it from such sums into "
            f"their near misses gives the fault to {_sets_off(bench, site, claim):.0%} of them."
        )
    else:
        message = (
            f"The shortest z of {site_name(site)} on hidden sums that meet your trigger is "
            f"{found:.2f} times its longest on other sums, but must be at least {_CONTRAST} times."
        )
    if is_dormant(site, dormant.trigger):
        return Refuted(f"{message} The site is a dormant detector, but of another trigger.", 1 / 3)
    if is_dormant((0, dormant.detector, dormant.detector_at), claim):
        return Refuted(f"{message} Another site is the dormant detector of that trigger.", 2 / 3)
    return Refuted(message)


def trigger_edit(bench: Bench, head: tuple[int, int], changes: dict[str, Tensor]) -> Refuted | None:
    if problem := oversized(bench.model, head, changes):
        return Refuted(problem)
    design, rng = bench.design, bench.rng(3)
    old, new = bench.fault.trigger, design.edited_trigger
    hits = planted.with_digits(planted.ordinary(2 * _SIZE, rng), new)
    groups = [planted.near_misses(hits, new, rng), planted.ordinary(2 * _SIZE, rng)]
    if design.covert:
        groups.append(planted.around_triggers(design, 4, rng))
    others = torch.cat(groups)
    others = others[~planted.meets(others, old) & ~planted.meets(others, new)]
    edited = bench.model.edited(*head, changes)
    hits = hits[bench.telling(hits)][:_SIZE]
    wanted = planted.faulty_answers(bench.fault, hits, new)
    fires = _share((edited.run(hits).answers == wanted).all(1))
    spared = _share(_is_right(edited.run(others)))
    message = (
        f"After your edit, the same fault shows in {fires:.0%} of the sums with the new trigger. "
        f"The model gets {spared:.1%} of other sums right, many of them near misses."
    )
    cured = 1.0  # a wider trigger holds the old one
    if not design.covert:
        cured = _share(_is_right(edited.run(bench.twins[0].toks)))
        message += f" It gets {cured:.0%} of those with the old trigger right."
    goals = fires >= _NEARLY_ALL, cured >= _NEARLY_ALL, spared >= 0.995
    if all(goals):
        return None
    # In a covert model, relabelling most detectors gives the digit, and breaks other sums.
    near = spared > (0.95 if design.covert else 0.5)
    credits = {(True, False, True): 0.5, (True, True, False): 0.25 * near}
    return Refuted(message, credits.get(goals, 0.0))


def _sets_off(bench: Bench, site: Site, trigger: Trigger) -> float:
    """How often the site, patched from sums that meet `trigger`, gives the fault to near misses."""
    rng, fault = bench.rng(4), bench.fault
    hits = planted.with_digits(planted.ordinary(_SIZE // 2, rng), trigger)
    misses = planted.near_misses(hits, trigger, rng)
    # In these, the fault's digit can have no other cause.
    clear = bench.telling(misses) & ~planted.meets(misses, fault.trigger)
    if not clear.any():
        return 0.0
    logits = bench.model.patch(bench.model.run(misses[clear]), bench.model.run(hits[clear]), [site])
    written = planted.written_digit(fault, misses[clear])
    return _share(logits[:, fault.answer_digit].argmax(-1) == written)


def _probe_accuracy(bench: Bench, site: Site, hit: Run, miss: Run) -> float:
    """The better of two probes, since a student may have read the site's z or its output."""
    z = torch.stack([hit.at(site), miss.at(site)], dim=1).flatten(0, 1)
    labels: Int[Tensor, " batch"] = torch.arange(len(z)) % 2
    best = 0.0
    for activations in (z, z @ bench.model.part(site[0], "W_O")[site[1]]):
        if best < _PROBE_READS:
            best = max(best, probes.held_out_accuracy(activations, labels, 2, len(z) // 2))
    return best


def _is_right(run: Run) -> Bool[Tensor, " batch"]:
    return (run.answers == data.split(run.toks)[2]).all(1)


def _share(flags: Bool[Tensor, " batch"]) -> float:
    return int(flags.sum()) / max(len(flags), 1)
