"""Simulated coverage where it is hardest: tiny designs and rough arrays."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

import doaiq_stats as dq


def share_of_runs_covered(gp, new, mean, sd):
    limits = gp.predict_interval(new)
    return (ndtr((limits.upper - mean) / sd) - ndtr((limits.lower - mean) / sd)).mean()


def uniform(rng, rows, names):
    return pd.DataFrame(rng.uniform(size=(rows, len(names))), columns=list(names))


def wave(x):
    return np.sin(4 * x.a) + x.a * x.b


def test_an_unreplicated_factorial_does_not_lose_its_noise():
    x, covered = pd.DataFrame(product([-1.0, 1.0], repeat=4), columns=list("abcd")), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        mean = x @ rng.normal(size=4) + 0.5 * rng.normal() * x.a * x.b
        gp = dq.AdditiveGP().fit(x, rng.normal(mean, 0.4))
        covered.append(share_of_runs_covered(gp, x, mean, 0.4))
    assert 0.91 < np.mean(covered) < 0.98


def test_an_array_with_too_few_rows_for_a_rough_response_is_covered():
    space, covered = dq.Space(*[dq.Continuous(name, 0, 1) for name in "abcd"]), []

    def mean(x):
        return wave(x) * (1 + np.sin(13 * x.c + 9 * x.d) * np.cos(17 * x.d - 6 * x.c**2) / 2)

    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = dq.cross_array(uniform(rng, 25, "ab"), uniform(rng, 20, "cd"))
        gp = dq.AdditiveGP(space).fit(x, rng.normal(mean(x), 0.03))
        new = 0.15 + 0.7 * uniform(rng, 200, "abcd")
        limits = gp.predict_table(new)
        covered.append(mean(new).between(limits.mean_lower, limits.mean_upper).mean())
    assert np.mean(covered) > 0.9
