"""Branch and bound for the subset of each size with the least residual sum of squares."""

import numpy as np

from doaiq_stats._core.arrays import Floats, Ints
from doaiq_stats._core.compiled import compiled

# A column is aliased when the model leaves less than this share of its sum of squares.
ALIASED = 1e-11


@compiled
def _partial_out(source: Floats, target: Floats, column: int, first: int) -> bool:
    """Adjust the upper triangle from `first` on for one earlier column, unless that is aliased."""
    usable = source[column, column] > ALIASED
    inverse = 1 / source[column, column] if usable else 0.0
    for i in range(first, len(source)):
        ratio = source[column, i] * inverse
        for j in range(i, len(source)):
            target[i, j] = source[i, j] - ratio * source[column, j]
    return usable


@compiled
def _tail_bounds(gram: Floats, first: int, work: Floats, bounds: Floats) -> None:
    """bounds[j] is the residual sum of squares with every column from j on in the model."""
    last = len(gram) - 1
    residual = gram[last, last]
    # A Cholesky factorisation from the last column backwards; work[last] is the response's row.
    for j in range(last - 1, first - 1, -1):
        row = work[j]
        for k in range(last - 1, j, -1):
            other, total = work[k], gram[j, k]
            for m in range(k + 1, last):
                total -= row[m] * other[m]
            row[k] = total * other[k]
        pivot, along = gram[j, j], gram[j, last]
        for m in range(j + 1, last):
            pivot -= row[m] ** 2
            along -= row[m] * work[last, m]
        row[j] = 1 / np.sqrt(pivot) if pivot > ALIASED else 0.0
        work[last, j] = along * row[j]
        residual -= work[last, j] ** 2
        bounds[j] = residual


@compiled
def best_of_each_size(
    gram: Floats, edges: Ints, parents: Ints, strong: bool, best: Floats, masks: Ints, budget: int
) -> bool:
    """Lower `best[size]` and set `masks[size]`, a bit for each term. False if the budget ran out.

    `gram` has the columns' cross products and, last, the response's. Term t has the columns from
    `edges[t]`, and follows its `parents`, a mask of which it needs all (`strong`) or one. Size
    counts columns that are not aliased, so a mixture's last component costs nothing.
    """
    terms, last = len(parents), len(gram) - 1
    grams, work = np.empty((terms + 1, last + 1, last + 1)), np.empty((last + 1, last + 1))
    bounds, stack = np.empty((terms + 1, last + 1)), np.zeros((terms + 1, 4), dtype=np.int64)
    needed = 0
    for term in range(terms):
        needed |= parents[term]
    for i in range(last + 1):
        for j in range(last + 1):
            grams[0, i, j] = gram[i, j]
    _tail_bounds(grams[0], 0, work, bounds[0])
    depth, stack[0, 3] = 0, len(best) - 1
    while depth >= 0 and budget > 0:
        term, mask, size, limit = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        start = edges[term]
        # The largest size at which this branch, and every later one, may still win.
        limit = min(limit, size + last - start)
        while limit > size and bounds[depth, start] >= best[limit]:
            limit -= 1
        if limit <= size:
            depth -= 1
            continue
        stack[depth, 0], stack[depth, 3], budget = term + 1, limit, budget - 1
        present = mask & parents[term]
        if present != parents[term] and (strong or not present):
            continue
        here, below, end = grams[depth], grams[depth + 1], edges[term + 1]
        if end == start + 1 and limit == size + 1 and here[start, start] > ALIASED:
            grown, residual = limit, here[last, last] - here[start, last] ** 2 / here[start, start]
        else:
            grown = size
            for column in range(start, end):
                grown += _partial_out(here if column == start else below, below, column, column + 1)
            residual = below[last, last]
        if grown > limit or (grown == size and not needed >> term & 1):
            continue
        mask |= 1 << term
        if residual < best[grown] - 1e-12:
            best[grown], masks[grown] = residual, mask
        if grown < limit and end < last:
            depth += 1
            stack[depth, 0], stack[depth, 1] = term + 1, mask
            stack[depth, 2], stack[depth, 3] = grown, limit
            if limit > grown + 2:
                _tail_bounds(below, end, work, bounds[depth])
            else:  # trying the few that are left is quicker than bounding them
                for column in range(end, last):
                    bounds[depth, column] = bounds[depth - 1, start]
    return depth < 0
