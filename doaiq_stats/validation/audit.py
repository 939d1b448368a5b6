"""Checks for leaks and imbalance in a split, wherever it was made."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Bools, Ints
from doaiq_stats._core.checks import require_columns
from doaiq_stats._core.errors import InputError, listing
from doaiq_stats._core.result import Result
from doaiq_stats.validation.factors import (
    Columns,
    Factor,
    column_list,
    count_times,
    count_times_before,
    pair_codes,
    require_factors,
    row_hashes,
    time_codes,
    unit_columns,
)
from doaiq_stats.validation.plan import SplitPlan

# A count of faults, and a sentence about them.
Finding = tuple[int, str]

_ARGUMENT_OF_CHECK = {
    "shared units": "unit",
    "replicates on both sides": "settings",
    "time leaks": "time",
    "unequal strata": "stratify",
    "inestimable terms": "formula",
}


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Result):
    """What an audit found. `passed` is true if no check that ran found a fault."""

    title = "Split audit"

    findings: pd.DataFrame

    @property
    def passed(self) -> bool:
        return bool(self.findings["passed"].all())

    def tidy(self) -> pd.DataFrame:
        """One row for each split and check: `passed`, the `count` of faults, and the `detail`."""
        return self.findings.copy()

    def summary_table(self) -> pd.DataFrame:
        """The worst split of each check."""
        worst = self.findings.groupby("check", sort=False)["count"].idxmax()
        return self.findings.loc[worst]

    def notes(self) -> list[str]:
        failed = self.findings.loc[~self.findings["passed"], "check"].unique()
        notes = [f"Failed: {', '.join(failed)}." if len(failed) else "Every check that ran passed."]
        if (splits := self.findings["split"].nunique()) > 1:
            notes.append(f"Each check shows the worst of {splits:,} splits.")
        ran = set(self.findings["check"])
        if unrun := [f"{c} ({name}=)" for c, name in _ARGUMENT_OF_CHECK.items() if c not in ran]:
            notes.append(f"Not checked: {', '.join(unrun)}.")
        return notes


def audit_split(
    train: Any,
    holdout: Any = None,
    *,
    data: pd.DataFrame | None = None,
    unit: Columns = None,
    hierarchy: Columns = None,
    settings: Columns = None,
    stratify: Columns = None,
    time: Hashable | None = None,
    horizon: Any = None,
    gap: Any = None,
    formula: str | None = None,
) -> Audit:
    """Look for the ways in which a holdout can fail to be new, or to be fair.

    Pass two DataFrames; a `SplitPlan`, whose own factors are the defaults; or, with `data`, two
    arrays of row positions or masks, or many such pairs, as a splitter's `split` yields.

    Duplicate rows are always sought. Each other check runs when its argument is given:

    - `unit` (and `hierarchy`): units on both sides;
    - `settings`: holdout rows that replicate a training row's values in these columns, which is
      a fault if the goal is to predict at new settings;
    - `time`: training rows not before the holdout by `gap`, or any rows after a `horizon`;
    - `stratify`: strata that miss their share of the holdout by more than rounding explains;
    - `formula`: patsy terms that all the rows can estimate, but the training rows cannot.

    Examples
    --------
    >>> data = pd.DataFrame({"unit": list("aabbcc"), "y": range(6)})
    >>> audit = audit_split(data[:3], data[3:], unit="unit")
    >>> audit.passed, audit.tidy()["detail"][0]
    (False, "'b' on both sides, with 33% of the holdout rows.")
    """
    held = [unit_columns(unit, hierarchy)]
    strata, replicated = column_list(stratify, "stratify"), column_list(settings, "settings")
    if isinstance(train, SplitPlan):
        scheme = train.scheme
        held, strata = held if held[0] else scheme.held, strata or scheme.stratify
        if time is None and horizon is None and gap is None:
            horizon, gap = scheme.horizon, scheme.gap
        time = scheme.time if time is None else time
    if time is None and (horizon is not None or gap is not None):
        raise InputError("horizon and gap need time=, the column of times.")
    named = [*held[0], *held[-1], *replicated, *strata, *column_list(time, "time")]
    records = []
    for name, table, out in _sides(train, holdout, data, named):
        if out.all() or not out.any():
            raise InputError(f"{name} has no {'training' if out.any() else 'holdout'} rows.")
        found = [("shared units", _shared(Factor.of(table, c), out)) for c in held if c]
        if replicated:
            found.append(("replicates on both sides", _shared(Factor.of(table, replicated), out)))
        found.append(("duplicate rows", _duplicates(table, out)))
        if time is not None:
            found.append(("time leaks", _time_leaks(table[time], out, horizon, gap)))
        if strata:
            found.append(("unequal strata", _unequal_strata(table, out, held[0], strata)))
        if formula is not None:
            found.append(("inestimable terms", _inestimable(table, out, formula)))
        records += [(name, check, not n, n, detail if n else "") for check, (n, detail) in found]
    if not records:
        raise InputError("There are no splits to audit. A generator can be read only once.")
    return Audit(pd.DataFrame(records, columns=["split", "check", "passed", "count", "detail"]))


def _sides(
    train: Any, holdout: Any, data: pd.DataFrame | None, factors: list[Hashable]
) -> Iterator[tuple[str, pd.DataFrame, Bools]]:
    """Each split's name, its rows stacked in one table, and which of them are held out."""
    pairs: Iterator[tuple[str, Any, Any]]
    if isinstance(train, SplitPlan):
        data, pairs = train.data, _pairs_of(train)
    elif isinstance(train, pd.DataFrame) and isinstance(holdout, pd.DataFrame):
        require_columns(holdout, [*factors, *train.columns], what="the holdout")
        require_columns(train, [*factors, *holdout.columns], what="the training part")
        data = pd.concat([part for part in (train, holdout) if len(part)] or [train])
        rows = np.arange(len(data))
        pairs = iter([("Split 1", rows[: len(train)], rows[len(train) :])])
    elif data is None or hasattr(train, "split") or isinstance(train, pd.DataFrame):
        raise InputError(
            "Pass two DataFrames, or a SplitPlan, or data= with row positions: two arrays, or "
            "the pairs from a splitter's split()."
        )
    else:
        listed = train if holdout is None else [(train, holdout)]
        pairs = ((f"Split {n}", kept, out) for n, (kept, out) in enumerate(listed, 1))
    require_factors(data, factors)
    for name, *parts in pairs:
        kept, out = (_positions(part, data.index) for part in parts)
        rows = np.concatenate([kept, out])
        yield name, data.take(rows), np.arange(len(rows)) >= len(kept)


def _pairs_of(plan: SplitPlan) -> Iterator[tuple[str, Ints, Ints]]:
    for split in plan.splits:
        train, holdout, *test = split.parts
        yield split.id, train, holdout
        if test:
            yield f"{split.id}, test", np.concatenate([train, holdout]), test[0]


def _positions(rows: Any, index: pd.Index) -> Ints:
    count = len(index)
    if isinstance(rows, pd.Index) and not index.equals(pd.RangeIndex(count)):
        raise InputError("Index labels are not row positions. Pass each side as data.loc[labels].")
    try:
        return np.arange(count)[np.asarray(rows) if len(rows) else []]
    except IndexError:
        raise InputError(
            f"Rows must be positions from 0 to {count - 1}, or a mask of {count} booleans."
        ) from None


def _shared(factor: Factor, out: Bools) -> Finding:
    leaked = np.isin(factor.codes[out], factor.codes[~out])
    levels = np.unique(factor.codes[out][leaked])
    names = listing(factor.names(levels), most=4)
    return len(levels), f"{names} on both sides, with {leaked.mean():.0%} of the holdout rows."


def _duplicates(table: pd.DataFrame, out: Bools) -> Finding:
    hashes = pd.Series(row_hashes(table))
    copies = table.index[out][hashes[out].isin(hashes[~out])]
    return len(copies), f"Holdout row {listing(copies, most=4)} equals a training row."


def _time_leaks(column: pd.Series, out: Bools, horizon: Any, gap: Any) -> Finding:
    codes, times = time_codes(column)
    if horizon is not None:
        late = (codes >= count_times(times, up_to=horizon)).sum()
        return late, f"Rows run to {times[-1]}, past the horizon {horizon}."
    start = codes[out].min()
    late = (codes[~out] >= count_times_before(times, start, gap)).sum()
    return (
        late,
        f"Training runs to {times[codes[~out].max()]}; the holdout starts at {times[start]}.",
    )


def _unequal_strata(
    table: pd.DataFrame, out: Bools, unit: list[Hashable], stratify: list[Hashable]
) -> Finding:
    strata = Factor.of(table, stratify)
    # A unit counts once in each stratum and side where it has rows.
    units = Factor.of(table, unit + stratify).codes if unit else np.arange(len(table))
    first = np.unique(pair_codes(units, out.astype(np.int64)), return_index=True)[1]
    sizes, held = np.bincount(strata.codes[first]), np.bincount(strata.codes[first], out[first])
    share = held.sum() / sizes.sum()
    # Rounding moves a stratum by under one unit, and its share of the total by under one more.
    excess = np.abs(held - share * sizes) - 1 - sizes / sizes.sum()
    worst = np.argmax(excess, keepdims=True)
    return (excess > 0).sum(), (
        f"Stratum {listing(strata.names(worst))} has {held[worst][0]:.0f} of its "
        f"{sizes[worst][0]} units in the holdout; its share is {share * sizes[worst][0]:.1f}."
    )


def _inestimable(table: pd.DataFrame, out: Bools, formula: str) -> Finding:
    from doaiq_stats.validation.estimability import lost_terms

    lost = lost_terms(table.reset_index(drop=True), ~out, formula)
    return len(lost), f"Training cannot estimate {listing(lost)} ({sum(lost.values())} df lost)."
