"""Split a cell into top-level statements, and find the names that each one reads and writes.

IPython runs the cell from its source. What is found here only estimates which code an answer needs.
"""

import ast
import dis
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from graders._judge.answer import is_stub, with_inner

Kind = Literal["definition", "constant", "literal", "deletion", "timing", "invalid", "other"]
"""A definition is an import, or a function that is neither decorated nor has mutable defaults.
A constant is an assignment of an immutable literal, and a literal one of a list, set or dict.
A timing is a `%timeit` whose result is dropped.
"""

ANY_NAME = "*"
"""Stands for the names that a star import or `%run` binds."""

_OPAQUE = frozenset({"exec", "eval", "get_ipython", "globals", "locals", "vars"})
_READ_ONLY_CALLS = frozenset({"check", "display", "print"})
_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS")
_WRITES = ("STORE_NAME", "STORE_GLOBAL", "DELETE_NAME", "DELETE_GLOBAL")
_SEEMS_TO_BIND = re.compile(r"\b(?:def|class|type|import|as) +\w+|^[\w, ]++(?=(?::.*)?=)", re.M)
_SEEMS_TO_CHANGE = re.compile(r"^[ \t]*+(\w++)[.\[]", re.M)


@dataclass(frozen=True, eq=False)
class Statement:
    kind: Kind
    source: str
    binds: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    """The globals that it reads as it runs."""
    reads_later: frozenset[str] = frozenset()
    """Those that its functions, classes and comprehensions read."""
    stores: frozenset[str] = frozenset()
    """The x of each `x[i] = ...` and `x.a = ...`, and what its functions bind with `global`."""
    receivers: frozenset[str] = frozenset()
    """The x of each `x.method(...)` whose result is dropped, so that it may change x."""
    arguments: frozenset[str] = frozenset()
    """The x of each such `function(x)`."""
    checks: tuple[tuple[str, str], ...] = ()
    """For each `check(...)` in it, the exercise and the name of the function that is checked."""
    is_import: bool = False
    is_function: bool = False
    is_opaque: bool = False
    """It may bind any name: a star import, a magic or `exec`."""
    is_stub: bool = False

    @property
    def all_reads(self) -> frozenset[str]:
        return self.reads | self.reads_later

    @property
    def first_line(self) -> str:
        return self.source.partition("\n")[0].strip()[:200]


@lru_cache(maxsize=256)
def parse(source: str) -> tuple[Statement, ...]:
    """A cell that is not Python is one statement. One of a single line may be a magic without %."""
    try:
        with warnings.catch_warnings(action="ignore"):
            python, tree = syntax_tree(source)
            lines = re.split(r"\r\n?|\n", python)
            return tuple(
                _statement(node, "\n".join(lines[node.lineno - 1 : node.end_lineno]))
                for node in tree.body
            )
    except Exception:  # too deep, too long or a null byte; IPython's errors have no base
        binds = frozenset(re.findall(r"\w+", " ".join(_SEEMS_TO_BIND.findall(source))))
        changed, is_line = frozenset(_SEEMS_TO_CHANGE.findall(source)), "\n" not in source.strip()
        return (Statement("invalid", source, binds, receivers=changed, is_opaque=is_line),)


def syntax_tree(source: str) -> tuple[str, ast.Module]:
    """A cell as Python, with its magics turned into calls."""
    try:
        return source, ast.parse(source)
    except SyntaxError:
        from IPython.core.inputtransformer2 import TransformerManager

        python = TransformerManager().transform_cell(source)
        return python, ast.parse(python)


def _statement(node: ast.stmt, source: str) -> Statement:
    magic, *texts = _magic(node) or [""]
    if magic == "timeit" and isinstance(node, ast.Expr):
        return Statement("timing", source)
    try:
        tree = ast.Module([node], [])
        if magic in ("time", "capture"):
            tree = _wrapped_code(node, *texts)
        code = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:  # such as a stray `return`
        return Statement("other", source, is_opaque=bool(magic))
    parts, inner = list(ast.walk(tree)), list(with_inner(code))[1:]
    binds, reads = _names_in_order(dis.get_instructions(code))
    later = [op for part in inner for op in dis.get_instructions(part)]
    reads_later = {op.argval for op in later if op.opname in _LOADS}
    stored, receivers, arguments = (n & (reads | reads_later | binds) for n in _changed(parts))
    if magic == "run" or any(isinstance(p, ast.alias) and p.name == "*" for p in parts):
        binds.add(ANY_NAME)
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    bodies = [
        part for part in inner if part.co_name not in binds or not isinstance(node, ast.ClassDef)
    ]
    return Statement(
        kind="deletion" if magic in ("reset", "xdel") else _kind(node),
        source=source,
        binds=frozenset(binds - {"__doc__", "__annotations__"}),
        reads=frozenset(reads),
        reads_later=frozenset(reads_later),
        stores=frozenset(stored | {op.argval for op in later if op.opname == "STORE_GLOBAL"}),
        receivers=frozenset(receivers),
        arguments=frozenset(arguments),
        checks=() if is_function else tuple(_checks(parts)),
        is_import=isinstance(node, ast.Import | ast.ImportFrom),
        is_function=is_function,
        is_opaque=ANY_NAME in binds or not _OPAQUE.isdisjoint(reads),
        is_stub=is_function and bool(bodies) and all(map(is_stub, bodies)),
    )


def _magic(node: ast.stmt) -> list[str]:
    """The name, the line and perhaps the body of the magic that a statement calls."""
    match getattr(node, "value", None):
        case ast.Call(ast.Attribute(attr="run_line_magic" | "run_cell_magic"), [_, _, *_] as args):
            return [str(getattr(argument, "value", "")) for argument in args[:3]]
    return []


def _wrapped_code(node: ast.stmt, line: str, body: str = "") -> ast.Module:
    """The code that `%time` or `%%capture` runs, and assignments to what takes its result."""
    targets = [ast.unparse(target) for target in getattr(node, "targets", ())]
    targets += filter(str.isidentifier, line.split() if body else ())
    return syntax_tree("\n".join([body or line, *(f"{t} = None" for t in targets)]))[1]


def _names_in_order(instructions: Iterator[dis.Instruction]) -> tuple[set[str], set[str]]:
    """The names that some code binds, and those that it reads before it binds them."""
    binds, reads = set[str](), set[str]()
    for op in instructions:
        if op.opname in _WRITES:
            binds.add(op.argval)
        elif op.opname in _LOADS and op.argval not in binds:
            reads.add(op.argval)
    return binds, reads


def _changed(parts: list[ast.AST]) -> tuple[set[str], set[str], set[str]]:
    """A Statement's `stores`, `receivers` and `arguments`, with local names among them."""
    stored = [p for p in parts if isinstance(p, ast.Attribute | ast.Subscript)]
    calls = [p.value for p in parts if isinstance(p, ast.Expr) and isinstance(p.value, ast.Call)]
    calls = [call for call in calls if _roots([call.func]).isdisjoint(_READ_ONLY_CALLS)]
    decorators = [d for part in parts for d in getattr(part, "decorator_list", ())]
    methods = [f for f in (*(c.func for c in calls), *decorators) if not isinstance(f, ast.Name)]
    return (
        _roots([p for p in stored if not isinstance(p.ctx, ast.Load)]),
        _roots(methods),
        _roots([argument for call in calls for argument in call.args]),
    )


def _kind(node: ast.stmt) -> Kind:
    match node:
        case ast.Import() | ast.ImportFrom():
            return "definition"
        case ast.FunctionDef(decorator_list=[], args=args):
            defaults = [*args.defaults, *filter(None, args.kw_defaults)]
            if all(_literal(default) == "constant" for default in defaults):
                return "definition"
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            return _literal(value)
        case ast.Delete():
            return "deletion"
    return "other"


def _literal(node: ast.expr) -> Kind:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return "other"
    mutable = any(isinstance(p, ast.List | ast.Set | ast.Dict | ast.Call) for p in ast.walk(node))
    return "literal" if mutable else "constant"


def _roots(targets: list) -> set[str]:
    """The x of each `x`, `x.a`, `x[i]` and `x.method(...).a`."""
    names = set()
    for target in targets:
        while isinstance(target, ast.Attribute | ast.Subscript | ast.Call):
            target = target.func if isinstance(target, ast.Call) else target.value
        if isinstance(target, ast.Name):
            names.add(target.id)
    return names


def _checks(parts: list[ast.AST]) -> Iterator[tuple[str, str]]:
    for part in parts:
        match part:
            case ast.Call(ast.Name("check") | ast.Attribute(attr="check"), [ast.Name(checked)]):
                named = [k.value for k in part.keywords if k.arg == "name"]
                exercise = named[0].value if named and isinstance(named[0], ast.Constant) else None
                yield str(exercise or checked), checked
            case ast.For(iter=ast.List(items) | ast.Tuple(items)) if "check" in _roots(
                [p.func for p in ast.walk(part) if isinstance(p, ast.Call)]
            ):
                yield from ((name, name) for name in sorted(_roots(items)))
