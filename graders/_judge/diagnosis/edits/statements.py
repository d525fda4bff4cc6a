"""A statement less, another kind of assignment, or a statement in another place."""

import ast
from collections.abc import Iterator
from typing import Any

from graders._judge.diagnosis.edits.edit import (
    Change,
    Context,
    Place,
    changed,
    expression,
    is_tick,
    separate_copy,
    without,
)
from graders._judge.diagnosis.edits.operators import other_operators
from graders._judge.diagnosis.report import Slip


def changes(place: Place, context: Context) -> Iterator[Change]:
    node = place.node
    match node:
        case ast.Assign(targets=[target]):
            yield from _assignment(place, target)
        case ast.AugAssign():
            yield from other_operators(node)
            yield Change(0, Slip.ASSIGNMENT, ast.Assign([node.target], node.value))
            yield Change(1, Slip.EXTRA_STEP, ast.Pass())
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
            if place.of(node.value).kind != "NoneType":
                kept = ast.Assign([ast.Name(name, ast.Store())], node.value)
                yield Change(0, Slip.ASSIGNMENT, kept)
            yield Change(1, Slip.EXTRA_STEP, ast.Pass())
        case ast.If():
            yield from _branch(node)
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        yield from _inner_function(place)
    if isinstance(node, (ast.For | ast.While | ast.With | ast.If, ast.FunctionDef)):
        for rank, line, body in _moves(node.body):
            yield Change(rank, Slip.PLACEMENT, changed(node, body=body), line=line)
    if isinstance(node, ast.For):
        yield Change(1, Slip.LOOP, changed(node, iter=expression("list(_)[::-1]", node.iter)))


def _assignment(place: Place, target: ast.expr) -> Iterator[Change]:
    node, name = place.node, getattr(target, "id", None)
    if name is None or name in place.scope:
        yield Change(1, Slip.EXTRA_STEP, ast.Pass())
    if isinstance(target, ast.Name | ast.Attribute | ast.Subscript) and _loops(place):
        yield Change(0, Slip.ASSIGNMENT, ast.AugAssign(target, ast.Add(), node.value))
    if isinstance(target, ast.Tuple | ast.Name) and place.of(node.value).kind == "list":
        for item in ("_[0]", "_[1]"):
            yield Change(1, Slip.INDEX, changed(node, value=expression(item, node.value)))


def _loops(place: Place) -> list[Any]:
    """The loops and comprehensions round a place."""
    outer = _loops(place.parent) if place.parent else []
    is_loop = isinstance(place.above, ast.For | ast.While) or hasattr(place.above, "generators")
    return [*outer, place.above] if is_loop else outer


def _branch(node: ast.If) -> Iterator[Change]:
    yield Change(1, Slip.COMPARISON, changed(node, test=ast.Constant(False)))
    match node.body[-1]:
        case ast.Break():
            yield Change(0, Slip.LOOP, changed(node, body=[*node.body[:-1], ast.Continue()]))
        case ast.Continue():
            yield Change(0, Slip.LOOP, changed(node, body=[*node.body[:-1], ast.Break()]))
    if not node.orelse:
        targets = [
            t for s in node.body for t in getattr(s, "targets", [getattr(s, "target", None)])
        ]
        for target in filter(None, targets):
            reset = ast.Assign([target], ast.Constant(0))
            yield Change(1, Slip.MISSING_STEP, changed(node, orelse=[reset]))
        yield Change(2, Slip.MISSING_STEP, changed(node, orelse=[ast.Break()]))


def _inner_function(place: Place) -> Iterator[Change]:
    node = place.node
    stored = {
        name.id
        for loop in _loops(place)
        for name in ast.walk(loop)
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
    }
    names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
    own = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    own |= {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
    if late := sorted({name.id for name in names} & stored - own):
        arguments = changed(
            node.args,
            kwonlyargs=[*node.args.kwonlyargs, *map(ast.arg, late)],
            kw_defaults=[*node.args.kw_defaults, *map(expression, late)],
        )
        yield Change(0, Slip.LATE_BINDING, changed(node, args=arguments))
    match node.body[-1] if isinstance(node, ast.FunctionDef) else None:
        case ast.Assign(value=value, lineno=line) | ast.Expr(value=value, lineno=line):
            body = [*node.body[:-1], ast.Return(value)]
            yield Change(0, Slip.ASSIGNMENT, changed(node, body=body), line=line)


def _moves(body: list[Any]) -> Iterator[tuple[int, int, list[Any]]]:
    """A block with one statement moved into or out of a loop, or past its neighbour.

    The first statement of a loop counts its work, and so stays where it is.
    """
    simple = ast.Assign | ast.AugAssign | ast.Expr | ast.Return
    for i, statement in enumerate(body):
        before, after = body[:i], body[i + 1 :]
        if isinstance(statement, ast.For | ast.While | ast.With | ast.If):
            inner = statement.body
            start = int(isinstance(statement, ast.For | ast.While))
            if len(inner) > start + 1:
                shorter = changed(statement, body=inner[:-1])
                yield 0, inner[-1].lineno, [*before, shorter, inner[-1], *after]
                shorter = changed(statement, body=without(inner, start))
                yield 1, inner[start].lineno, [*before, inner[start], shorter, *after]
            if after and not isinstance(after[0], ast.Return):
                longer = changed(statement, body=[*inner, after[0]])
                yield 1, after[0].lineno, [*before, longer, *after[1:]]
            for earlier in before[-3:] if start else ():
                if isinstance(earlier, ast.Assign):
                    again = [inner[0], separate_copy(earlier), *inner[1:]]
                    yield 1, earlier.lineno, [*before, changed(statement, body=again), *after]
        movable = after and not is_tick(statement) and not isinstance(after[0], ast.Return)
        if movable and (isinstance(statement, simple) or isinstance(after[0], simple)):
            yield 2, statement.lineno, [*before, after[0], statement, *after[1:]]
