"""Another number, size or variable in the place of one."""

import ast
from collections.abc import Iterator

from graders._judge.diagnosis.edits.calls import AXIS_KEYWORDS, TAKES_AXIS
from graders._judge.diagnosis.edits.edit import Change, Context, Place, called_name
from graders._judge.diagnosis.report import Slip


def changes(place: Place, context: Context) -> Iterator[Change]:
    match place.node:
        case ast.Constant(value=bool(flag)):
            yield Change(0, Slip.ARGUMENT, repr(not flag), f"flag {flag}")
        case ast.Constant(value=int(number)) if _is_axis(place):
            slip = Slip.SIZE if _is_size(place) else Slip.AXIS
            for axis in (0, 1, -1, 2, -2, 3):
                if axis != number:
                    yield Change(int(axis == 3), slip, repr(axis), f"axis {number} {axis}")
        case ast.Constant(value=int(number)):
            yield from _whole_number(place, number, context)
        case ast.Constant(value=float(number)):
            yield from _real_number(number)
        case ast.Name(ctx=ast.Load()) if place.field != "func":
            yield from _variable(place, context)
    if place.value.kind == "int" and not isinstance(place.node, ast.Constant):
        yield from _computed_number(place, context)


def _is_size(place: Place) -> bool:
    return getattr(getattr(place.above, "value", None), "attr", "") == "shape" or (
        called_name(place.above) == "size"
    )


def _is_axis(place: Place) -> bool:
    if isinstance(place.above, ast.keyword):
        return place.above.arg in AXIS_KEYWORDS
    if place.field == "args" and called_name(place.above) == "roll":
        return place.node is place.above.args[-1] and len(place.above.args) > 1
    return _is_size(place) or (place.field == "args" and called_name(place.above) in TAKES_AXIS)


def _whole_number(place: Place, number: int, context: Context) -> Iterator[Change]:
    for other in (number + 1, number - 1):
        yield Change(0, Slip.OFF_BY_ONE, repr(other), f"{number} {other}")
    if number:
        yield Change(0, Slip.OPERATOR, repr(-number), f"{number} {-number}")
    for other in dict.fromkeys((0, -1, 1, number + 2, number - 2, *context.numbers)):
        if abs(other - number) > 1 and other != -number:
            yield Change(2, Slip.NUMBER, repr(other), f"{number} {other}")
    if number == 0:
        yield Change(1, Slip.NUMBER, "_torch_.nan")
    for name, value in place.variables("int"):
        if value.constant != number:
            rank = 0 if name in context.unused else 1
            yield Change(rank, Slip.FIXED_VALUE, name, f"{number} {name}")
    if number > 1:
        for size in _sizes(place, number):
            yield Change(1, Slip.FIXED_VALUE, size, f"{number} {size}")


def _real_number(number: float) -> Iterator[Change]:
    for other in dict.fromkeys((0.0, 2 * number, number / 2, -number, 1.0, 1 - number)):
        if other != number:
            yield Change(1, Slip.NUMBER, repr(other), f"{number} {other}")
    yield Change(1, Slip.NUMBER, "_torch_.nan")


def _computed_number(place: Place, context: Context) -> Iterator[Change]:
    text = ast.unparse(place.node)
    inside_sum = isinstance(getattr(place.above, "op", None), ast.Add | ast.Sub)
    if not inside_sum and not isinstance(place.above, ast.Compare):
        rank = int(isinstance(place.node, ast.Name) and called_name(place.above) != "range")
        for step in ("+", "-"):
            yield Change(rank, Slip.OFF_BY_ONE, f"_ {step} 1", f"{text} {step} 1")
    if isinstance(place.node, ast.Name):
        yield Change(2, Slip.OPERATOR, "-_")
        yield from (Change(1, Slip.NUMBER, "0"), Change(2, Slip.NUMBER, "-1"))
        return
    if not isinstance(place.node, ast.BinOp):
        for divisor in dict.fromkeys((2, 3, *context.numbers[:4])):
            yield Change(1, Slip.SIZE, f"_ // {divisor}", f"{text} // {divisor}")
        for size in _sizes(place, place.value.constant):
            yield Change(1, Slip.SIZE, size, f"{text} {size}")
    for name, value in place.variables("int"):
        if value.constant != place.value.constant:
            yield Change(0 if name in context.unused else 2, Slip.VARIABLE, name, f"{text} {name}")
    for number in dict.fromkeys((*context.numbers, *context.sizes)):
        yield Change(2, Slip.SIZE, repr(number), f"{text} {number}")


def _sizes(place: Place, other_than: object) -> Iterator[str]:
    """Expressions for the sizes at hand: at most two for each value, as they mostly agree."""
    found = [
        (size, f"{name}.cfg.{setting}")
        for name, model in place.variables("model")
        for setting, size in model.sizes
    ]
    for name, value in place.variables("tensor", "array", "list"):
        ndim = len(value.shape)
        found += [(value.shape[0], f"len({name})")] if ndim else []
        found += [(value.shape[i], f"{name}.shape[{i}]") for i in range(1 - ndim, 0)]
    seen: list[object] = [other_than] * 2
    for size, text in found:
        if seen.count(size) < 2 and 0 < size < 100_000:
            seen.append(size)
            yield text


def _variable(place: Place, context: Context) -> Iterator[Change]:
    own, name = place.value, place.node.id
    if own.kind in ("module", "unknown", "function"):
        return
    for other, value in place.variables(own.kind):
        if value.constant is not None and value.constant == own.constant:
            continue
        alike = (value.shape, value.dtype) == (own.shape, own.dtype)
        near = len(value.shape) == len(own.shape)
        rank = 0 if other in context.unused and near else 1 if alike else 2 if near else 3
        yield Change(rank, Slip.VARIABLE, other, f"{name} {other}" if rank < 2 else "")
