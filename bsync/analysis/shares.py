"""Intervals for shares and their gaps that stay honest when events are rare. Arrays [..., unit]."""

from typing import NamedTuple

import numpy as np

from bsync.analysis import intervals, permutation, share_limits
from bsync.analysis.intervals import FEWEST_REPS, ZERO, Interval
from bsync.analysis.share_limits import divided

FEWEST_EVENTS = 5
DIGITS = 2
"""Chances that differ by less count as equal, so a model that is nearly sure gets the same care."""


class Measured(NamedTuple):
    """An interval, and each unit's own score, NaN where it has none."""

    interval: Interval
    scores: np.ndarray


def within(found: Interval, least: float, most: float | np.ndarray) -> Interval:
    """The interval, cut off at what its measure can be."""
    return found._replace(low=found.low.clip(least, most), high=found.high.clip(least, most))


def widened(found: Interval, rare: np.ndarray) -> Interval:
    """Allow for what n units can miss: Wilson's upper limit for 0 of n, times `rare`."""
    half = np.hypot(found.high - found.estimate, rare * intervals.unseen_share(found.n))
    return found._replace(low=found.estimate - half, high=found.estimate + half, allowance=rare)


def is_rare(scores: np.ndarray) -> np.ndarray:
    """Whether too few units have an event, or too few a non-event. Those of a unit go together."""
    units = np.minimum((scores > ZERO).sum(axis=-1), (scores < 1 - ZERO).sum(axis=-1))
    return units < FEWEST_EVENTS


def share(events: np.ndarray, trials: np.ndarray, *, expected: bool = False) -> Measured:
    """All events over all trials. It keeps the jackknife's left-out values, for gaps."""
    scores = divided(events, trials)
    found, moments = intervals.mean(scores, trials), share_limits.moments_of(scores, trials)
    low, high = np.where(found.n >= FEWEST_REPS, share_limits.limits(moments), np.nan)
    found = found._replace(low=low, high=high, moments=moments)
    return Measured(found, scores.round(DIGITS) if expected else scores)


def difference(first: Interval, second: Interval) -> Interval:
    """First minus second, leaving each unit out of both."""
    # Leaving out a unit that an arm never had leaves that arm as it is.
    a, b = (np.where(np.isnan(i.left_out), i.theta[..., None], i.left_out) for i in (first, second))
    present = ~(np.isnan(first.left_out) & np.isnan(second.left_out))
    n = np.minimum(first.n, second.n)
    return intervals.jackknife(first.theta - second.theta, a - b, present, n)


def few_differ(first: Measured, second: Measured) -> np.ndarray:
    """Whether a comparison of the two rests on too few units for the jackknife alone."""
    return permutation.differing(first.scores, second.scores) < FEWEST_EVENTS


def gap(first: Measured, second: Measured, drawn: bool = True) -> Interval:
    """First minus second. The interval excludes 0 only if a permutation test agrees.

    Scores that are not `drawn` are probabilities, in which no difference is hidden by luck.
    """
    found = widened(difference(first.interval, second.interval), few_differ(first, second) & drawn)
    direction = 1 * (found.low > 0) - (found.high < 0)
    sure = permutation.confirms(first.scores, second.scores, direction)
    return found._replace(
        low=np.where(sure, found.low, np.minimum(found.low, 0)),
        high=np.where(sure, found.high, np.maximum(found.high, 0)),
    )
