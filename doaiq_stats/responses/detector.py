"""The mislabel detector as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from doaiq_stats._core.seeds import RandomState
from doaiq_stats.responses.vae import detect_mislabels


class MislabelDetector(BaseEstimator):
    """Find wrongly labelled images, without being told how many there are."""

    def __init__(
        self,
        *,
        weight_ratio: float = 20.0,
        alpha: float = 1.5,
        epochs: int = 4,
        device: str = "cpu",
        random_state: RandomState = None,
    ) -> None:
        self.weight_ratio = weight_ratio
        self.alpha = alpha
        self.epochs = epochs
        self.device = device
        self.random_state = random_state

    def fit(self, images: ArrayLike, labels: ArrayLike) -> Self:
        """Train on uint8 images of shape (n, 28, 28), and judge their own labels."""
        self.scores_, self.threshold_, self.flagged_ = detect_mislabels(
            images, labels, **self.get_params()
        )
        return self
