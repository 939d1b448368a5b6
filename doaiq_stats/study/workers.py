"""Runs happen in child processes, so a crash or a hang costs only that run.

`run_isolated` is the task that a local thread, or a worker of a cluster, executes.
"""

import pickle
import threading
import time
import traceback
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from doaiq_stats._core.child import Child, ChildLostError, ChildTimeoutError
from doaiq_stats._core.errors import StudyError
from doaiq_stats.study.attempt import Outcome, Response, attempt

_ABANDONED_SECONDS = 30.0
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


class Job(NamedTuple):
    """What all runs of one call to `Study.run` share."""

    key: str
    pickled_response: bytes
    threads: int
    timeout: float | None


class NotStartedError(ChildLostError):
    """The worker died before the run began, so the run is not to blame."""


_lock = threading.Lock()
_idle: dict[str, list[Child]] = defaultdict(list)
_busy: dict[str, set[Child]] = defaultdict(set)
_ended: set[str] = set()
_last_wanted: dict[str, float] = {}
_response: Response  # in a child process only


def run_isolated(job: Job, settings: dict[str, Any], seed: int) -> Outcome:
    """One run, in a child that is kept for the next. Raises ChildLostError if the child dies."""
    with _lock:
        if job.key in _ended:
            raise ChildLostError("the study was stopped")
        _close_abandoned(job.key)
        fresh = not _idle[job.key]
        # A fixed hash seed keeps the order of the response's sets the same in every process.
        limits = dict.fromkeys(_THREAD_VARIABLES, str(job.threads)) | {"PYTHONHASHSEED": "0"}
        child = Child(limits) if fresh else _idle[job.key].pop()
        _busy[job.key].add(child)
    reusable = False
    try:
        if fresh:
            try:
                child.call(_load, job.pickled_response)
            except ChildLostError as error:
                raise NotStartedError(error) from None
        outcome: Outcome = child.call(_attempt, settings, seed, timeout=job.timeout)
        reusable = True
        return outcome
    except ChildTimeoutError as error:
        return Outcome({}, job.timeout or 0.0, f"Timed out: {error}.")
    finally:
        with _lock:
            _busy[job.key].discard(child)
            if reusable and job.key not in _ended:
                _idle[job.key].append(child)
            else:
                child.close()


def _close_abandoned(wanted: str) -> None:
    """A client that was killed never ends its job, and would leave idle children on a cluster."""
    now = _last_wanted[wanted] = time.monotonic()
    for key in [key for key, then in _last_wanted.items() if now - then > _ABANDONED_SECONDS]:
        del _last_wanted[key]
        for child in _idle.pop(key, []):
            child.close()


def end_job(key: str) -> None:
    """End every child of a job, busy or idle."""
    with _lock:
        _ended.add(key)
        for child in _idle.pop(key, []):
            child.close()
        for child in _busy.pop(key, set()):
            child.kill()


def _load(pickled_response: bytes) -> None:
    global _response
    # Were torch first imported inside a run, that run alone would find it unseeded.
    if b"torch" in pickled_response:
        with suppress(ImportError):
            import_module("torch")
    try:
        _response = pickle.loads(pickled_response)
    except Exception as error:
        raise StudyError(
            f"A worker could not load the response ({error}). Install what it imports wherever "
            f"the workers run.\n\n{traceback.format_exc()}"
        ) from None


def _attempt(settings: dict[str, Any], seed: int) -> Outcome:
    return attempt(_response, settings, seed)
