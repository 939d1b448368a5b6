"""What the bridge costs beyond R's own work, beside rpy2's own pandas converter.

python benchmarks/r_bridge_overhead.py
"""

import statistics
import time

import numpy as np
import pandas as pd
from harness import ONE_THREAD, cold_start, measure, show

import doaiq_stats as dq
import r_bridge
from doaiq_stats._core.child import Child
from r_bridge.installation import find_r
from r_bridge.settings import simulated_study


def simulated_table(rows, *, distinct_text):
    rng = np.random.default_rng(1)
    words = rng.permutation(rows) if distinct_text else rng.integers(100, size=rows)
    return pd.DataFrame(
        {
            "number": rng.normal(size=rows),
            "count": pd.array(rng.integers(100, size=rows)),
            "flag": rng.random(rows) < 0.5,
            "level": pd.Categorical.from_codes(rng.integers(3, size=rows), ["z", "a", "m"]),
            "text": [f"größe {word}" for word in words],
        }
    )


def overhead_ms(call):
    call()
    extra = []
    for _ in range(15):
        start = time.perf_counter()
        inside_r = call().seconds
        extra.append(time.perf_counter() - start - inside_r)
    return 1000 * statistics.median(extra)


# rpy2's converter needs R in its own process, so it gets a child too, and is timed inside it.
PEER = """
import time
from rpy2 import robjects
from rpy2.robjects import pandas2ri
with (robjects.default_converter + pandas2ri.converter).context():
    identity = robjects.r("identity")
    start = time.perf_counter()
    identity(table)
    seconds = time.perf_counter() - start
"""


def peer_seconds(table):
    child = Child(ONE_THREAD | {"R_HOME": str(find_r().home), "RPY2_CFFI_MODE": "ABI"})
    try:
        child.call(exec, "import rpy2.robjects", {})  # before pandas brings another C++ runtime
        run = "exec(code, scope) or scope['seconds']"
        return child.call(eval, run, {"code": PEER, "scope": {"table": table}})
    finally:
        child.close()


def round_trip(rows, *, distinct_text, peer=False):
    table = simulated_table(rows, distinct_text=distinct_text)
    ours = measure(lambda: r_bridge.evaluate("x", x=table).value)
    pd.testing.assert_frame_equal(ours.value, table)
    theirs = peer_seconds(table) if peer else np.nan
    return {
        "rows": rows,
        "text": "all distinct" if distinct_text else "100 values",
        "seconds": ours.seconds,
        "Python's peak MB": ours.peak_mb,
        "pandas2ri seconds": theirs,
        "ratio": theirs / ours.seconds,
    }


if __name__ == "__main__":
    first = cold_start("import r_bridge; r_bridge.evaluate('1')")
    show("A new process", [{"seconds to R's first answer": first}])

    space, runs, y = simulated_study(100)
    linear, gp = dq.LinearBenchmark(space).fit(runs, y), dq.AdditiveGP(space).fit(runs, y)
    calls = {
        "evaluate('1')": lambda: r_bridge.evaluate("1"),
        "compare(design)": lambda: r_bridge.compare(runs, space=space),
        "compare(linear benchmark)": lambda: r_bridge.compare(linear),
        "compare(surrogate)": lambda: r_bridge.compare(gp),
    }
    rows = [{"call": name, "ms": overhead_ms(call)} for name, call in calls.items()]
    show("A later call, beyond R's own work (100 runs)", rows)

    trips = [
        round_trip(100_000, distinct_text=False, peer=True),
        round_trip(1_000_000, distinct_text=False),
        round_trip(1_000_000, distinct_text=True),
    ]
    show("Five columns to R and back", trips)
