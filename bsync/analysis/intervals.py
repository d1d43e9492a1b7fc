"""Jackknife intervals and verdicts, as pure functions on arrays [..., rep]."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bsync.analysis.share_limits import Moments

FEWEST_REPS = 5
ZERO = 1e-12
EXCLUDES_BY = 1e-9
RATIO_MARGIN = 0.1
COEFFICIENT_MARGIN = 0.05
Z = 1.959964


class Interval(NamedTuple):
    """NaN marks what is undefined. `left_out` [..., rep] is theta without each repetition.

    `allowance` is how many times `unseen_share` was added to the half-width, in quadrature.
    `moments` is what the ends were computed from, if they are a share's.
    """

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray
    theta: np.ndarray
    left_out: np.ndarray
    allowance: np.ndarray | float = 0
    moments: Moments | None = None


def t_quantile(n: np.ndarray | int, comparisons: int = 1) -> np.ndarray:
    """Student's t for n units, such that so many intervals hold together at 95%."""
    return stdtrit(np.asarray(n) - 1, 1 - 0.025 / comparisons)


def unseen_share(n: np.ndarray | int) -> np.ndarray:
    """The share of events that n units can miss: Wilson's upper limit for 0 of n."""
    return Z**2 / (np.asarray(n) + Z**2)


def jackknife(
    theta: np.ndarray, left_out: np.ndarray, present: np.ndarray, n: np.ndarray
) -> Interval:
    """Theta with its 95% interval. `present` marks the labels that some arm has."""
    labels = present.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(present, left_out, 0).sum(axis=-1) / labels
        squares = np.where(present, (left_out - mean[..., None]) ** 2, 0).sum(axis=-1)
        half = t_quantile(n) * np.sqrt((labels - 1) / labels * squares)
    half = np.where(n >= FEWEST_REPS, half, np.nan)
    return Interval(
        theta, theta - half, theta + half, n, theta, np.where(present, left_out, np.nan)
    )


def _means(scores: np.ndarray, weights: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The mean over repetitions, and that mean without each."""
    counts = np.where(np.isnan(scores), 0, weights)
    totals = np.nan_to_num(scores) * counts
    total, count = totals.sum(axis=-1, keepdims=True), counts.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (total / count)[..., 0], (total - totals) / (count - counts)


def mean(scores: np.ndarray, weights: np.ndarray | float = 1) -> Interval:
    """The mean of per-repetition scores. NaN marks an absent repetition."""
    present = ~np.isnan(scores)
    return jackknife(*_means(scores, weights), present, present.sum(axis=-1))


def ratio(
    numerator: np.ndarray,
    denominator: np.ndarray,
    weights: tuple[np.ndarray | float, np.ndarray | float] = (1, 1),
) -> Interval:
    """The ratio of two means, jackknifed on the log scale.

    When a label stands for a cluster, its weight is the number of repetitions in it.
    """
    top, tops = _means(numerator, weights[0])
    bottom, bottoms = _means(denominator, weights[1])
    bottom = np.where(bottom < ZERO, np.nan, bottom)
    tops, bottoms = (np.where(means < ZERO, np.nan, means) for means in (tops, bottoms))
    has_top, has_bottom = ~np.isnan(numerator), ~np.isnan(denominator)
    n = np.minimum(has_top.sum(axis=-1), has_bottom.sum(axis=-1))
    theta = np.log(np.where(top < ZERO, np.nan, top) / bottom)
    logs = jackknife(theta, np.log(tops / bottoms), has_top | has_bottom, n)
    estimate = np.where(top < ZERO, 0, top) / bottom
    return logs._replace(estimate=estimate, low=np.exp(logs.low), high=np.exp(logs.high))


def verdicts(
    interval: Interval, null: float, margin: np.ndarray | float | None = None
) -> np.ndarray:
    """Each interval's verdict. `null` is 1 for a ratio and 0 for a coefficient or a share."""
    estimate, low, high, n = interval[:4]
    is_ratio = null == 1
    if margin is None:
        margin = RATIO_MARGIN if is_ratio else COEFFICIENT_MARGIN
    collapsed = is_ratio & (estimate == 0) & (n >= FEWEST_REPS)
    return np.select(
        [
            np.isnan(estimate),
            (high < null - EXCLUDES_BY) | collapsed,
            low > null + EXCLUDES_BY,
            (low >= null - margin) & (high <= null + margin),
        ],
        ["undefined", "lower", "higher", "equivalent"],
        "inconclusive",
    )
