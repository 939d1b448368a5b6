"""Linear algebra for scattered settings: one Cholesky factor and one inverse a step."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from doaiq_stats._core.arrays import Floats


class DenseSolver:
    """The covariance of cell means, `signal + diag(noise / count)`, factorised."""

    def __init__(self, signal: list[Floats], noise: list[Floats], count: Floats) -> None:
        total = signal[0].copy()
        total.flat[:: len(total) + 1] += noise[0] / count
        # The transpose is the same matrix in LAPACK's memory order, so nothing is copied.
        self._factor, failed = lapack.dpotrf(total.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        self.log_determinant = 2 * float(np.log(self._factor.diagonal()).sum())

    def solve(self, vectors: Floats) -> Floats:
        """The inverse times (cells, vectors)."""
        return lapack.dpotrs(self._factor, vectors, lower=True)[0]

    def gram(self, vectors: Floats) -> Floats:
        """vectors' inverse vectors."""
        half = self._half_solve(vectors)
        return half.T @ half

    def explained(self, covariances: list[Floats]) -> Floats:
        """k' inverse k for each new point, given its covariances with each block's rows."""
        half = self._half_solve(covariances[0].T)
        return np.einsum("ij,ij->j", half, half)

    def _half_solve(self, vectors: Floats) -> Floats:
        return lapack.dtrtrs(self._factor, vectors, lower=True)[0]

    @cached_property
    def _lower_inverse(self) -> Floats:
        return lapack.dpotri(self._factor, lower=True)[0]

    def inverse_diagonal(self) -> Floats:
        return self._lower_inverse.diagonal()

    def determinant_gradients(self) -> list[Floats]:
        """The derivative of the log determinant by each block's matrix, in new arrays."""
        inverse = self._lower_inverse.T + self._lower_inverse
        np.fill_diagonal(inverse, self.inverse_diagonal())
        return [inverse]
