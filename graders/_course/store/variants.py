"""Which variant is whose, in a lesson that differs from student to student.

The lesson's `variants` module makes them, keeps their register and hands them out.
"""

from functools import lru_cache
from typing import Any

from graders._course.model.students import Roster, Student
from graders._course.store import records
from graders._course.store.course import Course


@lru_cache(maxsize=1)  # one index serves the whole class
def holders(register: Any) -> Roster:
    """The students of a register, each with the id of their variant."""
    return Roster(Student(key, one.name, one.handles) for key, one in register.students.items())


def variant(course: Course, assignment: str, student: str) -> Any:
    """What the lesson's cases get as `draw.variant`. A mark is stale once its repr changes."""
    lesson = course.catalogue.get(assignment)
    if not (lesson and lesson.variants):
        return None
    who = records.read_sender(course.submitted(student, assignment)).student(student)
    return variant_of(lesson.variants.Register.shared(course.root), who)


def variant_of(register: Any, who: Student) -> Any:
    return register.variant(who.id, [one.id for one in holders(register).find(who)])
