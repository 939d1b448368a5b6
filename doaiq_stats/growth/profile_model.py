"""One model of the whole dissolution profile, as a function of the design's factors."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from doaiq_stats._core.arrays import Bools, Floats
from doaiq_stats._core.checks import proportion, whole_number
from doaiq_stats._core.errors import ExtrapolationWarning, InputError, listing
from doaiq_stats._core.estimator import Estimator
from doaiq_stats._core.seeds import RandomState, child_seed, root_seed
from doaiq_stats.design import Space
from doaiq_stats.growth.combined import free_fits
from doaiq_stats.growth.curves import LAG, PARAMETERS, Curves, weibull
from doaiq_stats.growth.experiment import Experiment, batch_settings, checked_ceiling
from doaiq_stats.growth.readings import Readings, times_of
from doaiq_stats.growth.subsets import NOT_HONEST, SELECTED_BY
from doaiq_stats.validation import BefittingKFold, befitting_split, bootstrap, intervals
from doaiq_stats.validation.factors import Columns, column_list

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ProfileModel(RegressorMixin, Estimator):
    """Predicts a batch's mean profile from its settings, through a Weibull curve.

    Best subsets chooses the terms for the logs of the curve's asymptote, shape and scale. All
    the coefficients are then fitted to the readings together, so a batch whose own parameters
    are not identified still counts. Every prediction starts at 0, rises, and stays under the
    ceiling. Bands come from a bootstrap of whole batches, with the dropped terms put back.

    Parameters
    ----------
    time, value, batch : the columns of the long table. A batch has one setting.
    space, formula : the factors. The formula, a right side only, lists the candidate terms;
        without it they are a full quadratic in the space, or as much as the settings allow.
    method : "paper" is Kenett et al.'s recipe: unweighted regressions of the raw parameters on
        the training batches, chosen by the holdout. It needs every batch to be identified.
    select : "aicc" (the joint method's default), "bic", or "holdout", which holds out half of
        each setting's batches.
    heredity, max_size, missing : as in `best_subsets` and `fit_weibull`.
    ceiling : the most that can dissolve: by default 100, or the highest batch mean if over 103.
    draws : bootstrap draws; with 0 there are no bands.

    After `fit`, `identified_` says for each batch whether its own curve is, and `held_` whether
    it was in the holdout that chose the terms.

    Examples
    --------
    >>> from doaiq_stats.datasets import simulate_dissolution
    >>> study = simulate_dissolution(random_state=1)
    >>> formula = "(polymer_a + total_polymer + force) ** 2"
    >>> model = ProfileModel(
    ...     time="minutes", value="dissolved", batch="batch", formula=formula, draws=0
    ... ).fit(study.data)
    >>> model.holdout_error(random_state=1) < 4
    True
    """

    title = "Dissolution profile model"

    def __init__(
        self,
        *,
        time: Hashable,
        value: Hashable,
        batch: Columns,
        space: Space | None = None,
        formula: str | None = None,
        method: str = "joint",
        select: str | None = None,
        heredity: str | None = "strong",
        max_size: int | None = None,
        ceiling: float | None = None,
        missing: str = "raise",
        draws: int = 200,
        random_state: RandomState = None,
    ) -> None:
        self.time, self.value, self.batch = time, value, batch
        self.space, self.formula, self.method = space, formula, method
        self.select, self.heredity, self.max_size = select, heredity, max_size
        self.ceiling, self.missing = ceiling, missing
        self.draws, self.random_state = draws, random_state

    def _experiment(self, data: pd.DataFrame) -> Experiment:
        options = self.get_params(deep=False)
        del options["draws"], options["random_state"]
        return Experiment.of(data, **options)

    def fit(self, data: pd.DataFrame, y: Any = None) -> Self:
        """Fit to a long table. `y`, if given, has the readings in place of the value column."""
        if y is not None:
            if np.size(y) != len(data):
                raise InputError(f"y has {np.size(y):,} readings for {len(data):,} rows.")
            data = data.copy()
            data[self.value] = np.asarray(y)
        draws, seed = whole_number(self.draws, "draws", least=0), root_seed(self.random_state)
        experiment = self._experiment(data)
        recipe, curves, X = experiment.recipe, experiment.curves, experiment.X
        free = free_fits(curves)
        identified = pd.Series(free.identified, experiment.readings.labels())
        if recipe.method == "paper" and not identified.all():
            raise InputError(
                f"The curve of batch {listing(identified.index[~identified])} is not identified, "
                "so method='paper' would regress meaningless numbers. Use method='joint'."
            )
        held: Bools = np.zeros(len(X), dtype=bool)
        if recipe.select == "holdout":
            experiment.require_replicates("select='holdout'", "Use select='aicc'.")
            plan = befitting_split(
                experiment.batches, unit="batch", stratify="setting", holdout=0.5, random_state=seed
            )
            held[plan.splits[0].holdout] = True

        ones = np.ones(len(X))
        final = ones * ~held if recipe.method == "paper" else ones
        coefficients, scores = recipe.fit(curves, free, X, ones, held, final)
        # Bands around a selected model are too narrow, since they take dropped terms for zero.
        # So the bootstrap fits the largest model that the batches support.
        largest = replace(recipe, select="largest")

        def fit_largest(weight: Floats) -> Floats:
            return largest.fit(curves, free, X, weight, np.zeros_like(held), weight)[0]

        centre = fit_largest(ones) if draws else coefficients
        resampled = np.empty((0, *coefficients.shape))
        if draws:
            # Random weights keep every setting of a small design in every draw.
            result = bootstrap(
                experiment.batches,
                lambda _, weight: fit_largest(weight).ravel(),
                unit="batch",
                method="weights",
                draws=draws,
                interval="percentile",
                random_state=child_seed(seed, 0),
            )
            resampled = result.draws.to_numpy().reshape(draws, *coefficients.shape)
        self.data_, self.experiment_, self.identified_ = data.copy(), experiment, identified
        self.held_ = pd.Series(held, identified.index)
        self.coef_, self.selection_scores_ = coefficients, pd.Series(scores, PARAMETERS[:LAG])
        self.freedom_ = _freedom(len(X), centre)
        self.coef_draws_ = centre + np.sqrt(len(X) / self.freedom_) * (resampled - centre)
        return self

    def _matrix(self, settings: pd.DataFrame) -> Floats:
        check_is_fitted(self)
        terms = self.experiment_.terms
        X, known = terms.matrix(settings), terms.numbers
        least, most = known.min(), known.max()
        slack, new = 0.1 * (most - least) + 1e-9 * abs(most), settings[known.columns].astype(float)
        if (outside := ((new < least - slack) | (new > most + slack)).any()).any():
            warnings.warn(
                f"{listing(known.columns[outside])} lies outside the range that the batches cover.",
                ExtrapolationWarning,
                stacklevel=3,
            )
        return X

    def predict(self, data: pd.DataFrame) -> Floats:
        """The mean reading for each row's settings and time."""
        X = self._matrix(data)
        times = Readings.of(data, time=self.time, value=self.time, by=[]).time
        return weibull(self.experiment_.recipe.theta(X @ self.coef_), times)

    def parameters(self, settings: pd.DataFrame) -> pd.DataFrame:
        """The curve's asymptote, scale and shape at each row's settings."""
        linear = self._matrix(settings) @ self.coef_
        theta = self.experiment_.recipe.theta(linear)
        return pd.DataFrame(np.exp(theta), settings.index, list(PARAMETERS[:LAG]))

    def profiles(
        self, settings: pd.DataFrame, times: Any = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """One row for each setting and time, with a pointwise band for the mean profile."""
        X, recipe = self._matrix(settings), self.experiment_.recipe
        times = np.unique(self.experiment_.curves.time) if times is None else times_of(times)
        areas = intervals.tail_areas(
            intervals.critical_value(proportion(level, "level"), self.freedom_)
        )
        band = np.full((2, len(X), len(times)), np.nan)
        for start in range(0, len(X) if len(self.coef_draws_) else 0, 256):
            draws = recipe.profiles(X[start : start + 256], self.coef_draws_, times)
            band[:, start : start + 256] = np.quantile(draws, areas, axis=0, method="weibull")
        table = settings[self.experiment_.terms.columns].take(np.arange(len(X)).repeat(len(times)))
        table[self.time] = np.tile(times, len(X))
        mean = recipe.profiles(X, self.coef_, times).ravel()
        return table.assign(
            estimate=mean,
            lower=np.minimum(band[0].ravel(), mean),
            upper=np.maximum(band[1].ravel(), mean),
        )

    def _residuals(self, X: Floats, curves: Curves) -> Floats:
        theta = self.experiment_.recipe.theta(X @ self.coef_)
        return curves.mean - weibull(theta[curves.curve], curves.time)

    def batch_deviations(self, times: Floats) -> Floats:
        """How far each batch's mean strayed from the model at these times, one row a batch."""
        curves = self.experiment_.curves
        inflation = np.sqrt(len(curves) / _freedom(len(curves), self.coef_))
        residuals = inflation * self._residuals(self.experiment_.X, curves)
        pieces = (np.split(values, curves.edges[1:-1]) for values in (curves.time, residuals))
        return np.array(
            [np.interp(times, [0, *at], [0, *by]) for at, by in zip(*pieces, strict=True)]
        )

    def holdout_error(
        self, data: pd.DataFrame | None = None, *, folds: int = 8, random_state: RandomState = None
    ) -> float:
        """The RMSE of the mean readings of batches that neither fitted nor selected the model.

        They are the new batches in `data` or, without it, folds of the model's own, for each of
        which the whole analysis is run again.
        """
        check_is_fitted(self)
        if data is not None:
            return float(np.sqrt(np.mean(self._new_residuals(data) ** 2)))
        seed, rows = root_seed(random_state), self.experiment_.readings.groups.codes
        batches = self.experiment_.batches
        splitter = BefittingKFold(
            min(whole_number(folds, "folds", least=2), len(batches)),
            data=batches,
            unit="batch",
            stratify="setting",
            random_state=seed,
        )
        model = clone(self).set_params(
            draws=0, ceiling=self.experiment_.recipe.ceiling, random_state=seed
        )
        residuals = []
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            for _, holdout in splitter.split(batches):
                held = np.isin(rows, holdout)
                residuals.append(model.fit(self.data_[~held])._new_residuals(self.data_[held]))
        return float(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))

    def _new_residuals(self, data: pd.DataFrame) -> Floats:
        by = column_list(self.batch, "batch")
        readings = Readings.of(data, time=self.time, value=self.value, by=by, missing=self.missing)
        if len(seen := readings.labels().intersection(self.identified_.index)):
            raise InputError(
                f"Batch {listing(seen)} fitted or selected the model, so its error would flatter "
                "it. Pass new batches with ids of their own, or no data to cross-validate."
            )
        first_rows, _ = batch_settings(data, readings.groups, self.experiment_.terms.columns)
        checked_ceiling(self.ceiling, readings, curves := readings.curves())
        return self._residuals(self._matrix(first_rows), curves)

    def tidy(self) -> pd.DataFrame:
        """The coefficients of the chosen terms."""
        check_is_fitted(self)
        terms, (parameter, column) = self.experiment_.terms, np.nonzero(self.coef_.T)
        names = [name if self.method == "paper" else f"log {name}" for name in PARAMETERS[:LAG]]
        return pd.DataFrame(
            {
                "parameter": np.array(names)[parameter],
                "term": [terms.label(terms.info.column_names[position]) for position in column],
                "estimate": self.coef_[column, parameter],
            }
        )

    def notes(self) -> list[str]:
        experiment, recipe = self.experiment_, self.experiment_.recipe
        error = np.sqrt(np.mean(self._residuals(experiment.X, experiment.curves) ** 2))
        notes = [
            f"{len(experiment.X):,} batches at {experiment.setting.max() + 1:,} settings; "
            f"predictions stay under {recipe.ceiling:.4g}.",
            *experiment.readings.notes(),
            f"Terms were chosen by {SELECTED_BY[recipe.select]}."
            + f" {NOT_HONEST}" * (recipe.select == "holdout"),
            f"The RMSE on the model's own batch means is {error:.3g}; holdout_error() gives the "
            "error to expect on new batches.",
        ]
        if not self.identified_.all():
            notes.append(
                f"Batch {listing(self.identified_.index[~self.identified_])} has no identified "
                "curve of its own: its readings are used, and its three free estimates are not."
            )
        if len(unknown := self.selection_scores_.index[self.selection_scores_.isna()]):
            notes.append(f"Too few batches determine {listing(unknown)}, so it has no terms.")
        return notes

    def plot(self) -> "Figure":
        """Each setting's batch means, with the model's profile and band; the first 16 settings."""
        from doaiq_stats.growth.plots import plot_model

        check_is_fitted(self)
        return plot_model(self)


def _freedom(batches: int, coefficients: Floats) -> int:
    """A fit follows its own batches, so their residuals show only this many batches' noise."""
    return max(batches - int(np.count_nonzero(coefficients, axis=0).max()), 1)
