import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def devices():
    """Simulated burn-in: 92 units with unequal row counts, 26 of them failed."""
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(92), rng.integers(3, 40, 92))
    table = pd.DataFrame({"unit": [f"u{number:02}" for number in unit], "failed": unit < 26})
    table["hours"] = table.groupby("unit").cumcount()
    table["x"] = rng.normal(size=92)[unit] + rng.normal(0, 0.01, len(unit))
    table["y"] = table["x"] + rng.normal(size=92)[unit] + rng.normal(0, 0.3, len(unit))
    return table


@pytest.fixture
def tablets():
    """Simulated dissolution: 16 settings x 2 batches x 3 tablets x 2 times, with ids restarting."""
    levels = {"setting": range(16), "batch": [1, 2], "tablet": [1, 2, 3], "minutes": [60, 120]}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    table["a"], table["b"] = np.divmod(table["setting"], 4)
    table["y"] = np.random.default_rng(1).normal(size=len(table))
    return table


@pytest.fixture
def ratings():
    """Simulated crossed data: 12 raters x 9 items."""
    table = pd.DataFrame({"rater": np.repeat(range(12), 9), "item": np.tile(list("abcdefghi"), 12)})
    return table.assign(y=np.random.default_rng(2).normal(size=len(table)))
