from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import doaiq_stats as dq
from doaiq_stats import design


@pytest.mark.parametrize("count", [2, 3, 10])
def test_the_centroid_design_has_equal_parts_of_every_subset(count):
    points = design.simplex_centroid(dq.Mixture("x", count)).to_numpy()
    present = points > 0
    assert len(np.unique(present, axis=0)) == len(points) == 2**count - 1
    np.testing.assert_allclose(points, present / present.sum(axis=1, keepdims=True))
    assert dq.maxpro_criterion(points) == np.inf or count == 2


def test_the_lattice_has_every_blend_once_and_respects_floors():
    points = design.simplex_lattice(dq.Mixture("x", 4, lower=0.1), 3).to_numpy()
    steps = (points - 0.1) / 0.6 * 3
    np.testing.assert_allclose(steps, steps.round(), atol=1e-12)
    assert len(np.unique(steps.round(), axis=0)) == len(points) == comb(6, 3)
    np.testing.assert_allclose(points.sum(axis=1), 1)


def test_classical_designs_refuse_what_they_cannot_cover():
    with pytest.raises(dq.TooLargeError, match="smaller depth"):
        design.simplex_centroid(dq.Mixture("x", 100))
    assert len(design.simplex_centroid(dq.Mixture("x", 100), depth=2)) == 100 + comb(100, 2)
    with pytest.raises(dq.InputError, match="cut corners"):
        design.simplex_lattice(dq.Mixture("x", 3, upper=0.5), 2)


def test_segment_candidates_lie_between_two_centroid_points():
    mixture = dq.Mixture("x", 4)
    ends = design.simplex_centroid(mixture).to_numpy()
    to_ends = cdist(design.segment_candidates(mixture, 200, random_state=0), ends)
    detour = to_ends[:, :, None] + to_ends[:, None, :] - cdist(ends, ends)
    assert detour.min(axis=(1, 2)).max() < 1e-12


@pytest.mark.parametrize("seed", range(4))
def test_kennard_stone_matches_brute_force(seed):
    space = dq.Space(dq.Mixture("x", 5))
    pool = space.sample(300, random_state=seed)
    distances = cdist(pool, pool)
    chosen = list(np.unravel_index(distances.argmax(), distances.shape))
    while len(chosen) < 12:
        chosen.append(distances[chosen].min(axis=0).argmax())
    assert design.kennard_stone(space, 12, candidates=pool).index.tolist() == chosen
    rest = design.kennard_stone(space, 7, candidates=pool, existing=pool.iloc[chosen[:5]])
    assert rest.index.tolist() == chosen[5:]


def test_cross_array_equals_a_cross_join_and_keeps_types():
    left = pd.DataFrame({"a": [1, 2], "b": pd.Categorical(["y", "x"], ["y", "x"])}, index=[7, 3])
    right = pd.Series([0.5, 1.5, 2.5], name="c")
    pd.testing.assert_frame_equal(dq.cross_array(left, right), left.merge(right, how="cross"))
    with pytest.raises(dq.InputError, match="'a' is in more than one block"):
        dq.cross_array(left, left[["a"]])
    with pytest.raises(dq.InputError, match="Block 2 has no column names"):
        dq.cross_array(left, ["mnist", "fashion"])
    with pytest.raises(dq.TooLargeError):
        dq.cross_array(*[{name: range(1000)} for name in "abc"])


def test_the_papers_array_is_50_by_20_by_2():
    array = design.paper_design(random_state=0)
    design.paper_space().encode(array)
    assert array[["share0", "alpha", "dataset"]].nunique().tolist() == [50, 20, 2]
    assert len(array.drop_duplicates()) == 2000


def test_a_block_of_unequal_lists_is_explained():
    with pytest.raises(dq.InputError, match="give each a block"):
        dq.cross_array({"a": [1, 2], "b": [1, 2, 3]})
