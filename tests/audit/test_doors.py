"""Each submission is judged on its own student's model, by whichever way it comes in."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from graders._catalogue import SHIPPED
from graders._course import store
from graders._course.store import open_course
from graders._learner.checker import Checker
from graders._lessons.audit.variants import Register
from graders._runner import notebook as notebooks
from sumtrans import _weights
from tests.audit import solver
from tests.audit.notebooks import answers, notebook
from tests.audit.rosters import LESSON, assign, canvas, new_course
from tests.course.classroom import copy_course, nbgrader, nbgraders, sumtrans
from tests.course.lms.small import collect

pytestmark = pytest.mark.slow

FILE, FULL = f"{LESSON}.ipynb", sum(SHIPPED[LESSON].points.values())
NAMES = ["Lee, Ann", "Wu, Bo", "Ito, Cy", "Roy, Di", "Oz, Ed", "Po, Flo", "Ng, Gil"]
ANN, BO, CY, DI, ED, FLO, GIL = (
    f"{name.replace(', ', '').lower()}_{number}" for number, name in enumerate(NAMES, start=1)
)
# Experiments that the grader must not wait for, and one whose result an answer reads.
SLOW = "import time\ntime.sleep(3600)"
COMPUTED = """
sums = sumtrans.SumDataset(8000).toks
failed = sums[(predictions.answer_logits(mine, sums).argmax(-1) != sums[:, 10:]).any(1)]
same = [p for p in (1, 2, 3, 6, 7, 8) if len(failed[:, p].unique()) == 1]
shared = {labels[p]: int(failed[0, p]) for p in same}
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    made = new_course(tmp_path_factory.mktemp("doors") / "course")
    (made.root / "sumtrans.toml").write_text(
        (made.root / "sumtrans.toml").read_text("utf-8").replace(made.seed, "a fixed seed"), "utf-8"
    )
    rows = [(name, n, f"{name.split()[1].lower()}@uni.example") for n, name in enumerate(NAMES, 1)]
    assign(made, canvas(*rows))
    sumtrans("release", made.root)
    return open_course(made.root)


@pytest.fixture(scope="module")
def solved(course):
    register = Register.read(course.root)
    return {
        model: answers(solver.solve(_weights.read(register.path(model))))
        for model in (ANN, BO, CY, GIL)
    }


def results(course):
    return {result.student: result for result in store.results(course, LESSON)}


def automatic(result):
    return sum(verdict.points for verdict in result.verdicts)


def test_a_class(course, solved):
    computed = solved[BO] | {"fault_trigger": "def fault_trigger():\n    return MODEL, shared"}
    by_canvas = {
        f"leeann_1_71_{FILE}": notebook(ANN, solved[ANN], SLOW),
        f"wubo_2_72_{FILE}": notebook("bo@uni.example", computed, COMPUTED),
        f"roydi_4_74_{FILE}": notebook(ANN, solved[ANN]),
        f"ozed_5_75_{FILE}": SHIPPED[LESSON].solved_file.read_bytes(),
        f"poflo_6_76_{FILE}": notebook(FLO, solved[BO]),
    }
    collect(course, by_canvas, LESSON)
    collect(course, {f"Cy Ito_88_assignsubmission_file/{FILE}": notebook(3, solved[CY])}, LESSON)
    course.submitted("nickname", LESSON).mkdir(parents=True)
    (course.submitted("nickname", LESSON) / FILE).write_bytes(notebook(GIL, solved[GIL]))
    nbgrader(course, "autograde", LESSON)

    found = results(course)
    for student in (ANN, BO, "Cy Ito"):
        assert (automatic(found[student]), found[student].holds) == (FULL, []), found[student]
        assert not found[student].pending
    reasons = {
        DI: "name a model that is not theirs",
        ED: "name a model that is not theirs",
        FLO: "another student's model",
        "nickname": "has no model",
    }
    for student, reason in reasons.items():
        assert found[student].pending and reason in " ".join(found[student].attention)
        assert automatic(found[student]) < FULL / 4

    sumtrans("assign", course.root, "--match", f"nickname={GIL}")
    assert results(course)["nickname"].score is None
    sumtrans("grade", course.root)
    assert (results(course)["nickname"].score, results(course)["nickname"].pending) == (FULL, False)

    sumtrans("feedback", course.root, LESSON)
    design = Register.read(course.root).students[DI].design
    secrets = ["detector_at", "a fixed seed", json.dumps(design["fault"]["conditions"])]
    pages = [*course.root.glob("pages/*/*.html"), *course.root.glob("autograded/*/*/*.ipynb")]
    assert len(pages) >= 14
    assert not any(secret in page.read_text("utf-8") for page in pages for secret in secrets)


def test_a_learner_finds_their_model_by_their_login_and_only_its_form_is_checked(
    course, solved, tmp_path
):
    shutil.copytree(course.release(LESSON).parent / "models", tmp_path / "models")
    (own := tmp_path / FILE).write_bytes(notebook("ann", solved[ANN]))
    with Checker() as checker:
        verdicts = checker.check(own, notebooks.read(own), SHIPPED[LESSON]).verdicts
    assert {(v.status, v.points) for v in verdicts} == {("unjudged", 0)}


def test_without_the_courses_config_a_finding_earns_nothing(course, solved, tmp_path):
    plain = copy_course(course, tmp_path / "course")
    for folder in ("submitted", "autograded"):
        shutil.rmtree(plain.root / folder, ignore_errors=True)
    work = json.loads(notebook(ANN, solved[BO]))
    work["cells"] = [cell for cell in work["cells"] if not cell["id"].startswith("demo")]
    plain.submitted(ANN, LESSON).mkdir(parents=True)
    (plain.submitted(ANN, LESSON) / FILE).write_text(json.dumps(work), "utf-8")
    (plain.root / "nbgrader_config.py").unlink()
    nbgrader(plain, "autograde", LESSON, "--Execute.timeout=600")
    with nbgraders(plain) as book:
        assert book.find_submission(LESSON, ANN).code_score == 0
    assert results(plain)[ANN].status == "not_graded"


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
def test_gradescope(course, solved, tmp_path):
    """The real run_autograder, in the layout that Gradescope documents."""
    bundle, root = tmp_path / "autograder.zip", tmp_path / "autograder"
    options = ("gradescope", course.root, LESSON, "-o", bundle)
    with pytest.raises(ValueError, match="hand in again"):
        sumtrans(*options, "--visibility", "visible")
    sumtrans(*options)
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(root / "source")
        with_keys = [name for name in archive.namelist() if b'"detector_at":' in archive.read(name)]
    assert with_keys == ["assignment.json"]
    scripts = {
        root / "run_autograder": (root / "source/run_autograder").read_text(),
        root / "venv/bin/python": f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n',
        tmp_path / "bin/runuser": '#!/bin/sh\nshift 3 && exec "$@"\n',
    }
    for path, text in scripts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    (root / "results").mkdir()
    (root / "submission").mkdir()
    (root / "submission" / FILE).write_bytes(notebook(ANN, solved[ANN]))

    def graded(*users):
        (root / "submission_metadata.json").write_text(json.dumps({"users": users}))
        environment = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
        subprocess.run([root / "run_autograder"], cwd=root, env=environment, check=True)
        return json.loads((root / "results/results.json").read_text())

    own = graded({"name": "Annie", "email": "other@mail.example", "sid": "S1", "id": 2})
    assert sum(test["score"] for test in own["tests"]) == FULL
    others = graded({"name": "Bo Wu", "email": "bo@uni.example", "sid": None, "id": 1})
    assert others["extra_data"]["final"] is False
    assert sum(test.get("score", 0) for test in others["tests"]) < FULL / 4
