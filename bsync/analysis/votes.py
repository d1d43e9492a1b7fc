"""A frame of votes, converted once to arrays, and the estimates that it supports."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bsync.analysis import expected, permutation, shares, vote_measures
from bsync.analysis.endings import shared_round
from bsync.analysis.estimates import Estimate, Topic
from bsync.analysis.intervals import FEWEST_REPS, Interval
from bsync.analysis.share_limits import divided
from bsync.analysis.vote_measures import GAPS, MOST_SEATS, NONE, SCORES
from bsync.errors import BsyncError, suggestion
from bsync.experiment.arms import SHARED

UNDEFINED_BECAUSE = {
    "right_to_wrong": "no first answer was right",
    "wrong_to_right": "no first answer was wrong",
    "independent_votes": f"it needs 2 to {MOST_SEATS} seats that are now right and now wrong",
    "followed": "no agent who hears it differed from it",
}
SUBJECTS = {
    "vote": ("how often the vote is right",),
    "accuracy": ("how often an agent is right",),
    "right_to_wrong": ("how often a right answer turns wrong",),
    "wrong_to_right": ("how often a wrong answer turns right",),
    "distinct": ("the variety of a group's answers", "answers"),
    "independent_votes": ("what a group is worth", "independent votes"),
}
CAUSES = {"peers": "talk", "self": "asking again"}
CONTROL_FAILS = "the control fails its check"
FLIPS, ROUGH_BELOW = ("right_to_wrong", "wrong_to_right"), 40
ROUGH = f"with under {ROUGH_BELOW} groups that could flip, the interval can miss one time in ten"
NAMES_PER_SEAT = 4
"""With more names than this for each seat, agents do not recur enough to be told apart."""


def _about(estimate: Estimate, measure: str, *arms: str) -> Estimate:
    """With its subject and unit. The cause is the first arm, beside the second if there is one."""
    cause = ", beside ".join(CAUSES.get(arm, arm) for arm in arms)
    if len(arms) > 1:
        cause += ","
    return replace(estimate, topic=Topic(cause, *SUBJECTS[measure.removesuffix("_last")]))


class Units:
    """Groups, and the independent units that they belong to."""

    def __init__(self, reps: pd.Index, clusters: pd.Series | None) -> None:
        codes, self.labels = pd.factorize(
            reps if clusters is None else clusters.loc[reps], sort=True
        )
        self._order = np.argsort(codes, kind="stable")
        self._starts = np.searchsorted(codes[self._order], np.arange(len(self.labels)))

    def pool(self, values: np.ndarray) -> np.ndarray:
        """Sums values [..., group] into [..., unit]."""
        return np.add.reduceat(values[..., self._order], self._starts, axis=-1)

    def means(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's mean score, and the number of its groups that have one."""
        sums, counts = vote_measures.totals(scores, self.pool)
        return divided(sums, counts), counts

    def estimate(self, found: Interval, measure: str = "", verdict: Any = None) -> Estimate:
        """The interval as an estimate, with this verdict, and a note on what it lacks."""
        estimate, note = Estimate.of(found, 0, self.labels), None
        if not vote_measures.is_share(measure):
            estimate = estimate.with_usual_margin(None)
        if estimate.estimate is None:
            why = (why for name, why in UNDEFINED_BECAUSE.items() if measure.startswith(name))
            return replace(estimate, note=next(why, "no group has two agents to score"))
        if estimate.low is None:
            few = estimate.n < FEWEST_REPS
            note = f"an interval needs {FEWEST_REPS} groups" if few else vote_measures.TOO_RARE
        return replace(estimate, verdict=None if verdict is None else str(verdict), note=note)


class Arm(NamedTuple):
    """`first`, `last` and `models` are [group, seat]; `now` and `then` are [step, seat].

    A step is a round of the group `stepping`, with the next. `names` is empty if none recur.
    `ends` is the last round of each group that can be scored. `chances`, if there are any, is
    [(first, second, last), group, seat, option].
    """

    first: np.ndarray
    last: np.ndarray
    truth: np.ndarray
    models: np.ndarray
    now: np.ndarray
    then: np.ndarray
    stepping: np.ndarray
    names: list[str]
    ends: pd.Series
    chances: np.ndarray | None


def _complete(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of agents who voted in their group's first round and its last, two or more."""
    rounds = rows.groupby("rep")["round"]
    first, last = rounds.transform("min"), rounds.transform("max")
    rows = rows.assign(first=rows["round"] == first, last=rows["round"] == last)
    rows = rows[rows["vote"] != NONE]
    rows = rows[rows.groupby(["rep", "agent"])[["first", "last"]].transform("any").all(axis=1)]
    return rows[rows.groupby("rep")["first"].transform("sum") >= 2]


def _arm(rows: pd.DataFrame, groups: int, agents: pd.Index, chances: np.ndarray | None) -> Arm:
    truth = rows.groupby("rep")["truth"].max().reindex(range(groups), fill_value=NONE).to_numpy()
    rows = _complete(rows)
    seat, names = pd.factorize(rows["agent"], sort=True)
    sizes = rows.groupby("rep")["first"].sum()
    recurring = max(sizes.max(), min(sizes.sum() / 2, NAMES_PER_SEAT * sizes.mean()))
    if len(names) > min(recurring, MOST_SEATS):
        seat, names = rows.groupby("rep")["agent"].rank("dense").to_numpy(int) - 1, names[:0]
    step = rows.groupby(["rep", "round"]).ngroup().to_numpy()
    rep, first, last = (rows[column].to_numpy() for column in ("rep", "first", "last"))

    def table(height: int, row: np.ndarray, column: str, chosen: Any = ...) -> np.ndarray:
        cells = np.full((height, seat.max(initial=0) + 1), NONE, np.int32)
        cells[row[chosen], seat[chosen]] = rows[column].to_numpy()[chosen]
        return cells

    group_of = rep[np.unique(step, return_index=True)[1]]
    votes, goes_on = table(len(group_of), step, "vote"), np.flatnonzero(np.diff(group_of) == 0)
    if chances is not None:
        second = (rows.groupby("rep")["round"].rank("dense") == 2).to_numpy()
        rows = rows.assign(row=rows.index)
        at = np.array([table(groups, rep, "row", when) for when in (first, second, last)])
        chances = np.where(at[..., None] == NONE, np.nan, chances[at])
    return Arm(
        first=table(groups, rep, "vote", first),
        last=table(groups, rep, "vote", last),
        truth=truth,
        models=table(groups, rep, "model", first),
        now=votes[goes_on],
        then=votes[goes_on + 1],
        stepping=group_of[goes_on],
        names=[str(name) for name in agents[names]],
        ends=rows.groupby("rep")["round"].max(),
        chances=chances,
    )


class Votes:
    """`frame` has condition, rep, round, agent and vote, and may have truth and model.

    `clusters` maps each rep to its independent unit. `hears` maps an agent to those that it
    hears, by default all the others. `options` names the columns that hold the chances that each
    vote was drawn from, if it has them.
    """

    is_expected = False

    def __init__(
        self,
        frame: pd.DataFrame,
        clusters: pd.Series | None = None,
        hears: Mapping[Any, Iterable[Any]] | None = None,
        options: Sequence[str] = (),
    ) -> None:
        given = frame.reindex(columns=["vote", "truth", "model"]).astype(object)
        answers = np.concatenate([np.array(options, object), given["vote"], given["truth"]])
        vote, truth = pd.factorize(answers)[0][len(options) :].reshape(2, -1)
        chances = frame[list(options)].to_numpy(float) if options else None
        if chances is not None:  # Logs round them.
            chances = chances / chances.sum(axis=1, keepdims=True)
        model, self._models = pd.factorize(given["model"], sort=True)
        rep, self.reps = pd.factorize(frame["rep"], sort=True)
        agent, agents = pd.factorize(frame["agent"], sort=True)
        coded = pd.DataFrame({"rep": rep, "round": frame["round"].to_numpy(), "agent": agent})
        coded = coded.assign(vote=vote, truth=truth, model=model)
        self._arms = {
            str(arm): _arm(rows, len(self.reps), agents, chances)
            for arm, rows in coded.groupby(frame["condition"].to_numpy(), sort=False)
        }
        self._units = Units(self.reps, clusters)
        self._hears = {str(i): set(map(str, heard)) for i, heard in (hears or {}).items()}
        self._found: dict[tuple[str, bool], dict[str, shares.Measured]] = {}
        self._given = frame, clusters, hears, options

    @cached_property
    def expected(self) -> Self:
        """The same, with each last draw averaged out. Votes with no chances stay as drawn."""
        averaged = copy(self)
        averaged.is_expected = bool(self._given[-1])
        return averaged

    def shared_round(self, *arms: str) -> int | None:
        """The round at which to judge these arms, if their groups end in different ones."""
        return shared_round(self._arm(arm).ends for arm in arms)

    def until(self, round: int) -> "Votes":
        """The same votes, as if every group had stopped after that round."""
        frame, clusters, hears, options = self._given
        return Votes(frame[frame["round"] <= round], clusters, hears, options)

    def counts(self, arm: str) -> tuple[int, int]:
        """The agents and the groups that are scored."""
        found = self._arm(arm)
        return int((found.first != NONE).sum()), len(found.ends)

    def _arm(self, arm: str) -> Arm:
        if arm not in self._arms:
            raise BsyncError(f"There is no arm '{arm}'. {suggestion(arm, self._arms)}")
        return self._arms[arm]

    def _chances(self, arm: Arm) -> np.ndarray | None:
        return arm.chances[::2] if self.is_expected and arm.chances is not None else None

    def _measured(self, name: str) -> dict[str, shares.Measured]:
        key = name, self.is_expected
        if key not in self._found:
            arm, pool = self._arm(name), self._units.pool
            found = vote_measures.measures(*arm[:3], pool, self._chances(arm))
            known = (arm.truth != NONE).any()
            kept = (m for m in vote_measures.MEASURES if known or m.startswith("distinct"))
            self._found[key] = {m: found[m] for m in kept}
        return self._found[key]

    def _gap(self, measure: str, first: shares.Measured, second: shares.Measured) -> Estimate:
        found, verdict = vote_measures.gap(measure, first, second)
        estimate = self._units.estimate(found, measure, verdict)
        if not vote_measures.is_share(measure):
            margin = float(vote_measures.margin_of_count(second))
            estimate = replace(estimate, usual_margin=margin)
        rough = self.is_expected and measure in FLIPS and estimate.n < ROUGH_BELOW
        return replace(estimate, note=estimate.note or ROUGH) if rough else estimate

    def scores(self, arm: str) -> pd.DataFrame:
        """A row for each group that can be scored."""
        first, last, truth = self._arm(arm)[:3]
        chances = self._chances(self._arm(arm))
        if chances is None:
            began, ended = (vote_measures.round_scores(votes, truth) for votes in (first, last))
        else:
            began, ended = (expected.round_scores(each, truth) for each in chances)
        columns = {}
        for score in SCORES:
            columns[f"{score}_first"], columns[f"{score}_last"] = began[score], ended[score]
        return pd.DataFrame(columns, pd.Index(self.reps, name="rep")).dropna(how="all")

    def measures(self, arm: str) -> dict[str, Estimate]:
        """With no truth, only `distinct_first` and `distinct_last`."""
        return {m: self._units.estimate(f.interval, m) for m, f in self._measured(arm).items()}

    def gaps(self, treatment: str, control: str) -> dict[str, Estimate]:
        """Treatment minus control. Against a control that fails its check, none is judged."""
        ours, theirs = self._measured(treatment), self._measured(control)
        gaps = {m: self._gap(m, ours[m], theirs[m]) for m in GAPS if m in ours and m in theirs}
        gaps = {m: _about(gap, m, treatment, control) for m, gap in gaps.items()}
        if self.fails_as_control(control):
            return {m: gap.unjudged(CONTROL_FAILS) for m, gap in gaps.items()}
        return gaps

    def repeats(self, name: str) -> dict[str, Estimate]:
        """How often the second answer is the first again, and how often a fresh draw would be."""
        arm = self._arm(name)
        groups, opening = np.unique(arm.stepping, return_index=True)
        second = np.full_like(arm.first, NONE)
        second[groups] = arm.then[opening]
        chances = None if arm.chances is None else arm.chances[:2]
        repeated, fresh = vote_measures.repeats(arm.first, second, self._units.pool, chances)
        return {
            "repeated": self._units.estimate(repeated.interval),
            "fresh": self._units.estimate(fresh.interval),
            "gap": self._gap("repeats", repeated, fresh),
        }

    def fails_as_control(self, arm: str) -> bool:
        """Whether seeing its own answer pushes an agent off it, which talk may then merely undo."""
        return arm != SHARED and self.repeats(arm)["gap"].verdict == "lower"

    def against_fresh(self, name: str) -> dict[str, Estimate]:
        """A vote of as many independent answers as the arm has calls, and the gap to it."""
        arm, talk = self._arm(name), self.expected._measured(name).get("vote_last")
        if arm.chances is None or talk is None or arm.ends.empty:
            return {}
        rounds = arm.ends.max()
        fresh = vote_measures.fresh_vote(arm.chances[0], arm.truth, rounds, self._units.pool)
        gap = _about(self._gap("vote", talk, fresh), "vote", name, "a plain vote of as many calls")
        return {"vote": self._units.estimate(fresh.interval), "gap": gap}

    def changes(self, arm: str) -> dict[str, Estimate]:
        """Last round minus first, for accuracy, vote and distinct. They show no cause."""
        found = self._measured(arm)
        known = [score for score in SCORES if f"{score}_last" in found]
        gaps = {s: self._gap(s, found[f"{s}_last"], found[f"{s}_first"]) for s in known}
        return {score: _about(gap, score, arm) for score, gap in gaps.items()}

    def _following(self, arm: Arm, backwards: bool = False) -> np.ndarray:
        """[(followed, differed), seat, group]."""
        hears = np.ones((arm.now.shape[-1],) * 2, bool)
        if self._hears and arm.names:
            for seat, name in enumerate(arm.names):
                hears[seat] = [other in self._hears.get(name, ()) for other in arm.names]
        rounds = (arm.then, arm.now) if backwards else (arm.now, arm.then)
        counts = np.zeros((len(self.reps), 2, len(hears)))
        np.add.at(counts, arm.stepping, vote_measures.following(*rounds, hears).swapaxes(0, 1))
        return np.moveaxis(counts, 0, -1)

    def _followed(self, counts: np.ndarray) -> Estimate:
        return self._units.estimate(shares.share(*self._units.pool(counts)).interval, "followed")

    def followed(self, arm: str) -> dict[str, Estimate]:
        """By agent. Empty where each group has agents of its own."""
        found = self._arm(arm)
        if not found.names:
            return {}
        counts = self._following(found)
        return {name: self._followed(counts[:, seat]) for seat, name in enumerate(found.names)}

    def followed_by_model(self, arm: str) -> dict[str, Estimate]:
        """Pooled over the seats of each model. Empty where the frame names none."""
        found = self._arm(arm)
        models = np.setdiff1d(found.models, [NONE])
        if not len(models) or found.now.shape[-1] > MOST_SEATS:
            return {}
        counts = self._following(found)
        return {
            str(self._models[model]): self._followed((counts * (model == found.models.T)).sum(1))
            for model in models
        }

    @property
    def is_star(self) -> bool:
        """Whether all but one agent hear the same single agent, who must then look followed."""
        heard = list(self._hears.values())
        spokes = [agents for agents in heard if len(agents) == 1]
        return len(spokes) >= max(2, len(heard) - 1) and len(set().union(*spokes)) == 1

    def leader(self, arm: str, control: str | None = None) -> str | None:
        """The agent who is followed beyond chance, and beyond what being right would explain.

        The baseline is the control, if it has the same agents, and else the rounds reversed.
        """
        ours = self._arm(arm)
        theirs = ours if control is None else self._arm(control)
        if self.is_star or not ours.names or not len(ours.now):
            return None
        if theirs.names != ours.names or not len(theirs.now):
            theirs = ours
        baseline = self._following(theirs, backwards=theirs is ours)[0]
        excess = self._following(ours)[0] - baseline * len(ours.now) / len(theirs.now)
        present = self._units.pool(1.0 * ((ours.first != NONE) | (theirs.first != NONE)).T).T > 0
        held = present.any(axis=-1)
        if held.sum() < FEWEST_REPS:
            return None
        seat = int(permutation.standout(self._units.pool(excess).T[held], present[held]))
        return None if seat == NONE else ours.names[seat]
