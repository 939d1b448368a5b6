"""Folders that a release wrote. Never regenerate them: add one for each new format."""

import shutil
from pathlib import Path

import pandas as pd

import doaiq_stats as dq

STORED = Path(__file__).parent / "stored"


def test_format_1_opens_whole_and_goes_on(tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "study")
    study = dq.Study.open(folder)
    expected = pd.read_csv(STORED / "format-1.csv").fillna({"error": ""})
    pd.testing.assert_frame_equal(
        study.results().astype({"data": str}), expected, check_dtype=False
    )
    assert (study.paired, study.random_state, study.space["rate"].log) == ("data", 1, True)
    replayed = dq.Study.open(folder, lambda settings, seed: seed).replay(3, 1)
    assert replayed == {"response": expected.seed.iloc[-1]}
    assert study.import_results(study.export_pending(tmp_path / "rest.csv").assign(score=1.0)) == 4
