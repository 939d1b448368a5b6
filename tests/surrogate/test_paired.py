import numpy as np
import pandas as pd
import pytest
from scipy import stats

import doaiq_stats as dq


def test_the_paired_difference_is_the_paired_t_interval(tmp_path):
    x, model = dq.Continuous("x", 0, 1), dq.Categorical("model", ["old", "new"])
    design = dq.cross_array(dq.maxpro_design(x, 30, random_state=0), model)
    study = dq.Study(tmp_path / "s", dq.Space(x, model), design, paired="model", random_state=1)
    runs = study.export_pending(tmp_path / "runs.csv")
    shared = np.array([np.random.default_rng(seed).normal() for seed in runs.seed])
    own = np.random.default_rng(0).normal(0, 0.02, 60)
    runs["score"] = shared + own + (runs.model == "new") * (runs.x - 0.25)
    study.import_results(runs[1:])
    result = dq.paired_difference(study, "score")
    row, expected = result.tidy().iloc[0], stats.ttest_rel(runs.score[3::2], runs.score[2::2])
    assert (row.lower, row.upper) == pytest.approx(tuple(expected.confidence_interval()))
    assert (row.pairs, row.incomplete) == (29, 1)
    np.testing.assert_allclose(
        result.surrogates["new"].predict(runs[2:]), runs.x[2:] - 0.25, atol=0.03
    )
    assert "Paired comparison of score" in dq.report(study, path=tmp_path / "r.html").read_text()


def test_a_comparison_is_a_finding_even_without_a_surrogate(tmp_path):
    model = dq.Categorical("model", ["old", "new"])
    design = pd.DataFrame({"model": model.levels})
    study = dq.Study(tmp_path / "s", model, design, replicates=4, paired="model", random_state=1)
    runs = study.export_pending(tmp_path / "runs.csv")
    study.import_results(runs.assign(score=(runs.model == "new") + 0.0))
    assert "new minus old is 1 on average" in dq.analyze(study).findings()["score"][0]
