"""Timestamps and late penalties. The rules are nbgrader's, imported only if there is a use."""

import logging
from contextlib import chdir
from datetime import datetime
from typing import Any

from graders._course.course import Course
from graders._course.ledger import Ledger
from graders._course.submission import TIMESTAMP


def apply(
    course: Course, assignment: str, students: list[str], ledger: Ledger, config: Any = None
) -> list[str]:
    """Enter the timestamps, apply the course's late policy, and return any complaints.

    Without a policy or a timestamp, a penalty was set by hand, and stays. `config` is nbgrader's.
    """
    times, complaints = dict[str, datetime](), []
    for student in students:
        path = course.submitted(student, assignment) / TIMESTAMP
        if not path.is_file() or path.is_symlink():
            continue
        from nbgrader.utils import parse_utc

        try:
            text = path.read_text(encoding="utf-8-sig").strip()
            times[student] = parse_utc(text)
        except (ValueError, OverflowError):
            complaints.append(f"{student}: {TIMESTAMP} holds no date, so lateness is not judged.")
        else:
            copy = course.autograded(student, assignment) / TIMESTAMP
            copy.unlink(missing_ok=True)  # nbgrader leaves it read-only
            copy.write_text(text, encoding="utf-8")
    ledger.stamp(times)
    if affected := sorted(ledger.late_or_penalised().intersection(students)):
        _penalise(course, assignment, affected, config)
    return complaints


def _penalise(course: Course, assignment: str, students: list[str], config: Any) -> None:
    from nbformat.v4 import new_notebook
    from nbgrader.apps.baseapp import NbGrader
    from nbgrader.plugins import LateSubmissionPlugin
    from nbgrader.preprocessors import AssignLatePenalties

    log = logging.getLogger(__name__)
    log.setLevel(logging.ERROR)
    if config is None:
        with chdir(course.root):
            app = NbGrader(raise_config_file_errors=True)
            app.init_syspath()  # a policy may be a module in the course's folder
            app.load_config_file()
        config = app.config
    policy = AssignLatePenalties(config=config, log=log)
    plugin = policy.plugin_class(parent=policy)
    if type(plugin) is LateSubmissionPlugin and plugin.penalty_method == "none":
        return
    where = dict(notebook=assignment, assignment=assignment, db_url=f"sqlite:///{course.database}")
    for student in students:
        policy.preprocess(new_notebook(), {"nbgrader": where | {"student": student}})
