"""What is known of each unit at the horizon."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from doaiq_stats._core.arrays import Bools, Floats
from doaiq_stats._core.checks import require_complete, whole_number
from doaiq_stats._core.errors import InputError, listing
from doaiq_stats.functional.readings import Clock, by_unit, require_table, unit_codes


def outcomes(data: pd.DataFrame, unit: Hashable, failed: Hashable) -> pd.Series:
    """Whether each unit fails."""
    require_table(data, [unit, failed])
    require_complete(data[failed])
    labels = by_unit(data, unit, failed)
    if odd := [label for label in labels.unique() if label not in (0, 1)]:
        raise InputError(
            f"Column {failed!r} must be True or 1 for units that fail, and False or 0 for the "
            f"rest; it has {listing(odd)}."
        )
    return labels.astype(bool)


@dataclass(frozen=True)
class Window:
    """The start of a test, up to and including `horizon`."""

    unit: Hashable
    time: Hashable
    horizon: Any
    thin: int

    def _times(self, data: pd.DataFrame) -> tuple[Clock, Floats, float]:
        require_table(data, [self.unit, self.time])
        if self.horizon is None or pd.api.types.is_list_like(self.horizon):
            raise InputError(
                f"horizon must be the one time at which to decide; got {self.horizon}."
            )
        clock = Clock.of(data[self.time])
        return clock, clock.numbers(data[self.time]), clock.argument(self.horizon, "horizon")[0]

    def rows(self, data: pd.DataFrame) -> pd.DataFrame:
        """Every `thin`-th reading up to the horizon, from each unit's first, in order of time."""
        (_, times, horizon), (units, ids) = self._times(data), unit_codes(data[self.unit])
        early = np.flatnonzero(times <= horizon)
        counts = np.bincount(units[early], minlength=len(ids))
        if not counts.all():
            raise InputError(
                f"Unit {listing(ids[counts == 0])} has no reading by the horizon, {self.horizon}. "
                "Choose a later horizon or drop it, and count time from each unit's own start."
            )
        early = early[np.lexsort((times[early], units[early]))]
        places = np.arange(len(early)) - np.repeat(counts.cumsum() - counts, counts)
        return data.iloc[early[places % whole_number(self.thin, "thin") == 0]]

    def already_failed(self, data: pd.DataFrame, fails: Bools, failure_time: Hashable) -> Bools:
        """Which of the sorted units failed by the horizon.

        Without a column of failure times, a failing unit is taken to fail at its last reading.
        """
        clock, times, horizon = self._times(data)
        if failure_time is not None:
            early = fails.copy()
            stated = by_unit(data, self.unit, failure_time)
            early[fails] = clock.numbers(stated[fails]) <= horizon
            return early
        last = pd.Series(times).groupby(unit_codes(data[self.unit])[0]).max().to_numpy()
        if last.max() > horizon or fails.all():
            return fails & (last <= horizon)
        # The table ends at the horizon, so a series has stopped only if its closing silence is
        # twice as long as nearly any passing unit's.
        silence = last.max() - last
        return fails & (silence > 2 * np.quantile(silence[~fails], 0.95))
