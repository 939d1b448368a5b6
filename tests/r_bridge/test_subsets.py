import numpy as np
import pandas as pd
import pytest

import r_bridge
from doaiq_stats import InputError
from doaiq_stats.growth import best_subsets

FORMULA = "y ~ (a + b + c) ** 2 + I(a ** 2)"


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    noise = rng.normal(size=40)
    return data.assign(y=data.a * data.b + data.c + noise, kind=list("pqrs") * 10, w=1 + data.a**2)


@pytest.mark.parametrize("heredity", ["strong", "weak", None])
def test_the_models_are_those_of_leaps(r_answers, runs, heredity):
    comparison = r_bridge.compare(best_subsets(runs, FORMULA, heredity=heredity))
    assert comparison.agrees, comparison
    assert len(comparison.tidy()) == 8


def test_levels_weights_and_kept_terms(r_answers, runs):
    result = best_subsets(runs, FORMULA + " + kind", weights="w", keep="b", max_size=8)
    assert r_bridge.compare(result).agrees


def test_a_perturbed_model_disagrees(r_answers, runs, disagreeing):
    result = best_subsets(runs, FORMULA)
    result.models.at[1, "terms"] = ("Intercept", "b")
    result.models.loc[2, "rss"] *= 1.0001
    assert disagreeing(r_bridge.compare(result)) == {"residual sum", "sizes with other terms"}


def test_aliased_columns_are_refused(runs):
    with pytest.raises(InputError, match="aliased"):
        r_bridge.compare(best_subsets(runs.assign(c=1 - runs.a), "y ~ a + b + c"))
