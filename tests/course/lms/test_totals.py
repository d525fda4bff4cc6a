"""The plain table with a roster, and weighted totals."""

import csv
import os
import shutil
import zipfile
from datetime import datetime

import pytest

from graders._course.store.records import Record
from tests.course.classroom import copy_course
from tests.course.lms.small import FIRST, SECOND, collect, leave, mark, run, zipped
from tests.course.stand_in import Office

CANVAS = """\
Student,ID,SIS Login ID,Labs (90)
    Points Possible,,,20
"Doe, Jane",1,jdoe,{}
"Roe, Zoë",2,zroe,{}
"Poe, Al",3,apoe,
"Noe, Cy",4,cnoe,
"""
TEAMS = """\
Identifier,Full name,Status,Group,Grade,Maximum Grade,Grade can be changed
Participant 3,Ann Lee,Submitted,Team Blue,{},10.00,Yes
Participant 4,Bo Moe,Submitted,Team Red,{},10.00,Yes
Participant 5,Cy Noe,Submitted,Team Red,{},10.00,Yes
"""


@pytest.fixture(scope="module")
def original(small_original, tmp_path_factory):
    """Out of 10: Jane has 10 and 5, Zoë an unmarked 7 and nothing, Al 10 and a damaged file."""
    small = copy_course(small_original, tmp_path_factory.mktemp("course") / "course")
    collect(small, {f"{name}_9_a.ipynb": "" for name in ("doejane_1", "roezoe_2", "poeal_3")})
    collect(small, {f"{name}_9_a.ipynb": "" for name in ("doejane_1", "poeal_3")}, SECOND)
    mark(small, "doejane_1")
    mark(small, "doejane_1", (2, 0, 3), SECOND)
    mark(small, "roezoe_2", (2, 5, None))
    mark(small, "poeal_3")
    leave(small, "poeal_3", Record("unreadable", "The file is empty."), SECOND)
    for name in (FIRST, SECOND):
        configure(small, f"lessons.{name}.due", "2020-01-01")
    return small


@pytest.fixture
def course(original, tmp_path):
    return copy_course(original, tmp_path / "cours d'été")


def configure(course, key, value):
    Office(course.root).set(key, value)


def export(course, *options, roster=None):
    if roster:
        (course.root / "roster.csv").write_text(roster, encoding="utf-8")
        options += ("--roster", course.root / "roster.csv")
    run("export", course.root, "-o", course.root / "out.csv", *options)
    return (course.root / "out.csv").read_text(encoding="utf-8")


def rows(text, assignment, *columns):
    found = (row for row in csv.DictReader(text.splitlines()) if row["assignment"] == assignment)
    return {row["student_id"]: tuple(map(row.get, columns)) for row in found}


def test_without_weights_the_total_goes_by_points(course):
    text = export(course, "--total")
    assert text.splitlines()[0].endswith(",reason,attention")
    assert rows(text, "total", "score", "max_score", "needs_manual_grade", "attention") == {
        "doejane_1": ("75", "100", "no", ""),
        "roezoe_2": ("35", "100", "yes", f"Nothing was handed in for {SECOND}, which counts as 0."),
        "poeal_3": ("", "100", "no", f"There is no score for {SECOND}."),
    }


def test_a_weighted_total_fills_a_canvas_column(course):
    configure(course, f"lessons.{FIRST}.weight", 1)
    with pytest.raises(ValueError, match=f"some lessons have a weight, and {SECOND} none"):
        export(course, "--total")
    configure(course, f"lessons.{SECOND}.weight", 3)
    filled = export(course, "--total", "--column", "Labs", roster=CANVAS.format("", ""))
    assert filled == CANVAS.format("12.5", "").replace("cnoe,", "cnoe,0")


@pytest.mark.parametrize(
    ("roster", "absent"), [(CANVAS.format("", ""), "4"), ("doejane_1\n2\npoeal_3\ncy\n", "cy")]
)
@pytest.mark.parametrize("in_settings", [False, True])
def test_whoever_handed_in_nothing_has_a_row(course, roster, absent, in_settings):
    text = export(course, "--format", "csv", "--total", roster=roster)
    if in_settings:
        configure(course, "roster", "roster.csv")
        text = export(course, "--total")
    nothing = ("", "10", "missing", "Nothing was handed in.")
    found = rows(text, SECOND, "score", "max_score", "status", "attention")
    assert (len(found), found["roezoe_2"], found[absent]) == (4, nothing, nothing)
    assert rows(text, "total", "score") == {
        "doejane_1": ("75",), "roezoe_2": ("35",), "poeal_3": ("",), absent: ("0",)
    }  # fmt: skip


@pytest.mark.parametrize("in_settings", [False, True])
@pytest.mark.parametrize(
    ("key", "value", "cell", "total"),
    [
        ("weight", None, "", "7"),
        ("due", "2999-01-01", "", "14"),
        ("due", None, "", ""),
        ("extensions", {"Zoë Roe": "2999-01-01"}, "", "14"),
        ("weight", None, "EX", "14"),
    ],
)
def test_only_overdue_work_counts_as_zero(course, key, value, cell, total, in_settings):
    mark(course, "roezoe_2", (2, 5, 0))
    configure(course, f"lessons.{SECOND}.{key}", value)
    sheet = CANVAS.format("", f",{cell}").replace("(90)", f"(90),{SECOND} (91)")
    if in_settings:
        (course.root / "class.csv").write_text(
            CANVAS.replace('"Doe, Jane",1,jdoe,{}\n', ""), "utf-8"
        )
        configure(course, "roster", "class.csv")
    filled = export(course, "--total", "--column", "Labs", roster=sheet)
    assert f"zroe,{total},{cell}\n" in filled
    assert f"jdoe,{'' if in_settings else 15}\n" in filled


def zoes_total(course, *options):
    text = export(course, "--total", *options)
    return rows(text, "total", "score", "needs_manual_grade", "attention")["roezoe_2"]


def test_missing_work_is_zero_only_after_a_whole_download_from_after_the_deadline(small):
    def download(time, *names):
        path = small.root.parent / "second.zip"
        path.write_bytes(zipped({f"{name}_9_a.ipynb": "" for name in names}))
        os.utime(path, (datetime.fromisoformat(f"{time}Z").timestamp(),) * 2)
        run("collect", small.root, SECOND, path)
        return zoes_total(small)

    collect(small, {"roezoe_2_9_a.ipynb": ""})
    mark(small, "roezoe_2")
    configure(small, f"lessons.{SECOND}.due", "2020-01-10")
    *early, why = download("2020-01-05T12:00", "doejane_1")
    assert early == ["50", "yes"] and "collected since their deadline" in why
    assert zoes_total(small, "--all-collected")[:2] == ("50", "no")
    collect(small, {"doejane_1/a.ipynb": "repaired"}, SECOND)
    assert zoes_total(small)[1] == "yes"
    assert download("2020-01-11T12:00", "poeal_3")[1] == "yes"  # only a part of the class
    assert download("2020-01-11T12:00", "doejane_1", "poeal_3")[:2] == ("50", "no")
    assert download("2020-01-05T12:00", "doejane_1", "poeal_3")[1] == "no"
    configure(small, "late", {"policy": "zero", "grace_minutes": 24 * 60})
    assert zoes_total(small)[1] == "yes"
    configure(small, "late", None)
    configure(small, f"lessons.{SECOND}.extensions", {"roezoe_2": 2})
    assert zoes_total(small)[1] == "yes"
    assert download("2020-01-13T12:00", "doejane_1", "poeal_3")[1] == "no"


@pytest.mark.parametrize("unpacked", [False, True])
def test_an_early_download_that_is_copied_after_the_deadline_is_still_early(small, unpacked):
    collect(small, {"roezoe_2_9_a.ipynb": ""})
    mark(small, "roezoe_2")
    configure(small, f"lessons.{SECOND}.due", "2020-01-10")
    with zipfile.ZipFile(path := small.root.parent / "copied.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("doejane_1_9_a.ipynb", (2020, 1, 5, 12, 0, 0)), "")
    if unpacked:
        shutil.unpack_archive(path, path := path.with_suffix(""))
    run("collect", small.root, SECOND, path)
    assert zoes_total(small)[:2] == ("50", "yes")


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_total_is_held_by_an_overdue_lesson_that_was_never_collected(small, by_hand):
    collect(small, {"roezoe_2_9_a.ipynb": ""})
    mark(small, "roezoe_2")
    assert zoes_total(small)[:2] == ("100", "no")
    configure(small, f"lessons.{SECOND}.due", "2999-01-01")
    assert zoes_total(small)[:2] == ("100", "no")
    configure(small, f"lessons.{SECOND}.due", "2020-01-01")
    if by_hand:
        small.submitted("jane", SECOND).mkdir(parents=True)
        shutil.copy(small.release(SECOND), small.submitted("jane", SECOND))
    sheet = "Student,ID,SIS Login ID,Labs (90)\nZoe Roe,2,zroe,{}\nJane,1,jane,EX\n"
    options = ("--total", "--column", "Labs")
    assert export(small, *options, roster=sheet.format("")) == sheet.format("")
    assert export(small, *options, "--all-collected", roster=sheet.format("")) == sheet.format(50)


def test_each_member_of_a_canvas_group_gets_its_mark(small):
    collect(small, {"mon_1_1_500_a.ipynb": "", "tue_1_3_501_a.ipynb": ""})
    mark(small, "mon_1_1")
    mark(small, "tue_1_3", (2, 0, 0))
    configure(small, "teams", [["Doe, Jane", "Roe, Zoë"], ["apoe", "cnoe"]])
    filled = export(small, "--column", "Labs", roster=CANVAS.format("", ""))
    assert [line.split(",")[-1] for line in filled.splitlines()[2:]] == ["20", "20", "4", "4"]


def test_another_classs_roster_is_refused(course):
    with pytest.raises(ValueError, match="No one who handed in work is on the roster"):
        export(course, roster="x\ny\n")


def test_each_member_of_a_team_gets_its_mark(small):
    collect(small, {f"Team {t}_assignsubmission_file/a.ipynb": "" for t in ("Red_3", "Blue_4")})
    mark(small, "Team Red")
    mark(small, "Team Blue", (2, 0, 0))
    assert export(small, roster=TEAMS.format("", "", "")) == TEAMS.format(2, 10, 10)
    text = export(small, "--format", "csv", roster=TEAMS.format("", "", ""))
    scores = {row["name"]: row["score"] for row in csv.DictReader(text.splitlines())}
    assert scores == {"Ann Lee": "2", "Bo Moe": "10", "Cy Noe": "10"}


def test_a_total_is_held_while_a_teams_work_fits_no_row(small):
    collect(small, {"Team Blue_4_assignsubmission_file/a.ipynb": ""})
    collect(small, {"Ann Lee_3_assignsubmission_file/a.ipynb": ""}, SECOND)
    mark(small, "Team Blue")
    mark(small, "Ann Lee", assignment=SECOND)
    sheet = "Identifier,Full name,Grade,Maximum Grade\nParticipant 3,Ann Lee,,100.00\n"
    assert export(small, "--total", roster=sheet) == sheet
    text = export(small, "--total", "--format", "csv", roster=sheet)
    waits, why = rows(text, "total", "needs_manual_grade", "attention")["Ann Lee"]
    assert waits == "yes" and "may be that of Team Blue" in why
