"""From a pilot study to advice on how to spend a budget."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from doaiq_stats._core.checks import finite_number, whole_number
from doaiq_stats._core.errors import InputError
from doaiq_stats._core.result import Result
from doaiq_stats.design import Space, maxpro_design
from doaiq_stats.study import Study
from doaiq_stats.study.attempt import Response
from doaiq_stats.surrogate import AdditiveGP

_REPLICATES = (1, 2, 3, 5)
_MOST_SETTINGS = 2000  # past this, fitting the surrogate is itself slow
_PROBES = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Advice(Result):
    """`settings` and `replicates` are the split of the budget with the lowest expected error."""

    title = "How to spend the budget"
    response: str
    seconds_per_run: float
    noise_sd: float
    runs: int
    options: pd.DataFrame

    @property
    def settings(self) -> int:
        return int(self.options.settings[self.options.expected_rmse.idxmin()])

    @property
    def replicates(self) -> int:
        return int(self.options.replicates[self.options.expected_rmse.idxmin()])

    def tidy(self) -> pd.DataFrame:
        """Each split of the budget, with the surrogate's expected error about the mean surface."""
        return self.options.copy()

    def notes(self) -> list[str]:
        return [
            f"A run takes {self.seconds_per_run:.3g} s, and {self.response} varies between "
            f"replicates with a standard deviation of {self.noise_sd:.3g}.",
            f"For {self.runs:,} runs, use {self.settings:,} settings x {self.replicates} "
            "replicates. The expected errors take the pilot's surrogate as true, so trust their "
            "order more than their size.",
        ]


def pilot(
    folder: str | PathLike[str],
    space: Space,
    response: Response,
    *,
    settings: int = 20,
    random_state: int = 0,
    **run_options: Any,
) -> Study:
    """Run a small study with two replicates, from which `advise` learns the cost and the noise."""
    design = maxpro_design(space, settings, random_state=random_state)
    study = Study(folder, space, design, response, replicates=2, random_state=random_state)
    study.run(**run_options)
    return study


def advise(
    study: Study,
    response: str,
    *,
    runs: int | None = None,
    hours: float | None = None,
    jobs: int = 1,
) -> Advice:
    """Weigh more settings against more replicates, for a budget of `runs`, or `hours` on `jobs`.

    The pilot's surrogate says how smooth and how noisy the response is. For each split, a design
    is made and the error that the surrogate would have after it is computed.
    """
    if (runs is None) == (hours is None):
        raise InputError("Give the budget as either runs or hours.")
    usable = study.successes()
    gp = AdditiveGP(study.space, algebra="dense").fit(usable, response)
    seconds = float(study.log().seconds.mean())
    if hours is not None:
        if not seconds:
            raise InputError("Imported runs carry no timings; give the budget as runs.")
        runs = int(finite_number(hours, "hours") * 3600 * whole_number(jobs, "jobs") / seconds)
    runs = whole_number(runs, "The budget, in runs,", least=2)
    surface, space = gp.surface_, study.space
    probes = surface.draw(_PROBES, np.random.default_rng(0))
    least = -(-runs // _MOST_SETTINGS)
    choices = [least * multiple for multiple in _REPLICATES if runs >= 2 * least * multiple]
    rows = []
    for replicates in choices:
        design = space.encode(maxpro_design(space, runs // replicates, effort=0.1, random_state=0))
        rows.append((len(design), replicates, surface.expected_error(design, replicates, probes)))
    spread = usable.groupby("setting")[response].var().mean()
    if np.isnan(spread):  # no replicates, so the surrogate's estimate has to do
        limits = gp.predict_interval(usable, 0.6827)
        spread = ((limits.upper - limits.lower) ** 2).mean() / 4
    options = pd.DataFrame(rows, columns=["settings", "replicates", "expected_rmse"])
    return Advice(response, seconds, float(np.sqrt(spread)), runs, options)
