"""The learner's functions as syntax trees, and copies of the globals that they need."""

import ast
import copy
import inspect
import linecache
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from graders._judge.answer import Answer, Namespace, global_names
from graders._judge.diagnosis.report import Line
from graders._judge.exercise import Function

_MAX_CHARACTERS = 20_000
_MAX_COPIED = 200_000
# Edited code must not act outside its own run: it could overwrite a file, or show 500 figures.
_ACTING_MODULES = {
    "graders", "importlib", "io", "_io", "IPython", "matplotlib", "multiprocessing", "nt", "os",
    "pathlib", "pickle", "posix", "requests", "shutil", "socket", "subprocess", "sys", "tempfile",
    "threading", "time", "urllib", "builtins", "__main__",
}  # fmt: skip
_ACTING_NAMES = {
    "__import__",
    "delattr",
    "display",
    "eval",
    "exec",
    "get_ipython",
    "open",
    "setattr",
}
_ACTING_METHODS = ("dump", "save", "show", "to_csv", "tofile", "write")


class NotEditable(Exception):
    """An answer's source is not at hand, or a changed copy of it could do harm."""


class Source:
    """An answer and the learner's functions that it calls, by their global names."""

    def __init__(self, answer: Answer, borrowed: Mapping[str, Function]) -> None:
        entry = inspect.unwrap(answer.function)
        self.entry: str = getattr(entry, "__name__", "")
        self.functions: dict[str, FunctionType] = {}
        self.globals: Namespace = {}
        self.foreign: dict[str, Any] = {}
        """The globals that cannot be copied."""
        self._namespace = answer.namespace | dict(borrowed)
        self._own = answer.namespace
        self._add(self.entry, entry)

    def parse(self) -> dict[str, ast.FunctionDef]:
        """Fresh trees, without decorators, type hints or docstrings."""
        return {name: _tree(name, function) for name, function in self.functions.items()}

    def check_harmless(self) -> None:
        if self.foreign:
            raise NotEditable(f"it uses {', '.join(self.foreign)}")
        for tree in self.parse().values():
            if any(map(self._acts, ast.walk(tree))):
                raise NotEditable("it acts outside its own run")

    def line(self, function: str, number: int) -> Line:
        text = linecache.getline(self.functions[function].__code__.co_filename, number)
        return Line(function, number, text.strip()[:200])

    def compile(self, name: str, tree: ast.FunctionDef) -> CodeType:
        filename = self.functions[name].__code__.co_filename
        return compile(ast.Module([tree], []), filename, "exec", dont_inherit=True)

    def fresh_globals(self) -> Namespace:
        """Copies of the globals, so that a run cannot change the notebook's own."""
        mutable = list | dict | set | tuple | torch.Tensor | np.ndarray
        return {
            name: copy.deepcopy(value) if isinstance(value, mutable) else value
            for name, value in self.globals.items()
        }

    def _add(self, name: str, function: Any) -> None:
        if not inspect.isfunction(function) or function.__code__.co_freevars:
            raise NotEditable(f"{name} is not a plain function")
        self.functions[name] = function
        for used in sorted(global_names(self.compile(name, _tree(name, function)))):
            if used in self.functions or used not in self._namespace:
                continue
            value = self._namespace[used]
            inner = inspect.unwrap(value) if callable(value) else value
            if getattr(inner, "__globals__", None) is self._own:
                self._add(used, inner)
            elif _is_library(value) or _copy_cost(value) <= _MAX_COPIED:
                self.globals[used] = value
            else:
                self.foreign[used] = value

    def _acts(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name):
                return name in _ACTING_NAMES
            case ast.Attribute(ctx=ast.Load()):
                return node.attr.startswith(_ACTING_METHODS)
            case ast.Attribute() | ast.Subscript(ctx=ast.Store() | ast.Del()):
                root = next(part for part in ast.walk(node) if isinstance(part, ast.Name))
                return root.id in self.globals and _is_library(self.globals[root.id])
            case ast.Import():
                return any(_acting(alias.name) for alias in node.names)
            case ast.ImportFrom():
                return _acting(node.module or "__main__")
        return False


def _acting(module: str) -> bool:
    return module.partition(".")[0] in _ACTING_MODULES


def _is_library(value: Any) -> bool:
    """An installed module, function or class that only computes."""
    if isinstance(value, ModuleType):
        return not _acting(value.__name__)
    is_code = inspect.isclass(value) or inspect.isfunction(value) or inspect.isbuiltin(value)
    return is_code and not _acting(getattr(value, "__module__", None) or "__main__")


def _copy_cost(value: Any, depth: int = 0) -> float:
    """How many numbers some plain data holds. Anything else cannot be copied."""
    if isinstance(value, torch.Tensor):
        return value.numel() if value.is_leaf else np.inf
    if isinstance(value, np.ndarray):
        return np.inf if value.dtype.hasobject else value.size
    if isinstance(value, list | tuple | set | frozenset | dict) and depth < 4 and len(value) < 2000:
        items = value.items() if isinstance(value, dict) else value
        return sum(100 + _copy_cost(item, depth + 1) for item in items)
    return 0 if isinstance(value, int | float | str | range | slice | np.generic | None) else np.inf


def _tree(name: str, function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    try:
        text = "".join(inspect.getblock([line.rstrip("\n") + "\n" for line in lines]))
        indented = text[:1].isspace()
        block: Any = ast.parse("if True:\n" * indented + text[:_MAX_CHARACTERS]).body[0]
    except Exception as error:
        raise NotEditable(f"the source of {name} cannot be read") from error
    tree = block.body[0] if indented else block
    if not isinstance(tree, ast.FunctionDef) or tree.name != code.co_name:
        raise NotEditable(f"the source of {name} is not a `def`")
    ast.increment_lineno(tree, code.co_firstlineno - 1 - indented)
    tree.name, tree.decorator_list = name, []
    return Simplify().visit(tree)


class Simplify(ast.NodeTransformer):
    """Drops what has no effect on the result, and makes -1 one constant."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        if ast.get_docstring(node) is not None and len(node.body) > 1:
            del node.body[0]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.generic_visit(ast.copy_location(plain, node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(x) | float(x))):
                return ast.copy_location(ast.Constant(-x), node)
        return self.generic_visit(node)
