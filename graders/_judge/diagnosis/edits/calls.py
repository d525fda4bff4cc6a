"""Another function, other arguments, or a call less."""

import ast
from collections.abc import Iterator
from typing import Any

from graders._judge.diagnosis.edits.edit import (
    Change,
    Context,
    Place,
    called_name,
    changed,
    expression,
    swaps,
    without,
)
from graders._judge.diagnosis.report import Slip

AXIS_KEYWORDS = {"axis", "dim", "dims", "dim0", "dim1", "start_dim", "end_dim"}
_REDUCTIONS = {
    "all", "amax", "amin", "any", "argmax", "argmin", "logsumexp", "max", "mean", "median", "min",
    "nanmean", "nansum", "norm", "prod", "std", "sum", "var", "vector_norm",
}  # fmt: skip
TAKES_AXIS = _REDUCTIONS | {
    "argsort", "cat", "concat", "concatenate", "cosine_similarity", "cumprod", "cumsum", "fft",
    "flatten", "flip", "gather", "index_select", "log_softmax", "normalize", "rfft", "softmax",
    "sort", "squeeze", "stack", "transpose", "unbind", "unsqueeze",
}  # fmt: skip
_SIBLINGS = [
    ("mean", "sum", "amax"), ("mean", "median", "nanmean"), ("sum", "nansum", "cumsum"),
    ("argmax", "argmin"), ("max", "min"), ("amax", "amin"), ("max", "amax", "argmax"),
    ("min", "amin", "argmin"), ("maximum", "minimum"), ("cos", "sin"), ("any", "all"),
    ("softmax", "log_softmax"), ("log", "log2", "log10", "exp"), ("std", "var"), ("real", "imag"),
    ("abs", "square", "sqrt"), ("floor", "ceil", "round"), ("sort", "argsort"), ("fft", "rfft"),
    ("values", "indices"), ("cat", "stack"), ("split", "chunk"), ("T", "mT"), ("tril", "triu"),
    ("zeros", "ones"), ("zeros_like", "ones_like"), ("append", "extend"), ("fmod", "remainder"),
    ("cross_entropy", "nll_loss"), ("long", "float", "bool"), ("view", "reshape"),
    ("repeat", "repeat_interleave"), ("logical_and", "logical_or"), ("eq", "ne"), ("ge", "gt"),
    ("W_Q", "W_K", "W_V"), ("W_E", "W_pos"), ("W_V", "W_O"), ("b_U", "b_O"), ("W_E", "W_U"),
]  # fmt: skip
_OPTIONS: dict[str, dict[str, object]] = {
    "argsort": {"descending": True}, "sort": {"descending": True, "reverse": True},
    "sorted": {"reverse": True}, "topk": {"largest": False}, "svd": {"full_matrices": False},
    "std": {"correction": 0}, "var": {"correction": 0}, "norm": {"p": 1}, "normalize": {"p": 1},
    "cross_entropy": {"reduction": "none"}, "nll_loss": {"reduction": "none"},
    "roll": {"dims": 0}, "index_put_": {"accumulate": True}, "index_put": {"accumulate": True},
    "meshgrid": {"indexing": "ij"}, "linspace": {"endpoint": False},
}  # fmt: skip
_LIBRARIES = {"torch", "t", "F", "np", "numpy", "math", "einops"}
_CONVERSIONS = {"clone", "contiguous", "cpu", "detach", "item", "tolist", "to", "numpy"}


def changes(place: Place, context: Context) -> Iterator[Change]:
    node = place.node
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        yield from _attribute(node)
    elif isinstance(node, ast.Name) and place.field == "func":
        for other in _siblings(node.id):
            if other in ("max", "min", "any", "all"):
                yield Change(1, Slip.FUNCTION, other)
    elif isinstance(node, ast.Call):
        yield from _reordered_arguments(node)
        yield from _fewer_arguments(node)
        yield from _added_options(node)
        yield from _added_variables(place, context)
        yield from _call(place)
    yield from _reordered_steps(place)


def _attribute(node: ast.Attribute) -> Iterator[Change]:
    for other in _siblings(node.attr):
        slip = Slip.AXIS if other == "mT" else Slip.FUNCTION
        yield Change(1, slip, changed(node, attr=other), f"{node.attr} {other}")
    if node.attr in ("T", "mT", "real"):
        yield Change(0, Slip.AXIS if "T" in node.attr else Slip.EXTRA_STEP, node.value)


def _call(place: Place) -> Iterator[Change]:
    """The call left out, or its result changed."""
    node, name = place.node, called_name(place.node)
    if (inner := _operand(node)) and name not in _CONVERSIONS:
        rank = int(place.of(inner).shape != place.value.shape)
        yield Change(rank, Slip.EXTRA_STEP, inner, f"drop {name}")
    if name in ("zeros", "zeros_like", "empty"):
        yield Change(1, Slip.NUMBER, "_torch_.full_like(_.float(), _torch_.nan)")
    if name == "range":
        yield from _range(node)


def _reordered_steps(place: Place) -> Iterator[Change]:
    """Two steps in the other order, such as the mean of a square and the square of a mean."""
    node = place.node
    inner = _operand(node)
    innermost = _operand(inner)
    on_an_array = innermost and place.of(innermost).kind in ("tensor", "array")
    if on_an_array and called_name(node) not in _CONVERSIONS:
        yield Change(1, Slip.BRACKETS, _around(inner, _around(node, innermost)))


def _siblings(name: str) -> list[str]:
    others = [other for names in _SIBLINGS if name in names for other in names if other != name]
    return list(dict.fromkeys(others))


def _is_method(call: ast.Call) -> bool:
    root: Any = call.func
    while isinstance(root, ast.Attribute):
        root = root.value
    return isinstance(call.func, ast.Attribute) and getattr(root, "id", "") not in _LIBRARIES


def _operand(node: Any) -> Any:
    """What a step works on: the x of x.f(), f(x), x[i], -x and x ** 2."""
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if _is_method(
            node
        ) and name not in ("ln_final", "unembed"):
            return owner
        case ast.Call(args=[first, *_]) if not isinstance(first, ast.Starred):
            return first
        case ast.Subscript(ctx=ast.Load()):
            return node.value
        case ast.BinOp(op=ast.Pow() | ast.Mod(), right=ast.Constant()):
            return node.left
    return None


def _around(step: Any, operand: Any) -> Any:
    """The same step, on another operand."""
    if isinstance(step, ast.Call):
        if step.args and _operand(step) is step.args[0]:
            return changed(step, args=[operand, *step.args[1:]])
        return changed(step, func=changed(step.func, value=operand))
    return changed(step, **{"left" if isinstance(step, ast.BinOp) else "value": operand})


def _count_operands(node: ast.Call) -> int:
    return len(node.args) + _is_method(node)


def _adding(node: ast.Call, rank: int, slip: Slip, /, **more: str) -> Change:
    added = [ast.keyword(key, expression(value)) for key, value in more.items()]
    return Change(rank, slip, changed(node, keywords=node.keywords + added), f"add {more}")


def _reordered_arguments(node: ast.Call) -> Iterator[Change]:
    for i, args in enumerate(swaps(node.args) if called_name(node) != "range" else ()):
        yield Change(int(i >= len(node.args) - 1), Slip.ORDER, changed(node, args=args))


def _fewer_arguments(node: ast.Call) -> Iterator[Change]:
    for i, keyword in enumerate(node.keywords):
        slip = Slip.AXIS if keyword.arg in AXIS_KEYWORDS else Slip.ARGUMENT
        slip = Slip.KEPT_AXIS if keyword.arg in ("keepdim", "keepdims") else slip
        fewer = changed(node, keywords=without(node.keywords, i))
        yield Change(1, slip, fewer, f"drop {keyword.arg}")
    if _count_operands(node) > 1:
        slip = Slip.AXIS if called_name(node) in TAKES_AXIS else Slip.ARGUMENT
        yield Change(1, slip, changed(node, args=node.args[:-1]))


def _added_options(node: ast.Call) -> Iterator[Change]:
    """An axis, or another keyword that this function is often given."""
    name, given = called_name(node), {keyword.arg for keyword in node.keywords}
    for key, value in _OPTIONS.get(name, {}).items():
        if key not in given:
            yield _adding(node, 0, Slip.ARGUMENT, **{key: repr(value)})
    has_axis = _count_operands(node) > 1 or given & AXIS_KEYWORDS
    if name in _REDUCTIONS and has_axis and not given & {"keepdim", "keepdims"}:
        yield _adding(node, 0, Slip.KEPT_AXIS, keepdims="True")
    if name in TAKES_AXIS and not has_axis:
        for axis in ("0", "-1", "1"):
            yield _adding(node, 0, Slip.AXIS, axis=axis)
            if name in _REDUCTIONS:
                yield _adding(node, 0, Slip.AXIS, axis=axis, keepdims="True")


def _added_variables(place: Place, context: Context) -> Iterator[Change]:
    """One more variable for a plain function, or for a call that is given a model."""
    node = place.node
    gets_a_model = any(place.of(arg).kind == "model" for arg in node.args)
    if not (gets_a_model or isinstance(node.func, ast.Name)):
        return
    passed = {getattr(arg, "id", "") for arg in node.args}
    model_is_first = place.of(next(iter(node.args), node)).kind == "model"
    for other, _ in place.variables("int", "str", "list"):
        if other not in passed and (other in context.unused or model_is_first):
            more = changed(node, args=[*node.args, expression(other)])
            yield Change(0 if other in context.unused else 2, Slip.ARGUMENT, more, f"pass {other}")
    for other in sorted(context.unused & set(place.scope)):
        yield _adding(node, 1, Slip.ARGUMENT, **{other: other})


def _range(node: ast.Call) -> Iterator[Change]:
    yield Change(0, Slip.LOOP, "_[::-1]")
    yield from (Change(1, Slip.LOOP, f"_[{part}]") for part in ("1:", ":-1"))
    if len(node.args) == 2:
        yield Change(0, Slip.LOOP, changed(node, args=node.args[1:]))
