"""Names for the array types in signatures, and a way to go through an array in parts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def slices(stop: int, size: int, *, start: int = 0) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover a range."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))
