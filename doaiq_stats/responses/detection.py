"""Mislabel detection as one function: train the VAE, count outlying latents, flag high counts."""

from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from doaiq_stats._core.arrays import Bools, Ints
from doaiq_stats._core.checks import one_of
from doaiq_stats._core.errors import InputError, TooLargeError
from doaiq_stats._core.seeds import RandomState
from doaiq_stats.responses import defaults
from doaiq_stats.responses.inputs import checked_images, positive_number
from doaiq_stats.responses.mad import THRESHOLDS, mad_counts
from doaiq_stats.responses.networks import VAE
from doaiq_stats.responses.training import Schedule, one_thread, outputs, train

# With fewer images, none can lie more than one MAD from their median.
_SMALLEST_USEFUL_CLASS = 3
# Every image is counted against every class.
_MOST_CLASSES = 1000


class Detection(NamedTuple):
    """Each image's MAD count, the threshold, and whether each count is above it."""

    scores: Ints
    threshold: int
    flagged: Bools


def detect_mislabels(
    images: ArrayLike,
    labels: ArrayLike,
    *,
    weight_ratio: float = defaults.WEIGHT_RATIO,
    alpha: float = defaults.ALPHA,
    threshold: str = defaults.THRESHOLD,
    epochs: int = defaults.DETECTOR_EPOCHS,
    device: str = "cpu",
    random_state: RandomState = None,
) -> Detection:
    """Score and flag wrong labels. `MislabelDetector` explains the method and its options.

    >>> from doaiq_stats.datasets import load_images
    >>> images, labels = load_images("fashion").test
    >>> labels[0] = 9  # a T-shirt, now labelled as a boot
    >>> bool(detect_mislabels(images, labels, random_state=1).flagged[0])
    True
    """
    images, labels = checked_images(images, labels)
    alpha = positive_number(alpha, "alpha")
    one_of(threshold, "threshold", THRESHOLDS)
    codes, classes = pd.factorize(labels)
    if not 2 <= len(classes) <= len(labels) / _SMALLEST_USEFUL_CLASS:
        raise InputError(
            f"The detector needs 2 or more classes, of at least {_SMALLEST_USEFUL_CLASS} images "
            f"on average; got {len(classes):,} among {len(labels):,} labels."
        )
    if len(classes) > _MOST_CLASSES:
        raise TooLargeError(
            f"The detector takes at most {_MOST_CLASSES:,} classes; got {len(classes):,}. "
            "Run it on groups of classes."
        )
    network = VAE(len(classes), positive_number(weight_ratio, "weight_ratio"))
    schedule = Schedule.for_size(len(images), epochs=epochs, peak_rate=network.peak_rate)
    with one_thread():
        train(network, images, codes, schedule, device=device, random_state=random_state)
        latent_means = outputs(network, images)
    counts = mad_counts(latent_means, codes, alpha)
    cut = THRESHOLDS[threshold](counts)
    return Detection(counts.own, cut, counts.own > cut)
