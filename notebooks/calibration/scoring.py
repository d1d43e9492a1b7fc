"""Passes simulated experiments through the estimators of `bsync.analysis`."""

from itertools import product

import numpy as np

from bsync.analysis import intervals, measures
from bsync.analysis.intervals import FEWEST_REPS, Interval
from bsync.analysis.measures import Dialogue, anchor_of
from bsync.analysis.probe import regress
from bsync.analysis.source import bootstrap_ratio
from bsync.experiment.arms import AnchorRule
from bsync.experiment.schedules import ROUNDS
from calibration.simulation import SCHEDULE, Simulated

COMPARISONS = ("sync/nosync", "sync/self", "peers/self")
SCORED = range(2, ROUNDS + 1)

TESTS = (
    "caf sync/nosync",
    *(f"{measure} {arms}" for measure, arms in product(("caf_matched", "diversity"), COMPARISONS)),
    "peer_weight probe",
)
"""Each is a measure and the arms that it reads."""


def arms_of(test: str) -> list[str]:
    """The arms that a test reads, with the treatment first."""
    return test.split()[1].split("/")


def null_of(test: str) -> int:
    """The value of no effect: 1 for a ratio, and 0 for the probe's weight."""
    return 0 if arms_of(test) == ["probe"] else 1


def source_interval(top: np.ndarray, bottom: np.ndarray) -> Interval:
    """CAF with the source's bootstrap interval, for scores [experiment, rep]."""
    found = intervals.ratio(top, bottom)
    low, high = np.full((2, len(top)), np.nan)
    # The bootstrap takes no NaN, so experiments go together by how many repetitions they kept.
    kept = np.stack([~np.isnan(top), ~np.isnan(bottom)]).sum(axis=-1).T
    for counts in np.unique(kept[found.n >= FEWEST_REPS], axis=0):
        rows = (kept == counts).all(axis=1)
        first, second = (s[rows][~np.isnan(s[rows])].reshape(rows.sum(), -1) for s in (top, bottom))
        low[rows], high[rows] = bootstrap_ratio(first, second)
    return found._replace(low=low, high=high)


class Scores(Dialogue):
    """What `Panel` is to one frame, for a batch of experiments."""

    schedule, rounds = SCHEDULE, ROUNDS

    def __init__(self, run: Simulated) -> None:
        self.run = run
        self._scores: dict[object, np.ndarray] = {}

    def shift(self, arm: str, rule: AnchorRule | None = None) -> np.ndarray:
        rule = rule or anchor_of(arm)
        if (arm, rule) not in self._scores:
            self._scores[arm, rule] = measures.shift(self.run.x[arm], self.run.w, SCHEDULE, rule)
        return self._scores[arm, rule]

    def apart(self, arm: str) -> np.ndarray:
        if arm not in self._scores:
            shown = self.run.x[arm][..., [round - 1 for round in SCHEDULE], :, :]
            self._scores[arm] = measures.pairwise(shown).mean(axis=-1)
        return self._scores[arm]

    def terms(self, test: str) -> list[np.ndarray]:
        """The numerator and the denominator of a test's ratio, as [experiment, rep]."""
        return self.fraction(test.split()[0], *arms_of(test))

    def jackknifed(self, test: str) -> Interval:
        """The test's jackknife interval in each experiment."""
        if not null_of(test):
            return regress(*self.run.probe)[1]
        top, bottom = self.terms(test)
        return intervals.ratio(top, bottom)

    def interval(self, test: str) -> Interval:
        """The interval that decides the test: the source's for CAF, and ours for the rest."""
        if test.startswith("caf "):
            return source_interval(*self.terms(test))
        return self.jackknifed(test)
