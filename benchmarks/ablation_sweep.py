"""`ablation_sweep` against a plain loop of `run_with_hooks`, and its memory at 10 times the batch.

python benchmarks/ablation_sweep.py [--model M] [--threads N] [--repeats N]

Exits with 1 if layer 0 in write mode is less than five times faster, if any result differs from the
loop's by 1e-3, or if ten times the batch takes three times the memory. Needs Linux or macOS.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import median

import torch
from memory import extra_megabytes
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from sumtrans import SumDataset, load_model
from sumtrans._types import Mode
from sumtrans.ablation import ablation_sweep
from sumtrans.predictions import digit_losses

SUMS = 1000
LEAST_SPEED_UP = 5
TOLERANCE = 1e-3
MOST_GROWTH = 3
HOOKS: dict[Mode, str] = {"write": "z", "read": "qkv"}


@torch.no_grad()
def plain_sweep(model: TransformerBridge, toks: Tensor, layer: int, mode: Mode) -> Tensor:
    """One clean pass, then one hooked pass for each head and position, which edits in place."""

    def ablate(activation: Tensor, hook: object, head: int, pos: int) -> Tensor:
        activation[:, pos, head] = activation[:, pos, head].mean(0)
        return activation

    clean = digit_losses(model(toks), toks).mean(0)
    sweep = torch.empty(model.cfg.n_heads, toks.shape[1], len(clean))
    for head, pos in product(*map(range, sweep.shape[:2])):
        edit = partial(ablate, head=head, pos=pos)
        hooks = [(f"blocks.{layer}.attn.hook_{name}", edit) for name in HOOKS[mode]]
        logits = model.run_with_hooks(toks, fwd_hooks=hooks)
        sweep[head, pos] = digit_losses(logits, toks).mean(0) - clean
    return sweep


def timed(job: Callable[[], Tensor]) -> tuple[float, Tensor]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    torch.set_num_threads(1)  # a fork is safe only until torch starts its threads
    model = load_model(options.model)
    many = SumDataset(10 * SUMS, (model.cfg.n_ctx - 2) // 3).toks
    toks = many[:SUMS]
    cases = list(product(range(model.cfg.n_layers), HOOKS))
    memory = {
        case: [extra_megabytes(ablation_sweep, model, t, *case) for t in (toks, many)]
        for case in cases
    }

    torch.set_num_threads(options.threads)
    print(f"{SUMS} sums, {options.threads} threads, median of {options.repeats} alternating runs\n")
    print(f"| layer | mode | plain loop | ablation_sweep | speed-up | largest difference "
          f"| extra memory | at {10 * SUMS} sums |\n" + "|---" * 8 + "|")  # fmt: skip
    passed = True
    for layer, mode in cases:
        jobs = [partial(sweep, model, toks, layer, mode) for sweep in (plain_sweep, ablation_sweep)]
        runs = [[timed(job) for job in jobs] for _ in range(options.repeats)]
        plain, fast = (median(run[i][0] for run in runs) for i in range(2))
        difference = (runs[0][0][1] - runs[0][1][1]).abs().max()
        small, large = memory[layer, mode]
        passed &= bool(difference < TOLERANCE) and large < MOST_GROWTH * small
        passed &= (layer, mode) != (0, "write") or plain / fast >= LEAST_SPEED_UP
        print(
            f"| {layer} | {mode} | {plain:.2f} s | {fast:.3f} s | {plain / fast:.1f}x "
            f"| {difference:.0e} | {small:.0f} MB | {large:.0f} MB |"
        )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
