"""Run a response over a design, and keep every result."""

from doaiq_stats.study.study import Study

__all__ = ["Study"]
