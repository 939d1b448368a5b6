"""The standard analysis of a study, or of any table of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from doaiq_stats._core.checks import as_names, finite_values, one_of, require_columns
from doaiq_stats._core.errors import InputError, in_words, listing
from doaiq_stats._core.result import Result
from doaiq_stats.design.space import Space, check_space
from doaiq_stats.reporting.answers import Answers, Goal, answer
from doaiq_stats.reporting.bounds import Bounds, bounds_of, require_responses
from doaiq_stats.reporting.findings import response_findings
from doaiq_stats.study import Study
from doaiq_stats.surrogate.paired import PairedDifference, paired_difference

_MODELLED_BY_DEFAULT = 4


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Result):
    """`answers` holds each modelled response's surrogate and what it says; `skipped` why not."""

    title = "Findings"
    study: Study | None
    space: Space
    table: pd.DataFrame  # every run, failed ones too
    usable: pd.DataFrame
    responses: list[str]
    answers: dict[str, Answers]
    skipped: dict[str, str]
    baselines: Mapping[str, str]
    paired: dict[str, PairedDifference]

    def tidy(self) -> pd.DataFrame:
        """Each response's distribution over the successful runs."""
        if self.usable.empty or not self.responses:
            return pd.DataFrame()
        digest = self.usable[self.responses].agg(["count", "mean", "std", "min", "median", "max"]).T
        return digest.astype({"count": int}).rename_axis("response").reset_index()

    def overview(self) -> list[str]:
        """How many runs the findings rest on, and what was left out."""
        settings = len(self.usable.drop_duplicates(self.space.columns))
        notes = [f"These findings rest on {len(self.usable):,} runs at {settings:,} settings."]
        if failed := len(self.table) - len(self.usable):
            notes.append(f"{failed:,} further runs failed or have no response, and are left out.")
        if self.study and (pending := self.study.status()["pending"]):
            notes.append(f"The study is not finished: {pending:,} runs are pending.")
        if self.study and "response_version" in self.table:
            notes.append("The response changed during the study, and its versions are pooled here.")
        if rest := [name for name in self.responses if name not in self.answers | self.skipped]:
            notes.append(f"Plotted but not modelled: {in_words(rest)}.")
        return notes + [f"No surrogate for {name}: {why}" for name, why in self.skipped.items()]

    def findings(self) -> dict[str, list[str]]:
        """Plain sentences about each response that was compared or modelled."""
        lines = {name: result.notes() for name, result in self.paired.items()}
        for name, answers in self.answers.items():
            found = response_findings(self.usable, answers, self.baselines.get(name))
            lines[name] = lines.get(name, []) + found
        return lines

    def notes(self) -> list[str]:
        return self.overview() + [line for lines in self.findings().values() for line in lines]

    def parts(self) -> list[Result]:
        from doaiq_stats.reporting.analysis_sections import analysis_sections

        return [*analysis_sections(self)]


def analyze(
    runs: Study | pd.DataFrame,
    responses: str | Sequence[str] | None = None,
    *,
    space: Space | None = None,
    goal: Goal | None = None,
    over: Sequence[str] = (),
    baselines: Mapping[str, str] | None = None,
    bounds: Mapping[str, Bounds | None] | None = None,
) -> Analysis:
    """Fit and validate a surrogate for each response, and put what it shows into words.

    Parameters
    ----------
    runs
        A study, or a table of runs together with its `space` and `responses`.
    responses
        Those to model; by default a study's first four.
    goal
        Whether more or less is better. Without it, both extremes are reported.
    over
        Factors that nobody controls, such as data quality. The best settings of the others are
        found on average over these, and in the worst case.
    baselines
        For a response, another that holds what doing nothing would score.
    bounds
        For a response, its limits, such as (0, 1), which its effects, optima and their intervals
        then keep to. One named like an accuracy, recall, F1 or AUC has those of a proportion or a
        percentage, unless it is given None.
    """
    one_of(goal, "goal", [None, "maximize", "minimize"])
    named = as_names([] if responses is None else responses)
    over, baselines, bounds = as_names(over), baselines or {}, bounds or {}
    for option, given in (("baselines", baselines), ("bounds", bounds)):
        if not isinstance(given, Mapping):
            raise InputError(f"Pass {option} as a dict, with responses for keys; got {given!r}.")
    if isinstance(runs, Study):
        study, space, table = runs, runs.space, runs.results()
        usable, every = table[table.status == "ok"], runs.response_names(table)
    elif space is None or not named:
        raise InputError("With a table, name the responses and give the space of its factors.")
    else:
        require_columns(runs, named, what="the table")
        study, space, table = None, check_space(space), runs.reset_index(drop=True)
        usable, every = table.dropna(subset=named, how="all"), named
        usable = usable.assign(**{name: _numbers(usable[name]) for name in named})
        space.encode(table, what="the table")
    if clash := [name for name in named if name in space.columns]:
        raise InputError(f"{listing(clash)} cannot be both a factor and a response.")
    for name in over:
        space[name]
    answers, skipped, paired = {}, {}, {}
    if len(usable):
        require_columns(
            usable, [*named, *baselines, *baselines.values(), *bounds], what="the results"
        )
        require_responses(bounds, every if study else [c for c in table if c not in space.columns])
        usable = usable.assign(**{name: _numbers(usable[name]) for name in baselines.values()})
        for name in named or every[:_MODELLED_BY_DEFAULT]:
            limits = bounds_of(usable[name].dropna(), bounds)
            try:
                if study and study.paired:
                    paired[name] = paired_difference(study, name)
                answers[name] = answer(usable, space, name, goal, over, limits)
            except InputError as error:
                skipped[name] = str(error)
    ordered = list(dict.fromkeys([*named, *every]))
    return Analysis(study, space, table, usable, ordered, answers, skipped, baselines, paired)


def _numbers(column: pd.Series) -> pd.Series:
    """A response as floats, with its missing values kept."""
    present = column.dropna()
    return pd.Series(finite_values(present), present.index).reindex(column.index)
