"""A tidy frame, converted once to arrays, and the estimates that it supports."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # It loads scipy.stats on first use, which most runs never reach.

from bsync.analysis import intervals, measures, permutation
from bsync.analysis.divergence import DISTANCES
from bsync.analysis.estimates import Estimate, contrast
from bsync.analysis.intervals import ZERO
from bsync.analysis.measures import Dialogue, anchor_of, over
from bsync.analysis.notes import Note
from bsync.analysis.probe import regress
from bsync.analysis.votes import Units
from bsync.errors import BsyncError, suggestion
from bsync.experiment.arms import AnchorRule
from bsync.experiment.schedules import Schedule

GROUP = ["condition", "rep"]
KEYS = [*GROUP, "round", "agent"]
LOSS_TO_WARN_OF = 0.10
LOSS_GAP_TO_WARN_OF = 0.05


class Block(NamedTuple):
    """The repetitions of an arm that kept the same number of agents."""

    reps: np.ndarray
    x: np.ndarray
    w: np.ndarray
    hears: np.ndarray | None = None


class Comparison(NamedTuple):
    """A treatment over its control, by each measure of docs/method.md."""

    caf: Estimate
    caf_null: Estimate
    caf_matched: Estimate
    diversity: Estimate


def _categories(frame: pd.DataFrame) -> list[Any]:
    """The columns beside the keys, provided that they are one distribution."""
    names = [name for name in frame.columns if name not in (*KEYS, "w")]
    totals = frame[names].apply(pd.to_numeric, errors="coerce").dropna().sum(axis=1)
    if not len(totals) or not np.allclose(totals, 1, atol=1e-3):
        raise BsyncError(
            f"The columns {', '.join(map(str, names))} do not sum to 1 in each row. "
            "Name those that hold the answer, with categories=[…]."
        )
    return names


class Panel(Dialogue):
    """Rounds count from 1, and a blank row is a reply that is missing or was not asked for.

    `w`, where the frame has it, is the weight of the message shown in that row's round.
    `clusters` maps each repetition to the independent unit that it belongs to, and `hears`
    each seat to those that it hears, if not all. With `labels`, answers are one-hot, and a
    verdict must also pass a permutation test. None leaves it to the answers to show that.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        schedule: Schedule,
        divergence: str = "jsd",
        self_weight: float = 0.6,
        clusters: pd.Series | None = None,
        categories: Sequence[Any] | None = None,
        hears: Mapping[int, Sequence[int]] | None = None,
        labels: bool | None = False,
    ) -> None:
        if divergence not in DISTANCES:
            hint = suggestion(divergence, DISTANCES)
            raise BsyncError(f"There is no divergence '{divergence}'. {hint}")
        self.distance = DISTANCES[divergence]
        self.categories = _categories(frame) if categories is None else list(categories)
        self.hears = hears
        last_rounds = frame.groupby(GROUP, observed=True)["round"].max()
        self.rounds, self.longest = min(last_rounds, default=0), max(last_rounds, default=0)
        self.ended_early = int((last_rounds < self.longest).sum())
        self.schedule = {t: source for t, source in schedule.items() if t <= self.rounds}
        rep_codes, self.reps = pd.factorize(frame["rep"], sort=True)
        units = Units(self.reps, clusters)
        self.units, self._by_unit = units.labels, units.means
        used = frame.assign(rep=rep_codes, w=frame.get("w", np.nan))
        used = used[used["round"] <= self.rounds].fillna({"w": self_weight})
        self.blocks: dict[str, list[Block]] = {}
        self._counts: dict[str, dict[str, int]] = {}
        for arm, rows in used.groupby("condition", sort=False, observed=True):
            self._add_arm(str(arm), rows)
        self._scores: dict[tuple[Any, ...], np.ndarray] = {}
        self.labels = self._are_like_labels(frame) if labels is None else labels

    def _are_like_labels(self, frame: pd.DataFrame) -> bool:
        """Probabilities on which most of the first arm's groups are unanimous need equal care."""
        vectors, distances = frame[self.categories].to_numpy(), self.pairwise(self.arms[0])
        is_one_hot = not ((vectors > 0) & (vectors < 1)).any()
        return is_one_hot or (distances < ZERO).sum() > (distances >= ZERO).sum()

    def _add_arm(self, arm: str, rows: pd.DataFrame) -> None:
        """Keep the agents who answered in every round, in a block for each size of group."""
        members = rows.groupby(["rep", "agent"], sort=True, observed=True).ngroup().to_numpy()
        values = rows[self.categories].to_numpy(float)
        answered = np.bincount(members, ~np.isnan(values).any(axis=1))
        rep_of = np.zeros(len(answered), int)
        rep_of[members] = rows["rep"]
        complete = answered == self.rounds
        sizes = np.bincount(rep_of[complete], minlength=len(self.reps))
        size_of = np.where(complete, sizes[rep_of], 0)

        order = np.lexsort((rows["round"], members))
        values, weights = values[order], rows["w"].to_numpy(float)[order]
        row_sizes = size_of[members[order]]
        self.blocks[arm] = []
        for size in np.unique(sizes[sizes >= 2]):
            chosen, shape = row_sizes == size, (-1, size, self.rounds)
            x = values[chosen].reshape(*shape, len(self.categories)).swapaxes(1, 2)
            w = weights[chosen].reshape(shape).swapaxes(1, 2)
            hears = None
            if self.hears:
                seats = rows["agent"].to_numpy()[order][chosen].reshape(shape)[..., 0]
                linked = np.array([np.isin(list(self.hears), row) for row in self.hears.values()])
                hears = linked[seats[:, :, None], seats[:, None, :]]
            self.blocks[arm].append(Block(np.flatnonzero(sizes == size), x, w, hears))
        self._counts[arm] = {
            "repetitions": rows["rep"].nunique(),
            "repetitions_kept": int((sizes >= 2).sum()),
            "agents": len(answered),
            "agents_kept": int((size_of >= 2).sum()),
        }

    @property
    def arms(self) -> list[str]:
        """The arms, in the frame's order."""
        return list(self.blocks)

    def counts(self) -> pd.DataFrame:
        """By arm, its repetitions and agents, and how many of each can be scored."""
        return pd.DataFrame.from_dict(self._counts, orient="index")

    def loses_unequally(self, treatment: str, control: str) -> bool:
        """Whether missing replies cost one arm clearly more of its agents than the other."""
        counts = self.counts().loc[[treatment, control]]
        agents, kept = counts["agents"].to_numpy(), counts["agents_kept"].to_numpy()
        is_large = np.ptp(kept / agents) > LOSS_GAP_TO_WARN_OF
        return bool(is_large and scipy.stats.fisher_exact([kept, agents - kept]).pvalue < 0.05)

    def cautions(self) -> list[Note]:
        """The warnings of agents that are left out, and of rounds that are."""
        if not self.arms:
            return []
        counts = self.counts()
        lost = 1 - counts["agents_kept"] / counts["agents"]
        found = []
        for arm, share in lost.items():
            if share > LOSS_TO_WARN_OF + 1e-9:
                text = f"In {arm}, {share:.0%} of agents are left out because replies are missing."
                found.append(Note(text))
        if lost.max() - lost.min() > LOSS_GAP_TO_WARN_OF:
            text = (
                f"The arms lose agents at different rates ({lost.min():.0%} in {lost.idxmin()}, "
                f"{lost.max():.0%} in {lost.idxmax()}), which can bias a comparison."
            )
            found.append(Note(text))
        if self.ended_early:
            text = (
                f"{self.ended_early:,} of the groups ended early, so only the rounds that every "
                f"group has are used: the first {self.rounds} of {self.longest}."
            )
            found.append(Note(text, "distances"))
        return found

    def warnings(self) -> list[str]:
        """The `cautions`, as plain texts."""
        return [caution.text for caution in self.cautions()]

    def score(self, arm: str, scorer: Callable[[Block], np.ndarray]) -> np.ndarray:
        """Apply a scorer to an arm, giving [rep, round] with NaN for repetitions that it lacks."""
        if arm not in self.blocks:
            hint = suggestion(arm, self.blocks) if self.blocks else "The run has no dialogue."
            raise BsyncError(f"There is no arm '{arm}'. {hint}")
        scores = np.full((len(self.reps), self.rounds), np.nan)
        for block in self.blocks[arm]:
            scores[block.reps] = scorer(block)
        return scores

    def _once(self, arm: str, key: object, scorer: Callable[[Block], np.ndarray]) -> np.ndarray:
        if (arm, key) not in self._scores:
            self._scores[arm, key] = self.score(arm, scorer)
        return self._scores[arm, key]

    def pairwise(self, arm: str, divergence: str | None = None) -> np.ndarray:
        """The mean distance between two agents, as [rep, round]."""
        distance = DISTANCES[divergence] if divergence else self.distance
        return self._once(arm, distance, lambda b: measures.pairwise(b.x, distance))

    def shift(self, arm: str, rule: AnchorRule | None = None) -> np.ndarray:
        """How far answers move, as [rep, round], by the arm's own rule or the one given."""
        rule = rule or anchor_of(arm)
        shift = partial(measures.shift, schedule=self.schedule, rule=rule, distance=self.distance)
        return self._once(arm, rule, lambda b: shift(b.x, b.w, hears=b.hears))

    def apart(self, arm: str, rounds: Iterable[int] = ()) -> np.ndarray:
        """Each repetition's `pairwise` over those rounds, by default the ones with a message."""
        return over(self.pairwise(arm), list(rounds) or self.schedule)

    def ratio(self, top: np.ndarray, bottom: np.ndarray, zero: str = "the denominator") -> Estimate:
        """The ratio of two per-repetition scores."""
        (top, top_counts), (bottom, bottom_counts) = self._by_unit(top), self._by_unit(bottom)
        interval = intervals.ratio(top, bottom, (top_counts, bottom_counts))
        return Estimate.of(interval, 1, self.units, f"{zero} is zero")

    def _tested(self, ratio: Estimate, top: np.ndarray, bottom: np.ndarray) -> Estimate:
        if self.labels:
            return permutation.tested(ratio, self._by_unit(top)[0], self._by_unit(bottom)[0])
        return ratio

    def mean(self, scores: np.ndarray) -> Estimate:
        """The mean of a per-repetition score."""
        return Estimate.of(intervals.mean(*self._by_unit(scores)), 0, self.units).unjudged()

    def by_round(self, scores: np.ndarray) -> list[Estimate]:
        """The mean of a distance in each round, with an interval that stays above zero."""
        return [self.ratio(column, column * 0 + 1).unjudged() for column in scores.T]

    def diversity(self, treatment: str, control: str, rounds: Iterable[int] = ()) -> Estimate:
        """One arm's distance between agents over another's, by default in the message rounds."""
        rounds = list(rounds)
        top, bottom = self.apart(treatment, rounds), self.apart(control, rounds)
        ratio = self.ratio(top, bottom, f"the distance between agents in {control}")
        return self._tested(ratio, top, bottom)

    def compare(self, treatment: str, control: str) -> Comparison:
        """The CAF measures and the diversity of one arm over another."""
        caf = self.fraction("caf", treatment, control)
        null = self.fraction("caf_null", treatment, control)
        matched = self.fraction("caf_matched", treatment, control)
        zero = f"the shift in {control}"
        return Comparison(
            caf=self.ratio(caf[0], caf[1], zero).unjudged(),
            caf_null=self.ratio(null[0], null[1], zero).unjudged(),
            caf_matched=self._tested(self.ratio(matched[0], matched[1], zero), *matched),
            diversity=self.diversity(treatment, control),
        )

    def convergence(self, arm: str, control: str | None = None) -> Estimate:
        """The last round's distance between agents over the first's, and that over a control's."""
        first, last = self.pairwise(arm)[:, [0, -1]].T
        if control:
            began, ended = self.pairwise(control)[:, [0, -1]].T
            ratio = contrast(self.convergence(arm), self.convergence(control))
            return self._tested(ratio, last - first, ended - began)
        ratio = self.ratio(last, first, "the first round's distance between agents")
        return self._tested(ratio, last, first)


def probe_estimates(
    own: np.ndarray, neighbor: np.ndarray, reply: np.ndarray, followup: np.ndarray | None = None
) -> dict[str, Estimate]:
    """The probe's weights, from arrays of [rep, agent, call, category]."""
    found = dict(zip(("self_weight", "peer_weight"), regress(own, neighbor, reply), strict=True))
    if followup is not None:
        found["carry_over"] = regress(own, neighbor, followup)[1]
    singular = "the regression is singular"
    return {name: Estimate.of(interval, 0, None, singular) for name, interval in found.items()}
