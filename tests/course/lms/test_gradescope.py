"""The real run_autograder, in the layout that Gradescope documents."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import nullcontext
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import yaml

from graders._catalogue import SHIPPED
from graders._course.gradescope import results as reporting
from graders._course.gradescope import run as running
from graders._course.store import open_course
from graders._course.store.records import Record
from graders._judge.verdict import Verdict
from sumtrans import UserError
from tests.course import classroom, stand_in
from tests.course.lms.small import run
from tests.learner.notebooks import LESSON, solution, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")

NAMES = SHIPPED[LESSON].exercise_names
RIGHT = {name: solution(name) for name in NAMES}
POINTS = SHIPPED[LESSON].points | {NAMES[0]: 7.5}


def script(path, line):
    path.parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    office = stand_in.Office(tmp_path_factory.mktemp("gs") / "course")
    office.run("init", "--lessons", LESSON)
    office.set(f"lessons.{LESSON}.points.{NAMES[0]}", POINTS[NAMES[0]])
    office.set("limits.memory_mb", 777)
    office.run("release")
    return open_course(office.root)


@pytest.fixture(scope="module")
def built(course):
    said = run("gradescope", course.root, LESSON, "-o", course.root / "autograder.zip")
    assert f"the autograder {sum(POINTS.values()):g} points" in said
    with zipfile.ZipFile(course.root / "autograder.zip") as archive:
        yield archive


@pytest.fixture
def root(built, tmp_path):
    """As setup.sh leaves it, but with this Python, and a runuser that needs no root."""
    root = tmp_path / "autograder"
    built.extractall(root / "source")
    shutil.copy(root / "source/run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    (root / "submission").mkdir()
    (root / "results").mkdir()
    script(root / "venv/bin/python", f'exec {shlex.quote(sys.executable)} "$@"')
    script(tmp_path / "bin/runuser", 'test "$1 $2 $3" = "-u nobody --" && shift 3 && exec "$@"')
    return root


def grade(root):
    environment = os.environ | {"PATH": f"{root.parent / 'bin'}:{os.environ['PATH']}"}
    subprocess.run([root / "run_autograder"], cwd=root, env=environment, check=True)
    return json.loads((root / "results/results.json").read_text())


def scores(results):
    return {test["name"]: test["score"] for test in results["tests"] if "score" in test}


def test_what_the_zip_holds(built, course):
    for name in ("setup.sh", "run_autograder"):
        assert built.getinfo(name).external_attr >> 16 & 0o777 == 0o755
        subprocess.run(["bash", "-n"], input=built.read(name), check=True)
    assert (
        f"torch=={version('torch').partition('+')[0]}\n" in built.read("constraints.txt").decode()
    )
    files = {name: built.read(name) for name in built.namelist()}
    seed = str(course.assignment_seed(LESSON)).encode()
    assert [name for name in files if seed in files[name]] == ["assignment.json"]
    assert not [name for name in files if course.seed.encode() in files[name]]
    assert not [name for name in files if "solutions" in name]
    assert files["download.py"] == b""


def seen_by_student(results, *visibilities):
    """As Gradescope's specification has it: no total while a test that counts is hidden."""
    tests = [test for test in results["tests"] if test["visibility"] != "hidden"]
    shown = [test for test in tests if test["visibility"] in ("visible", *visibilities)]
    return results["score"] if shown == tests else None, json.dumps([results["output"], shown])


HELD = Record(
    "graded",
    remarks=("It holds the published solutions.",),
    verdicts=(
        Verdict("a", "failed", 1, 3, "A third."),
        Verdict("b", "failed", 0, 2, "No scipy.", hold="The machine lacks scipy."),
    ),
)


@pytest.mark.parametrize("visibility", ["visible", "after_due_date"])
def test_a_held_exercise_has_no_score_and_a_remark_is_the_instructors(visibility):
    results = reporting.results(HELD, {"a": 4, "b": 2}, visibility)
    assert scores(results) == {"a": 1.33}
    total, text = seen_by_student(results, "after_due_date")
    assert total is None and "Your instructor marks b" in text
    total, text = seen_by_student(results, "after_due_date", "after_published")
    assert total == 1.33 and "scipy" not in text and "solutions" not in text
    assert results["tests"][0]["name"] == "This score is not final" and "those 2 points" in text


def test_an_exercise_that_an_earlier_release_lacked_is_held_as_by_grade(office, monkeypatch):
    name, first, second = classroom.LESSON, classroom.FIRST, classroom.SECOND
    source = office.course.source(name).read_bytes()
    office.edit_source(lambda cells, by: [cells.remove(by[n]) for n in (second, f"check_{second}")])
    office.run("release")
    early = office.work(**{first: "right"})
    office.course.source(name).write_bytes(source)
    office.run("release")
    office.run("gradescope", name, "-o", office.root / "autograder.zip")
    with zipfile.ZipFile(office.root / "autograder.zip") as archive:
        settings = json.loads(archive.read("assignment.json"))
    sandbox = nullcontext(SimpleNamespace(breaches=(), warning=""))
    monkeypatch.setattr(running, "start_sandbox", lambda *args, **options: sandbox)
    monkeypatch.setattr(
        "graders._runner.examiner.Examiner", lambda _, lesson, seed: stand_in.Examiner(lesson)
    )
    for student, work, held in [("ann", early, {second}), ("bo", office.work(), set())]:
        office.collect(student, work)
        office.run("grade")
        assert {q for q, mark in office.result(student).marks.items() if mark.holds} == held
        record = running._judge(office.course.submitted(student, name), settings, {})
        results = reporting.results(record, settings["points"], "visible")
        assert settings["points"].keys() - scores(results).keys() == held


def test_the_holds_are_listed_from_an_export(course, tmp_path):
    def submission(name, record):
        results = record and reporting.results(record, {"a": 4, "b": 2}, "visible")
        return {":submitters": [{":name": name, ":email": f"{name}@x.edu"}], ":results": results}

    records = {"ann": HELD, "bo": Record("graded", verdicts=HELD.verdicts[:1]), "cy": None}
    metadata = {f"submission_{name}": submission(name, one) for name, one in records.items()}
    with zipfile.ZipFile(export := tmp_path / "submissions.zip", "w") as archive:
        archive.writestr("assignment_1_export/submission_metadata.yml", yaml.safe_dump(metadata))
    said = run("gradescope", course.root, LESSON, "--holds", export).splitlines()
    assert said[0] == "ann <ann@x.edu>" and "HELD b, worth 2" in said[1]
    assert [line.strip() for line in said[2:]] == [
        "It holds the published solutions.",
        "cy <cy@x.edu>",
        "The autograder gave no result. Run it again.",
        "Submissions to look at before you publish: 2 of 3.",
    ]
    zipfile.ZipFile(export, "w").close()
    with pytest.raises(UserError, match="Export Submissions"):
        run("gradescope", course.root, LESSON, "--holds", export)


@pytest.mark.slow
def test_right_work_under_another_name_beside_the_stub(root):
    write(root / f"submission/{LESSON}.ipynb", {})
    write(root / "submission/my work/Final (1).IPYNB", RIGHT)
    results = grade(root)
    *tests, private = results["tests"]
    assert scores(results) == {test["name"]: test["max_score"] for test in tests}
    assert scores(results) == POINTS
    assert "my work/Final (1).IPYNB was graded" in results["output"]
    assert {test["visibility"] for test in tests} == {"after_due_date"}
    assert "published solutions" in private["output"]
    assert "solutions" not in seen_by_student(results, "after_due_date", "after_published")[1]


@pytest.mark.slow
def test_wrong_answers_cost_their_own_points_and_cannot_read_the_seed(root, course):
    secret = root / "source/assignment.json"
    wrong = {
        NAMES[-1]: f"def {NAMES[-1]}(*args):\n    raise ValueError(open({str(secret)!r}).read())",
        NAMES[-2]: f"def {NAMES[-2]}(*args):\n    return bytearray(10**9)",
    }
    write(root / f"submission/{LESSON}.ipynb", RIGHT | wrong)
    results = grade(root)
    said = {test["name"]: test["output"] for test in results["tests"]}
    assert scores(results) == POINTS | dict.fromkeys(wrong, 0)
    assert "PermissionError" in said[NAMES[-1]]
    assert "more than 777 MB" in said[NAMES[-2]]  # the default limit would allow it
    assert str(course.assignment_seed(LESSON)) not in json.dumps(results)
    assert secret.stat().st_mode & 0o077 == (root / "results").stat().st_mode & 0o077 == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [(f"{LESSON}.ipynb", "unreadable", "cut short"), ("work.pdf", "missing", "only work.pdf")],
)
def test_work_that_cannot_be_graded_is_told_why(root, name, status, reason):
    (root / "submission" / name).write_text('{"cells": [')
    results = grade(root)
    assert (results["score"], results["extra_data"]) == (0, {"status": status})
    assert reason in results["output"]


@pytest.mark.slow
def test_a_fault_of_the_grader_leaves_no_score(root):
    write(root / f"submission/{LESSON}.ipynb", RIGHT)
    (root / "results/results.json").write_text('{"score": 1}')
    (root / "source/graders/_runner/examiner.py").write_text("raise RuntimeError('broken')")
    with pytest.raises(subprocess.CalledProcessError):
        grade(root)
    assert not (root / "results/results.json").exists()
