"""Path patching and attribution patching."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.cases import Hooked, slips, tiny_adder
from graders._lessons.paths.language import models_and_rows, tiny_gpt2, tokens
from graders.authoring import Case, Close, Draw, Exercise, Mistake, ModelSpec
from sumtrans import patching


def _path_cases(draw: Draw) -> Iterator[Case]:
    """Three layers tell a held head from a free one, and only the GPT-2 has MLPs to cross.

    For each part of a sender or a receiver, some list has two that differ in that part alone.
    """

    def case(model: ModelSpec, senders: list, receivers: list, rows: int = 7) -> Case:
        toks, donors = tokens(draw, model, rows), tokens(draw, model, rows)
        return dict(model=model, toks=toks, donor_toks=donors, senders=senders, receivers=receivers)

    small, wide, deep, shared = draw.models
    yield case(small, [(0, 1, 3)], [])
    yield case(small, [], [(0, 2, "v")])
    receivers = [(1, 2, "q"), (1, 2, "k"), (1, 0, "k"), (1, 3, "v"), (1, 1, "v")]
    yield case(wide, [(0, 3, 5), (0, 1, 2), (0, 1, 5)], receivers)
    yield case(deep, [(0, 1, 4), (0, 0, 9)], [(2, 0, "v"), (2, 1, "q")])
    receivers = [(1, 1, "v"), (2, 1, "k"), (2, 0, "v"), (2, 1, "v")]
    yield case(deep, [(0, 0, 7), (0, 1, 3), (1, 1, 3), (2, 0, 5)], receivers)
    yield case(shared, [(0, 2, 11)], [(1, 1, "q"), (1, 2, "k")])
    for model in (tiny_gpt2(draw), Hooked(tiny_gpt2(draw))):
        yield case(model, [(0, 1, 2), (1, 0, 6)], [(2, 1, "v"), (2, 0, "q"), (1, 0, "k")])
    yield case(tiny_adder(draw, n_layers=2), [(0, 1, 3)], [(1, 0, "v")], rows=503)


def _copy(source: Tensor, *where: int | slice) -> Callable[..., Tensor]:
    def edit(value: Tensor, hook: object) -> Tensor:
        value[:, *where] = source[:, *where]
        return value

    return edit


def _path_patch(
    model: TransformerBridge,
    toks: Tensor,
    donor_toks: Tensor,
    senders: list[tuple[int, int, int]],
    receivers: list[tuple[int, int, str]],
    slip: str,
) -> Tensor:
    clean, donor = (model.run_with_cache(t)[1] for t in (toks, donor_toks))
    everywhere, layers = slice(None), range(model.cfg.n_layers)
    held = [] if slip == "free" else [f"blocks.{layer}.attn.hook_z" for layer in layers]
    if slip == "mlps" and not model.cfg.attn_only:
        held += [f"blocks.{layer}.hook_mlp_out" for layer in layers]
    first = [(name, _copy(clean[name])) for name in held]
    if slip == "one pos":
        senders = list({sender[:2]: sender for sender in senders}.values())
    for layer, head, pos in senders:
        name = f"blocks.{layer}.attn.hook_z"
        first.append((name, _copy(donor[name], everywhere if slip == "all pos" else pos, head)))
    with model.hooks(fwd_hooks=first):
        logits, heard = model.run_with_cache(toks)
    second = first[len(held) :] if slip == "senders stay" else []
    for layer, head, kind in receivers:
        name = f"blocks.{layer}.attn.hook_{kind}"
        source = (donor if slip == "donor" else heard)[name]
        second.append((name, _copy(source, everywhere, everywhere if slip == "layer" else head)))
    return logits if slip == "one step" else model.run_with_hooks(toks, fwd_hooks=second)


PATH_PATCH = Exercise(
    patching.path_patch,
    _path_cases,
    Close(atol=2e-3, rtol=1e-4),
    points=3,
    difficulty=4,
    minutes=25,
    hints=(
        "Four runs will do: a clean one, one on the donors, and one for each step.",
        "For step 1, prepare the z that each layer should have: the clean one, with the senders' "
        "entries taken from the donor. A hook then only has to return it. A layer's q, k and v "
        "come before its z, so holding a receiver's z does not stop you from recording its input.",
        "`with model.hooks(fwd_hooks=...)` lets you call `run_with_cache` while your hooks are on.",
    ),
    mistakes=slips(
        _path_patch,
        (
            "other heads not held",
            "free",
            "In step 1 the other heads are free to react, so a head in between can relay the "
            "change. The receivers should hear it from the senders alone.",
        ),
        (
            "MLPs held",
            "mlps",
            "In step 1 you hold the MLPs too. Only heads are held: a path may cross an MLP.",
        ),
        (
            "receivers patched from the donor",
            "donor",
            "You give the receivers their inputs from the donor's own run. Those hold all "
            "that differs in the donor, and not just what the senders said.",
        ),
        (
            "senders still patched",
            "senders stay",
            "The senders are still patched in step 2, so everyone hears them. In that run, "
            "only the receivers' inputs are replaced.",
        ),
        (
            "step 2 left out",
            "one step",
            "You return the logits of step 1. With every z held, the receivers cannot act on "
            "what they hear: that takes a second run.",
        ),
        (
            "the whole layer receives",
            "layer",
            "You replace an input for all the heads of a layer. A receiver is one head.",
        ),
        (
            "senders at every position",
            "all pos",
            "You patch a sending head at every position. A sender is a site, with one.",
        ),
        (
            "one position for each head",
            "one pos",
            "Where a head sends from several positions, you patch only the last of them. "
            "Every site in `senders` sends: a table with one entry for each head loses some.",
        ),
    ),
)


@dataclass(frozen=True, repr=False)
class _LogProbability:
    """A metric that is not linear in the logits, and reads them at two positions."""

    token: int
    pos: int

    def __call__(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)[:, [self.pos, -1], self.token].mean()

    def __repr__(self) -> str:
        return f"lambda logits: logits.log_softmax(-1)[:, [{self.pos}, -1], {self.token}].mean()"


def _sweep_cases(draw: Draw) -> Iterator[Case]:
    for model, rows in models_and_rows(draw):
        toks, donors = tokens(draw, model, rows), tokens(draw, model, rows)
        metric = _LogProbability(draw.randint(0, 10), toks.shape[1] - 3)
        yield dict(model=model, toks=toks, donor_toks=donors, metric=metric)


def _sweep(
    model: TransformerBridge,
    toks: Tensor,
    donor_toks: Tensor,
    metric: Callable[[Tensor], Tensor],
    slip: str,
) -> Tensor:
    names, seen = [f"blocks.{layer}.attn.hook_z" for layer in range(model.cfg.n_layers)], []

    def track(z: Tensor, hook: object) -> Tensor:
        seen.append((z.detach() if slip == "cut" else z).requires_grad_())
        return seen[-1]

    logits = model.run_with_hooks(toks, fwd_hooks=[(name, track) for name in names])
    gradient = torch.stack(torch.autograd.grad(metric(logits), seen))
    _, cache = model.run_with_cache(donor_toks, names_filter=names)
    own, donor = torch.stack(seen).detach(), torch.stack([cache[name] for name in names])
    step = {"no step": donor, "backwards": own - donor}.get(slip, donor - own)
    return (step * gradient).sum((1, 4)).mT / (len(toks) if slip == "mean" else 1)


ATTRIBUTION_SWEEP = Exercise(
    patching.attribution_sweep,
    _sweep_cases,
    Close(atol=1e-3, rtol=2e-3),
    points=3,
    difficulty=4,
    minutes=20,
    hints=(
        "In a forward hook, `z.requires_grad_()` makes PyTorch track all that follows. Keep that "
        "tensor in a list, and return it. `run_with_cache` will not do here: it detaches.",
        "`torch.autograd.grad(value, tensors)` gives one gradient for each tensor, of its shape.",
        "z is `[batch, pos, head, d_head]`. Which two axes does the dot product run over?",
    ),
    mistakes=(
        Mistake(
            "gradient cut at each layer",
            "You detach every layer's z, so no gradient passes back through a later layer's "
            "heads. An early site then keeps only the paths that avoid them.",
            partial(_sweep, slip="cut"),
        ),
        Mistake(
            "gradient in the donor's run",
            "You take the gradient in the run on the donors. The patch starts from the run on "
            "`toks`, so that is where the tangent must touch.",
            lambda model, toks, donors, metric: _sweep(model, donors, toks, metric, "backwards"),
        ),
        Mistake(
            "step reversed",
            "Your step goes from the donor's z to the recipient's. A patch goes the other way.",
            partial(_sweep, slip="backwards"),
        ),
        Mistake(
            "no difference",
            "You multiply the gradient by the donor's z itself. A slope needs a step: how far "
            "does the patch move z?",
            partial(_sweep, slip="no step"),
        ),
        Mistake(
            "averaged twice",
            "You average over the batch. The metric has done that already, so each row's gradient "
            "is only its share, and the shares must be added.",
            partial(_sweep, slip="mean"),
        ),
    ),
)
