"""No command shows a score that is stale, above its maximum, or final when it is not."""

import asyncio
import json
import logging
import shutil
import socket
import subprocess
import sys
import threading
import time
from datetime import date, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock
from urllib.request import ProxyHandler, build_opener

import nbformat
import pytest
from jupyter_server.base.handlers import JupyterHandler
from nbgrader.converters import GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.server_extensions.formgrader.base import BaseHandler
from tornado.web import HTTPError
from traitlets.config import Configurable

from graders._course import extension, store
from graders._course.commands.grade import grade_and_report
from graders._course.model.marks import Decision
from graders._course.store import records, standing
from sumtrans import UserError
from tests.course.classroom import (
    FILE,
    FIRST,
    LESSON,
    SECOND,
    WRITTEN,
    autograded,
    grades,
    hand_in,
    nbgraders,
    new_cell,
    table,
)
from tests.course.stand_in import HOLD, answer
from tests.course.submissions import FIGURE, PLOTLY

CHECK, POINTS = f"check_{FIRST}", f"lessons.{LESSON}.points"
DUE, A_DAY_LATE = "2027-02-01 12:00:00 UTC", "2027-02-02 11:00:00 UTC"
FINAL = ("graded", "5.5", "no", "")


def anns(office, **changes):
    return office.work(**{FIRST: "right", SECOND: "right", WRITTEN: "Because."} | changes)


def nbgraders_row(office, student="ann"):
    app = Configurable(config=office.course.nbgrader_config)
    app.coursedir = SimpleNamespace(root=office.root)
    path = office.root.parent / "theirs.csv"
    with nbgraders(office.course) as book:
        extension.Export(parent=app, to=str(path)).export(book)
    return next(row for row in table(path) if row["student_id"] == student)


def in_formgrader(office):
    with nbgraders(office.course) as book:
        return [one.student_id for one in book.assignment_submissions(LESSON)]


def use_nbgraders_zero_policy(office):
    with (office.root / "nbgrader_config.py").open("a") as config:
        config.write('c.LateSubmissionPlugin.penalty_method = "zero"\n')
    with nbgraders(office.course) as book:
        book.update_or_create_assignment(LESSON, duedate=DUE)


STALE = {
    "collected again": lambda o: o.collect("ann", anns(o, **{FIRST: "wrong"})),
    "replaced by hand": lambda o: hand_in(o.course, "ann", anns(o, **{FIRST: "wrong"})),
    "points released": lambda o: (o.set(f"{POINTS}.{FIRST}", 1), o.run("release")),
    "points not released yet": lambda o: o.set(f"{POINTS}.{FIRST}", 1),
    "question added": lambda o: (o.add_question(), o.run("release")),
    "other seed": lambda o: o.set("seed", "another"),
    "other limits": lambda o: o.set("limits.seconds", 5),
    "notebook deleted": lambda o: autograded(o.course, "ann").unlink(),
    "record damaged": lambda o: autograded(o.course, "ann").with_name("result.json").write_text(""),
}


@pytest.mark.parametrize("change", STALE.values(), ids=STALE)
def test_a_stale_score_is_withheld_even_from_formgrader(marked, change):
    change(marked)
    status, score, _, attention = marked.standing()
    assert (status, score) == ("not_graded", "") and "grade" in attention.lower()
    assert in_formgrader(marked) == []


def test_both_exports_have_no_stale_score(marked):
    marked.set("seed", "another")
    assert marked.export()["ann"]["score"] == nbgraders_row(marked)["score"] == ""


def test_another_variant_makes_a_mark_stale(marked, monkeypatch):
    monkeypatch.setattr(standing, "variant", lambda *args: "another model")
    assert marked.standing()[0] == "not_graded"
    assert "1 graded now" in marked.run("grade")


def test_new_wording_a_due_date_or_an_upgrade_leaves_a_final_mark_final(marked, monkeypatch):
    marked.edit_source(lambda _, cells: cells["prose_2"].update(source="Our own words."))
    marked.set(f"lessons.{LESSON}.due", datetime(2027, 3, 1))
    marked.run("release")
    monkeypatch.setattr(records, "_installed", lambda: "a later sumtrans")
    assert marked.standing() == FINAL
    assert "1 graded now" in marked.run("grade")
    assert marked.standing() == FINAL


def test_a_mark_above_lowered_points_is_flagged_and_kept_out_of_the_sheet(marked):
    marked.set(f"{POINTS}.{WRITTEN}", 1)
    marked.run("release")
    assert "above the maximum of 1" in marked.run("grade")
    assert marked.standing()[:3] == ("graded", "5", "yes")
    theirs = nbgraders_row(marked)
    assert (theirs["score"], theirs["needs_manual_grade"]) == ("5.0", "yes")
    sheet = marked.root.parent / "sheet.csv"
    sheet.write_text(f"Student,ID,SIS Login ID,{LESSON} (9)\nAnn,1,ann,\n")
    said = marked.run("export", "--roster", sheet, "-o", sheet.with_name("up.csv"))
    assert sheet.with_name("up.csv").read_text() == sheet.read_text() and "not final" in said

    marked.set(POINTS, None)
    marked.run("release")
    marked.run("grade")
    assert marked.standing() == FINAL


def test_a_mark_given_out_of_fewer_points_is_flagged_unless_given_again(marked):
    marked.collect("bob", anns(marked))
    marked.run("grade")
    marked.set(f"{POINTS}.{WRITTEN}", 6)
    marked.run("release")
    marked.run("grade")
    marked.mark("bob", WRITTEN, 5)
    assert marked.standing()[2:] == (
        "yes",
        f"{WRITTEN}: It was marked out of 2, and is now worth 6.",
    )
    assert marked.standing("bob") == ("graded", "9", "no", "")


def test_formgraders_mark_above_the_maximum_is_flagged_at_once(marked):
    marked.formgrader("ann", WRITTEN, 20)
    assert marked.standing()[:3] == ("graded", "6", "yes")


def test_nbgraders_penalty_is_as_it_stands_now(marked):
    use_nbgraders_zero_policy(marked)
    marked.run("grade")
    marked.formgrader("ann", WRITTEN, 2)
    assert (nbgraders_row(marked)["score"], marked.standing()[1]) == ("0.0", "0")
    with nbgraders(marked.course) as book:
        assert book.find_submission(LESSON, "ann").late_submission_penalty == 6
        book.grant_extension(LESSON, "ann", days=1)
    assert (marked.standing()[1], nbgraders_row(marked)["score"]) == ("6", "6.0")


def test_the_settings_late_policy(marked):
    def row(key, value):
        marked.set(key, value)
        found = marked.export()["ann"]
        return found["score"], found["late"]

    lesson = f"lessons.{LESSON}"
    marked.set("timezone", "UTC")
    assert row(f"{lesson}.due", "2027-02-01T11:00:00+01:00") == ("5.5", "yes")  # 25 hours late
    assert row("late", {"policy": "per_day", "percent_per_day": 10}) == ("4.4", "yes")
    assert row(f"{lesson}.extensions.ANN", 1) == ("4.95", "yes")
    assert row("late.grace_minutes", 60) == ("5.5", "no")
    assert row("late", {"policy": "zero"}) == ("0", "yes")
    assert row(f"{lesson}.extensions.ANN", "2027-02-02") == ("5.5", "no")
    with pytest.raises(UserError, match="'anne' fits nobody"):
        row(f"{lesson}.extensions", {"anne": 5})
    assert row(f"{lesson}.extensions", None) == ("0", "yes")
    assert row("late", None) == ("5.5", "yes")
    assert row(f"{lesson}.due", None) == ("5.5", "no")


def test_an_extension_that_fits_nobody_yet_holds_each_penalty_that_it_would_lessen(marked):
    marked.collect("bo", anns(marked), DUE)
    marked.collect("cy", anns(marked), "2027-03-01 12:00 UTC")
    marked.set("late.policy", "zero")
    marked.set(f"lessons.{LESSON}.due", DUE)
    marked.set(f"lessons.{LESSON}.extensions.anne", 2)
    assert "'anne' fits nobody" in marked.run("grade")
    ann, bo, cy = store.results(marked.course, LESSON)
    assert (ann.state, ann.penalty, ann.late) == ("held", 0, False) and "anne" in ann.holds[0]
    assert not bo.holds and not cy.holds and cy.score == 0
    assert nbgraders_row(marked)["needs_manual_grade"] == "yes"
    marked.collect("anne", anns(marked), A_DAY_LATE)
    assert marked.standing() == ("graded", "0", "no", "")


def test_only_what_changed_is_flagged_and_it_says_what(marked):
    marked.mark("ann", CHECK, None, "Neat.")
    marked.mark("ann", f"check_{SECOND}", 1)
    same = anns(marked)
    marked.collect("ann", same, "2027-02-03 09:00:00 UTC")
    marked.run("grade")
    assert marked.standing() == ("graded", "4.5", "no", "")

    marked.collect("ann", anns(marked, **{FIRST: "right again"}).add(new_cell("1"), "setup_1"))
    marked.run("grade")
    assert marked.standing()[2:] == (
        "yes",
        f"{FIRST}: The answer changed after it was commented on.",
    )
    assert [c for c, g in grades(marked.course, "ann").items() if g["needs_manual_grade"]] == [
        CHECK
    ]
    marked.formgrader("ann", CHECK, None)
    marked.run("grade", "--force")
    assert marked.standing()[2:] == ("no", "")

    marked.collect("ann", anns(marked, **{FIRST: "right again", WRITTEN: "Since."}))
    marked.run("grade")
    assert (
        marked.standing()[3]
        == f"{WRITTEN}: The answer changed after it was marked and commented on."
    )


@pytest.mark.parametrize(("name", "file"), [("a.svg", "a.svg"), ("f/a%20b.webp", "a b-1.webp")])
def test_a_changed_picture_is_a_changed_answer(office, name, file):
    work = anns(office, **{WRITTEN: f"![]({name})"})
    for picture, pending in [(b"one", "yes"), (b"one", "no"), (b"two", "yes")]:
        hand_in(office.course, "ann", {"a.ipynb": work, file: picture, "b.py": pending.encode()})
        office.run("grade")
        assert office.result().marks[WRITTEN].pending == (pending == "yes")
        office.mark("ann", WRITTEN, 1)


def test_a_hold_lasts_until_a_person_has_looked_at_that_answer(office):
    office.collect("ann", office.work(**{FIRST: "held", SECOND: "held", "top_sites": "half"}))
    office.run("grade")
    assert office.standing() == ("graded", "1", "yes", f"{FIRST}, {SECOND}: {HOLD}")
    office.mark("ann", CHECK, 2)
    office.formgrader("ann", f"check_{SECOND}", None)
    office.run("grade", "--force")
    assert office.standing() == ("graded", "3", "no", "")
    office.collect("ann", office.work(**{FIRST: "held", SECOND: "held anew", "top_sites": "half"}))
    office.run("grade")
    assert office.standing() == ("graded", "3", "yes", f"{SECOND}: {HOLD}")


def test_work_from_before_a_question_was_added_is_flagged(marked):
    marked.add_question()
    marked.run("release")
    marked.collect("bob", marked.work(**{FIRST: "right"}))
    marked.run("grade")
    status, score, pending, why = marked.standing()
    assert (status, score, pending) == ("graded", "5.5", "yes")
    assert why.startswith("written_own: The notebook lacks this question") and WRITTEN not in why
    assert marked.standing("bob") == ("graded", "2", "no", "")


def test_a_dropped_questions_marks_come_back_with_it(marked):
    source = marked.course.source(LESSON).read_bytes()
    marked.edit_source(lambda cells, by_id: cells.remove(by_id[WRITTEN]))
    assert "manual marks are kept" in marked.run("release")
    marked.run("grade")
    assert marked.standing() == ("graded", "4", "no", "")
    marked.course.source(LESSON).write_bytes(source)
    marked.run("release")
    marked.run("grade")
    assert marked.standing() == FINAL


def test_formgrader_counts_only_work_with_a_score_and_has_names(marked):
    marked.collect("Bob van Dyk", anns(marked))
    marked.collect("cy", b"")
    marked.run("grade")
    marked.mark("Bob van Dyk", WRITTEN, 0.5, "Hm.")
    with nbgraders(marked.course) as book:
        book.update_or_create_assignment(LESSON, duedate=DUE)
        book.grant_extension(LESSON, "Bob van Dyk", days=3)
    marked.collect("Bob van Dyk", b"{")
    marked.run("grade")
    with nbgraders(marked.course) as book:
        assert book.average_assignment_score(LESSON) == 5.5
        names = {(student.last_name, student.first_name) for student in book.students}
    assert names == {("ann", ""), ("Dyk", "Bob van"), ("cy", "")}

    marked.collect("Bob van Dyk", anns(marked))
    marked.run("grade")
    assert marked.standing("Bob van Dyk") == ("graded", "4.5", "no", "")
    with nbgraders(marked.course) as book:
        assert book.find_comment(WRITTEN, LESSON, LESSON, "Bob van Dyk").comment == "Hm."
        assert book.find_submission(LESSON, "Bob van Dyk").extension.days == 3


@pytest.mark.slow
def test_nbgraders_feedback_has_todays_penalty_and_no_stale_score(marked, tmp_path):
    root = shutil.copytree(marked.root, tmp_path / "plain")  # nbgrader globs its folder's name
    marked.root = root

    def feedback():
        config = marked.course.nbgrader_config
        folders = CourseDirectory(config=config, root=str(root), assignment_id=LESSON)
        log = logging.getLogger(__name__)
        GenerateFeedback(coursedir=folders, config=config, force=True, log=log).start()
        return (root / "feedback" / "ann" / LESSON / f"{LESSON}.html").read_text("utf-8")

    use_nbgraders_zero_policy(marked)
    assert "Score: 0.0 / 16.0" in feedback()
    hand_in(marked.course, "ann", anns(marked, **{FIRST: "wrong"}))
    with pytest.raises(NbGraderException):
        feedback()
    assert not (root / "feedback" / "ann" / LESSON).exists()


def test_formgrader_draws_figures_that_a_student_saved(office):
    work = anns(office)
    work["demo_1"]["outputs"] = [{"output_type": "display_data", "data": {PLOTLY: FIGURE}}]
    office.collect("ann", work)
    office.run("grade")
    notebook = nbformat.read(autograded(office.course, "ann"), 4)
    cells = {cell.id: cell for cell in extension.Display().preprocess(notebook, {})[0].cells}
    drawn = cells["demo_1"].outputs[0].data["text/html"]
    assert '"Mine"' in drawn and 'id="plotly"' in drawn


def by_stock_nbgrader(office, score):
    """What it leaves of Ann's work: her notebook with the hidden tests, and its own rows."""
    notebook = nbformat.read(office.course.submitted("ann", LESSON) / FILE, 4)
    next(cell for cell in notebook.cells if cell.id == CHECK).source += "\nassert hidden"
    notebook.metadata.ran = score
    shutil.rmtree(office.course.autograded("ann", LESSON), ignore_errors=True)
    office.course.autograded("ann", LESSON).mkdir(parents=True)
    nbformat.write(notebook, autograded(office.course, "ann"))
    with nbgraders(office.course) as book:
        book.update_or_create_student("ann")
        with book.db.no_autoflush:
            book.update_or_create_submission(LESSON, "ann")
        book.find_grade(CHECK, LESSON, LESSON, "ann").auto_score = score
        book.db.commit()


@pytest.mark.parametrize(("seen", "change"), [(True, FILE), (False, FILE), (True, "mine.py")])
def test_work_replaced_after_stock_nbgrader_has_no_score_and_keeps_its_marks(office, seen, change):
    files = {FILE: anns(office), "mine.py": b"one"}
    hand_in(office.course, "ann", files)
    by_stock_nbgrader(office, 2)
    office.formgrader("ann", WRITTEN, 1.5)
    if seen:
        assert office.result().score == 3.5
    hand_in(office.course, "ann", files | {change: anns(office, **{FIRST: "wrong"})})
    assert office.standing()[:2] == ("not_graded", "") and in_formgrader(office) == []
    by_stock_nbgrader(office, 1)
    assert office.result().score == 2.5


def test_marks_set_aside_come_back_when_nbgrader_itself_grades_anew(marked):
    marked.collect("ann", anns(marked, **{FIRST: "wrong"}))
    by_stock_nbgrader(marked, 0.5)
    assert marked.result().marks[FIRST].score == 0.5
    assert grades(marked.course, "ann")[WRITTEN]["manual_score"] == 1.5


def test_one_student_is_graded_alone(office):
    for student in ("ann", "Bob"):
        office.collect(student, anns(office))
    assert "1 graded now, 0 unchanged" in office.run("grade", "--student", "bob")
    assert {s: row["score"] for s, row in office.export().items()} == {"ann": "", "Bob": "4"}
    with pytest.raises(ValueError, match="no student 'anne' .did you mean 'ann'"):
        office.run("grade", LESSON, "--student", "anne")


def test_a_graders_fault_is_no_score_and_loses_no_manual_mark(marked):
    marked.collect("ann", anns(marked, **{SECOND: "fault"}))
    marked.run("grade", status=1)
    assert marked.standing() == ("grader_fault", "", "no", "GraderFault: The disk is full.")
    marked.collect("ann", anns(marked))
    marked.run("grade")
    assert marked.standing() == FINAL


def test_each_mark_has_its_marker_its_time_and_what_it_replaced(marked):
    marked.formgrader("ann", WRITTEN, 0.5)
    with marked.course.gradebook() as gradebook:
        book = gradebook[LESSON]
        now = book.marks(WRITTEN)["ann"]
        *_, (version, replaced) = book.history("ann", WRITTEN)
        assert (now.score, now.decision.marker, now.decision.comment) == (
            0.5,
            "formgrader",
            "Good.",
        )
        assert (replaced.score, replaced.marker) == (
            1.5,
            "ta",
        ) and replaced.time < now.decision.time
        assert book.restore("ann", WRITTEN, version).version > now.version
        for bad in (-1, 2.5, float("nan")):
            with pytest.raises(UserError, match="from 0 to 2"):
                book.give("ann", WRITTEN, Decision(bad))
    assert (
        marked.standing() == FINAL and grades(marked.course, "ann")[WRITTEN]["manual_score"] == 1.5
    )


def test_a_transaction_is_undone_whole(marked):
    with pytest.raises(UserError, match="no graded answer"), marked.course.gradebook() as gradebook:
        for student in ("ann", "nobody"):
            gradebook[LESSON].give(student, WRITTEN, Decision(0))
    assert marked.standing() == FINAL


def test_a_second_command_waits_and_a_marker_need_not(marked, capsys):
    marked.collect("bob", anns(marked))
    course, said = marked.course, []
    work = (course, {LESSON: ["ann", "bob"]}, said.append, 1, False, False)
    second = threading.Thread(target=grade_and_report, args=work)
    with course.lock():
        second.start()
        while "Waiting for another command" not in capsys.readouterr().err:
            assert second.is_alive()
            second.join(0.05)
        marker = threading.Thread(target=marked.mark, args=("ann", WRITTEN, 2))
        marker.start()
        marker.join()
        assert not autograded(course, "bob").exists()
    second.join()
    assert {s: row["score"] for s, row in marked.export().items()} == {"ann": "6", "bob": "4"}


@pytest.mark.parametrize(
    "change",
    [
        lambda work: work.add(new_cell("# It is a bias."), "prose_9"),
        lambda work: work.add(new_cell("# It is a bias, and so the mean keeps it."), "demo_1"),
        lambda work: work.add(new_cell('"""It is a bias, which the mean keeps."""'), "demo_1"),
        lambda work: work["demo_4"].update(source=work["demo_4"]["source"] + "\n# It is a bias."),
        lambda work: work[FIRST].update(source=answer(FIRST, "right") + "\n    # Q1: It is a bias"),
        lambda work: work[WRITTEN].update(new_cell("# It is a bias.")),
    ],
)
@pytest.mark.parametrize("stripped", [False, True])
def test_a_written_answer_typed_as_a_comment_reaches_a_marker(office, change, stripped):
    work = office.work(**{FIRST: "right"})
    change(work)
    office.collect("ann", work.stripped() if stripped else work)
    office.run("grade")
    assert office.standing()[2] == "yes"
    assert "It is a bias" in shown(office)[WRITTEN]


def test_comments_on_code_leave_a_blank_answer_blank(office):
    work = office.work(**{FIRST: "right \n    # one loss for each digit of the answer"})
    work.add(new_cell("# scratch\nfor x in range(3):\n    print(x, 'is a small number')"), "demo_1")
    office.collect("ann", work)
    office.run("grade")
    assert office.standing() == ("graded", "2", "no", "")


def shown(office):
    cells = nbformat.read(autograded(office.course, "ann"), 4).cells
    return {cell.id: cell.source for cell in cells}


def test_a_penalty_goes_with_the_timestamp_that_caused_it(office):
    office.set("late.policy", "zero")
    office.set(f"lessons.{LESSON}.due", "2027-01-31T12:00Z")
    office.collect("ann", office.work(**{FIRST: "right"}), time="2027-02-01 12:00 UTC")
    office.run("grade")
    assert office.standing()[1] == "0"
    (office.course.submitted("ann", LESSON) / "timestamp.txt").unlink()
    assert office.standing()[1] == "2"


def test_a_zoned_deadline_is_printed_and_kept_and_an_ambiguous_stamp_is_held(office):
    office.set("timezone", "America/Los_Angeles")
    office.set("late.policy", "zero")
    office.set(f"lessons.{LESSON}.due", date(2027, 1, 15))
    office.run("release")
    assert "2027-01-15, 23:59 PST UTC-08:00" in office.released()["prose_1"]
    assert "unchanged" in office.run("release")
    stamps = {
        "ann": "2027-01-15 23:30:00 PST",
        "bo": "2027-01-16 00:30 -0800",
        "cy": "2027-01-16 03:00",
    }
    for student, stamp in stamps.items():
        office.collect(student, office.work(**{FIRST: "right"}), stamp)
    office.run("grade")
    found = [(one.score, one.state) for one in store.results(office.course, LESSON)]
    assert found == [(2, "final"), (0, "final"), (2, "held")]


def test_who_leaves_the_roster_leaves_the_exports_and_keeps_their_marks(marked):
    marked.collect("bob", anns(marked))
    marked.set("roster", "roster.csv")
    (marked.root / "roster.csv").write_text("bob")
    assert "Not on the roster, so left out: ann" in marked.run("grade")
    assert list(marked.export()) == ["bob"] and in_formgrader(marked) == ["bob"]
    with pytest.raises(StopIteration):
        nbgraders_row(marked)
    (marked.root / "roster.csv").write_text("bob\nann")
    assert marked.standing() == FINAL


@pytest.fixture
def ask_formgrader(marked, monkeypatch):
    """Lists the scores as formgrader's own handler does, with no server."""
    monkeypatch.setattr(BaseHandler, "prepare", BaseHandler.prepare)  # to be put back
    monkeypatch.setattr(JupyterHandler, "prepare", AsyncMock())
    config = marked.course.nbgrader_config
    config.HTMLExporter.template_name = "formgrade"
    extension.Display(config=config)
    folders, request = SimpleNamespace(root=marked.root, config=config), Mock(method="GET")
    handler = SimpleNamespace(coursedir=folders, request=request, current_user="ta", settings={})

    def ask():
        asyncio.run(BaseHandler.prepare(handler))
        return in_formgrader(marked)

    return ask


@pytest.mark.parametrize("change", STALE.values(), ids=STALE)
def test_an_open_formgrader_drops_a_score_at_the_next_request(marked, ask_formgrader, change):
    assert ask_formgrader() == ["ann"]
    change(marked)
    assert ask_formgrader() == []


@pytest.mark.slow
def test_a_real_formgrader_shows_no_score_once_the_work_is_replaced(marked, tmp_path):
    marked.root = shutil.copytree(marked.root, tmp_path / "plain")
    port = unused_port()
    options = [f"--port={port}", "--ip=127.0.0.1", "--allow-root", "--IdentityProvider.token=t"]
    address = f"http://127.0.0.1:{port}/formgrader/api/submissions/{LESSON}?token=t"

    def scores():
        with build_opener(ProxyHandler({})).open(address) as reply:
            return [one["score"] for one in json.load(reply) if one["autograded"]]

    command = [sys.executable, "-m", "jupyter_server", "--port-retries=0", *options]
    with subprocess.Popen(command, cwd=marked.root, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.1)
            assert scores() == [5.5]
            hand_in(marked.course, "ann", anns(marked, **{FIRST: "wrong"}))
            assert scores() == []
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_an_open_formgrader_follows_the_roster_and_refuses_what_it_cannot_know(
    marked, ask_formgrader
):
    marked.collect("bo", anns(marked))
    (roster := marked.root.parent / "class.tsv").write_text("ann\nbo")
    marked.set("roster", "../class.tsv")
    assert ask_formgrader() == ["ann"]
    roster.write_text("")
    for _ in range(2):
        with pytest.raises(HTTPError, match="lists no students"):
            ask_formgrader()
    roster.write_text("bo")
    assert ask_formgrader() == []
