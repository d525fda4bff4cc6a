"""What the page's calls do to the gradebook."""

import base64
import html
import subprocess
import sys
from types import SimpleNamespace

import pytest

from graders._course import store
from graders._course.marking import rubric
from graders._course.marking.selection import Share, graded_assignments
from graders._course.store.gradebook import AssignmentBook
from tests.course.classroom import FIRST, LESSON, autograded, grades, hand_in, new_cell, sumtrans
from tests.course.marking.markers import (
    ANSWERS,
    Q1,
    Q2,
    Marker,
    grade,
    graded,
    in_formgrader,
    marks,
    scores,
    stored,
    waits,
    work,
)
from tests.course.stand_in import HOLD
from tests.course.submissions import FIGURE, PIXEL, PLOTLY, shown


def dearer(marker, lose=1.5):
    first, *others = marker.view["items"]
    return [first | {"lose": lose}, *others]


def test_items_and_words_reach_nbgrader_and_the_student(course):
    marker = Marker(course)
    assert marker.give("ann", 2, 4, words="See lesson 5.") is None
    assert grades(course, "ann")[Q1]["manual_score"] == 1
    assert not waits(course, "ann")
    texts = [item["text"] for item in marker.view["items"]]
    assert stored(course)["ann"][1] == f"{texts[0]} (−25%)\n{texts[2]} (−25%)\nSee lesson 5."
    sumtrans("feedback", course.root)
    page = (course.root / "pages" / LESSON / "ann.html").read_text(encoding="utf-8")
    assert [text in html.unescape(page) for text in texts] == [True, False, True, False]


def test_a_mark_can_be_taken_back(course):
    marker = Marker(course)
    marker.give("ann", 1)
    marker.give("ann")
    assert stored(course) == {}
    assert waits(course, "ann")


def test_changing_an_item_rescores_those_who_have_it_and_no_others(course):
    marker = Marker(course)
    marker.give("ann", 2, words="Mine.")
    marker.give("007", 2, 3, 4)
    marker.give("twin1", 3)
    marker.give("twin2", 2, score=1.75)
    first, *others = dearer(marker)
    assert marker.edit([first | {"text": "No bias."}, *others]) == 2
    assert scores(course) == {"ann": 0.5, "007": 0, "twin1": 1.5, "twin2": 1.75}
    assert stored(course)["ann"][1] == "No bias. (−75%)\nMine."
    assert stored(course)["twin2"][1] == "No bias."
    assert marker.edit(others) == 2
    assert scores(course) == {"ann": 2, "007": 1, "twin1": 1.5, "twin2": 1.75}
    assert stored(course)["ann"][1] == "Mine."


def test_a_failure_halfway_through_a_rescore_changes_nothing(course, monkeypatch):
    marker = Marker(course)
    for student in ("ann", "007"):
        marker.give(student, 2)
    before, items, real, calls = stored(course), marker.view["items"], AssignmentBook.put, []

    def fails_second(*arguments):
        if calls:
            raise KeyboardInterrupt
        calls.append(real(*arguments))
        return calls[0]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(AssignmentBook, "put", fails_second)
        marker.edit(dearer(marker))
    assert (stored(course), Marker(course).view["items"]) == (before, items)


def test_two_markers_never_overwrite_each_other(course):
    one, other = Marker(course), Marker(course)
    one.give("ann", 1, words="Good.")
    assert "Ann has meanwhile given it 2, “Good.”" in other.give("ann", 0)
    assert scores(course) == {"ann": 2}
    assert other.give("ann", 0) is None, "now they have seen it"
    one.edit(dearer(one))
    with pytest.raises(ValueError, match="changed meanwhile"):
        other.edit(dearer(other, 1))


def test_an_equal_mark_does_not_open_the_way_over_a_colleagues(course):
    one, other = Marker(course), Marker(course, name="Bo")
    seen = other.rows["ann"]
    one.give("ann", 2)
    for items in ([2], [2, 3], [2, 3, 5]):
        assert "Ann has meanwhile given it 1.5" in other.give("ann", *items, seen=seen)
    assert scores(course) == {"ann": 1.5}


def test_a_mark_that_was_changed_and_changed_back_is_still_news(course):
    one, other = Marker(course), Marker(course, name="Bo")
    seen = one.rows["ann"]
    one.give("ann", 2)
    one.undo(seen)
    assert "meanwhile" in other.give("ann", 1)


def test_a_mark_says_who_gave_it_and_what_it_replaced(course):
    one = Marker(course)
    one.give("ann", 1)
    one.give("ann", 2)
    other = Marker(course, name="Bo")
    other.give("ann", 0)
    history = other.api.history(other.place | {"student": "ann"})
    assert [(one["score"], one["by"]) for one in history] == [(0, "Bo"), (1.5, "Ann"), (None, "")]
    assert history[0]["at"] >= history[1]["at"] > 0


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [(Q1, {}, {}), (FIRST, {FIRST: "wrong"}, {FIRST: "held"}), (FIRST, None, {FIRST: "held"})],
)
def test_neither_undo_nor_a_comment_settles_a_hold(course, question, first, second):
    if first is not None:
        graded(course, "ann", work(course, "Old.", **first))
        Marker(course, question).give("ann", 1, words="Good.")
    graded(course, "ann", work(course, None, **second))
    marker, before = Marker(course, question), marks(course, question)["ann"]
    seen = marker.rows["ann"]
    assert before.state == "held"
    marker.give("ann", 0)
    assert marks(course, question)["ann"].state == "final"
    assert marker.give("ann", words="Other words.", scored=False, seen=seen) is None
    now = marks(course, question)["ann"]
    assert (now.state, now.score, now.decision.comment) == ("held", before.score, "Other words.")
    assert marker.undo(seen) is None
    now = marks(course, question)["ann"]
    assert (now.holds, now.score, now.decision.text) == (
        before.holds,
        before.score,
        before.decision.text,
    )
    marker.give("ann", words="More.", scored=False, seen=seen)
    assert marker.give("ann", 0, seen=seen) is None


def test_a_hold_that_the_marker_has_not_seen_is_not_settled(course):
    graded(course, "ann", work(course, "One.", **{FIRST: "wrong"}))
    marker = Marker(course, FIRST)
    change = marker.change("ann", 0)
    graded(course, "ann", work(course, "One.", **{FIRST: "held"}))
    now = marks(course, FIRST)["ann"]
    [refusal] = marker.look([change | {"answer": now.answer, "version": now.version}])
    assert HOLD.rstrip(".") in refusal["reason"]


def test_what_is_left_follows_new_work_and_new_holds(course):
    marker = Marker(course)
    for question in (Q1, Q2):
        each = Marker(course, question)
        each.look([each.change(student, 1) for student in ANSWERS])

    def left():
        reply = marker.api.questions({"thorough": True})
        return [q["question"] for q in reply["questions"] if q["waiting"]], reply["left"]

    assert left() == ([], {"answers": 0, "ungraded": 0})
    handed = work(course, "New.", "The story of ann.", **{FIRST: "held"})
    hand_in(course, "ann", handed)
    assert left() == ([], {"answers": 0, "ungraded": 1})
    graded(course, "ann", handed)
    assert left() == ([FIRST, Q1], {"answers": 2, "ungraded": 0})


def test_an_item_reaches_the_student_as_typed_and_an_empty_answer_is_empty(course):
    marker, text = Marker(course), "a*b*c, $5 and $6, <b> & `x`"
    marker.edit([{"id": None, "lose": 1, "text": text}])
    marker.give("blank", 2, words="**Bold.**")
    sumtrans("feedback", course.root)
    page = (course.root / "pages" / LESSON / "blank.html").read_text(encoding="utf-8")
    assert f"{html.escape(text)} (−50%)" in page and "<strong>Bold.</strong>" in page
    assert page.count("No answer.") == 2 and "YOUR ANSWER HERE" not in page


def test_a_rescore_is_no_conflict_but_a_removed_item_is(course):
    one = Marker(course)
    one.give("ann", 2)
    other = Marker(course)
    late = other.change("007", 5)
    one.edit(dearer(one)[:-1])
    assert other.give("ann", 2, 3) is None
    assert "no longer in the rubric" in other.look([late])[0]["reason"]
    assert scores(course) == {"ann": 0}


def test_a_change_may_be_sent_twice(course):
    marker = Marker(course)
    change = marker.change("ann", 3)
    assert marker.look([change]) == marker.look([change]) == [None]
    marker.give("ann", 1)
    assert marker.look([change]) == [None]
    assert scores(course) == {"ann": 2}, "an old step does not undo a later one"


@pytest.mark.parametrize("score", [-1, 2.01])
def test_a_score_out_of_range_is_refused(course, score):
    assert "from 0 to 2" in Marker(course).give("ann", score=score)
    assert stored(course) == {}


def test_formgraders_marks_are_shown_and_outlive_a_rescore(course):
    in_formgrader(course, "twin1", 0.75, "From before.")
    marker = Marker(course)
    assert marker.rows["twin1"]["decision"] == {"items": (), "score": 0.75, "words": "From before."}
    for student in ("ann", "007", "Lee, Bo"):
        marker.give(student, 2)
    in_formgrader(course, "ann", score=1.25)
    in_formgrader(course, "007", comment=marks(course)["007"].decision.text + "\r\nAdded.")
    in_formgrader(course, "Lee, Bo", comment="Rewritten.")
    assert "formgrader has meanwhile" in marker.give("ann", 3)
    marker.edit(dearer(marker))
    assert scores(course) == {"twin1": 0.75, "ann": 1.25, "007": 0.5, "Lee, Bo": 1.5}
    assert stored(course)["007"][1].endswith("(−75%)\nAdded.")
    assert stored(course)["Lee, Bo"][1] == "Rewritten."


def test_a_regrade_keeps_marks_and_a_new_answer_asks_for_a_second_look(course):
    marker = Marker(course)
    for student in ("ann", "007"):
        marker.give(student, 2)
    graded(course, "ann", work(course, ANSWERS["ann"], "Another second answer."))
    graded(course, "007", work(course, "Something new."))
    assert "another answer" in marker.give("007", 1)
    assert "Something new" in marker.html("007")
    marker.edit(dearer(marker))
    assert scores(course) == {"ann": 0.5, "007": 0.5}
    assert (waits(course, "ann"), waits(course, "007")) == (False, True)
    assert "changed" in marker.rows["007"]["doubt"]
    marker.give("007", 2)
    assert not waits(course, "007")


def test_work_that_was_away_follows_the_rubric_when_it_is_back(course):
    marker = Marker(course)
    marker.give("ann", 2)
    hand_in(course, "ann", b"{")
    store.results(course, LESSON)
    assert "graded again" in marker.give("ann", 1)
    marker.edit(dearer(marker))
    graded(course, "ann", work(course, ANSWERS["ann"], "The story of ann."))
    marker.look()
    assert scores(course) == {"ann": 0.5}


@pytest.mark.parametrize("page_is_open", [True, False])
def test_items_follow_a_change_of_points_and_typed_scores_are_asked_again(course, page_is_open):
    marker = Marker(course)
    marker.give("ann", 2)
    marker.give("007", score=1)
    typed = marker.change("twin1", score=2)
    settings = course.root / "sumtrans.toml"
    text = settings.read_text(encoding="utf-8").replace(f"# points.{Q1} = 2", f"points.{Q1} = 6", 1)
    settings.write_text(text, encoding="utf-8")
    sumtrans("release", course.root, LESSON)
    grade(course)
    if page_is_open:
        assert marker.look([typed]) == [{"reason": "the question is now worth 6"}]
    report = sumtrans("mark", course.root, "--to", course.root.parent / "marks.csv")
    assert page_is_open or "rescored by their rubric items: 1" in report
    assert scores(course) == {"ann": 4.5, "007": 1}
    assert [waits(course, student) for student in ("ann", "007")] == [False, True]


def test_the_rubrics_file_counts_until_an_item_is_given(course):
    path = rubric.own_file(course, LESSON)
    path.parent.mkdir(parents=True)
    text = '[{}]\nout_of = 10\nitems = [{{ lose = {}, text = "Vague." }}]\n'
    path.write_text(text.format(Q1, 1) + text.format("writen_2", 1))
    marker = Marker(course)
    assert "has a rubric for writen_2" in graded_assignments(course, None)[1][0]
    marker.give("ann", 2)
    path.write_text(text.format(Q1, 5))
    marker.give("007", 2)
    assert scores(course) == {"ann": 1.8, "007": 1.8}
    assert "has changed since marking began" in marker.view["notice"]


def test_answers_are_equal_only_if_all_that_is_shown_is(course):
    picture = base64.b64decode(PIXEL)
    for student, data in (("p1", picture), ("p2", picture), ("p3", picture + b"0")):
        graded(course, student, work(course, "![](a.png)"), {"a.png": data})
    more = new_cell("But the mean is safe.", "markdown")
    graded(course, "more", work(course, ANSWERS["twin1"]).add(more, Q1))
    keys = {student: row["group"] for student, row in Marker(course).rows.items()}
    assert keys["twin1"] == keys["twin2"] != keys["more"]
    assert keys["p1"] == keys["p2"] != keys["p3"]


def test_an_answer_outside_its_cell_is_shown(course):
    graded(course, "far", work(course, None).add(new_cell("It is a bias.", "markdown"), "setup_1"))
    above = work(course, "See above.")
    above.cells[above.index(Q1) - 1]["source"] += "\n\nIt is an offset."
    graded(course, "above", above)
    marker = Marker(course)
    assert "It is a bias." in marker.html("far")
    assert "It is an offset." in marker.html("above")
    assert "No answer" in marker.html("blank")
    assert (marker.rows["far"]["waiting"], marker.rows["blank"]["waiting"]) == (True, False)


def test_the_figure_that_the_rubric_names_comes_first(course):
    handed = work(course, "One.", "Two.")
    named = rubric.of_question(course, LESSON, Q2).figure.replace(" ", "<br>", 1)
    for cell, title in (("demo_1", named), ("demo_2", "Nearest")):
        handed[cell]["outputs"] = [shown({PLOTLY: FIGURE | {"layout": {"title": title}}})]
    graded(course, "drawer", handed)
    for cell, title in ((Q1, "Nearest"), (Q2, named)):
        marker = Marker(course, cell)
        found = marker.api.figure(marker.place | {"student": "drawer", "index": None})
        assert (title.split("<br>")[-1] in found["html"], found["count"]) == (True, 2)


def test_a_damaged_notebook_is_reported_and_stops_no_other(course):
    autograded(course, "ann").write_text("{")
    marker = Marker(course)
    assert "cannot be read" in marker.html("ann")
    assert marker.give("007", 1) is None


def test_with_a_model_each_the_marker_is_told_the_truth(course, monkeypatch):
    monkeypatch.setattr(
        store, "variant", lambda *of: SimpleNamespace(problem="", truth=f"Of <{of[-1]}>.")
    )
    assert "Of &lt;twin1&gt;." in Marker(course).html("twin1")


def test_shares_are_even_and_late_work_moves_nobody(course):
    before = {student: row["number"] for student, row in Marker(course).rows.items()}
    assert [sum(map(Share(part, 3).has, before.values())) for part in (1, 2, 3)] == [2, 2, 2]
    graded(course, "aaa", work(course, "Late."))
    assert {s: row["number"] for s, row in Marker(course, Q2).rows.items()} == before | {"aaa": 7}


def test_an_exercise_is_offered_only_while_the_grader_holds_a_mark(course):
    def offered():
        return [q["question"] for q in marker.api.questions({})["questions"]]

    graded(course, "ann", work(course, "One.", **{FIRST: "held"}))
    marker = Marker(course, FIRST)
    assert offered() == [FIRST, Q1, Q2]
    assert marker.rows["ann"]["doubt"] == HOLD
    marker.give("ann", 1, words="Checked.")
    assert stored(course, FIRST) == {"ann": (marker.view["points"], "Checked.")}
    assert offered() == [Q1, Q2]


@pytest.mark.slow
def test_marking_imports_no_torch(course):
    code = (
        "import sys, pathlib, graders._cli, graders._course.marking.server\n"
        "from graders._course.store import open_course\n"
        "from graders._course.marking import api, from_sheet\n"
        "calls = api.Api(open_course(pathlib.Path(sys.argv[1])), None, [])\n"
        "place = calls.questions({'thorough': True})['questions'][0]\n"
        "row = calls.sync(place | {'changes': []})['view']['rows'][0]\n"
        "assert calls.answers(place | {'digests': {row['student']: row['answer']}})\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, course.root], check=True)
