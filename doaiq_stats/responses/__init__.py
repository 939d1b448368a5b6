"""Responses that train real networks on images: the mislabel-detection study and its stages.

Names load on first use. A process that only plans a study never pays for importing torch, and
one that only runs it never pays for scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from doaiq_stats._core.errors import require_extra

require_extra("torch", extra="torch", feature="Training networks (doaiq_stats.responses)")

if TYPE_CHECKING:
    from doaiq_stats.responses.cnn import cnn_accuracy as cnn_accuracy
    from doaiq_stats.responses.detection import detect_mislabels as detect_mislabels
    from doaiq_stats.responses.detector import MislabelDetector as MislabelDetector
    from doaiq_stats.responses.full_sets import load_torchvision as load_torchvision
    from doaiq_stats.responses.metrics import detection_metrics as detection_metrics
    from doaiq_stats.responses.mislabel import MislabelResponse as MislabelResponse
    from doaiq_stats.responses.poisoning import class_counts as class_counts
    from doaiq_stats.responses.poisoning import draw_by_shares as draw_by_shares
    from doaiq_stats.responses.poisoning import flip_labels as flip_labels
    from doaiq_stats.responses.training import DivergedError as DivergedError

_MODULE_OF = {
    "DivergedError": "training",
    "MislabelDetector": "detector",
    "MislabelResponse": "mislabel",
    "class_counts": "poisoning",
    "cnn_accuracy": "cnn",
    "detect_mislabels": "detection",
    "detection_metrics": "metrics",
    "draw_by_shares": "poisoning",
    "flip_labels": "poisoning",
    "load_torchvision": "full_sets",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
