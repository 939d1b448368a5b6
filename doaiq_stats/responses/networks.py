"""The two quick networks. Each declares its layers without weights; `train` draws those."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from doaiq_stats.responses.inputs import SIDE
from doaiq_stats.responses.training import Network

_CHANNELS = 32
_FEATURES = _CHANNELS * 4 * 4
_HIDDEN = 64
_LATENTS = 64


class _Features(nn.Module):
    """One convolution, pooled to `_FEATURES` numbers. For a given time, wide beats deep here."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(1, _CHANNELS, 7, stride=3)

    def forward(self, pixels: Tensor) -> Tensor:
        pooled = functional.max_pool2d(self.convolution(pixels), 2)
        # Channels are last in memory, so flattening in that order copies nothing.
        return pooled.permute(0, 2, 3, 1).flatten(1).relu()


class VAE(Network):
    """A variational autoencoder with a linear classifier on its latents."""

    peak_rate = 0.004

    def __init__(self, n_classes: int, weight_ratio: float) -> None:
        super().__init__()
        self.elbo_weight = 1 / (1 + weight_ratio)
        with torch.device("meta"):
            self.encoder = nn.Sequential(
                _Features(),
                nn.Linear(_FEATURES, _HIDDEN),
                nn.ReLU(),
                nn.Linear(_HIDDEN, 2 * _LATENTS),
            )
            self.decoder = nn.Linear(_LATENTS, (SIDE // 2) ** 2)
            self.classifier = nn.Linear(_LATENTS, n_classes)

    def forward(self, pixels: Tensor) -> Tensor:
        """The latent means."""
        return self.encoder(pixels)[:, :_LATENTS]

    def loss(self, pixels: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        mean, log_sd = self.encoder(pixels).chunk(2, dim=1)
        sd = log_sd.exp()
        latents = mean + sd * torch.empty_like(sd).normal_(generator=rng)
        half_size = functional.avg_pool2d(pixels, 2).flatten(1)
        misfit = functional.binary_cross_entropy_with_logits(self.decoder(latents), half_size)
        divergence = (0.5 * (mean * mean + sd * sd - 1) - log_sd).mean()
        class_loss = functional.cross_entropy(self.classifier(latents), labels)
        return self.elbo_weight * (misfit + divergence) + (1 - self.elbo_weight) * class_loss


class CNN(Network):
    """A convolution and a softmax layer."""

    peak_rate = 0.03

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        with torch.device("meta"):
            self.layers = nn.Sequential(_Features(), nn.Linear(_FEATURES, n_classes))

    def forward(self, pixels: Tensor) -> Tensor:
        """The logit of each class."""
        return self.layers(pixels)

    def loss(self, pixels: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        return functional.cross_entropy(self(pixels), labels)
