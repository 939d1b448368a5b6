"""Matching a model's inputs to the rows of the table that holds the partitioning factors."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Ints
from doaiq_stats._core.checks import require_same_order
from doaiq_stats._core.errors import InputError, listing

_ARRAY_COLUMNS_CHECKED = 8


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def positions_in(data: pd.DataFrame, X: Any, y: Any = None) -> Ints:
    """The position in `data` of each row of X.

    Rows are matched by the index of X, or else of y. Bare arrays must have all the rows in
    order. Columns that both sides have then serve as a check on the match.
    """
    require_same_order(X, y, "X and y")
    labelled = next((side for side in (X, y) if isinstance(side, pd.DataFrame | pd.Series)), None)
    if labelled is not None:
        positions = _by_index(data, labelled.index)
        _check_named_columns(data, positions, labelled)
    elif X is None or row_count(X) == len(data):
        positions = np.arange(len(data))
    else:
        raise InputError(
            f"X has {row_count(X):,} rows and no index, so it cannot be matched to the "
            f"{len(data):,} rows of data. Pass X or y as a pandas object with the data's index, "
            "as nested cross validation needs; or leave out data= and pass groups=."
        )
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiu":
        _check_array(data, positions, X)
    return positions


def _by_index(data: pd.DataFrame, index: pd.Index) -> Ints:
    if index.equals(data.index):
        return np.arange(len(data))
    if not data.index.is_unique:
        raise InputError(
            f"The data's index repeats {listing(data.index[data.index.duplicated()].unique())}, "
            "so rows cannot be matched. Call reset_index(drop=True) on it before taking X and y."
        )
    positions = data.index.get_indexer(index)
    if (positions < 0).any():
        raise InputError(
            f"Row {listing(index[positions < 0])} of X is not in the data's index. "
            "Take X from the data, and keep its index."
        )
    return positions


def _misaligned(column: object) -> InputError:
    return InputError(
        f"The rows of X and y do not line up with data: column {column!r} disagrees. Were they "
        "reordered, or the index reset? Pass as data= the very table that they were taken from."
    )


def _check_named_columns(
    data: pd.DataFrame, positions: Ints, given: pd.DataFrame | pd.Series
) -> None:
    """A column that both have may be rescaled, recoded or filled in, but not rearranged."""
    table = given.to_frame() if isinstance(given, pd.Series) else given
    counts = [Counter(side.columns.tolist()) for side in (table, data)]
    for name in (name for name, count in counts[0].items() if count == counts[1][name] == 1):
        ours, theirs = data[name], table[name]
        if not ours.index.equals(theirs.index):
            ours = ours.take(positions).set_axis(theirs.index)
        if ours.equals(theirs):
            continue
        pairs = pd.DataFrame({"ours": ours.array, "theirs": theirs.array}).dropna()
        if ours.dtype.kind in "fiumM" and theirs.dtype.kind in "fiumM":
            ranked = pairs.sort_values(["ours", "theirs"], ascending=[True, False])
            agrees = ranked["theirs"].is_monotonic_increasing
        else:
            pairs = pairs.astype(str).drop_duplicates()
            old, new = pairs["ours"], pairs["theirs"]
            agrees = old.is_unique and (set(old) != set(new) or old.equals(new))
        if not agrees:
            raise _misaligned(name)


def _check_array(data: pd.DataFrame, positions: Ints, X: np.ndarray) -> None:
    """Refuse an array whose column holds a column of the data in another order."""
    numbers = data.select_dtypes("number").iloc[positions]
    ours = numbers.to_numpy(dtype=np.float32, na_value=np.nan).T
    lowest, highest = ours.min(axis=1), ours.max(axis=1)
    for theirs in X[:, :_ARRAY_COLUMNS_CHECKED].astype(np.float32).T:
        alike = np.flatnonzero((lowest == theirs.min()) & (highest == theirs.max()))
        if not any(np.array_equal(ours[column], theirs) for column in alike):
            for column in alike:
                if np.array_equal(np.sort(ours[column]), np.sort(theirs)):
                    raise _misaligned(numbers.columns[column])
