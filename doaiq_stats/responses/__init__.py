"""Responses that train real networks on images: the mislabel-detection study and its stages.

Names load on first use. A process that only plans a study never pays for importing torch, and
one that only runs it never pays for scikit-learn. The label auditor needs no torch at all.
"""

from typing import TYPE_CHECKING, Any

from doaiq_stats._core.errors import require_extra
from doaiq_stats._core.lazy import lazy_names

if TYPE_CHECKING:
    from doaiq_stats.responses.auditor import LabelAuditor as LabelAuditor
    from doaiq_stats.responses.classifier import ImageClassifier as ImageClassifier
    from doaiq_stats.responses.classifier import voters as voters
    from doaiq_stats.responses.cnn import cnn_accuracy as cnn_accuracy
    from doaiq_stats.responses.detection import detect_mislabels as detect_mislabels
    from doaiq_stats.responses.detector import MislabelDetector as MislabelDetector
    from doaiq_stats.responses.embedding import embed as embed
    from doaiq_stats.responses.full_sets import from_torchvision as from_torchvision
    from doaiq_stats.responses.full_sets import load_torchvision as load_torchvision
    from doaiq_stats.responses.metrics import detection_metrics as detection_metrics
    from doaiq_stats.responses.mislabel import MislabelResponse as MislabelResponse
    from doaiq_stats.responses.peers import CleanlabDetector as CleanlabDetector
    from doaiq_stats.responses.poisoning import class_counts as class_counts
    from doaiq_stats.responses.poisoning import draw_by_shares as draw_by_shares
    from doaiq_stats.responses.poisoning import flip_labels as flip_labels
    from doaiq_stats.responses.protocol import Detector as Detector
    from doaiq_stats.responses.training import DivergedError as DivergedError

_NAMES_BY_MODULE = {
    "auditor": ["LabelAuditor"],
    "classifier": ["ImageClassifier", "voters"],
    "cnn": ["cnn_accuracy"],
    "detection": ["detect_mislabels"],
    "detector": ["MislabelDetector"],
    "embedding": ["embed"],
    "full_sets": ["from_torchvision", "load_torchvision"],
    "metrics": ["detection_metrics"],
    "mislabel": ["MislabelResponse"],
    "peers": ["CleanlabDetector"],
    "poisoning": ["class_counts", "draw_by_shares", "flip_labels"],
    "protocol": ["Detector"],
    "training": ["DivergedError"],
}
_WITHOUT_TORCH = ("auditor", "metrics", "poisoning")
_load, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)


def __getattr__(name: str) -> Any:
    if name in __all__ and not any(name in _NAMES_BY_MODULE[each] for each in _WITHOUT_TORCH):
        require_extra("torch", extra="torch", feature=name)
    return _load(name)
