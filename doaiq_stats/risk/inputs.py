"""Checks on embeddings, labels and predictions, from whichever framework they come."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats._core.checks import require_same_order
from doaiq_stats._core.errors import InputError, listing


class Embedded(NamedTuple):
    """Finite points, the class number of each, and the label that each number stands for."""

    points: Floats
    codes: Ints
    classes: NDArray[Any]


def as_array(values: Any) -> NDArray[Any]:
    """A NumPy array, also from a torch tensor that is on a GPU, has gradients or is bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    return np.asarray(values)


def checked_labels(labels: ArrayLike, name: str = "labels") -> NDArray[Any]:
    """One class a point, with none missing."""
    values = as_array(labels)
    if values.ndim != 1 or not len(values):
        raise InputError(
            f"{name} must hold one class per point; got shape {values.shape}. "
            "Turn scores or one-hot rows into classes with argmax(axis=1)."
        )
    # NumPy turns a NaN in a list of names into the name 'nan'.
    if (missing := np.flatnonzero(pd.isna(labels if isinstance(labels, list) else values))).size:
        raise InputError(f"There is no value in row {listing(missing)} of {name}. Fill or drop it.")
    return values


def require_same_rows(first: Any, labels: Any, name: str) -> None:
    """Raise unless both have one length and, if both are pandas objects, one row order."""
    rows = first.shape[0] if hasattr(first, "shape") else len(first)  # sparse tables have no len
    if rows != len(labels):
        raise InputError(
            f"There are {rows:,} rows in {name} but {len(labels):,} labels; give one each."
        )
    require_same_order(first, labels, f"{name} and the labels")


def checked_embedding(embedding: ArrayLike, labels: ArrayLike) -> Embedded:
    """The points as floats and their classes as numbers, if there are two classes or more."""
    try:
        points = as_array(embedding).astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The embedding must be a dense table of numbers: {error}") from error
    if points.ndim != 2 or not points.size:
        raise InputError(
            f"The embedding must have one row a point; got shape {points.shape}. "
            "Use embedding.reshape(len(embedding), -1)."
        )
    codes, classes = pd.factorize(checked_labels(labels))
    require_same_rows(embedding, labels, "the embedding")
    if not np.isfinite(points).all():
        rows = np.flatnonzero(~np.isfinite(points).all(axis=1))
        raise InputError(
            f"The embedding is NaN or infinite in row {listing(rows)}. Drop those rows, or check "
            "whether training diverged."
        )
    if len(classes) < 2:
        raise InputError(
            f"Every point has the label {listing(classes)}, but telling classes apart takes two."
        )
    return Embedded(points, codes, classes)


def right_answers(predictions: ArrayLike, labels: ArrayLike, name: str = "predictions") -> Bools:
    """Whether each prediction is its point's label."""
    predicted, truth = checked_labels(predictions, name), checked_labels(labels)
    require_same_rows(predictions, labels, name)
    classes = pd.unique(truth)
    answers = pd.unique(predicted)
    unknown = set(answers.tolist()) - set(classes.tolist())
    fractional = any(isinstance(answer, float) and answer % 1 for answer in unknown)
    # A collapsed model may always name one class, which this test set happens to lack.
    constant = len(answers) == 1 and isinstance(answers[0], str) == isinstance(classes[0], str)
    if fractional or (len(unknown) == len(answers) and not constant):
        raise InputError(
            f"The values of {name} ({listing(answers)}) are not among the labels "
            f"({listing(classes)}). Give predicted classes, named as the labels are."
        )
    return np.asarray(predicted == truth)
