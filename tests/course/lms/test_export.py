import csv
import subprocess
import sys
from datetime import timedelta

import pytest

from graders._course.store.records import Record
from tests.course.classroom import copy_course, nbgraders
from tests.course.lms.small import FIRST, SECOND, collect, leave, mark, run
from tests.course.stand_in import Office

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (90),02_ablation (91),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,5.00,10.00,(read only)
"Doe, Jane",1,007,jdoe@example.org,A,4.50,{},45.00
"Roe, Zoë",2,008,zroe@example.org,"A",=1+1,{},
"Poe, Al",3,009,apoe@example.org,A,,EX,
"Moe, Bo",4,010,bmoe@example.org,A,,,
"Noe, Cy",5,011,cnoe@example.org,A,,,
"""
MOODLE = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,Feedback comments
Participant 11,Ann Lee,a@example.org,Submitted,{},100.00,Yes,"Two
lines, and a ""quote""."
Participant 12,Ann Lee,b@example.org,Submitted,{},100.00,Yes,
Participant 13,Cy Noe,c@example.org,No submission,,100.00,Yes,
"""
GERMAN = """\
\ufeffID;Vollständiger Name;Status;Gruppe;Bewertung;Bestwertung;Bewertung änderbar;Kommentar\r
Teilnehmer/in11;Ann Lee;Abgegeben;1;{};15,00;Ja;\r
Teilnehmer/in12;Ann Lee;Abgegeben;1;{};15,00;Ja;gut\r
"""


@pytest.fixture(scope="module")
def canvas_original(small_original, tmp_path_factory):
    small = copy_course(small_original, tmp_path_factory.mktemp("canvas") / "course")
    who = ["doejane_1", "roezoë_LATE_2", "poeal_3", "moebo_4", "gone_6"]
    collect(small, {f"{name}_9_a.ipynb": "" for name in who})
    mark(small, "doejane_1", (2, 5, 1.5), penalty=1)
    mark(small, "roezoë_2", (2, 0, None))
    for student in ("poeal_3", "moebo_4", "gone_6"):
        mark(small, student)
    leave(small, "moebo_4", Record("unreadable", "The file is empty."))
    return small


@pytest.fixture
def canvas(canvas_original, tmp_path):
    return copy_course(canvas_original, tmp_path / "cours d'été")


@pytest.fixture(scope="module")
def moodle_original(small_original, tmp_path_factory):
    small = copy_course(small_original, tmp_path_factory.mktemp("moodle") / "course")
    for assignment, ids in [(FIRST, (11, 12)), (SECOND, (21, 22))]:
        collect(small, {f"Ann Lee_{i}_assignsubmission_file/a.ipynb": "" for i in ids}, assignment)
        mark(small, f"Ann Lee_{ids[0]}", (2, 5, 1.5), assignment)
        mark(small, f"Ann Lee_{ids[1]}", (2, 0, 0), assignment)
    return small


@pytest.fixture
def moodle(moodle_original, tmp_path):
    return copy_course(moodle_original, tmp_path / "cours d'été")


def table(course):
    path = course.root.parent / "marks.csv"
    said = run("export", course.root, "-o", path)
    with path.open(encoding="utf-8", newline="") as stream:
        return {row["student_id"]: row for row in csv.DictReader(stream)}, said


def fill(course, text, *options, encoding="utf-8"):
    roster, output = course.root.parent / "roster.csv", course.root.parent / "filled.csv"
    roster.write_bytes(text.encode(encoding))
    said = run("export", course.root, "-o", output, "--roster", roster, "--provisional", *options)
    return output.read_bytes().decode(encoding), said


def test_the_table(canvas):
    rows, said = table(canvas)
    columns = ("score", "max_score", "status", "needs_manual_grade", "late")
    assert {student: tuple(map(row.get, columns)) for student, row in rows.items()} == {
        "doejane_1": ("7.5", "10", "graded", "no", "yes"),
        "roezoë_2": ("2", "10", "graded", "yes", "yes"),
        "poeal_3": ("10", "10", "graded", "no", "no"),
        "moebo_4": ("", "10", "unreadable", "no", "no"),
        "gone_6": ("10", "10", "graded", "no", "no"),
    }
    assert "moebo_4 has no score (unreadable). The file is empty." in said
    assert "not final (1): roezoë_2" in said


def test_scores_are_nbgraders_own(canvas):
    with nbgraders(canvas) as book:
        grade = book.find_grade("check_ablation_loss", FIRST, FIRST, "doejane_1")
        grade.manual_score, grade.extra_credit = 0, 0.25
        book.db.commit()
        submission = book.find_submission(FIRST, "doejane_1")
        expected = submission.score - submission.late_submission_penalty
    assert float(table(canvas)[0]["doejane_1"]["score"]) == expected == 2.75


def test_work_past_the_due_date_is_late_even_with_no_penalty(canvas):
    with nbgraders(canvas) as book:
        book.update_or_create_assignment(FIRST, duedate="2026-10-05 17:00:00")
        for student in ("poeal_3", "gone_6"):
            book.update_or_create_submission(FIRST, student, timestamp="2026-10-05 17:00:01")
        book.find_submission(FIRST, "gone_6").extension = timedelta(seconds=1)
        book.db.commit()
    rows, _ = table(canvas)
    assert (rows["poeal_3"]["late"], rows["gone_6"]["late"]) == ("yes", "no")


def test_work_that_canvas_calls_late_is_held_while_its_penalty_is_unknown(canvas):
    def row(key, value):
        Office(canvas.root).set(key, value)
        found = table(canvas)[0]["roezoë_2"]
        return "held" if "timestamp.txt" in found["attention"] else found["score"]

    mark(canvas, "roezoë_2")
    lesson, policy = f"lessons.{FIRST}", {"policy": "per_day", "percent_per_day": 10}
    assert row("late", {"policy": "none"}) == "10"
    assert row("late", policy) == row(f"{lesson}.due", "2020-01-01") == "held"
    assert fill(canvas, CANVAS.format("", ""))[0] == CANVAS.format("7.5", "")
    assert row(f"{lesson}.extensions", {"roezoë_2": "2999-01-01"}) == "10"
    assert row(f"{lesson}.extensions", {"roezoë_2": 1}) == "held"  # it may have been overrun
    mark(canvas, "roezoë_2", (0, 0, 0))
    assert row(f"{lesson}.extensions", None) == "0"
    mark(canvas, "roezoë_2")
    (canvas.submitted("roezoë_2", FIRST) / "timestamp.txt").write_text("2020-01-02 09:00 +0000")
    assert row("late", policy) == "9"
    assert row(f"{lesson}.due", None) == "held"


def test_an_old_mark_is_not_given_for_new_work(canvas):
    collect(canvas, {"doejane_1_10_a.ipynb": "new"})
    row = table(canvas)[0]["doejane_1"]
    assert (row["score"], row["status"]) == ("", "not_graded")


def test_odd_ids_get_one_row_each_as_text(small):
    collect(small, {f"{name}/a.ipynb": "" for name in ("Lee, Ann", "a[1]", "=1+1", "@x", "-2")})
    for student in small.students(FIRST):
        mark(small, student)
    rows, _ = table(small)
    assert {student: row["score"] for student, row in rows.items()} == dict.fromkeys(
        ["Lee, Ann", "a[1]", "'=1+1", "'@x", "'-2"], "10"
    )
    assert not [x for row in rows.values() for x in row.values() if x.startswith(tuple("=+-@"))]


SAVED_AS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last line end": lambda text: text.rstrip("\n"),
    "tabs": lambda text: text.replace(", ", "\0").replace(",", "\t").replace("\0", ", "),
    "title and gaps": lambda text: "Marks for week 2\n\n" + text + ",,,,\n\n",
    "upper case": str.upper,
    "shifted": lambda text: "," + text.replace("\n", "\n,").replace("\n,lines", "\nlines"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_only_the_marks_change_in_a_canvas_sheet(canvas, save):
    text, said = fill(canvas, save(CANVAS.format("", "9.00")), "--format", "canvas")
    assert text == save(CANVAS.format("7.5", "2"))
    for line in [
        "left out: gone_6",
        "poeal_3 is excused",
        "moebo_4 has no",
        "had '9.00'",
        "provisional",
    ]:
        assert line in said
    assert "(1): noe, cy" in said.lower()


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_only_the_marks_change_in_a_moodle_sheet(moodle, save):
    text, said = fill(moodle, save(MOODLE.format("", "")), "--format", "moodle")
    assert text == save(MOODLE.format("85", "20"))
    assert "scaled from 10 to 100 points" in said


@pytest.mark.parametrize("label", ["Points Possible", "Mögliche Punkte", "满分", ""])
@pytest.mark.parametrize("maximum", ["25.00", "25", "2.500E+01"])
def test_marks_are_scaled_to_canvass_maximum_however_it_is_written(canvas, label, maximum):
    sheet = CANVAS.replace("Points Possible", label).replace("10.00", maximum)
    assert fill(canvas, sheet.format("", ""))[0] == sheet.format("18.75", "5")


def test_a_score_that_awaits_a_marker_stays_out_of_the_sheet(canvas):
    sheet, output = canvas.root.parent / "sheet.csv", canvas.root.parent / "up.csv"
    sheet.write_text(CANVAS.format("", "9.00"), encoding="utf-8")
    said = run("export", canvas.root, "-o", output, "--roster", sheet)
    assert output.read_text(encoding="utf-8") == CANVAS.format("7.5", "9.00")
    assert "'02_ablation (91)': 1." in said and "give --provisional" in said


def test_what_the_lms_would_skip_is_not_written(moodle):
    sheet = MOODLE.replace("100.00,Yes,\nParticipant 13", "100.00,No,\nParticipant 13")
    text, said = fill(moodle, sheet.format("", ""))
    assert text == sheet.format("85", "") and "to 100 points: 1." in said
    assert "Ann Lee_12's grade cannot be changed" in said and "download the worksheet again" in said
    with pytest.raises(ValueError, match="Canvas skips a column whose title holds 'Final Grade'"):
        fill(moodle, CANVAS.replace("Quiz", "Final Grade"), "--total", "--column", "90")


def test_a_sheet_of_one_section_takes_nobody_out_of_the_course(canvas):
    fill(canvas, CANVAS.format("", ""))
    with canvas.gradebook() as gradebook:
        assert "gone_6" in gradebook[FIRST].marks("written_1")


def test_a_sheet_without_a_maximum_is_reported(canvas):
    sheet = CANVAS.replace("    Points Possible,,,,,5.00,10.00,(read only)\n", "")
    text, said = fill(canvas, sheet.format("", ""))
    assert text == sheet.format("7.5", "2")
    assert "states no maximum, so the marks are out of 10" in said


def test_other_languages_and_decimal_commas(moodle):
    assert fill(moodle, GERMAN.format("", ""))[0] == GERMAN.format("12,75", "3")
    assert fill(moodle, GERMAN.format("15,00", "15,00"))[0] == GERMAN.format("12,75", "3")
    commas = GERMAN[1:].replace("15,00", '"15,00"').replace(";", ",")
    text, _ = fill(moodle, commas.format("", ""), encoding="cp1252")
    assert text == commas.format('"12,75"', "3")


def test_moodle_takes_no_more_than_its_maximum(moodle):
    mark(moodle, "Ann Lee_11", (2, 5, 3))
    with nbgraders(moodle) as book:
        book.find_grade("written_1", FIRST, FIRST, "Ann Lee_11").extra_credit = 1
        book.db.commit()
    text, said = fill(moodle, MOODLE.format("", ""))
    assert text == MOODLE.format("100", "20")
    assert "cut to the maximum" in said


def test_anonymous_marks_reach_the_sheet_once_canvas_shows_the_names(small):
    collect(small, dict.fromkeys(["anon_x_51_a.ipynb", "anon_x_50_b.py", "anon_y_52_a.ipynb"], ""))
    mark(small, "anon_x", (2, 0, 1))
    mark(small, "anon_y")
    with pytest.raises(ValueError, match="collect again"):
        fill(small, CANVAS.format("", ""))
    named = ["doe_1_52_a.ipynb", "roe_2_50_b.py", "roe_2_51_a.ipynb"]
    assert "0 new, 0 replaced, 2 unchanged" in collect(small, dict.fromkeys(named, ""))
    assert fill(small, CANVAS.format("", ""))[0] == CANVAS.format("10", "3")


def test_folders_are_matched_by_login_or_name(small):
    collect(small, {"JDoe/a.ipynb": "", "zoë_roe/a.ipynb": ""})
    mark(small, "JDoe")
    mark(small, "zoë_roe", (2, 0, 1))
    assert fill(small, CANVAS.format("", ""))[0] == CANVAS.format("10", "3")
    with pytest.raises(ValueError, match="zoë_roe fits several students"):
        fill(small, CANVAS.format("", "").replace("Noe, Cy", "Roe, Zoë"))
    collect(small, {"007/a.ipynb": ""})
    with pytest.raises(ValueError, match="Both 007 and JDoe are the work of doejane_1"):
        fill(small, CANVAS.format("", ""))


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("Lab: 02 Ablation (91)", []),
        ("Ablation", []),
        ("Week two (91)", ["--column", "91"]),
        ("Week two (91)", ["--column", "week two"]),
    ],
)
def test_the_canvas_column_is_found(canvas, header, options):
    sheet = CANVAS.replace("02_ablation (91)", header)
    assert fill(canvas, sheet.format("", ""), *options)[0] == sheet.format("7.5", "2")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("02_ablation (91)", "Week two (91)", r"no column for 02_ablation.*'Week two \(91\)'"),
        ("Quiz (90)", "02 Ablation (90)", "2 columns of roster.csv fit"),
        ("10.00,", '"1,000",', "row 3: the maximum '1,000' may have decimals or thousands"),
        ("10.00,", "ten,", "'ten' is not a number"),
        (",1,007", ",1E+05,007", "row 4: '1E.05' is not a Canvas ID"),
        ("A,4.50,,45.00", "A", "row 4: it has 5 cells"),
        ("Student,ID", "Who,Number", "A roster is a Canvas sheet"),
    ],
)
def test_unclear_canvas_sheets_are_refused(canvas, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        fill(canvas, CANVAS.format("", "").replace(old, new))
    assert not (canvas.root.parent / "filled.csv").exists()


def test_wrong_sheets_are_refused(moodle):
    sheet = MOODLE.format("", "")
    for text, options, cause in [
        (sheet, ["--assignment", SECOND], "another class or assignment"),
        (sheet, ["--format", "canvas"], "is a Moodle sheet"),
        (sheet.replace("Maximum Grade", "Scale").replace("100.00", "Pass"), [], "on a scale"),
        (sheet.replace("Participant 1", "Participant 9"), [], "Choose with --assignment"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fill(moodle, text, *options)
    with pytest.raises(ValueError, match="CSV UTF-8"):
        fill(moodle, sheet, encoding="utf-16")
    with pytest.raises(ValueError, match="--roster"):
        run("export", moodle.root, "-o", moodle.root / "x.csv", "--format", "moodle")


@pytest.mark.slow
def test_export_imports_no_torch(canvas, tmp_path):
    script = (
        "import sys; from graders._cli import app; app(sys.argv[1:], standalone_mode=False); "
        "assert 'torch' not in sys.modules"
    )
    arguments = ["course", "export", canvas.root, "-o", tmp_path / "marks.csv"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert (tmp_path / "marks.csv").is_file()
