"""Set up .venv on first use, then run the course.

python run.py            open the first lesson
python run.py test       run the quick tests, or with --slow all; further arguments go to pytest
python run.py ARGS...    run `sumtrans ARGS...`
"""

import hashlib
import os
import platform
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
# Whole files, in their own order, so that a worker sets up each folder's fixtures once.
IN_PARALLEL = [
    "--numprocesses=auto",
    "--maxprocesses=4",
    "--dist=loadfile",
    "--no-loadscope-reorder",
]
NOTICES = {
    "linux": (
        "On Linux, PyTorch brings about 3 GB of CUDA packages, which the course does not use.\n"
        "To do without them, press Ctrl-C and run:\n"
        "    PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu python run.py"
    ),
    "win32": (
        "Some of its paths are long. If the install stops at a file that it cannot find,\n"
        "move this folder to a short path, such as C:\\sumtrans, or turn on long paths."
    ),
}


def system_without_torch() -> str:
    """This system's name, if the pinned PyTorch has no wheel for it."""
    target = sysconfig.get_platform()
    if target == "win-arm64":
        return "Windows on ARM"
    if target.startswith("macosx"):
        if platform.machine() != "arm64":
            return "Intel Macs, or an Intel Python on Apple silicon"
        if int(platform.mac_ver()[0].split(".")[0]) < 14:
            return "macOS 13 or older"
    return ""


def set_up(extras: str) -> None:
    """Install the project, unless that was done for this folder and these requirements."""
    requirements = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    wanted = hashlib.sha256(requirements + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / f"installed{extras}.txt"
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    if system := system_without_torch():
        sys.exit(f"PyTorch has no build for {system}. Use Colab: docs/learners.md says how.")
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    print(NOTICES.get(sys.platform, ""), file=sys.stderr)
    install = [str(SCRIPTS / "python"), "-m", "pip", "install", "--disable-pip-version-check"]
    for command in (
        [sys.executable, "-m", "venv", str(VENV)],
        [*install, "--constraint", "constraints.txt", "--editable", f".{extras}"],
    ):
        if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
            sys.exit("The set-up failed; the lines above say why. Run this again to go on.")
    stamp.write_text(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file runs before pip can say so)
        sys.exit(f"sumtrans needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"]
    set_up("[dev]" if testing else "")
    if testing:
        os.chdir(ROOT)
        command = [str(SCRIPTS / "python"), "-m", "pytest", *IN_PARALLEL, *arguments[1:]]
    else:
        command = [str(SCRIPTS / "sumtrans"), *(arguments or ["start"])]
    # As in an activated environment, so that nbgrader finds the programs that it starts.
    os.environ["PATH"] = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
    if os.name == "posix":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the command's to answer
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
