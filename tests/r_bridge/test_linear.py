import numpy as np
import pandas as pd
import pytest

import doaiq_stats as dq
import r_bridge
from r_bridge.settings import simulated_study


@pytest.mark.parametrize("degree", [1, 2])
def test_the_benchmark_agrees_with_lm(r_answers, degree):
    space, runs, y = simulated_study(40)
    fit = dq.LinearBenchmark(space, degree=degree).fit(runs, y)
    comparison = r_bridge.compare(fit, space.sample(5, random_state=2))
    assert comparison.agrees, comparison
    assert len(comparison.tidy()) == 5 + 2 * len(fit.tidy())


def test_a_perturbed_coefficient_disagrees(r_answers, disagreeing):
    space, runs, y = simulated_study(20)
    fit = dq.LinearBenchmark(space).fit(runs, y)
    fit.ols_.params[0] *= 1.0001
    assert {"coefficient", "prediction"} <= disagreeing(r_bridge.compare(fit))


def test_an_unidentified_fit_compares_its_fitted_values(r_answers):
    x = np.arange(1.0, 7)
    fit = dq.LinearBenchmark().fit(pd.DataFrame({"a": x, "b": 2 * x}), np.sin(x))
    comparison = r_bridge.compare(fit)
    assert comparison.agrees
    assert "not identified" in comparison.summary()


def test_awkward_names_and_levels_are_data(awkward_name):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({awkward_name: rng.random(12), "kind": [awkward_name, "b"] * 6})
    comparison = r_bridge.compare(dq.LinearBenchmark(degree=2).fit(runs, rng.random(12)))
    assert comparison.agrees
    assert f"coefficient: {awkward_name}" in comparison.tidy().quantity.tolist()
