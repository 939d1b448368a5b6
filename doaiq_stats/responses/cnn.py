"""The classifier that is trained on the cleaned data, to see what cleaning was worth."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from doaiq_stats._core.checks import whole_number
from doaiq_stats._core.seeds import RandomState
from doaiq_stats.datasets.images import LabelledImages
from doaiq_stats.responses.inputs import checked_images
from doaiq_stats.responses.training import Network, Schedule, outputs, train


class CNN(Network):
    def __init__(self, n_classes: int) -> None:
        super().__init__()
        with torch.device("meta"):
            self.layers = nn.Sequential(
                nn.Conv2d(1, 16, 6, stride=3, padding=1),
                nn.ReLU(),
                nn.Conv2d(16, 32, 3, stride=2),
                nn.ReLU(),
                nn.Flatten(),
                nn.Linear(32 * 4 * 4, n_classes),
            )

    def forward(self, pixels: Tensor) -> Tensor:
        return self.layers(pixels)

    def loss(self, pixels: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        return functional.cross_entropy(self(pixels), labels)


def cnn_accuracy(
    training: LabelledImages,
    test: LabelledImages,
    *,
    epochs: int = 4,
    device: str = "cpu",
    random_state: RandomState = None,
) -> float:
    """Train a small CNN, and return the share of test images that it classifies rightly."""
    images, labels = checked_images(*training)
    test_images, test_labels = checked_images(*test)
    classes, codes = np.unique(labels, return_inverse=True)
    network = CNN(len(classes))
    schedule = Schedule(math.ceil(whole_number(epochs, "epochs") * len(images) / 64), 64, 0.02)
    train(
        network, images, torch.from_numpy(codes), schedule, device=device, random_state=random_state
    )
    predicted = classes[outputs(network, test_images).argmax(dim=1).numpy()]
    return float(np.mean(predicted == test_labels))
