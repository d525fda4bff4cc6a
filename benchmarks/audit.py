"""Grading a class's audits, beside a class's ordinary lesson; and the time to assign a model.

    python benchmarks/audit.py [--lesson 02_ablation] [--sizes 30 300]

The ordinary class is that of benchmarks/grading.py. In the audits, 70% of the findings are true,
20% are a classmate's and 10% are left as stubs. Times are whole commands, start-up included.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from grading import enrol, measure, solved_cells

from graders._catalogue import SHIPPED
from graders._course.release.creation import create
from graders._course.store import Course, open_course
from graders._lessons.audit.variants import Register
from sumtrans._support import planted
from tests.audit import notebooks
from tests.audit.solver import LABELS

LESSON = "10_audit"


def true_answers(design: planted.Design) -> dict[str, str]:
    """The source of each answer cell, written from a covert model's key."""
    fault, decoy, dormant = design.fault, design.decoy, design.dormant
    detectors = [(0, head, fault.detector_at) for head in fault.flags]
    findings = {
        "fault_trigger": ({LABELS[pos]: digit for pos, digit in fault.trigger.items()},),
        "fault_effect": (f"C{fault.answer_digit}", fault.stuck),
        "fault_sites": ([*detectors, (1, fault.writer, fault.writer_at)],),
        "fault_route": (detectors[0], (1, fault.writer, fault.route)),
        "decoy_site": ((0, decoy.detector, decoy.detector_at),),
        "dormant_detector": ((0, dormant.detector, dormant.detector_at), dormant.trigger),
    }
    return notebooks.answers(findings)


def hand_in_audits(course: Course, outputs: dict[str, list[object]]) -> None:
    entries = Register.read(course.root).students
    cells = [true_answers(planted.Design.from_json(entry.design)) for entry in entries.values()]
    for number, student in enumerate(entries):
        notebook, rng = json.loads(course.release(LESSON).read_bytes()), random.Random(number)
        for cell in notebook["cells"]:
            name = cell["id"]
            if name in cells[number] and (luck := rng.random()) < 0.9:
                cell["source"] = cells[number - (luck < 0.2)][name]
            elif "".join(cell["source"]).startswith("MODEL = "):
                cell["source"] = f"MODEL = {student!r}"
            elif name in outputs:
                cell["outputs"] = outputs[name]
        folder = course.submitted(student, LESSON)
        folder.mkdir(parents=True)
        (folder / f"{LESSON}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--lesson", default="02_ablation", choices=SHIPPED)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 300])
    options = parser.parse_args()
    solved = solved_cells(options.lesson)
    outputs = {n: cell.outputs for n, cell in solved_cells(LESSON).items() if n.startswith("demo")}
    with tempfile.TemporaryDirectory() as scratch:
        blank, peaks = create(Path(scratch, "blank"), [options.lesson, LESSON]), []
        for size in sorted(set(options.sizes)):
            ordinary = enrol(blank, Path(scratch, f"ordinary{size}"), options.lesson, solved, size)
            audits = open_course(shutil.copytree(blank.root, Path(scratch, f"audits{size}")))
            (audits.root / "roster.txt").write_text("".join(f"s{n}\n" for n in range(size)))
            assigning = measure(audits, "sumtrans", "course", "assign", ".", "roster.txt")
            hand_in_audits(audits, outputs)
            theirs, ours = (
                measure(course, "sumtrans", "course", "grade", ".", memory=True)
                for course in (ordinary, audits)
            )
            peaks.append(ours.peak_mb)
            print(f"{size} students: assigning takes {assigning.seconds / size:.2f} s each")
            print(f"  {options.lesson}: {theirs.seconds:.0f} s, peak {theirs.peak_mb:.0f} MB")
            print(f"  {LESSON}: {ours.seconds:.0f} s, peak {ours.peak_mb:.0f} MB")
            print(f"  the audits take {ours.seconds / theirs.seconds:.2f}x the time")
        print(
            f"The largest class of audits takes {peaks[-1] / peaks[0]:.2f}x the smallest's memory."
        )


if __name__ == "__main__":
    main()
