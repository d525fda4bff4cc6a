"""Peak memory of the jobs that run many sums, each beside a tenth of its size.

python benchmarks/memory.py [--model M]

Exits with 1 if `collect_activations` on 30,000 sums takes the process past 1 GB, or if ten times
the sums raise the peak of `verify` by more than 5%. Needs Linux or macOS.
"""

import argparse
import multiprocessing
import resource
import sys
from collections.abc import Callable

import torch

from sumtrans import SumDataset, _verify, _weights, load_model
from sumtrans.probes import collect_activations

MOST_MEGABYTES = 1000
MOST_GROWTH = 1.05


def peak_megabytes() -> float:
    """The most resident memory that this process has had."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def extra_megabytes(job: Callable[..., object], *arguments: object) -> float:
    """How far a job raises the peak of a fresh fork. Torch must not have started its threads."""

    def measure() -> None:
        before = peak_megabytes()
        job(*arguments)
        extra.value = peak_megabytes() - before

    context = multiprocessing.get_context("fork")
    extra = context.Value("d", torch.nan)
    process = context.Process(target=measure)
    process.start()
    process.join()
    return extra.value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    source = parser.parse_args().model

    torch.set_num_threads(1)
    model, weights = load_model(source), _weights.read(_weights.locate(source))
    arch = _weights.architecture(weights)

    def collect(size: int) -> None:
        toks = SumDataset(size, arch.num_digits).toks
        collect_activations(model, toks, 0, range(arch.n_heads), arch.n_ctx - 2)

    def verify_in_order(size: int) -> None:
        any(sum(tally.sums) >= size for tally in _verify.verify(weights))

    def verify_sample(size: int) -> None:
        all(_verify.verify(weights, sample=size))

    loaded = peak_megabytes()
    print(f"The process holds {loaded:.0f} MB with the model loaded. Peaks include that.\n")
    print("| job | sums | peak | peak at a tenth of the sums | ratio |\n" + "|---" * 5 + "|")

    def row(name: str, job: Callable[[int], None], size: int) -> tuple[float, float]:
        large, small = (loaded + extra_megabytes(job, sums) for sums in (size, size // 10))
        print(f"| {name} | {size:,} | {large:.0f} MB | {small:.0f} MB | {large / small:.2f} |")
        return large, large / small

    peak, _ = row("`collect_activations`", collect, 30_000)
    _, in_order = row("`verify`, its first sums", verify_in_order, 1_000_000)
    _, sampled = row("`verify --sample`", verify_sample, 500_000)
    flat = in_order <= MOST_GROWTH and sampled <= MOST_GROWTH
    return int(not (peak < MOST_MEGABYTES and flat))


if __name__ == "__main__":
    sys.exit(main())
