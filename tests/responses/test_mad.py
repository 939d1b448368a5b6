import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, median_abs_deviation

from doaiq_stats.responses.mad import (
    THRESHOLDS,
    Counts,
    decoy_threshold,
    mad_counts,
    otsu_threshold,
)


@pytest.mark.parametrize("alpha", [1, 2.5])
def test_counts_equal_a_loop_over_scipys_mad(alpha):
    rng = np.random.default_rng(1)
    features, labels = rng.standard_t(3, (60, 7)), rng.integers(3, size=60)
    own, decoys = [], []
    for row, label in zip(features, labels, strict=True):
        for k in range(3):
            group = features[labels == k]
            z = (row - np.median(group, axis=0)) / median_abs_deviation(group, scale="normal")
            (own if k == label else decoys).append(sum(abs(z) > alpha))
    counts = mad_counts(features, labels, alpha)
    assert counts.own.tolist() == own
    assert counts.decoy_frequencies.tolist() == np.bincount(decoys, minlength=8).tolist()


def test_with_a_mad_of_zero_only_rows_that_differ_count():
    features = np.array([[1.0, 1], [1, 1], [1, 1], [1, 5]])
    assert mad_counts(features, np.zeros(4, int), 2).own.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("rule", THRESHOLDS.values())
def test_identical_rows_flag_nothing(rule):
    counts = mad_counts(np.ones((12, 5)), np.arange(12) % 2, 1.5)
    assert not (counts.own > rule(counts)).any()


@given(st.lists(st.integers(0, 64), min_size=2).filter(lambda values: len(set(values)) > 1))
def test_otsu_minimises_the_within_group_sum_of_squares(values):
    own = np.array(values)

    def within(t):
        return sum(group.var() * len(group) for group in (own[own <= t], own[own > t]))

    best = min(within(t) for t in range(own.min(), own.max()))
    assert within(otsu_threshold(Counts(own, None))) == pytest.approx(best)


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.4])
def test_decoy_threshold_is_the_bayes_rule_of_a_known_mixture(rate):
    values = np.arange(65)
    right, wrong = binom.pmf(values, 64, 0.1), binom.pmf(values, 64, 0.3)
    own = values.repeat(np.rint(1e5 * ((1 - rate) * right + rate * wrong)).astype(int))
    bayes = values[rate * wrong < (1 - rate) * right].max()
    assert decoy_threshold(Counts(own, np.rint(1e6 * wrong).astype(int))) == bayes


def test_counts_that_look_like_decoys_flag_nothing():
    own = np.random.default_rng(1).binomial(64, 0.2, 1000)
    assert decoy_threshold(Counts(own, np.bincount(own, minlength=65))) == own.max()
