"""The structure of the runs: replicates, and blocks of factors that are crossed."""

from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats.design import Categorical, Space

LEAST_FILL = 0.7  # the share of its cells that an array must have to count as crossed
_LEAST_FILL_WITH_ADDITIONS = 0.4
_SLOW_SETTINGS, _AFFORDABLE_SETTINGS = 1000, 1500  # for dense algebra
_LEAST_SHARING = 0.4  # of the settings, for a factor's rows to count as shared
_PAIRED_SHARE = 0.1  # of the seeds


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


def joint_rows(first: Ints, second: Ints) -> Ints:
    """A number for each pair of rows."""
    return distinct_rows(np.column_stack([first, second]))[0]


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


def distinct_settings(rows: dict[str, Ints]) -> tuple[Ints, Ints]:
    """From `factor_rows`, each run's setting and one example run for each setting."""
    return distinct_rows(np.transpose(list(rows.values())))


def find_settings(
    space: Space, unit: Floats
) -> tuple[Ints, Ints, dict[tuple[str, ...], Ints] | None]:
    """Each run's setting, one example run for each setting, and the settings' `crossed_blocks`."""
    rows = factor_rows(space, unit)
    setting, examples = distinct_settings(rows)
    rows = {name: row[examples] for name, row in rows.items()}
    return setting, examples, crossed_blocks(rows) or _array_with_additions(rows)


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
    return _largest_first(groups)


def _array_with_additions(rows: dict[str, Ints]) -> dict[tuple[str, ...], Ints] | None:
    """A large cross array with other settings added, each a row that has one cell."""
    size = len(next(iter(rows.values())))
    groups = recurring_blocks(rows) if size >= _SLOW_SETTINGS else {}
    if len(groups) < 2 or sum(map(len, groups)) < sum(row.any() for row in rows.values()):
        return None
    cells = prod(int(row.max()) + 1 for row in groups.values())
    filled = size >= max(LEAST_FILL * shared_cells(groups), _LEAST_FILL_WITH_ADDITIONS * cells)
    return _largest_first(groups) if filled else None


def shared_cells(groups: dict[tuple[str, ...], Ints]) -> int:
    """How many cells an array has, without the rows that only one setting uses."""
    return prod(int(np.sum(np.bincount(row) > 1)) for row in groups.values())


def _largest_first(groups: dict[tuple[str, ...], Ints]) -> dict[tuple[str, ...], Ints]:
    return dict(sorted(groups.items(), key=lambda item: -item[1].max()))


def recurring_blocks(rows: dict[str, Ints]) -> dict[tuple[str, ...], Ints]:
    """Groups of factors that change together, and whose rows many settings share with others.

    They are what remains of a cross array with many holes or added runs, or the whole plots of a
    split plot. `rows` is `factor_rows` of distinct settings; so is the result, by group.
    """
    groups: dict[tuple[str, ...], Ints] = {}
    for name, row in sorted(rows.items(), key=lambda item: -item[1].max()):
        if _recurs(row):
            group = next((group for group in groups if _vary_together(groups[group], row)), ())
            groups[*group, name] = joint_rows(groups.pop(group, row), row)
    return {group: row for group, row in groups.items() if _recurs(row)}


def _recurs(row: Ints) -> bool:
    return bool(row.any() and np.mean(np.bincount(row)[row] > 1) > _LEAST_SHARING)


def _vary_together(first: Ints, second: Ints) -> bool:
    """Whether settings that share one row share the other too, more often than in a cross array.

    Missing cells do not change that ratio, and settings added outside an array are left out of it.
    """
    shared = (np.bincount(first)[first] > 1) & (np.bincount(second)[second] > 1)
    rows = first, second, joint_rows(first, second), np.zeros_like(first)
    counts = [np.bincount(row[shared]).astype(float) for row in rows]
    in_first, in_second, in_both, every = (count @ (count - 1) for count in counts)
    return bool(LEAST_FILL * in_both * every >= in_first * in_second)


def paired_factor(space: Space, unit: Floats, seeds: pd.Series) -> str | None:
    """The qualitative factor in which alone runs with the same seed differ, if there is one."""
    rows = pd.DataFrame(factor_rows(space, unit))
    if rows.shape[1] == 1:  # there is no other factor whose settings could be paired
        return None
    differ = rows.groupby(seeds.to_numpy()).nunique().gt(1).mean()
    # In a large study, a few seeds coincide by chance.
    names = differ.index[differ > _PAIRED_SHARE]
    return names[0] if len(names) == 1 and isinstance(space[names[0]], Categorical) else None


def affordable_runs(space: Space, runs: pd.DataFrame) -> Bools:
    """All runs, or those at a random 1,500 settings if more would take a surrogate many seconds."""
    setting, _, crossed = find_settings(space, space.encode(runs))
    return at_some_settings(setting, _AFFORDABLE_SETTINGS) | bool(crossed)


def at_some_settings(setting: Ints, most: int) -> Bools:
    """Which runs lie at a random `most` of the settings, the same ones every time."""
    return np.random.default_rng(0).permutation(setting.max() + 1)[setting] < most
