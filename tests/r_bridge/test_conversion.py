import datetime

import numpy as np
import pandas as pd
import pytest
from dateutil.tz import tzutc
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import doaiq_stats as dq
import r_bridge
from r_bridge import evaluate

TIMES = pd.to_datetime(["2024-03-01 12:00:00.000001", None, "1960-01-01 00:00:00.5"])
# Each column with R's class for it. Where a type has a missing value, it is the second.
COLUMNS = {
    "float": (pd.Series([0.1, np.nan, -np.inf]), "numeric"),
    "float32": (pd.Series([0.1, np.nan, 2], dtype="float32"), "numeric"),
    "Float64": (pd.Series([0.1, None, 2], dtype="Float64"), "numeric"),
    "int": (pd.Series([1, -5, 2**31 - 1]), "integer"),
    "uint8": (pd.Series([1, 0, 255], dtype="uint8"), "integer"),
    "Int32": (pd.Series([1, None, -3], dtype="Int32"), "integer"),
    "R's NA as a value": (pd.Series([-(2**31), 0, 1]), "numeric"),
    "past 32 bits": (pd.Series([2**53, None, -(2**40)], dtype="Int64"), "numeric"),
    "past 53 bits": (pd.Series([2**53 + 1, None, -(2**63)], dtype="Int64"), "character"),
    "uint64": (pd.Series([2**64 - 1, 0, 1], dtype="uint64"), "character"),
    "bool": (pd.Series([True, False, True]), "logical"),
    "boolean": (pd.Series([True, None, False], dtype="boolean"), "logical"),
    "complex": (pd.Series([1j, 2, 3 - 1j]), "complex"),
    "text": (pd.Series(["größe 数 🙂", None, "NA"]), "character"),
    "string": (pd.Series(["", None, "x" * 20_000], dtype="string"), "character"),
    "object": (pd.Series(["a", np.nan, "b"], dtype=object), "character"),
    "factor": (pd.Categorical(["z", None, "a"], ["z", "unused", "a"]), "factor"),
    "ordered": (pd.Categorical(["lo", None, "hi"], ["lo", "hi"], ordered=True), "ordered"),
    "integer levels": (pd.Categorical([10, None, 2**60], [2**60, 10]), "factor"),
    "float levels": (pd.Categorical([0.1 + 0.2, None, 0.3]), "factor"),
    "boolean levels": (pd.Categorical([True, None, False], [True, False]), "factor"),
    "mixed levels": (pd.Categorical(["auto", None, 3], ["auto", 3, 0.5]), "factor"),
    "mixed numbers": (pd.Categorical([3, None, 0.5], pd.Index([3, 0.5], dtype=object)), "factor"),
    "one level": (pd.Categorical([7, None, 7]), "factor"),
    "intervals": (pd.cut([1, np.nan, 5], [0, 2, 9]), "ordered"),
    "times": (TIMES, "POSIXct"),
    "zoned": (TIMES.tz_localize("Europe/Berlin"), "POSIXct"),
    "offset": (TIMES.tz_localize("+02:00"), "POSIXct"),
    "durations": (TIMES - TIMES[0], "difftime"),
}
INDEXES = {
    "shuffled": pd.Index([7, 0, 3]),
    "named": pd.Index([7, 0, 3], name="unit"),
    "repeated": pd.Index([1, 1, 0]),
    "negative": pd.Index([-1, 5, 2**40]),
    "text": pd.Index(["b", "ä", "c"]),
    "times": TIMES,
    "levels": pd.MultiIndex.from_arrays([["a", "a", "b"], [2, 1, 1]], names=["line", 0]),
}


def round_trip(value):
    return evaluate("x", x=value).value


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_is_right_in_r_and_comes_back_whole(name):
    column, r_class = COLUMNS[name]
    table = pd.DataFrame({"x": column})
    found = evaluate("list(table, class(table$x)[1], is.na(table$x))", table=table).value
    assert_frame_equal(found[0], table, check_exact=True)
    assert list(map(type, found[0].x.dropna())) == list(map(type, table.x.dropna()))
    assert found[1] == r_class
    assert found[2].tolist() == table.x.isna().tolist()


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_short_tables_come_back(rows):
    table = pd.DataFrame({name: column for name, (column, _) in COLUMNS.items()})[:rows]
    assert_frame_equal(round_trip(table), table, check_exact=True)


@pytest.mark.parametrize("name", INDEXES)
def test_labels_follow_their_rows(name):
    table = pd.DataFrame({"a": [3, 1, 2], "b": 0.5}, index=INDEXES[name])
    assert_frame_equal(round_trip(table), table)
    assert_frame_equal(evaluate("x[order(x$a), ]", x=table).value, table.sort_values("a"))
    renumbered = evaluate("x <- x[order(x$a), ]; rownames(x) <- NULL; x", x=table).value
    assert_frame_equal(renumbered, table.sort_values("a", ignore_index=True))


@pytest.mark.parametrize(
    "labels",
    [[0, 1], ["a", "a"], ["1", 1], pd.MultiIndex.from_tuples([("a", 1), ("b", 2)])],
    ids=str,
)
def test_column_labels_come_back(labels):
    table = pd.DataFrame([[1, "x"]], columns=labels)
    assert_frame_equal(round_trip(table), table)


def test_awkward_names_stay_text(awkward_name):
    table = pd.DataFrame({awkward_name: pd.Categorical([awkward_name])})
    found = evaluate("list(names(x), levels(x[[1]]), nchar(names(x)))", x=table).value
    assert found == [awkward_name, awkward_name, len(awkward_name)]


@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.floats(),
            st.none() | st.text(st.characters(min_codepoint=1, codec="utf-8")),
        )
    )
)
def test_any_values_come_back(rows):
    dtypes = ["Int64", "float64", "string"]
    table = pd.DataFrame({d: pd.array([row[i] for row in rows], d) for i, d in enumerate(dtypes)})
    assert_frame_equal(round_trip(table), table, check_exact=True)


def test_what_r_changes_is_not_forced_back():
    table = pd.DataFrame({"n": [1, 2], "small": np.uint8([1, 200]), "f": pd.Categorical([5, 7])})
    table = table.assign(kept=table.f, flag=[True, False], id=[1, 2])
    code = """
        x$n <- x$n / 2; x$small <- x$small * 2L; levels(x$f) <- c("a", "b")
        x$kept <- relevel(x$kept, "7"); x$flag[2] <- NA; x$id <- c("01", "02"); x
    """
    expected = {
        "n": [0.5, 1],
        "small": [2, 400],
        "f": pd.Categorical(["a", "b"]),
        "kept": pd.Categorical([5, 7], [7, 5]),
        "flag": pd.array([True, None]),
        "id": ["01", "02"],
    }
    assert_frame_equal(evaluate(code, x=table).value, pd.DataFrame(expected))


def test_r_s_own_missing_values_arrive_as_missing():
    code = """data.frame(i = c(1L, NA), l = c(TRUE, NA), d = c(1, NA), s = c("NA", NA),
        f = addNA(factor(c("a", NA))), day = as.Date(c("2020-02-29", NA)))"""
    table = evaluate(code).value
    assert table.iloc[1].isna().all()
    assert table.iloc[0].tolist() == [1, True, 1.0, "NA", "a", pd.Timestamp("2020-02-29")]
    assert table.i.dtype == "Int64"


def test_dates_and_text_in_other_encodings():
    dates = pd.Series([datetime.date(2020, 2, 29), None])
    assert evaluate("format(x[1])", x=dates).value == "2020-02-29"
    assert evaluate('iconv("größe", "UTF-8", "latin1")').value == "größe"


def test_arrays_keep_their_shape():
    cube = np.arange(24.0).reshape(2, 3, 4)
    assert evaluate("x[2, 1, 3]", x=cube).value == cube[1, 0, 2]
    np.testing.assert_array_equal(round_trip(cube), cube)
    labelled = evaluate("cbind(a = 1:2, b = 3:4)").value
    assert_frame_equal(labelled, pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    assert evaluate("c(a = 1, b = 2)").value.to_dict() == {"a": 1, "b": 2}


def test_lists_and_scalars_come_back():
    value = {
        "none": None,
        "big": 2**40,
        "mixed": [1, "a", {"deep": True}],
        "raw": b"\0\1",
        "no": {},
    }
    assert round_trip(value) == value


def test_a_value_that_cannot_be_sent_back_is_an_r_error(live_r):
    with pytest.raises(r_bridge.RError):
        evaluate("x <- 1; for (depth in 1:5000) x <- list(x); x")
    assert evaluate("2").value == 2


def test_a_model_can_be_handed_back():
    model = evaluate("lm(dist ~ speed, cars)").value
    assert model.r_class == ("lm",)
    assert evaluate("coef(model)", model=model).value["speed"] == pytest.approx(3.932409)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (pd.DataFrame({"c": [1, "a"]}), "Column 'c' holds mixed"),
        (pd.DataFrame({"c": pd.Categorical([1, "1"])}), "Column 'c' has categories"),
        (pd.DataFrame({"c": pd.to_datetime([2**60 + 1])}), "Column 'c' has times finer"),
        ("a\0b", "NUL character"),
        ({1, 2}, "A set cannot go to R"),
    ],
)
def test_what_r_cannot_hold_is_refused(value, message):
    with pytest.raises(dq.InputError, match=message):
        r_bridge.evaluate("x", x=value)


@pytest.mark.parametrize("zone", ["+02:00", "-03:30", "Etc/GMT+5", "America/Port-au-Prince"])
def test_both_sides_read_the_same_clock(zone):
    noon = pd.Timestamp("2024-01-01 12:00", tz=zone)
    assert evaluate('format(x, "%H:%M")', x=noon).value == "12:00"
    assert evaluate("x", x=noon).value.isoformat() == noon.isoformat()


def test_refusals_name_the_zone_and_the_index():
    with pytest.raises(dq.InputError, match=r"'at' has the time zone tzutc\(\)"):
        evaluate("x", x=pd.DataFrame({"at": TIMES.tz_localize(tzutc())}))
    with pytest.raises(dq.InputError, match="'index' holds mixed"):
        evaluate("x", x=pd.DataFrame({"n": [1, 2]}, index=[1, "All"]))


def test_a_pivot_keeps_the_name_of_its_columns():
    table = pd.DataFrame({"a": [1.0], "b": [2.0]}).rename_axis(columns="arm")
    assert_frame_equal(evaluate("x", x=table).value, table)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "CEST", "Europe", "../x"])
def test_an_unknown_time_zone_is_named(zone):
    with pytest.raises(dq.InputError, match=f"time zone '{zone}', which pandas"):
        evaluate(".POSIXct(0, zone)", zone=zone)


def test_an_infinite_date_is_refused():
    with pytest.raises(dq.InputError, match="duration of inf days"):
        evaluate(".Date(c(1, Inf))")
