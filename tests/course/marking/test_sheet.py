import base64
import copy
import csv
import io
import re
import tarfile
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from graders._course import store
from tests.course.classroom import FIRST, LESSON, copy_course, sumtrans
from tests.course.marking.markers import (
    ANSWERS,
    Q1,
    Q2,
    Marker,
    graded,
    in_formgrader,
    marks,
    scores,
    stored,
    waits,
    work,
)
from tests.course.submissions import FIGURE, PIXEL, PLOTLY, shown


class Sheet:
    """Written by --to, and edited as in a spreadsheet."""

    def __init__(self, course, *options, name="marks.csv", names=True):
        self.course, self.path = course, course.root.parent / name
        self.said = sumtrans("mark", course.root, "--to", self.path, *options, *["--names"] * names)
        with self.path.open(encoding="utf-8-sig", newline="") as stream:
            separator = ";" if "--semicolons" in options else ","
            self.rows = list(csv.DictReader(stream, delimiter=separator))

    def row(self, student, cell=Q1):
        return next(r for r in self.rows if (r["student_id"], r["question"]) == (student, cell))

    def fill(self, student, **cells):
        self.row(student).update(cells)
        return self

    def text(self, without=(), **dialect):
        text, columns = io.StringIO(), [name for name in self.rows[0] if name not in without]
        writer = csv.DictWriter(text, columns, extrasaction="ignore", **dialect)
        writer.writeheader()
        writer.writerows(self.rows)
        return text.getvalue()

    def send(self, *options, data=None, **form):
        self.path.write_bytes(data or self.text(**form).encode())
        return sumtrans("mark", self.course.root, "--from", self.path, *options)


@pytest.fixture(scope="module")
def refused(answered, tmp_path_factory):
    """A sheet, for tests in which no mark is stored."""
    return Sheet(copy_course(answered, tmp_path_factory.mktemp("refused") / "course"))


def test_the_sheet_has_each_answer_as_text(course):
    sheet = Sheet(course)
    assert len(sheet.rows) == 2 * len(ANSWERS)
    assert sheet.row("007")["answer"] == ANSWERS["007"]
    assert sheet.row("Lee, Bo")["answer"] == "'=1+1"
    assert [sheet.row(s)["score"] for s in ("ann", "blank")] == ["", "0"]
    twins = sorted(sheet.rows.index(sheet.row(s)) for s in ("twin1", "twin2"))
    assert twins[1] == twins[0] + 1
    assert sheet.rows[twins[1]]["note"] == "Equal to the answer above."
    assert "Rows stored: 0" in sheet.send()
    assert stored(course) == {}


def test_the_guide_has_the_rubric_and_the_pictures(course):
    handed = work(course, "<script>x</script> ![](a.png)")
    graded(course, "drawer", handed, {"a.png": base64.b64decode(PIXEL)})
    sheet = Sheet(course)
    guide = sheet.path.with_suffix(".guide.html").read_text(encoding="utf-8")
    assert "see the guide" in sheet.row("drawer")["note"]
    assert PIXEL in guide and "<script" not in guide
    assert Marker(course).view["items"][0]["text"] in guide
    assert Marker(course).view["model_answer"] in guide


def test_scores_and_items_come_back_and_the_page_goes_on_from_them(course):
    sheet = Sheet(course).fill("ann", score="1.25", comment="'- Fine.").fill("007", rubric="2 3")
    assert "Rows stored: 2" in sheet.send()
    assert "Rows stored: 0" in sheet.send()
    assert stored(course)["ann"] == (1.25, "- Fine.")
    assert not waits(course, "ann")
    marker = Marker(course)
    marker.edit(marker.view["items"][1:])
    assert scores(course) == {"ann": 1.25, "007": 1.5}
    again = Sheet(course, "--semicolons")
    assert [again.row("007")[column] for column in ("rubric", "score")] == ["2", "1,5"]
    assert again.row("ann")["comment"] == "'- Fine."
    assert "Rows stored: 0" in again.send(delimiter=";")


def excel(sheet):
    sheet.fill("ann", score="1,50").fill("007", student_id="7")
    return ("\ufeffMarks;;\r\n;;\r\n" + sheet.text(delimiter=";") + ";;;\r\n").encode()


def shuffled(sheet):
    sheet.rows = [{key.upper(): row[key] for key in sorted(row)} for row in reversed(sheet.rows)]
    return sheet.text(delimiter="\t", lineterminator="\n").encode()


def by_hand(sheet):
    rows = f'7,{Q1},2,"Bon, déjà\nvu."\nANN,Written_1,1.5\n'
    return f"Student ID,Question,Score,Comment\n{rows}".encode()


def cut_down(sheet):
    return sheet.text(without=("answer", "rubric", "note", "max_score")).encode()


@pytest.mark.parametrize("saved", [excel, shuffled, by_hand, cut_down])
def test_it_is_read_as_spreadsheets_save_it(course, saved):
    sheet = Sheet(course).fill("ann", score="1.5")
    sheet.fill("007", score="2", comment="Bon, déjà\r\nvu.").send(data=saved(sheet))
    assert stored(course) == {"ann": (1.5, ""), "007": (2, "Bon, déjà\nvu.")}


def test_ids_that_a_spreadsheet_made_alike_are_told_apart(course):
    for student in ("7", "123456789012345678", "123456789012345679"):
        graded(course, student, work(course, f"By {student}."))
    sheet = Sheet(course).fill("7", score="1").fill("007", score="2", student_id="7")
    sheet.fill("123456789012345679", score="0.5", student_id="1.23457E+17")
    with pytest.raises(ValueError, match="'7' may mean"):
        sheet.send(without=["row_id"])
    sheet.send()
    assert scores(course) == {"7": 1, "007": 2, "123456789012345679": 0.5}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"score": "2.5"}, "above the maximum of 2"),
        ({"score": "-1"}, "not a number"),
        ({"score": "nan"}, "not a number"),
        ({"score": "01. Mai"}, "not a number"),
        ({"score": "1", "comment": "#NAME?"}, "formula"),
        ({"score": "1", "max_score": "5"}, "worth 2, not 5"),
        ({"rubric": "23"}, "no item 23"),
        ({"rubric": "1 2"}, "go with no other"),
        ({"rubric": "2", "score": "1"}, "items give 1.5"),
        ({"score": "1", "student_id": "twin1"}, "sorted by itself"),
        ({"score": "1", "student_id": "nobody", "row_id": ""}, "no student 'nobody'"),
        ({"score": "1", "question": "written_9"}, "no question 'written_9'"),
        ({"score": "1", "assignment": "03_qk"}, "no graded assignment '03_qk'"),
        ({"score": "1", "row_id": "s1"}, "not as it was written"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_applied(refused, cells, cause):
    sheet, course = copy.copy(refused), refused.course
    sheet.rows = [dict(row) for row in refused.rows if row["question"] == Q1]
    for row in sheet.rows:
        row["score"] = "1" if row is not sheet.row("ann") else ""
    at = sheet.rows.index(sheet.row("ann")) + 2
    with pytest.raises(ValueError, match=f"No mark was changed.\nmarks.csv, row {at}: .*{cause}"):
        sheet.fill("ann", **cells).send()
    assert stored(course) == {}


def test_a_file_that_cannot_be_read_says_why(course):
    sheet = Sheet(course).fill("ann", score="1", comment="Très bien")
    for data, cause in [
        (sheet.text().encode("cp1252"), "CSV UTF-8"),
        (sheet.text().encode("utf-16"), "CSV UTF-8"),
        (b"name,grade\nann,1\n", "not a marking sheet"),
        (f"student_id,question,score\nann,{Q1},1,5\n".encode(), "more cells"),
        (f"student_id,question,score\nann,{Q1},1\nann,{Q1},2\n".encode(), "row 3: row 2 gives"),
    ]:
        with pytest.raises(ValueError, match=cause):
            sheet.send(data=data)
    assert stored(course) == {}


def test_an_old_sheet_undoes_nothing_and_overwrites_only_when_told(course):
    in_formgrader(course, "twin1", 1, "Old.")
    sheet = Sheet(course)
    in_formgrader(course, "twin1", 0.5, "New.")
    Marker(course).give("ann", 1)
    sheet.fill("007", score="1").send()
    assert scores(course) == {"twin1": 0.5, "ann": 2, "007": 1}
    with pytest.raises(ValueError, match="ann has been given 2"):
        sheet.fill("ann", score="0").send()
    assert "ann: 0 replaces 2" in sheet.send("--overwrite")


def test_a_marker_may_correct_their_sheet_but_not_a_colleagues(course):
    mine, theirs = Sheet(course), Sheet(course, name="theirs.csv")
    mine.fill("ann", score="1").send()
    assert "1.5 replaces 1" in mine.fill("ann", score="1.5").send()
    with pytest.raises(ValueError, match="ann has been given 1.5"):
        theirs.fill("ann", score="2").send()


def test_of_items_and_score_the_one_that_was_changed_counts(course):
    marker = Marker(course)
    for student in ("ann", "007", "twin1", "twin2"):
        marker.give(student, 2, words="Kept.")
    sheet = Sheet(course).fill("ann", rubric="2 3").fill("007", score="0.25")
    sheet.fill("twin1", comment="Changed.").fill("twin2", rubric="", score="")
    for _ in range(2):
        sheet.send()
        assert scores(course) == {"ann": 1, "007": 0.25, "twin1": 1.5, "twin2": 1.5}
    assert stored(course)["twin1"][1].endswith("(−25%)\nChanged.")


def test_a_row_for_an_earlier_answer_or_rubric_is_refused(course):
    sheet, marker = Sheet(course), Marker(course)
    marker.edit([*marker.view["items"], {"id": None, "lose": 1, "text": "Added."}])
    sheet.fill("007", rubric="2").send()
    graded(course, "ann", work(course, "Something new."))
    marker.edit(marker.view["items"][1:])
    with pytest.raises(ValueError, match="another answer") as caught:
        sheet.fill("ann", score="1").fill("007", rubric="3").send()
    assert "other numbers" in str(caught.value)


def test_a_mark_in_doubt_must_be_given_again(course):
    Marker(course).give("ann", 2)
    graded(course, "ann", work(course, "New.", **{FIRST: "held"}))
    sheet = Sheet(course)
    assert "It had 1.5" in sheet.row("ann")["note"]
    assert [row["student_id"] for row in sheet.rows if FIRST in row["question"]] == ["ann"]
    assert sheet.row("ann", FIRST)["answer"].endswith("points\nheld")
    sheet.send()
    sheet.fill("ann", comment="Only words.").send()
    assert waits(course, "ann") and stored(course)["ann"][1].endswith("Only words.")
    sheet.row("ann", FIRST)["score"] = "0"
    sheet.fill("ann", score="1.5").send()
    assert not waits(course, "ann") and not waits(course, "ann", FIRST)


def test_an_exercise_that_is_named_has_a_row_for_everyone(course):
    sheet = Sheet(course, "--question", FIRST)
    assert {row["student_id"] for row in sheet.rows} == set(ANSWERS)
    sheet.row("ann", FIRST)["score"] = "1"
    sheet.send()
    for name, student in ((FIRST, "007"), (f"check_{FIRST}", "twin1")):
        sheet.send(data=f"student_id,question,score\n{student},{name},0.5".encode())
    assert scores(course, FIRST) == {"ann": 1, "007": 0.5, "twin1": 0.5}


def test_by_default_a_sheet_and_its_guide_name_nobody(course):
    handed = work(course, "See ![](a.png)")
    handed["demo_1"]["outputs"] = [shown({PLOTLY: FIGURE})]
    graded(course, "drawer", handed, {"a.png": base64.b64decode(PIXEL)})
    sheet = Sheet(course, "--question", Q1, "--marker", "Cy", names=False)
    guide = sheet.path.with_suffix(".guide.html").read_text(encoding="utf-8")
    shown_part = sheet.text() + guide.partition('<script id="plotly"')[0]
    assert not [name for name in ("drawer", "twin1", "Lee") if name in shown_part]
    codes = {s: f"Student {row['number']}" for s, row in Marker(course).rows.items()}
    assert "Figure 1 in the guide" in sheet.row(codes["drawer"])["note"]
    assert f"Figure 1: {codes['drawer']}" in guide and '"Mine"' in guide
    sheet.fill(codes["ann"], score="1").send()
    sheet.fill(codes["007"], score="2").send("--marker", "Di", without=["row_id"])
    given = {s: mark.decision for s, mark in marks(course).items()}
    assert [(given[s].score, given[s].marker) for s in ("ann", "007")] == [(1, "Cy"), (2, "Di")]


def test_a_sheet_that_is_sent_again_confirms_nothing_new(course):
    graded(course, "ann", work(course, "One.", **{FIRST: "wrong"}))
    data = f"student_id,question,score\nann,{FIRST},1".encode()
    Sheet(course).send(data=data)
    graded(course, "ann", work(course, "One.", **{FIRST: "held"}))
    Sheet(course).send(data=data.replace(b"score", b"score,comment") + b",Corrected.")
    assert waits(course, "ann", FIRST) and stored(course, FIRST) == {"ann": (1, "Corrected.")}


@pytest.mark.slow
def test_a_sheet_and_a_rubric_of_the_last_release_are_read(tmp_path):
    """The sheet is what commit 28e69c8 wrote for the course in format_2."""
    with tarfile.open(Path(__file__).parents[1] / "format_2" / "course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    course = store.open_course(tmp_path / "course")
    sheet = Sheet(course)
    with Path(__file__).with_name("sheet_of_28e69c8.csv").open(encoding="utf-8-sig") as stream:
        sheet.rows = list(csv.DictReader(stream))
    assert "Rows stored: 0" in sheet.send()
    for row in sheet.rows:
        row["score"] = "0.25"
    sheet.fill("late", rubric="2 3", score="")
    assert f"Rows stored: {len(sheet.rows)}." in sheet.send()
    assert (scores(course)["final"], scores(course)["late"]) == (0.25, 1)
    assert stored(course)["late"][1].endswith("(−25%)\nGood.")
    Marker(course).give("final", 1)
    with pytest.raises(ValueError, match="final has been given 2 by Ann"):
        sheet.send()


def test_markers_see_no_name_of_a_students_file(course):
    shown = "![Jane Doe.png](attachment:doe.png) ![](figs/doe%20plot.png) ![](C:/jane/lost.png)"
    mine = work(course, shown, **{FIRST: "right"})
    mine[Q1]["attachments"] = {"doe.png": {"image/png": PIXEL}}
    files = {
        "doe/jane's draft.ipynb": work(course, "Other words.", **{FIRST: "wrong"}),
        "figs/doe plot.png": base64.b64decode(PIXEL),
        "Jane's Q&A answers.pdf": b"%PDF",
    }
    graded(course, "s1", mine, files)
    sheet, seen = Sheet(course, names=False), []
    for question in (FIRST, Q1, Q2):
        marker = Marker(course, question)
        seen += [marker.html("s1"), marker.rows["s1"]["doubt"]]
    assert "file-2.pdf" in seen[4] and "file-3.ipynb" in seen[1] and seen[2].count(PIXEL) == 2
    guide = sheet.path.with_suffix(".guide.html").read_text("utf-8")
    assert not re.search(r"(?i)jane|\bdoe\b", " ".join([*seen, sheet.text(), guide]))
    assert Marker(course, FIRST).give("s1", score=1) is None
    assert "Jane's Q&A answers.pdf" in Sheet(course).text()


@pytest.mark.parametrize(
    "text",
    [
        '![a.png onerror=x y](attachment:p.png) `![alt="a.png]`',
        '![](attachment:p.png)a.png " onerror="x" `![">a.png]`',
    ],
)
def test_a_files_code_replaces_no_markup(course, text):
    mine = work(course, text)
    mine[Q1]["attachments"] = {"p.png": {"image/png": PIXEL}}
    graded(course, "s1", mine)
    [picture] = BeautifulSoup(Marker(course).html("s1"), "html.parser").find_all("img")
    assert set(picture.attrs) == {"alt", "src"} and picture["src"].endswith(PIXEL)


def test_shares_cover_the_class_once_and_keep_equal_answers_together(course):
    parts = [Sheet(course, LESSON, "--question", Q1, "--share", f"{k}/2").rows for k in (1, 2)]
    students = [[row["student_id"] for row in rows] for rows in parts]
    assert sorted(students[0] + students[1]) == sorted(ANSWERS)
    assert any({"twin1", "twin2"} <= set(share) for share in students)


def test_writing_a_sheet_keeps_the_one_that_was_there(course):
    path = course.root.parent / "marks.csv"
    path.write_text("An evening's work.")
    assert "marks.old1.csv" in Sheet(course).said
    assert path.with_name("marks.old1.csv").read_text() == "An evening's work."


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--to", "a.xlsx"], "ends in .csv"),
        (["--to", "a.csv", "--from", "a.csv"], "Leave out --to"),
        (["--share", "3/2"], "like 2/3"),
        (["--question", "q7"], "no question 'q7'"),
        (["03_qk"], "Nothing has been handed in for 03_qk"),
    ],
)
def test_bad_options_are_named(refused, options, cause):
    with pytest.raises(ValueError, match=cause):
        sumtrans("mark", refused.course.root, *options)


@pytest.mark.slow
def test_from_real_grading_of_two_lessons_to_the_export(course):
    other = course.submitted("ann", "03_qk")
    other.mkdir()
    text = course.release("03_qk").read_text(encoding="utf-8")
    (other / "03_qk.ipynb").write_text(text.replace("YOUR ANSWER HERE", "No."), encoding="utf-8")
    sumtrans("grade", course.root, "--student", "ann")
    sheet = Sheet(course)
    anns = [row for row in sheet.rows if row["student_id"] == "ann"]
    for row, score in zip(anns, ("2", "1", "0.5", "9"), strict=True):
        row["score"] = score
    with pytest.raises(ValueError, match="above the maximum"):
        sheet.send()
    assert stored(course) == {}, "the other lesson's rows are undone too"
    anns[-1]["score"] = "0"
    sheet.send()
    sumtrans("grade", course.root, LESSON, "--student", "ann", "--force")
    sumtrans("export", course.root, "-o", sheet.path)
    with sheet.path.open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["student_id"] == "ann"]
    assert [(r["score"], r["needs_manual_grade"]) for r in rows] == [("3", "no"), ("0.5", "no")]
