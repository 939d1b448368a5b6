"""Grow a study batch by batch, each where the surrogate wants it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from doaiq_stats._core.checks import one_of, positive_number, whole_number
from doaiq_stats._core.result import Result
from doaiq_stats._core.seeds import child_seed
from doaiq_stats.design import Categorical, cross_array
from doaiq_stats.design.distances import coordinates, nearest_distances
from doaiq_stats.study import Study
from doaiq_stats.surrogate import AdditiveGP
from doaiq_stats.workflows.planning import require_successes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PROBES = 1000
_CANDIDATES = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class AdaptiveRun(Result):
    """`gp` is the surrogate of all runs; `reason` says why no batch followed."""

    title = "Adaptive study"
    gp: AdditiveGP
    history: pd.DataFrame
    reason: str

    def tidy(self) -> pd.DataFrame:
        """After each batch of this call: the runs so far, and the surrogate's estimated RMSE."""
        return self.history.copy()

    def notes(self) -> list[str]:
        return [f"Stopped at {self.history.runs.iloc[-1]:,} runs: {self.reason}."]

    def plot(self) -> "Figure":
        """The estimated error as the runs grew."""
        from doaiq_stats._core.plotting import panels

        with panels(size=(4.5, 3)) as (figure, axes):
            axes[0, 0].plot(self.history.runs, self.history.rmse, "-o")
            axes[0, 0].set(xlabel="runs", ylabel="estimated RMSE of the mean", ylim=(0, None))
        return figure


def run_adaptively(
    study: Study,
    response: str,
    *,
    budget: int,
    rmse: float | None = None,
    batch: int = 20,
    goal: Literal["learn", "maximize", "minimize"] = "learn",
    **run_options: Any,
) -> AdaptiveRun:
    """Run the study, then add `suggest` batches until it has `budget` runs or reaches `rmse`.

    `rmse` is the calibrated error of the mean surface, over the space. Each batch is stored before
    it runs, and follows from the study's seed, so calling this again resumes on the same path.
    """
    budget, batch = whole_number(budget, "budget"), whole_number(batch, "batch")
    one_of(goal, "goal", ["learn", "maximize", "minimize"])
    if rmse is not None:
        positive_number(rmse, "rmse")
    paired = study.space[study.paired] if study.paired else None
    cost = study.replicates * (len(paired.levels) if isinstance(paired, Categorical) else 1)
    history = []
    while True:
        study.run(**run_options)
        gp = AdditiveGP(study.space).fit(require_successes(study), response)
        probes = gp.surface_.draw(_PROBES, np.random.default_rng(0))
        error = float(np.sqrt(np.mean(gp.surface_.describe(probes, 0.95)["se"] ** 2)))
        settings = len(study.design)
        history.append({"runs": settings * study.replicates, "rmse": error})
        room = (budget - settings * study.replicates) // cost
        if (accurate := rmse is not None and error <= rmse) or room < 1:
            reason = "the accuracy is reached" if accurate else "the budget is spent"
            return AdaptiveRun(gp, pd.DataFrame(history), reason)
        seed = child_seed(study.random_state, settings)
        more = gp.suggest(
            min(batch, room), goal=goal, candidates=_workable(study, seed), random_state=seed
        )
        if isinstance(paired, Categorical):
            more = cross_array(more.drop(columns=paired.name), paired)
        study.add(more, repeat=True)


def _workable(study: Study, seed: int) -> pd.DataFrame | None:
    """Settings nearer to one that worked than to one that only failed, if any only failed.

    The surrogate never sees failures, so it would keep asking for runs just where they happen.
    """
    space, design = study.space, study.design
    worked = design.index.isin(study.successes().setting)
    if worked.all():
        return None
    pool = space.sample(_CANDIDATES, random_state=seed)
    tried, points = (coordinates(space.encode(table), space) for table in (design, pool))
    good, bad = (nearest_distances(tried[rows], points) for rows in (worked, ~worked))
    return pool[good <= bad]
