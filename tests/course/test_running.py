"""Grading a class keeps no more of it, and goes on no longer, than it must."""

import threading
import weakref

import pytest

from graders._course.grading.assignment import Assignment
from tests.course.classroom import FIRST, hand_in


@pytest.fixture
def office(office):
    for student in ("ann", "bo", "cy", "di", "ed"):
        hand_in(office.course, student, office.work(**{FIRST: "right"}))
    return office


def test_a_stored_submission_is_not_kept_in_memory(office, monkeypatch):
    store, stored, kept = Assignment.store, [], []

    def counting(assignment, graded):
        kept.append(sum(earlier() is not None for earlier in stored))
        stored.append(weakref.ref(graded))
        store(assignment, graded)

    monkeypatch.setattr(Assignment, "store", counting)
    office.run("grade")
    assert len(kept) == 5 and max(kept) <= 1


def test_once_a_result_cannot_be_stored_no_more_work_is_started(office, monkeypatch):
    grade, started, failed, threads = Assignment.grade, [], threading.Event(), set()

    def waiting(assignment, student, examiner):
        threads.add(threading.current_thread())
        started.append(student)
        if len(started) > 1:
            failed.wait()
        return grade(assignment, student, examiner)

    def full(*arguments):
        raise OSError("The disk is full.")

    monkeypatch.setattr(Assignment, "grade", waiting)
    monkeypatch.setattr(Assignment, "store", full)
    try:
        with pytest.raises(OSError, match="disk is full"):
            office.run("grade")
    finally:
        failed.set()
    for thread in list(threads):
        thread.join()
    assert len(started) <= 2
