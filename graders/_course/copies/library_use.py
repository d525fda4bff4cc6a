"""Finds code that gets round the ban on the library's own answers.

While an answer is judged, the library's function of that name is switched off. Reloading the
library switches it on again, and its private functions were never off.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from graders._course.copies.features import parse

_OURS = re.compile(r"(sumtrans|graders)\b")
_PRIVATE = re.compile(r"(sumtrans|graders)\.(.*\.)?(_[^_]|__wrapped__)")
# Calls that run a module's code afresh, given the module, its name or its source.
_RELOADS = {
    "reload", "run_module", "run_path", "spec_from_file_location", "module_from_spec",
    "exec_module", "SourceFileLoader", "exec",
}  # fmt: skip
_WORTH_PARSING = re.compile("|".join([*_RELOADS, r"modules|[.\"' ]_\w"]))
_LONGEST_LINE = 120


def uses(sources: Sequence[str], given: Collection[str] = ()) -> list[str]:
    """What the `sources` do to the library, each with its line. `given` ones are the lesson's."""
    nodes = (node for source in sources if "import" in source for node in ast.walk(parse(source)))
    names = dict(pair for node in nodes for pair in _bindings(node))
    lines = {line.strip() for source in given for line in source.splitlines()}
    found: dict[str, None] = {}
    for source in (s for s in sources if s not in given and _WORTH_PARSING.search(s)):
        for finding, node in _findings(parse(source), names):
            line = re.split("\r\n?|\n", source)[node.lineno - 1].strip()
            if line not in lines:
                found[f"{finding}: {line[:_LONGEST_LINE]}"] = None
    return list(found)


def _bindings(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with what it stands for."""
    if isinstance(node, ast.Import):
        yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((a.asname or a.name, f"{node.module}.{a.name}") for a in node.names)


def _findings(tree: ast.Module, names: dict[str, str]) -> Iterator[tuple[str, ast.stmt | ast.expr]]:
    """`names` learns from assignments, in the order of the code."""
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.expr)]
    for node in sorted(nodes, key=lambda node: node.lineno):
        match node:
            case ast.Assign([ast.Name(name)], value) if _OURS.match(full := _meaning(value, names)):
                names[name] = full
            case ast.Call(function, arguments) if _reloads(_meaning(function, names)):
                if any(_mentions_ours(part, names) for part in (function, *arguments)):
                    yield "Reloads the library", node
            case ast.Delete(targets) if "sys.modules" in map(_container, targets):
                if _mentions_ours(node, names) or _clears_by_prefix(tree):
                    yield "Reloads the library", node
        meanings = [full for _, full in _bindings(node)] or [_meaning(node, names)]
        if any(map(_PRIVATE.match, meanings)):
            yield "Uses a private part of the library", node


def _reloads(function: str) -> bool:
    return function.rpartition(".")[2] in _RELOADS or function == "sys.modules.pop"


def _container(target: ast.expr) -> str:
    return _meaning(target.value, {}) if isinstance(target, ast.Subscript) else ""


def _clears_by_prefix(tree: ast.Module) -> bool:
    """As in `for name in list(sys.modules): if name.startswith("sumtrans"): del ...`."""
    return any(isinstance(n, ast.Constant) and _OURS.match(str(n.value)) for n in ast.walk(tree))


def _mentions_ours(node: ast.AST, names: dict[str, str]) -> bool:
    return any(
        _OURS.match(str(part.value) if isinstance(part, ast.Constant) else _meaning(part, names))
        for part in ast.walk(node)
    )


def _meaning(node: ast.AST, names: dict[str, str], depth: int = 20) -> str:
    """The dotted name that an expression stands for, as far as its text tells; else ""."""
    match node if depth else None:
        case ast.Name(name):
            return names.get(name, name)
        case (
            ast.Attribute(value, name)
            | ast.Call(ast.Name("getattr"), [value, ast.Constant(str(name)), *_])
            | ast.Subscript(
                ast.Call(ast.Name("vars"), [value]) | ast.Attribute(value, "__dict__"),
                ast.Constant(str(name)),
            )
        ):
            return f"{_meaning(value, names, depth - 1)}.{name}"
        case ast.Subscript(ast.Attribute(attr="modules"), ast.Constant(str(name))) | ast.Call(
            ast.Name("__import__" | "import_module") | ast.Attribute(attr="import_module"),
            [ast.Constant(str(name)), *_],
        ):
            return name
        case ast.Call(function, [value]):
            helper = _meaning(function, names, depth - 1).rpartition(".")[2]
            if helper in ("reload", "getsource", "find_spec"):
                return _meaning(value, names, depth - 1) or str(getattr(value, "value", ""))
    return ""
