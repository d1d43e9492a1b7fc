"""Does the planner keep its promise? Plan from a pilot, then run that many fresh repetitions."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from bsync.analysis import intervals
from bsync.analysis.estimates import Estimate
from bsync.analysis.intervals import Interval
from bsync.analysis.probe import regress
from calibration.agents import Linear
from calibration.scoring import Scores, arms_of, null_of
from calibration.simulation import simulate


def _experiments(agents: Linear, test: str, sizes: list[int], rng: Generator) -> list[Interval]:
    """Independent experiments of those sizes, cut from one long run."""
    run = simulate(agents, sum(sizes), rng, arms=arms_of(test))
    arrays = Scores(run).terms(test) if null_of(test) else run.probe
    pieces = zip(*(np.split(array, np.cumsum(sizes)[:-1]) for array in arrays), strict=True)
    return [intervals.ratio(*piece) if null_of(test) else regress(*piece)[1] for piece in pieces]


def follow_plans(
    agents: Linear,
    test: str,
    half_width: float | None,
    pilots: int,
    pilot_reps: int,
    rng: Generator,
) -> pd.DataFrame:
    """A row per pilot: the repetitions planned, and the half-width and verdict that they gave."""
    null = null_of(test)
    first = _experiments(agents, test, [pilot_reps] * pilots, rng)
    plans = (Estimate.of(pilot, null).needed(half_width) for pilot in first)
    planned = list(filter(None, plans))
    second = _experiments(agents, test, planned, rng)
    widths = [i.high / i.estimate - 1 if null else i.high - i.estimate for i in second]
    verdicts = [str(intervals.verdicts(i, null)) for i in second]
    return pd.DataFrame({"reps": planned, "half_width": widths, "verdict": verdicts})
