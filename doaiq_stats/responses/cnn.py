"""Train a classifier and test it, to see what a training set is worth."""

import numpy as np
import pandas as pd

from doaiq_stats._core.errors import InputError, listing
from doaiq_stats._core.seeds import RandomState
from doaiq_stats.datasets.images import LabelledImages
from doaiq_stats.responses import defaults
from doaiq_stats.responses.inputs import checked_images
from doaiq_stats.responses.networks import CNN
from doaiq_stats.responses.training import Schedule, one_thread, outputs, train


def cnn_accuracy(
    training: LabelledImages,
    test: LabelledImages,
    *,
    epochs: int = defaults.CNN_EPOCHS,
    device: str = "cpu",
    random_state: RandomState = None,
) -> float:
    """Train a small CNN, and return the share of test images that it classifies rightly.

    Both sets are pairs of images and labels. The test set plays no part in training. A class
    with no training images is never predicted, so its test images count as errors.

    >>> from doaiq_stats.datasets import load_images
    >>> cnn_accuracy(*load_images("mnist"), epochs=1, random_state=1) > 0.9
    True
    """
    images, labels = checked_images(*training)
    test_images, test_labels = checked_images(*test)
    codes, classes = pd.factorize(labels)
    test_codes = pd.Index(classes).get_indexer(test_labels)
    if (test_codes < 0).all():
        raise InputError(
            f"No test label ({listing(pd.unique(test_labels))}) is among the training labels "
            f"({listing(classes)}). Name the classes alike in both sets."
        )
    network = CNN(len(classes))
    schedule = Schedule.for_size(len(images), epochs=epochs, peak_rate=network.peak_rate)
    with one_thread():
        train(network, images, codes, schedule, device=device, random_state=random_state)
        logits = outputs(network, test_images)
    return float(np.mean(logits.argmax(axis=1) == test_codes))
