"""The likelihood of all runs from their cells, with its gradient and average information."""

from functools import cached_property, reduce
from math import prod

import numpy as np

from doaiq_stats._core.arrays import Floats
from doaiq_stats.surrogate.dense import DenseSolver
from doaiq_stats.surrogate.inputs import Points
from doaiq_stats.surrogate.kernel import ComponentMatrix
from doaiq_stats.surrogate.kronecker import KroneckerSolver
from doaiq_stats.surrogate.layout import Cells
from doaiq_stats.surrogate.parameters import NOISE_FLOOR, Model
from doaiq_stats.surrogate.tensors import kronecker_times, outer, unfold


def noise_by_block(model: Model, theta: Floats, blocks: list[Points]) -> list[Floats]:
    """Vectors whose product is one run's noise variance."""
    noise = [
        np.exp(block.noise_features(points) @ theta[block.noise_slopes])
        for block, points in zip(model.blocks, blocks, strict=True)
    ]
    noise[0] *= np.exp(theta[model.log_noise]) + NOISE_FLOOR
    return noise


class Likelihood:
    """A model at one value of its parameters. The constant mean is estimated by GLS.

    `value` is minus the log-likelihood plus minus the log prior; derivatives are by `u`.
    """

    def __init__(self, model: Model, cells: Cells, u: Floats) -> None:
        self.model, self.cells, self.u = model, cells, u
        self.theta = theta = model.theta(u)
        self._components = [
            [ComponentMatrix(component, theta, points) for component in block.components]
            for block, points in zip(model.blocks, cells.blocks, strict=True)
        ]
        self._signal = [reduce(np.add, [c.matrix for c in block]) for block in self._components]
        noise = noise_by_block(model, theta, cells.blocks)
        solver = DenseSolver if len(noise) == 1 else KroneckerSolver
        self.solver = solver(self._signal, noise, cells.count)
        self.noise = outer(noise)

        run = cells.count > 0
        solved = self.solver.solve(np.column_stack([run, cells.mean])) * run[:, None]
        self.solved_ones = solved[:, 0]
        self.mean = 0.0 if model.zero_mean else float(solved[:, 1].sum() / solved[:, 0].sum())
        self.alpha = solved[:, 1] - self.mean * solved[:, 0]

        self._repeats = np.maximum(cells.count - 1, 0)
        # Identical replicates would otherwise drive the noise down without end.
        self._within = np.maximum(cells.within, self._repeats * NOISE_FLOOR) / self.noise
        deviance = (
            self.solver.log_determinant
            + (cells.mean - self.mean) @ self.alpha
            + self._repeats @ np.log(self.noise)
            + self._within.sum()
            + np.log(cells.count[run]).sum()
            + cells.count.sum() * np.log(2 * np.pi)
        )
        self.log_likelihood = -float(deviance) / 2
        self.value = float(u @ u) / 2 - self.log_likelihood

    @cached_property
    def _partners(self) -> list[Floats]:
        """For each block, what the derivatives of its matrix multiply in K alpha."""
        return [
            unfold(kronecker_times(self._signal, self.alpha, skip=block), self.cells.shape, block)
            for block in range(len(self._signal))
        ]

    @cached_property
    def _noise_features(self) -> tuple[np.ndarray, Floats]:
        """The noise parameters, and the derivatives of each cell's log noise by them."""
        level = np.exp(self.theta[self.model.log_noise])
        features = [np.full((len(self.noise), 1), level / (level + NOISE_FLOOR))]
        rows = np.unravel_index(np.arange(len(self.noise)), self.cells.shape)
        for block, points, at in zip(self.model.blocks, self.cells.blocks, rows, strict=True):
            features.append(block.noise_features(points)[at])
        slopes = [block.noise_slopes for block in self.model.blocks]
        return np.concatenate([[self.model.log_noise], *slopes]), np.hstack(features)

    @property
    def _cell_noise(self) -> Floats:
        count = self.cells.count
        return np.where(count > 0, self.noise / np.maximum(count, 1), 0)

    @cached_property
    def gradient(self) -> Floats:
        total = np.zeros(len(self.theta))
        for block, weights in enumerate(self.solver.determinant_gradients()):
            weights -= np.dot(unfold(self.alpha, self.cells.shape, block), self._partners[block].T)
            for component in self._components[block]:
                for parameters, values in component.gradients(weights):
                    total[parameters] += values
        by_cell = self._cell_noise * (self.solver.inverse_diagonal() - self.alpha**2)
        parameters, features = self._noise_features
        total[parameters] += (by_cell + self._repeats - self._within) @ features
        return self.model.loading.T @ total / 2 + self.u

    @cached_property
    def information(self) -> Floats:
        """The average of observed and expected information, which needs no second derivatives."""
        shape = self.cells.shape
        changes = np.zeros((prod(shape), len(self.theta)))
        for block, components in enumerate(self._components):
            before = prod(shape[:block])
            view = changes.reshape(before, shape[block], -1, len(self.theta))
            for component in components:
                for parameters, values in component.products(self._partners[block]):
                    values = values.reshape(shape[block], len(parameters), before, view.shape[2])
                    view[..., parameters] += values.transpose(2, 0, 3, 1)
        parameters, features = self._noise_features
        changes[:, parameters] = features * (self._cell_noise * self.alpha)[:, None]
        total = self.solver.gram(changes)
        replicates = (self._repeats + self._within) / 2
        total[np.ix_(parameters, parameters)] += features.T @ (features * replicates[:, None])
        return self.model.loading.T @ total @ self.model.loading / 2 + np.eye(len(self.u))

    @property
    def evidence(self) -> float:
        """The log marginal likelihood over the parameters too, by Laplace's approximation."""
        return -self.value - float(np.linalg.slogdet(self.information)[1]) / 2
