"""Euclidean geometry of a design on the unit scale."""

import numpy as np

from doaiq_stats._core.arrays import Floats
from doaiq_stats.design.factors import Categorical
from doaiq_stats.design.space import Space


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
    from scipy.spatial import KDTree

    if probes is None:
        return KDTree(points).query(points, k=2)[0][:, 1]
    return KDTree(points).query(probes)[0]
