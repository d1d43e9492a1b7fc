"""The ends of a share's interval, from the mean and variance of its units' own shares."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

NEARLY_ALL = 1e-6
"""A share this close to 1 has 1 as its upper limit, which rounding would otherwise spoil."""


class Moments(NamedTuple):
    """The mean and variance of units' shares, and how many units of equal size they are worth."""

    mean: np.ndarray
    variance: np.ndarray
    units: np.ndarray


def divided(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The quotient, and NaN where `bottom` is not above 0."""
    return top / np.where(bottom > 0, bottom, np.nan)


def moments_of(scores: np.ndarray, trials: np.ndarray) -> Moments:
    """Of shares [..., unit], each weighted by its trials. NaN marks an absent unit."""
    trials = np.where(np.isnan(scores), 0, trials)
    weights = divided(trials, trials.sum(axis=-1, keepdims=True))
    scores = np.nan_to_num(scores)
    mean = (weights * scores).sum(axis=-1).clip(0, 1)
    # Units of unequal size are worth fewer equal ones: Kish's effective number.
    units = 1 / (weights**2).sum(axis=-1)
    variance = units * ((weights * (scores - mean[..., None])) ** 2).sum(axis=-1)
    return Moments(mean, np.minimum(variance, mean * (1 - mean)), units)


def _upper_limit(mean: np.ndarray, variance: np.ndarray, n: np.ndarray, tail: float) -> np.ndarray:
    """A quantile of the mean of n scores and one more of 1, weighted uniformly at random.

    The added score stands for what n units can miss. That mean is taken to follow the beta
    distribution with its first two moments, which is exact where every score is 0 or 1.
    """
    centre = (n * mean + 1) / (n + 1)
    squares = (n * (variance + mean**2) + 1) / (n + 1)
    size = divided(centre * (1 - centre), (squares - centre**2) / (n + 2)) - 1
    limit = betaincinv(centre * size, (1 - centre) * size, 1 - tail)
    return np.where(mean > 1 - NEARLY_ALL, 1, np.maximum(limit, mean))


def limits(moments: Moments, comparisons: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The ends of a 95% interval for the mean share.

    They lie within 0 and 1, and never meet. With one trial a unit they are Clopper and Pearson's.
    """
    mean, variance, units = moments
    tail = 0.025 / comparisons
    low = 1 - _upper_limit(1 - mean, variance, units, tail)
    return np.minimum(low, mean), _upper_limit(mean, variance, units, tail)
