"""Growth curves: Weibull fits, f1 and f2, and the formulation that matches a reference.

Names load on first use, so f2 and a few Weibull fits wait for neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

from doaiq_stats._core.lazy import lazy_names

if TYPE_CHECKING:
    from doaiq_stats.growth.matching import ProfileMatch as ProfileMatch
    from doaiq_stats.growth.matching import match_profile as match_profile
    from doaiq_stats.growth.profile_model import ProfileModel as ProfileModel
    from doaiq_stats.growth.sensitivity import SensitivityStudy as SensitivityStudy
    from doaiq_stats.growth.sensitivity import sensitivity_study as sensitivity_study
    from doaiq_stats.growth.similarity import f1 as f1
    from doaiq_stats.growth.similarity import f2 as f2
    from doaiq_stats.growth.similarity_result import Similarity as Similarity
    from doaiq_stats.growth.subsets import BestSubsets as BestSubsets
    from doaiq_stats.growth.subsets import best_subsets as best_subsets
    from doaiq_stats.growth.weibull import fit_weibull as fit_weibull
    from doaiq_stats.growth.weibull_result import WeibullFits as WeibullFits

_NAMES_BY_MODULE = {
    "matching": ["ProfileMatch", "match_profile"],
    "profile_model": ["ProfileModel"],
    "sensitivity": ["SensitivityStudy", "sensitivity_study"],
    "similarity": ["f1", "f2"],
    "similarity_result": ["Similarity"],
    "subsets": ["BestSubsets", "best_subsets"],
    "weibull": ["fit_weibull"],
    "weibull_result": ["WeibullFits"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
