"""The folder in submitted/ that each sender's work goes to. Its name is the student's id."""

from collections import Counter
from collections.abc import Iterable, Mapping

from graders._course.model.enrolment import Senders
from graders._course.model.students import Sender, safe_name, unused

Known = Mapping[str, Senders]  # by assignment


def student_ids(known: Known, assignment: str, senders: Iterable[Sender]) -> dict[Sender, str]:
    """Each sender's id: the one that they have already, or else a new one."""
    senders = sorted(senders, key=lambda sender: (_wish(sender) != sender.name, sender.lms_id))
    shared, occupied = _shared_names(known, assignment, senders), {*known.get(assignment, ())}
    in_course = {_person(old, a, shared): s for a in known for s, old in known[a].items()}
    in_assignment = _in_assignment(known, assignment, senders)
    taken, ids = {student.casefold() for group in known.values() for student in group}, {}
    for sender in senders:
        student = in_assignment.get((sender.lms, sender.lms_id))
        if student is None:
            student = in_course.get(_person(sender, assignment, shared))
            if student is None or student in occupied:
                student = unused(_wish(sender, sender.name.casefold() in shared), taken)
        ids[sender] = student
        occupied.add(student)
        taken.add(student.casefold())
    return ids


def _person(sender: Sender, assignment: str, shared: set[str]) -> tuple[str, ...]:
    """Moodle numbers its participants afresh in each assignment. Only the name carries over."""
    if sender.lms == "moodle" and sender.name.casefold() not in shared:
        return sender.lms, sender.name.casefold()
    scope = assignment if sender.lms in ("moodle", "canvas-anonymous") else ""
    return sender.lms, scope, sender.lms_id


def _shared_names(known: Known, assignment: str, senders: list[Sender]) -> set[str]:
    """Those that some assignment has shown to belong to two people in Moodle."""
    sent = [(a, old) for a in known for old in known[a].values()]
    sent += [(assignment, new) for new in senders]
    names = {(a, one.lms_id): one.name.casefold() for a, one in sent if one.lms == "moodle"}
    bearers = Counter((a, name) for (a, _), name in names.items())
    return {name for (_, name), count in bearers.items() if count > 1} | {"participant"}


def _in_assignment(
    known: Known, assignment: str, senders: list[Sender]
) -> dict[tuple[str, str], str]:
    """By an LMS and its id, the student who is surely meant."""
    here = known.get(assignment, {})
    # Work that came by another way, in a folder named as a student's id, is that student's.
    from_lms = (s for group in known.values() for s, old in group.items() if old.lms != "folders")
    found = {("folders", student): student for student in from_lms}
    found |= {(old.lms, old.lms_id): student for student, old in here.items()}
    # Once Canvas shows the names, the ids of the files tell whose the anonymous work was.
    anonymous = {s: old.uploads for s, old in here.items() if old.lms == "canvas-anonymous"}
    for new in (new for new in senders if new.lms == "canvas"):
        if owner := next((s for s, ids in anonymous.items() if ids.keys() & new.uploads), None):
            found.setdefault((new.lms, new.lms_id), owner)
            del anonymous[owner]
    return found


def _wish(sender: Sender, name_is_shared: bool = False) -> str:
    if sender.lms == "folders" or (sender.lms == "moodle" and not name_is_shared):
        return safe_name(sender.name)
    return f"{safe_name(sender.name or 'user')}_{sender.lms_id}".removesuffix("_")
