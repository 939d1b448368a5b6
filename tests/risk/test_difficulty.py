import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import cohen_kappa_score, jaccard_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier

from doaiq_stats import InputError
from doaiq_stats.risk import (
    difficulty_vote,
    out_of_fold_vote,
    silhouette,
    silhouette_split,
    split_agreement,
)


@given(st.integers(0, 999), st.integers(1, 4))
def test_the_vote_counts_errors(seed, threshold):
    labels, *answers = np.random.default_rng(seed).choice(list("abc"), size=(5, 30))
    errors = [sum(answer[row] != labels[row] for answer in answers) for row in range(30)]
    for predictions in (
        answers,
        np.array(answers),
        dict(enumerate(answers)),
        pd.DataFrame(answers).T,
    ):
        split = difficulty_vote(predictions, labels, threshold=threshold)
        assert split.difficulty.tolist() == errors
        assert split.easy.tolist() == [count < threshold for count in errors]


def test_no_model_judges_what_it_was_trained_on():
    rows, labels, judged = np.arange(103), np.arange(103) % 4, []

    def spy(train_rows, train_labels, new_rows):
        assert sorted([*train_rows, *new_rows]) == rows.tolist()
        assert np.ptp(np.bincount(labels[new_rows])) <= 1
        assert (train_labels == labels[train_rows]).all()
        judged.extend(new_rows)
        return np.where(new_rows % 10, labels[new_rows], (labels[new_rows] + 1) % 4)

    split = out_of_fold_vote([spy], rows, labels, random_state=1)
    assert sorted(judged) == rows.tolist()
    assert np.flatnonzero(split.difficult).tolist() == list(range(0, 103, 10))


def test_given_folds_agree_with_scikit_learn(clusters):
    points, labels = clusters(200, noise=0.6)
    folds = np.random.default_rng(1).integers(4, size=200)
    memoriser = KNeighborsClassifier(1).fit(points, labels)
    expected = cross_val_predict(memoriser, points, labels, cv=PredefinedSplit(folds)) != labels
    table = pd.DataFrame(points, index=np.arange(200)[::-1])
    split = out_of_fold_vote({"memoriser": memoriser}, table, labels, folds=folds)
    assert split.difficult.tolist() == expected.tolist()
    assert expected.sum() > 20


def test_takes_sparse_tables_and_sequences_of_any_length(clusters):
    points, labels = clusters(60, noise=0.6)
    dense, sparse = (
        out_of_fold_vote([KNeighborsClassifier(1)], inputs, labels, random_state=1).tidy()
        for inputs in (points, csr_array(points))
    )
    assert dense.equals(sparse)
    tokens = [[0] * label for label in labels]
    assert out_of_fold_vote([lambda x, y, new: list(map(len, new))], tokens, labels).easy.all()


def test_what_would_leak_or_cannot_be_trained_is_refused(clusters):
    points, labels = clusters(30)
    model = KNeighborsClassifier(1).fit(points, labels)
    for models, folds, message in [
        ([FrozenEstimator(model)], 2, "trained afresh"),
        ([KNeighborsClassifier], 2, "trained afresh"),
        (make_pipeline(model), 2, "a dict or a list"),
        ([model], pd.Series(np.arange(30) // 7)[::-1], "folds and the labels have the same index"),
    ]:
        with pytest.raises(InputError, match=message):
            out_of_fold_vote(models, points, pd.Series(labels), folds=folds)


def test_the_seed_reaches_unseeded_models(clusters):
    data = clusters(200, noise=0.6)
    first, again, other = (
        out_of_fold_vote([ExtraTreeClassifier()], *data, random_state=seed).tidy()
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_the_shortcut_and_its_agreement(clusters):
    points, labels = clusters(400, noise=0.45)
    models = [KNeighborsClassifier(k) for k in (1, 5, 25)]
    vote = out_of_fold_vote(models, points, labels, random_state=1)
    values = silhouette(points, labels)
    assert silhouette_split(points, labels, below=0.1).difficult.tolist() == (values < 0.1).tolist()
    shortcut = silhouette_split(points, labels, share=0.2)
    assert set(np.flatnonzero(shortcut.difficult)) == set(values.argsort()[:80])
    for first, second in ((vote, shortcut), (shortcut, vote)):
        found = split_agreement(first, second)
        assert found.kappa == pytest.approx(cohen_kappa_score(first.difficult, second.difficult))
        assert found.jaccard == pytest.approx(jaccard_score(first.difficult, second.difficult))
        assert found.auroc == pytest.approx(roc_auc_score(first.difficult, second.difficulty))
        assert found.first_only == (first.difficult & second.easy).sum()
        assert sum(bar.get_height() for bar in first.plot().axes[0].patches) == 400
    assert "80 of 400 points (20.0%) are difficult" in str(shortcut)


def test_agreement_without_difficult_points_is_undefined():
    perfect = difficulty_vote([[0, 1]], [0, 1])
    row = split_agreement(perfect, perfect).tidy().iloc[0]
    assert row.agreement == 1
    assert row[["kappa", "jaccard", "auroc"]].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: difficulty_vote({}, [0, 1]), "at least one"),
        (lambda: difficulty_vote([[0, 1]], [0, 1], threshold=2), "at most 1"),
        (lambda: difficulty_vote({"m": [0]}, [0, 1]), "1 rows in the predictions of 'm'"),
        (lambda: difficulty_vote([["0", "1"]], [0, 1]), "not among the labels"),
        (lambda: difficulty_vote([[0.0, 0.9]], [0, 1]), "not among the labels"),
        (lambda: difficulty_vote([np.eye(2)], [0, 1]), "argmax"),
        (lambda: out_of_fold_vote(["svm"], np.eye(2), [0, 1], folds=2), "trained afresh"),
        (lambda: out_of_fold_vote([max], np.eye(2), [0, 1]), "cannot fill 5 folds"),
        (lambda: out_of_fold_vote([max], np.eye(2), [0, 1], folds=[1, 1]), "one fold"),
        (lambda: silhouette_split(np.eye(2), [0, 1], below=0, share=0.1), "not both"),
        (lambda: silhouette_split(np.eye(2), [0, 1], below=50), "from -1 to 1"),
        (lambda: split_agreement([True], [False]), "two splits"),
        (
            lambda: split_agreement(*(difficulty_vote([y], y) for y in ([0, 1], [1, 0]))),
            "labels differ",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
