import pytest

from graders._course.course import open_course
from tests.course.classroom import sumtrans


@pytest.fixture(scope="session")
def blank_course(tmp_path_factory):
    """Made by `course init`. Tests that change it take a copy."""
    root = tmp_path_factory.mktemp("blank") / "Cours d'été [2027]"
    sumtrans("init", root)
    return open_course(root)
