"""An instructor's plain nbgrader assignment, when its work changes after nbgrader graded it."""

import logging
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from graders._course import store
from tests.course.classroom import copy_course, nbgraders, sumtrans

pytestmark = pytest.mark.slow

QUIZ = "Quiz1"


def run(course, converter, config=None):
    """One of nbgrader's commands, with --force and no kernel: each test cell passes."""
    config = course.nbgrader_config.copy() if config is None else config
    config.Execute.enabled = False
    config.CourseDirectory.course_id = course.settings.course_id
    folders = CourseDirectory(config=config, root=str(course.root), assignment_id=QUIZ)
    converter(coursedir=folders, config=config, force=True, log=logging.getLogger(__name__)).start()


def autograde(course):
    run(course, Autograde, Config())


def roles(name, points, solution):
    role = dict(grade=True, solution=solution, locked=not solution, points=points, grade_id=name)
    return {"nbgrader": role | {"schema_version": 3}}


def graded_quiz(course, *others):
    """Ann has 3 for the test and 1.5 of 2 for her answer."""
    test = new_code_cell("pass", metadata=roles("test", 3, False))
    why = new_markdown_cell("Because.", metadata=roles("why", 2, True))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    (folder := course.source(QUIZ).parent).mkdir()
    for name in (QUIZ, *others):
        nbformat.write(new_notebook(cells=[test, why], metadata=kernel), folder / f"{name}.ipynb")
    run(course, GenerateAssignment)
    shutil.copytree(course.release(QUIZ).parent, course.submitted("ann", QUIZ))
    edit(course, lambda cells: cells[1].update(source="My answer."))
    autograde(course)
    with nbgraders(course) as book:
        grade = book.find_grade("why", QUIZ, QUIZ, "ann")
        grade.manual_score, grade.needs_manual_grade = 1.5, False
        book.db.commit()
    assert result(course).score == 4.5


def edit(course, change):
    notebook = nbformat.read(path := course.submitted("ann", QUIZ) / f"{QUIZ}.ipynb", 4)
    change(notebook.cells)
    nbformat.write(notebook, path)


def add_a_cell(course):
    edit(course, lambda cells: cells.insert(0, new_code_cell("x = 1")))


def result(course):
    return store.results(course, QUIZ)[0]


@pytest.fixture
def course(one_lesson_course, tmp_path):
    return copy_course(one_lesson_course, tmp_path / "course")


@pytest.mark.parametrize("others", [(), ("part2",)])
def test_replaced_work_can_be_graded_again_and_keeps_its_marks(course, others):
    graded_quiz(course, *others)
    add_a_cell(course)
    assert result(course).score is None
    assert f"nbgrader autograde {QUIZ} --force" in sumtrans("status", course.root)
    autograde(course)
    assert (result(course).score, result(course).state) == (4.5, "final")


def test_feedback_waits_for_the_new_grading_and_then_has_the_manual_marks(course):
    graded_quiz(course)
    add_a_cell(course)
    with pytest.raises(NbGraderException):
        run(course, GenerateFeedback)
    assert result(course).score is None
    autograde(course)
    run(course, GenerateFeedback)
    page = course.root / "feedback" / "ann" / QUIZ / f"{QUIZ}.html"
    assert "Score: 4.5 / 5.0" in page.read_text("utf-8")


def test_work_that_is_kept_outside_submitted_stays_in_nbgraders_tables(course):
    graded_quiz(course)
    shutil.move(course.root / "submitted" / "ann", course.root / "inbox")
    assert store.results(course, QUIZ) == []
    with nbgraders(course) as book:
        assert book.find_submission(QUIZ, "ann").score == 4.5


def test_a_cell_that_the_student_deleted_is_named(course):
    graded_quiz(course)
    edit(course, lambda cells: cells.pop(0))
    autograde(course)
    assert result(course).score is None and "lacks the cell test" in result(course).reason
