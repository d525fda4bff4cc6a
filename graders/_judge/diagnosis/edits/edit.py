"""An edit, and the place in the code for which a rule proposes one."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from graders._judge.diagnosis.report import Slip


@dataclass(frozen=True)
class Value:
    """What an expression gave in the watched run."""

    kind: str
    """ "tensor", "array", "model", "list", "function", or the name of its type."""
    dtype: str = ""
    """ "float", "int" or "bool"."""
    shape: tuple[int, ...] = ()
    constant: int | str | None = None
    sizes: tuple[tuple[str, int], ...] = ()
    """Of a model: those in its `cfg`."""


UNKNOWN = Value("unknown")


@dataclass(frozen=True, eq=False)
class Place:
    function: str
    node: Any
    parent: "Place | None"
    field: str
    values: Mapping[ast.AST, Value]
    scope: Mapping[str, Value]
    """The variables that had a value when the run came here."""
    ran: bool
    """Whether the run came to its statement."""

    @property
    def value(self) -> Value:
        return self.of(self.node)

    def of(self, node: ast.AST) -> Value:
        return self.values.get(node, UNKNOWN)

    @property
    def above(self) -> Any:
        return self.parent.node if self.parent else None

    def variables(self, *kinds: str) -> Iterator[tuple[str, Value]]:
        """The other variables of those kinds."""
        own = getattr(self.node, "id", None)
        return ((n, v) for n, v in self.scope.items() if v.kind in kinds and n != own)


@dataclass(frozen=True)
class Context:
    """What the whole answer offers to put in a place."""

    numbers: tuple[int, ...]
    """The whole numbers in its code and docstring."""
    sizes: tuple[int, ...]
    """The lengths of its tensors' axes."""
    strings: tuple[str, ...]
    unused: frozenset[str]
    """Its arguments and variables that nothing reads."""


@dataclass(frozen=True)
class Change:
    """A rule's proposal for one place."""

    rank: int
    slip: Slip
    new: Any
    """A node, or Python in which `_` stands for the old expression."""
    tag: str = ""
    """Changes with the same tag are also tried together, for a slip that was made twice."""
    line: int | None = None
    """The line to blame, if not the place's own."""


@dataclass(frozen=True)
class Slot:
    """Where a node stands in its parent."""

    parent: ast.AST
    field: str
    index: int | None

    def get(self) -> ast.AST:
        content = getattr(self.parent, self.field)
        return content if self.index is None else content[self.index]

    def put(self, node: ast.AST) -> None:
        if self.index is None:
            setattr(self.parent, self.field, node)
        else:
            getattr(self.parent, self.field)[self.index] = node


def slots(*trees: ast.AST) -> dict[ast.AST, Slot]:
    """The slot of each node below the trees, in the order of the text."""
    found: dict[ast.AST, Slot] = {}
    for tree in trees:
        for field, value in ast.iter_fields(tree):
            for index, child in enumerate(value) if isinstance(value, list) else [(None, value)]:
                if isinstance(child, ast.AST) and child._fields:
                    found |= {child: Slot(tree, field, index)} | slots(child)
    return found


@dataclass(frozen=True)
class Edit:
    rank: int
    slip: Slip
    parts: tuple[tuple[Place, Change], ...]

    @cached_property
    def lines(self) -> list[tuple[str, int]]:
        return sorted({(p.function, c.line or blamed_line(p.node)) for p, c in self.parts})

    @property
    def functions(self) -> set[str]:
        return {place.function for place, _ in self.parts}

    @contextmanager
    def applied(self, slots: Mapping[ast.AST, Slot]) -> Iterator[None]:
        """Within this context the tree holds the new nodes, which share children with the old."""
        with ExitStack() as undo:
            for place, change in self.parts:
                undo.callback(slots[place.node].put, place.node)
                slots[place.node].put(_node(change.new, place.node))
            yield


def is_tick(node: ast.AST) -> bool:
    """True for a statement that the meter added to count work."""
    return hasattr(node, "is_tick")


def blamed_line(node: Any) -> int:
    """The line to show. In a chain of methods over several lines, that of the call's name."""
    named = node.func if isinstance(node, ast.Call) else node
    return (named.end_lineno or named.lineno) if isinstance(named, ast.Attribute) else node.lineno


def changed(node: Any, **fields: Any) -> Any:
    """A shallow copy with other fields."""
    new = ast.AST.__new__(type(node))
    vars(new).update(vars(node), **fields)
    return new


def expression(python: str, old: Any = None) -> Any:
    """A new expression, with `old` for `_`. It gets its line when the edit is made."""

    def build(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(build, part))
        if isinstance(part, ast.Name) and part.id == "_":
            return old
        if isinstance(part, ast.AST) and part._fields:
            return type(part)(**{name: build(value) for name, value in ast.iter_fields(part)})
        return part

    return build(_parsed(python))


def swaps(items: list[Any]) -> Iterator[list[Any]]:
    """The list with each pair of its items exchanged, neighbours first."""
    for gap in range(1, min(len(items), 4)):
        for i in range(len(items) - gap):
            swapped = list(items)
            swapped[i], swapped[i + gap] = items[i + gap], items[i]
            yield swapped


def without(items: list[Any], index: int) -> list[Any]:
    return [*items[:index], *items[index + 1 :]]


def called_name(node: Any) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def separate_copy(node: Any) -> Any:
    """A deep copy in which no node stands twice."""
    if isinstance(node, list):
        return list(map(separate_copy, node))
    if not isinstance(node, ast.AST):
        return node
    return changed(node, **{name: separate_copy(part) for name, part in ast.iter_fields(node)})


@lru_cache(maxsize=1024)
def _parsed(python: str) -> ast.expr:
    return ast.parse(python, mode="eval").body


def _node(new: Any, old: ast.AST) -> ast.AST:
    node = expression(new, old) if isinstance(new, str) else new
    todo = [node]
    while todo:
        part = todo.pop()
        if part is not old:
            if "lineno" in part._attributes and not hasattr(part, "lineno"):
                ast.copy_location(part, old)
            todo += ast.iter_child_nodes(part)
    return node
