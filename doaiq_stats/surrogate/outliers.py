"""Isolated gross outliers: which runs they are, and how far they leave the surface in doubt.

A Gaussian process bends to reach one, which ruins it everywhere. Yet without replicates a bad run
cannot be told from a narrow feature, so a run that is set aside still widens the intervals near it.
"""

from dataclasses import dataclass

import numpy as np

from doaiq_stats._core.arrays import Floats, Ints
from doaiq_stats.surrogate.inputs import Points
from doaiq_stats.surrogate.likelihood import Likelihood
from doaiq_stats.surrogate.posterior import Posterior
from doaiq_stats.surrogate.training import Training

_ROUNDING = 1e-12


class OutlierWarning(UserWarning):
    """A surrogate was fitted without a few runs that lie far from all the others."""


def left_out_errors(fitted: Likelihood, cell: Ints, y: Floats) -> tuple[Floats, Floats]:
    """Each run's error were it left out, and that in its own standard deviations."""
    count, noise = fitted.cells.count[cell], fitted.noise[cell]
    residual = y - fitted.cells.mean[cell] + noise / count * fitted.alpha[cell]
    freedom = np.maximum((count - 1 + fitted.solver.freedom()[cell]) / count, _ROUNDING)
    return abs(residual) / freedom, abs(residual) / np.sqrt(noise * freedom)


@dataclass(frozen=True, eq=False)
class Outliers:
    """Runs that the surface was fitted without, and how far from it they lie."""

    settings: Floats  # encoded
    points: Points
    errors: Floats
    reach: Floats  # the dissimilarity of each to the nearest setting that was kept

    @classmethod
    def beside(
        cls, posterior: Posterior, training: Training, settings: Floats, y: Floats
    ) -> "Outliers":
        points = training.inputs.points(settings)
        reach = (1 - posterior.correlation(training.points, points)).min(axis=0)
        # A replicate that was kept shows that the surface has no feature there.
        errors = np.where(reach > _ROUNDING, y - posterior.mean(points), 0)
        return cls(settings, points, errors, np.maximum(reach, _ROUNDING))

    def loadings(self, posterior: Posterior, points: Points) -> Floats:
        """The standard deviation that each adds to the surface, (points, outliers)."""
        nearness = 1 - (1 - posterior.correlation(points, self.points)) / self.reach
        return self.errors * nearness.clip(0, 1) / np.sqrt(2)  # it is real with probability 1/2
