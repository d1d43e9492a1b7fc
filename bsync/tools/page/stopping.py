"""The report's section on whether fewer rounds would do.

A group that has stopped keeps its last answer. Dropping it would leave only the groups that found
their question hard, and later rounds would look worse than they are.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bsync.analysis import expected, shares
from bsync.analysis.estimates import Estimate
from bsync.analysis.panel import GROUP
from bsync.publishing.answer_wording import UNSETTLED, amount, reach, signed
from bsync.tools.flips import LETTERS, Ballots
from bsync.tools.result import Result

MOST_ROUNDS = 12
BEARABLE_LOSS = 0.05
TITLES = ["Round", "Vote is right", "An agent is right", "Vote, against the last round"]


@dataclass
class Stopping:
    """The section. `right` is by arm and round, and `gaps` are each round's from the last."""

    lead: str
    table: pd.DataFrame
    right: dict[str, dict[int, Estimate]]
    gaps: dict[int, Estimate]


def stopping_of(result: Result) -> Stopping | None:
    """The section, if the treatment's votes can be scored."""
    ballots = result.ballots
    if ballots is None or not ballots.has_truth:
        return None
    stopped = {}
    right: dict[str, dict[int, shares.Measured]] = {}
    for arm, measures in result.answers.items():
        if "vote_last" in measures and measures["vote_last"].n:
            stopped[arm] = _had_it_stopped(_scores(ballots, arm, bool(result.expected)))
            right[arm] = {}
            for round, scores in stopped[arm].items():
                right[arm][round] = ballots.share(scores["vote"])
    treatment = next(iter(result.answers))
    if treatment not in stopped:
        return None

    last = max(stopped[treatment])
    estimates = {arm: _as_estimates(by_round) for arm, by_round in right.items()}
    gaps, rows = {}, []
    for round, scores in stopped[treatment].items():
        behind = ""
        if round != last:
            gap = shares.gap(right[treatment][round], right[treatment][last])
            gaps[round] = Estimate.of(gap, null=0)
            behind = signed(gaps[round])
        accuracy = Estimate.of(ballots.share(scores["accuracy"]).interval, null=0)
        rows.append((round, amount(estimates[treatment][round]), amount(accuracy), behind))
    lead = _lead(result, estimates[treatment], gaps)
    return Stopping(lead, pd.DataFrame(rows, columns=TITLES), estimates, gaps)


def _as_estimates(by_round: dict[int, shares.Measured]) -> dict[int, Estimate]:
    return {round: Estimate.of(share.interval, null=0) for round, share in by_round.items()}


def _scores(ballots: Ballots, arm: str, is_expected: bool) -> pd.DataFrame:
    """By group and round: whether the vote is right, and the share of agents who are."""
    seats = ballots.seats
    scored = seats.loc[(seats["condition"] == arm) & seats["truth"].notna()]
    rows = ballots.votes.drop(columns="truth").dropna(subset="vote")
    rows = rows.merge(scored[[*GROUP, "agent", "truth"]], on=[*GROUP, "agent"])
    if is_expected:
        return _expected_scores(rows)
    step = [rows["rep"], rows["round"]]
    is_right = rows["vote"].astype(object) == rows["truth"]
    backers = is_right.groupby([*step, rows["vote"]], observed=True).transform("size")
    leads = backers == backers.groupby(step, observed=True).transform("max")
    both = pd.DataFrame({"vote": is_right.astype(float).where(leads), "accuracy": is_right})
    return both.groupby(step, observed=True).mean()  # A tie of n with the truth counts 1/n.


def _expected_scores(rows: pd.DataFrame) -> pd.DataFrame:
    letters = [name for name in rows if name in LETTERS]
    wide = rows.pivot(index=["rep", "round"], columns="agent", values=letters)
    chances = wide.to_numpy(float).reshape(len(wide), len(letters), -1).swapaxes(1, 2)
    chances = chances / chances.sum(axis=-1, keepdims=True)
    places = rows["truth"].map(letters.index)
    truth = places.groupby([rows["rep"], rows["round"]], observed=True).first()[wide.index]
    return pd.DataFrame(expected.round_scores(chances, truth.to_numpy(int)), wide.index)


def _had_it_stopped(scores: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """For each of some evenly spaced rounds, the scores of each group's latest answers."""
    scores = scores.sort_index(level="round").reset_index("round")
    spaced = np.linspace(scores["round"].min(), scores["round"].max(), MOST_ROUNDS)
    latest = {}
    for round in np.unique(spaced.round().astype(int)).tolist():
        latest[round] = scores[scores["round"] <= round].groupby("rep", observed=True).last()
    return latest


def _lead(result: Result, right: dict[int, Estimate], gaps: dict[int, Estimate]) -> str:
    """It names the earliest round from which all are shown to be near enough to the last."""
    if not gaps:
        return "There was only one."
    enough = None
    for round, gap in reversed(gaps.items()):
        if gap.low is None or gap.low < -BEARABLE_LOSS:
            break
        enough = round
    round = max(gaps) if enough is None else enough
    gap, last = gaps[round], max(right)
    if gap.low is None or gap.high is None:
        return f"That cannot be judged: {gap.note}."
    if enough is not None:
        claim, figures = "Yes", signed(gap)
    elif gap.high < 0:
        claim, figures = "No", signed(gap) + reach(gap)
    else:
        claim, figures = UNSETTLED, signed(gap) + reach(gap)
    early = f"a vote after round {round} is right {amount(right[round])} of the time"
    late = f"{amount(right[last])} after round {last}"
    return f"{claim}. {result.of_treatment(early)}, against {late} ({figures})."
