"""Between the response's own scale and the standardised one on which the process is Gaussian."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit

from doaiq_stats._core.arrays import Floats
from doaiq_stats._core.checks import finite_number
from doaiq_stats._core.errors import InputError
from doaiq_stats.design.factors import refuse_outside

_NODES, _WEIGHTS = hermegauss(9)
_WEIGHTS /= _WEIGHTS.sum()


@dataclass(frozen=True)
class Link:
    """A logit between `bounds` if there are any, then centring and scaling."""

    bounds: tuple[float, float] | None
    margin: float = 0.0  # how far inside the bounds a response at a bound is taken to be
    centre: float = 0.0
    scale: float = 1.0
    reached: tuple[float, ...] = ()  # the bounds that some run lies on

    @classmethod
    def learn(cls, y: pd.Series, bounds: tuple[float, float] | None, *, centred: bool) -> "Link":
        link = cls(None)
        values = y.to_numpy()
        if bounds is not None:
            lower, upper = (finite_number(bound, "Each of bounds") for bound in bounds)
            if lower >= upper:
                raise InputError(f"bounds must be (lower, upper), such as (0, 1); got {bounds!r}.")
            refuse_outside(y, (values < lower) | (values > upper), lower, upper)
            gaps = np.minimum(values - lower, upper - values) / (upper - lower)
            margin = min(gaps[gaps > 0].min(initial=1) / 2, 0.01)
            reached = tuple(bound for bound in (lower, upper) if bound in values)
            link = cls((lower, upper), margin, reached=reached)
        linked = link.forward(values)
        centre = linked.mean() if centred else 0.0
        spread = np.sqrt(np.mean((linked - centre) ** 2))
        # Variation at the level of rounding is a constant response.
        return replace(link, centre=centre, scale=max(spread, 1e-12 * abs(centre)) or 1e-12)

    def forward(self, y: Floats) -> Floats:
        if self.bounds is not None:
            share = (y - self.bounds[0]) / (self.bounds[1] - self.bounds[0])
            y = logit(np.clip(share, self.margin, 1 - self.margin))
        return (y - self.centre) / self.scale

    def inverse(self, latent: Floats) -> Floats:
        y = self.centre + self.scale * latent
        if self.bounds is None:
            return y
        return self.bounds[0] + (self.bounds[1] - self.bounds[0]) * expit(y)

    def as_run(self, latent: Floats) -> Floats:
        """The inverse, but with the margin standing for the bound itself, as in `forward`."""
        y = self.inverse(latent)
        if self.bounds is not None:
            for bound in self.reached:
                y[abs(y - bound) <= self.margin * np.ptp(self.bounds)] = bound
        return y

    def expected(self, latent: Floats, variance: Floats) -> Floats:
        """The mean response, if the latent value is normal with this mean and variance."""
        if self.bounds is None:
            return self.inverse(latent)
        sd = np.sqrt(variance)
        terms = (w * self.inverse(latent + z * sd) for z, w in zip(_NODES, _WEIGHTS, strict=True))
        return sum(terms, np.zeros(latent.shape))

    def surface_sd(self, latent: Floats, variance: Floats, noise: Floats) -> Floats:
        """The standard deviation of the mean response, when the latent surface has `variance`."""
        if self.bounds is None:
            return self.scale * np.sqrt(variance)
        values = self.expected(latent + _NODES[:, None] * np.sqrt(variance), noise)
        return np.sqrt(_WEIGHTS @ (values - _WEIGHTS @ values) ** 2)
