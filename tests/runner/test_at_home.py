"""On a learner's machine, a check changes nothing outside its copy of the folder."""

import sqlite3
from contextlib import closing

import pytest
import torch

from graders._runner import files
from graders._runner.examiner import Examiner
from graders._runner.start import start_sandbox
from graders._sandbox import sandbox
from graders._sandbox.outside_files import stamp
from graders._sandbox.sandbox import Limits
from tests.runner.toy import RIGHT, Toy, notebook, returning

pytestmark = pytest.mark.slow
CHECK, K = "check(f)", returning("k")
IMPORTS = "import logging, os, pathlib, shutil, sqlite3, subprocess, sys, time, numpy, safetensors"
CHANGES = [
    "torch.save({}, out + '/state.pt')",
    "torch.save({}, pathlib.Path(out, 'new.pt'))",
    "safetensors.torch.save_file({}, out + '/state.pt')",
    "torch.jit.script(torch.nn.ReLU()).save(out + '/state.pt')",
    "torch.jit.script(torch.nn.ReLU()).save(f=out + '/state.pt')",
    "import torch.package; torch.package.PackageExporter(out + '/state.pt').close()",
    "import pandas; pandas.DataFrame({'a': [1]}).to_parquet(out + '/state.pt')",
    "import tokenizers as t; t.Tokenizer(t.models.BPE()).save(path=out + '/log.txt')",
    "numpy.save(out + '/new', [0])",
    "open(out + '/log.txt', 'w')",
    "open(file=out + '/log.txt', mode='w')",
    "print('again', file=open(out + '/log.txt', 'a'), flush=True)",
    "pathlib.Path(out, 'log.txt').write_text('')",
    "logging.FileHandler(out + '/log.txt', 'w')",
    "os.open(out + '/log.txt', os.O_RDWR | os.O_TRUNC)",
    "os.chdir(out) or open('log.txt', 'w')",
    "os.remove(out + '/log.txt')",
    "os.replace(out + '/log.txt', 'mine')",
    "os.chmod(out + '/log.txt', 0)",
    "os.utime(out + '/log.txt', (0, 0))",
    "os.mkdir(out + '/new')",
    "shutil.rmtree(out)",
    "shutil.copy2(out + '/log.txt', out + '/state.pt')",
    "sqlite3.connect(out + '/runs.db', isolation_level=None).execute('delete from t')",
    "sqlite3.connect(f'file:{out}/runs.db', uri=True).execute('drop table t')",
    "subprocess.run([sys.executable, '-c', f'import os; os.remove({out!r} + \"/log.txt\")'])",
]
READS = [
    "torch.load(out + '/state.pt')['k']",
    "len(open(out + '/log.txt').read())",
    "3 * os.path.exists(out + '/log.txt')",
    "sqlite3.connect(out + '/runs.db').execute('select k from t').fetchone()[0]",
    "len(os.listdir(out))",
]


@pytest.fixture(scope="module", params=[True, False], ids=["contained", "as on Windows"])
def examiner(request):
    if request.param and not sandbox.FORKS:
        pytest.skip("only Linux forks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sandbox, "FORKS", request.param)
        with start_sandbox(Limits(seconds=5), at_home=True) as box:
            yield Examiner(box, Toy())


@pytest.fixture
def out(tmp_path):
    """The learner's files elsewhere, which must come through each test unchanged."""
    (out := tmp_path / "elsewhere").mkdir()
    torch.save({"k": 3}, out / "state.pt")
    (out / "log.txt").write_text("abc")
    with closing(sqlite3.connect(out / "runs.db", isolation_level=None)) as db:
        db.execute("create table t as select 3 as k")
    before = {path: stamp(path) for path in (out, *out.iterdir())}
    yield out
    assert {path: stamp(path) for path in (out, *out.iterdir())} == before


def verdict(examiner, out, *cells, **options):
    return examiner.judge(notebook(f"{IMPORTS}\nout = {str(out)!r}", *cells, CHECK), **options)[0]


@pytest.mark.parametrize("change", CHANGES)
def test_a_line_that_the_answer_needs_changes_nothing(examiner, out, change):
    cell = f"try:\n    k = 3\n    {change}\nexcept OSError:\n    pass"
    found = verdict(examiner, out, cell, K)
    assert found.status == "passed", found.message


def test_a_checkpoint_outlives_a_stopped_loop_and_the_answer_reads_it(examiner, out):
    training = "state = {}\nwhile not time.sleep(60):\n    state['k'] = 3"
    cell = f"{training}\ntorch.save(state, out + '/state.pt')"
    assert verdict(examiner, out, cell, returning(READS[0])).status == "passed"


def test_an_answer_reads_back_what_it_wrote(examiner, out):
    save = "torch.save(5, out + '/state.pt')"
    found = verdict(examiner, out, returning(f"{save} or torch.load(out + '/state.pt') - 2"))
    assert found.status == "passed", found.message


@pytest.mark.parametrize("expression", READS)
def test_a_read_works_and_is_noted(examiner, out, expression):
    reads = []
    assert verdict(examiner, out, returning(expression), reads=reads).status == "passed"
    assert [path for run in reads for path in run if path.startswith(str(out))]


def test_files_past_the_limit_for_copies_can_be_read_and_not_changed(examiner, out, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 0)
    cells = ["k = open('log.txt', 'w').close() or 0", returning("k + len(open('log.txt').read())")]
    assert verdict(examiner, out, *cells, folder=out).status == "passed"


def test_without_containment_no_experiment_runs(examiner, out):
    cells = ["setattr(torch, 'ran', 1)", returning("3 - vars(torch).pop('ran', 0)")]
    is_contained = examiner._sandbox.forks
    assert verdict(examiner, out, *cells).status == ("failed" if is_contained else "passed")


def test_a_slow_experiment_is_waited_for_once(examiner, out):
    for _ in range(2):
        reads = []
        assert verdict(examiner, out, "time.sleep(61)", RIGHT, reads=reads).status == "passed"
    assert len(reads) == 1
