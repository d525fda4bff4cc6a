"""Reduces an answer to the small pieces that survive renaming, reformatting and rewording."""

import ast
import io
import re
import tokenize
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

Features = frozenset[Hashable]

MAX_CHARACTERS = 20_000  # of one answer; the rest is not compared

WORD = re.compile(r"\w+(?:[.'\u2019]\w+)*")
_ENDING = re.compile(r"(?<=[a-z]{3})(ing|ed|es|s|ly|e)$")
_MAGIC = re.compile(r"^(\s*)[%!].*", re.MULTILINE)
_UNSEEN = {"ctx", "annotation", "returns", "type_comment", "type_params", "kind"}
_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    return _ENDING.sub("", unicodedata.normalize("NFKC", word).casefold())


def of_prose(text: str, limit: int | None = MAX_CHARACTERS) -> Features:
    """Each pair of neighbouring words, and each pair with one word between.

    Changing, adding or dropping a word leaves the second kind standing across it.
    """
    stems = list(map(stem, WORD.findall(text[:limit])))
    pairs = [*zip(stems, stems[1:], strict=False), *zip(stems, stems[2:], strict=False)]
    return frozenset(pairs)


def comments(source: str) -> str:
    """The text of a cell's comments, as far as the cell can be read as Python."""
    found = []
    lines = io.StringIO(source[:MAX_CHARACTERS] if "#" in source else "")
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(lines.readline):
            if token.type == tokenize.COMMENT:
                found.append(token.string.lstrip("# "))
    return "\n".join(found)


@lru_cache(maxsize=64)  # the lesson's own cells are in every notebook
def parse(source: str) -> ast.Module:
    """A cell's syntax tree, without its magics; an empty one if it is not Python."""
    for text in (source, _MAGIC.sub(r"\1pass", source)):
        with suppress(*_NOT_PYTHON), warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    return ast.Module([], [])


def methods(stub: str) -> list[str]:
    """The names of the methods of the classes in a stub."""
    classes = [node for node in parse(stub).body if isinstance(node, ast.ClassDef)]
    return [node.name for each in classes for node in each.body if isinstance(node, _Function)]


def of_code(source: str, others: Collection[str] = (), method: str = "") -> Features:
    """Each run of three nodes in each statement of a cell's definitions, or of one `method`.

    Definitions named in `others` are left out. So are local names, annotations, docstrings,
    prints, asserts, unused assignments and the order of statements, which are easy to change.
    """
    tree = parse(source[:MAX_CHARACTERS])
    kept = [node for node in tree.body if isinstance(node, _Definition) and node.name not in others]
    if method:
        members = [node for each in kept if isinstance(each, ast.ClassDef) for node in each.body]
        kept = [node for node in members if isinstance(node, _Function) and node.name == method]
    try:
        runs = Counter(run for labels in _Labeller(kept).statements for run in _triples(labels))
    except RecursionError:
        return frozenset()
    return frozenset((run, n) for run, count in runs.items() for n in range(count))


def _triples(labels: list[str]) -> Iterable[tuple[str, ...]]:
    return zip(labels, [*labels[1:], ""], [*labels[2:], "", ""], strict=False)


def _returned_at_once(body: list[ast.stmt]) -> list[ast.stmt]:
    match body:
        case [*start, ast.Assign([ast.Name(a)], value), ast.Return(ast.Name(b))] if a == b:
            return [*start, ast.Return(value)]
    return body


class _Labeller:
    """Lists the nodes of each statement in order, with every local name made the same."""

    def __init__(self, definitions: list[_Definition]) -> None:
        # Only the bodies are walked: a stub's annotations are often larger.
        nodes = [node for d in definitions for line in d.body for node in ast.walk(line)]
        headers = [d.args for d in definitions if not isinstance(d, ast.ClassDef)]
        nodes += [*definitions, *(arg for args in headers for arg in args.args + args.kwonlyargs)]
        names = [node for node in nodes if isinstance(node, ast.Name)]
        self._read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        self._local = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        self._local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        self._local |= {node.name for node in nodes if isinstance(node, _Definition)}
        self.statements: list[list[str]] = []
        for definition in definitions:
            for statement in _returned_at_once(definition.body):
                self._add(statement)

    def _add(self, statement: ast.stmt) -> None:
        """Unless it has no bearing on the result."""
        match statement:
            case ast.Pass() | ast.Assert() | ast.Expr(ast.Constant() | ast.Call(ast.Name("print"))):
                return
            case ast.Assign([ast.Name(name)]) if name not in self._read:
                return
        self.statements.append(list(self._labels(statement)))

    def _labels(self, node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Name):
            yield "local" if node.id in self._local else node.id
            return
        yield "Assign" if isinstance(node, ast.AnnAssign) else type(node).__name__
        match node:
            case ast.Constant(detail) | ast.Attribute(attr=detail) | ast.keyword(arg=detail):
                yield repr(detail)
        for field, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.stmt):
                    self._add(child)
                elif isinstance(child, ast.AST) and field not in _UNSEEN:
                    yield from self._labels(child)
