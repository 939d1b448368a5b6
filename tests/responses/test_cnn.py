import pytest

from doaiq_stats import InputError
from doaiq_stats.responses import cnn_accuracy, draw_by_shares


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("name", "least"), [("mnist", 0.92), ("fashion", 0.8)])
def test_learns_clean_labels(samples, name, least, seed):
    pool, test = samples[name]
    training = draw_by_shares(pool, [0.1] * 10, 2000, random_state=seed)
    assert cnn_accuracy(training, test, random_state=seed) >= least


def test_untrained_classes_count_as_errors(samples, few):
    zeros_and_sevens = few.take((few.labels == 0) | (few.labels == 7))
    assert 0.18 < cnn_accuracy(zeros_and_sevens, samples["mnist"].test, random_state=1) <= 0.2


def test_each_test_image_is_judged_alone(samples, few):
    test = samples["mnist"].test
    whole, low, high = (
        cnn_accuracy(few, part, epochs=1, random_state=1)
        for part in (test, test.take(test.labels < 5), test.take(test.labels >= 5))
    )
    assert whole == pytest.approx((low + high) / 2)


def test_labels_of_different_kinds_are_refused(few):
    with pytest.raises(InputError, match="Name the classes alike"):
        cnn_accuracy(few, (few.images, few.labels.astype(str)))


def test_test_images_of_another_size_are_refused(few):
    with pytest.raises(InputError, match="Resize them alike"):
        cnn_accuracy(few, (few.images[:, 1:], few.labels))


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize(("step", "repeats"), [(3, 1), (1, 1), (1, 3)])
def test_learns_at_other_image_sizes(few, size, step, repeats):
    data = few.images[:, ::step, ::step].repeat(repeats, axis=2), few.labels
    assert cnn_accuracy(data, data, size=size, random_state=1) > 0.7
