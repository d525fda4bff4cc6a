"""Why some code did not run to its end, and whether the cause may be the grader's machine.

The cause is read from the exception's type. What that cannot tell, the saved `check` does.
"""

import json
import sys
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from graders._judge.outcome import printable
from graders._runner.notebook import Notebook
from graders._sandbox.limits import MachineLimit, Stopped

GPU = "a GPU"
_GPU_MODULES = ("torch.cuda", "torch.mps", "torch.xpu")
_OF_A_NEWER_PYTHON = ("SyntaxError", "AttributeError", "ImportError")
_PYTHON = sys.version_info[:2]
_NOT_OFFERED = "which the grader's machine does not offer"


@dataclass(frozen=True)
class Mishap:
    error: str
    """The exception as "TypeName: text"; for code that was stopped, a sentence."""
    trace: str = ""
    undefined: str = ""
    """The name that a NameError lacked."""
    need: str = ""
    """What the code asked of the machine, and did not get."""
    path: str = ""
    """The file that an OSError names."""
    module: str = ""
    """The module in which a name was not found."""
    stopped: bool = False
    """The code passed a limit, or ended its process."""

    def __str__(self) -> str:
        return f"{self.trace}\n{self.error}".strip("\n")

    @property
    def type(self) -> str:
        return self.error.partition(":")[0]


def of_stop(stop: Stopped, trace: str = "") -> Mishap:
    need = stop.need if isinstance(stop, MachineLimit) else ""
    return Mishap(str(stop), trace, need=need, stopped=True)


def report(error: BaseException, text: str, trace: str) -> list[str]:
    """A Mishap's fields, for `from_report`. Raises MemoryError if memory ran out."""
    chain = list(_chain(error))
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in text:  # torch's has no type
        raise MemoryError from error  # what the code holds would be missed by every later answer
    if isinstance(error, SyntaxError) and error.text:
        text = f"{type(error).__name__}: {error.msg}"
        trace = f"  line {error.lineno} of its cell: {error.text.strip()[:200]}"
    undefined = error.name if isinstance(error, NameError) else None
    path = next((e.filename for e in chain if isinstance(e, OSError) and e.filename), "")
    need = next(filter(None, map(_need, chain)), "")
    return [text, trace, undefined or "", need, str(path), _module(error)]


def from_report(data: bytes) -> tuple[list[Mishap], list[object]]:
    """Read a JSON list of reports and other values, which the notebook's code may have forged."""
    try:
        reports, *others = json.loads(data)
        return [Mishap(*map(printable, fields[:6])) for fields in reports[:100]], others  # type: ignore[arg-type]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return [Mishap("RuntimeError: your code interfered with the grader")], []


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Libraries often raise an error of their own from the system's."""
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _need(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"the module {error.name}" if error.name else "another package"
    if isinstance(error, OSError):
        file = f"the file {error.filename}"
        return file if error.filename else f"a file, another process or the network ({error})"
    modules = (str(f.f_globals.get("__name__")) for f, _ in traceback.walk_tb(error.__traceback__))
    return GPU if any(module.startswith(_GPU_MODULES) for module in modules) else ""


def _module(error: BaseException) -> str:
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return str(getattr(error.obj, "__name__", ""))
    return str(error.name or "") if isinstance(error, ImportError) else ""


def lacking(mishaps: Iterable[Mishap], notebook: Notebook, hidden: Iterable[Path]) -> str:
    """The first thing that these mishaps lacked here, and may have had on the learner's machine.

    An error that the saved notebook shows happened there too. No honest code reads what is hidden.
    """
    for mishap in mishaps:
        if mishap.error in notebook.saved_text:
            continue
        if mishap.need and not any(map(Path(mishap.path).is_relative_to, hidden)):
            return f"needs {mishap.need[:200]}, {_NOT_OFFERED}"
        if mishap.type in _OF_A_NEWER_PYTHON and notebook.python > _PYTHON:
            return "needs Python {}.{}, {}".format(*notebook.python, _NOT_OFFERED)
        # Colab saves no version. Then only what Python itself refused is in doubt.
        in_library = mishap.module.partition(".")[0] in sys.stdlib_module_names
        if (mishap.type == "SyntaxError" or in_library) and not notebook.python:
            return (
                "may need a newer Python than the grader's {}.{}: the notebook does not say which "
                "one ran it".format(*_PYTHON)
            )
    return ""
