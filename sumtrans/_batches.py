"""Hooked runs of any TransformerBridge, a few rows at a time so that memory stays bounded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor
from transformer_lens.hook_points import HookPoint
from transformer_lens.model_bridge import TransformerBridge

from sumtrans._errors import UserError
from sumtrans._types import Tokens

Hook = tuple[str, Callable[..., Tensor | None]]
Hooks = list[Hook]
Logits = Float[Tensor, "batch seq vocab"]
Activations = dict[str, Tensor]

EMBEDDING = "blocks.0.hook_in"
_MOST_FLOATS = 3 * 2**26  # 0.8 GB of activations in one run
_MOST_TOKENS = 2**13  # a small model gains nothing from more


def split(model: TransformerBridge, toks: Tokens, batch_size: int | None) -> list[slice]:
    """The rows of each run. The default size suits a run that keeps its graph for gradients."""
    if batch_size is None:
        cfg = model.cfg
        per_layer = 30 * cfg.d_model + 3 * cfg.n_heads * toks.shape[1]
        per_token = cfg.n_layers * per_layer + 3 * cfg.d_vocab
        batch_size = max(1, min(_MOST_FLOATS // per_token, _MOST_TOKENS) // toks.shape[1])
    if batch_size < 1:
        raise UserError(f"batch_size must be at least 1, not {batch_size}.")
    return [slice(start, start + batch_size) for start in range(0, len(toks), batch_size)]


def joined(run: Callable[[slice], Tensor], batches: list[slice], size: int) -> Tensor:
    """The results of `run` on each batch, as one tensor. Unlike `cat`, it holds no second copy."""
    first = run(batches[0])
    if len(batches) == 1:
        return first
    whole = first.new_empty(size, *first.shape[1:])
    whole[batches[0]] = first
    for rows in batches[1:]:
        whole[rows] = run(rows)
    return whole


def attention_hook(layer: int, kind: str = "z") -> str:
    return f"blocks.{layer}.attn.hook_{kind}"


def has_hooks(model: TransformerBridge) -> bool:
    """Has the caller put a hook on the model, through TransformerLens or through PyTorch?"""
    for module in model.modules():
        for hook in (*module._forward_hooks.values(), *module._forward_pre_hooks.values()):
            home = str(getattr(getattr(hook, "func", hook), "__module__", None)).partition(".")[0]
            if isinstance(module, HookPoint) or home not in ("transformer_lens", "transformers"):
                return True
    return False


@contextmanager
def attached(
    model: TransformerBridge, hooks: Sequence[Hook] = (), early: Sequence[Hook] = ()
) -> Iterator[None]:
    """Turn dropout off, and attach `hooks` after the caller's own and `early` before them."""
    points = model.hook_dict if hooks or early else {}
    with ExitStack() as undo:
        for module in (model, *model.original_model.modules()):
            if module.training:
                module.training = False
                undo.callback(setattr, module, "training", True)
        for group, prepend in ((hooks, False), (early[::-1], True)):
            for name, hook in group:
                if name not in points:
                    raise UserError(f"This model has no hook point {name}, which is needed here.")
                handle = points[name].add_hook(hook, prepend=prepend)
                undo.callback(points[name].fwd_hooks.remove, handle)
                undo.callback(handle.hook.remove)
        yield


def keepers(names: Iterable[str], seen: Activations) -> Hooks:
    """Hooks that put what passes them into `seen`."""

    def keep(name: str, value: Tensor, hook: object) -> None:
        seen[name] = value.detach()

    return [(name, partial(keep, name)) for name in names]


@torch.no_grad()
def record(
    model: TransformerBridge,
    toks: Tokens,
    names: Iterable[str],
    hooks: Sequence[Hook] = (),
    attention_mask: Tensor | None = None,
) -> Activations:
    """What passes some hook points of the blocks, after `hooks`. The run stops at the last one."""
    seen: Activations = {}
    keeping = keepers(names, seen)
    last = max(int(name.split(".")[1]) for name, _ in keeping)
    with attached(model, [*hooks, *keeping]):
        model(toks, attention_mask=attention_mask, stop_at_layer=last + 1)
    return seen


def overwrite(where: tuple[int | slice | Tensor, ...], source: Tensor) -> Callable[..., Tensor]:
    """A hook that takes `[:, *where]` from `source`, and leaves the hooked tensor itself alone.

    The first entry of `where` may be a tensor with a position for each row.
    """
    rows = torch.arange(len(source)) if where and isinstance(where[0], Tensor) else slice(None)

    def edit(value: Tensor, hook: object) -> Tensor:
        value = value.clone()
        value[rows, *where] = source[rows, *where]
        return value

    return edit


def widened(values: Tensor) -> Tensor:
    """The tensor in float32 at least: a sum of many half-precision terms keeps few digits."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def agree(found: Tensor, expected: Tensor, like: Tensor | None = None) -> bool:
    """Are two tensors equal but for the rounding of numbers with the dtype and size of `like`?"""
    like = expected if like is None else like
    tolerance = max(2e-4, 8 * torch.finfo(like.dtype).eps)
    error = (widened(found) - expected).norm(dim=-1)
    return bool((error <= tolerance * widened(like).norm(dim=-1) + 1e-6).all())
