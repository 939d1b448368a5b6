"""Everything that a report says about one response."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from doaiq_stats._core.errors import InputError
from doaiq_stats.design import Mixture, Space
from doaiq_stats.reporting.bounds import Bounds
from doaiq_stats.surrogate import AdditiveGP
from doaiq_stats.surrogate.effects import Interaction, MainEffects
from doaiq_stats.surrogate.holdout import NOVELTIES, SURROGATE, Validation
from doaiq_stats.surrogate.layout import affordable_runs
from doaiq_stats.surrogate.optimum import BestSettings
from doaiq_stats.surrogate.region import Region
from doaiq_stats.surrogate.sensitivity import SobolIndices

Goal = Literal["maximize", "minimize"]

_LEAST_SETTINGS = 8
_LEAST_SKILL = 0.05  # as a share of the response's variance
_LEAST_MEDIAN_SKILL = 0.5  # more, since a ratio of medians varies more by chance


@dataclass(frozen=True, eq=False)
class Answers:
    goal: Goal | None
    bounds: Bounds | None
    gp: AdditiveGP
    validation: Validation
    sobol: SobolIndices
    effects: MainEffects
    interaction: Interaction | None
    optima: list[BestSettings]
    region: Region

    @property
    def errors(self) -> pd.DataFrame:
        """Each model's error and coverage; in a cross array, on the block that is hardest."""
        table = self.validation.tidy()
        return table[table.new == self.validation.hardest].set_index("model")

    @property
    def predictive(self) -> bool:
        """Whether the surrogate predicts held-out runs better than the response's mean does.

        Nothing predicts an outlier, and its error would swamp all others. So with one, the median
        errors are compared.
        """
        y, held = self.gp.y_, self.validation.predictions
        if self.gp.outliers_.empty:
            return bool(1 - self.errors.rmse[SURROGATE] ** 2 / y.var() >= _LEAST_SKILL)
        held = held[(held.new == self.validation.hardest) & (held.model == SURROGATE)]
        error, spread = held.observed - held.predicted, held.observed - y.median()
        return bool((error**2).median() < (1 - _LEAST_MEDIAN_SKILL) * (spread**2).median())


def answer(
    runs: pd.DataFrame,
    space: Space,
    response: str,
    goal: Goal | None,
    over: Sequence[str],
    bounds: Bounds | None,
) -> Answers:
    """Fit, validate and question a surrogate; raises InputError if the runs cannot support one."""
    runs = runs.dropna(subset=response)
    if runs[response].nunique() < 2:
        raise InputError("it is the same in every run.")
    if (settings := len(runs[space.columns].drop_duplicates())) < _LEAST_SETTINGS:
        raise InputError(f"that takes {_LEAST_SETTINGS} distinct settings, not {settings}.")
    runs = runs[affordable_runs(space, runs)]
    gp = AdditiveGP(space, bounds=bounds).fit(runs, response)
    validation = gp.validate(new=NOVELTIES[:1] if gp.surface_.training.exhausted else NOVELTIES[1:])
    sobol, effects = gp.sobol(), gp.main_effects()
    leading = [name for name in sobol.indices.factor if not isinstance(space[name], Mixture)][:2]
    if goal is None:  # nothing says whether more is better
        optima = [gp.best_settings("maximize", over=over), gp.best_settings("minimize", over=over)]
    else:
        cases = [False, True] if over else [False]
        optima = [gp.best_settings(goal, over=over, worst_case=case) for case in cases]
    typical = _rounded(gp.y_.median(), gp.y_.std())
    region = gp.region(below=typical) if goal == "minimize" else gp.region(above=typical)
    interaction = gp.interaction(*leading) if len(leading) == 2 else None
    return Answers(goal, bounds, gp, validation, sobol, effects, interaction, optima, region)


def _rounded(value: float, spread: float) -> float:
    return round(value, -int(np.floor(np.log10(spread))))
