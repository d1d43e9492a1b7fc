"""Scores of a dialogue, as pure functions on arrays.

Replies `x` are [..., rep, round, agent, category], with NaN throughout for an agent left out.
Weights `w` are [..., rep, round, agent], read in the rounds that show a message.
`hears` is [..., rep, agent, other], true where the agent hears the other. None means all.
Scores are [..., rep, round], and NaN where a repetition has fewer than two agents.
"""

from collections.abc import Iterable

import numpy as np

from bsync.analysis.divergence import Distance, jensen_shannon
from bsync.experiment.arms import ARMS, AnchorRule
from bsync.experiment.schedules import Schedule


def _group_size(x: np.ndarray) -> np.ndarray:
    size = (~np.isnan(x[..., 0])).sum(axis=-1)
    return np.where(size >= 2, size, np.nan)


def neighbor_means(x: np.ndarray, hears: np.ndarray | None = None) -> np.ndarray:
    """M: for each agent, the mean of the replies that it hears."""
    if hears is not None:
        heard = hears[..., None, :, :] & ~np.isnan(x[..., None, :, 0])
        count = heard.sum(axis=-1, keepdims=True)
        return heard @ np.nan_to_num(x) / np.where(count, count, np.nan)
    others = np.nansum(x, axis=-2, keepdims=True) - x
    return np.maximum(others, 0) / (_group_size(x)[..., None, None] - 1)


def anchors(
    x: np.ndarray,
    w: np.ndarray | float,
    schedule: Schedule,
    rule: AnchorRule,
    hears: np.ndarray | None = None,
) -> np.ndarray:
    """The own vector of each round's message, or the previous reply when there is none."""
    result = np.full_like(x, np.nan)
    result[..., 1:, :, :] = x[..., :-1, :, :]
    if rule == "previous" or not schedule:
        return result
    shown = [round - 1 for round in schedule]
    own = x[..., [source - 1 for source in schedule.values()], :, :]
    if rule == "blend":
        weight = np.broadcast_to(w, x.shape[:-1])[..., shown, :, None]
        own = weight * own + (1 - weight) * neighbor_means(own, hears)
    result[..., shown, :, :] = own
    return result


def shift(
    x: np.ndarray,
    w: np.ndarray | float,
    schedule: Schedule,
    rule: AnchorRule,
    distance: Distance = jensen_shannon,
    hears: np.ndarray | None = None,
    scored: np.ndarray | None = None,
) -> np.ndarray:
    """The mean distance from an agent's anchor to its reply. Round 1 has no anchor.

    `scored` is `x` with NaN for replies that are left out, though they still serve as anchors.
    """
    distances = distance(anchors(x, w, schedule, rule, hears), x if scored is None else scored)
    count = (~np.isnan(distances)).sum(axis=-1)
    return np.nansum(distances, axis=-1) / np.where(count * _group_size(x) > 0, count, np.nan)


def pairwise(x: np.ndarray, distance: Distance = jensen_shannon) -> np.ndarray:
    """The mean distance between two agents' replies."""
    total = np.zeros(x.shape[:-2])
    for gap in range(1, x.shape[-2]):
        total += np.nansum(distance(x[..., gap:, :], x[..., :-gap, :]), axis=-1)
    size = _group_size(x)
    return total / (size * (size - 1) / 2)


def over(scores: np.ndarray, rounds: Iterable[int]) -> np.ndarray:
    """One mean per repetition, over rounds that count from 1. A schedule gives its shown rounds."""
    columns = [round - 1 for round in rounds]
    return scores[..., columns].mean(axis=-1) if columns else np.full(scores.shape[:-1], np.nan)


def anchor_of(arm: str, if_unknown: AnchorRule = "blend") -> AnchorRule:
    """Someone else's log may name its arms as it likes."""
    return ARMS[arm].anchor if arm in ARMS else if_unknown


class Dialogue:
    """The ratios that compare two arms, for whatever can score each arm's rounds."""

    schedule: Schedule
    rounds: int

    def shift(self, arm: str, rule: AnchorRule | None = None) -> np.ndarray:
        """[rep, round]: how far replies lie from their anchors, by `rule` or the arm's own."""
        raise NotImplementedError

    def apart(self, arm: str) -> np.ndarray:
        """Each repetition's distance between agents, over the rounds with a message."""
        raise NotImplementedError

    def mean_shift(self, arm: str, rule: AnchorRule | None = None) -> np.ndarray:
        """The source's "JSD" of each repetition, over rounds 2 to T."""
        return over(self.shift(arm, rule), range(2, self.rounds + 1))

    def fraction(self, measure: str, treatment: str, control: str) -> list[np.ndarray]:
        """A measure's numerator and denominator, for each repetition."""
        if measure == "diversity":
            return [self.apart(treatment), self.apart(control)]
        if measure == "caf_matched":
            return [over(self.shift(arm, "blend"), self.schedule) for arm in (treatment, control)]
        top = self.mean_shift(treatment) if measure == "caf" else self.mean_shift(control, "blend")
        return [top, self.mean_shift(control, anchor_of(control, "previous"))]
