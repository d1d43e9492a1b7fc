"""A group's scores, averaged over its agents' independent draws.

Chances are [..., group, seat, option], NaN for an empty seat. The truth is [..., group], or −1.
"""

from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np
import scipy

from bsync.analysis.share_limits import divided

MOST_TALLIES = 1_000_000
SAMPLES = 2**19
"""Past that many tallies. The standard error is then under 0.0007."""
CELLS_AT_ONCE = 100_000  # They then stay in the processor's cache.


def chance_of(answers: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Each seat's chance of one answer [..., group, seat or 1], and NaN where there is none."""
    picked = np.take_along_axis(chances, answers[..., None].clip(0), axis=-1)[..., 0]
    return np.where(answers < 0, np.nan, picked)


def _wins(tallies: np.ndarray) -> np.ndarray:
    """Each option's share of the win. A tie of n gives each 1/n."""
    winners = tallies == tallies.max(axis=-1, keepdims=True)
    return winners / winners.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=8)
def _tallies(seats: int, options: int) -> tuple[np.ndarray, np.ndarray]:
    """Who wins each tally, and which tally one more vote for each option leads to.

    Tallies are numbered by their running sums, so that those of fewer seats come first.
    """
    sums = np.array(list(combinations_with_replacement(range(seats + 1), options - 1)))
    place = np.arange(options - 1)
    worth = np.rint(scipy.special.comb(np.arange(seats + 2)[:, None] + place, place + 1))
    sums = sums[np.argsort(worth[sums, place].sum(axis=-1))]
    onward = [worth[sums + (place >= option), place].sum(axis=-1) for option in range(options)]
    return _wins(np.diff(sums, prepend=0, append=seats)), np.array(onward, np.int32)


def _summed(chances: np.ndarray) -> np.ndarray:
    groups, seats, options = chances.shape
    (wins, onward), tallies = _tallies(seats, options), np.ones((1, groups))
    for seat in range(seats):
        before, tallies = tallies, np.zeros((comb(seat + options, options - 1), groups))
        for option in range(options):
            tallies[onward[option, : len(before)]] += before * chances[:, seat, option]
    return tallies.T @ wins


def _sampled(chances: np.ndarray) -> np.ndarray:
    rng, (kinds, seats) = np.random.default_rng(0), np.unique(chances, axis=0, return_counts=True)
    tallies = sum(rng.multinomial(n, p, SAMPLES) for p, n in zip(kinds, seats, strict=True))
    return _wins(np.asarray(tallies)).mean(axis=0)


def vote(chances: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The chance that the commonest answer is right."""
    flat, options = chances.reshape(-1, *chances.shape[-2:]), chances.shape[-1]
    seated, wins = ~np.isnan(flat[..., 0]), np.full((len(flat), options), np.nan)
    sizes = seated.sum(axis=-1) * (truth.ravel() >= 0)
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike, tallies = np.flatnonzero(sizes == size), comb(size + options - 1, size)
        parts = min(len(alike), 1 + len(alike) * tallies // CELLS_AT_ONCE)
        for part in np.array_split(alike, parts):
            groups = flat[part][seated[part]].reshape(len(part), size, options)
            wins[part] = _summed(groups) if tallies <= MOST_TALLIES else [*map(_sampled, groups)]
    return chance_of(truth[..., None], wins.reshape(*truth.shape, 1, options))[..., 0]


def round_scores(chances: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Each group's accuracy, plurality vote and number of different answers."""
    right, given = chance_of(truth[..., None], chances), 1 - np.nanprod(1 - chances, axis=-2)
    return {
        "accuracy": divided(np.nansum(right, axis=-1), (~np.isnan(right)).sum(axis=-1)),
        "vote": vote(chances, truth),
        "distinct": np.where(given.any(axis=-1), given.sum(axis=-1), np.nan),
    }
