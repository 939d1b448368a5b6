"""Irregular curves in; smooth fits, principal component scores and early decisions out."""

from typing import TYPE_CHECKING

from doaiq_stats._core.lazy import lazy_names

if TYPE_CHECKING:
    from doaiq_stats.functional.burn_in import BurnInClassifier as BurnInClassifier
    from doaiq_stats.functional.horizons import HorizonStudy as HorizonStudy
    from doaiq_stats.functional.horizons import compare_horizons as compare_horizons
    from doaiq_stats.functional.model import SplineMixedModel as SplineMixedModel
    from doaiq_stats.functional.performance import Performance as Performance
    from doaiq_stats.functional.transformer import CurveScores as CurveScores

_NAMES_BY_MODULE = {
    "burn_in": ["BurnInClassifier"],
    "horizons": ["HorizonStudy", "compare_horizons"],
    "model": ["SplineMixedModel"],
    "performance": ["Performance"],
    "transformer": ["CurveScores"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
