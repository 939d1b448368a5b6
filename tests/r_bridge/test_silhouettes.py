import numpy as np
import pytest

import r_bridge
from doaiq_stats import InputError, TooLargeError
from r_bridge.comparisons import silhouettes


@pytest.fixture
def simulated():
    """Overlapping classes, two one-member classes, zero vectors and a repeated point."""
    labels = np.array([*"abc" * 20, "alone", 'x"); stop("'])
    points = np.random.default_rng(1).normal(size=(62, 3)) + (labels == "a")[:, None]
    points[:4], points[5] = 0, points[8]
    return points, labels


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_agrees(r_answers, simulated, metric):
    comparison = r_bridge.compare_silhouette(*simulated, metric=metric)
    assert comparison.agrees
    assert comparison.tidy().tolerance.max() == 1e-9


def test_one_wrong_value_is_caught(r_answers, simulated, disagreeing, monkeypatch):
    true = silhouettes.silhouette
    monkeypatch.setattr(
        silhouettes, "silhouette", lambda *a, **k: true(*a, **k) + 1e-8 * np.eye(62)[7]
    )
    assert disagreeing(r_bridge.compare_silhouette(*simulated)) == {"silhouette"}


def test_what_r_cannot_do_is_refused():
    with pytest.raises(TooLargeError, match="at most 12,000"):
        r_bridge.compare_silhouette(np.ones((12_001, 1)), np.arange(12_001) % 2)
    with pytest.raises(InputError, match="alone in its class"):
        r_bridge.compare_silhouette(np.eye(3), [0, 1, 2])
