"""Readings reduced to a few numbers a unit, which are all that the likelihood needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doaiq_stats._core.arrays import Floats, Ints, slices
from doaiq_stats.functional import kernels
from doaiq_stats.functional.basis import Basis

_BLOCK_NUMBERS = 2**17  # working arrays of this size stay in the cache


def blocks(count: int, numbers_each: int) -> Iterator[slice]:
    """Slices that cover `count` items."""
    return slices(count, max(32, _BLOCK_NUMBERS // numbers_each))


class Readings(NamedTuple):
    """A long table as arrays. `units` holds numbers below `unit_count`."""

    units: Ints
    times: Floats
    values: Floats
    unit_count: int


class Weighted(NamedTuple):
    """What `kernels.weigh` computes."""

    information: Floats
    evidence: Floats
    log_determinant: float
    squares: float


@dataclass(frozen=True, eq=False)
class Reduced:
    """Each unit's QR decomposition, as `kernels.rotate_in` leaves it."""

    bands: Floats
    rotated: Floats
    within: float

    @classmethod
    def of(cls, readings: Readings, basis: Basis, centre: float, scale: float) -> "Reduced":
        """Reduce the values, less `centre` and over `scale`."""
        bands = np.zeros((readings.unit_count, basis.size, basis.degree + 1))
        rotated = np.zeros(bands.shape[:2])
        within = 0.0
        for rows in blocks(len(readings.units), basis.degree + 1):
            first, splines = basis.local(readings.times[rows])
            values = (readings.values[rows] - centre) / scale
            within += kernels.rotate_in(
                readings.units[rows], first, splines, values, bands, rotated
            )
        return cls(bands, rotated, within)

    def weigh(
        self, mean: Floats, axes: Floats, variances: Floats, units: slice = slice(None)
    ) -> Weighted:
        """Weight `units` as if their coefficients varied about `mean`, along `axes`."""
        bands, width = self.bands[units], axes.shape[1]
        information, evidence = np.empty((len(bands), width, width)), np.empty((len(bands), width))
        model = [np.array(part, order="C") for part in (mean, axes, variances)]
        sums = kernels.weigh(bands, self.rotated[units], *model, information, evidence)
        return Weighted(information, evidence, *sums)
