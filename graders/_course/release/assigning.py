"""Gives each student of a roster a variant of a lesson, and puts them into its release."""

from collections.abc import Mapping
from typing import Any

from graders._course.model.students import Roster, Student, safe_name, unused
from graders._course.store import Course, standing
from graders._course.store.variants import holders
from sumtrans import UserError, progress

MAX_STUDENTS = 5000


def assign(
    course: Course, lesson: str, students: list[Student], matches: Mapping[str, str]
) -> tuple[Any, list[str]]:
    """The register afterwards, and the ids of the new variants. Nobody's variant changes."""
    if len(students) > MAX_STUDENTS:
        raise UserError(f"The roster lists {len(students)} students. The most is {MAX_STUDENTS}.")
    if any(one.name.encode(errors="replace").decode() != one.name for one in students):
        raise UserError("The roster is not in UTF-8. Save it as 'CSV UTF-8'.")
    variants: Any = course.catalogue[lesson].variants
    with course.lock():
        register, enrolled = variants.Register.read(course.root), standing.enrolment(course)
        earlier, new = holders(register), []
        for name, typed in matches.items():
            key = earlier.one(typed, "model").id
            # On Gradescope a student is an address, which the course need not know.
            is_here = "@" not in name or enrolled.knows(name)
            folders = enrolled.folders(name, lesson) if is_here else []
            register.matches |= dict.fromkeys([name, *folders], key)
        known = _recognised(students, earlier)
        listed = enrolled.roster.students if enrolled.roster else []
        staying = {*known.values(), *(one.id for who in listed for one in earlier.find(who))}
        if students:
            for key, holder in register.students.items():
                holder.left = key not in staying
        for who in progress(students, lesson):
            if who not in known:
                taken = {key.casefold() for key in register.students}
                new.append(unused(variants.variant_id(safe_name(who.id)), taken))
            register.give(known.get(who) or new[-1], who.name, who.handles, course.seed)
        register.write()
        register.publish(course.release(lesson).parent)
    return register, new


def _recognised(students: list[Student], earlier: Roster) -> dict[Student, str]:
    """The variant of each student who has one already, by the surest likeness. No two share one."""
    found = dict[Student, str]()
    for rank, alike in enumerate(zip(*map(earlier.alike, students), strict=True)):
        taken = set(found.values())
        for who, others in zip(students, alike, strict=True):
            # Past the two sure likenesses, different addresses mean different people.
            others = [one for one in others if rank < 2 or not who.differs_in("email", one)]
            if who in found or not (keys := [one.id for one in others if one.id not in taken]):
                continue
            if len(keys) > 1 or keys[0] in found.values():
                raise UserError(
                    f"Cannot tell whether {who.id} is the student who has the model "
                    f"{' or '.join(keys)}. Use a roster of the kind that you used before."
                )
            found[who] = keys[0]
    return found
