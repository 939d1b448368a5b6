# ruff: noqa: E501
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doaiq_stats as dq
from doaiq_stats._core.writing import write_csv

CLEAN = pd.DataFrame(
    {
        "rate": [0.5, 1250.25, np.nan],
        "depth": [2, 3, 4],
        "data": ["größe", "a, b", "None"],
        "on": [True, False, True],
    }
)
SAVED = {
    "pandas": ',rate,depth,data,on\n0,0.5,2,größe,True\n1,1250.25,3,"a, b",False\n2,,4,None,True\n',
    "write.csv": '"","rate","depth","data","on"\n"1",0.5,2,"größe",TRUE\n"2",1250.25,3,"a, b",FALSE\n"3",NA,4,"None",TRUE\n',
    "write.csv2": '"";"rate";"depth";"data";"on"\n"1";0,5;2;"größe";TRUE\n"2";1250,25;3;"a, b";FALSE\n"3";NA;4;"None";TRUE\n',
    "write.table": '"rate" "depth" "data" "on"\n"1" 0.5 2 "größe" TRUE\n"2" 1250.25 3 "a, b" FALSE\n"3" NA 4 "None" TRUE\n',
    "excel": '\ufeffrate,depth,data,on,,\r\n50%,2,größe,TRUE,,\r\n,,,,,\r\n"1,250.25",3,"a, b",FALSE,,\r\n#N/A,4,None,TRUE,,\r\n',
    "german excel": "sep=;\nrate;depth;data;on\n0,5;2;größe;TRUE\n1.250,25;3;a, b;FALSE\n;4;None;TRUE\n",
    "titled tsv": "My runs\nDate:\t2027-01-02\n\nrate\tdepth\tdata\ton\n0.5\t2\tgröße\ttrue\n1250.25\t3\ta, b\tfalse\nNA\t4\tNone\ttrue\n\nSource: us\n",
    "spaced and joined": 'rate, depth, data, on\n5e-1, 2 , größe, True\nrate, depth, data, on\n1250.25, 3, "a, b", False\nNaN, 4, None, True',
}  # fmt: skip


def read(tmp_path, content, **options):
    (tmp_path / "runs.csv").write_bytes(content.encode())
    return dq.read_table(tmp_path / "runs.csv", **options)


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_table(tmp_path, way):
    pd.testing.assert_frame_equal(read(tmp_path, SAVED[way]), CLEAN)


def test_a_workbook_with_a_title_gives_the_same_table(tmp_path):
    file = tmp_path / "runs.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.DataFrame([["My runs"]]).to_excel(book, header=False, index=False)
        CLEAN.to_excel(book, startrow=2, startcol=1, index=False)
    pd.testing.assert_frame_equal(dq.read_table(file), CLEAN)
    with pd.ExcelWriter(file, mode="a") as book:
        CLEAN[["depth"]].to_excel(book, sheet_name="Notes", index=False)
    with pytest.raises(dq.InputError, match="sheets 'Sheet1', 'Notes'; choose one"):
        dq.read_table(file)
    assert dq.read_table(file, sheet="Notes").depth.tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,oops\n4,5\n", "Column 'y' has 'oops' on line 4"),
        ("x,y\n1,#DIV/0!\n3,4\n4,5\n", "'#DIV/0!' on line 2"),
        ("x,y\n1,2\n3,4\nTotal,6\n", "'Total' on line 4"),
        ('x,y\n"1,234",2\n"2,500",3\n', "'1,234' the comma may mark decimals or thousands"),
        ("x;y\n0,5;0.25\n", "mixes decimal points"),
        ("day,y\n01/02/2027,1\n03/04/2027,2\n", "the day or the month may come first"),
        ("x,y\n1,-\n2,-\n3,4\n", "'-' on line 2"),
        ("1,2\n3,4\n", "add a header"),
        ("x,x\n1,2\n", "names 'x' twice"),
        ("x,y,z\n1,2,3\n3,4,5,6\n5,6,7\n", "Line 3 has '6' in a column that the header"),
        ("x,y,\n1,2,7\n3,4,8\n", "Line 2 has '7' in a column that the header"),
        ('x,y\n0.5,"1234,567.5"\n', "'1234,567.5' on line 2"),
        ("\n\n", "is empty"),
    ],
)
def test_what_is_unclear_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(dq.InputError, match=message):
        read(tmp_path, content)


def test_options_settle_what_is_unclear(tmp_path):
    assert read(tmp_path, 'x,y\n"1,234",2\n', decimal=".").x[0] == 1234
    assert read(tmp_path, 'x,y\n"1,234",2\n', decimal=",").x[0] == 1.234
    assert read(tmp_path, "id,y\n007,1\nNA,2\n", text=["id"]).id.tolist() == ["007", "NA"]
    (tmp_path / "old.csv").write_bytes("größe\n1\n".encode("cp1252"))
    with pytest.raises(dq.InputError, match="not UTF-8 text"):
        dq.read_table(tmp_path / "old.csv")
    assert list(dq.read_table(tmp_path / "old.csv", encoding="cp1252")) == ["größe"]


@pytest.mark.parametrize(
    "dates",
    [
        "2027-02-01 2027-02-13",
        "01/02/2027 13/02/2027",
        "2/1/2027 2/13/2027",
        "1-Feb-2027 13-Feb-2027",
    ],
)
def test_date_spellings_agree(tmp_path, dates):
    table = read(tmp_path, "day,y\n" + "".join(f"{date},1\n" for date in dates.split()))
    assert table.day.tolist() == [pd.Timestamp("2027-02-01"), pd.Timestamp("2027-02-13")]


@given(
    st.lists(st.floats(allow_nan=False), min_size=1),
    st.sampled_from(["=1+1", "'=A1", "@x", "-a", "'a"]),
)
def test_numbers_and_formula_like_text_survive_a_round_trip(tmp_path_factory, numbers, text):
    table = pd.DataFrame({"x": numbers, text: text})
    file = tmp_path_factory.mktemp("csv") / "table.csv"
    write_csv(table, file)
    assert not any(line.split(",")[1][0] in "=+-@" for line in file.read_text().splitlines())
    pd.testing.assert_frame_equal(dq.read_table(file), table, check_exact=True)


@pytest.mark.parametrize(("cell", "value"), [("0,125", 0.125), ("1,125", 1.125)])
def test_a_rare_decimal_comma_is_not_taken_for_thousands(tmp_path, cell, value):
    assert read(tmp_path, f"x;y\n1;2\n1;{cell}\n" + "1;2\n" * 1000).y[1] == value
