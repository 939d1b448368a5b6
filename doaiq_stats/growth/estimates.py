"""Weibull estimates on arrays: their covariance, and whether the readings determine them."""

from dataclasses import dataclass

import numpy as np

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats.growth.curves import ASYMPTOTE, LAG, SCALE, SHAPE, Curves, gradient
from doaiq_stats.growth.solver import solve

PROBLEMS = (
    "",
    "too few times",
    "flat or falling",
    "no plateau",
    "rises between two times",
    "imprecise",
    "did not converge",
    "does not start at zero",
)
# A rival curve fits as well if its sum of squares is within this many variances: a 95% limit.
_AS_GOOD = 4.0
_FAR_SCALE, _STEEPER = np.log(1e6), np.log(10)
_LOOSEST, _LOOSEST_BEYOND_DATA = 0.5, 0.1  # relative standard errors
_LEAST_FREEDOM = 3  # with less, a small standard error may be luck


def open_limits(count: int) -> Floats:
    """Lower and upper limits of `theta`, shape (curves, 2, 4): all free but a lag of zero."""
    return np.tile([[-np.inf] * 3 + [0.0], [np.inf] * 3 + [0.0]], (count, 1, 1))


def _best_fits(curves: Curves, limits: Floats) -> tuple[Floats, Floats, Bools]:
    """Each curve's `theta`, residual sum of squares and convergence. NaN limits skip a curve."""
    # The search stops where a curve can no longer be told from its limiting form.
    boxes = np.clip(limits, [-230, -300, -12, 0], [600, 300, 7, np.inf])
    boxes[..., ASYMPTOTE] = np.exp(boxes[..., ASYMPTOTE])
    cells = np.column_stack([curves.time, np.log(curves.time), curves.mean, curves.weight])
    found, converged = solve(cells, curves.edges, boxes)
    found[:, ASYMPTOTE] = np.log(found[:, ASYMPTOTE])
    return found[:, :-1], found[:, -1] + curves.within, converged


def sums_of_products(owner: Ints, count: int, columns: Floats) -> Floats:
    """For each owner, X'X over its rows."""
    size = columns.shape[1]
    result = np.empty((count, size, size))
    for i in range(size):
        for j in range(i + 1):
            total = np.bincount(owner, columns[:, i] * columns[:, j], count)
            result[:, i, j] = result[:, j, i] = total
    return result


def _inverse(information: Floats, free: Bools) -> Floats:
    """The inverse over the free parameters: huge where singular, and zero for the others."""
    information = np.nan_to_num(information, posinf=0, neginf=0)
    scale = free / np.sqrt(np.maximum(np.diagonal(information, axis1=1, axis2=2), 1e-100))
    scaling = scale[:, :, None] * scale[:, None, :]
    return np.linalg.inv(information * scaling + 1e-13 * np.eye(4)) * scaling


@dataclass(frozen=True)
class Estimates:
    """One row a curve. `free` marks what is neither fixed nor on a bound."""

    theta: Floats
    rss: Floats
    freedom: Ints
    free: Bools
    unscaled: Floats  # the covariance of theta, over the residual variance
    variance: Floats
    problem: Ints  # a position in PROBLEMS

    @property
    def identified(self) -> Bools:
        return self.problem == 0


def estimate(curves: Curves, limits: Floats) -> Estimates:
    """Fit every curve within its limits, and find those whose parameters are not identified.

    Standard errors are a local view, and miss a likelihood that stays flat towards infinity. So
    each curve is also refitted as three rivals: a constant, a curve that never levels off, and a
    much steeper one. The rivals ignore bounds, which say nothing about the readings.
    """
    varies = limits[:, 0] < limits[:, 1]
    few = np.diff(curves.edges) < np.maximum(varies.sum(axis=1), 1)
    theta, rss, converged = _best_fits(curves, np.where(few[:, None, None], np.nan, limits))
    free = varies & (abs(theta[:, None] - limits) > 1e-12).all(axis=1)
    freedom = curves.readings - free.sum(axis=1)
    top = curves.largest(abs(curves.mean))
    weight = np.maximum(curves.total(np.ones(len(curves.time))), 1e-300)
    # The floor lets noise-free curves be judged too.
    variance = np.maximum(rss / np.maximum(freedom, 1), (1e-7 * top) ** 2 * weight)

    slopes = gradient(theta[curves.curve], curves.time) * np.sqrt(curves.weight)[:, None]
    unscaled = _inverse(sums_of_products(curves.curve, len(curves), slopes), free)
    errors = np.sqrt(abs(np.diagonal(unscaled, axis1=1, axis2=2)) * variance[:, None])
    errors[:, LAG] /= np.exp(theta[:, SCALE]) + theta[:, LAG]
    beyond = varies[:, ASYMPTOTE] & (theta[:, ASYMPTOTE] > np.log(2 * top))
    unsure = (errors[:, ASYMPTOTE] > _LOOSEST_BEYOND_DATA) | (freedom < _LEAST_FREEDOM)

    def rival_fits(parameter: int, value: Floats) -> Bools:
        rival = np.where(varies[:, None], open_limits(1), limits)
        rival[:, :, LAG], rival[:, :, parameter] = theta[:, LAG, None], value[:, None]
        rival[few | ~varies[:, parameter]] = np.nan
        return _best_fits(curves, rival)[1] <= rss + _AS_GOOD * variance

    level = curves.total(curves.mean) / weight
    constant = curves.total((curves.mean - level[curves.curve]) ** 2) + curves.within
    # With the asymptote or scale fixed, even a level reading informs on the other.
    margin = np.where(varies[:, ASYMPTOTE] & varies[:, SCALE], _AS_GOOD, -_AS_GOOD)
    faults = [
        few,
        constant <= rss + margin * variance,
        rival_fits(SCALE, np.log(curves.largest(curves.time)) + _FAR_SCALE) | (beyond & unsure),
        rival_fits(SHAPE, theta[:, SHAPE] + _STEEPER),
        ~(errors <= _LOOSEST).all(axis=1),
        ~converged,
    ]
    problem = np.vstack([~np.any(faults, axis=0), *faults]).argmax(axis=0)
    return Estimates(theta, rss, freedom, free, unscaled, variance, problem)
