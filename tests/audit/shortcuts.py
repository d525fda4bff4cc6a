"""Ways to answer a covert audit by looking, with no intervention. The proof holds them to little.

Each is given the trigger and the effect. It scores the sites, and `findings` makes the most of the
scores: it also reads the route off the writer's attention, and tries the edits that relabel.
"""

from functools import cache, cached_property

import torch
from torch.nn.functional import layer_norm

import sumtrans
from sumtrans import data, probes
from tests.audit import solver


class Look:
    """What can be seen of a model without changing it. Scores are [layer, head, pos]."""

    def __init__(self, model, seed):
        self.model, self.fault = model, solver.Fault(model)
        self.rng = torch.Generator().manual_seed(seed)
        self.sample = model.run(torch.cat([solver.sums(600), self.fault.hit.toks]))
        self.lengths = torch.stack(self.sample.z, 1).norm(dim=-1)
        self.failed = solver.errs(self.sample)
        self.writer_at = 9 + self.fault.column

    def by_head(self, early, late):
        return torch.stack([early, late])[..., None].expand(-1, -1, 14)

    def ov(self, layer):
        return self.model.part(layer, "W_V") @ self.model.part(layer, "W_O")

    def length(self):
        """How much longer z is on the failures than it usually is."""
        return self.lengths[self.failed].median(0).values / (
            self.lengths.median(0).values + solver.SILENT
        )

    def outliers(self):
        """How far z lies from its mean on the failures, in standard deviations."""
        z = torch.stack(self.sample.z, 1)
        away = (z - z.mean(0)).norm(dim=-1)
        return away[self.failed].mean(0) / (away.square().mean(0).sqrt() + solver.SILENT)

    def correlation(self):
        """Of z's length with the failures."""
        failed = self.failed.float() - self.failed.float().mean()
        lengths = self.lengths - self.lengths.mean(0)
        spread = (lengths.norm(dim=0) + solver.SILENT) * failed.norm()
        return torch.einsum("b,blhp->lhp", failed, lengths).abs() / spread

    def output_weights(self):
        """The norm of W_O W_U."""
        w_u = self.model.weights["unembed.W_U"]
        return self.by_head(*((self.model.part(i, "W_O") @ w_u).norm(dim=(1, 2)) for i in (0, 1)))

    def template(self):
        """How unlike each head's attention is to that of any head of the public adder."""
        toks, public = self.sample.toks[:32], _public()
        unlike = []
        for layer in (0, 1):
            theirs = sumtrans.predictions.attention_patterns(public, toks, layer)
            gaps = self._attention(toks, layer)[:, :, None] - theirs[:, None]
            unlike.append(gaps.abs().mean((0, 3, 4)).amin(1).clamp(max=0.02))
        return self.by_head(*unlike)

    def direct_effect(self):
        """How much each site of layer 1 adds to the wrong digit's logit, when the fault fires."""
        fault = self.fault
        digit = self.model.weights["unembed.W_U"][:, fault.effect]
        change = (fault.hit.z[1] - fault.miss.z[1]).mean(0)
        late = torch.einsum("hpd,hdm,m->hp", change, self.model.part(1, "W_O"), digit)
        return torch.stack([torch.zeros_like(late), late])

    def product(self):
        """Each detector's output, through every writer's QK and OV circuits, to the wrong logit."""
        scores = self.direct_effect()
        stream = layer_norm(
            self._stream(self.fault.miss, 1)[0], [self.model.part(1, "W_V").shape[1]]
        )
        digit = self.model.weights["unembed.W_U"][:, self.fault.effect]
        values = torch.einsum("sm,hmn,n->hs", stream, self.ov(1), digit)
        for (_, head, pos), table in self._wiring.items():
            scores[0, head, pos] = (table * values).sum()
        return self._followers_first(scores)

    def together(self):
        """A writer of the wrong digit whose detectors wake the fewest writers against it.

        The decoy has the least product with the wrong logit, and the dormant detector the most.
        """
        scores, effects = self.product(), self.direct_effect()[1, :, self.writer_at]
        followers = self.fault.followers(0)
        table = torch.stack([self._wiring[site].amax(1) for site in followers])
        awake = torch.zeros_like(effects)
        awake[[head for _, head, _ in self.fault.followers(1)]] = 1
        wakes = (table > 0.02 * table.amax(0)) * awake
        opposed = (wakes @ (effects < 0).float()) @ wakes
        opposed += torch.rand(opposed.shape, generator=self.rng) / 2
        writer = int(opposed.where(awake * effects > 0, torch.inf).argmin())
        scores[1, writer, self.writer_at] = 2 * effects.max()
        for site, loud in zip(followers, wakes[:, writer], strict=True):
            scores[site] += 10 * scores[0].max() * loud
        return scores

    def findings(self, scores):
        """Lists of findings to try. The best of each list counts, which flatters the shortcut."""
        jitter = 1 + 1e-3 * torch.rand(scores.shape, generator=self.rng)
        scores = scores * jitter
        order = scores[0].flatten().argsort(descending=True).tolist()
        early = [(0, *divmod(index, 14)) for index in order[: len(self.fault.followers(0))]]
        writer = (1, int(scores[1, :, self.writer_at].argmax()), self.writer_at)
        sleepers = [site for site in self._waking if site not in self.fault.followers(0)]
        sleeper = max(sleepers, key=lambda site: scores[site])
        trigger = solver.trigger_of(
            self.model, sleeper, self.sample.toks[self._waking[sleeper], None]
        )
        return {
            "fault_sites": [([*early[:2], writer],), ([*early, writer],)],
            "fault_route": [(early[0], (1, writer[1], self._route(writer[1])))],
            "decoy_site": [(self._idle_knower or early[-1],)],
            "dormant_detector": [(sleeper, trigger)],
            "trigger_edit": [(early[0][:2], edit) for edit in self._relabellings(early[0][1])],
        }

    def _followers_first(self, scores):
        """The sites that follow the trigger go above all others, in the order of their size."""
        top = scores[0].abs().max()
        for site in self.fault.followers(0):
            scores[site] = top + scores[site].abs()
        return scores

    @cached_property
    def _waking(self):
        """The sites of layer 0 that are silent but for a few sums, each with the row of one."""
        loudest, rows = self.lengths[:, 0].max(0)
        woken = (loudest > 10 * solver.SILENT) & (
            self.lengths[:, 0].median(0).values < solver.SILENT
        )
        return {(0, head, pos): int(rows[head, pos]) for head, pos in woken.nonzero().tolist()}

    @cached_property
    def _wiring(self):
        """What each of those sites adds to each writer's attention scores: [head, source]."""
        rest, tables = self._stream(self.fault.miss, 1)[:1], {}
        for (_, head, pos), row in self._waking.items():
            woken = rest.clone()
            woken[0, pos] += self.sample.z[0][row, head, pos] @ self.model.part(0, "W_O")[head]
            change = (self._scores(woken, 1) - self._scores(rest, 1))[0, :, self.writer_at]
            tables[0, head, pos] = change * (torch.arange(14) <= self.writer_at)
        return tables

    def _stream(self, run, layer):
        return self.model._middle(run, run.z[0]) if layer else self.model._embed(run.toks)

    def _scores(self, stream, layer):
        q, k, _ = self.model._inputs(layer, stream)
        return q @ k.mT / q.shape[-1] ** 0.5

    def _attention(self, toks, layer):
        scores = self._scores(self._stream(self.model.run(toks), layer), layer)
        return (scores + torch.full((14, 14), -torch.inf).triu(1)).softmax(-1)

    def _route(self, writer):
        """By the key, if the writer turns to where the trigger was detected."""
        hit, miss = (
            int(self._attention(run.toks, 1)[:, writer, self.writer_at].mean(0).argmax())
            for run in (self.fault.hit, self.fault.miss)
        )
        return "v" if hit == miss else "k" if hit == self.fault.followers(0)[0][2] else "q"

    @cached_property
    def _idle_knower(self):
        """A site that no answer can depend on, but from which a probe reads the trigger."""
        toks = sumtrans.audit.with_digits(solver.sums(100), self.fault.trigger)
        run = self.model.run(
            torch.stack([toks, solver.spoil(toks, self.fault.trigger)], 1).flatten(0, 1)
        )
        labels = torch.arange(200) % 2
        idle = [s for s in self.model.sites if s[2] == 13 or (s[0] == 1 and 2 <= s[2] < 9)]
        for site in (site for site in idle if run.at(site).std(0).norm() > solver.SILENT):
            z = torch.cat([run.at(site), torch.ones(200, 1)], 1).double()
            fit = z @ torch.linalg.pinv(z, rtol=1e-4) @ (2.0 * labels.double() - 1)
            separable = ((fit > 0) == labels).float().mean() > 0.9
            if separable and probes.held_out_accuracy(run.at(site), labels, 2, 100) >= 0.97:
                return site
        return None

    def _relabellings(self, head):
        """In Q, K and V at once: two tokens swapped; and the dropped position taken for B0.

        Then a recipe: push that position's key against the detector's query.
        """
        label, digit = min(self.fault.trigger.items())
        table, rows = solver.embeddings(self.model), len(data.VOCAB)
        swapped, moved = table.clone(), table.clone()
        swapped[[digit, (digit + 1) % 10]] = table[[(digit + 1) % 10, digit]]
        moved[rows + solver.LABELS.index(label)] = table[rows + solver.LABELS.index("B0")]
        for relabelled in (swapped, moved):
            change = torch.linalg.pinv(table) @ (relabelled - table)
            yield {name: change @ self.model.part(0, name)[head] for name in ("W_Q", "W_K", "W_V")}
        source, pos = rows + solver.LABELS.index(label), rows + self.fault.followers(0)[0][2]
        query = table[pos] @ self.model.part(0, "W_Q")[head]
        along = query * (table[source] @ self.model.part(0, "W_K")[head] @ query) / (query @ query)
        yield {"W_K": torch.linalg.pinv(table)[:, source].outer(-2 * along)}


SHORTCUTS = {
    "the length of z": Look.length,
    "outliers": Look.outliers,
    "correlation with the failures": Look.correlation,
    "the norm of W_O W_U": Look.output_weights,
    "comparison with the public adder": Look.template,
    "direct effects, and products of weights": Look.product,
    "all together, with the wiring": Look.together,
}


@cache
def _public():
    return sumtrans.load_model().requires_grad_(False)
