"""The training loop that every network shares. Nothing here touches torch's global generator."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adam import adam

from doaiq_stats._core.arrays import Ints
from doaiq_stats._core.checks import whole_number
from doaiq_stats._core.errors import DoaiqError, InputError
from doaiq_stats._core.seeds import RandomState, child_seed, root_seed
from doaiq_stats.datasets.images import Images

_FULL_BATCH = 64
_BATCHES_AN_EPOCH = 30
_INFERENCE_BATCH = 250
_WARM_UP = 0.15


class DivergedError(DoaiqError, ArithmeticError):
    """Training ended with a network whose outputs are not finite."""


class Network(nn.Module, ABC):
    """A module that knows its own training loss."""

    @abstractmethod
    def loss(self, pixels: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        """The loss of a batch; pixels run from 0 to 1 and have shape (n, 1, height, width)."""


class Schedule(NamedTuple):
    """How long and how fast to train. The rate rises linearly to its peak, then falls to zero."""

    steps: int
    batch_size: int
    peak_rate: float

    @classmethod
    def for_size(cls, n: int, *, epochs: int, peak_rate: float) -> "Schedule":
        """Small sets get smaller batches and rates, so that an epoch still has enough steps."""
        size = min(_FULL_BATCH, math.ceil(n / _BATCHES_AN_EPOCH))
        steps = math.ceil(whole_number(epochs, "epochs") * n / size)
        return cls(steps, size, peak_rate * math.sqrt(size / _FULL_BATCH))

    def rate(self, step: int) -> float:
        progress = (step + 0.5) / self.steps
        return self.peak_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))


@torch.inference_mode(False)  # records gradients even if the caller has turned them off
def train(
    network: Network,
    images: Images,
    labels: Ints,
    schedule: Schedule,
    *,
    device: str,
    random_state: RandomState,
) -> None:
    """Give `network` fresh weights on the device, and minimise its loss with Adam."""
    rng = _generator(device, random_state)
    _draw_weights(network, rng)
    optimiser = _Adam(list(network.parameters()))
    stored, targets = torch.tensor(images, device=device), torch.tensor(labels, device=device)
    batches = islice(_batches(len(labels), schedule.batch_size, rng), schedule.steps)
    for step, rows in enumerate(batches):
        loss = network.loss(_pixels(stored.index_select(0, rows)), targets[rows], rng)
        optimiser.descend(loss, schedule.rate(step))


@torch.no_grad()
def outputs(network: Network, images: Images) -> NDArray[np.float32]:
    """What a trained network makes of each image."""
    stored = torch.tensor(images, device=next(network.parameters()).device)
    values = torch.cat([network(_pixels(batch)) for batch in stored.split(_INFERENCE_BATCH)])
    if not values.isfinite().all():
        raise DivergedError(
            f"Training the {type(network).__name__} diverged: its outputs are not finite. "
            "Use less extreme hyperparameters."
        )
    return values.cpu().numpy()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold torch to one thread, since the order of its sums depends on the thread count."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _Adam:
    """torch's fused Adam without `torch.optim.Adam`, which spends a second importing a compiler."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = [weight.new_zeros(()) for weight in weights]

    def descend(self, loss: Tensor, rate: float) -> None:
        loss.backward()
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        with torch.no_grad():
            adam(
                self.weights, gradients, self.means, self.squares, [], self.steps,
                lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=0.0,
                fused=True, amsgrad=False, maximize=False,
            )  # fmt: skip
        for weight in self.weights:
            weight.grad = None


def _generator(device: str, random_state: RandomState) -> torch.Generator:
    try:
        torch.empty(0, device=device)
        rng = torch.Generator(device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"torch cannot use device {device!r}; 'cpu' works. {error}") from error
    return rng.manual_seed(child_seed(root_seed(random_state)))  # torch refuses very large seeds


def _draw_weights(network: Network, rng: torch.Generator) -> None:
    """Normal weights with variance 1 / fan-in, and biases of zero."""
    for layer in network.modules():
        for name, declared in list(layer.named_parameters(recurse=False)):
            values = torch.zeros(declared.shape, dtype=torch.float32, device=rng.device)
            if values.ndim > 1:
                values.normal_(std=values[0].numel() ** -0.5, generator=rng)
            if values.ndim == 4:  # convolution and pooling are faster in this layout
                values = values.to(memory_format=torch.channels_last)
            setattr(layer, name, nn.Parameter(values))


def _batches(n: int, size: int, rng: torch.Generator) -> Iterator[Tensor]:
    """Endless batches of one size, cut from passes over the data that are each shuffled anew."""
    waiting = torch.empty(0, dtype=torch.int64, device=rng.device)
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, torch.randperm(n, generator=rng, device=rng.device)])
        yield waiting[:size]
        waiting = waiting[size:]


def _pixels(images: Tensor) -> Tensor:
    return images.unsqueeze(1).float().div_(255)
