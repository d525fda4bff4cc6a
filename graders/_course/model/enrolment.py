"""Whose each submission is: one student's, a team's, or nobody's on the roster."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from graders._course.model.late import Extension
from graders._course.model.students import Roster, Sender, Student, listed, unaccented, words
from sumtrans import UserError

Senders = Mapping[str, Sender]  # of one assignment, by folder

TEST_STUDENT = ["studenttest"]  # the words of the name that Canvas gives an instructor's own view
_SEVERAL = "Is the roster for another class or assignment? If not, delete the others' rows."


@dataclass
class Owners:
    """Whose the submissions of one assignment are, by folder."""

    students: dict[str, tuple[Student, ...]] = field(default_factory=dict)
    teams: set[str] = field(default_factory=set)  # those that are a group's
    outside: set[str] = field(default_factory=set)  # of those who are not on the roster
    unplaced: list[str] = field(default_factory=list)  # may be anyone's who has no other work
    problems: list[str] = field(default_factory=list)  # where a match would be a guess


class Enrolment:
    """The class: those on the roster or, without one, all who have handed anything in."""

    def __init__(
        self,
        roster: Roster | None,
        senders: Mapping[str, Senders],
        teams: Iterable[Sequence[str]] = (),
        extensions: Mapping[str, Mapping[str, Extension]] | None = None,
    ) -> None:
        """`teams` and each assignment's `extensions` name students as the settings do."""
        self.roster, self.senders = roster, senders
        sent = [one.student(folder) for group in senders.values() for folder, one in group.items()]
        self._sent, self._by_folder = Roster(sent), {one.id: one for one in reversed(sent)}
        self._groups = defaultdict[str, list[Student]](list)
        self._numbers = dict[str, Student]()
        for student in roster.students if roster else ():
            self._numbers |= {student.lms_id: student} if student.values("moodle") else {}
            for group in set(map(_as_folder, student.groups)):
                self._groups[group].append(student)
        self.unknown = list[str]()
        """Without a roster, the settings' names that fit nobody who has handed work in so far."""
        self.teams = [{s for name in t for s in self._in_settings(name, "teams")} for t in teams]
        self._extensions = defaultdict[tuple[str, Student], list[Extension]](list)
        self.unclaimed = defaultdict[str, dict[str, Extension]](dict)
        """By assignment, the extensions of the `unknown` names. Each may be anyone's, misspelt."""
        for assignment, given in (extensions or {}).items():
            for name, extension in given.items():
                if not (students := self._in_settings(name, f"lessons.{assignment}.extensions")):
                    self.unclaimed[assignment][name] = extension
                for student in students:
                    self._extensions[assignment, student].append(extension)

    @property
    def students(self) -> list[Student]:
        if self.roster:
            return self.roster.students
        return [one for one in self._by_folder.values() if words(one.name) != TEST_STUDENT]

    def named(self, typed: str) -> tuple[Student, ...]:
        """The student whom `typed` names, or the team whose folder it is. Raises UserError."""
        folder = self._by_folder.get(typed)
        if not folder and self.roster and (self.roster.find(typed) or not self._sent.find(typed)):
            return (self.roster.one(typed),)
        if not folder:
            ids = {one.id for one in self._sent.find(typed)}
            folder = self._by_folder[min(ids) if len(ids) == 1 else self._sent.one(typed).id]
        return tuple(self._match(folder) or [folder])

    def knows(self, typed: str) -> bool:
        return bool(self._sent.find(typed) or (self.roster and self.roster.find(typed)))

    def folders(self, typed: str, assignment: str) -> list[str]:
        """Those with the work of whomever `typed` names."""
        named, owners = set(self.named(typed)), self.owners(assignment).students
        return [folder for folder, its in owners.items() if named & {*its, self._by_folder[folder]}]

    def seen_by(self, roster: Roster) -> "Enrolment":
        """The same class and settings, with the students as another roster describes them."""
        view = Enrolment(roster, self.senders)
        view.teams = [{one for who in team for one in roster.find(who)} for team in self.teams]
        for (assignment, who), extensions in self._extensions.items():
            view._extensions |= {(assignment, one): extensions for one in roster.find(who)}
        return view

    def extensions(self, assignment: str, students: Iterable[Student]) -> list[Extension]:
        return [one for who in students for one in self._extensions.get((assignment, who), ())]

    def _in_settings(self, typed: str, key: str) -> tuple[Student, ...]:
        try:
            return self.named(typed)
        except UserError as error:
            if self.roster or self._sent.find(typed):
                raise UserError(f"In sumtrans.toml, {key}: {error}") from None
            self.unknown.append(
                f"In sumtrans.toml, {key}: {typed!r} fits nobody who has handed in work. "
                "Correct it, or name the class with `roster`."
            )
            return ()

    def owners(self, assignment: str) -> Owners:
        senders, found = self.senders.get(assignment, {}), Owners()
        has_teams = any(self._team(one.student(folder)) for folder, one in senders.items())
        holders = dict[Student, str]()
        for folder, sender in senders.items():
            who = sender.student(folder)
            students = self._match(who, loosely=not has_teams)
            if len(students) > 1 and not self._team(who):
                names = listed([one.id for one in students])
                found.problems.append(f"{folder} fits several students: {names}. {_SEVERAL}")
                found.unplaced.append(folder)
                students = []
            for one in (one for one in students if holders.setdefault(one, folder) != folder):
                both = f"Both {holders[one]} and {folder} are the work of {one.id}."
                found.problems.append(f"{both} Move one out of submitted/.")
            found.students[folder] = tuple(students)
            found.teams |= {folder} if self._team(who) else set()
        for folder, sender in senders.items():
            if sender.lms == "canvas" and self._is_group(sender, found.students[folder]):
                self._share(folder, holders, found)
        self._set_apart(senders, found)
        return found

    def _match(self, who: Student, loosely: bool = True) -> list[Student]:
        if not self.roster:
            return [self._by_folder[who.id]]
        if found := self._team(who) or self.roster.find(who):
            return found
        # Moodle's number may be a group's, so the name has to agree in part or be hidden.
        if who.values("moodle") and loosely and (numbered := self._numbers.get(who.lms_id)):
            agrees = {*words(numbered.name)} & {*words(who.name)} or not numbered.name
            return [numbered] if agrees else []
        return []

    def _team(self, who: Student) -> list[Student]:
        """The members of the Moodle group for which a submission is named."""
        team, numbered = self._groups.get(_as_folder(who.name), []), self._numbers.get(who.lms_id)
        # A column that was taken for the groups may name a marker, who is a student too.
        return [] if numbered and numbered not in team and numbered.name == who.name else team

    def _is_group(self, sender: Sender, students: tuple[Student, ...]) -> bool:
        """Canvas names a group's files for the group, and gives only the uploader's id."""
        name = unaccented("".join(words(sender.name)))
        if self.roster and students and students[0].name:
            own = [unaccented(word) for word in words(students[0].name)]
            return bool(name) and not any(word in name for word in own if len(word.encode()) > 1)
        return bool(re.search(r"\d|^(group|team)|(group|team)$", name))

    def _share(self, folder: str, holders: dict[Student, str], found: Owners) -> None:
        """Give a Canvas group's work to those of the uploader's team who have none of their own."""
        found.teams.add(folder)
        uploader = found.students[folder] or (self._by_folder[folder],)
        if len(teams := [team for team in self.teams if uploader[0] in team]) != 1:
            found.unplaced.append(folder)
            return
        others = [one for one in self.students if one in teams[0] and one not in holders]
        holders |= dict.fromkeys(others, folder)
        found.students[folder] += tuple(others)

    def _set_apart(self, senders: Senders, found: Owners) -> None:
        """Work that fits nobody is an outsider's, unless none fits, as under anonymous marking."""
        some_fit = any(found.students.values())
        for folder, sender in senders.items():
            if words(sender.name) == TEST_STUDENT:
                found.students[folder] = ()
                found.outside.add(folder)
            elif not found.students[folder] and folder not in found.unplaced:
                is_sure = sender.lms == "canvas" and any(s.values("canvas") for s in self.students)
                if is_sure or (some_fit and sender.lms != "canvas-anonymous"):
                    found.outside.add(folder)
                found.unplaced += [] if is_sure else [folder]


def _as_folder(group: str) -> str:
    """A group's name, less what Moodle changes when it names a folder: "&" becomes "amp;"."""
    name = re.sub(r"""(amp|lt|gt|quot|#0?39);|[&<>"`|':\\/*?]""", "", group)
    return " ".join(words(name))
