"""Timing, peak memory and cold starts, measured the same way by every benchmark."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    value: Any


def _resident_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(work: Callable[[], Any], *, repeats: int = 3) -> Timing:
    """Median seconds of `work` on one thread, the resident memory it added, and its value.

    Memory is read from Linux's high-water mark, so it counts what C libraries allocate too.
    """
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _resident_mb("VmRSS")
    seconds = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.perf_counter()
            value = work()
            seconds.append(time.perf_counter() - start)
    return Timing(statistics.median(seconds), _resident_mb("VmHWM") - before, value)


def cold_start(code: str, **environment: str) -> float:
    """Seconds that a new interpreter takes to run `code`, imports included."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | ONE_THREAD | environment
    )
    return time.perf_counter() - start


def show(title: str, rows: list[dict[str, Any]]) -> None:
    """Print one table of figures."""
    table = pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.4g}".format)
    print(f"\n{title}\n{table}", flush=True)
