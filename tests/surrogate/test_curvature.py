from itertools import product

import numpy as np
import pandas as pd
import pytest

import doaiq_stats as dq

SPACE = dq.Space(
    dq.Continuous("rate", 1e-4, 0.1, log=True), dq.Continuous("decay", 0, 1), dq.Integer("on", 0, 1)
)


def hump(table):
    return 0.9 - (np.log10(table.rate) + 2.2) ** 2 / 10 - (table.decay - 0.3) ** 2 / 4


@pytest.fixture(scope="module")
def corners():
    grid = pd.DataFrame([*product([1e-4, 0.1], [0, 1], [0, 1])] * 3, columns=SPACE.columns)
    return grid.assign(y=np.random.default_rng(0).normal(hump(grid), 0.005))


def test_intervals_widen_only_between_the_two_values_of_a_factor(corners):
    gp, new = dq.AdditiveGP(SPACE).fit(corners, "y"), SPACE.sample(500, random_state=0)
    interval = gp.predict_interval(new, of="mean")
    assert hump(new).between(interval.lower, interval.upper).mean() > 0.9
    assert gp.predict_table(corners).se.max() < 0.01


def test_a_main_effect_covers_the_hump_between_two_values(corners):
    curve = dq.AdditiveGP(SPACE).fit(corners, "y").main_effects(["rate"]).curves
    others = SPACE.sample(2000, random_state=0)
    truth = pd.Series([hump(others.assign(rate=rate)).mean() for rate in curve.value])
    assert truth.between(curve.lower, curve.upper).all()


def test_answers_name_the_factors_with_too_few_values(corners):
    gp = dq.AdditiveGP(SPACE).fit(corners, "y")
    answers = gp.main_effects(), gp.best_settings(), gp.region(above=0.5), gp.sobol(samples=64)
    findings = " ".join(dq.analyze(corners, "y", space=SPACE).findings()["y"])
    for text in (gp.summary(), findings, *(answer.summary() for answer in answers)):
        assert "only 2 or 3 values of 'decay', 'rate', too few" in text


@pytest.mark.parametrize("count", [3, 4])
def test_three_values_are_too_few_and_four_are_not(count):
    x = SPACE.sample(40, random_state=0).assign(decay=np.resize(np.linspace(0, 1, count), 40))
    gp = dq.AdditiveGP(SPACE).fit(x, np.random.default_rng(0).normal(hump(x), 0.005))
    assert ("values of 'decay', too few" in gp.summary()) == (count == 3)
