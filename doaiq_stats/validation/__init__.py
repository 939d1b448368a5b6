"""Befitting validation: split and resample data the way it was generated."""

from doaiq_stats.validation.plan import Split, SplitPlan
from doaiq_stats.validation.splitters import BefittingKFold, befitting_split

__all__ = ["BefittingKFold", "Split", "SplitPlan", "befitting_split"]
