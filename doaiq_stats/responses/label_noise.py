"""Infer each image's true class from its features and its label, and how labels go wrong.

The model is P(label | image) = sum over k of P(class k | image) T[k, label], where T is the
transition matrix of the noise. Arrays here have one row a class and one column an image.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from doaiq_stats._core.arrays import Floats, Ints
from doaiq_stats.responses.inputs import Singles
from doaiq_stats.responses.ridge import LeaveOneOutRidge

# Each row of T leans towards uniform noise at the overall rate, as much as this many images.
_PRIOR_IMAGES = 20
_NOISY_START, _CLEAN_START = 0.45, 0.03  # the largest rates from which EM sets out
_MOST_DOUBT = 0.55
_START_SLOPE = 9.0
_SLOPE_PENALTY = 0.3
_OFFSET_PENALTY = 0.1
_CALIBRATION_STEPS = 8
_TRANSITION_STEPS = 3


class Noise(NamedTuple):
    """P(class | image, label), the chance that each label is wrong, and T.

    If noise is not `identified`, these assume that it is rare.
    """

    posterior: Singles
    wrong: Floats
    transition: Floats
    identified: bool


@ThreadpoolController().wrap(limits=1, user_api="blas")  # sums round differently on more threads
def infer_noise(features: Singles, labels: Ints, *, rounds: int) -> Noise:
    """Fit the model by EM. `features` is overwritten; `labels` are 0, 1 and so on, all present.

    A round predicts each image's class from the *other* images' current posteriors, so that a
    wrong label cannot vouch for itself. It then calibrates those scores, and updates T.
    """
    ridge = LeaveOneOutRidge(features)
    classes = np.arange(labels.max() + 1)[:, None]
    given = (labels == classes).astype(np.float32)
    predicted = ridge.predict(given)
    guesses = (predicted + given.mean(axis=1, keepdims=True)).argmax(axis=0)
    confusion = _transition((guesses == classes).astype(np.float32), given)
    calibration = np.zeros(1 + len(classes) + len(classes) ** 2)
    calibration[0] = _START_SLOPE

    def fit_from(rate: float) -> _Fit:
        fit = _refit(predicted, labels, given, calibration, _capped(confusion, rate))
        for _ in range(rounds - 1):
            improved = ridge.predict(fit.posterior)
            fit = _refit(improved, labels, given, fit.calibration, fit.transition)
        return fit

    fit = fit_from(_NOISY_START)
    # Hard images confuse a classifier just as wrong labels do. Only classes that stand out tell
    # the two apart; without them, flagging little is the safer mistake.
    if not (identified := _classes_stand_out(fit.prior)):
        fit = fit_from(_CLEAN_START)
    wrong = (fit.posterior * (1 - given)).sum(axis=0, dtype=float).clip(max=1)
    return Noise(fit.posterior, wrong, fit.transition, identified)


class _Fit(NamedTuple):
    calibration: Floats
    transition: Floats
    prior: Singles
    posterior: Singles


def _refit(
    predicted: Singles, labels: Ints, given: Singles, calibration: Floats, transition: Floats
) -> _Fit:
    """Improve the calibration, then T."""
    scores = predicted / (np.sqrt(np.square(predicted).sum(axis=0).mean()) or np.float32(1))
    calibration = minimize(
        _misfit,
        calibration,
        (scores, _likelihoods(transition, labels)),
        method="L-BFGS-B",
        jac=True,
        options={"maxiter": _CALIBRATION_STEPS},
    ).x
    prior = _probabilities(calibration, scores)
    joint = prior * _likelihoods(transition, labels)
    for _ in range(_TRANSITION_STEPS):
        transition = _transition(_normalised(joint), given)
        joint = prior * _likelihoods(transition, labels)
    return _Fit(calibration, transition, prior, _normalised(joint))


def _classes_stand_out(prior: Singles) -> bool:
    """Whether seeing an image removes about half of the entropy of its class."""
    doubt = -(prior * np.log(prior)).sum(axis=0).mean()
    shares = prior.mean(axis=1)
    return bool(doubt < _MOST_DOUBT * -(shares @ np.log(shares)))


def _transition(posterior: Singles, given: Singles) -> Floats:
    counts = (posterior @ given.T).astype(float)
    rate = np.clip(1 - np.trace(counts) / counts.sum(), 1e-4, 1 - 1 / len(counts))
    uniform = np.where(np.eye(len(counts)), 1 - rate, rate / (len(counts) - 1))
    counts += _PRIOR_IMAGES * uniform
    return counts / counts.sum(axis=1, keepdims=True)


def _capped(transition: Floats, rate: float) -> Floats:
    """T with at most this share of each class's labels wrong."""
    trust = np.minimum(1, rate / (1 - transition.diagonal()))
    return trust[:, None] * transition + np.diag(1 - trust)


def _likelihoods(transition: Floats, labels: Ints) -> Singles:
    return transition.astype(np.float32).take(labels, axis=1)


def _probabilities(calibration: Floats, scores: Singles) -> Singles:
    """A multinomial logit with a common slope, an offset a class and a matrix of further slopes."""
    k = len(scores)
    slope, offsets, slopes = np.split(calibration.astype(np.float32), [1, 1 + k])
    logits = slope * scores + slopes.reshape(k, k) @ scores + offsets[:, None]
    # The floor keeps products of probabilities from underflowing.
    return _normalised(np.exp(np.maximum(logits - logits.max(axis=0), -40)))


def _misfit(calibration: Floats, scores: Singles, likelihoods: Singles) -> tuple[float, Floats]:
    """The labels' penalised negative log-likelihood, and its gradient."""
    k = len(scores)
    prior = _probabilities(calibration, scores)
    joint = prior * likelihoods
    evidence = joint.sum(axis=0)
    residuals = prior - joint / evidence
    by_slope = residuals @ scores.T
    pull = calibration * np.repeat([0, _OFFSET_PENALTY, _SLOPE_PENALTY], [1, k, k * k])
    gradient = np.concatenate([[by_slope.trace()], residuals.sum(axis=1), by_slope.ravel()])
    return pull @ calibration / 2 - np.log(evidence).sum(dtype=float), gradient + pull


def _normalised(weights: Singles) -> Singles:
    return weights / weights.sum(axis=0)
