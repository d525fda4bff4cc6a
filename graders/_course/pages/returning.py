"""The feedback as a zip that Canvas or Moodle hands back to each student."""

import re
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from graders._course.lms.archive import MB, zipped
from graders._course.model.results import Result
from graders._course.model.students import Sender, safe_name
from graders._course.pages import feedback_notebook, student_page
from graders._course.store import Course
from sumtrans import UserError

_STEPS = {
    "canvas": 'In Canvas, open the assignment and choose "Re-Upload Submissions".',
    "moodle": 'In Moodle, turn on "Feedback files" in the assignment\'s settings, and choose '
    '"Upload multiple feedback files in a zip".',
    "folders": "It has a folder for each student.",
}
_ENTRY_BYTES = 1000  # more than a zip needs for one file's two headers


def write(
    course: Course, results: Sequence[Result], path: Path, max_mb: float | None = None
) -> list[str]:
    """Zip the pages, which must be up to date, and say what was done.

    Past `max_mb`, the zip goes on in NAME-2.zip and so on.
    """
    kinds = [result.sender.lms.removesuffix("-anonymous") for result in results]
    lms = max(("canvas", "moodle"), key=kinds.count) if set(kinds) - {"folders"} else "folders"
    path.parent.mkdir(parents=True, exist_ok=True)
    sent, lines = list[Result](), list[str]()
    with tempfile.TemporaryDirectory(prefix=".feedback-", dir=path.parent) as scratch:
        parts = [Path(scratch, path.name)]
        for result in results:
            try:
                name, data = _entry(course, result, lms)
            except UserError as why:
                lines.append(f"{result.student} is left out: {why}")
                continue
            room = max_mb * MB - _ENTRY_BYTES - len(data) if max_mb else None
            if sent and room is not None and parts[-1].stat().st_size > room:
                parts.append(parts[0].with_stem(f"{path.stem}-{len(parts) + 1}"))
            with zipfile.ZipFile(parts[-1], "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(name, data)
            sent.append(result)
        if not sent:
            raise UserError("\n".join(["There is no feedback to hand back.", *lines[:5]]))
        written = [part.replace(path.with_name(part.name)) for part in parts]
    if waiting := sum(result.pending for result in sent):
        lines.append(f"Unmarked or held, so their feedback is not final: {waiting}.")
    files = ", ".join(f"{part} ({part.stat().st_size / MB:.1f} MB)" for part in written)
    return [f"Feedback for {len(sent)} of {len(results)} is in {files}.", _STEPS[lms], *lines]


def _entry(course: Course, result: Result, lms: str) -> tuple[str, bytes]:
    """Its name in the zip, and its content. Raises UserError if the LMS takes no file for it."""
    sender, file = result.sender, f"{result.assignment}-feedback.html"
    if result.ungraded:
        raise UserError("the work is not graded yet.")
    if not sender.lms.startswith(lms):
        raise UserError(f"the work did not come from {lms.title()}. Send their page yourself.")
    page = student_page.path_of(course, result)
    if lms == "folders":
        return f"{result.student}/{file}", page.read_bytes()
    if lms == "moodle":
        return f"{_moodle_folder(sender)}/{file}", page.read_bytes()
    # Canvas shows the file under the name of the upload that it answers, so it has to be that kind.
    uploads = sorted(sender.uploads.items(), reverse=True)
    for upload, name in uploads:
        if ".ipynb" in name.casefold() or not name:
            return _canvas_name(sender, upload, "ipynb"), feedback_notebook.notebook(course, result)
    for upload, name in uploads:
        if name.casefold().endswith(".zip"):
            return _canvas_name(sender, upload, "zip"), zipped({file: page.read_bytes()})
    raise UserError("they uploaded no notebook or zip to answer. Send their page yourself.")


def _moodle_folder(sender: Sender) -> str:
    """Moodle splits it at underscores. The last one is needed before 4.1, and allowed since."""
    if not sender.lms_id:
        raise UserError("Moodle takes no files for its default group. Send their page yourself.")
    return f"{safe_name(sender.name).replace('_', ' ')}_{sender.lms_id}_assignsubmission_file_"


def _canvas_name(sender: Sender, upload: int, extension: str) -> str:
    """Canvas takes the first two numbers between underscores as the user's and the upload's."""
    letters = re.sub(r"[\W\d_]", "", sender.name)
    name = "anon" if sender.lms == "canvas-anonymous" else letters.title() or "Student"
    return f"{name}_{sender.lms_id}_{upload}_feedback.{extension}"
