import gc
import json
import os
import tempfile
from pathlib import Path

import pytest

import sumtrans

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"

# For the kernels and commands that tests start too. Each worker has one core, and a thread that
# waits for a second one spins.
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
_CACHE = tempfile.TemporaryDirectory(prefix="sumtrans-cache-")
os.environ["SUMTRANS_CACHE"] = _CACHE.name


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the slow tests too.")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays to the end, so the garbage collector need never search it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # as the `sumtrans` command does
        gc.enable()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def reference_file(name):
    if not (REFERENCE / name).exists():
        pytest.skip(f"../shared/reference/{name} has no licence to ship, and is not here")
    return REFERENCE / name


@pytest.fixture(scope="session")
def published_path():
    return reference_file("published_sum_model.pt")


@pytest.fixture(scope="session")
def published(published_path):
    return sumtrans.load_model(published_path)


@pytest.fixture(scope="session")
def expected():
    return json.loads(reference_file("expected.json").read_text())


@pytest.fixture(scope="session")
def model():
    return sumtrans.load_model()


@pytest.fixture(scope="session")
def gpt2_downloaded():
    """Grading downloads nothing, so lesson 16's circuit is unjudged without this."""
    from sumtrans.gpt2 import load_gpt2

    load_gpt2(process=False)


@pytest.fixture(scope="session")
def toks():
    return sumtrans.SumDataset(1000).toks
