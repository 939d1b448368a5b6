"""Befitting validation: split and resample data the way it was generated.

The names that need scikit-learn or SciPy load on first use, so a plain split waits for neither.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from doaiq_stats.validation.audit import Audit, audit_split
from doaiq_stats.validation.comparison import ValidationComparison, compare_validation
from doaiq_stats.validation.infoq import InfoQ
from doaiq_stats.validation.plan import Split, SplitPlan
from doaiq_stats.validation.splitters import BefittingKFold, befitting_split
from doaiq_stats.validation.structure import Structure, describe_structure

if TYPE_CHECKING:
    from doaiq_stats.validation.bootstrap_result import Bootstrap
    from doaiq_stats.validation.resampling import bootstrap
    from doaiq_stats.validation.svem import SVEM

_LAZY = {"Bootstrap": "bootstrap_result", "bootstrap": "resampling", "SVEM": "svem"}

__all__ = [
    "SVEM",
    "Audit",
    "BefittingKFold",
    "Bootstrap",
    "InfoQ",
    "Split",
    "SplitPlan",
    "Structure",
    "ValidationComparison",
    "audit_split",
    "befitting_split",
    "bootstrap",
    "compare_validation",
    "describe_structure",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
