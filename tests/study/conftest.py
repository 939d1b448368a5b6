import pytest

import doaiq_stats as dq


@pytest.fixture
def space():
    return dq.Space(
        dq.Continuous("rate", 0.01, 1, log=True),
        dq.Integer("depth", 1, 6),
        dq.Categorical("data", ["b", "a"]),
    )


@pytest.fixture
def design(space):
    return space.sample(6, random_state=0)


@pytest.fixture
def noisy():
    def response(settings, seed):
        import numpy as np

        noise = np.random.default_rng(seed).normal()
        return {"score": settings["rate"] * settings["depth"] + noise, "unseeded": np.random.rand()}  # noqa: NPY002

    return response
