"""Offline HTML pages: one for each student, and one on the class for the instructor."""

from pathlib import Path

from graders._course.course import Course
from graders._course.lms.results import results
from graders._course.pages import overview, student


def write(course: Course, assignment: str) -> Path:
    """Bring an assignment's pages up to date, and return the instructor's.

    They keep out of nbgrader's feedback/ folder, whose contents `generate_feedback` would skip.
    """
    folder = course.root / "pages" / assignment
    folder.mkdir(parents=True, exist_ok=True)
    class_results = results(course, assignment)
    for result in class_results:
        notebook = course.autograded(result.student, assignment) / f"{assignment}.ipynb"
        student.write(result, notebook, folder / f"{result.student}.html")
    path = folder.with_name(f"{assignment}.html")
    path.write_bytes(overview.page(assignment, class_results))
    return path
