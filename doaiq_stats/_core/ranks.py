"""Rank statistics, for code that should not pay for importing scikit-learn."""

import numpy as np

from doaiq_stats._core.arrays import Bools, Floats


def auroc(positive: Bools, scores: Floats) -> float:
    """The chance that a positive outscores a negative, with ties as a half; NaN without both."""
    if positive.all() or not positive.any():
        return np.nan
    negatives = np.sort(scores[~positive])
    below, not_above = (negatives.searchsorted(scores[positive], end) for end in ("left", "right"))
    return float((below + not_above).mean() / (2 * len(negatives)))
