"""Maximum likelihood by Newton's method in a trust region.

The search moves a square root of the covariance, so a zero variance is an ordinary point and not
a boundary. After every step the axes are chosen afresh, such that the average unit's information
is the identity and the covariance is diagonal. Each variance is then roughly a reliability,
between 0 and 1, and one radius suits all the parameters on any data.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from doaiq_stats._core.arrays import Floats
from doaiq_stats.functional.likelihood import Point, Problem

MOST_STEPS = 300
_MOST_RESCALINGS = 12
_ZERO_RELIABILITY = 1e-8
_SMALLEST_RADIUS = 1e-9


class Optimum(NamedTuple):
    point: Point
    converged: bool
    steps: int


def diagonal_start(problem: Problem, *, reml: bool, variances: Floats | float = 10.0) -> Point:
    """A rough fit of independent coefficients."""
    axes = np.eye(problem.basis.size)[:, problem.observed]
    return _rescaled(Point(problem, axes, variances * np.ones(axes.shape[1]), True, reml))


def correlated_start(problem: Problem, covariance: Floats, rank: int, *, reml: bool) -> Point:
    """A rough fit along the `rank` leading components of a guess at the covariance."""
    kept = problem.estimable
    axes = np.zeros((problem.basis.size, len(kept)))
    axes[kept] = _whitening(problem.gram[np.ix_(kept, kept)] / problem.units)
    coordinates = axes.T @ problem.gram / problem.units
    variances, rotation = np.linalg.eigh(coordinates @ covariance @ coordinates.T)
    leading = np.maximum(variances[::-1][:rank], 0.1)
    return _rescaled(Point(problem, axes @ rotation[:, ::-1], leading, False, reml))


def next_covariance(point: Point) -> Floats:
    """One EM step to an unstructured covariance, nudged along the axes that have no variance."""
    variances = np.zeros(point.axes.shape[1])
    variances[: point.rank] = point.variances
    directions = point.axes * np.maximum(variances, 0.1)
    ascent = (point.scatter - point.total_information) / point.problem.units
    return point.factor @ point.factor.T + directions @ ascent @ directions.T


def _whitening(metric: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(metric)).T


def _moved(point: Point, roots: Floats, step: Floats | float = 0.0) -> Point:
    """The point whose factor is diag(roots) plus `step`, on fresh axes."""
    metric = point.total_information / point.problem.units
    if point.diagonal:
        axes = point.axes / np.sqrt(metric.diagonal())
        variances = (roots + step) ** 2 * metric.diagonal()
    else:
        factor = np.eye(len(metric), point.rank) * roots
        factor[point.free] += step
        whitening = _whitening(metric)
        rotation, lengths, _ = np.linalg.svd(whitening.T @ metric @ factor)
        axes, variances = point.axes @ whitening @ rotation, lengths**2
    return replace(point, axes=axes, variances=variances * (variances > _ZERO_RELIABILITY))


def _rescaled(point: Point) -> Point:
    """Scale each variance by observed over expected scatter, which crosses orders of magnitude."""
    for _ in range(_MOST_RESCALINGS):
        ratios = (point.scatter.diagonal() / point.total_information.diagonal())[: point.rank]
        roots = np.sqrt(point.variances * np.maximum(ratios, 1e-3))
        try:
            previous, point = point, _moved(point, roots)
        except np.linalg.LinAlgError:  # the variances run away, as in `maximise`
            break
        if previous.deviance - point.deviance < point.problem.units:
            break
    return point


def maximise(point: Point, *, rough: bool = False) -> Optimum:
    """Go on until a step promises next to nothing; a `rough` maximum serves to compare models."""
    tolerance, most_steps = (0.2, 25) if rough else (1e-9, MOST_STEPS)
    radius = 1.0
    gradient, hessian = point.derivatives()
    for steps in range(1, most_steps + 1):
        step = _trust_step(gradient, hessian, radius)
        promised = -step @ (gradient + hessian @ step / 2)
        try:
            trial = _moved(point, np.sqrt(point.variances), step)
        except np.linalg.LinAlgError:  # the variances run away, as when they outnumber the data
            break
        gained, length = point.deviance - trial.deviance, float(np.linalg.norm(step))
        if promised < tolerance or (gained <= 0 and promised < _rounding(point)):
            return Optimum(trial if gained > -tolerance else point, True, steps)
        if not gained > promised / 4:
            radius = length / 3
        elif gained > 0.7 * promised:
            radius = min(max(radius, 2 * length), 4.0)
        if gained > 0:
            point = trial
            gradient, hessian = point.derivatives()
        if radius < _SMALLEST_RADIUS:
            break
    return Optimum(point, False, steps)


def _rounding(point: Point) -> float:
    """The error of the computed deviance, which grows with the ratio of signal to noise."""
    signal = np.sum(point.factor * (point.problem.gram @ point.factor))
    return 1e-14 * (abs(point.deviance) + point.problem.rows + signal)


def _trust_step(gradient: Floats, hessian: Floats, radius: float) -> Floats:
    """The step within about `radius` that minimises the quadratic model."""
    _, step, indefinite = lapack.dposv(hessian, -gradient)
    if not indefinite and step @ step <= radius**2:
        return step
    curvatures, directions = np.linalg.eigh(hessian)
    slopes = gradient @ directions
    shifted = curvatures - min(curvatures[0], 0) + 1e-12 * (1 + abs(curvatures[-1]))
    step = -slopes / shifted
    if curvatures[0] < -1e-8 and step @ step < radius**2:  # a saddle: leave it downhill
        step[0] = np.copysign(np.sqrt(radius**2 - step[1:] @ step[1:]), step[0])
    while (length := np.linalg.norm(step)) > 1.1 * radius:
        shifted += (length / radius - 1) * length**2 / (step @ (step / shifted))
        step = -slopes / shifted
    return directions @ step
