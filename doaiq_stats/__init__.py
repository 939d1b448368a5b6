"""Measure how good an AI algorithm is, and how sure you can be.

Names load on first use, so importing the package is instant and needs neither torch nor R.
"""

from typing import TYPE_CHECKING

from doaiq_stats._core.lazy import lazy_names

__version__ = "0.1.0"

if TYPE_CHECKING:
    from doaiq_stats._core.errors import DoaiqError as DoaiqError
    from doaiq_stats._core.errors import ExtrapolationWarning as ExtrapolationWarning
    from doaiq_stats._core.errors import InputError as InputError
    from doaiq_stats._core.errors import StudyError as StudyError
    from doaiq_stats._core.errors import TooLargeError as TooLargeError
    from doaiq_stats._core.reading import read_table as read_table
    from doaiq_stats.design import Categorical as Categorical
    from doaiq_stats.design import Continuous as Continuous
    from doaiq_stats.design import Integer as Integer
    from doaiq_stats.design import Mixture as Mixture
    from doaiq_stats.design import Space as Space
    from doaiq_stats.design import compare_designs as compare_designs
    from doaiq_stats.design import cross_array as cross_array
    from doaiq_stats.design import diagnose_design as diagnose_design
    from doaiq_stats.design import maxpro_criterion as maxpro_criterion
    from doaiq_stats.design import maxpro_design as maxpro_design
    from doaiq_stats.functional import BurnInClassifier as BurnInClassifier
    from doaiq_stats.functional import CurveScores as CurveScores
    from doaiq_stats.functional import SplineMixedModel as SplineMixedModel
    from doaiq_stats.functional import compare_horizons as compare_horizons
    from doaiq_stats.growth import f1 as f1
    from doaiq_stats.growth import f2 as f2
    from doaiq_stats.growth import fit_weibull as fit_weibull
    from doaiq_stats.growth import match_profile as match_profile
    from doaiq_stats.reporting import analyze as analyze
    from doaiq_stats.reporting import report as report
    from doaiq_stats.risk import compare_risk as compare_risk
    from doaiq_stats.risk import silhouette as silhouette
    from doaiq_stats.study import Study as Study
    from doaiq_stats.surrogate import AdditiveGP as AdditiveGP
    from doaiq_stats.surrogate import LinearBenchmark as LinearBenchmark
    from doaiq_stats.surrogate import OutlierWarning as OutlierWarning
    from doaiq_stats.surrogate import paired_difference as paired_difference
    from doaiq_stats.validation import SVEM as SVEM
    from doaiq_stats.validation import BefittingKFold as BefittingKFold
    from doaiq_stats.validation import InfoQ as InfoQ
    from doaiq_stats.validation import audit_split as audit_split
    from doaiq_stats.validation import befitting_split as befitting_split
    from doaiq_stats.validation import bootstrap as bootstrap
    from doaiq_stats.validation import compare_validation as compare_validation
    from doaiq_stats.validation import describe_structure as describe_structure
    from doaiq_stats.workflows import advise as advise
    from doaiq_stats.workflows import pilot as pilot
    from doaiq_stats.workflows import run_adaptively as run_adaptively

_NAMES_BY_MODULE = {
    "_core.errors": [
        "DoaiqError",
        "ExtrapolationWarning",
        "InputError",
        "StudyError",
        "TooLargeError",
    ],
    "_core.reading": ["read_table"],
    "design": [
        "Categorical",
        "Continuous",
        "Integer",
        "Mixture",
        "Space",
        "compare_designs",
        "cross_array",
        "diagnose_design",
        "maxpro_criterion",
        "maxpro_design",
    ],
    "functional": ["BurnInClassifier", "CurveScores", "SplineMixedModel", "compare_horizons"],
    "growth": ["f1", "f2", "fit_weibull", "match_profile"],
    "reporting": ["analyze", "report"],
    "risk": ["compare_risk", "silhouette"],
    "study": ["Study"],
    "surrogate": ["AdditiveGP", "LinearBenchmark", "OutlierWarning", "paired_difference"],
    "validation": [
        "BefittingKFold",
        "InfoQ",
        "SVEM",
        "audit_split",
        "befitting_split",
        "bootstrap",
        "compare_validation",
        "describe_structure",
    ],
    "workflows": ["advise", "pilot", "run_adaptively"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
