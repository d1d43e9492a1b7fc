"""Permutation tests, for labels: where few groups disagree, an interval alone is too sure."""

from dataclasses import replace
from functools import cache, lru_cache
from itertools import product

import numpy as np
import scipy  # It loads scipy.stats on first use, which most runs never reach.
from scipy.sparse import csr_array

from bsync.analysis.estimates import TOO_FEW_DIFFER, Estimate
from bsync.analysis.intervals import FEWEST_REPS, ZERO

LEVEL = 0.05
SHUFFLES = 999
ENOUGH_TO_SKIP = 50
"""With this many units that differ, the jackknife is right by itself."""
MOST_BLOCKS = 200
ROUNDING = 1e-6


def _paired(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Whether most of the smaller arm's units are in the other too."""
    first, second, both = ((~np.isnan(s)).sum(axis=-1) for s in (top, bottom, top - bottom))
    return 2 * both > np.minimum(first, second)


def _unusual(scores: np.ndarray) -> np.ndarray:
    middle = (~np.isnan(scores)).sum(axis=-1, keepdims=True) // 2
    median = np.take_along_axis(np.sort(scores), middle, axis=-1)
    return (np.abs(scores - median) > ZERO).sum(axis=-1)


def differing(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """How many units a comparison of scores [..., unit] rests on. NaN marks an absent unit."""
    pairs = (np.abs(top - bottom) > ZERO).sum(axis=-1)
    return np.where(_paired(top, bottom), pairs, np.minimum(_unusual(top), _unusual(bottom)))


@cache
def _signs(units: int) -> np.ndarray:
    """Every way to flip their signs or, where those are many, no flip and then random ones."""
    if 2**units <= SHUFFLES:
        return np.array([*product((1.0, -1.0), repeat=units)])
    drawn = np.random.default_rng(0).permuted(np.tile([1, -1], (SHUFFLES, units, 1)), axis=-1)
    return np.vstack([np.ones(units), drawn[..., 0]])


@lru_cache(maxsize=1024)
def _p_higher(*samples: tuple[float, ...]) -> float:
    """One sample has its signs flipped, and two are shuffled together."""
    if min(map(len, samples)) < 2:
        return 1.0
    if len(samples) == 1:  # As scipy's test, which is too slow for thousands of experiments.
        return (_signs(len(samples[0])) @ samples[0] >= sum(samples[0])).mean()
    return scipy.stats.permutation_test(
        samples,
        lambda first, _, axis: first.sum(axis=axis),
        vectorized=True,
        n_resamples=SHUFFLES,
        batch=100,
        alternative="greater",
        rng=0,
    ).pvalue


def confirms(top: np.ndarray, bottom: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Whether scores [..., unit] differ beyond chance, in the direction (+1, −1 or 0) claimed."""
    confirmed = np.array(direction != 0)
    doubtful = confirmed & (differing(top, bottom) < ENOUGH_TO_SKIP)
    for index in map(tuple, np.argwhere(doubtful)):
        first, second = direction[index] * top[index], direction[index] * bottom[index]
        if _paired(first, second):
            samples = [(first - second)[np.abs(first - second) > ZERO]]
        else:
            samples = [scores[~np.isnan(scores)] for scores in (first, second)]
        # Whole numbers make ties exact, and sorting makes the order of a file's rows irrelevant.
        scale = 27720e3 / max(np.abs(np.concatenate(samples)).max(initial=0), ZERO)
        p = _p_higher(*(tuple(np.sort(np.rint(sample * scale))) for sample in samples))
        confirmed[index] = p <= LEVEL / 2
    return confirmed


def _few_disagree(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return ((top > ZERO) | (bottom > ZERO)).sum(axis=-1) < FEWEST_REPS


def ratio_verdicts(
    verdicts: np.ndarray, ratio: np.ndarray, low: np.ndarray, top: np.ndarray, bottom: np.ndarray
) -> np.ndarray:
    """The intervals' verdicts that the test supports. Where there is no interval, it decides."""
    enough = np.minimum(*((~np.isnan(s)).sum(axis=-1) for s in (top, bottom))) >= FEWEST_REPS
    claimed = np.isin(verdicts, ("lower", "higher")) | (np.isnan(low) & enough)
    direction = np.where(claimed, np.sign(np.nan_to_num(ratio - 1)), 0)
    confirmed = confirms(top, bottom, direction)
    stands = (verdicts == "undefined") | ((verdicts == "equivalent") & ~_few_disagree(top, bottom))
    return np.select(
        [confirmed & (direction < 0), confirmed, stands],
        ["lower", "higher", verdicts],
        "inconclusive",
    )


def tested(ratio: Estimate, top: np.ndarray, bottom: np.ndarray) -> Estimate:
    """A ratio of two scores of labels, with the verdict that a permutation test supports.

    The scores have an entry for each independent unit, NaN where that side lacks it.
    """
    if ratio.estimate is None or ratio.verdict is None:
        return ratio
    value, low = np.array([ratio.estimate, ratio.low], float)
    verdict = str(ratio_verdicts(np.array(ratio.verdict), value, low, top, bottom))
    withdrawn = verdict == "inconclusive" and ratio.verdict != "inconclusive"
    note = TOO_FEW_DIFFER if withdrawn else ratio.note
    return replace(ratio, verdict=verdict, note=note, few_differ=bool(_few_disagree(top, bottom)))


def standout(excess: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The seat with the largest total of `excess` [..., unit, seat], or −1 if chance explains it.

    Chance is the same total with names shuffled among the seats `present` [unit, seat] in a unit.
    """
    if len(present) > MOST_BLOCKS:  # Shuffling runs of units together is as valid, and quicker.
        starts = np.arange(MOST_BLOCKS) * len(present) // MOST_BLOCKS
        excess = np.add.reduceat(excess, starts, axis=-2)
        present = np.logical_or.reduceat(present, starts)
    luck = np.random.default_rng(0).random((SHUFFLES, *present.shape))
    shuffled = np.argsort(np.where(present, luck, 1), kind="stable")
    place = np.argsort(np.argsort(~present, kind="stable"))
    units, seats = present.shape
    sources = np.take_along_axis(shuffled, place[None], axis=-1) + seats * np.arange(units)[:, None]
    # A row for each shuffle and name, which adds up that name's entry from every unit.
    entries = np.ones(sources.size), sources.swapaxes(1, 2).ravel()
    sums = csr_array(
        (*entries, np.arange(0, sources.size + 1, units)), (SHUFFLES * seats, present.size)
    )
    by_chance = (sums @ excess.reshape(-1, present.size).T).reshape(
        SHUFFLES, seats, *excess.shape[:-2]
    )
    totals = excess.sum(axis=-2)
    best = totals.max(axis=-1)
    as_large = (by_chance.max(axis=1) >= best - ROUNDING).sum(axis=0)
    alone = (totals >= best[..., None] - ROUNDING).sum(axis=-1) == 1
    named = ((as_large + 1) / (SHUFFLES + 1) <= LEVEL) & (best > ROUNDING) & alone
    return np.where(named, totals.argmax(axis=-1), -1)
