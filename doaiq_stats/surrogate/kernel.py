"""The covariance of one block of inputs, and its derivatives.

A block's covariance is a sum of components. Each is a variance, times a Gaussian correlation in
warped and scaled numeric inputs, times a correlation matrix for each of its qualitative factors.
All parameters sit in one vector, `theta`; the classes here hold positions in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from doaiq_stats._core.arrays import Floats, Ints
from doaiq_stats.surrogate.inputs import Points
from doaiq_stats.surrogate.layout import distinct_rows

_NEGLIGIBLE = -200.0  # correlations below exp(this) would become slow subnormal numbers


@dataclass(frozen=True, eq=False)
class Levels:
    """The correlations between a qualitative factor's levels.

    They are those of the covariance 1 + expm(S): a part that all levels share, and a part of their
    own. The parameters are the symmetric S, or only its common diagonal value. This reaches every
    correlation matrix, as hypersphere angles do, but treats all levels alike.
    """

    factor: int
    count: int
    parameters: Ints

    @cached_property
    def _basis(self) -> Floats:
        """S is the sum of these matrices, each times its parameter; the first is the identity."""
        basis = np.zeros((len(self.parameters), self.count, self.count))
        basis[0] = np.eye(self.count)
        if len(basis) > 1:
            first, second = np.triu_indices(self.count)
            entry = np.arange(1, len(basis))
            basis[entry, first, second] = basis[entry, second, first] = 1
            basis[1:] /= np.linalg.norm(basis[1:], axis=(1, 2), keepdims=True)
        return basis

    def _parts(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        logs, axes = np.linalg.eigh(self._basis.T @ theta[self.parameters])
        return logs, axes, 1 + (axes * np.exp(logs)) @ axes.T

    def matrix(self, theta: Floats) -> Floats:
        covariance = self._parts(theta)[2]
        sd = np.sqrt(covariance.diagonal())
        return covariance / sd / sd[:, None]

    def derivatives(self, theta: Floats) -> Floats:
        """The matrix's derivative by each parameter, (parameters, levels, levels)."""
        logs, axes, covariance = self._parts(theta)
        # In S's eigenbasis, expm's derivative scales each entry by a divided difference of exp.
        half_gap = np.maximum(abs(logs - logs[:, None]) / 2, 1e-9)
        slopes = np.exp((logs + logs[:, None]) / 2) * np.sinh(half_gap) / half_gap
        change = axes @ (axes.T @ self._basis @ axes * slopes) @ axes.T
        growth = change.diagonal(axis1=1, axis2=2) / covariance.diagonal() / 2
        sd = np.sqrt(covariance.diagonal())
        return (change - covariance * (growth[:, :, None] + growth[:, None, :])) / sd / sd[:, None]


@dataclass(frozen=True, eq=False)
class Component:
    """One term of the sum. `log_weights` are logs of 1 / length scale^2, one for each input."""

    name: str
    log_variance: int
    inputs: Ints
    log_weights: Ints
    levels: tuple[Levels, ...]
    warps: Ints | None  # (2, inputs): the sizes of the two `Points.warp_shapes`

    def coordinates(self, theta: Floats, points: Points) -> Floats:
        """The inputs after warping and scaling: the correlation is exp(-distance^2) in these."""
        x = points.numeric[:, self.inputs]
        if self.warps is not None:
            x = x + (points.warp_shapes[:, :, self.inputs] * theta[self.warps][:, None]).sum(axis=0)
        return x * np.exp(theta[self.log_weights] / 2)

    def between(self, theta: Floats, first: Points, second: Points) -> Floats:
        """The covariance of each of `first` with each of `second`."""
        ends = self.coordinates(theta, first), self.coordinates(theta, second)
        matrix = _gaussian(*ends, theta[self.log_variance])
        for levels in self.levels:
            by_level = levels.matrix(theta)[:, second.codes[:, levels.factor]]
            matrix *= by_level[first.codes[:, levels.factor]]
        return matrix


def _gaussian(first: Floats, second: Floats, log_variance: float) -> Floats:
    """variance * exp(-distance^2), with the exponent from a single matrix product."""
    centre = second.mean(axis=0)
    first, second = first - centre, second - centre
    squares = (first**2).sum(axis=1), (second**2).sum(axis=1)
    left = np.column_stack([2 * first, log_variance - squares[0], np.ones(len(first))])
    exponent = left @ np.column_stack([second, np.ones(len(second)), -squares[1]]).T
    if log_variance - 2 * (squares[0].max() + squares[1].max()) < _NEGLIGIBLE:
        np.clip(exponent, log_variance + _NEGLIGIBLE, log_variance, out=exponent)
    return np.exp(exponent, out=exponent)


class ComponentMatrix:
    """A component among the training points, with what its derivatives reuse."""

    def __init__(self, component: Component, theta: Floats, points: Points) -> None:
        self._component, self._theta, self._points = component, theta, points
        self._x = component.coordinates(theta, points)
        self._numeric_part = _gaussian(self._x, self._x, theta[component.log_variance])
        self.matrix = self._numeric_part
        if component.levels:
            # Points with the same levels of all factors form a group; groups are usually few.
            codes = points.codes[:, [levels.factor for levels in component.levels]]
            self._group, self._group_codes = _groups(codes)
            self._correlations = [
                levels.matrix(theta)[np.ix_(own, own)]
                for levels, own in zip(component.levels, self._group_codes.T, strict=True)
            ]
            self.matrix = reduce(np.multiply, self._correlations)[:, self._group][self._group]
            self.matrix *= self._numeric_part

    @cached_property
    def _motions(self) -> tuple[Ints, Floats]:
        """The parameters that move coordinates, and how: (kinds, inputs), (kinds, rows, inputs)."""
        component = self._component
        if component.warps is None:
            return component.log_weights[None], self._x[None] / 2
        shapes = self._points.warp_shapes[:, :, component.inputs]
        shapes *= np.exp(self._theta[component.log_weights] / 2)
        parameters = np.vstack([component.log_weights, component.warps])
        return parameters, np.concatenate([self._x[None] / 2, shapes])

    @cached_property
    def _level_derivatives(self) -> list[tuple[Ints, Floats, Floats, Floats]]:
        """By factor: parameters, derivatives, groups' levels one-hot, other factors' product."""
        found = []
        for index, levels in enumerate(self._component.levels):
            others = self._correlations[:index] + self._correlations[index + 1 :]
            product = reduce(np.multiply, others, np.ones_like(self._correlations[0]))
            one_hot = np.eye(levels.count)[self._group_codes[:, index]]
            found.append((levels.parameters, levels.derivatives(self._theta), one_hot, product))
        return found

    @cached_property
    def _members(self) -> Floats:
        return np.eye(len(self._group_codes))[self._group]

    def gradients(self, weights: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Parameter positions, with the derivatives of sum(weights * matrix); weights symmetric."""
        weighted = weights * self.matrix
        moments = weighted @ np.column_stack([np.ones(len(self._x)), self._x])
        yield np.array([self._component.log_variance]), moments[:, :1].sum(axis=0)
        parameters, motions = self._motions
        pull = 4 * (moments[:, 1:] - moments[:, :1] * self._x)
        yield parameters.ravel(), (motions * pull).sum(axis=1).ravel()
        if self._component.levels:
            np.multiply(weights, self._numeric_part, out=weighted)
            by_group = self._members.T @ (weighted @ self._members)
            for parameters, derivatives, one_hot, others in self._level_derivatives:
                by_level = one_hot.T @ (by_group * others) @ one_hot
                yield parameters, (derivatives * by_level).sum(axis=(1, 2))

    def products(self, vectors: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Parameter positions, with derivatives times `vectors`: (rows, parameters, vectors)."""
        rows, width = vectors.shape

        def times(matrix: Floats, scalings: Floats) -> Floats:
            scaled = scalings[:, :, None] * vectors[:, None, :]
            return (matrix @ scaled.reshape(rows, -1)).reshape(rows, -1, width)

        plain = (self.matrix @ vectors)[:, None, :]
        yield np.array([self._component.log_variance]), plain
        # Moving an input x by e changes an entry by -2 (x_i - x_j) (e_i - e_j) times itself.
        x, by_x = self._x[:, :, None], times(self.matrix, self._x)
        for parameters, e in zip(*self._motions, strict=True):
            by_e, by_both = times(self.matrix, e), times(self.matrix, e * self._x)
            yield parameters, 2 * (x * by_e - by_both + e[:, :, None] * (by_x - x * plain))
        if self._component.levels:
            by_group = times(self._numeric_part, self._members)
            for parameters, derivatives, one_hot, others in self._level_derivatives:
                by_level = one_hot.T @ (by_group * others[self._group][:, :, None])
                own = derivatives.transpose(1, 0, 2)[one_hot.argmax(axis=1)[self._group]]
                yield parameters, own @ by_level


def _groups(codes: Ints) -> tuple[Ints, Ints]:
    if codes.shape[1] == 1:
        return codes[:, 0], np.arange(codes.max() + 1)[:, None]
    group, examples = distinct_rows(codes)
    return group, codes[examples]
