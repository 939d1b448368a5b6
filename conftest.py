"""Make every test and docstring example repeat exactly, whichever worker runs it and after what."""

import os
import random
import sys

import numpy as np
import pytest


def restart_randomness(name):
    """Seed the global generators, and the entropy that NumPy draws for a seed of None.

    Each name has its own stream, so that a fixture and a test never agree by construction.
    """
    entropy = random.Random(os.environ.get("DOAIQ_TEST_SEED", "") + name).getrandbits
    np.random.bit_generator.randbits = entropy
    np.random.seed(entropy(32))  # noqa: NPY002
    random.seed(entropy(32))
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(entropy(32))


@pytest.hookimpl(tryfirst=True)
def pytest_collectstart(collector):
    restart_randomness(collector.nodeid)


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    restart_randomness(fixturedef.argname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    restart_randomness(item.nodeid)
