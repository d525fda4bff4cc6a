"""A mark is held when the cause of its loss may not be the student's, and only then."""

import sys

import pytest
import torch

from graders._judge.compare import Close
from graders._judge.exercise import Exercise
from graders._runner.examiner import Examiner
from tests.runner.toy import RIGHT, STUB, WRONG, Saved, Toy, notebook, raised, returning, shown

CHECK, K = "check(f)", returning("k")
PASSED = Saved(CHECK, shown("✓ f: 1/1 points\nPassed all 1 cases."))
contained = pytest.mark.skipif(sys.platform != "linux", reason="only Linux contains")


def verdict(examiner, *cells, **options):
    return examiner.judge(notebook(*cells, **options))[0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["import absent_package", returning("absent_package.k")], "the module absent_package"),
        (["def f():\n    from absent_package import k\n    return k"], "absent_package"),
        (["from absent_package import *", K], "absent_package"),
        (["import absent_package as a", "j = a.k\nk = j", K], "absent_package"),
        (["import absent_package as a", "t = [0]\nt.insert(0, a.k)", returning("t[0]")], "absent_"),
        (["%%writefile h.py\nimport absent_package\nk = 3", "%run h.py", K], "absent_package"),
        (["!pip install einop\nfrom einop import k", K], "the module einop"),
        ([STUB, "from absent_package import f"], "absent_package"),
        ([STUB, "from absent_package import *"], "absent_package"),
        (["k = 0", "from absent_package import k", K], "absent_package"),
        (["pip install einop", "from einop import k", K], "the module einop"),
        (["from google.colab import k", K], "the module google"),
        (["!curl -O data.txt", "k = int(open('data.txt').read())", K], "the file data.txt"),
        (["import os\nk = os.kill(os.getpid(), 9)", K], "the system killed it"),
        pytest.param(
            [returning("base.cuda().sum()")],
            "a GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="its error differs"),
        ),
        *(
            pytest.param(cells, cause, marks=contained)
            for cells, cause in [
                (["%%bash\nmkdir out", returning("open('out/a', 'w') and 3")], "the file out/a"),
                (["import subprocess", returning("subprocess.call(['true']) + 3")], "process"),
                (["out = !echo 3", "k = int(out[0])", K], "another process"),
                (["from multiprocessing import Pool", returning("Pool(1) and 3")], "process"),
            ]
        ),
    ],
)
@pytest.mark.slow
def test_what_the_machine_lacks_is_held(examiner, cells, cause):
    found = verdict(examiner, *cells, CHECK)
    assert found.status == "failed"
    assert cause in found.hold, found.message


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        ([f"import absent_package\n{RIGHT}"], "passed"),
        ([f"import absent_package\n{WRONG}"], "failed"),
        (["import absent_package", "absent_package.draw(f())", WRONG], "failed"),
        (["%matplotlib inline\n!pip install absent_package", WRONG], "failed"),
        (["from absent_package import *", STUB], "not_attempted"),
        (["gpu = base.cuda()", WRONG], "failed"),
        (["torch.set_default_device('cuda')", returning("torch.ones(3).sum()")], "passed"),
        ([returning("torch.absent")], "failed"),
        ([returning("[3].shape")], "failed"),
        (["def f():\nreturn 3"], "failed"),
        (["@torch.compile\ndef h(x):\n    return x.sum()", returning("h(base)")], "passed"),
    ],
)
def test_nothing_else_is_held(examiner, cells, status):
    found = verdict(examiner, *cells, CHECK)
    assert (found.status, found.hold) == (status, ""), found.message


def test_an_error_that_the_student_saw_too_is_theirs(examiner):
    words = "No module named 'nunpy'"
    in_a_cell = [Saved("import nunpy", raised("ModuleNotFoundError", words)), returning("nunpy.k")]
    failed = shown(f"✗ f: 0/1 points\nYour code raised\nModuleNotFoundError: {words}")
    in_the_check = ["def f():\n    import nunpy", Saved(CHECK, failed)]
    for cells in (in_a_cell, in_the_check):
        found = verdict(examiner, *cells)
        assert (found.status, found.hold) == ("failed", "")


@pytest.mark.parametrize(
    "cells",
    [
        ["def f():\n    return 3 ??"],
        ["class C[?]:\n    k = 3", returning("C.k")],
        ["from itertools import of_the_future", returning("of_the_future()")],
        [returning("(3).of_the_future()")],
    ],
)
def test_what_a_newer_python_may_have_is_held(examiner, cells):
    assert "needs Python 3.99" in verdict(examiner, *cells, CHECK, python=(3, 99)).hold
    assert verdict(examiner, *cells, CHECK, python=sys.version_info[:2]).hold == ""


@pytest.mark.parametrize(
    "cells",
    [
        ["def f[?]():\n    return 3"],
        ["type K = ?", returning("K.k")],
        ["k = 0", "k = ?", K],
        ["t = [0]", "for i in [0]:\n    t[i] = ?", returning("t[0]")],
        ["from itertools import of_the_future", returning("of_the_future()")],
        ["import os.path", returning("os.path.of_the_future()")],
    ],
)
def test_what_python_refuses_is_held_if_no_version_was_saved(examiner, cells):
    assert "may need a newer Python" in verdict(examiner, *cells, CHECK).hold
    assert verdict(examiner, *cells, CHECK, python=sys.version_info[:2]).hold == ""


def test_a_syntax_error_that_the_student_saw_needs_no_version(examiner):
    seen = raised("SyntaxError", "invalid syntax (2417.py, line 2)")
    found = verdict(examiner, Saved("def f():\n    return 3 3", seen), CHECK)
    assert (found.status, found.hold) == ("failed", "")


class TestASavedCheck:
    @pytest.mark.parametrize("cells", [[K], [STUB], [], [WRONG], ["def f():\n3"]])
    def test_that_is_not_reproduced_holds_the_mark_and_earns_nothing(self, examiner, cells):
        found = verdict(examiner, *cells, PASSED)
        assert found.points == 0
        assert "saved output of check(f)" in found.hold

    @pytest.mark.parametrize(
        ("output", "is_held"),
        [
            (shown("✓ f: 2.0/2.0 points"), True),
            ({"output_type": "stream", "text": "mine\n✓ f: 2/2 points\n"}, True),
            (shown("✗ f: 1.33333/4 points"), True),
            (shown("✓ f: well formed, not judged"), True),
            (shown("? f: not judged"), True),
            (shown("✗ f: 0/2 points"), False),
            (shown("○ f: 0/2 points"), False),
            (shown("✓ g: 2/2 points"), False),
            (shown("✓ f: 2/0 points"), False),
            ({"data": 3, "text": [None], "ename": []}, False),
        ],
    )
    def test_is_read_as_any_release_wrote_it(self, examiner, output, is_held):
        assert bool(verdict(examiner, K, Saved(CHECK, output)).hold) == is_held

    def test_holds_nothing_when_only_the_hidden_cases_fail(self, box):
        def f(n):
            return n

        lesson = Toy()
        lesson.exercise_names = ("f",)
        kind = type("Private", (Exercise,), {"private": True})
        lesson.exercises = (kind(f, lambda draw: [{"n": 3 if draw.public else 4}], Close(0)),)
        examiner = Examiner(box, lesson, seed=1)
        found = verdict(examiner, "def f(n):\n    return 3", PASSED)
        assert (found.status, found.hold) == ("failed", "")
        assert verdict(examiner, "def f(n):\n    return 5", PASSED).hold
