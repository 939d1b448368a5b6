"""Feed runs to local threads or to a cluster, and hand back each outcome as it arrives."""

import marshal
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from queue import SimpleQueue
from types import CodeType
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle

from doaiq_stats._core.child import ChildLostError
from doaiq_stats._core.errors import StudyError
from doaiq_stats.study.attempt import Outcome, Response
from doaiq_stats.study.workers import Job, end_job, run_isolated


class Run(NamedTuple):
    setting: int
    replicate: int
    seed: int
    settings: dict[str, Any]


class _Pickler(cloudpickle.Pickler):
    """Keeps the file name in a function's code, which cloudpickle drops and tracebacks need."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def prepare_job(response: Response, *, threads: int, timeout: float | None) -> Job:
    """Pack the response for its workers, by value if it lives in a script or a notebook."""
    packed = BytesIO()
    try:
        _Pickler(packed).dump(response)
    except Exception as error:
        raise StudyError(
            f"The response cannot be sent to a worker ({error}). Open files, locks and "
            "connections inside the response, not outside it."
        ) from error
    return Job(uuid4().hex, packed.getvalue(), threads, timeout)


class Workforce(NamedTuple):
    """A way to start a run, and how many to keep in flight."""

    start: Callable[[Run], Any]
    capacity: Callable[[], int]


@contextmanager
def workforce(job: Job, executor: Any, jobs: int) -> Iterator[Workforce]:
    """Local workers, or those of a Dask client or any `concurrent.futures` executor."""
    pool = ThreadPoolExecutor(jobs) if executor is None else executor
    try:
        yield Workforce(
            lambda run: pool.submit(run_isolated, job, run.settings, run.seed), lambda: jobs
        )
    finally:
        end_job(job.key)
        if executor is None:
            pool.shutdown(cancel_futures=True)


def execute(
    runs: Iterable[Run], workers: Workforce, keep: Callable[[Run, Outcome], None], *, retries: int
) -> None:
    """Give `keep` the outcome of every run. A run whose worker is lost repeats, seed unchanged."""
    waiting, again = iter(runs), deque[Run]()
    flying: dict[Any, Run] = {}
    landed: SimpleQueue[Any] = SimpleQueue()
    losses: Counter[tuple[int, int]] = Counter()
    try:
        while True:
            while len(flying) < workers.capacity():
                if (run := again.popleft() if again else next(waiting, None)) is None:
                    break
                future = workers.start(run)
                flying[future] = run
                future.add_done_callback(landed.put)
            if not flying:
                return
            future = landed.get()
            run = flying[future]
            try:
                keep(run, future.result())
            except (ChildLostError, CancelledError) as error:
                losses[run[:2]] += 1
                if losses[run[:2]] <= retries:
                    again.append(run)
                else:
                    keep(run, Outcome({}, error=f"Lost its worker {retries + 1} times: {error}."))
            del flying[future]
    except KeyboardInterrupt:
        for future, run in flying.items():
            if future.done() and not future.cancelled() and future.exception() is None:
                keep(run, future.result())
        raise
    finally:
        for future in flying:
            future.cancel()
