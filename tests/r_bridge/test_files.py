import pandas as pd
import pytest

import doaiq_stats as dq
import r_bridge


def test_a_design_keeps_its_levels_in_an_rds_file(tmp_path, monkeypatch):
    space = dq.Space(dq.Categorical("größe", ["z", "a"]), dq.Categorical("depth", [8, 2]))
    design = space.sample(5, random_state=1)
    r_bridge.evaluate("NULL")  # R starts before the folder changes
    monkeypatch.chdir(tmp_path)
    r_bridge.write_rds(design, 'x"); stop(".rds')
    (path,) = tmp_path.iterdir()
    levels = r_bridge.evaluate("lapply(readRDS(path), levels)", path=path).value
    assert {name: list(own) for name, own in levels.items()} == {
        "größe": ["z", "a"],
        "depth": ["8", "2"],
    }
    pd.testing.assert_frame_equal(r_bridge.read_rds(path.name), design)


def test_a_result_is_written_as_its_table(tmp_path):
    fit = dq.LinearBenchmark().fit(pd.DataFrame({"x": [1, 2, 3, 4]}), [1, 3, 2, 5])
    r_bridge.write_rds(fit, tmp_path / "fit.rds")
    pd.testing.assert_frame_equal(r_bridge.read_rds(tmp_path / "fit.rds"), fit.tidy())


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(dq.InputError, match=r"no folder .*absent"):
        r_bridge.write_rds(1, tmp_path / "absent" / "one.rds")


@pytest.mark.parametrize(
    ("name", "package", "shape"),
    [
        ("CO2", "datasets", (84, 5)),
        ("state.x77", "datasets", (50, 8)),
        ("Nile", "datasets", (100, 1)),
        ("Fatigue", "nlme", (262, 3)),
        ("pbcseq", "survival", (1945, 19)),
    ],
)
def test_data_sets_load(name, package, shape):
    assert r_bridge.load_dataset(name, package).shape == shape


def test_integer_gaps_in_a_data_set_are_missing():
    ozone = r_bridge.load_dataset("airquality").Ozone
    assert (ozone.isna().sum(), ozone.min()) == (37, 1)


def test_an_unknown_data_set_lists_the_known(live_r):
    with pytest.raises(r_bridge.RError, match=r"no data set 'co3'\. It has: AirPassengers"):
        r_bridge.load_dataset("co3")


def test_a_data_set_that_is_one_vector_takes_its_name():
    assert r_bridge.load_dataset("rivers").columns.tolist() == ["rivers"]
