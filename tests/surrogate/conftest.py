import numpy as np
import pytest

import doaiq_stats as dq


@pytest.fixture(scope="session")
def space():
    return dq.Space(
        dq.Mixture("share", 3, lower=0.05, upper=0.8),
        dq.Continuous("rate", 0.01, 100, log=True),
        dq.Integer("depth", 1, 12),
        dq.Categorical("data", ["b", "a", "c"]),
    )


@pytest.fixture(scope="session")
def truth():
    def mean(runs):
        level = runs.data.astype(str).map({"a": 0.0, "b": 0.5, "c": 0.2})
        return (
            2 * runs.share0 - np.log10(runs.rate / 3) ** 2 / 4 + runs.depth / 20 + level
        ).rename("y")

    return mean


@pytest.fixture(scope="session")
def runs(space, truth):
    design = dq.maxpro_design(space, 90, random_state=1)
    return design.assign(y=truth(design) + np.random.default_rng(0).normal(0, 0.05, 90))


@pytest.fixture(scope="session")
def gp(space, runs):
    return dq.AdditiveGP(space).fit(runs, "y")


@pytest.fixture(scope="session")
def array(space, truth):
    """12 mixtures x 10 hyperparameter rows x 3 levels, each run twice."""
    shares, rate, depth, data = space
    numbers = dq.maxpro_design(dq.Space(rate, depth), 10, random_state=1)
    design = dq.cross_array(
        dq.maxpro_design(shares, 12, random_state=1), numbers, data, {"twice": [0, 1]}
    )
    noise = np.random.default_rng(0).normal(0, 0.05, len(design))
    return design.drop(columns="twice").assign(y=truth(design) + noise)
