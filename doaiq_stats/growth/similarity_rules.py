"""The arithmetic of f1 and f2, on mean profiles whose last axis is time."""

import numpy as np

from doaiq_stats._core.arrays import Bools, Floats

RULES = ("ema", "fda", "who", "all")
NEARLY_DISSOLVED, LEAST_POINTS, LEAST_F2, MOST_F1 = 85, 3, 50, 15


def dissolved(mean: Floats) -> Bools:
    """Whether a mean is above 85%. One of exactly 85 must not pass by a rounding error."""
    return mean > NEARLY_DISSOLVED + 1e-9


def points_used(reference: Floats, test: Floats, rule: str) -> Bools:
    """The times up to and including the first at which the rule counts the product dissolved."""
    reference, test = np.broadcast_arrays(reference, test)
    decisive = {
        "ema": np.maximum(reference, test),
        "fda": np.minimum(reference, test),
        "who": reference,
        "all": np.zeros(reference.shape),
    }[rule]
    passed = dissolved(decisive)
    return passed.cumsum(axis=-1) - passed == 0


def f2_of(reference: Floats, test: Floats, used: Bools) -> Floats:
    """100 for equal profiles, and about 50 where they differ by 10 points throughout."""
    return 100 - 25 * np.log10(1 + ((reference - test) ** 2 * used).sum(-1) / used.sum(-1))


def f1_of(reference: Floats, test: Floats, used: Bools) -> Floats:
    """The absolute differences, as a percentage of the reference."""
    return 100 * (abs(reference - test) * used).sum(-1) / (reference * used).sum(-1)
