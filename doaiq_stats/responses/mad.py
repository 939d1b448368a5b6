"""The MAD count, which scores each image against its class, and a threshold on those scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from doaiq_stats._core.arrays import Ints

# Makes the median absolute deviation estimate a normal distribution's standard deviation.
MAD_TO_SD = 1.4826


def mad_counts(features: NDArray[Any], labels: Ints, alpha: float) -> Ints:
    """For each row, how many features lie over `alpha` scaled MADs from its class's median."""
    counts = np.zeros(len(labels), dtype=np.int64)
    for label in np.unique(labels):
        members = labels == label
        deviations = np.abs(features[members] - np.median(features[members], axis=0))
        limits = alpha * MAD_TO_SD * np.median(deviations, axis=0)
        counts[members] = (deviations > limits).sum(axis=1)
    return counts


def otsu_threshold(counts: Ints) -> int:
    """The t for which `counts > t` splits the counts with the least variance within groups.

    If all counts are equal it is that count, so nothing lies above it.
    """
    values, frequencies = np.unique(counts, return_counts=True)
    if len(values) == 1:
        return int(values[0])
    n_below = np.cumsum(frequencies)[:-1]
    excess_below = np.cumsum(frequencies * (values - counts.mean()))[:-1]
    between = excess_below**2 / (n_below * (len(counts) - n_below))
    return int(values[between.argmax()])
