import pytest

import doaiq_stats as dq
from doaiq_stats.workflows import analyze_file


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n"64,128",0.5\n"128,256",0.7\n', "list of sizes. Pass --qualitative 'x'"),
        ("name,x,y\na,1,2\nb,2,4\nTotal,3,6\n", "Line 4, 'Total', adds up"),
        ("# simulated\nx,y\n1,2\n,4\n3,5\n", "'x' is missing .* in row 4"),
        ("x,y\n", "column names but no runs"),
        ("x,y\ncaf\u00e9,1\ncafe\u0301,2\n", "lines 2, 3.*how accents are stored"),
    ],
)
def test_a_faulty_file_is_refused_in_the_terms_of_the_command(tmp_path, content, message):
    (tmp_path / "runs.csv").write_text(content, encoding="utf-8")
    with pytest.raises(dq.InputError, match=message):
        analyze_file(tmp_path / "runs.csv", ["y"], ["x"])


@pytest.mark.parametrize(
    ("bounds", "message"),
    [({"Y": (1, 5)}, "it is 7.* in row 4"), ({"y": (1, 9), "Y": None}, "one column twice")],
)
def test_bounds_are_checked_in_the_terms_of_the_file(tmp_path, bounds, message):
    (tmp_path / "runs.csv").write_text("x,y\n1,2\n2,\n3,7\n")
    with pytest.raises(dq.InputError, match=message):
        analyze_file(tmp_path / "runs.csv", ["y"], ["x"], bounds=bounds)
