from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import doaiq_stats as dq


@pytest.mark.parametrize(
    "name", ["lhd_20x3", "polished_20x3", "lhd_50x10", "augmented_30x3", "mixture_20x3", "qq_18x5"]
)
def test_criterion_equals_r(name, reference):
    design = reference(f"maxpro/{name}.csv")
    factors = [dq.Continuous(column, 0, 1) for column in design]
    if name == "mixture_20x3":
        factors = [dq.Mixture(list(design))]
    if name == "qq_18x5":
        design["x3"] *= 2
        levels = [dq.Categorical(column, design[column].unique()) for column in ("x4", "x5")]
        factors[2:] = [dq.Integer("x3", 0, 2), *levels]
    expected = reference("maxpro/measures.csv").set_index("file").MaxProMeasure[f"{name}.csv"]
    assert dq.maxpro_criterion(design, dq.Space(*factors)) == pytest.approx(expected, abs=1e-10)


def test_a_tie_is_infinite_where_r_calls_the_column_discrete(reference):
    assert dq.maxpro_criterion(reference("maxpro/tie_20x3.csv")) == np.inf


@pytest.mark.parametrize(("runs", "columns"), [(700, 2), (12, 400)])
def test_many_runs_or_columns_match_brute_force(runs, columns):
    x = np.random.default_rng(0).random((runs, columns))
    first, second = np.triu_indices(runs, 1)
    logs = -2 * np.log(abs(x[first] - x[second])).sum(axis=1)
    expected = np.exp((logsumexp(logs) - np.log(len(logs))) / columns)
    assert dq.maxpro_criterion(x) == pytest.approx(expected, rel=1e-12)


def test_natural_units_and_row_order_do_not_matter():
    unit = np.random.default_rng(0).random((9, 2))
    table = pd.DataFrame({"b": 10 ** (4 * unit[:, 1]), "a": 5 + 2 * unit[:, 0], "note": "x"})
    space = dq.Space(dq.Continuous("a", 5, 7), dq.Continuous("b", 1, 1e4, log=True))
    assert dq.maxpro_criterion(table[::-1], space) == pytest.approx(dq.maxpro_criterion(unit))


def test_theorem_1_holds_with_exponent_2_not_2m():
    """The maximin criterion, averaged over uniform weights, is the MaxPro sum."""
    design = np.array([[0.1, 0.3, 0.6], [0.7, 0.1, 0.2], [0.35, 0.6, 0.05]])
    weights = np.random.default_rng(0).dirichlet(np.ones(3), 400_000)
    squares = [(a - b) ** 2 for a, b in combinations(design, 2)]
    average = sum(np.mean((weights @ square) ** -3.0) for square in squares)
    ours = 3 * dq.maxpro_criterion(design, dq.Space(dq.Mixture("x", 3))) ** 3
    assert ours == pytest.approx(average, rel=0.01)
    assert sum(square.prod() ** -3.0 for square in squares) > 1e6 * average


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(dq.InputError, match="at least 2 runs"):
        dq.maxpro_criterion([[0.5]])
    with pytest.raises(dq.InputError, match="must lie from 0 to 1"):
        dq.maxpro_criterion([[0.5], [7.0]])
    with pytest.raises(dq.TooLargeError, match="50,000"):
        dq.maxpro_criterion(np.zeros((50_001, 1)))
