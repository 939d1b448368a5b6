"""Befitting validation: split and resample data the way it was generated.

Names load on first use, so a plain split waits for neither scikit-learn nor SciPy.
"""

from typing import TYPE_CHECKING

from doaiq_stats._core.lazy import lazy_names

if TYPE_CHECKING:
    from doaiq_stats.validation.audit import Audit as Audit
    from doaiq_stats.validation.audit import audit_split as audit_split
    from doaiq_stats.validation.bootstrap_result import Bootstrap as Bootstrap
    from doaiq_stats.validation.comparison import ValidationComparison as ValidationComparison
    from doaiq_stats.validation.comparison import compare_validation as compare_validation
    from doaiq_stats.validation.infoq import InfoQ as InfoQ
    from doaiq_stats.validation.plan import Split as Split
    from doaiq_stats.validation.plan import SplitPlan as SplitPlan
    from doaiq_stats.validation.resampling import bootstrap as bootstrap
    from doaiq_stats.validation.splitters import BefittingKFold as BefittingKFold
    from doaiq_stats.validation.splitters import befitting_split as befitting_split
    from doaiq_stats.validation.structure import Structure as Structure
    from doaiq_stats.validation.structure import describe_structure as describe_structure
    from doaiq_stats.validation.svem import SVEM as SVEM

_NAMES_BY_MODULE = {
    "audit": ["Audit", "audit_split"],
    "bootstrap_result": ["Bootstrap"],
    "comparison": ["ValidationComparison", "compare_validation"],
    "infoq": ["InfoQ"],
    "plan": ["Split", "SplitPlan"],
    "resampling": ["bootstrap"],
    "splitters": ["BefittingKFold", "befitting_split"],
    "structure": ["Structure", "describe_structure"],
    "svem": ["SVEM"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
