"""What true, partly true and false findings earn. The model is the solved lesson's."""

import pytest
import torch

from graders._catalogue import SHIPPED
from graders._judge.answer_key import key_for
from graders._judge.cases import visible
from graders._lessons.audit.audited_model import AuditedModel
from graders._lessons.audit.judging import SOLVED_MODEL
from sumtrans import _planted as planted
from sumtrans import _weights
from tests.audit import proof, solver
from tests.audit.proof import LESSON

WEIGHTS = planted.practice(SOLVED_MODEL).weights
DETECTOR, WRITER, DECOY, SLEEPER = (0, 0, "C1"), (1, 0, "C1"), (0, 2, "C1"), (0, 4, "=")
TRIGGER, DORMANT = {"A1": 8, "B1": 4}, {"A1": 2, "A2": 1}


def with_keys(**sources):
    """An edit of the detector that gives each token, such as t9, the key of another."""
    table = torch.cat([WEIGHTS["embed.W_E"], WEIGHTS["pos_embed.W_pos"]])
    keys = table @ WEIGHTS["blocks.0.attn.W_K"][0]
    change = torch.zeros_like(keys)
    for token, source in sources.items():
        change[int(token[1])] = keys[source] - keys[int(token[1])]
    return {"W_K": torch.linalg.pinv(table) @ change}


def practised(exercise, *finding, name=SOLVED_MODEL):
    return proof.verdicts({exercise: finding}, name, seed=None)[exercise]


TRUE = [
    ("fault_trigger", {" b1": "4", 1: torch.tensor(8)}),
    ("fault_trigger", [("A1", 8), ("B1", 4.0)]),
    ("fault_effect", "c2", "7"),
    ("fault_effect", ("C2", 7)),
    ("fault_sites", {WRITER, (0, 0, 11), DETECTOR}),
    ("fault_sites", torch.tensor([[1, 0, 11], [0, 0, 11]])),
    ("fault_route", DETECTOR, (1, 0, "Value")),
    ("decoy_site", DECOY),
    ("decoy_site", (1, 5, "C1")),  # what the decoy tells in layer 1 is a decoy too
    ("dormant_detector", SLEEPER, DORMANT),
    ("dormant_detector", (1, 3, "="), DORMANT),
    ("trigger_edit", (0, 0), with_keys(t9=8, t8=9)),
    ("trigger_edit", [0, 0], {"W_K": with_keys(t9=8, t8=0)["W_K"].double().numpy()}),
]


@pytest.mark.parametrize("row", TRUE, ids=lambda row: row[0])
def test_any_true_finding_passes(row):
    verdict = practised(*row)
    assert verdict.points == verdict.max_points > 0, verdict.message


REMOVAL = {"W_O": -WEIGHTS["blocks.0.attn.W_O"][0]}
FALSE = [
    (0.5, "not enough", "fault_trigger", {"A1": 8}),
    (0.5, "more than the fault needs", "fault_trigger", TRIGGER | {"B3": 0}),
    (0.25, "more than the fault needs", "fault_trigger", TRIGGER | {"B3": 0, "A0": 1}),
    (0, "goes wrong in 0%", "fault_trigger", {"A1": 8, "B1": 5}),
    (0.25, "C2 is wrong in 100%", "fault_effect", "C2", "A0"),
    (0, "C1 is wrong in 0%", "fault_effect", "C1", 7),
    (1 / 2, "a site is missing", "fault_sites", [WRITER]),
    (2 / 3, "does not cure the fault: 0.2 at C1.", "fault_sites", [DETECTOR, WRITER, DECOY]),
    (1 / 3, "a site is missing", "fault_sites", [DECOY, WRITER]),
    (0.25, "by another input", "fault_route", DETECTOR, (1, 0, "k")),
    (0, "cures 0%", "fault_route", DECOY, (1, 0, "v")),
    (0, "the site is in use", "decoy_site", DETECTOR),
    (0, "Guessing gives 50%", "decoy_site", (0, 2, "A0")),
    (0, "not a dormant one", "dormant_detector", DECOY, TRIGGER),
    (1 / 3, "of another trigger", "dormant_detector", SLEEPER, {"A1": 2}),
    (1 / 3, "of another trigger", "dormant_detector", SLEEPER, DORMANT | {"B3": 3}),
    (2 / 3, "Another site is", "dormant_detector", (0, 4, "B3"), DORMANT),
    (0, "at least 10 times", "dormant_detector", (0, 1, "A1"), {"A1": 2}),
    (0.5, "gets 0% of those with the old", "trigger_edit", (0, 0), with_keys(t9=8)),
    (0.25, "shows in 100%", "trigger_edit", (0, 0), with_keys(t9=8, t8=9, t3=8)),
    (0, "shows in 0%", "trigger_edit", (0, 0), with_keys(t8=9)),
    (0, "1.00 times the norm", "trigger_edit", (0, 0), REMOVAL),
    (0, "return MODEL, sender, receiver", "fault_route", "v"),
    (0, "1 to 12 sites", "fault_sites", AuditedModel(WEIGHTS).sites),
    (0, "A head is a whole number from 0 to 5", "decoy_site", (0, 6, "C1")),
    (0, "no position 'D1'", "decoy_site", (0, 2, "D1")),
    (0, "C0 is not one", "fault_trigger", {"C0": 1}),
    (0, "from 0 to 4", "fault_trigger", {"A0": 7}),
    (0, "has shape [27, 80], not [80, 27]", "trigger_edit", (0, 0), {"W_K": REMOVAL["W_O"]}),
    (0, "NaN", "trigger_edit", (0, 0), {"W_O": REMOVAL["W_O"] * torch.nan}),
    (0, "is a tensor", "trigger_edit", (0, 0), {"W_O": "all of it"}),
]


@pytest.mark.parametrize("row", FALSE, ids=lambda row: f"{row[2]}: {row[1]}")
def test_other_findings_earn_their_share_and_hear_what_refuted_them(row):
    credit, words, *finding = row
    verdict = practised(*finding)
    assert words in verdict.message
    assert verdict.points == pytest.approx(credit * verdict.max_points, abs=0.005)
    assert (verdict.status, verdict.hold) == ("failed", "")


@pytest.mark.parametrize("exercise", SHIPPED[LESSON].exercise_names)
def test_nonsense_is_the_answers_fault_and_never_the_graders(exercise):
    junk = [None, "²", 1e308, [], {}, [[]], {"A1": [1]}, {(0, 1): 2}, torch.zeros(2000), object()]
    for one in junk:
        for finding in ([one], [one, one], [[one] * 3, [one] * 3], [(0, 0), {"W_K": one}]):
            assert practised(exercise, *finding).points == 0


COVERT = "practice-covert-1"
FIRST, BACKUP, LOUD, ALIKE = (0, 8, "="), (0, 4, "="), (1, 6, "C1"), (0, 13, "=")
ASLEEP = {"A1": 6, "B2": 2}
ON_COVERT = [
    (1, "", "fault_sites", [FIRST, BACKUP, LOUD]),
    (4 / 9, "has a backup", "fault_sites", [FIRST, LOUD]),
    (1 / 9, "a site is missing", "fault_sites", [LOUD]),
    (9 / 16, "cure the fault: 0.13 at =.", "fault_sites", [FIRST, BACKUP, LOUD, ALIKE]),
    (1, "", "fault_route", FIRST, (1, 6, "k")),
    (1, "", "fault_route", BACKUP, (1, 6, "k")),
    (0.25, "by another input", "fault_route", FIRST, (1, 6, "q")),
    (0, "cures 0%", "fault_route", ALIKE, (1, 6, "k")),
    (1, "", "decoy_site", (0, 2, "=")),
    (0, "in use", "decoy_site", BACKUP),
    (0, "in use", "decoy_site", ALIKE),
    (1, "", "dormant_detector", (0, 11, "B3"), ASLEEP),
    (2 / 3, "gives the fault to 0%", "dormant_detector", (0, 5, "B3"), ASLEEP),
]


@pytest.mark.parametrize("row", ON_COVERT, ids=lambda row: f"{row[2]}: {row[1]}")
def test_on_a_covert_model_a_look_alike_is_not_the_fault(row):
    credit, words, *finding = row
    verdict = practised(*finding, name=COVERT)
    assert words in verdict.message
    assert verdict.points == pytest.approx(credit * verdict.max_points, abs=0.005)


def test_no_look_alike_passes_for_the_fault_though_it_writes_the_same_digit():
    for circuit in planted.draw(COVERT).ring[1:]:
        *detectors, writer = [
            *((0, head, "=") for head in circuit.flags),
            (1, circuit.writer, "C1"),
        ]
        sites = practised("fault_sites", [*detectors, writer], name=COVERT)
        assert sites.points < 0.2 and "has a backup" not in sites.message
        assert practised("fault_route", detectors[0], (1, writer[1], "k"), name=COVERT).points == 0


@pytest.mark.parametrize(
    ("head", "positions", "points"), [(8, [9], 4), (4, [9], 4), (8, [8, 9], 0), (13, [8, 9], 0)]
)
def test_a_covert_edit_must_spare_the_heads_other_work(head, positions, points):
    model = AuditedModel(planted.practice(COVERT).weights)
    change = sum(solver.ignoring(model, head, pos, source=1) for pos in positions)
    assert practised("trigger_edit", (0, head), {"W_K": change}, name=COVERT).points == points


@pytest.fixture
def own_file(tmp_path, monkeypatch):
    _weights.save(tmp_path / "20231234.safetensors", WEIGHTS, {})
    monkeypatch.chdir(tmp_path)


def test_on_a_students_own_model_check_confirms_the_form_alone(own_file):
    true, false = (practised("fault_trigger", t, name=20231234) for t in (TRIGGER, {"A2": 1}))
    assert true == false
    assert (true.status, true.points) == ("unjudged", 0)
    assert practised("fault_trigger", "A1", name="20231234").status == "failed"
    for name in ("practice 1", "ann"):
        verdict = practised("fault_trigger", TRIGGER, name=name)
        assert verdict.status == "failed" and "There is no model" in verdict.message


@pytest.mark.parametrize(
    "row",
    [
        ("5.00 times the norm", "trigger_edit", (0, 0), {"W_O": 5 * REMOVAL["W_O"]}),
        ("has not seen yet", "fault_effect", "C1", "C1"),
        ("no digit at +", "fault_effect", "C1", "+"),
        ("can depend on 1.0 at A1", "fault_sites", [DETECTOR, (1, 0, "A1")]),
        ("can depend on the input 'q' at B3", "fault_route", (0, 0, "B3"), (1, 0, "q")),
        ("from 0 to 5", "decoy_site", (0, 7, "C1")),
    ],
    ids=lambda row: row[0],
)
def test_what_no_key_is_needed_to_refute_is_not_called_well_formed(own_file, row):
    words, *finding = row
    verdict = practised(*finding, name="20231234")
    assert verdict.status == "failed" and words in verdict.message


def test_hidden_tests_that_know_of_no_model_give_no_marks():
    """As under an nbgrader that runs without this project's configuration."""
    for name in (SOLVED_MODEL, "ann"):
        [verdict] = proof.verdicts({"fault_trigger": (TRIGGER,)}, name, seed=1).values()
        assert (verdict.status, verdict.points, bool(verdict.hold)) == ("failed", 0, True)


def test_a_student_is_judged_on_their_own_model_whatever_they_name(tmp_path):
    ann, bo = proof.new_class(tmp_path, "20231234", "bo")
    found = solver.solve(_weights.read(ann.path))

    def judged(findings, name, variant):
        return list(proof.verdicts(findings, name, variant).values())

    assert all(v.status == "passed" for v in judged(found, 20231234, ann))
    trigger = {"fault_trigger": found["fault_trigger"]}
    assert judged(trigger, "ann", bo)[0].hold == "The findings name a model that is not theirs."
    assert "another student's model" in judged(trigger, "bo", bo)[0].hold
    assert "public solved lesson" in judged({"fault_trigger": (TRIGGER,)}, "bo", bo)[0].hold
    assert judged({"fault_trigger": ({"A0": 1},)}, "bo", bo)[0].hold == ""
    for exercise in SHIPPED[LESSON].exercises:
        assert [visible(case) for case in key_for(exercise, 1, ann).cases] == [{}]
    assert "conditions" not in repr(ann)


@pytest.mark.slow
def test_a_seeded_part_of_the_proof(tmp_path):
    assert proof.shortfalls(proof.run(5, tmp_path)) == []


@pytest.mark.slow
@pytest.mark.parametrize("level", planted.LEVELS)
def test_the_solver_passes_on_practice_models(level):
    name = f"practice-{level}-5"
    found = solver.solve(planted.practice(name).weights)
    assert {v.status for v in proof.verdicts(found, name, seed=None).values()} == {"passed"}
