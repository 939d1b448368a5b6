"""From a model's options and its readings to the estimates."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Floats
from doaiq_stats._core.checks import one_of, whole_number
from doaiq_stats._core.errors import InputError, TooLargeError
from doaiq_stats.functional import newton, search
from doaiq_stats.functional.basis import Basis
from doaiq_stats.functional.likelihood import Problem
from doaiq_stats.functional.population import Population
from doaiq_stats.functional.readings import Clock
from doaiq_stats.functional.reduction import Readings

if TYPE_CHECKING:
    from doaiq_stats.functional.model import SplineMixedModel

MOST_SPLINES = 60
MOST_NUMBERS = 400_000_000  # units times splines squared; a fit holds two such arrays


@dataclass(frozen=True)
class Record:
    """How a fit went. `bridged` numbers the coefficients that the data do not determine."""

    rows: int
    reml: bool
    covariance: str
    rank: int
    parameters: int
    deviance: float
    converged: bool
    steps: int
    singular: bool
    noise_free: bool
    bridged: list[int]
    searched_units: int
    tried: list[search.Candidate]


def estimate(
    model: "SplineMixedModel", readings: Readings, clock: Clock
) -> tuple[Population, Floats, Record]:
    """The parameters, the training units' BLUPs, and the record of the fit."""
    _check_options(model)
    _check_readings(model, readings)
    sample = search.sample_of_units(readings)
    bases = _bases(model, readings, sample, clock)
    reml, covariance = model.method == "reml", None
    if model.covariance != "auto":
        covariance = model.covariance
    penalty = max(2.0, np.log(sample.unit_count)) if model.criterion == "bic" else 2.0
    chooser = search.Search(covariance, model.rank, penalty)
    if len(bases) == 1 and covariance == search.DIAGONAL:
        optimum = newton.maximise(newton.diagonal_start(Problem(readings, bases[0]), reml=reml))
    else:
        optimum = search.refit(chooser.best(sample, bases), readings, reml=reml)

    point, problem = optimum.point, optimum.point.problem
    population = Population.at(point)
    record = Record(
        rows=problem.rows,
        reml=reml,
        covariance=search.covariance_name(point),
        rank=point.rank,
        parameters=search.parameter_count(point),
        deviance=float(point.deviance),
        converged=optimum.converged,
        steps=optimum.steps,
        singular=not point.variances.all(),
        noise_free=bool(point.squares < 100 * problem.floor),
        bridged=np.delete(np.arange(problem.basis.size), problem.estimable).tolist(),
        searched_units=sample.unit_count,
        tried=chooser.tried if len(chooser.tried) > 1 else [],
    )
    return population, population.blups_from(problem.reduced, problem.centre, problem.scale), record


def _check_options(model: "SplineMixedModel") -> None:
    one_of(model.covariance, "covariance", ["auto", *search.COVARIANCES])
    one_of(model.method, "method", ["reml", "ml"])
    one_of(model.criterion, "criterion", ["bic", "aic"])
    one_of(model.components_of, "components_of", ["blups", "covariance"])
    one_of(model.extrapolate, "extrapolate", ["nearby", "linear", "constant", "error"])
    one_of(model.degree, "degree", range(1, 6))
    if model.rank is not None:
        whole_number(model.rank, "rank")
        if model.covariance != search.REDUCED:
            raise InputError(f"rank goes with covariance='reduced'; got {model.covariance!r}.")


def _check_readings(model: "SplineMixedModel", readings: Readings) -> None:
    if readings.unit_count < 2:
        raise InputError(f"Column {model.unit!r} has one unit; variances need two or more.")
    if len(readings.units) == readings.unit_count:
        raise InputError(
            f"Every unit of {model.unit!r} has one reading, so noise cannot be told from the "
            "differences between units. Some units need several rows."
        )
    for name, numbers in (model.time, readings.times), (model.value, readings.values):
        if numbers.min() == numbers.max():
            raise InputError(f"Column {name!r} is the same in every row, so there is no curve.")


def _bases(
    model: "SplineMixedModel", readings: Readings, sample: Readings, clock: Clock
) -> list[Basis]:
    """The bases to choose from, coarsest first."""
    ends, degree = _boundary(model, readings.times, clock), int(model.degree)
    most = min(MOST_SPLINES, int(np.sqrt(MOST_NUMBERS / readings.unit_count)))
    searched = isinstance(model.knots, str)
    if searched:
        one_of(model.knots, "knots, unless a count or a list of times,", ["auto"])
        components = int(model.n_components) if isinstance(model.n_components, Integral) else 0
        least = max(max(model.rank or 0, components) - degree - 1, 0)
        counts = [least, *(n for n in search.KNOT_COUNTS if least < n < most - degree)]
    elif pd.api.types.is_list_like(model.knots):
        interior = np.sort(clock.argument(model.knots, "knots"))
        counts = [len(interior)]
    else:
        counts = [whole_number(model.knots, "knots, unless a list of times,", least=0)]

    if (size := counts[0] + degree + 1) > most:
        raise TooLargeError(
            f"The model has {size:,} splines, but the limit for {readings.unit_count:,} units is "
            f"{most}. Give fewer knots, or fit a sample of the units and score the rest."
        )
    if size >= len(readings.units):
        raise InputError(
            f"{size} splines need more than {len(readings.units)} readings. Give fewer knots or a "
            "lower degree."
        )
    if (model.rank or 0) > size:
        raise InputError(f"rank is {model.rank}, but can be at most the {size} splines.")
    if not pd.api.types.is_list_like(model.knots):
        return search.quantile_bases(sample.times, ends, degree, counts)
    breaks = np.concatenate([ends[:1], interior, ends[1:]])
    if (np.diff(breaks) <= 0).any():
        raise InputError(
            "knots are the interior knots: they must differ, and lie strictly between "
            f"{' and '.join(clock.text(ends))}. Got {', '.join(clock.text(interior))}."
        )
    return [Basis(breaks, degree)]


def _boundary(model: "SplineMixedModel", times: Floats, clock: Clock) -> Floats:
    span = np.array([times.min(), times.max()])
    if model.boundary is None:
        return span
    ends = clock.argument(model.boundary, "boundary")
    if len(ends) != 2 or max(ends[0] - span[0], span[1] - ends[1]) > clock.resolution:
        raise InputError(
            f"boundary must be two times that enclose column {model.time!r}, which runs from "
            f"{' to '.join(clock.text(span))}; got {model.boundary!r}."
        )
    return ends
