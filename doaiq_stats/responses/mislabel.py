"""One run of the Do-AIQ study, as a response: spoil the data, clean it, train, test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import Any

import numpy as np

from doaiq_stats._core.checks import finite_number, one_of, proportion, whole_number
from doaiq_stats._core.errors import InputError, listing
from doaiq_stats._core.seeds import child_seed
from doaiq_stats.datasets.images import (
    IMAGE_SETS,
    N_CLASSES,
    ImageData,
    LabelledImages,
    load_images,
)
from doaiq_stats.responses import defaults
from doaiq_stats.responses.mad import THRESHOLDS
from doaiq_stats.responses.metrics import detection_metrics
from doaiq_stats.responses.poisoning import draw_by_shares, flip_labels

_SHARES = tuple(f"share{label}" for label in range(N_CLASSES))
_REQUIRED = ("weight_ratio", "alpha", "mislabel_rate", "dataset")

_load_once = cache(load_images)


@dataclass(frozen=True, kw_only=True)
class MislabelResponse:
    """The quality of the mislabel detector at one setting, for a `Study` to run.

    A call draws `total` training images by their class shares, flips some labels, flags the
    suspects with the method of `MislabelDetector`, trains a CNN on the rest and tests it on
    clean test images. It returns the `detection_metrics` and `prediction_accuracy`, and depends
    on nothing but the settings and the seed.

    The settings are `weight_ratio`, `alpha`, `mislabel_rate`, `dataset` ("mnist" or "fashion")
    and `share0` to `share9`. Classes without a share split the remainder equally.

    Images come from the embedded sample, unless `mnist_folder` or `fashion_folder` names a
    folder of IDX files.

    >>> settings = {"weight_ratio": 3, "alpha": 1.5, "mislabel_rate": 0.3, "dataset": "mnist"}
    >>> quality = MislabelResponse()(settings, seed=1)
    >>> quality["baseline_accuracy"], quality["detection_accuracy"] > 0.85
    (0.7, True)
    """

    total: int = 2000
    threshold: str = defaults.THRESHOLD
    detector_epochs: int = defaults.DETECTOR_EPOCHS
    cnn_epochs: int = defaults.CNN_EPOCHS
    mnist_folder: str | PathLike[str] | None = None
    fashion_folder: str | PathLike[str] | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name in ("total", "detector_epochs", "cnn_epochs"):
            whole_number(getattr(self, name), name)
        one_of(self.threshold, "threshold", THRESHOLDS)

    def largest_share(self) -> float:
        """The largest share that every class of both data sets can supply without replacement.

        Use it as the upper bound of the design's mixture.

        >>> MislabelResponse().largest_share()
        0.35
        """
        pools = [self._data(name).train.labels for name in IMAGE_SETS]
        scarcest = min(np.bincount(labels, minlength=N_CLASSES).min() for labels in pools)
        return min(1.0, float(scarcest / self.total))

    def __call__(self, settings: Mapping[str, Any], seed: int) -> dict[str, float]:
        # Imported here, so that a process that only plans a study never loads torch.
        from doaiq_stats.responses.cnn import cnn_accuracy
        from doaiq_stats.responses.detection import detect_mislabels

        settings = dict(settings)
        _check_names(settings)
        rate = proportion(settings["mislabel_rate"], "mislabel_rate")
        seed = whole_number(seed, "seed", least=0)
        draw_seed, flip_seed, detector_seed, cnn_seed = (child_seed(seed, k) for k in range(4))
        pool, test = self._data(settings["dataset"])

        images, labels = draw_by_shares(pool, _shares(settings), self.total, random_state=draw_seed)
        noisy = flip_labels(labels, rate, random_state=flip_seed)
        found = detect_mislabels(
            images,
            noisy,
            weight_ratio=settings["weight_ratio"],
            alpha=settings["alpha"],
            threshold=self.threshold,
            epochs=self.detector_epochs,
            device=self.device,
            random_state=detector_seed,
        )
        quality = detection_metrics(noisy != labels, found.flagged, found.scores)
        kept = LabelledImages(images, noisy).take(~found.flagged)
        quality["prediction_accuracy"] = cnn_accuracy(
            kept, test, epochs=self.cnn_epochs, device=self.device, random_state=cnn_seed
        )
        return quality

    def _data(self, name: str) -> ImageData:
        one_of(name, "dataset", IMAGE_SETS)
        return _load_once(name, folder=getattr(self, f"{name}_folder"))


def _check_names(settings: Mapping[str, Any]) -> None:
    takes = f"It takes {listing(_REQUIRED)} and, optionally, {_SHARES[0]} to {_SHARES[-1]}."
    if unknown := [name for name in settings if name not in _REQUIRED + _SHARES]:
        raise InputError(f"MislabelResponse has no setting {listing(unknown)}. {takes}")
    if missing := [name for name in _REQUIRED if name not in settings]:
        raise InputError(f"MislabelResponse needs the setting {listing(missing)}. {takes}")


def _shares(settings: Mapping[str, Any]) -> list[float]:
    given = {name: finite_number(settings[name], name) for name in _SHARES if name in settings}
    remainder = max(0.0, 1 - sum(given.values()))
    return [
        given[name] if name in given else remainder / (N_CLASSES - len(given)) for name in _SHARES
    ]
