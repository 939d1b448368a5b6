"""The fitted parameters, and what follows from them for any unit."""

from dataclasses import dataclass

import numpy as np

from doaiq_stats._core.arrays import Floats
from doaiq_stats.functional.basis import Basis
from doaiq_stats.functional.likelihood import Point
from doaiq_stats.functional.reduction import Readings, Reduced, blocks


@dataclass(frozen=True, eq=False)
class Population:
    """Coefficients vary about `mean` with covariance (sigma factor)(sigma factor)'.

    `sigma` is the noise's standard deviation, and `mean_covariance` the uncertainty of `mean`.
    """

    basis: Basis
    mean: Floats
    mean_covariance: Floats
    factor: Floats
    sigma: float

    @classmethod
    def at(cls, point: Point) -> "Population":
        """The estimates in the data's units, continued across what the data leave open."""
        problem, basis, kept = point.problem, point.problem.basis, point.problem.estimable
        bridge = basis.bridge(problem.gram, kept)
        axes = bridge @ point.axes[kept]
        mean = problem.centre + problem.scale * (bridge @ problem.pooled[kept] + axes @ point.shift)
        if point.diagonal:
            seen = problem.observed
            roots = point.factor[seen].diagonal()
            factor = np.diag(np.interp(basis.centres, basis.centres[seen], roots))
        else:
            factor = bridge @ point.factor[kept]
        sigma = problem.scale * float(np.sqrt(point.noise))
        return cls(basis, mean, sigma**2 * axes @ point.mean_covariance @ axes.T, factor, sigma)

    @property
    def covariance(self) -> Floats:
        return self.sigma**2 * self.factor @ self.factor.T

    def blups(self, readings: Readings) -> Floats:
        """Each unit's expected deviation from the mean, given its own readings alone."""
        centre = float(self.mean.mean())
        return self.blups_from(Reduced.of(readings, self.basis, centre, 1.0), centre, 1.0)

    def blups_from(self, reduced: Reduced, centre: float, scale: float) -> Floats:
        """D B'V^-1 (y - B beta), which unlike Henderson's equations needs no inverse of D."""
        mean, ones = (self.mean - centre) / scale, np.ones(self.factor.shape[1])
        evidence = [
            reduced.weigh(mean, self.factor, ones, units).evidence
            for units in blocks(len(reduced.bands), self.factor.size)
        ]
        return scale * np.concatenate(evidence) @ self.factor.T

    def error_covariances(self, readings: Readings) -> Floats:
        """The covariance of the error in each unit's predicted coefficients.

        It adds the mean's uncertainty, as far as the unit's readings do not make up for it.
        """
        size, rank = self.factor.shape
        reduced = Reduced.of(readings, self.basis, 0.0, 1.0)
        axes = np.hstack([self.factor, np.eye(size)])
        covariances = np.empty((readings.unit_count, size, size))
        for units in blocks(readings.unit_count, axes.size):
            information = reduced.weigh(self.mean, axes, np.ones(rank), units).information
            unknown = self.factor @ (np.eye(rank) - information[:, :rank, :rank]) @ self.factor.T
            borrowed = np.eye(size) - self.factor @ information[:, :rank, rank:]
            covariances[units] = self.sigma**2 * unknown
            covariances[units] += borrowed @ self.mean_covariance @ borrowed.mT
        return covariances

    def log_likelihood(self, readings: Readings) -> float:
        """The log density of the readings, with the units' own coefficients integrated out."""
        centre = float(self.mean.mean())
        reduced = Reduced.of(readings, self.basis, centre, self.sigma)
        mean, ones = (self.mean - centre) / self.sigma, np.ones(self.factor.shape[1])
        weighted = reduced.weigh(mean, self.factor, ones)
        constant = len(readings.units) * np.log(2 * np.pi * self.sigma**2)
        return -(constant + weighted.log_determinant + weighted.squares + reduced.within) / 2

    def draw(self, units: int, rng: np.random.Generator) -> Floats:
        """The coefficients of new units."""
        standard = rng.normal(size=(units, self.factor.shape[1]))
        return self.mean + self.sigma * standard @ self.factor.T
