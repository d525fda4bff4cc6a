"""Check notebooks on a learner's own machine, for `sumtrans check` and for pytest."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Self

from graders._checking.notebook import Notebook
from graders._isolation.sandbox import Limits, Sandbox
from graders._judge.verdict import Verdict

if TYPE_CHECKING:
    from graders._checking.examiner import Examiner


class Checker:
    """One warm process, started on first use, serves all the notebooks."""

    def __init__(self) -> None:
        self._sandbox: Sandbox | None = None
        self._examiners: dict[str, Examiner] = {}

    def judge(self, path: Path, notebook: Notebook, only: str | None = None) -> list[Verdict]:
        assert notebook.lesson
        if self._sandbox is None:
            self._sandbox = Sandbox(["graders._checking.worker"], Limits(), contain=False)
            self._sandbox.__enter__()
        from graders._checking import examiner, worker  # the sandbox imports torch meanwhile

        if notebook.lesson not in self._examiners:
            self._examiners[notebook.lesson] = examiner.Examiner(self._sandbox, notebook.lesson)
        self._sandbox.prepare(worker.enter_folder, os.fspath(path.resolve().parent))
        return self._examiners[notebook.lesson].judge(notebook, only)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._sandbox is not None:
            self._sandbox.__exit__(None, None, None)
