"""Check results against R, and move tables to and from it.

R runs in a child process that starts on first use, so importing this package needs no R.
To add a comparison, follow the recipe in `r_bridge.comparisons`.
"""

from doaiq_stats._core.lazy import lazy_names

_NAMES_BY_MODULE = {
    "agreement": ["Comparison"],
    "checking": ["check"],
    "comparisons": ["compare"],
    "errors": ["RError", "RTimeoutError", "RUnavailableError"],
    "calls": ["available", "evaluate", "load_dataset", "read_rds", "write_rds"],
    "comparisons.silhouettes": ["compare_silhouette"],
    "comparisons.splits": ["to_rsample"],
    "mixed_models": ["lmer"],
    "maxpro": ["maxpro_design"],
    "session": ["close", "time_limit"],
    "vectors": ["RObject"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
