import numpy as np
import pytest


@pytest.fixture(scope="session")
def clusters():
    """Simulated points round one direction a class, and their labels."""

    def draw(n, *, classes=3, noise=0.3, seed=0, dimensions=None):
        rng = np.random.default_rng(seed)
        labels = rng.integers(classes, size=n)
        centres = np.eye(classes, dimensions)
        return centres[labels] + rng.normal(scale=noise, size=(n, centres.shape[1])), labels

    return draw
