"""An instructor's own lesson: its faults, its proof, and checking it from the recording alone."""

import json
import re
import sys

import pytest

import graders
from graders._catalogue import SHIPPED, beside, from_record, of_course, own_proof, starter
from graders._catalogue.own_proof import before_release, prove_lesson
from graders._catalogue.proof import verdict
from graders._judge.verdict import GraderFault
from sumtrans import UserError
from tests.own.lessons import edit, forget_the_instructors_code, give_to_a_student, lesson_in

NAME = "Neurons"
RIGHT = "def firing_rates(model, x):\n    return (model.up(x) > 0).double().mean(0)"


def defined(source, name="firing_rates"):
    names = {}
    exec(source, names)
    return names[name]


@pytest.fixture
def folder(tmp_path):
    starter.write(tmp_path / "course", NAME)
    return tmp_path / "course" / "lessons" / NAME


@pytest.mark.parametrize("name", [NAME, pytest.param("02_ablation", marks=pytest.mark.slow)])
def test_the_starters_are_sound(tmp_path, name):
    starter.write(tmp_path, name)
    [found] = prove_lesson(of_course(tmp_path)[name], [1, 2]).values()
    assert found.faults == found.gaps == []
    assert found.counts["mutants rejected"] > 2


def test_a_second_starter_takes_other_names_and_none_is_written_over(folder):
    root = folder.parents[1]
    starter.write(root, "more")
    assert of_course(root)["more"].exercise_names == ("firing_rates_2",)
    assert of_course(root)["more"].recording
    with pytest.raises(UserError, match="is there already"):
        starter.write(root, NAME.lower())
    with pytest.raises(UserError, match="letters, digits"):
        starter.write(root, "../up")


def test_an_addition_keeps_the_shipped_cells_and_comes_after_them(tmp_path):
    starter.write(tmp_path, "02_ablation")
    lesson, base = of_course(tmp_path)["02_ablation"], SHIPPED["02_ablation"]
    assert lesson.stub["cells"][: len(base.stub["cells"])] == base.stub["cells"]
    assert lesson.points == {**base.points, "output_norms": 1}
    assert lesson.cells("written")[-1]["id"] == "written_large_weights"
    assert "Exercise 6: `output_norms`" in json.dumps(lesson.stub)
    assert from_record(lesson.record()).exercises[:-1] == base.exercises


def test_the_release_holds_no_solution(folder):
    lesson = lesson_in(folder)
    public = b"".join([*lesson.files.values(), *lesson.recording.values()]).decode()
    for private in ("> 0", "up.weight.T", "relu().mean", "Only for these inputs", str(folder)):
        assert private not in public + json.dumps(lesson.stub)


@pytest.mark.parametrize(
    "source",
    [
        RIGHT,
        RIGHT.replace("mean(0)", "mean(1)"),
        RIGHT.replace("mean(0)", "sum(0)"),
        RIGHT.replace("model.up(x)", "model.down(x)"),
        RIGHT.replace("    return", "    model.up.bias += 1\n    return"),
    ],
)
def test_a_student_gets_the_instructors_verdict_from_the_recording(folder, monkeypatch, source):
    theirs = verdict(lesson_in(folder).exercise("firing_rates"), defined(source))
    home = give_to_a_student(folder, monkeypatch)
    forget_the_instructors_code(monkeypatch)
    folder.rename(folder.with_name("gone"))
    assert verdict(beside(home).exercise("firing_rates"), defined(source)) == theirs
    assert (theirs.status == "passed") == (source == RIGHT)


def test_check_uses_the_class_that_the_notebook_imported(folder, monkeypatch, capsys):
    monkeypatch.syspath_prepend(give_to_a_student(folder, monkeypatch))
    forget_the_instructors_code(monkeypatch)
    source = RIGHT.replace("    return", "    assert isinstance(model, TinyMLP)\n    return")
    try:
        answer = defined(f"from model import TinyMLP\n{source}")
        graders.check(answer)
        assert answer(*graders.inputs("firing_rates", 0)).shape == (5,)
    finally:
        del sys.modules["model"]
    assert "✓ firing_rates: 2/2" in capsys.readouterr().out
    with pytest.raises(GraderFault, match="only the course itself"):
        graders.check(answer, seed=1)


def test_a_newer_download_counts_and_a_damaged_one_is_named(folder, monkeypatch):
    home = give_to_a_student(folder, monkeypatch)
    edit(folder / "exercises.py", "points=2", "points=5")
    [data] = lesson_in(folder).recording.values()
    (again := home / f"{NAME}.sumtrans (1).json").write_bytes(data)
    assert beside(home)[NAME].points == {"firing_rates": 5}
    again.write_bytes(data[:100])
    with pytest.raises(UserError, match=r"\(1\).json is damaged"):
        beside(home)


def test_a_lesson_without_a_model_may_ask_for_strings_and_dicts(tmp_path, monkeypatch):
    (folder := tmp_path / "course" / "lessons" / "words").mkdir(parents=True)
    body = "def tally(words, weights):\n{}    return {{w.upper(): weights[0][0] for w in words}}\n"
    marked = body.format("    ### BEGIN SOLUTION\n") + "    ### END SOLUTION\n"
    (folder / "lesson.py").write_text(f'# %% tags=["answer"]\n{marked}')
    (folder / "exercises.py").write_text(
        f"from graders.authoring import *\n{body.format('')}"
        "def cases(draw):\n"
        "    yield dict(words=('a', 'é'), weights=[draw.randn(3), draw.randn(2).numpy()])\n"
        "EXERCISES = [Exercise(tally, cases, Close(1e-6))]"
    )
    give_to_a_student(folder, monkeypatch)
    graders.check(defined(body.format("    assert type(words) is tuple\n"), "tally"))
    with pytest.raises(AssertionError, match=r"lacks the keys \['A', 'É'\]"):
        graders.check(defined(body.format("").replace(".upper()", ""), "tally"))


@pytest.mark.parametrize(
    ("file", "old", "new", "offset", "words"),
    [
        ("lesson.py", '["answer"]', '["anwser"]', 0, "This code cell has"),
        ("lesson.py", ' tags=["answer"]', "", 0, "holds a solution"),
        ("lesson.py", "    ### BEGIN SOLUTION\n", "", -3, "Put the solution between"),
        ("lesson.py", ".float().mean(0)", ".float(.mean(0)", 0, "SyntaxError"),
        ("lesson.py", "def firing_rates", "def rates", -1, "EXERCISES has firing_rates"),
        ("lesson.py", "model: TinyMLP, x: torch.Tensor", "x, model", -1, "order model, x"),
        ("lesson.py", " points=2", "", 0, "needs points"),
        ("lesson.py", ' name="silent_neuron"', "", 0, "Give this question a name"),
        ("lesson.py", 'tags=["written"]', "tags=[written]", 0, "Cannot read this marker"),
        ("lesson.py", 'tags=["written"]', 'tag=["written"]', 0, "Cannot read this marker"),
        ("lesson.py", "torch.randn(200", "torch.rnadn(200", 0, "AttributeError"),
        ("exercises.py", "from .public.model", "from model", 0, "from .public.model import"),
        ("exercises.py", "def cases(draw):", "def cases(draw)", 0, "SyntaxError"),
        ("exercises.py", "draw.randn", "draw.normal", 0, "AttributeError"),
        ("exercises.py", "draw.randn(", "__import__('time').time_ns() % 9973 * draw.randn(",
         -4, "differ each"),
        ("exercises.py", "up.weight.T", "up.weight", 0, "RuntimeError"),
        ("exercises.py", "    return (x @", "    (x @", -1, "returns None"),
        ("exercises.py", "    return (x @", "    x += 1\n    return (x @", -1, "changes what it"),
        ("exercises.py", "model=model, x=x[clear_of_zero]", "x=x, model=model",
         None, "in that order"),
        ("exercises.py", "x=x[clear_of_zero]", "x=object()", -6, "cannot be recorded"),
        ("exercises.py", "points=2", "points=0", None, "points must be"),
        ("exercises.py", "Close(atol=1e-5)", "lambda *args: None", None, "in public/"),
        ("public/model.py", "nn.Linear(d_in", "nn.Liner(d_in", 0, "AttributeError"),
    ],
)  # fmt: skip
def test_a_fault_is_reported_with_its_file_and_line(folder, file, old, new, offset, words):
    line = edit(folder / file, old, new)
    where = r"\d+" if offset is None else line + offset
    pattern = rf"{re.escape(str(folder / file))}, line {where}: .*{re.escape(words)}"
    with pytest.raises(UserError, match=pattern):
        prove_lesson(lesson_in(folder), [1])


def test_a_name_that_a_shipped_lesson_has_is_refused(folder):
    for file in (folder / "lesson.py", folder / "exercises.py"):
        file.write_text(file.read_text().replace("firing_rates", "top_sites"))
    with pytest.raises(UserError, match="02_ablation has an exercise called top_sites"):
        prove_lesson(lesson_in(folder), [])


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("lesson.py", "> 0)", "< 0)", 'the right answer "solution" fails'),
        ("exercises.py", "float().mean(1)", "float().mean(0)", '"mean over the neurons" passes'),
        ("exercises.py", "Close(atol=1e-5)", "Close(atol=5)", '"mean activation" passes'),
    ],
)
def test_the_proof_finds_an_unsound_grader(folder, file, old, new, words):
    edit(folder / file, old, new)
    assert words in " ".join(prove_lesson(lesson_in(folder), [1])["firing_rates"].faults)
    with pytest.raises(UserError, match="fails its proof, so nothing was released"):
        before_release(lesson_in(folder), 1)


def test_a_surviving_mutant_is_named_with_its_file_and_line_at_release_too(folder):
    line = edit(folder / "lesson.py", ".mean(0)", ".mean(0) * (len(x) < 60)")
    edit(folder / "exercises.py", "(50, 4, 9)", "(50 if draw.public else 59, 4, 9)")
    edit(folder / "exercises.py", "x[clear_of_zero]", "x")
    _, *gaps = before_release(lesson_in(folder), 1)
    assert f"{folder / 'lesson.py'}, line {line}: with `60 -> 59` the solution is wrong" in gaps[0]


@pytest.mark.parametrize("hang", ["while True: pass", "import time; time.sleep(600)"])
def test_a_cell_that_hangs_is_stopped_and_named(folder, monkeypatch, hang):
    monkeypatch.setattr(own_proof, "CELL_SECONDS", 1)
    text = (path := folder / "lesson.py").read_text()
    path.write_text(f"{text}\n# %%\n{hang}\n")
    where = f"{path}, line {len(text.splitlines()) + 3}: TimeoutError"
    assert where in before_release(lesson_in(folder), 1)[-1]
    path.write_text(f'{text}\n# %% tags=["setup"]\n{hang}\n')
    with pytest.raises(UserError, match=re.escape(where)):
        before_release(lesson_in(folder), 1)


def test_a_time_limit_holds_in_the_notebook_and_a_tight_one_fails_the_proof(folder, monkeypatch):
    edit(folder / "exercises.py", "points=2", "points=2, seconds=1e-6")
    assert "Allow more `seconds`" in before_release(lesson_in(folder), 1)[-1]
    give_to_a_student(folder, monkeypatch)
    with pytest.raises(AssertionError, match="more than the 1e-06 seconds"):
        graders.check(defined(RIGHT))
