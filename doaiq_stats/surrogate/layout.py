"""The structure of the runs: replicates, and blocks of factors that are crossed."""

from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats.design import Categorical, Space
from doaiq_stats.surrogate.inputs import Points

LEAST_FILL = 0.7  # the share of its cells that an array must have to count as crossed
_AFFORDABLE_SETTINGS = 1500

# An exact correction for odd cells takes cells x odd^2 in work, and cells x odd in memory.
FINAL_WORK, _MOST_VALUES = 3e9, 5e7
_ODD_OVERHEAD = 300  # with fewer odd cells, moving that memory costs more than the arithmetic


@dataclass(frozen=True, eq=False)
class Cells:
    """Replicates collapsed, without loss, to counts, means and sums of squares.

    The cells are all combinations of one row from each block, the last varying fastest. Scattered
    data is a single block. A cell that was never run has count 0.
    """

    blocks: list[Points]
    count: Floats
    mean: Floats
    within: Floats
    most_work: float = FINAL_WORK

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(block.numeric) for block in self.blocks)

    @property
    def approximate(self) -> bool:
        """Whether an array has too many cells of unusual count to correct for each exactly."""
        if len(self.blocks) == 1:
            return False
        odd = int((self.count != usual_count(self.count)).sum())
        return len(self.count) * odd > min(self.most_work / max(odd, _ODD_OVERHEAD), _MOST_VALUES)


def usual_count(count: Floats) -> int:
    """The most common number of replicates among the cells that were run."""
    return int(np.bincount(count.astype(int))[1:].argmax()) + 1


def distinct_rows(values: Floats | Ints) -> tuple[Ints, Ints]:
    """Each row's number among the sorted distinct rows, and one example row for each number."""
    key = np.zeros(len(values), dtype=np.int64)
    size = 1
    for column in values.T:
        codes, levels = pd.factorize(column, sort=True)
        if size * len(levels) > 2**62:
            key, kept = pd.factorize(key, sort=True)
            size = len(kept)
        key, size = key * len(levels) + codes, size * len(levels)
    numbers, kept = pd.factorize(key, sort=True)
    examples = np.empty(len(kept), dtype=np.int64)
    examples[numbers] = np.arange(len(values))
    return numbers, examples


def collapse(y: Floats, setting: Ints, points: Points) -> Cells:
    """One cell for each setting, given the setting of each run."""
    count = np.bincount(setting).astype(float)
    mean = np.bincount(setting, y) / count
    within = np.bincount(setting, (y - mean[setting]) ** 2).astype(float)
    return Cells([points], count, mean, within)


def factor_rows(space: Space, unit: Floats) -> dict[str, Ints]:
    """For each factor, the rank of each row's value among its distinct values.

    Factors, components and levels are ordered by name, so the user's order changes nothing.
    """
    rows = {}
    for factor, block in sorted(space.blocks(), key=lambda item: min(item[0].columns)):
        values = unit[:, block.start + np.argsort(factor.columns)]
        if isinstance(factor, Categorical):
            values = np.argsort(np.argsort([str(level) for level in factor.levels]))[
                values.astype(int)
            ]
        rows[factor.name] = distinct_rows(values)[0]
    return rows


def find_settings(
    space: Space, unit: Floats
) -> tuple[Ints, Ints, dict[tuple[str, ...], Ints] | None]:
    """Each run's setting, one example run for each setting, and the settings' `crossed_blocks`."""
    rows = factor_rows(space, unit)
    setting, examples = distinct_rows(np.transpose(list(rows.values())))
    return setting, examples, crossed_blocks({name: row[examples] for name, row in rows.items()})


def crossed_blocks(rows: dict[str, Ints]) -> dict[tuple[str, ...], Ints] | None:
    """Groups of factors such that nearly every combination of their rows was run, if any.

    `rows` is `factor_rows` of distinct settings; so is the result, by group.
    """
    groups: dict[tuple[str, ...], Ints] = {(name,): row for name, row in rows.items() if row.any()}
    merged = True
    while merged:
        merged = False
        for first, second in combinations(groups, 2):
            sizes = groups[first].max() + 1, groups[second].max() + 1
            joint, pairs = pd.factorize(groups[first] * sizes[1] + groups[second], sort=True)
            if len(pairs) < LEAST_FILL * prod(sizes):
                del groups[first], groups[second]
                groups, merged = {first + second: joint} | groups, True
                break
    cells = prod(int(row.max()) + 1 for row in groups.values())
    if len(groups) < 2 or len(next(iter(rows.values()))) < LEAST_FILL * cells:
        return None
    return dict(sorted(groups.items(), key=lambda item: -item[1].max()))


def affordable_runs(space: Space, runs: pd.DataFrame) -> Bools:
    """All runs, or those at a random 1,500 settings if more would take a surrogate many seconds."""
    setting, examples, crossed = find_settings(space, space.encode(runs))
    place = np.random.default_rng(0).permutation(len(examples))
    return (place[setting] < _AFFORDABLE_SETTINGS) | bool(crossed)
