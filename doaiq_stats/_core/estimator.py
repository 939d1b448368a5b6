"""The base of results that are also scikit-learn estimators."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr

from doaiq_stats._core.result import Result


class Estimator(BaseEstimator, Result):
    """Prints its options until it is fitted; a notebook then shows the result."""

    def _is_fitted(self) -> bool:
        return any(name.endswith("_") and not name.startswith("__") for name in vars(self))

    def _repr_html_(self) -> str:
        return Result._repr_html_(self) if self._is_fitted() else estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        text = self.summary() if self._is_fitted() else self
        return {"text/plain": repr(text), "text/html": self._repr_html_()}
