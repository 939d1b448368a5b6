"""Checks on the images, labels and hyperparameters that the stages take."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from doaiq_stats._core.checks import finite_number
from doaiq_stats._core.errors import InputError, listing
from doaiq_stats.datasets.images import Images

SIDE = 28


def positive_number(value: Any, name: str) -> float:
    """Return `value` as a float, if it is finite and above zero."""
    if finite_number(value, name) <= 0:
        raise InputError(f"{name} must be above 0; got {value!r}.")
    return float(value)


def checked_labels(labels: ArrayLike) -> NDArray[Any]:
    """Labels as a 1-D array with none missing."""
    labels = np.asarray(labels)
    if labels.ndim != 1:
        raise InputError(f"labels must hold one class per image; got shape {labels.shape}.")
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise InputError(f"The label of image {listing(missing)} is missing. Fill or drop it.")
    return labels


def checked_images(images: ArrayLike, labels: ArrayLike) -> tuple[Images, NDArray[Any]]:
    """Images and their labels as arrays, if the networks can take them."""
    images, labels = np.asarray(images), checked_labels(labels)
    if images.shape[1:] != (SIDE, SIDE) or not len(images):
        raise InputError(
            f"images must have shape (n, {SIDE}, {SIDE}) with n of at least 1; got {images.shape}."
        )
    if images.dtype != np.uint8:
        raise InputError(
            f"images must be uint8, from 0 to 255; got {images.dtype}. "
            "For values from 0 to 1, pass (images * 255).round().astype('uint8')."
        )
    if len(images) != len(labels):
        raise InputError(
            f"There are {len(images):,} images but {len(labels):,} labels; give one label each."
        )
    return np.ascontiguousarray(images), labels
