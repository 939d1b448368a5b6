"""One run of the Do-AIQ study, as a response: spoil the data, clean it, train, test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from doaiq_stats._core.seeds import child_seed, root_seed
from doaiq_stats.datasets.images import IMAGE_SETS, N_CLASSES, LabelledImages, load_images
from doaiq_stats.responses.metrics import detection_metrics
from doaiq_stats.responses.poisoning import draw_by_shares, flip_labels

SHARES = tuple(f"share{label}" for label in range(N_CLASSES))

_images = cache(load_images)


@dataclass(frozen=True, kw_only=True)
class MislabelResponse:
    """The quality of the mislabel detector at one setting of the factors."""

    total: int = 2000
    device: str = "cpu"

    def largest_share(self) -> float:
        """The largest share that any class of either data set can supply without replacement."""
        scarcest = min(np.bincount(_images(name).train.labels).min() for name in IMAGE_SETS)
        return min(1.0, float(scarcest / self.total))

    def __call__(self, settings: Mapping[str, Any], seed: int) -> dict[str, float]:
        from doaiq_stats.responses.cnn import cnn_accuracy
        from doaiq_stats.responses.training import thread_count
        from doaiq_stats.responses.vae import detect_mislabels

        pool, test = _images(settings["dataset"])
        seeds = [child_seed(root_seed(seed), stage) for stage in range(4)]
        shares = [settings.get(name, 1 / N_CLASSES) for name in SHARES]
        images, labels = draw_by_shares(pool, shares, self.total, random_state=seeds[0])
        noisy = flip_labels(labels, settings["mislabel_rate"], random_state=seeds[1])
        with thread_count(1):
            found = detect_mislabels(
                images,
                noisy,
                weight_ratio=settings["weight_ratio"],
                alpha=settings["alpha"],
                device=self.device,
                random_state=seeds[2],
            )
            kept = LabelledImages(images, noisy).take(~found.flagged)
            accuracy = cnn_accuracy(kept, test, device=self.device, random_state=seeds[3])
        metrics = detection_metrics(noisy != labels, found.flagged, found.scores)
        return metrics | {"prediction_accuracy": accuracy}
