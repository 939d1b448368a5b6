"""The mislabel detector as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from doaiq_stats._core.seeds import RandomState
from doaiq_stats.responses import defaults
from doaiq_stats.responses.detection import detect_mislabels


class MislabelDetector(BaseEstimator):
    """Find wrongly labelled images, without being told how many there are.

    This is the method that Lian et al. study, with a network small enough for a CPU. A
    variational autoencoder and a classifier on its latents are trained together, too briefly to
    memorise wrong labels. An image then lies near others of its true class, and far from those
    that share its wrong label. Its score counts the latent means that lie more than `alpha`
    scaled median absolute deviations (MADs) from the median of its labelled class. Scores
    above a threshold are flagged.

    The medians are only as good as each label's majority: in a rare class, wrong labels that
    came from the large classes can outnumber the right ones.

    Parameters
    ----------
    weight_ratio
        The weight of the classifier's loss over that of the negative evidence lower bound.
    alpha
        How many scaled MADs make a latent an outlier.
    threshold
        "decoy" also scores each image against the other classes, which shows how wrong labels
        score, and cuts where it expects the fewest errors. "otsu" splits the scores into the two
        most distinct groups, so it flags many images even if no label is wrong.
    epochs
        Passes over the images. Many more let the network memorise the wrong labels.
    device
        Where torch trains, such as "cpu" or "cuda".
    random_state
        Seeds the weights, the order of the images and the sampled latents.

    Attributes
    ----------
    scores_
        Each image's count; higher is more suspect.
    threshold_
        Counts above it are flagged.
    flagged_
        True for each image whose label is judged wrong.

    Examples
    --------
    >>> from doaiq_stats.datasets import load_images
    >>> from doaiq_stats.responses import flip_labels
    >>> images, labels = load_images("mnist").test
    >>> noisy = flip_labels(labels, 0.3, random_state=1)
    >>> detector = MislabelDetector(random_state=1).fit(images, noisy)
    >>> bool((detector.flagged_ == (noisy != labels)).mean() > 0.8)
    True
    """

    def __init__(
        self,
        *,
        weight_ratio: float = defaults.WEIGHT_RATIO,
        alpha: float = defaults.ALPHA,
        threshold: str = defaults.THRESHOLD,
        epochs: int = defaults.DETECTOR_EPOCHS,
        device: str = "cpu",
        random_state: RandomState = None,
    ) -> None:
        self.weight_ratio = weight_ratio
        self.alpha = alpha
        self.threshold = threshold
        self.epochs = epochs
        self.device = device
        self.random_state = random_state

    def fit(self, images: ArrayLike, labels: ArrayLike) -> Self:
        """Train on uint8 images of shape (n, 28, 28), and judge their labels (numbers or names)."""
        self.scores_, self.threshold_, self.flagged_ = detect_mislabels(
            images, labels, **self.get_params()
        )
        return self
