"""Exact linear algebra for cross arrays, from an eigendecomposition of each block.

With every cell run equally often, the covariance's inverse is Q diag(1 / spectrum) Q', where Q is
a Kronecker product. Cells with another count, or none, differ from that on the diagonal only, and
Woodbury's identity corrects for them.
"""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from doaiq_stats._core.arrays import Floats, Ints
from doaiq_stats.surrogate.tensors import contract, kronecker_times, outer, row_products, unfold


def usual_count(count: Floats) -> int:
    """The most common number of replicates among the cells that were run."""
    return int(np.bincount(count.astype(int))[1:].argmax()) + 1


def odd_cells(count: Floats) -> Ints:
    """The cells that need a correction."""
    return np.flatnonzero(count != usual_count(count))


class KroneckerSolver:
    """The same operations as `DenseSolver`; cells never run get zeros in every solution."""

    def __init__(self, signal: list[Floats], noise: list[Floats], count: Floats) -> None:
        self._shape = [len(matrix) for matrix in signal]
        usual = usual_count(count)
        noise = [noise[0] / usual, *noise[1:]]
        self._eigenvalues, self._bases = [], []
        for matrix, variances in zip(signal, noise, strict=True):
            whiten = variances**-0.5
            values, vectors = np.linalg.eigh(whiten[:, None] * matrix * whiten)
            self._eigenvalues.append(np.maximum(values, 0))
            self._bases.append(whiten[:, None] * vectors)
        self._spectrum = (1 + outer(self._eigenvalues))[:, None]
        cell_noise = outer(noise)
        self.log_determinant = float(np.log(self._spectrum[:, 0] * cell_noise).sum())

        odd = odd_cells(count)
        self._odd = np.empty((len(count), 0))
        if len(odd):
            rows = np.unravel_index(odd, self._shape)
            picked = row_products([basis[at] for basis, at in zip(self._bases, rows, strict=True)])
            self._odd = np.ascontiguousarray(picked.T) / self._spectrum
            # The reciprocal of the variance that each odd cell adds: 0 if missing, < 0 if run more.
            precision = count[odd] / (cell_noise[odd] * (usual - count[odd]))
            core = lu_factor(picked @ self._odd + np.diag(precision))
            self._core_inverse = lu_solve(core, np.eye(len(odd)))
            self.log_determinant += float(
                np.log(abs(core[0].diagonal())).sum() - np.log(abs(precision[precision != 0])).sum()
            )

    def _rotate(self, vectors: Floats) -> Floats:
        return kronecker_times([basis.T for basis in self._bases], vectors)

    def _solve_rotated(self, rotated: Floats) -> Floats:
        solved = rotated / self._spectrum
        if self._odd.size:
            solved -= self._odd @ (self._core_inverse @ (self._odd.T @ rotated))
        return solved

    def solve(self, vectors: Floats) -> Floats:
        return kronecker_times(self._bases, self._solve_rotated(self._rotate(vectors)))

    def gram(self, vectors: Floats) -> Floats:
        rotated = self._rotate(vectors)
        return rotated.T @ self._solve_rotated(rotated)

    def explained(self, covariances: list[Floats]) -> Floats:
        rotated = [block @ basis for block, basis in zip(covariances, self._bases, strict=True)]
        total = contract([block**2 for block in rotated], 1 / self._spectrum)[:, 0]
        if self._odd.size:
            lost = contract(rotated, self._odd)
            total -= ((lost @ self._core_inverse) * lost).sum(axis=1)
        return total

    def inverse_diagonal(self) -> Floats:
        diagonal = kronecker_times([basis**2 for basis in self._bases], 1 / self._spectrum)[:, 0]
        if self._odd.size:
            odd = kronecker_times(self._bases, self._odd)
            diagonal -= np.einsum("ij,ij->i", odd @ self._core_inverse, odd)
        return diagonal

    def determinant_gradients(self) -> list[Floats]:
        gradients = []
        corrected = self._odd @ self._core_inverse if self._odd.size else None
        for block, basis in enumerate(self._bases):
            others = [v if b != block else np.ones(len(v)) for b, v in enumerate(self._eigenvalues)]
            weights = outer(others)[:, None]
            inner = np.diag(unfold(weights / self._spectrum, self._shape, block).sum(axis=1))
            if corrected is not None:
                left = unfold(weights * self._odd, self._shape, block)
                inner -= left @ unfold(corrected, self._shape, block).T
            gradients.append(basis @ inner @ basis.T)
        return gradients
