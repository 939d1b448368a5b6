import numpy as np
import pandas as pd
import pytest

from doaiq_stats import InputError
from doaiq_stats._core.checks import finite_values, one_of, require_columns


@pytest.mark.parametrize("value", [pd.Timestamp("2027-01-31"), pd.Timedelta("2h")])
def test_dates_and_durations_are_not_numbers(value):
    with pytest.raises(InputError, match="'when' must hold numbers, not dates or durations"):
        finite_values(pd.Series([value], name="when"))


def test_a_list_is_not_a_column_name():
    with pytest.raises(InputError, match=r"name of one column; got \['a', 'b'\]"):
        require_columns(pd.DataFrame({"a": [1], "b": [2]}), [["a", "b"]], what="the data")


def test_an_array_is_not_an_option():
    with pytest.raises(InputError, match="rule must be one of"):
        one_of(np.array(["a", "b"]), "rule", ["a", "b"])
