from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import doaiq_stats as dq
import r_bridge
from r_bridge.comparisons import design as comparison_module

CUBE = dq.Space(
    *[dq.Continuous(f"x{i}", 0, 1) for i in (1, 2)], dq.Continuous("x3", 1, 9, log=True)
)
MIXED = dq.Space(dq.Categorical("data", [10, 5, 1]), dq.Integer("depth", 1, 4), *CUBE)
BLEND = dq.Space(dq.Mixture("share", 3, lower=0.05), dq.Categorical("only", ["one"]))


@pytest.mark.parametrize("name", ["cube", "mixed", "blend"])
def test_r_scores_a_design_as_we_do(r_answers, name):
    space = {"cube": CUBE, "mixed": MIXED, "blend": BLEND}[name]
    comparison = r_bridge.compare(space.sample(30, random_state=1), space=space)
    assert comparison.agrees, comparison
    with_maxpro = r_answers == "frozen" or r_bridge.available("MaxPro")
    assert len(comparison.tidy()) == 1 + with_maxpro
    assert ("install.packages" in comparison.summary()) != with_maxpro


def test_a_perturbed_criterion_disagrees(r_answers, monkeypatch):
    perturbed = lambda *given: dq.maxpro_criterion(*given) * (1 + 1e-6)  # noqa: E731
    monkeypatch.setattr(comparison_module, "maxpro_criterion", perturbed)
    assert not r_bridge.compare(CUBE.sample(9, random_state=1), space=CUBE).tidy().agrees.any()


def test_a_tie_is_infinite_and_r_s_reading_is_explained(r_answers, reference):
    comparison = r_bridge.compare(reference("maxpro/tie_20x3.csv"))
    assert comparison.agrees
    assert comparison.tidy().r.tolist() == [np.inf]
    if r_answers == "frozen" or r_bridge.available("MaxPro"):
        assert "gives 19.3784, which is not comparable" in comparison.summary()


@pytest.mark.parametrize("method", ["MaxProLHD", "MaxPro", "MaxProQQ", "MaxProAugment"])
def test_we_score_r_s_design_as_r_does(r_answers, method):
    space = {"MaxProQQ": MIXED, "MaxProAugment": BLEND}.get(method, CUBE)
    made = r_bridge.maxpro_design(space, 12, method=method, random_state=1)
    comparison = r_bridge.compare(made)
    assert comparison.agrees, comparison
    assert len(comparison.tidy()) == 3
    assert made.design.shape == (12, len(space.columns))
    assert made.seconds > 0
    random = [dq.maxpro_criterion(space.sample(12, random_state=seed), space) for seed in range(9)]
    assert made.criterion < min(random)


def test_a_perturbed_design_of_r_s_disagrees(r_answers, disagreeing):
    made = r_bridge.maxpro_design(CUBE, 8, method="MaxProLHD", random_state=1)
    moved = replace(made, design=made.design.assign(x1=made.design.x1 * 0.999))
    assert disagreeing(r_bridge.compare(moved)) == {"criterion, as MaxProLHD reports it"}


def test_augmenting_returns_rows_of_the_candidates(r_answers):
    existing = MIXED.sample(5, random_state=1)
    candidates = MIXED.sample(40, random_state=2).assign(cost=1).rename(index="c{}".format)
    made = r_bridge.maxpro_design(MIXED, 4, existing=existing, candidates=candidates)
    pd.testing.assert_frame_equal(made.design, candidates.loc[made.design.index])
    assert made.design.index.is_unique
    assert r_bridge.compare(made).agrees


def test_too_few_distinct_candidates_are_refused():
    candidates = CUBE.sample(6, random_state=1).assign(x1=0.5)
    with pytest.raises(dq.InputError, match="ran out of candidates"):
        r_bridge.maxpro_design(CUBE, 4, candidates=candidates)


def test_a_method_that_would_break_a_mixture_is_refused():
    with pytest.raises(dq.InputError, match="'auto', 'MaxProAugment'; got 'MaxPro'"):
        r_bridge.maxpro_design(BLEND, 10, method="MaxPro")


def test_one_factor_is_refused():
    with pytest.raises(dq.InputError, match="2 columns"):
        r_bridge.maxpro_design(dq.Continuous("x", 0, 1), 10)


def test_our_own_search_agrees_under_awkward_names(awkward_name):
    space = dq.Space(dq.Continuous(awkward_name, 0, 2), dq.Categorical("k", [awkward_name, "b"]))
    assert r_bridge.compare(dq.maxpro_design(space, 10, random_state=1), space=space).agrees


def test_a_hundred_shares_do_not_overflow():
    space = dq.Space(dq.Mixture("share", 100))
    comparison = r_bridge.compare(space.sample(20, random_state=1), space=space)
    assert comparison.agrees, comparison
    assert np.isfinite(comparison.tidy().r).all()
