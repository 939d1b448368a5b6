"""The one way randomness enters: `random_state`."""

import numpy as np

from doaiq_stats._core.checks import whole_number

RandomState = int | np.random.Generator | np.random.RandomState | None


def generator(random_state: RandomState) -> np.random.Generator:
    """A NumPy generator from a seed, from another generator, or fresh for None."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole_number(random_state, "random_state", least=0))


def root_seed(random_state: RandomState) -> int:
    """An integer that can be stored, and from which `child_seed` derives others."""
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        return int(generator(random_state).integers(2**31 - 1))
    return whole_number(random_state, "random_state", least=0)


def child_seed(root: int, *key: int) -> int:
    """The seed of one piece of work, whichever job runs it and in whatever order.

    It has 31 bits, so R, scikit-learn and torch all accept it.
    """
    return int(np.random.SeedSequence(root, spawn_key=key).generate_state(1)[0] >> 1)
