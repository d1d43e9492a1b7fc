"""How an interval narrows with more units, and so how many a precision needs."""

import math
from bisect import bisect_left
from collections.abc import Callable

from bsync.analysis import intervals, share_limits
from bsync.analysis.intervals import FEWEST_REPS, ZERO
from bsync.analysis.share_limits import NEARLY_ALL, Moments
from bsync.errors import BsyncError

MOST_UNITS = 10**12

Width = Callable[[int], float]
"""From a number of units to the half-width that the interval would then have."""


def of_student(
    half_width: float, n: int, comparisons: int = 1, allowance: float = 0
) -> Width | None:
    """For a t interval that has this half-width at n units. None if nothing in it varies.

    `allowance` is that of `Interval`. Its part of the width shrinks faster than the rest.
    """
    if half_width < ZERO:
        return None

    def for_unseen(units: int) -> float:
        return allowance * float(intervals.unseen_share(units))

    def per_spread(units: int) -> float:
        return float(intervals.t_quantile(units, comparisons)) / math.sqrt(units)

    spread = math.sqrt(max(half_width**2 - for_unseen(n) ** 2, 0)) / per_spread(n)
    return lambda units: math.hypot(spread * per_spread(units), for_unseen(units))


def of_share(moments: Moments, n: int, comparisons: int = 1) -> Width:
    """For a share that has these moments at n units."""
    is_one_sided = not NEARLY_ALL < moments.mean < 1 - NEARLY_ALL

    def half_width(units: int) -> float:
        grown = moments._replace(units=moments.units * units / n)
        low, high = share_limits.limits(grown, comparisons)
        return float(high - low) if is_one_sided else float(high - low) / 2

    return half_width


def fewest_units(width: Width, wanted: float) -> int:
    """The fewest units at which the half-width is at most `wanted`."""
    enough = FEWEST_REPS
    while not width(enough) <= wanted:
        enough *= 2
        if enough > MOST_UNITS:
            raise BsyncError("No study could be that precise. Ask for a wider interval.")
    sizes = range(FEWEST_REPS, enough + 1)
    return sizes[bisect_left(sizes, True, key=lambda units: width(units) <= wanted)]
