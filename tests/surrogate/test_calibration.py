"""Simulated coverage where it is hardest: tiny designs, rough arrays and outliers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import doaiq_stats as dq
from doaiq_stats.surrogate import FixedModel, OutlierWarning
from doaiq_stats.surrogate.likelihood import Likelihood
from doaiq_stats.surrogate.outliers import left_out_errors


def share_of_runs_covered(gp, new, mean, sd):
    limits = gp.predict_interval(new)
    return (ndtr((limits.upper - mean) / sd) - ndtr((limits.lower - mean) / sd)).mean()


def uniform(rng, rows, names):
    return pd.DataFrame(rng.uniform(size=(rows, len(names))), columns=list(names))


def wave(x):
    return np.sin(4 * x.a) + x.a * x.b


def test_an_unreplicated_factorial_does_not_lose_its_noise():
    x, covered = pd.DataFrame(product([-1.0, 1.0], repeat=4), columns=list("abcd")), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        mean = x @ rng.normal(size=4) + 0.5 * rng.normal() * x.a * x.b
        gp = dq.AdditiveGP().fit(x, rng.normal(mean, 0.4))
        covered.append(share_of_runs_covered(gp, x, mean, 0.4))
    assert 0.91 < np.mean(covered) < 0.98


def test_an_array_with_too_few_rows_for_a_rough_response_is_covered():
    space, covered = dq.Space(*[dq.Continuous(name, 0, 1) for name in "abcd"]), []

    def mean(x):
        return wave(x) * (1 + np.sin(13 * x.c + 9 * x.d) * np.cos(17 * x.d - 6 * x.c**2) / 2)

    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = dq.cross_array(uniform(rng, 25, "ab"), uniform(rng, 20, "cd"))
        gp = dq.AdditiveGP(space).fit(x, rng.normal(mean(x), 0.03))
        new = 0.15 + 0.7 * uniform(rng, 200, "abcd")
        limits = gp.predict_table(new)
        covered.append(mean(new).between(limits.mean_lower, limits.mean_upper).mean())
    assert np.mean(covered) > 0.9


@pytest.fixture
def spoilt():
    rng = np.random.default_rng(0)
    x = uniform(rng, 60, "ab")
    x.loc[7] = 0.5
    return x.assign(y=rng.normal(wave(x), 0.05) - 8 * (x.index == 7))


def test_a_gross_outlier_is_named_and_spoils_only_its_neighbourhood(spoilt):
    with pytest.warns(OutlierWarning, match="Row 7 "):
        gp = dq.AdditiveGP().fit(spoilt, "y")
    pd.testing.assert_frame_equal(gp.outliers_, spoilt.loc[[7]])
    assert "Row 7 " in gp.summary()
    assert "Row 7" in gp.validate(folds=2).summary()
    ours = gp.predict_table(spoilt)
    clean = dq.AdditiveGP(gp.space_).fit(spoilt.drop(index=7), "y").predict_table(spoilt)
    pd.testing.assert_frame_equal(ours.drop(index=7), clean.drop(index=7), atol=1e-6)
    assert ours.mean_lower[7] < spoilt.y[7] < clean.run_lower[7]
    kept = dq.AdditiveGP(keep_outliers=True).fit(spoilt, "y")
    assert (len(kept.y_), len(kept.outliers_)) == (60, 0)


def test_an_outlier_is_suggested_again_and_kept_if_it_repeats(spoilt):
    with pytest.warns(OutlierWarning):
        again = dq.AdditiveGP().fit(spoilt, "y").suggest(1, goal="minimize", random_state=0)
    np.testing.assert_allclose(again, 0.5)
    twice = pd.concat([spoilt, again.assign(y=spoilt.y[7] + 0.05)], ignore_index=True)
    assert dq.AdditiveGP().fit(twice, "y").predict(again) < -6


def test_one_crashed_replicate_of_an_array_is_set_aside(space, array):
    crashed = array.assign(y=array.y.mask(array.index == 300, -9))
    with pytest.warns(OutlierWarning, match="Row 300 "):
        gp = dq.AdditiveGP(space, algebra="kronecker").fit(crashed, "y")
    assert gp.predict_table(array[300:301]).se.item() < 0.03


def test_failures_that_recur_are_part_of_the_response(spoilt):
    often = spoilt.assign(y=spoilt.y - 8 * (spoilt.index % 10 == 0))
    assert dq.AdditiveGP().fit(often, "y").outliers_.empty


def test_a_level_with_one_run_is_not_an_outlier(spoilt):
    labelled = spoilt.assign(model=np.where(spoilt.index == 7, "rare", "usual"))
    assert dq.AdditiveGP().fit(labelled, "y").outliers_.empty


@pytest.mark.parametrize("algebra", ["dense", "kronecker"])
def test_left_out_errors_equal_those_of_refitting(space, array, algebra):
    lengths = dict.fromkeys(space.columns, 2.0)
    model = FixedModel(variance=1, noise=0.01, length_scales=lengths, correlations={"data": 0.5})
    gp = dq.AdditiveGP(space, model=model, algebra=algebra, calibrate=False)
    table = array.drop(index=11)
    surface = gp.fit(table, "y").surface_
    training, posterior = surface.training, surface.posterior
    fitted = Likelihood(posterior.model, training.cells, posterior.u)
    size, _ = left_out_errors(
        fitted, training.cell_of_run, surface.link.forward(table.y.to_numpy())
    )
    for row in (0, 10):  # with a replicate and without
        error = gp.fit(table.drop(index=row), "y").predict(table.loc[[row]]) - table.y[row]
        assert surface.link.scale * size[row] == pytest.approx(abs(error.item()), abs=2e-3)
