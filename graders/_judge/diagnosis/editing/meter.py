"""Count the work that edited code does, and stop it when it does too much.

Work is counted, not timed, so that every machine tries the same edits and says the same words.
One unit is about a microsecond. The clock and the memory are watched only as a last resort.
"""

import ast
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psutil
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

TICK = "_tick_"
_MODULE_CALL = 36
_OPERATION = 3
_BACKWARD_PASS = 600
_FILLING_MEMORY = 400_000
_MEMORY = 256 * 2**20
_SLOW_MACHINE = 10
"""How many times its nominal time some work may take before the clock stops it."""


class Overrun(BaseException):
    """Edited code did too much work. A BaseException, so that `except Exception` lets it by."""


class Meter:
    def __init__(self, budget: int) -> None:
        self.work, self.budget = 0, budget
        self.limit = budget
        """The count at which the current run is stopped."""
        self._thread = threading.get_ident()
        self._process: psutil.Process | None = None
        with suppress(psutil.Error, OSError):
            process = psutil.Process()
            process.memory_info()
            self._process = process
        self._deadline = time.process_time() + 1 + _SLOW_MACHINE * budget / 1e6
        self._most_memory = self._memory() + _MEMORY
        self._next_look = 0.0

    @property
    def spent(self) -> bool:
        return self.work >= self.budget or time.process_time() > self._deadline

    def tick(self, work: int) -> bool:
        self.work += work
        if self.work > self.limit:
            raise Overrun
        if (now := time.perf_counter()) > self._next_look:
            if self._memory() > self._most_memory or time.process_time() > self._deadline:
                self.work += _FILLING_MEMORY
                raise Overrun
            self._next_look = now + 0.005
        return True

    @contextmanager
    def counting_passes(self) -> Iterator[None]:
        """Within this context, count each call of a PyTorch module and each backward pass."""
        backward = torch.autograd.backward

        def counted(*args: Any, **kwargs: Any) -> None:
            self._count(_BACKWARD_PASS)
            backward(*args, **kwargs)

        with register_module_forward_pre_hook(lambda *_: self._count(_MODULE_CALL)):
            torch.autograd.backward = counted
            try:
                yield
            finally:
                torch.autograd.backward = backward

    @contextmanager
    def memory_capped(self) -> Iterator[None]:
        """On Linux, refuse even one huge allocation, which no tick would see in time."""
        with ExitStack() as stack:
            if sys.platform == "linux":
                import resource

                soft, hard = resource.getrlimit(resource.RLIMIT_AS)
                with suppress(OSError, ValueError, psutil.Error):
                    ceiling = psutil.Process().memory_info().vms + 4 * _MEMORY
                    if soft == resource.RLIM_INFINITY or ceiling < soft:
                        resource.setrlimit(resource.RLIMIT_AS, (ceiling, hard))
                        stack.callback(resource.setrlimit, resource.RLIMIT_AS, (soft, hard))
            yield

    def _count(self, work: int) -> None:
        if threading.get_ident() == self._thread:
            self.tick(work)

    def _memory(self) -> int:
        """Resident bytes; 0 in a sandbox that hides them, which has a limit of its own."""
        return self._process.memory_info().rss if self._process else 0


def add_ticks(tree: ast.AST) -> None:
    """Make each call of a function and each turn of a loop report its work to the meter."""
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef | ast.For | ast.While):
            node.body.insert(0, _located(ast.Expr(_tick(node.body)), node))
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            tick = _located(_tick(list(ast.iter_child_nodes(node))), node)
            node.generators[-1].ifs.insert(0, tick)
            for outer in node.generators[:-1]:
                outer.ifs.insert(0, _located(_tick([]), node))


def _tick(body: list[ast.stmt] | list[ast.AST]) -> ast.Call:
    parts = [part for node in body for part in ast.walk(node)]
    operations = ast.Call | ast.BinOp | ast.Subscript | ast.Compare | ast.AugAssign
    work = 2 + _OPERATION * sum(isinstance(part, operations) for part in parts)
    return ast.Call(ast.Name(TICK, ast.Load()), [ast.Constant(work)], [])


def _located(new: Any, old: ast.AST) -> Any:
    for part in ast.walk(new):
        vars(ast.copy_location(part, old))["is_tick"] = True
    return new
