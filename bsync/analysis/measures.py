"""Scores of a dialogue, as pure functions on arrays.

Replies `x` are [..., rep, round, agent, category], with NaN throughout for an agent left out.
Weights `w` are [..., rep, round, agent], read in the rounds that show a message.
Scores are [..., rep, round], and NaN where a repetition has fewer than two agents.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from bsync.analysis.divergence import Distance, jensen_shannon
from bsync.schedules import Schedule

AnchorRule = Literal["previous", "own", "blend"]

ANCHOR_RULES: dict[str, AnchorRule] = {
    "nosync": "previous",
    "self": "own",
    "peers": "own",
    "irrelevant": "own",
    "sync": "blend",
}


def _group_size(x: np.ndarray) -> np.ndarray:
    size = (~np.isnan(x[..., 0])).sum(axis=-1)
    return np.where(size >= 2, size, np.nan)


def neighbor_means(x: np.ndarray) -> np.ndarray:
    """M: for each agent, the mean of the other agents' replies."""
    others = np.nansum(x, axis=-2, keepdims=True) - x
    return np.maximum(others, 0) / (_group_size(x)[..., None, None] - 1)


def anchors(
    x: np.ndarray, w: np.ndarray | float, schedule: Schedule, rule: AnchorRule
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
        own = weight * own + (1 - weight) * neighbor_means(own)
    result[..., shown, :, :] = own
    return result


def shift(
    x: np.ndarray,
    w: np.ndarray | float,
    schedule: Schedule,
    rule: AnchorRule,
    distance: Distance = jensen_shannon,
) -> np.ndarray:
    """The mean distance from an agent's anchor to its reply. Round 1 has no anchor."""
    scores = np.nansum(distance(anchors(x, w, schedule, rule), x), axis=-1) / _group_size(x)
    scores[..., 0] = np.nan
    return scores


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
