"""Which pairs of answers are too alike to be chance. docs/copies.md has the outline.

Right answers are alike by nature, so a likeness counts only as far as the rest of the class lacks
it. Those who share nearly all of a work are left out of "the rest": else a solution pasted by half
the class would pass for common knowledge.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from graders._course.copies.features import Features

Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]
Pairs = dict[tuple[int, int], float]  # by the rows of two works, the lower first: how strongly

PROSE_ALIKE = 0.4  # the share of the shorter answer's word pairs that the other has too
PROSE_RARE_PAIRS = 25  # a run of about 14 words
PROSE_TWIN_PAIRS = 50
CODE_ALIKE = 0.9  # Dice's coefficient
CODE_TWIN_SHARE = 0.8  # of the exercises that both answered
CODE_FREE_NODES, CODE_NODES_PER_BIT = 20, 10
CODE_MARGIN_BITS, CODE_LEAST_BITS = 7, 14

_COLUMNS = 4096  # features in memory at once


def prose_pairs(answers: Sequence[Features]) -> Pairs:
    """The pairs among the answers to one question, each with its count of rare word pairs."""
    shared, sizes = _overlaps(answers)
    alike = shared >= np.maximum(PROSE_ALIKE * np.minimum.outer(sizes, sizes), PROSE_RARE_PAIRS)
    if not alike.any():
        return {}
    others = 1 - (alike & (shared >= PROSE_TWIN_PAIRS)) - np.eye(len(answers), dtype=np.float32)
    rare = np.zeros_like(shared)
    for block in _blocks(answers):
        rare += (block * (others @ block <= 2 + len(answers) / 50)) @ block.T
    rare = np.maximum(rare, rare.T)
    return {(i, j): float(rare[i, j]) for i, j in _pairs(alike & (rare >= PROSE_RARE_PAIRS))}


def code_pairs(
    exercises: Mapping[str, Sequence[Features]], students: int
) -> dict[tuple[int, int], dict[str, float]]:
    """The pairs of whole works, each with the bits of evidence from every exercise that matches.

    The first `students` rows are students', and the rest are solutions.
    """
    if not exercises:
        return {}
    overlaps = {name: _overlaps(answers) for name, answers in exercises.items()}
    alike = {
        name: (shared > 0) & (2 * shared >= CODE_ALIKE * np.add.outer(sizes, sizes))
        for name, (shared, sizes) in overlaps.items()
    }
    matched = np.sum(list(alike.values()), axis=0)
    answered = np.sum([np.outer(sizes, sizes) > 0 for _, sizes in overlaps.values()], axis=0)
    others = (matched < CODE_TWIN_SHARE * answered) & ~np.eye(len(matched), dtype=bool)
    bits = {name: _bits(*overlaps[name], alike[name], others) for name in exercises}
    # Some few of many exercises match more easily than all of a few.
    counts = range(len(exercises) + 1)
    choices = np.log2([[max(math.comb(n, k), 1) for k in counts] for n in counts])
    total = np.sum(list(bits.values()), axis=0) - choices[answered, matched]
    # The more pairs are compared, the less a coincidence in one of them means.
    comparisons = np.full(len(total), float(students))
    comparisons[:students] = students * (students - 1) / 2
    needed = np.maximum(np.log2(np.maximum(comparisons, 1)) + CODE_MARGIN_BITS, CODE_LEAST_BITS)
    return {
        (i, j): {name: float(bits[name][i, j]) for name in exercises if alike[name][i, j]}
        for i, j in _pairs(total >= needed)
    }


def _bits(shared: Matrix, sizes: Matrix, alike: Mask, others: Mask) -> Matrix:
    """-log2 of the share of the others who wrote this exercise that way.

    If none did, a small class says little of how rare it is, and its length speaks for it.
    """
    witnesses = (others & (sizes > 0)).sum(1, keepdims=True)
    # The partner is among the others, unless they are twins.
    same = (others & alike).sum(1, keepdims=True) - (others & alike)
    by_class = np.log2((witnesses - (others & alike) + 1) / (same + 1))
    by_length = np.where(same == 0, (shared - CODE_FREE_NODES) / CODE_NODES_PER_BIT, 0)
    bits = np.maximum(by_class, by_length) * alike
    return np.minimum(bits, bits.T)


def _overlaps(answers: Sequence[Features]) -> tuple[Matrix, Matrix]:
    """How many features each two answers share (0 on the diagonal), and how many each has."""
    shared = np.zeros((len(answers), len(answers)), np.float32)
    for block in _blocks(answers):
        shared += block @ block.T
    np.fill_diagonal(shared, 0)
    return shared, np.array([len(answer) for answer in answers], np.float32)


def _blocks(answers: Sequence[Features]) -> Iterator[Matrix]:
    """The [answer, feature] table of ones and zeros, for the features that occur twice or more."""
    holders = defaultdict[Hashable, list[int]](list)
    for row, answer in enumerate(answers):
        for feature in answer:
            holders[feature].append(row)
    columns = [rows for rows in holders.values() if len(rows) > 1]
    for start in range(0, len(columns), _COLUMNS):
        part = columns[start : start + _COLUMNS]
        block = np.zeros((len(answers), len(part)), np.float32)
        for column, rows in enumerate(part):
            block[rows, column] = 1
        yield block


def _pairs(found: Mask) -> list[tuple[int, int]]:
    return [(int(i), int(j)) for i, j in np.argwhere(np.triu(found, 1))]
