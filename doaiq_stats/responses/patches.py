"""Image features learned without labels, so that wrong labels cannot spoil them.

Small patches are whitened and clustered, and the centres serve as convolution filters. The idea
is that of Coates, Lee and Ng (2011).
"""

import torch
from torch import Tensor
from torch.nn import functional

from doaiq_stats.datasets.images import Images
from doaiq_stats.responses.inputs import Singles
from doaiq_stats.responses.training import as_pixels, inference_batches

_SIDES = (14, 32)  # images are resized into this range
_KERNEL = 7
_SAMPLED_IMAGES = 200
_SAMPLED_PATCHES = 8000
_CLUSTERING_STEPS = 5
_GRID = 4  # responses are pooled around 4 x 4 places
_POOLING_WIDTH = 0.4  # as a share of the distance between places
_CONTRAST_FLOOR = 0.1


@torch.no_grad()
def patch_features(images: Images, n_filters: int, rng: torch.Generator) -> Singles:
    """32 features a filter: its positive and negative responses, pooled around 16 places."""
    stored = torch.tensor(images, device=rng.device)
    sampled = torch.randperm(len(stored), generator=rng, device=rng.device)[:_SAMPLED_IMAGES]
    filters = _learn_filters(_prepared(stored[sampled]), n_filters, rng)
    features = torch.empty(len(stored), len(filters) * _GRID**2, dtype=torch.float32)
    batches = inference_batches(stored)
    for batch, rows in zip(batches, features.split(len(batches[0])), strict=True):
        responses = functional.conv2d(_prepared(batch), filters, stride=2, padding=2).relu_()
        down, across = (_pooling_weights(size, rng.device) for size in responses.shape[2:])
        pooled = torch.kron(down, across) @ responses.permute(0, 2, 3, 1).flatten(1, 2)
        pooled /= pooled.mean(dim=2, keepdim=True) + _CONTRAST_FLOOR
        rows.copy_(pooled.flatten(1).sqrt_())
    return features.numpy()


def _prepared(images: Tensor) -> Tensor:
    pixels = as_pixels(images)
    size = tuple(min(max(side, _SIDES[0]), _SIDES[1]) for side in pixels.shape[2:])
    if size != pixels.shape[2:]:
        pixels = functional.interpolate(pixels, size, mode="bilinear", antialias=True)
    return pixels.sqrt_()  # brings out faint detail


def _learn_filters(pixels: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """Spherical k-means on partly whitened patches. Each filter comes with its negative."""
    windows = pixels.permute(0, 2, 3, 1).unfold(1, _KERNEL, 1).unfold(2, _KERNEL, 1)
    places = [
        torch.randint(size, (_SAMPLED_PATCHES,), generator=rng, device=rng.device)
        for size in windows.shape[:3]
    ]
    patches = windows[tuple(places)].flatten(1)
    values, vectors = torch.linalg.eigh(patches.T.cov())
    whitener = vectors * (values + values.mean() + 1e-8).rsqrt() @ vectors.T
    white = (patches - patches.mean(dim=0)) @ whitener
    starts = torch.multinomial(white.square().sum(dim=1) + 1e-8, count, generator=rng)
    centres = functional.normalize(white[starts])
    for _ in range(_CLUSTERING_STEPS):
        likeness = white @ centres.T
        nearest = likeness.abs() == likeness.abs().amax(dim=1, keepdim=True)
        centres = functional.normalize(centres + (likeness * nearest).T @ white)
    filters = (centres @ whitener).view(count, -1, _KERNEL, _KERNEL)
    return torch.cat([filters, -filters]).to(memory_format=torch.channels_last)


def _pooling_weights(size: int, device: torch.device) -> Tensor:
    """A Gaussian window around each place along one axis."""
    positions = (torch.arange(size, dtype=torch.float32, device=device) + 0.5) * _GRID / size
    places = torch.arange(_GRID, dtype=torch.float32, device=device)[:, None] + 0.5
    return (-0.5 * ((positions - places) / _POOLING_WIDTH) ** 2).softmax(dim=1)
