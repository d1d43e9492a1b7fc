"""Intervals for shares and their gaps that stay honest when events are rare. Arrays [..., unit]."""

from typing import NamedTuple

import numpy as np

from bsync.analysis import intervals, permutation
from bsync.analysis.intervals import FEWEST_REPS, ZERO, Interval

FEWEST_EVENTS = 5
Z = 1.959964
DIGITS = 2
"""Chances that differ by less count as equal, so a model that is nearly sure gets the same care."""


class Measured(NamedTuple):
    """An interval, and each unit's own score, NaN where it has none."""

    interval: Interval
    scores: np.ndarray


def divided(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def within(found: Interval, least: float, most: float | np.ndarray) -> Interval:
    return found._replace(low=found.low.clip(least, most), high=found.high.clip(least, most))


def widened(found: Interval, rare: np.ndarray) -> Interval:
    """Allow for what n units can miss: Wilson's upper limit for 0 of n, times `rare`."""
    unseen = Z**2 / (found.n + Z**2)
    half = np.hypot(found.high - found.estimate, rare * unseen)
    return found._replace(low=found.estimate - half, high=found.estimate + half)


def is_rare(scores: np.ndarray) -> np.ndarray:
    """Whether too few units have an event, or too few a non-event. Those of a unit go together."""
    units = np.minimum((scores > ZERO).sum(axis=-1), (scores < 1 - ZERO).sum(axis=-1))
    return units < FEWEST_EVENTS


def share(events: np.ndarray, trials: np.ndarray, *, expected: bool = False) -> Measured:
    """All events over all trials, by the jackknife or, where events are rare, by Wilson."""
    scores = divided(events, trials)
    found, scores = intervals.mean(scores, trials), scores.round(DIGITS) if expected else scores
    p, n = found.estimate.clip(0, 1), np.where(found.n >= FEWEST_REPS, found.n, np.nan)
    centre = (n * p + Z**2 / 2) / (n + Z**2)
    half = Z * np.sqrt(n * p * (1 - p) + Z**2 / 4) / (n + Z**2)
    low = np.where(is_rare(scores), np.minimum(centre - half, p), found.low)
    high = np.where(is_rare(scores), np.maximum(centre + half, p), found.high)
    return Measured(within(found._replace(low=low, high=high), 0, 1), scores)


def difference(first: Interval, second: Interval) -> Interval:
    """First minus second, leaving each unit out of both."""
    # Leaving out a unit that an arm never had leaves that arm as it is.
    a, b = (np.where(np.isnan(i.left_out), i.theta[..., None], i.left_out) for i in (first, second))
    present = ~(np.isnan(first.left_out) & np.isnan(second.left_out))
    n = np.minimum(first.n, second.n)
    return intervals.jackknife(first.theta - second.theta, a - b, present, n)


def few_differ(first: Measured, second: Measured) -> np.ndarray:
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
