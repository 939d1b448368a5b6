"""The MAD count, which scores each image against its class, and thresholds on those scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from doaiq_stats._core.arrays import Floats, Ints

# Makes the median absolute deviation estimate a normal distribution's standard deviation.
MAD_TO_SD = 1.4826
# Right labels seldom score above this quantile of the decoys, and most wrong labels do.
_DECOY_QUANTILE = 1 / 3
# Under a half, so that counts which say nothing about the labels flag nothing.
_LARGEST_RATE = 0.45


class Counts(NamedTuple):
    """Each row's count against its own class, and how often each count arose against another."""

    own: Ints
    decoy_frequencies: Ints


def mad_counts(features: NDArray[Any], labels: Ints, alpha: float) -> Counts:
    """Count the features of each row that lie over `alpha` scaled MADs from a class's median."""
    own = np.zeros(len(labels), dtype=np.int64)
    decoy_frequencies = np.zeros(features.shape[1] + 1, dtype=np.int64)
    for label in np.unique(labels):
        members = labels == label
        deviations = np.abs(features - np.median(features[members], axis=0))
        limits = alpha * MAD_TO_SD * np.median(deviations[members], axis=0)
        counts = (deviations > limits).sum(axis=1)
        own[members] = counts[members]
        decoy_frequencies += np.bincount(counts[~members], minlength=len(decoy_frequencies))
    return Counts(own, decoy_frequencies)


def decoy_threshold(counts: Counts) -> int:
    """The t for which flagging `counts.own > t` makes the fewest errors, as the decoys tell.

    Counts against other classes show how wrong labels score. Let S(t) and D(t) be the shares of
    own and decoy counts above t. Where right labels have died out, S / D estimates the rate r of
    wrong labels. False flags are then S - r D and misses are r (1 - D), which sum to
    S - 2 r D + r.
    """
    decoy = _share_above(counts.decoy_frequencies)
    own = _share_above(np.bincount(counts.own, minlength=len(decoy)))
    tail = np.argmax(decoy <= 1 - _DECOY_QUANTILE)
    rate = min(own[tail] / decoy[tail], _LARGEST_RATE) if decoy[tail] else _LARGEST_RATE
    return int(np.argmin(own - 2 * rate * decoy))


def otsu_threshold(counts: Counts) -> int:
    """The t for which `counts.own > t` splits the counts with the least variance within groups.

    If all counts are equal it is that count, so nothing lies above it.
    """
    values, frequencies = np.unique(counts.own, return_counts=True)
    if len(values) == 1:
        return int(values[0])
    n_below = np.cumsum(frequencies)[:-1]
    excess_below = np.cumsum(frequencies * (values - counts.own.mean()))[:-1]
    between = excess_below**2 / (n_below * (len(counts.own) - n_below))
    return int(values[between.argmax()])


THRESHOLDS = {"decoy": decoy_threshold, "otsu": otsu_threshold}


def _share_above(frequencies: Ints) -> Floats:
    return 1 - frequencies.cumsum() / frequencies.sum()
