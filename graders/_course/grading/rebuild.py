"""The autograded notebook: the released one, filled in with a student's work and its verdicts.

The released notebook has no hidden test and no solution, so nothing made from this one can leak
them. A student's metadata only helps to place a cell: none of it is copied.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from urllib.parse import quote

from graders._catalogue import question_of
from graders._course.grading import stray_prose
from graders._course.grading.attachments import Attachment
from graders._course.model.headings import unedited
from graders._course.model.notebook import ENCLOSED, LEFT_EMPTY, roles
from graders._course.model.untrusted import PICTURE_BYTES, CellFilter, Json, cut, stream
from graders._course.store.tables import Release
from graders._judge.verdict import Verdict
from graders._runner.notebook import Cell, Notebook

MAX_ADDED_CELLS = 200
STRAY_CHARACTERS = 3000
MAX_ATTACHMENTS = 10

Answers = Mapping[str, str]  # each exercise's judged source
Placed = dict[int, list[Cell]]  # a student's cells, by slot


class Slot:
    """A cell of the released notebook."""

    def __init__(self, cell: Json) -> None:
        role = roles(cell)
        self.cell, self.source = cell, "".join(cell["source"])
        self.name: str = role.get("grade_id", "")
        self.solution, graded = bool(role.get("solution")), bool(role.get("grade"))
        self.is_written, self.is_test = graded and self.solution, graded and not self.solution
        self.is_code: bool = cell["cell_type"] == "code"

    def takes(self, cell: Cell, edited: bool, is_filled: bool) -> bool:
        """Whether a student's copy of this cell is shown in its place."""
        if self.is_written:
            return edited or bool(cell.attachments)
        is_free = self.is_code and not (self.is_test or is_filled)
        return is_free and cell.kind == "code" and (edited or not self.solution)


@dataclass(frozen=True)
class Rebuilt:
    notebook: Json
    blank: set[str]  # the answer cells that surely hold no answer
    absent: set[str]  # those that the notebook lacks, as an earlier release did
    notes: tuple[str, ...]

    def hold(self, question: str, verdict: Verdict | None) -> str:
        """Why a person must look before its mark is final, here or on Gradescope."""
        if question in self.absent:
            return "The notebook lacks this question: it may be from a release before it was added."
        return verdict.hold or verdict.message * (verdict.status == "unjudged") if verdict else ""


class Template:
    def __init__(self, notebook: Json, earlier: Release) -> None:
        """`earlier` has noted `notebook`, and every other release that students may have."""
        self.notebook, self.slots = notebook, [Slot(cell) for cell in notebook["cells"]]
        self._by_name = {slot.name: i for i, slot in enumerate(self.slots) if slot.name}
        self._by_id = {s.cell["id"]: i for i, s in enumerate(self.slots) if "id" in s.cell}
        self._by_source = defaultdict[str, list[int]](list)
        for i, slot in enumerate(self.slots):
            self._by_source[unedited(slot.source)].append(i)
        self.earlier, self._texts = earlier, {"", *earlier.texts}
        lines = {line.strip() for text in self._texts for line in text.splitlines()}
        exercises = {slot.name for slot in self.slots if slot.name and slot.solution}
        self._given = stray_prose.Given(lines, "\n".join(self._texts), exercises)

    def fill(
        self,
        notebook: Notebook,
        answers: Answers,
        verdicts: Mapping[str, Verdict],
        attached: Sequence[Attachment] = (),
    ) -> Rebuilt:
        """`attached` are the files in which a marker should look for a missing written answer."""
        own, added, found = self._place(notebook, answers)
        empty = {i: s.name for i, s in enumerate(self.slots) if s.solution and not own[i]}
        releases = self.earlier.answers
        absent = {i for i in empty.keys() - found if any(empty[i] not in r for r in releases)}
        written = {i for i in empty if self.slots[i].is_written}
        elsewhere = {i: self._elsewhere(i, own, added, attached) for i in written - absent}
        has_prose = self._has_stray_prose(own, added)
        unsure = {i for i, text in elsewhere.items() if text or has_prose or added[i]}
        for i, text in elsewhere.items():
            if text and not self.slots[i].is_code:
                own[i] = [Cell("markdown", text, None, None, [], {})]
        cells = list(self._cells(own, added, verdicts, cell_filter := CellFilter()))
        notes = tuple(_notes(attached if written else (), added, cell_filter))
        blank, lacking = ({empty[i] for i in s} for s in (empty.keys() - absent - unsure, absent))
        return Rebuilt(self.notebook | {"cells": cells}, blank, lacking, notes)

    def _has_stray_prose(self, own: Placed, added: Placed) -> bool:
        """An answer may hide in any prose of the student's, so then a marker has to look."""
        is_added = any(cell.kind != "code" for cells in added.values() for cell in cells)
        return is_added or any(len(own[i]) > 1 for i, s in enumerate(self.slots) if s.is_written)

    def _cells(
        self, own: Placed, added: Placed, verdicts: Mapping[str, Verdict], cell_filter: CellFilter
    ) -> Iterator[Json]:
        numbers = iter(range(1, MAX_ADDED_CELLS + 1))
        yield from map(_added, added[-1], numbers, repeat(cell_filter))
        for i, slot in enumerate(self.slots):
            if slot.is_test and (verdict := verdicts.get(question_of(slot.name))):
                yield slot.cell | {"outputs": [_verdict(verdict)]}
            else:
                yield slot.cell | (_content(own[i], slot.is_code, cell_filter) if own[i] else {})
            yield from map(_added, added[i], numbers, repeat(cell_filter))

    def _place(self, notebook: Notebook, answers: Answers) -> tuple[Placed, Placed, set[int]]:
        """By slot: the student's cells that fill it, those added after it, and the slots found."""
        own, added = defaultdict[int, list[Cell]](list), defaultdict[int, list[Cell]](list)
        judged = {self._by_name[n]: source for n, source in answers.items() if n in self._by_name}
        at, found, releases = -1, set(judged), self.earlier.answers
        for cell in notebook.cells:
            edited = unedited(cell.source) not in self._texts
            if answered := [i for i in judged if cell.kind == "code" and judged[i] == cell.source]:
                own |= {i: [cell] for i in answered}
                at = answered[-1]
            elif (slot := self._find(cell, at)) is not None:
                found.add(at := slot)
                if self.slots[at].takes(cell, edited, is_filled=at in judged or bool(own[at])):
                    own[at].append(cell)
                elif edited:
                    added[at].append(cell)
            elif cell.kind == "code" or not any(cell.grade_id in r for r in releases):
                added[at] += [cell] if edited or cell.attachments else []
        self._take_prose_below(own, added, found)
        return own, added, found

    def _take_prose_below(self, own: Placed, added: Placed, found: set[int]) -> None:
        """An empty written answer takes the prose below its cell, or where that cell was."""
        for i, slot in enumerate(self.slots):
            if slot.is_written and not slot.is_code and not own[i]:
                after = max((j for j in found if j <= i), default=-1)
                own[i] = [cell for cell in added[after] if cell.kind != "code"]
                added[after] = [cell for cell in added[after] if cell.kind == "code"]

    def _elsewhere(self, at: int, own: Placed, added: Placed, files: Sequence[Attachment]) -> str:
        """What might be the answer to the written question at `at`, the nearest text first."""
        texts = []
        for i in sorted({*own, *added}, key=lambda i: (abs(i - at), -i)):
            slot, near = self.slots[i], abs(i - at) <= 1
            if not slot.is_written:
                cells = own.get(i, ())
                texts += [stray_prose.words(c, self._given, near, slot.solution) for c in cells]
            texts += [stray_prose.words(cell, self._given, near) for cell in added.get(i, ())]
        prose = cut("\n\n".join(filter(None, texts)), STRAY_CHARACTERS)
        found = [prose and f"{LEFT_EMPTY}\n\n{prose}", _listing(files) if files else ""]
        return "\n\n".join(filter(None, found))

    def _find(self, cell: Cell, at: int) -> int | None:
        if cell.grade_id in self._by_name:
            return self._by_name[cell.grade_id]
        if same := self._by_source.get(unedited(cell.source)):
            return next((i for i in same if i > at), same[-1])
        return self._by_id.get(cell.id)


def _added(cell: Cell, number: int, cell_filter: CellFilter) -> Json:
    """A cell that a student added, without any role."""
    kind = "code" if cell.kind == "code" else "markdown"
    content = _content([cell], kind == "code", cell_filter)
    return {"id": f"added-{number}", "metadata": {}, "cell_type": kind} | content


def _notes(attached: Sequence[Attachment], added: Placed, cell_filter: CellFilter) -> Iterator[str]:
    if names := ", ".join(one.name for one in attached[:MAX_ATTACHMENTS]):
        yield f"A written answer was left empty, and may be in {names}."
    if sum(map(len, added.values())) > MAX_ADDED_CELLS:
        yield f"Only the first {MAX_ADDED_CELLS} added cells are shown for marking."
    if cell_filter.overflowed:
        yield f"Only the first {PICTURE_BYTES // 10**6} MB of pictures are shown."


def _listing(attached: Sequence[Attachment]) -> str:
    """The checksum keeps two students' answers.pdf apart, and shows when a file has changed."""
    lines = [ENCLOSED]
    for one in attached[:MAX_ATTACHMENTS]:
        picture = f"\n\n![]({quote(one.picture, errors='replace')})" if one.picture else ""
        lines.append(f"`{one.name}`{picture}")
    more = f"And {len(attached) - MAX_ATTACHMENTS} more. " * (len(attached) > MAX_ATTACHMENTS)
    checksum = hashlib.sha256("".join(sorted(one.checksum for one in attached)).encode())
    return "\n\n".join([*lines, f"{more}(Checksum {checksum.hexdigest()[:12]})"])


def _content(cells: Sequence[Cell], is_code: bool, cell_filter: CellFilter) -> Json:
    if not is_code:
        return cell_filter.markdown(cells)
    source = cut("\n\n".join(cell.source for cell in cells))
    return {"source": source, "outputs": cell_filter.outputs(cells[-1]), "execution_count": None}


def _verdict(verdict: Verdict) -> Json:
    """An output that nbgrader itself would score as the judge did."""
    text = f"{verdict.headline}\n{verdict.message}"
    if verdict.status == "passed":
        return stream(text)
    return {"output_type": "error", "ename": "CheckFailed", "evalue": "", "traceback": [text]}
