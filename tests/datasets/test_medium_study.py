import numpy as np

from doaiq_stats._core.seeds import child_seed
from doaiq_stats.datasets import load_medium_study
from doaiq_stats.design import paper_space


def test_the_table_is_complete_and_has_the_presets_space_and_seeds():
    runs = load_medium_study()
    assert runs.groupby("dataset").setting.value_counts().tolist() == [3] * 200
    assert runs.attrs["largest_share"] == 5421 / 12_000  # MNIST's fives
    space = paper_space(largest_share=runs.attrs["largest_share"])
    space.encode(runs[space.columns])  # raises if a run is out of bounds
    keys = zip(runs.setting, runs.replicate, strict=True)
    assert runs.seed.tolist() == [child_seed(runs.attrs["random_state"], *key) for key in keys]
    assert runs.notna().all().all()
    np.testing.assert_allclose(runs.baseline_accuracy, 1 - runs.mislabel_rate, atol=1e-4)
    assert {"torch", "numpy", "python"} <= set(runs.attrs["versions"])
