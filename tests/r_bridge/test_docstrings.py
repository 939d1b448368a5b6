"""The bridge's examples need R, so they run here, where its absence is a skip."""

import doctest
import pkgutil
from importlib import import_module

import pytest

import r_bridge

EXAMPLES = [
    example
    for module in pkgutil.walk_packages(r_bridge.__path__, "r_bridge.")
    for example in doctest.DocTestFinder().find(import_module(module.name))
    if example.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example(example):
    try:
        doctest.DebugRunner(verbose=False).run(example)
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from None
