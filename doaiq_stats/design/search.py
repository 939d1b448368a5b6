"""Find the best setting of a space by an evolution strategy.

It needs no derivatives, so it copes with kinks, levels, whole numbers and mixtures.
"""

from collections.abc import Callable, Collection

import numpy as np

from doaiq_stats._core.arrays import Floats
from doaiq_stats.design.factors import Categorical, Factor, Integer
from doaiq_stats.design.mixture import Mixture
from doaiq_stats.design.space import Space

_GENERATIONS, _CHILDREN = 30, 40  # children of each parent
_FIRST_REACH, _LONGEST_REACH = 0.3, 3.0
_MOVE_CHANCE, _LEVEL_CHANGE_CHANCE = 0.75, 0.15


def climb(
    score: Callable[[Floats], Floats],
    starts: Floats,
    space: Space,
    rng: np.random.Generator,
    *,
    brood: int,
    held: Collection[Factor] = (),
) -> Floats:
    """Every encoded setting that the search tried, the highest-scoring first.

    Each generation scores `brood` settings. They keep the `held` factors of the `starts`, take
    only levels that some start has, and move no column that the starts share.
    """
    tried, scores, reaches = starts, score(starts), np.full((len(starts), 1), _FIRST_REACH)
    for _ in range(_GENERATIONS):
        parents = np.resize(np.argsort(-scores)[: max(brood // _CHILDREN, 2)], brood)
        # A child inherits its parent's reach, roughly, so the lengths that succeed persist.
        reach = np.minimum(reaches[parents] * rng.lognormal(size=(brood, 1)), _LONGEST_REACH)
        children = nearby(tried[parents], starts, space, reach, rng, held=held)
        tried, reaches = np.vstack([tried, children]), np.vstack([reaches, reach])
        scores = np.concatenate([scores, score(children)])
    return tried[np.argsort(-scores, kind="stable")]


def nearby(
    unit: Floats,
    sample: Floats,
    space: Space,
    reach: float | Floats,
    rng: np.random.Generator,
    *,
    held: Collection[Factor] = (),
) -> Floats:
    """A random neighbour of each row, about `reach` times the spread of `sample` away."""
    count, moved = len(unit), unit.copy()
    first, second = sample[rng.integers(len(sample), size=(2, count))]
    # Differences of feasible points keep a mixture's sum.
    steps = first - second
    for factor, block in space.blocks():
        if factor in held:
            continue
        chance = _LEVEL_CHANGE_CHANCE if isinstance(factor, Categorical) else _MOVE_CHANCE
        old, step = unit[:, block], steps[:, block]
        if isinstance(factor, Categorical):
            new = first[:, block]
        elif isinstance(factor, Mixture):
            new = _within_bounds(factor, old + reach * step)
        elif isinstance(factor, Integer):
            new = factor.snap(old + np.maximum(reach, factor.offset) * step)
        else:
            new = np.clip(old + reach * step, 0, 1)
        moved[:, block] = np.where(rng.random((count, 1)) < chance, new, old)
    return moved


def _within_bounds(mixture: Mixture, shares: Floats) -> Floats:
    """Stop each share at its bounds; the rest make up the sum."""
    lower, upper = mixture.reachable
    above = np.maximum(shares - lower, 1e-300)  # rescaling these leaves a share at its floor there
    shares = np.minimum(lower + (1 - lower.sum()) * above / above.sum(axis=1, keepdims=True), upper)
    shortfall, room = 1 - shares.sum(axis=1, keepdims=True), upper - shares
    return shares + shortfall * room / np.maximum(room.sum(axis=1, keepdims=True), 1e-300)
