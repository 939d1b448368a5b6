"""Forward selection on one set of weights, judged on another: the arithmetic of SVEM."""

import numpy as np

from doaiq_stats._core.arrays import Bools, Floats

_ALIASED = 1e-9
_BLOCK_CELLS = 2**18


def distinct_columns(X: Floats) -> Bools:
    """The columns that vary, and are not just an earlier one rescaled."""
    used = np.ptp(X, axis=0) > _ALIASED
    if used.sum() > 1:
        aliased = np.abs(np.corrcoef(X[:, used].T)) > 1 - _ALIASED
        used[used] = ~np.triu(aliased, 1).any(axis=0)
    return used


def _penalties(runs: int) -> Floats:
    """AICc, as what the validation error of a model of 0, 1, ... terms is multiplied by."""
    fitted = np.arange(1, runs - 1)
    return np.exp(np.minimum(2 * fitted / (runs - fitted - 1), 100))


def self_validated(X: Floats, y: Floats, uniforms: Floats, *, penalise: bool) -> Floats:
    """The intercept and coefficients of one model for each row of `uniforms`.

    A run's training and validation weights are both exponential, and one is large where the
    other is small.
    """
    penalties = _penalties(len(y)) if penalise else np.ones(len(y))
    models, size = [], 1 + _BLOCK_CELLS // X.size
    for block in np.split(uniforms, range(size, len(uniforms), size)):
        training, validation = -np.log(block), -np.log1p(-block)
        shares = training / training.sum(axis=1, keepdims=True)
        x_means, y_means, roots = shares @ X, shares @ y, np.sqrt(training)
        # On the scale where training is unweighted, validation weighs a residual by the ratio.
        chosen = _forward(
            (X - x_means[:, None]) * roots[..., None],
            (y - y_means[:, None]) * roots,
            validation / training,
            penalties,
        )
        models.append(np.column_stack([y_means - (x_means * chosen).sum(axis=1), chosen]))
    return np.concatenate(models)


def _forward(X: Floats, y: Floats, ratios: Floats, penalties: Floats) -> Floats:
    """Forward selection in all models at once, by Gram-Schmidt on arrays (model, run, term)."""
    count, _, terms = X.shape
    models, steps = np.arange(count), min(terms, len(penalties) - 1)
    X, residuals = X.copy(), y.copy()
    floor = _ALIASED * np.einsum("mrt,mrt->mt", X, X)
    # What has been added to each column of X, in terms of the entered columns as they were.
    carried = np.zeros((count, steps, terms))
    entered = np.zeros((count, steps), dtype=np.int64)
    current, best = np.zeros((count, steps)), np.zeros((count, steps))
    least = (ratios * residuals**2).sum(axis=1) * penalties[0]
    for step in range(steps):
        squares = np.einsum("mrt,mrt->mt", X, X)
        squares[squares <= floor] = np.inf
        products = (residuals[:, None] @ X)[:, 0]
        gains = products**2 / squares
        # The first of equal gains wins, so rounding cannot choose between aliased terms.
        term = (gains >= gains.max(axis=1, keepdims=True) * (1 - _ALIASED)).argmax(axis=1)
        entered[:, step] = term
        column, norm = X[models, :, term], squares[models, term, None]
        recipe = carried[models, : step + 1, term]
        recipe[:, step] = 1
        slope = products[models, term, None] / norm
        overlaps = (column / norm)[:, None] @ X
        residuals -= slope * column
        current[:, : step + 1] += slope * recipe
        X -= column[..., None] * overlaps
        carried[:, : step + 1] -= recipe[..., None] * overlaps
        errors = (ratios * residuals**2).sum(axis=1) * penalties[step + 1]
        better = errors < least
        least[better], best[better] = errors[better], current[better]
    coefficients = np.zeros((count, terms))
    np.add.at(coefficients, (models[:, None], entered), best)
    return coefficients
