"""`sumtrans start`, `sumtrans check` and pytest, on a learner's folder outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import graders
from graders._catalogue import SHIPPED
from graders._learner.checker import Checker
from graders._runner import notebook
from graders._sandbox import sandbox
from tests.learner.notebooks import LESSON, solution, write

SUMTRANS = Path(sys.executable).with_name("sumtrans")
WRONG = "def mean_ablate(activation, head, pos):\n    return activation + 1"
STATUSES = {
    "digit_losses": "passed",
    "mean_ablate": "failed",
    "ablation_loss": "passed",
    "ablation_sweep": "failed",
    "top_sites": "not_attempted",
}


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learner") / "mon cours d'été"
    run(SUMTRANS, "start", folder, "--no-launch", cwd=folder.parent).check_returncode()
    answers = {name: solution(name) for name in ("digit_losses", "ablation_loss")}
    answers |= {
        "mean_ablate": WRONG,
        "ablation_sweep": "import os\ndef ablation_sweep(*args):\n    os._exit(1)",
        "demo_1": "while True:\n    pass",
    }
    write(folder / f"{LESSON}.ipynb", answers)
    return folder


@pytest.fixture(scope="module")
def rows(folder):
    done = run(SUMTRANS, "check", f"{LESSON}.ipynb", "--json", cwd=folder)
    assert done.returncode == 1, done.stderr
    return {row["exercise"]: row for row in json.loads(done.stdout)}


@pytest.mark.slow
def test_one_wrong_answer_costs_one_exercise(rows):
    assert {name: row["status"] for name, row in rows.items()} == STATUSES
    for name, row in rows.items():
        assert list(row) == ["notebook", "exercise", "status", "points", "max_points", "message"]
        assert row["max_points"] == SHIPPED[LESSON].points[name]
        assert row["points"] == row["max_points"] * (row["status"] == "passed")
    assert "`mean_ablate` in place of your own" in rows["ablation_loss"]["message"]


@pytest.mark.slow
def test_the_three_doors_say_the_same(folder, rows, tmp_path):
    report = tmp_path / "report.xml"
    arguments = [".", "-k", "mean_ablate or digit_losses", f"--junitxml={report}"]
    done = run(sys.executable, "-m", "pytest", *arguments, cwd=folder)
    assert "1 failed, 1 passed" in done.stdout
    [failure] = ElementTree.parse(report).iter("failure")
    assert failure.text == rows["mean_ablate"]["message"]

    (cell := tmp_path / "cell.py").write_text(WRONG)  # as in a kernel, its source can be read
    names = {}
    exec(compile(WRONG, cell, "exec"), names)
    with pytest.raises(AssertionError) as failed:
        graders.check(names["mean_ablate"])
    assert str(failed.value) == f"mean_ablate: {failure.text}"


@pytest.mark.slow
def test_a_folder_shows_progress_and_the_next_exercise(folder):
    done = run(SUMTRANS, "check", folder.name, cwd=folder.parent)
    total = sum(len(SHIPPED[lesson].exercise_names) for lesson in SHIPPED)
    assert done.returncode == 1
    assert all(f"{lesson}.ipynb: " in done.stdout for lesson in SHIPPED)
    assert "No cell defines" not in done.stdout
    assert "`mean_ablate` in place of your own" in done.stdout
    assert f"In all: 2 of {total} exercises passed" in done.stdout
    assert f"Next: {SHIPPED['01_model'].exercise_names[0]}, in" in done.stdout


@pytest.mark.slow
def test_the_solutions_pass(tmp_path, gpt2_downloaded):
    run(SUMTRANS, "start", "--solutions", "--no-launch", cwd=tmp_path).check_returncode()
    done = run(SUMTRANS, "check", "my-course/solutions", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "Next:" not in done.stdout


def test_a_second_start_keeps_every_answer(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "again")
    before = {path: path.read_bytes() for path in folder.glob("*.ipynb")}
    (folder / f"{list(SHIPPED)[-1]}.ipynb").unlink()
    done = run(SUMTRANS, "start", folder, "--no-launch", cwd=folder)
    assert "copied 1 lesson" in done.stdout
    assert {path: path.read_bytes() for path in folder.glob("*.ipynb")} == before


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("absent.ipynb", None, "no file or folder"),
        ("notes.ipynb", "", "is empty"),
        ("notes.ipynb", '{"cells": [{"cell_type": "code", "source": "1"}]}', "none of the course"),
        (f"{LESSON}.ipynb", '{"cells": [{"cell_', "cut short"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_text(content)
    done = run(SUMTRANS, "check", name, cwd=tmp_path)
    assert done.returncode != 0
    assert words in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("module", ["graders._cli", "sumtrans_pytest"])
def test_help_and_the_plugin_do_not_import_torch(module, tmp_path):
    code = f"import sys, {module}; print(sorted({{'torch', 'nbgrader'}} & sys.modules.keys()))"
    assert run(sys.executable, "-c", code, cwd=tmp_path).stdout == "[]\n"


@pytest.mark.slow
def test_the_verdicts_are_the_same_without_fork_as_on_windows(folder, rows, monkeypatch, tmp_path):
    monkeypatch.setenv("SUMTRANS_CACHE", str(tmp_path))
    monkeypatch.setattr(sandbox, "FORKS", False)
    path = folder / f"{LESSON}.ipynb"
    with Checker() as checker:
        verdicts = checker.check(path, notebook.read(path), SHIPPED[LESSON]).verdicts
    assert {v.exercise: v.status for v in verdicts} == STATUSES
    assert verdicts[1].message == rows["mean_ablate"]["message"]
