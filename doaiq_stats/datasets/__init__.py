"""Small data sets that ship with the package, so that examples need no download."""

from doaiq_stats.datasets.burn_in import simulate_burn_in
from doaiq_stats.datasets.dissolution import simulate_dissolution
from doaiq_stats.datasets.images import IMAGE_SETS, ImageData, LabelledImages, load_images

__all__ = [
    "IMAGE_SETS",
    "ImageData",
    "LabelledImages",
    "load_images",
    "simulate_burn_in",
    "simulate_dissolution",
]
