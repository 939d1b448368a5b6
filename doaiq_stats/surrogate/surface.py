"""A fitted surrogate on arrays: encoded settings in, the response's own scale out."""

from dataclasses import dataclass

import numpy as np

from doaiq_stats._core.arrays import Floats
from doaiq_stats.design import Space
from doaiq_stats.surrogate.calibration import Calibration
from doaiq_stats.surrogate.link import Link
from doaiq_stats.surrogate.posterior import Posterior
from doaiq_stats.surrogate.training import Training


@dataclass(frozen=True, eq=False)
class Surface:
    training: Training
    posterior: Posterior
    link: Link
    calibration: Calibration
    response: str

    @property
    def space(self) -> Space:
        return self.training.inputs.space

    def latent(self, unit: Floats) -> tuple[Floats, Floats, Floats]:
        """The latent surface's mean and calibrated variance, and one run's noise variance."""
        points = self.training.inputs.points(unit)
        mean, variance = self.posterior.mean_and_variance(points)
        return mean, self.calibration.scale * variance, self.posterior.noise(points)

    def mean(self, unit: Floats) -> Floats:
        """The expected response."""
        if self.link.bounds is None:  # no variance is needed, which saves most of the work
            return self.link.inverse(self.posterior.mean(self.training.inputs.points(unit)))
        mean, variance, noise = self.latent(unit)
        return self.link.expected(mean, variance + noise)

    def describe(self, unit: Floats, level: float) -> dict[str, Floats]:
        """The expected response, its standard error, and intervals for it and for a new run."""
        mean, variance, noise = self.latent(unit)
        reach = self.calibration.multiplier(level) * np.array([[-1], [1]])
        of_mean = self.link.expected(mean + reach * np.sqrt(variance), noise)
        of_run = self.link.inverse(mean + reach * np.sqrt(variance + noise))
        return {
            "mean": self.link.expected(mean, variance + noise),
            "se": self.link.surface_sd(mean, variance, noise),
            "mean_lower": of_mean[0],
            "mean_upper": of_mean[1],
            "run_lower": of_run[0],
            "run_upper": of_run[1],
        }
