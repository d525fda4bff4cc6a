"""Gradescope's results.json: what students read, and what only the instructor does."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from graders._course.model.marks import number
from graders._course.model.untrusted import Json
from graders._course.store.records import MALFORMED, Record
from graders._judge.verdict import Verdict
from sumtrans import UserError

FOR_INSTRUCTOR = "For the instructor"
_METADATA = "submission_metadata.yml"


def results(record: Record, points: Mapping[str, float], visibility: str) -> Json:
    """Students learn at once whether their work was graded. Holds and remarks go in a hidden test.

    A held exercise has no score. Its test stays hidden until the instructor publishes the marks,
    and Gradescope shows a student no total while such a test is hidden.
    """
    marked = [verdict for verdict in record.verdicts if verdict.exercise in points]
    held = {verdict.exercise: verdict for verdict in marked if verdict.hold}
    tests = [_scored(v, points[v.exercise], visibility) for v in marked if not v.hold]
    total = sum(test["score"] for test in tests)
    if held:
        waiting = (
            f"Your instructor marks {', '.join(held)} by hand. That is no 0: the automatic score "
            f"leaves out those {number(sum(points[name] for name in held))} points, and what you "
            "earn of them is added under manual grading."
        )
        tests.insert(0, _text("This score is not final", waiting, visibility))
        tests += [_text(name, "Marked by your instructor.", "after_published") for name in held]
    lines = [
        f"HELD {name}, worth {number(points[name])}, left out of the score. {v.hold} "
        f"As it stands it would earn {number(v.worth(points[name]).points)}: {v.message}"
        for name, v in held.items()
    ]
    summary = f"Not graded. {record.reason}" if record.reason else "Your notebook was graded."
    if lines := [*lines, *record.remarks, *[summary] * bool(record.reason)]:
        tests.append(_text(FOR_INSTRUCTOR, "\n".join(lines), "hidden"))
    return {
        "score": total,
        "tests": tests,
        "output": "\n".join([summary, *record.notes]),
        "output_format": "text",
        "extra_data": {"status": record.status, **({"final": False} if held else {})},
    }


def _text(name: str, output: str, visibility: str) -> Json:
    return {"name": name, "output": output, "output_format": "text", "visibility": visibility}


def _scored(verdict: Verdict, worth: float, visibility: str) -> Json:
    status = "passed" if verdict.status == "passed" else "failed"
    score = {"score": verdict.worth(worth).points, "max_score": worth, "status": status}
    return _text(verdict.exercise, verdict.message, visibility) | score


def holds(export: Path) -> list[str]:
    """What the instructor should look at, by student, in the zip from "Export Submissions"."""
    try:
        with zipfile.ZipFile(export) as archive:
            name = min((n for n in archive.namelist() if Path(n).name == _METADATA), key=len)
            content = yaml.load(archive.read(name), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        submissions = [(one[":submitters"], one.get(":results") or {}) for one in content.values()]
    except (zipfile.BadZipFile, yaml.YAMLError, *MALFORMED) as error:
        why = f"{export} has no sound {_METADATA}"
        raise UserError(f'{why}. Give the zip from Gradescope\'s "Export Submissions".') from error
    lines, count = [], 0
    for people, graded in submissions:
        tests = graded.get("tests")
        said = [test["output"] for test in tests or () if test.get("name") == FOR_INSTRUCTOR]
        if said := said if tests else ["The autograder gave no result. Run it again."]:
            who = (f"{one.get(':name')} <{one.get(':email')}>" for one in people)
            lines += [", ".join(who), *(f"    {line}" for line in said[0].splitlines())]
            count += 1
    return [*lines, f"Submissions to look at before you publish: {count} of {len(submissions)}."]
