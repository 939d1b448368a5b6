import random

import numpy as np

from doaiq_stats._core.seeds import root_seed


def test_no_seed_draws_afresh_from_entropy_that_the_suite_controls(monkeypatch):
    def two_seeds():
        monkeypatch.setattr(np.random.bit_generator, "randbits", random.Random(1).getrandbits)
        return root_seed(None), root_seed(None)

    first, second = two_seeds()
    assert first != second
    assert two_seeds() == (first, second)
