"""What the marking page asks of its server. A call takes and returns JSON."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from pydantic import BaseModel

from graders._course import store
from graders._course.marking import rubric, selection
from graders._course.marking.answers import Asked, ShownAnswer
from graders._course.marking.queue import MarkingQueue
from graders._course.marking.rubric import Draft, Rubric
from graders._course.model.marks import number
from graders._course.model.untrusted import Json
from sumtrans import UserError


class Change(BaseModel):
    assignment: str
    question: str
    student: str
    # What the marker saw:
    answer: str
    points: float
    version: int
    doubt: str
    # What they made of it. Unless they scored it, the mark is put back to `version` but for words.
    decision: Draft
    scored: bool
    marker: str
    tab: str
    step: int  # grows with each change in that tab


class Api:
    def __init__(self, course: store.Course, assignment: str | None, named: Sequence[str]) -> None:
        self.course, self._assignment, self._named = course, assignment, named
        self._name = cache(lambda a, student: store.read_sender(course.submitted(student, a)).name)

    def questions(self, request: Json) -> Json:
        """The questions that need a marker now, each with the groups of answers that wait.

        A `thorough` call first looks at all that was handed in, and counts what waits anywhere.
        """
        self.course = store.open_course(self.course.root)  # its settings may have changed
        left, names = None, self.course.handed_in(self._assignment)
        if request.get("thorough"):
            results = [one for name in names for one in store.results(self.course, name)]
            left = {
                "answers": sum(mark.pending for one in results for mark in one.marks.values()),
                "ungraded": sum(one.ungraded for one in results),
            }
        listed = [
            {"assignment": one.assignment, "question": one.question, "waiting": one.waiting()}
            for one in selection.queues(self.course, names, self._named)
            if one.marks
        ]
        return {"questions": listed, "left": left}

    def sync(self, request: Json) -> Json:
        """Store the changes, and say why any was refused and how the open question stands."""
        changes = [Change.model_validate(change) for change in request["changes"]]
        reply: Json = {"refusals": [], "view": None, "trouble": ""}
        with self.course.gradebook() as book:
            queue = cache(lambda a, question: MarkingQueue(self.course, book[a], question))
            for change in changes:
                try:
                    refusal = _apply(queue(change.assignment, change.question), change)
                except UserError as error:
                    refusal = {"reason": str(error).rstrip(".")}
                reply["refusals"].append(refusal)
            try:
                if request.get("question"):
                    reply["view"] = self._view(queue(request["assignment"], request["question"]))
            except (UserError, OSError) as error:
                reply["trouble"] = str(error)
        return reply

    def rubric(self, request: Json) -> Json:
        with self._queue(request) as queue:
            if queue.version != request["version"]:
                raise UserError("The rubric or the points have changed meanwhile. Open it again.")
            if not queue.points:
                raise UserError("This question is worth no points.")
            items = [item | {"id": item["id"] or secrets.token_hex(8)} for item in request["items"]]
            fields = {"out_of": queue.points, "items": items, "figure": queue.rubric.figure}
            return {"rescored": queue.change_rubric(Rubric.model_validate(fields))}

    def answers(self, request: Json) -> Json:
        """By student, the HTML of each answer whose digest is still the one asked for."""
        with self._queue(request) as queue:
            wanted = (s for s, m in queue.marks.items() if m.answer == request["digests"].get(s))
            return {student: _html(queue.asked, student) for student in wanted}

    def figure(self, request: Json) -> Json:
        place = self.course, request["assignment"], request["question"]
        answer = ShownAnswer(Asked(*place), request["student"])
        figures, first = answer.figures(rubric.of_question(*place).figure)
        index = request["index"] if request["index"] in range(len(figures)) else first
        return {"html": figures[index] if figures else "", "index": index, "count": len(figures)}

    def history(self, request: Json) -> list[Json]:
        with self._queue(request) as queue:
            given = queue.history(request["student"])
        return [
            {"score": d.score, "by": d.marker, "at": d.time and d.time.timestamp()} for d in given
        ]

    @contextmanager
    def _queue(self, request: Json) -> Iterator[MarkingQueue]:
        with self.course.gradebook() as book:
            yield MarkingQueue(self.course, book[request["assignment"]], request["question"])

    def _view(self, queue: MarkingQueue) -> Json:
        return {
            "assignment": queue.assignment,
            "question": queue.question,
            "text": queue.asked.prompt,
            "model_answer": queue.asked.model_answer,
            "points": queue.points,
            "version": queue.version,
            "items": [
                {"id": item.key, "text": item.text, "lose": queue.rubric.cost(item, queue.points)}
                for item in queue.rubric.items
            ],
            "notice": queue.notice,
            "rows": [self._row(queue, *each) for each in queue.groups().items()],
        }

    def _row(self, queue: MarkingQueue, student: str, group: int) -> Json:
        mark = queue.marks[student]
        return {
            "student": student,
            "number": queue.numbers[student],
            "name": self._name(queue.assignment, student),
            "group": group,
            "answer": mark.answer,
            "version": mark.version,
            "decision": Draft.of(mark.decision).model_dump(),
            "automatic": mark.auto,
            "waiting": mark.pending,
            "doubt": queue.asked.unnamed(student, " ".join(mark.holds)),
        }


def _html(asked: Asked, student: str) -> str:
    try:
        return ShownAnswer(asked, student).html()
    except (UserError, OSError):
        return '<p class="aside">Its graded notebook cannot be read. Grade again.</p>'


def _apply(queue: MarkingQueue, change: Change) -> Json | None:
    """Why the change is refused; None if it is stored, now or before."""
    student, origin = change.student, f"{change.tab}/{change.step}"
    if (mark := queue.marks.get(student)) is None:
        raise UserError("the work is waiting to be graded again")
    tab, _, step = mark.decision.origin.partition("/")
    if tab == change.tab and int(step) >= change.step:
        return None
    if mark.answer != change.answer:
        raise UserError("the student has handed in another answer")
    if change.decision.score is not None and change.points != queue.points:
        raise UserError(f"the question is now worth {number(queue.points)}")
    if mark.version != change.version and tab != change.tab:
        theirs = mark.decision
        score = "no score" if theirs.score is None else number(theirs.score)
        comment = f", “{theirs.comment[:300]}”" if theirs.comment else ""
        reason = f"{theirs.marker or 'someone else'} has meanwhile given it {score}{comment}"
        return {"reason": reason, "version": mark.version}
    if change.scored:
        hold = queue.asked.unnamed(student, mark.basis.hold)
        if mark.basis.hold in mark.holds and hold not in change.doubt:
            raise UserError(f"it has been graded again. {hold}")
        queue.give(student, change.decision, change.marker, origin)
        return None
    if mark.version != change.version:
        queue.restore(student, change.version, origin)
    if change.decision.words != queue.marks[student].decision.comment:
        queue.comment(student, change.decision, change.marker, origin)
    return None
