"""Euclidean geometry of a design on the unit scale."""

import numpy as np

from doaiq_stats._core.arrays import Floats
from doaiq_stats.design.factors import Categorical
from doaiq_stats.design.space import Space

_MOST_TREE_COLUMNS = 6  # with more, a tree visits most points, and matrix products are far faster
_PAIRS_PER_BLOCK = 50_000
_FEWEST_ROWS = 32


def coordinates(unit: Floats, space: Space) -> Floats:
    """An encoded design as Euclidean points, with any two categorical levels a distance 1 apart."""
    return np.hstack(
        [
            (unit[:, block] == np.arange(len(factor.levels))) / np.sqrt(2)
            if isinstance(factor, Categorical)
            else unit[:, block]
            for factor, block in space.blocks()
        ]
    )


def nearest_distances(points: Floats, probes: Floats | None = None) -> Floats:
    """The distance from each probe to its nearest point; without probes, between points."""
    targets = points if probes is None else probes
    if points.shape[1] <= _MOST_TREE_COLUMNS:
        from scipy.spatial import KDTree

        return KDTree(points).query(targets, k=[2 if probes is None else 1])[0][:, 0]
    halves, distances = (points**2).sum(axis=1) / 2, []
    height = max(_FEWEST_ROWS, _PAIRS_PER_BLOCK // len(points))
    for start in range(0, len(targets), height):
        block = targets[start : start + height]
        ranking = halves - block @ points.T
        if probes is None:
            np.fill_diagonal(ranking[:, start:], np.inf)
        distances.append(np.linalg.norm(block - points[ranking.argmin(axis=1)], axis=1))
    return np.concatenate(distances)


def closest_in_planes(columns: Floats) -> Floats:
    """The least distance between two runs in each pair of `columns`, ordered as `triu_indices`.

    The array is (columns, runs). Runs are sorted by the first of a pair, and compared with ever
    further neighbours, until the gap in that column alone is too wide: usually a few steps.
    """
    least: list[float] = []
    for index, first in enumerate(columns[:-1]):
        order = np.argsort(first)
        x, others = first[order], columns[index + 1 :, order]
        squares = np.full(len(others), np.inf)
        for lag in range(1, len(x)):
            gaps = (x[lag:] - x[:-lag]) ** 2
            if not (undecided := squares > gaps.min()).any():
                break
            y = others[undecided]
            found = ((y[:, lag:] - y[:, :-lag]) ** 2 + gaps).min(axis=1)
            squares[undecided] = np.minimum(squares[undecided], found)
        least.extend(squares)
    return np.sqrt(least)
