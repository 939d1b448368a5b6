"""The runs as the model sees them, laid out for dense or for Kronecker algebra."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats._core.errors import InputError, TooLargeError
from doaiq_stats.design import Space
from doaiq_stats.surrogate.inputs import Encoding, Inputs, Points
from doaiq_stats.surrogate.kronecker import odd_cells
from doaiq_stats.surrogate.layout import Cells, collapse, distinct_rows, find_settings
from doaiq_stats.validation import BefittingKFold

MOST_DENSE_SETTINGS = 8_000
MOST_CORRECTION_VALUES = 50_000_000  # cells x cells that are missing or have another count

_DENSE_BYTES_PER_PAIR = 100
_LEAST_HELD_OUT_ROWS = 4
_MOST_TESTS_PER_FOLD = 2000


@dataclass(frozen=True, eq=False)
class Training:
    """The distinct settings, with their replicates collapsed and their crossing found."""

    inputs: Inputs
    settings: Floats  # encoded
    points: Points
    collapsed: Cells  # one cell a setting
    crossed: dict[tuple[str, ...], Ints] | None
    kronecker: bool = False

    @classmethod
    def prepare(cls, space: Space, unit: Floats, y: Floats, encoding: Encoding) -> "Training":
        setting, examples, crossed = find_settings(space, unit)
        settings = unit[examples]
        inputs = Inputs.learn(space, settings, encoding)
        points = inputs.points(settings)
        return cls(inputs, settings, points, collapse(y, setting, points), crossed)

    def with_algebra(self, algebra: str, *, kronecker_from: float) -> "Training":
        """Choose the algebra; "auto" takes Kronecker's from so many settings, where it pays."""
        size = len(self.settings)
        obstacle = "the runs do not form a cross array"
        if self.crossed is not None and algebra != "dense":
            array = replace(self, kronecker=True)
            odd, cells = len(odd_cells(array.cells.count)), len(array.cells.count)
            largest = max(array.cells.shape)
            obstacle = (
                f"their cross array has {odd:,} of {cells:,} cells missing or unequally replicated "
                f"and {largest:,} rows in one block, where cells x odd cells may be at most "
                f"{MOST_CORRECTION_VALUES:,} and rows {MOST_DENSE_SETTINGS:,}"
            )
            wanted = algebra == "kronecker" or (size >= kronecker_from and odd < 0.75 * size)
            if wanted and odd * cells <= MOST_CORRECTION_VALUES and largest <= MOST_DENSE_SETTINGS:
                return array
        if algebra == "kronecker":
            raise InputError(f"Kronecker algebra is not possible here: {obstacle}.")
        if size > MOST_DENSE_SETTINGS:
            gigabytes = _DENSE_BYTES_PER_PAIR * size**2 / 1e9
            raise TooLargeError(
                f"{size:,} distinct settings would need about {gigabytes:,.0f} GB; the limit is "
                f"{MOST_DENSE_SETTINGS:,}. Fit a sample of them. A cross array may be far larger"
                + (f", but {obstacle}." if algebra == "auto" else ".")
            )
        return self

    @property
    def _blocks(self) -> dict[tuple[str, ...], Ints]:
        if self.kronecker and self.crossed:
            return self.crossed
        return {tuple(factor.name for factor in self.inputs.space): np.arange(len(self.settings))}

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """The factors of each block of the model."""
        return list(self._blocks)

    @property
    def exhausted(self) -> bool:
        """Whether there is no new setting: the inputs are levels, and every combination was run."""
        combinations = prod(len(factor.levels) for factor in self.inputs.qualitative)
        return combinations == len(self.settings) and not self.inputs.numeric

    @cached_property
    def cells(self) -> Cells:
        """All the data."""
        return self.cells_of(np.arange(len(self.settings)))

    def cells_of(self, settings: Ints) -> Cells:
        """The data of some settings; an array loses the rows that none of them uses."""
        numbered = [distinct_rows(row[settings, None]) for row in self._blocks.values()]
        blocks = [self.points.take(settings[examples]) for _, examples in numbered]
        shape = [len(examples) for _, examples in numbered]
        cell = np.ravel_multi_index([numbers for numbers, _ in numbered], shape)
        values = np.zeros((3, prod(shape)))
        whole = self.collapsed
        values[:, cell] = whole.count[settings], whole.mean[settings], whole.within[settings]
        return Cells(blocks, *values)

    def sample(self, size: int) -> Cells:
        """About `size` settings, laid out like the whole; evenly spaced, so no seed is needed."""
        rows = list(self._blocks.values())
        counts = np.array([row.max() + 1 for row in rows])
        most = counts.max()
        while np.minimum(counts, most).prod() > size and most > _LEAST_HELD_OUT_ROWS:
            most -= 1
        kept = [np.isin(row, np.linspace(0, row.max(), most).round()) for row in rows]
        return self.cells_of(np.flatnonzero(np.all(kept, axis=0)))

    def folds(self, count: int) -> Iterator[tuple[Ints, Ints]]:
        """Training and test settings that mimic predicting at a new setting.

        A new setting shares no row with a cross array, so whole rows of its blocks are held out
        together, and cells that are new in two blocks are the test.
        """
        numeric = {item.factor for item in self.inputs.numeric if item.level is None}
        units = [
            row
            for factors, row in (self.crossed or {}).items()
            if numeric.intersection(factors) and row.max() + 1 >= _LEAST_HELD_OUT_ROWS
        ] or [np.arange(len(self.settings))]
        by_unit = [_fold_numbers(row.max() + 1, count, seed)[row] for seed, row in enumerate(units)]
        for fold in range(count):
            novelty = sum(numbers == fold for numbers in by_unit)
            test = np.flatnonzero(novelty >= min(2, len(units)))
            if len(test) > _MOST_TESTS_PER_FOLD:
                test = np.random.default_rng(0).choice(test, _MOST_TESTS_PER_FOLD, replace=False)
            if len(test):
                yield np.flatnonzero(novelty == 0), test

    def outside(self, unit: Floats, *, declared: bool) -> Bools:
        """Which settings lie beyond the runs by a tenth of a range, or beyond a declared bound."""
        levels = [factor.column for factor in self.inputs.qualitative]
        values, seen = np.delete(unit, levels, axis=1), np.delete(self.settings, levels, axis=1)
        lower, upper = seen.min(axis=0) - 0.1, seen.max(axis=0) + 0.1
        if declared:
            lower, upper = np.maximum(lower, -1e-6), np.minimum(upper, 1 + 1e-6)
        return np.any((values < lower) | (values > upper), axis=1)


def _fold_numbers(units: int, count: int, seed: int) -> Ints:
    table = pd.DataFrame({"unit": np.arange(units)})
    splitter = BefittingKFold(min(count, units), data=table, unit="unit", random_state=seed)
    numbers = np.empty(units, dtype=np.int64)
    for fold, (_, held_out) in enumerate(splitter.split(table)):
        numbers[held_out] = fold
    return numbers
