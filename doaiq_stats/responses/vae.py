"""The mislabel detector of Pulastya et al. (2021), with a network small enough for a CPU."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from doaiq_stats._core.arrays import Bools, Ints
from doaiq_stats._core.checks import whole_number
from doaiq_stats._core.seeds import RandomState
from doaiq_stats.responses.inputs import SIDE, checked_images, positive_number
from doaiq_stats.responses.mad import mad_counts, otsu_threshold
from doaiq_stats.responses.training import Network, Schedule, outputs, train

HIDDEN = 64
LATENTS = 100


class Detection(NamedTuple):
    scores: Ints
    threshold: int
    flagged: Bools


class VAE(Network):
    def __init__(self, n_classes: int, weight_ratio: float) -> None:
        super().__init__()
        self.elbo_weight = 1 / (1 + weight_ratio)
        with torch.device("meta"):
            self.encoder = nn.Sequential(
                nn.Flatten(), nn.Linear(SIDE**2, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 2 * LATENTS)
            )
            self.decoder = nn.Sequential(
                nn.Linear(LATENTS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, SIDE**2)
            )
            self.classifier = nn.Linear(LATENTS, n_classes)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder(pixels)[:, :LATENTS]

    def loss(self, pixels: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        mean, log_sd = self.encoder(pixels).chunk(2, dim=1)
        sd = log_sd.exp()
        latents = mean + sd * torch.randn(sd.shape, generator=rng, device=rng.device)
        misfit = functional.binary_cross_entropy_with_logits(
            self.decoder(latents), pixels.flatten(1)
        )
        divergence = (0.5 * (mean.square() + sd.square() - 1) - log_sd).mean()
        error = functional.cross_entropy(self.classifier(latents), labels)
        return self.elbo_weight * (misfit + divergence) + (1 - self.elbo_weight) * error


def detect_mislabels(
    images: ArrayLike,
    labels: ArrayLike,
    *,
    weight_ratio: float = 20.0,
    alpha: float = 1.5,
    epochs: int = 4,
    device: str = "cpu",
    random_state: RandomState = None,
) -> Detection:
    """Score and flag wrong labels."""
    images, labels = checked_images(images, labels)
    alpha = positive_number(alpha, "alpha")
    classes, codes = np.unique(labels, return_inverse=True)
    network = VAE(len(classes), positive_number(weight_ratio, "weight_ratio"))
    schedule = Schedule(math.ceil(whole_number(epochs, "epochs") * len(images) / 64), 64, 0.004)
    train(
        network, images, torch.from_numpy(codes), schedule, device=device, random_state=random_state
    )
    scores = mad_counts(outputs(network, images).numpy(), codes, alpha)
    threshold = otsu_threshold(scores)
    return Detection(scores, threshold, scores > threshold)
