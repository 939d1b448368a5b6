import numpy as np
import pytest

import doaiq_stats as dq
from doaiq_stats.surrogate import infer_space


def test_a_mixture_in_percent_is_recognised_and_answered_in_percent():
    space = dq.Space(dq.Mixture("x", 3, lower=0.05), dq.Continuous("heat", 20, 90))
    shares = dq.maxpro_design(space, 30, random_state=0)
    percent = shares * [100, 100, 100, 1]
    assert infer_space(percent.round(1))["x0"].total == 100
    y = np.sin(3 * shares.x0) + shares.x1 * shares.heat / 50
    y += np.random.default_rng(0).normal(0, 0.02, 30)
    one, hundred = (dq.AdditiveGP().fit(table, y) for table in (shares, percent))
    np.testing.assert_allclose(hundred.predict(percent), one.predict(shares), atol=1e-4)
    best = [gp.best_settings().settings["x0"] for gp in (one, hundred)]
    assert best[1] == pytest.approx(100 * best[0], abs=1)
    ends = [gp.main_effects(["x0"]).curves.value.max() for gp in (one, hundred)]
    assert ends[1] == pytest.approx(100 * ends[0])
    np.testing.assert_allclose(hundred.suggest(2).filter(like="x").sum(axis=1), 100)
