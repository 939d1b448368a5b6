import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from doaiq_stats import InputError
from doaiq_stats.responses import detection_metrics


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 5)), max_size=40))
def test_equal_scikit_learns(rows):
    wrong, flagged, scores = zip((True, False, 2), (False, False, 2), *rows, strict=True)
    assert detection_metrics(wrong, flagged, scores) == pytest.approx(
        {
            "detection_accuracy": metrics.accuracy_score(wrong, flagged),
            "baseline_accuracy": metrics.accuracy_score(wrong, [False] * len(wrong)),
            "precision": metrics.precision_score(wrong, flagged, zero_division=0),
            "recall": metrics.recall_score(wrong, flagged),
            "f1": metrics.f1_score(wrong, flagged),
            "auroc": metrics.roc_auc_score(wrong, scores),
        }
    )


@pytest.mark.parametrize(
    ("wrong", "flagged", "scores", "message"),
    [
        ([0, 0], [0, 1], [1, 2], "0 of 2 labels are wrong"),
        ([1, 1], [0, 1], [1, 2], "2 of 2 labels are wrong"),
        ([0, 1], [0, 1], [1, np.nan], "image 1 is NaN"),
        ([0, 1], [1], [1, 2], "one value per image"),
        ([0, 1], [4, 7], [1, 2], "flagged must be true or false"),
    ],
)
def test_undefined_metrics_are_errors(wrong, flagged, scores, message):
    with pytest.raises(InputError, match=message):
        detection_metrics(wrong, flagged, scores)
