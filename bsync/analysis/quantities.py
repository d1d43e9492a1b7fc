"""Answers that are counts or estimates: how a group's spread changes, and where its median goes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bsync.analysis import intervals, permutation, shares
from bsync.analysis.estimates import Estimate, contrast
from bsync.analysis.panel import GROUP
from bsync.analysis.vote_measures import totals
from bsync.analysis.votes import Units


def _groups(frame: pd.DataFrame) -> pd.DataFrame:
    """Each group's own first and last round, over the agents who answered in both."""
    rounds = frame.groupby(GROUP, observed=True)["round"]
    first, last = (
        frame[frame["round"] == rounds.transform(end)].set_index([*GROUP, "agent"])["vote"]
        for end in ("min", "max")
    )
    both = pd.concat({"first": first, "last": last}, axis=1).dropna().groupby(GROUP, observed=True)
    truth = frame.groupby(GROUP, observed=True)["truth"].first()
    error = both.median().sub(truth, axis=0).abs()
    groups = both.std().assign(agents=both.size(), gain=error["first"] - error["last"])
    groups["end"] = rounds.max()
    return groups[groups["agents"] >= 2]


class Quantities:
    """`frame` has condition, rep, round, agent, and the numbers vote and truth."""

    def __init__(self, frame: pd.DataFrame, clusters: pd.Series | None = None) -> None:
        self.groups = _groups(frame)
        self._reps = pd.factorize(frame["rep"], sort=True)[1]
        self._units = Units(self._reps, clusters)

    def of(self, arm: str) -> pd.DataFrame:
        """A row for each group: the SDs `first` and `last`, the median's `gain`, its `end`."""
        return self.groups[self.groups.index.isin([arm], "condition")].droplevel("condition")

    def _pooled(self, scores: pd.Series) -> np.ndarray:
        return totals(scores.reindex(self._reps).to_numpy(float), self._units.pool)

    def _means(self, scores: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        return self._units.means(scores.reindex(self._reps).to_numpy(float))

    def _changes(self, arm: str) -> np.ndarray:
        # A ratio of SDs exceeds 1 by chance alone, while this is as often below 0 as above. It
        # keeps the groups that began unanimous: without them, spread could only seem to fall.
        first, last = self.of(arm)["first"], self.of(arm)["last"]
        return self._means(((last - first) / (last + first)).fillna(0))[0]

    @staticmethod
    def _judged(ratio: Estimate, top: np.ndarray, bottom: np.ndarray) -> Estimate:
        if ratio.estimate is None:
            return ratio
        gap = contrast(*(Estimate.of(intervals.mean(scores), 0) for scores in (top, bottom)))
        direction = {"lower": -1, "higher": 1}.get(gap.verdict or "", 0)
        if permutation.confirms(top, bottom, np.array(direction)):
            return replace(ratio, verdict=gap.verdict)
        return ratio if ratio.verdict == "equivalent" else replace(ratio, verdict="inconclusive")

    def convergence(self, arm: str, control: str | None = None) -> Estimate:
        """The mean over groups of the last SD over the first. With a control, over the same."""
        changes = self._changes(arm)
        if control:
            ratio = contrast(self.convergence(arm), self.convergence(control))
            return self._judged(ratio, changes, self._changes(control))
        groups = self.of(arm).query("first > 0")
        means, counts = self._means(groups["last"] / groups["first"])
        found = intervals.ratio(means, means * 0 + 1, (counts, counts))
        ratio = Estimate.of(found, 1, self._units.labels)
        return self._judged(ratio, changes, changes * 0)

    def medians(self, arm: str) -> dict[str, Estimate]:
        """The shares of groups whose median ends nearer the truth than it began, and farther."""
        gain = self.of(arm)["gain"].dropna()
        events = {"median_nearer": gain > 0, "median_farther": gain < 0}
        return {
            name: self._units.estimate(shares.share(*self._pooled(happened)).interval)
            for name, happened in events.items()
        }
