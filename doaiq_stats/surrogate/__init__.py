"""Surrogates of a response: the additive Gaussian process, and its linear benchmark."""

from doaiq_stats.surrogate.gp import AdditiveGP
from doaiq_stats.surrogate.inference import infer_space
from doaiq_stats.surrogate.linear import LinearBenchmark
from doaiq_stats.surrogate.outliers import OutlierWarning
from doaiq_stats.surrogate.paired import paired_difference
from doaiq_stats.surrogate.published import FixedModel

__all__ = [
    "AdditiveGP",
    "FixedModel",
    "LinearBenchmark",
    "OutlierWarning",
    "infer_space",
    "paired_difference",
]
