"""Checks on arguments and tables, with messages that name the fault."""

from collections.abc import Collection, Hashable, Iterable
from difflib import get_close_matches
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Floats
from doaiq_stats._core.errors import InputError, listing


def whole_number(value: Any, name: str, *, least: int | None = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `least`."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole or (least is not None and value < least):
        floor = "" if least is None else f" of at least {least}"
        raise InputError(f"{name} must be a whole number{floor}; got {value!r}.")
    return int(value)


def finite_number(value: Any, name: str) -> float:
    """Return `value` as a float, if it is a finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
        raise InputError(f"{name} must be a finite number; got {value!r}.")
    return float(value)


def positive_number(value: Any, name: str) -> float:
    """Return `value` as a float, if it is finite and above zero."""
    if finite_number(value, name) <= 0:
        raise InputError(f"{name} must be above 0; got {value!r}.")
    return float(value)


def proportion(value: Any, name: str) -> float:
    """Return `value` as a float, if it lies strictly between 0 and 1."""
    if not 0 < finite_number(value, name) < 1:
        raise InputError(f"{name} must lie between 0 and 1, exclusive; got {value!r}.")
    return float(value)


def as_names(names: str | Iterable[str]) -> list[str]:
    """A list of names, where one name may stand alone."""
    return [names] if isinstance(names, str) else list(names)


def one_of(value: Any, name: str, options: Collection[Any]) -> None:
    """Raise unless `value` is among `options`."""
    if not pd.api.types.is_hashable(value) or value not in list(options):
        raise InputError(f"{name} must be one of {listing(options, most=20)}; got {value!r}.")


def require_columns(table: pd.DataFrame, columns: Iterable[Hashable], *, what: str) -> None:
    """Raise unless `table` is a DataFrame that has each of `columns` exactly once."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Pass {what} as a pandas DataFrame; got {type(table).__name__}.")
    columns = list(columns)
    if several := [name for name in columns if not pd.api.types.is_hashable(name)]:
        raise InputError(
            f"Expected the name of one column; got {several[0]!r:.60}. Join several columns into "
            "one, or stack them with pd.melt."
        )
    if missing := [column for column in columns if column not in table.columns]:
        others = [str(column) for column in table.columns if column not in columns]
        close = get_close_matches(str(missing[0]), others, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(table.columns)}."
        raise InputError(f"There is no column {listing(missing)} in {what}. {hint}")
    if not table.columns.is_unique:
        repeated = set(table.columns[table.columns.duplicated()])
        if doubled := [column for column in columns if column in repeated]:
            raise InputError(f"Column {listing(doubled)} appears twice in {what}; keep one.")


def require_complete(column: pd.Series) -> None:
    """Raise if `column` has missing values, naming their rows."""
    if (missing := np.asarray(column.array.isna())).any():
        raise InputError(
            f"Column {column.name!r} is missing (NaN) in row {listing(column.index[missing])}. "
            "Fill or drop those rows."
        )


def finite_values(column: pd.Series) -> Floats:
    """Return a column as floats, or raise naming the rows that are not finite numbers."""
    if column.dtype.kind in "mM":  # their numbers would depend on the unit that pandas chose
        raise InputError(
            f"Column {column.name!r} must hold numbers, not dates or durations. Convert it to a "
            "unit, such as hours elapsed."
        )
    require_complete(column)
    numbers = column if column.dtype.kind in "fiub" else pd.to_numeric(column, errors="coerce")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        raise InputError(
            f"Column {column.name!r} must hold finite numbers, but has "
            f"{listing(column[bad], most=1)} in row {listing(column.index[bad])}."
        )
    return values


def require_same_order(first: Any, second: Any, names: str) -> None:
    """Rows are paired by position, so refuse two pandas objects whose labels say otherwise."""
    labelled = all(isinstance(side, pd.DataFrame | pd.Series) for side in (first, second))
    if labelled and not first.index.equals(second.index) and first.index.isin(second.index).all():
        raise InputError(
            f"{names} have the same index labels in another order, not row for row. Sort them "
            "alike or, to match rows by position, pass arrays."
        )
