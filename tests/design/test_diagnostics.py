from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import doaiq_stats as dq
from doaiq_stats.design.plots import plot_pairs, plot_ternary


def test_measures_match_brute_force():
    x = np.random.default_rng(0).random((15, 3))
    result = dq.diagnose_design(x)
    row = result.tidy().iloc[0]
    nearest = (squareform(pdist(x)) + 9 * np.eye(15)).min(axis=1)
    pairs = {f"{a}, {b}": pdist(x[:, [a, b]]).min() for a, b in [(0, 1), (0, 2), (1, 2)]}
    assert row.min_distance == pytest.approx(nearest.min())
    assert row.pm1 == pytest.approx(((nearest - nearest.mean()) ** 2).sum() / nearest.mean())
    assert row.pm2 == pytest.approx(nearest.max())
    assert row.min_gap_1d == pytest.approx(min(pdist(x[:, [k]]).min() for k in range(3)))
    assert row.worst_2d == min(pairs, key=pairs.get)
    np.testing.assert_allclose(result.projections.distance, sorted(pairs.values()))


def test_fill_distance_of_the_corners_is_half_the_diagonal():
    row = dq.diagnose_design([[0, 0], [0, 1], [1, 0], [1, 1]]).tidy().iloc[0]
    assert 0.99 * np.sqrt(0.5) < row.fill_distance <= np.sqrt(0.5)
    assert row.criterion == np.inf


def test_any_two_levels_are_a_distance_1_apart():
    row = dq.diagnose_design(pd.DataFrame({"level": ["a", "b", "c"]})).tidy().iloc[0]
    assert (row.min_distance, row.pm2, row.fill_distance) == pytest.approx((1, 1, 0))


def test_plots_show_every_run_and_keep_names_as_text():
    space = dq.Space(
        dq.Mixture("x", 4),
        dq.Continuous("$rate_^$", 0.1, 10, log=True),
        dq.Categorical("data", ["$x_1^$", "b"]),
    )
    designs = {"ours": dq.maxpro_design(space, 9, random_state=0), "_random": space.sample(7)}
    for figure in (dq.compare_designs(designs, space).plot(), plot_ternary(designs, space)):
        figure.savefig(BytesIO())
        counts = {len(dots.get_offsets()) for axis in figure.axes for dots in axis.collections}
        assert counts == {9, 7}
    assert plot_pairs(designs["ours"], space, columns=["x0", "data"]).axes[0].get_ylabel() == "data"
