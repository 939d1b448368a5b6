"""Self-contained HTML pages from results."""

from typing import TYPE_CHECKING

from doaiq_stats._core.lazy import lazy_names

if TYPE_CHECKING:
    from doaiq_stats.reporting.analysis import Analysis as Analysis
    from doaiq_stats.reporting.analysis import analyze as analyze
    from doaiq_stats.reporting.page import report as report

_NAMES_BY_MODULE = {"analysis": ["Analysis", "analyze"], "page": ["report"]}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
