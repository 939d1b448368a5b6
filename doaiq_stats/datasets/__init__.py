"""Small data sets that ship with the package, so that examples need no download."""

from doaiq_stats.datasets.burn_in import simulate_burn_in
from doaiq_stats.datasets.dissolution import simulate_dissolution
from doaiq_stats.datasets.images import IMAGE_SETS, ImageData, LabelledImages, load_images
from doaiq_stats.datasets.medium_study import load_medium_study

__all__ = [
    "IMAGE_SETS",
    "ImageData",
    "LabelledImages",
    "load_images",
    "load_medium_study",
    "simulate_burn_in",
    "simulate_dissolution",
]
