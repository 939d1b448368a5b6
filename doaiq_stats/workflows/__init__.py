"""Whole analyses that join a study to a model."""

from doaiq_stats._core.lazy import lazy_names

_NAMES_BY_MODULE = {
    "adaptive": ["run_adaptively"],
    "files": ["analyze_file"],
    "planning": ["advise", "pilot"],
    "risk_response": ["RiskResponse"],
    "risk_study": ["risk_grid"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
