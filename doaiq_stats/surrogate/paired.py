"""Compare algorithms that ran on the same data with the same seeds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from doaiq_stats._core.checks import one_of, proportion, require_columns
from doaiq_stats._core.errors import InputError
from doaiq_stats._core.result import Result
from doaiq_stats.design import Categorical, Space
from doaiq_stats.surrogate.gp import AdditiveGP
from doaiq_stats.surrogate.layout import affordable_runs
from doaiq_stats.validation.intervals import critical_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_SETTINGS_TO_MAP = 8


class PairedStudy(Protocol):
    @property
    def space(self) -> Space: ...
    @property
    def paired(self) -> str | None: ...
    def results(self) -> pd.DataFrame: ...


@dataclass(frozen=True, repr=False, eq=False)
class PairedDifference(Result):
    """Each level minus the baseline: overall, and as `surrogates` over the other factors."""

    title = "Paired comparison"
    response: str
    level: float
    overall: pd.DataFrame
    surrogates: dict[Any, AdditiveGP]

    def tidy(self) -> pd.DataFrame:
        """One row a level: the mean difference, its interval, and the pairs used and lost."""
        return self.overall.copy()

    def notes(self) -> list[str]:
        notes = []
        for row in self.overall.itertuples():
            note = (
                f"{self.response} with {row.level} minus {row.baseline} is {row.difference:.3g} on "
                f"average ({self.level:.0%} interval {row.lower:.3g} to {row.upper:.3g}), from "
                f"{row.pairs:,} pairs."
            )
            if row.incomplete:
                note += f" {row.incomplete:,} pairs lack a result on one side and are left out."
            if gp := self.surrogates.get(row.level):
                limits = gp.predict_table(gp.X_, self.level)
                note += (
                    f" It is clearly higher at {(limits.mean_lower > 0).mean():.0%} of the "
                    f"settings and clearly lower at {(limits.mean_upper < 0).mean():.0%}."
                )
                if len(gp.y_) < row.pairs:
                    note += f" That is from a random {len(gp.y_):,} of the pairs."
            notes.append(note)
        return notes

    def figures(self) -> list["Figure"]:
        """For each level, its difference along each other factor."""
        figures = [gp.main_effects(level=self.level).plot() for gp in self.surrogates.values()]
        for axis in (axis for figure in figures for axis in figure.axes):
            axis.axhline(0, color="black", lw=0.6)
        return figures

    def plot(self) -> "Figure":
        """The first level's difference along each other factor."""
        if not self.surrogates:
            raise InputError(
                f"Mapping a difference takes {_LEAST_SETTINGS_TO_MAP} distinct settings."
            )
        return self.figures()[0]


def paired_difference(
    study: PairedStudy, response: str, *, baseline: Any = None, level: float = 0.95
) -> PairedDifference:
    """How each level of a study's paired factor differs from the baseline, by default the first.

    Pairing removes the variation that the algorithms share. The interval treats settings, not
    runs, as the sample, so it speaks of the whole space; at a single setting, it treats replicates.
    """
    if study.paired is None:
        raise InputError("The study has no paired factor; create it with paired='name'.")
    factor, table, level = study.space[study.paired], study.results(), proportion(level, "level")
    assert isinstance(factor, Categorical)
    require_columns(table, [response], what="the results")
    baseline = factor.levels[0] if baseline is None else baseline
    one_of(baseline, "baseline", factor.levels)
    others = [other for other in study.space if other != factor]
    columns = [column for other in others for column in other.columns]
    values = table[response].where(table.status == "ok")
    by_level = values.set_axis(pd.MultiIndex.from_frame(table[[*columns, "seed"]]))
    reference = by_level[(table[factor.name] == baseline).to_numpy()]
    rows, surrogates = [], {}
    for name in (name for name in factor.levels if name != baseline):
        differences = by_level[(table[factor.name] == name).to_numpy()] - reference
        pairs = differences.dropna().rename(f"{response} difference, {name} - {baseline}")
        units = pairs.groupby(columns, observed=True).mean() if columns else pairs
        if len(units) >= _LEAST_SETTINGS_TO_MAP and columns:
            settings = pairs.index.to_frame(index=False)
            kept = affordable_runs(space := Space(*others), settings)
            gp = AdditiveGP(space, keep_outliers=True)  # as the overall mean does
            surrogates[name] = gp.fit(settings[kept], pairs.reset_index(drop=True)[kept])
        units = units if len(units) > 1 else pairs
        if len(units) < 2:
            raise InputError(
                f"Comparing {name!r} with {baseline!r} takes 2 complete pairs; got {len(pairs)}."
            )
        mean, se = units.mean(), units.std() / np.sqrt(len(units))
        reach = critical_value(level, len(units) - 1) * se
        counts = len(pairs), len(differences) - len(pairs)
        rows.append((name, baseline, mean, se, mean - reach, mean + reach, *counts))
    names = ["level", "baseline", "difference", "se", "lower", "upper", "pairs", "incomplete"]
    return PairedDifference(response, level, pd.DataFrame(rows, columns=names), surrogates)
