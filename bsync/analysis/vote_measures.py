"""Measures of answers, as pure functions on arrays. docs/answers.md defines them.

Votes are whole numbers [..., group, seat] and the truth is [..., group], with −1 for none.
`pool` sums an array [..., group] into independent units [..., unit].
"""

from collections.abc import Callable

import numpy as np

from bsync.analysis import expected, intervals, shares
from bsync.analysis.intervals import Interval
from bsync.analysis.share_limits import divided
from bsync.analysis.shares import FEWEST_EVENTS, Measured

Pool = Callable[[np.ndarray], np.ndarray]

NONE = -1
MOST_SEATS = 100
"""Measures that look at every pair of seats stop here."""
MEASURES = (
    *("accuracy_first", "accuracy_last", "vote_first", "vote_last"),
    *("right_to_wrong", "wrong_to_right", "distinct_first", "distinct_last"),
    *("independent_votes_first", "independent_votes_last"),
)
SCORES = ("accuracy", "vote", "distinct")
GAPS = tuple(measure for measure in MEASURES if not measure.endswith("_first"))
RAREST = 0.1
"""With a smaller share of wrong answers, or of right ones, ρ gives too many false verdicts."""
TOO_RARE = "wrong answers, or right ones, are too rare for an interval that can be trusted"


def is_share(measure: str) -> bool:
    """Whether the measure of that name is a share, and not a count."""
    return not measure.startswith(("distinct", "independent"))


def totals(scores: np.ndarray, pool: Pool) -> np.ndarray:
    """Each unit's total score, and the number of its groups that have one."""
    return pool(np.array([np.nan_to_num(scores), ~np.isnan(scores)]))


def _right(votes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """1 or 0 for each seat, and NaN without a vote or a truth."""
    return np.where((votes == NONE) | (truth[..., None] == NONE), np.nan, votes == truth[..., None])


def round_scores(votes: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Each group's accuracy, plurality vote and number of different answers."""
    ordered, place = np.sort(votes), np.arange(votes.shape[-1])
    opens = np.diff(ordered, prepend=NONE) > 0
    backers = (place + 1 - np.maximum.accumulate(opens * place, axis=-1)) * (ordered != NONE)
    most = backers.max(axis=-1)
    tied = (backers == most[..., None]).sum(axis=-1)
    right, size = np.nansum(_right(votes, truth), axis=-1), (votes != NONE).sum(axis=-1)
    known = (truth != NONE) & (size > 0)
    return {
        "accuracy": divided(right, size * known),
        "vote": divided(right == most, tied * known),
        "distinct": np.where(size > 0, opens.sum(axis=-1), np.nan),
    }


def correlation(right: np.ndarray, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    """ρ: the mean over pairs of seats of the correlation, across groups, of being right.

    Returns [..., 1 + unit], which is ρ and then ρ without each unit, and which units are present.
    """
    seats = np.moveaxis(right, -1, 0)
    present = pool(1.0 * ~np.isnan(right).all(axis=-1)) > 0
    total, pairs = np.zeros((2, *present.shape[:-1], present.shape[-1] + 1))
    for apart in range(1, len(seats) if len(seats) <= MOST_SEATS else 0):
        both = ~np.isnan(seats[apart:] + seats[:-apart])
        x, y = np.where(both, seats[apart:], 0), np.where(both, seats[:-apart], 0)
        sums = pool(np.array([both, x, y, x * y]))
        whole = sums.sum(axis=-1, keepdims=True)
        n, a, b, ab = np.concatenate([whole, whole - sums], axis=-1)
        each = divided(n * ab - a * b, np.sqrt((a * (n - a) * b * (n - b)).clip(0)))
        total += np.nansum(each, axis=0)
        pairs += (~np.isnan(each)).sum(axis=0)
    return divided(total, pairs), present


def independent_votes(right: np.ndarray, accuracy: Measured, pool: Pool) -> Measured:
    """K / (1 + (K − 1)ρ). The jackknife is of its logarithm, before ρ is floored at 0."""
    sizes = (~np.isnan(right)).sum(axis=-1)
    size = divided(sizes.sum(axis=-1), (sizes > 0).sum(axis=-1))[..., None]
    rho, present = correlation(right, pool)
    worth = size / np.maximum(1 + (size - 1) * rho, 1 / size)
    logs = intervals.jackknife(
        np.log(worth[..., 0]), np.log(worth[..., 1:]), present, present.sum(axis=-1)
    )
    low, high = np.exp(np.clip([logs.low, logs.high], 0, np.log(size[..., 0])))
    extreme = abs(accuracy.interval.estimate - 0.5) > 0.5 - RAREST + intervals.ZERO
    low, high = np.where(extreme | shares.is_rare(accuracy.scores), np.nan, [low, high])
    value = worth[..., 0].clip(1, size[..., 0])
    # Unfloored, so that a gap between two floored values keeps its uncertainty.
    left_out = value[..., None] * np.exp(logs.left_out - logs.theta[..., None])
    return Measured(Interval(value, low, high, logs.n, value, left_out), accuracy.scores)


def measures(
    first: np.ndarray,
    last: np.ndarray,
    truth: np.ndarray,
    pool: Pool = np.asarray,
    chances: np.ndarray | None = None,
) -> dict[str, Measured]:
    """Every measure of one arm. An agent must have both votes, or neither.

    With the `chances` that the first and last votes were drawn from, these are expected values.
    """
    found, averaged = {}, chances is not None
    for place, (when, votes) in enumerate((("first", first), ("last", last))):
        if chances is None:
            scores, right = round_scores(votes, truth), _right(votes, truth)
        else:
            scores = expected.round_scores(chances[place], truth)
            right = expected.chance_of(truth[..., None], chances[place])
        sums = {name: totals(score, pool) for name, score in scores.items()}
        accuracy = found[f"accuracy_{when}"] = shares.share(*sums["accuracy"], expected=averaged)
        found[f"vote_{when}"] = shares.share(*sums["vote"], expected=averaged)
        distinct, groups = divided(*sums["distinct"]), sums["distinct"][1]
        mean = intervals.mean(distinct, groups)
        distinct = distinct.round(shares.DIGITS) if averaged else distinct
        mean = shares.widened(mean, (distinct > 1).sum(axis=-1) < FEWEST_EVENTS)
        found[f"distinct_{when}"] = Measured(shares.within(mean, 1, votes.shape[-1]), distinct)
        found[f"independent_votes_{when}"] = independent_votes(right, accuracy, pool)
    before = _right(first, truth)  # As drawn, since that is what the agents were then shown.
    for name, began in (("right_to_wrong", 1), ("wrong_to_right", 0)):
        trials = before == began
        counts = np.array([np.where(trials, abs(right - began), 0), trials]).sum(axis=-1)
        found[name] = shares.share(*pool(counts), expected=averaged)
    return found


def fresh_vote(chances: np.ndarray, truth: np.ndarray, rounds: int, pool: Pool) -> Measured:
    """The vote if each seat answered alone, from its first chances, once for each round."""
    right = expected.vote(chances.repeat(rounds, axis=-2), truth)
    return shares.share(*totals(right, pool), expected=True)


def repeats(
    first: np.ndarray, second: np.ndarray, pool: Pool, chances: np.ndarray | None = None
) -> tuple[Measured, Measured]:
    """How often a second answer repeats the first, and how often a fresh draw would.

    Without `chances`, the other seats' first answers stand for fresh draws. Where seats differ,
    that understates how often a draw repeats, so a control is never failed for it.
    """
    if chances is None:
        group = np.arange(first[..., 0].size).reshape(*first.shape[:-1], 1)
        cells = group * (int(first.max(initial=0)) + 2) + first
        _, kind, counts = np.unique(cells, return_inverse=True, return_counts=True)
        others = (first != NONE).sum(axis=-1, keepdims=True) - 1
        both = np.array([first == second, divided(counts[kind] - 1, others)])
    else:
        both = expected.chance_of(first[None], chances[::-1])
    asked = (first != NONE) & (second != NONE)
    events, trials = pool(np.where(asked, both, 0).sum(axis=-1)), pool(1.0 * asked.sum(axis=-1))
    repeated, fresh = (shares.share(n, trials, expected=chances is not None) for n in events)
    return repeated, fresh


def gap(measure: str, treatment: Measured, control: Measured) -> tuple[Interval, np.ndarray]:
    """Treatment minus control, and its verdict.

    Equivalence is within 0.05 for a share, and within a tenth of the control for a count.
    """
    if measure.startswith("independent"):
        few = shares.few_differ(treatment, control) * control.interval.estimate
        found = shares.widened(shares.difference(treatment.interval, control.interval), few)
        unknown = np.isnan(treatment.interval.low) | np.isnan(control.interval.low)
        low, high = np.where(unknown, np.nan, [found.low, found.high])
        found = found._replace(low=low, high=high)
    else:
        found = shares.gap(treatment, control)
    if is_share(measure):
        return shares.within(found, -1, 1), intervals.verdicts(found, 0)
    return found, intervals.verdicts(found, 0, margin_of_count(control))


def margin_of_count(control: Measured) -> np.ndarray:
    """The margin of equivalence for a gap in counts: a tenth of the control's."""
    return intervals.RATIO_MARGIN * control.interval.estimate


def following(now: np.ndarray, then: np.ndarray, hears: np.ndarray | bool = True) -> np.ndarray:
    """[(followed, differed), ..., step, seat], from the votes of one round and of the next.

    For seat j: how many who hear it differ from it `now`, and how many of them `then` give its
    answer. `hears[i, j]` is whether seat i hears seat j.
    """
    counts = np.zeros((2, *now.shape))
    hears = np.broadcast_to(hears, (now.shape[-1],) * 2)
    answered = (now != NONE) & (then != NONE)
    for seat in range(now.shape[-1]):
        its = now[..., seat, None]
        differed = answered & hears[:, seat] & (now != its) & (its != NONE)
        counts[..., seat] = np.array([differed & (then == its), differed]).sum(axis=-1)
    return counts
