import sys

import numpy as np
import pytest

import doaiq_stats as dq
from doaiq_stats import cli


@pytest.fixture
def doaiq(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["doaiq", *arguments])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def study(tmp_path):
    space = dq.Space(dq.Continuous("rate", 0, 1), dq.Categorical("data", ["a", "b"]))
    return dq.Study(tmp_path / "s", space, dq.maxpro_design(space, 12, random_state=0))


def measured(runs):
    return runs.assign(score=np.sin(3 * runs.rate) + (runs.data == "b"))


def test_a_study_goes_out_comes_back_and_is_reported(doaiq, study, tmp_path):
    assert "0 ok, 0 failed, 12 pending" in doaiq("status", "s")[1]
    assert doaiq("export", "s", "todo.csv")[0] == 0
    measured(dq.read_table(tmp_path / "todo.csv")).to_excel(tmp_path / "done.xlsx", index=False)
    assert "12 runs imported" in doaiq("import", "s", "done.xlsx")[1]
    assert doaiq("report", "s") == (0, f"{study.folder / 'report.html'}\n")
    study.export(tmp_path / "results.csv")
    code, text = doaiq("analyze", "results.csv", "--response", "score")
    assert (code, "seed" in text) == (0, False)
    assert "depends on data" in text


def test_analyze_asks_for_the_factors_and_takes_only_those(doaiq, study, tmp_path):
    table = measured(study.design).assign(
        run_id=range(12), seed=range(7, 19), loss=lambda t: -t.score
    )
    table.to_csv(tmp_path / "runs.csv", sep=";", decimal=",")
    code, text = doaiq("analyze", "runs.csv", "--response", "score")
    assert (code, "The candidates are 'rate', 'data', 'loss'." in text) == (1, True)
    code, text = doaiq("analyze", "runs.csv", "--response", "Score", "--factors", "r*", "DATA")
    assert code == 0
    assert not any(name in text for name in ("run_id", "seed", "loss"))
    assert "Findings" in (tmp_path / "runs-report.html").read_text()
    table.assign(data=["A", *table.data[1:]]).to_csv(tmp_path / "runs.csv")
    text = doaiq("analyze", "runs.csv", "--response", "score", "--factors", "rate,data")[1]
    assert "differ only in letter case" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "nowhere"], "There is no study in"),
        (["study", "--preset", "huge"], "must be one of 'quick'"),
        (["analyze", "absent.csv", "--response", "y"], "No such file"),
    ],
)
def test_errors_are_one_line(doaiq, arguments, message):
    code, text = doaiq(*arguments)
    assert (code, text.count("\n")) == (1, 1)
    assert message in text
