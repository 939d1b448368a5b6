"""Fixtures for tests that need R, live or frozen.

A test that finds R or a package missing is skipped. With DOAIQ_REQUIRE_R=1, as in CI, it fails
instead, unless the package is MaxPro, which conda-forge lacks.
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from r_bridge import evaluate, session
from r_bridge.errors import MissingPackageError, RUnavailableError
from r_bridge.from_r import from_r
from r_bridge.vectors import DTYPES, Vector

FROZEN = Path(__file__).parent / "frozen"
FREEZING = bool(os.environ.get("DOAIQ_FREEZE_R"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except RUnavailableError as error:
        only_on_cran = isinstance(error, MissingPackageError) and error.package == "MaxPro"
        if os.environ.get("DOAIQ_REQUIRE_R") and not only_on_cran:
            raise
        pytest.skip(str(error))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture
def live_r():
    """For tests that would not otherwise notice that R is missing."""
    evaluate("NULL")


@pytest.fixture(params=["live", "frozen"])
def r_answers(request, monkeypatch):
    """Run a test against R, and again against the replies that R once gave it, in order.

    What the test sends to R must therefore not depend on where an optimiser or a search stops.
    """
    options = [str(v) for key, v in request.node.callspec.params.items() if key != "r_answers"]
    name = re.sub(r"\W+", "_", "_".join([request.node.originalname, *options]))
    folder = FROZEN / request.path.stem.removeprefix("test_")
    path = folder / f"{name.removeprefix('test_')}.json"
    if request.param == "frozen":
        replies = iter(json.loads(path.read_text()))
        monkeypatch.setattr(session, "exchange", lambda sent: _replay(sent, next(replies)))
    elif FREEZING:
        monkeypatch.setattr(session, "exchange", _recorder(path))
    return request.param


@pytest.fixture(params=["my var", "a+b", "größe", 'x"); stop("'])
def awkward_name(request):
    return request.param


@pytest.fixture
def disagreeing():
    """The names of the quantities on which a comparison disagrees, without labels or counts."""

    def names(comparison):
        table = comparison.tidy()
        return {re.split(r": | \(worst", name)[0] for name in table.quantity[~table.agrees]}

    return names


def _function(request):
    return from_r(request.values[request.attribute("names").index("entry")])


def _replay(request, record):
    assert _function(request) == record["function"], "Stale answers: record with DOAIQ_FREEZE_R=1"
    return _from_json(record["reply"])


def _recorder(path):
    exchange, records = session.exchange, []

    def record(request):
        reply = exchange(request)
        if versions := from_r(reply).get("versions"):
            entry = {"function": _function(request), "versions": versions, "reply": _to_json(reply)}
            records.append(json.dumps(entry))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("[\n" + ",\n".join(records) + "\n]\n")
        return reply

    return record


def _to_json(vector):
    values = [_to_json(item) for item in vector.values] if vector.kind == "list" else vector.values
    attributes = {name: _to_json(item) for name, item in vector.attributes.items()}
    return [vector.kind, values if isinstance(values, list) else values.tolist(), attributes]


def _from_json(record):
    kind, values, attributes = record
    if kind == "list":
        values = [_from_json(item) for item in values]
    elif kind != "character":
        values = np.array(values, DTYPES[kind])
    return Vector(kind, values, {name: _from_json(item) for name, item in attributes.items()})
