"""Which of five patterns two factors form, judged from the cells that they fill."""

import numpy as np

from doaiq_stats._core.arrays import Floats, Ints

BALANCED, IID, ARBITRARY = "balanced", "iid", "arbitrary"
ROW_NESTED, COLUMN_NESTED = "row nested in column", "column nested in row"
EQUIVALENT = "equivalent"

_SIGNIFICANCE = 0.001


def classify(rows: Ints, columns: Ints) -> tuple[str, int]:
    """The pattern of two vectors of codes, and the number of cells that they fill."""
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    cells, counts = np.unique(rows * width + columns, return_counts=True)
    if len(cells) == height:
        pattern = EQUIVALENT if height == width else ROW_NESTED
    elif len(cells) == width:
        pattern = COLUMN_NESTED
    elif len(cells) == height * width and counts.min() == counts.max():
        pattern = BALANCED
    else:
        row, column = np.divmod(cells, width)
        pattern = IID if _looks_iid(row, column, counts.astype(float)) else ARBITRARY
    return pattern, len(cells)


def _looks_iid(row: Ints, column: Ints, counts: Floats) -> bool:
    """Whether every cell could have had the same, independent chance of each observation."""
    from scipy.special import chdtrc

    by_row, by_column = np.bincount(row, counts), np.bincount(column, counts)
    size = len(by_row) * len(by_column)
    mean = counts.sum() / size
    once = counts.max() == 1  # then cells are Bernoulli, otherwise Poisson
    variance = mean * (1 - mean) if once else mean
    # Each entry: a sum of squares, the number of totals in it, and the cells in each total.
    spreads = [(len(t) * t.var(), len(t), size / len(t)) for t in (by_row, by_column)]
    if not once and mean > 0.5:
        spreads.append((counts @ counts - size * mean**2, size, 1))
    for squares, totals, cells in spreads:
        tail = chdtrc(totals - 1, squares / (variance * cells))
        # Small totals look too even by chance, since levels with no rows go unseen.
        too_even = variance * cells >= 5 and totals > 5 and tail > 1 - _SIGNIFICANCE
        if tail < _SIGNIFICANCE or too_even:
            return False
    # Blocks and bands have even totals, but a singular value far above that of noise.
    noise = sum(
        np.sqrt((np.bincount(side, counts**2) - 2 * mean * t + size / len(t) * mean**2).max())
        for side, t in [(row, by_row), (column, by_column)]
    )
    return _leading_singular_value(row, column, counts, mean) <= noise


def _leading_singular_value(row: Ints, column: Ints, counts: Floats, mean: float) -> float:
    """Of the table of counts less their mean, by power iteration on the filled cells."""
    vector = np.random.default_rng(0).normal(size=column.max() + 1)
    for source, target in [(column, row), (row, column)] * 10:
        vector /= np.linalg.norm(vector)
        vector = np.bincount(target, counts * vector[source]) - mean * vector.sum()
    return float(np.linalg.norm(vector))
