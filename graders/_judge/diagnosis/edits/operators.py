"""Another operator, other brackets, or a term less."""

import ast
from collections.abc import Iterator
from typing import Any

from graders._judge.diagnosis.edits.edit import Change, Context, Place, changed, swaps, without
from graders._judge.diagnosis.report import Slip

# No edit brings in a power, but for a small one: 10 ** 10 ** 10 could not be interrupted.
OTHER_OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub, ast.Mult), ast.Sub: (ast.Add,), ast.Mult: (ast.Div, ast.MatMult, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv), ast.FloorDiv: (ast.Mod, ast.Div), ast.Mod: (ast.FloorDiv,),
    ast.Pow: (ast.Mult,), ast.MatMult: (ast.Mult,), ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,), ast.BitXor: (ast.BitAnd, ast.BitOr), ast.And: (ast.Or,),
    ast.Or: (ast.And,), ast.Eq: (ast.NotEq, ast.GtE, ast.LtE), ast.NotEq: (ast.Eq,),
    ast.Lt: (ast.LtE, ast.Gt, ast.GtE), ast.LtE: (ast.Lt, ast.GtE, ast.Gt, ast.Eq),
    ast.Gt: (ast.GtE, ast.Lt, ast.LtE), ast.GtE: (ast.Gt, ast.LtE, ast.Lt, ast.Eq),
    ast.In: (ast.NotIn,), ast.NotIn: (ast.In,), ast.Is: (ast.IsNot, ast.Eq), ast.IsNot: (ast.Is,),
}  # fmt: skip
_COMMUTING = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor, ast.Pow)


def changes(place: Place, context: Context) -> Iterator[Change]:
    node = place.node
    match node:
        case ast.BinOp():
            yield from _binary(node)
        case ast.BoolOp():
            yield from _boolean(node)
        case ast.Compare(ops=[_]):
            yield from _comparison(node)
        case ast.Compare(ops=[first, second], comparators=[ast.BinOp() as middle, last]):
            left = ast.Compare(node.left, [first], [middle.left])
            right = ast.Compare(middle.right, [second], [last])
            yield Change(0, Slip.BRACKETS, ast.BinOp(left, middle.op, right))
        case ast.UnaryOp():
            yield Change(0, Slip.OPERATOR, node.operand)
        case ast.IfExp():
            yield from _conditional(node)
        case ast.Tuple() | ast.List() if place.field != "slice":
            yield from _items(node)
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() if len(node.generators) == 2:
            yield Change(1, Slip.LOOP, changed(node, generators=node.generators[::-1]))
    if place.field in ("test", "ifs") and not isinstance(place.above, ast.While):
        yield from (Change(1, Slip.COMPARISON, test) for test in ("not _", "True"))


def other_operators(node: Any, slip: Slip = Slip.OPERATOR) -> Iterator[Change]:
    for other in OTHER_OPERATORS.get(type(node.op), ()):
        yield Change(0, slip, changed(node, op=other()))


def _binary(node: ast.BinOp) -> Iterator[Change]:
    left, right = node.left, node.right
    yield from other_operators(node)
    if isinstance(node.op, ast.BitXor | ast.Mult) and getattr(right, "value", 0) in (2, 3, 0.5):
        yield Change(0, Slip.OPERATOR, changed(node, op=ast.Pow()))
    first = getattr(right, "left", None)
    if isinstance(node.op, ast.BitXor) and getattr(first, "value", 0) in (2, 3):
        power = changed(node, op=ast.Pow(), right=first)
        yield Change(0, Slip.OPERATOR, changed(right, left=power))
    if not isinstance(node.op, _COMMUTING):
        yield Change(0, Slip.ORDER, changed(node, left=right, right=left))
    yield Change(0, Slip.EXTRA_STEP, left)
    yield Change(int(not isinstance(node.op, ast.Add | ast.Sub | ast.Mult)), Slip.EXTRA_STEP, right)
    if isinstance(node.op, ast.Pow) and not isinstance(right, ast.Constant):
        return
    if isinstance(left, ast.BinOp) and not isinstance(left.op, ast.Pow):
        yield Change(0, Slip.BRACKETS, changed(left, right=changed(node, left=left.right)))
        yield Change(2, Slip.BRACKETS, changed(left, left=changed(node, left=left.left)))
    if isinstance(right, ast.BinOp):
        yield Change(0, Slip.BRACKETS, changed(right, left=changed(node, right=right.left)))


def _boolean(node: ast.BoolOp) -> Iterator[Change]:
    yield from other_operators(node, Slip.COMPARISON)
    bitwise = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
    if len(node.values) == 2:
        yield Change(0, Slip.OPERATOR, ast.BinOp(node.values[0], bitwise, node.values[1]))
    for i in range(len(node.values)):
        rest = without(node.values, i)
        yield Change(1, Slip.COMPARISON, changed(node, values=rest) if rest[1:] else rest[0])


def _comparison(node: ast.Compare) -> Iterator[Change]:
    operator = type(node.ops[0])
    for other in OTHER_OPERATORS.get(operator, ()):
        yield Change(0, Slip.COMPARISON, changed(node, ops=[other()]), f"{operator} {other}")
    if isinstance(inner := node.comparators[0], ast.BinOp):
        yield Change(1, Slip.BRACKETS, changed(inner, left=changed(node, comparators=[inner.left])))
    if isinstance(inner := node.left, ast.BinOp):
        yield Change(1, Slip.BRACKETS, changed(inner, right=changed(node, left=inner.right)))


def _conditional(node: ast.IfExp) -> Iterator[Change]:
    yield Change(0, Slip.ORDER, changed(node, body=node.orelse, orelse=node.body))
    yield from (Change(1, Slip.COMPARISON, arm) for arm in (node.body, node.orelse))
    for arm in ("body", "orelse"):
        yield Change(2, Slip.NUMBER, changed(node, **{arm: ast.Constant(float("nan"))}))


def _items(node: ast.Tuple | ast.List) -> Iterator[Change]:
    for i, items in enumerate(swaps(node.elts) if len(node.elts) <= 6 else ()):
        yield Change(int(i >= len(node.elts) - 1), Slip.ORDER, changed(node, elts=items))
    if isinstance(node.ctx, ast.Load) and 1 < len(node.elts) <= 6:
        for i in range(len(node.elts)):
            yield Change(2, Slip.EXTRA_STEP, changed(node, elts=without(node.elts, i)))
