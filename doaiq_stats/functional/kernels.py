"""The two loops that touch every reading and every unit."""

import numpy as np

from doaiq_stats._core.arrays import Floats, Ints
from doaiq_stats._core.compiled import compiled

# Units are handled this many at a time, on the innermost axis, so that the loops vectorise.
_LANES = 32


@compiled
def rotate_in(
    units: Ints, first: Ints, splines: Floats, values: Floats, bands: Floats, rotated: Floats
) -> float:
    """Add readings to each unit's QR decomposition, B = QR, by Givens rotations.

    A reading's non-zero `splines` start at column `first`. `bands[i, j]` is row j of unit i's R
    from the diagonal on, and `rotated[i]` is Q'y. Returns the sum of squares that no unit's own
    spline can fit. Unlike the normal equations, this stays exact when the noise is tiny.
    """
    size, width = bands.shape[1:]
    row = np.empty(width)
    within = 0.0
    for reading in range(len(units)):
        unit, value = units[reading], values[reading]
        for k in range(width):
            row[k] = splines[reading, k]
        for j in range(first[reading], size):
            pivot = bands[unit, j, 0]
            length = np.sqrt(pivot * pivot + row[0] * row[0])
            cosine, sine = (pivot / length, row[0] / length) if length > 0 else (1.0, 0.0)
            bands[unit, j, 0] = length
            left = 0.0
            for k in range(1, width):
                entry = bands[unit, j, k]
                bands[unit, j, k] = cosine * entry + sine * row[k]
                row[k - 1] = cosine * row[k] - sine * entry
                left += abs(row[k - 1])
            row[width - 1] = 0.0
            entry = rotated[unit, j]
            rotated[unit, j] = cosine * entry + sine * value
            value = cosine * value - sine * entry
            if left == 0:
                break
        within += value * value
    return within


@compiled
def weigh(
    bands: Floats,
    rotated: Floats,
    mean: Floats,
    axes: Floats,
    variances: Floats,
    information: Floats,
    evidence: Floats,
) -> tuple[float, float]:
    """Weight each unit by the inverse of its covariance, V = I + X diag(variances) X'.

    Here X = R axes and r = Q'y - R mean; axes past the last variance have none. Fills
    `information` with X'V^-1 X and `evidence` with X'V^-1 r. Returns the sums of log|V| and of
    r'V^-1 r.
    """
    count, size, width = bands.shape
    last = axes.shape[1]
    band = np.empty(_LANES)
    total = np.empty(_LANES)
    x = np.empty((size, last + 1, _LANES))  # r is the last column
    root = np.empty((size, size, _LANES))
    log_determinant = squares = 0.0
    for start in range(0, count, _LANES):
        lanes = min(_LANES, count - start)
        for j in range(size):
            for i in range(lanes):
                x[j, last, i] = rotated[start + i, j]
            for a in range(last):
                for i in range(lanes):
                    x[j, a, i] = 0.0
            for k in range(min(width, size - j)):
                for i in range(lanes):
                    band[i] = bands[start + i, j, k]
                for a in range(last + 1):
                    weight = axes[j + k, a] if a < last else -mean[j + k]
                    if weight != 0:
                        for i in range(lanes):
                            x[j, a, i] += band[i] * weight

        for j in range(size):  # Cholesky, with the reciprocal of each pivot on the diagonal
            for k in range(j + 1):
                for i in range(lanes):
                    total[i] = 0.0
                for a in range(len(variances)):
                    weight = variances[a]
                    for i in range(lanes):
                        total[i] += weight * x[j, a, i] * x[k, a, i]
                for a in range(k):
                    for i in range(lanes):
                        total[i] -= root[j, a, i] * root[k, a, i]
                if k < j:
                    for i in range(lanes):
                        root[j, k, i] = total[i] * root[k, k, i]
            for i in range(lanes):
                pivot = 1 + max(total[i], 0.0)
                log_determinant += np.log(pivot)
                root[j, j, i] = 1 / np.sqrt(pivot)

        for j in range(size):  # forward substitution
            for a in range(last + 1):
                for i in range(lanes):
                    total[i] = x[j, a, i]
                for k in range(j):
                    for i in range(lanes):
                        total[i] -= root[j, k, i] * x[k, a, i]
                for i in range(lanes):
                    x[j, a, i] = total[i] * root[j, j, i]

        for a in range(last + 1):
            for b in range(a + 1):
                for i in range(lanes):
                    total[i] = 0.0
                for j in range(size):
                    for i in range(lanes):
                        total[i] += x[j, a, i] * x[j, b, i]
                for i in range(lanes):
                    if a < last:
                        information[start + i, a, b] = information[start + i, b, a] = total[i]
                    elif b < last:
                        evidence[start + i, b] = total[i]
                    else:
                        squares += total[i]
    return log_determinant, squares
