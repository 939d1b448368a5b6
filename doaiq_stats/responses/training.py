"""The training loop that every network shares. Nothing here touches torch's global generator."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from doaiq_stats._core.errors import DoaiqError, InputError
from doaiq_stats._core.seeds import RandomState, root_seed
from doaiq_stats.datasets.images import Images

_INFERENCE_BATCH = 250
_WARM_UP = 0.15


class DivergedError(DoaiqError, ArithmeticError):
    """Training ended with weights that are not finite."""


class Schedule(NamedTuple):
    """How long and how fast to train. The rate rises linearly to its peak, then falls to zero."""

    steps: int
    batch_size: int
    peak_rate: float

    def rate(self, step: int) -> float:
        progress = (step + 0.5) / self.steps
        return self.peak_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))


class Network(nn.Module):
    """A module that knows its own training loss."""

    def loss(self, pixels: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        raise NotImplementedError


def train(
    network: Network,
    images: Images,
    labels: Tensor,
    schedule: Schedule,
    *,
    device: str,
    random_state: RandomState,
) -> None:
    """Move `network` to the device, draw its weights afresh and minimise its loss with Adam."""
    rng = _generator(device, random_state)
    _initialise(network, rng)
    weights = list(network.parameters())
    stored, labels = torch.tensor(images, device=device), labels.to(device)
    update = _adam_update(weights)
    batches = _batches(len(labels), schedule.batch_size, rng)
    with torch.enable_grad():
        for step, rows in zip(range(schedule.steps), batches, strict=False):
            loss = network.loss(_pixels(stored.index_select(0, rows)), labels[rows], rng)
            update(list(torch.autograd.grad(loss, weights)), schedule.rate(step))
    if not all(weight.isfinite().all() for weight in weights):
        raise DivergedError(
            f"Training the {type(network).__name__} diverged: its weights are no longer finite. "
            "Use less extreme hyperparameters."
        )


@torch.no_grad()
def outputs(network: Network, images: Images) -> Tensor:
    """What a trained network makes of each image, on the CPU."""
    stored = torch.tensor(images, device=next(network.parameters()).device)
    return torch.cat([network(_pixels(batch)) for batch in stored.split(_INFERENCE_BATCH)]).cpu()


@contextmanager
def thread_count(threads: int) -> Iterator[None]:
    """Fix torch's thread count for a while, since the order of its sums depends on it."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _generator(device: str, random_state: RandomState) -> torch.Generator:
    try:
        torch.empty(0, device=device)
        rng = torch.Generator(device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"torch cannot use device {device!r}; 'cpu' works. {error}") from error
    return rng.manual_seed(root_seed(random_state))


def _initialise(network: Network, rng: torch.Generator) -> None:
    """Give memory and random weights to layers that were declared on the meta device."""
    for layer in network.modules():
        for name, declared in list(layer.named_parameters(recurse=False)):
            values = torch.zeros(declared.shape, dtype=torch.float32, device=rng.device)
            if values.ndim > 1:
                values.normal_(std=math.prod(values.shape[1:]) ** -0.5, generator=rng)
            if values.ndim == 4:
                values = values.to(memory_format=torch.channels_last)
            setattr(layer, name, nn.Parameter(values))


def _adam_update(weights: list[nn.Parameter]) -> Callable[[list[Tensor], float], None]:
    # The class torch.optim.Adam would import torch's compiler, which takes over a second.
    means = [torch.zeros_like(weight) for weight in weights]
    squares = [torch.zeros_like(weight) for weight in weights]
    steps = [weight.new_zeros(()) for weight in weights]

    @torch.no_grad()
    def update(gradients: list[Tensor], rate: float) -> None:
        # The fused kernel walks raw memory, so a gradient must be laid out like its weight.
        gradients = [
            gradient
            if gradient.stride() == weight.stride()
            else torch.empty_like(weight).copy_(gradient)
            for gradient, weight in zip(gradients, weights, strict=True)
        ]
        adam(
            list(weights), gradients, means, squares, [], steps, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.99, lr=rate, weight_decay=0.0, eps=1e-8, maximize=False,
        )  # fmt: skip

    return update


def _batches(n: int, size: int, rng: torch.Generator) -> Iterator[Tensor]:
    """Endless batches of one size; each pass over the data is shuffled anew."""
    size = min(size, n)
    while True:
        order = torch.randperm(n, generator=rng, device=rng.device)
        yield from order[: n - n % size].split(size)


def _pixels(images: Tensor) -> Tensor:
    return images.unsqueeze(1).float().div_(255)
