"""Self-contained HTML pages from results."""

from doaiq_stats.reporting.analysis import Analysis, analyze
from doaiq_stats.reporting.page import report

__all__ = ["Analysis", "analyze", "report"]
