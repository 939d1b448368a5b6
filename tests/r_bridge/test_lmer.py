import numpy as np
import pandas as pd
import pytest

import doaiq_stats as dq
import r_bridge


@pytest.fixture
def lines():
    """Simulated: 12 units, each with a line of its own."""
    rng = np.random.default_rng(1)
    unit, time = np.repeat(np.arange(12), 6), np.tile(np.arange(6.0), 12)
    own = rng.normal([5, 1], [2, 0.5], (12, 2))[unit]
    y = own[:, 0] + own[:, 1] * time + rng.normal(0, 0.4, 72)
    return pd.DataFrame({"unit": 100 - unit, "time": time, "y": y})


def fit(data, **options):
    return r_bridge.lmer(data, value="y", unit="unit", fixed=["time"], random=["time"], **options)


def by_definition(data, relative):
    """The REML criterion, fixed effects and random effects, from dense matrices."""
    x, y = np.column_stack([np.ones(len(data)), data.time]), data.y.to_numpy()
    v = np.equal.outer(*[data.unit.to_numpy()] * 2) * (x @ relative @ x.T) + np.eye(len(y))
    information = x.T @ np.linalg.solve(v, x)
    beta = np.linalg.solve(information, x.T @ np.linalg.solve(v, y))
    weights, free = np.linalg.solve(v, y - x @ beta), len(y) - 2
    logs = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
    criterion = logs + free * (1 + np.log(2 * np.pi * (y - x @ beta) @ weights / free))
    return criterion, beta, pd.DataFrame(x * weights[:, None] @ relative).groupby(data.unit).sum()


@pytest.mark.parametrize("covariance", ["unstructured", "diagonal"])
def test_lme4_s_optimum_matches_the_definition(r_answers, lines, covariance):
    found = fit(lines, covariance=covariance)
    criterion, beta, effects = by_definition(lines, found.covariance.to_numpy() / found.sigma**2)
    assert found.criterion == pytest.approx(criterion, rel=1e-10)
    np.testing.assert_allclose(found.fixef, beta)
    np.testing.assert_allclose(found.ranef, effects, atol=1e-9)
    assert found.ranef.index.tolist() == effects.index.tolist()
    assert (found.covariance.iloc[0, 1] == 0) == (covariance == "diagonal")


@pytest.mark.parametrize(
    ("covariance", "at"),
    [
        ("unstructured", [[4, -1], [-1, 2]]),
        ("unstructured", [[0, 0], [0, 2]]),
        ("diagonal", [[3, 0], [0, 0]]),
    ],
)
def test_lme4_evaluates_a_given_covariance(lines, covariance, at):
    found = fit(lines, covariance=covariance, at=at)
    assert found.criterion == pytest.approx(by_definition(lines, np.array(at))[0], rel=1e-10)


def test_awkward_names_change_nothing(lines, awkward_name):
    renamed = lines.rename(columns={"time": awkward_name})
    found = r_bridge.lmer(renamed, value="y", unit="unit", fixed=awkward_name, random=awkward_name)
    assert found.fixef[awkward_name] == fit(lines).fixef["time"]


def test_a_missing_reading_is_not_dropped(lines):
    lines.loc[3, "y"] = np.nan
    with pytest.raises(dq.InputError, match=r"'y' is missing .* row 3"):
        fit(lines)
