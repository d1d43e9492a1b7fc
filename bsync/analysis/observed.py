"""A recorded run, ready to be asked questions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bsync.analysis import intervals
from bsync.analysis.divergence import DISTANCES
from bsync.analysis.estimates import NOT_MEASURED, Estimate
from bsync.analysis.gate import Gate
from bsync.analysis.measures import anchor_of, pairwise, shift
from bsync.analysis.panel import KEYS, Block, Panel, probe_estimates
from bsync.analysis.pressure import pressure_curve, pressure_rise
from bsync.analysis.recording import Recording
from bsync.analysis.source import SourceStatistics, source_statistics
from bsync.analysis.votes import CONTROL_FAILS, Votes
from bsync.errors import BsyncError, suggestion
from bsync.experiment.arms import SHARED, AnchorRule, arm_named
from bsync.experiment.kinds import CHOICE, DISTRIBUTION, SENTENCE, repeats
from bsync.experiment.protocol import Exchange

Measure = str | Callable[["Observed"], Any]
Measures = Iterable[str] | Mapping[str, Measure]


def _is_on_the_sum(exchange: Exchange) -> bool:
    reply = exchange.answer
    return reply is not None and not exchange.failed and not reply.is_off_the_sum


def _copied(exchange: Exchange) -> float:
    reply, shown = exchange.answer, exchange.shown
    if reply and reply.vector and shown.peers and shown.kind is DISTRIBUTION:
        return float(repeats(reply.vector, shown.peers))
    return np.nan


class Observed(Panel):
    """If the model cannot do the task, the frame is blank and every estimate is "not measured"."""

    def __init__(
        self,
        recording: Recording,
        measured: bool = True,
        divergence: str = "jsd",
        vectors: np.ndarray | None = None,
    ) -> None:
        self.recording, self.measured = recording, measured
        self.experiment, self.frame = recording.experiment, recording.frame
        if vectors is None:
            compared, divergence = self._compared(), self.experiment.kind.distance or divergence
            frame = self.frame[[*KEYS, "w"]].join(compared)
        else:
            compared = pd.DataFrame(vectors)
            frame = self.frame = self.frame[[*KEYS, "w"]].join(compared)
        super().__init__(
            frame,
            self.experiment.messages,
            divergence,
            clusters=self.clusters,
            categories=list(compared.columns),
            hears=self.experiment.group.hears if self.experiment.network != "complete" else None,
            labels=vectors is None and self.experiment.kind is CHOICE,
        )

    def _compared(self) -> pd.DataFrame:
        """Choices are compared by vote: seats that share a prompt have equal probabilities."""
        if self.experiment.kind is SENTENCE:
            return pd.DataFrame(self.recording.embeddings())
        if self.experiment.kind is CHOICE:
            vote = self.frame["vote"]
            one_hot = pd.DataFrame({c: (vote == c) * 1.0 for c in self.recording.categories})
            return one_hot[vote.notna()]
        return self.frame[self.recording.categories]

    @cached_property
    def clusters(self) -> pd.Series | None:
        """Each repetition's independent unit, if the run has questions."""
        asked = self.experiment.questions[: self.recording.run.reps]
        return pd.Series([question.cluster for question in asked]) if asked else None

    @cached_property
    def questions(self) -> pd.DataFrame:
        """A row for each repetition: its question, with the other fields that its file gave."""
        asked = self.experiment.questions[: self.recording.run.reps]
        if not asked:
            raise BsyncError("This run has no questions. Give the experiment a file of them.")
        rows = (
            dict(q.fields, question=q.text, choices=q.options, truth=q.answer, cluster=q.cluster)
            for q in asked
        )
        table = pd.DataFrame(rows).rename_axis("rep")
        if self.experiment.stubborn:
            table["stubborn"] = [self.experiment.stubborn_vote(rep) for rep in table.index]
        return table

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The frame with each question's fields, and `right`, the right letter's probability."""
        fields = self.questions.drop(columns=self.frame.columns, errors="ignore")
        frame = self.frame.join(fields, on="rep")
        right = sum(frame[letter] * (frame["truth"] == letter) for letter in self.categories)
        return frame.assign(right=pd.Series(right).where(frame["truth"].notna()))

    def scored_by(self, divergence: str, vectors: np.ndarray | None = None) -> "Observed":
        """The same replies under another distance, or as other vectors, a row for each reply."""
        return Observed(self.recording, self.measured, divergence, vectors)

    def ratio(self, top: np.ndarray, bottom: np.ndarray, zero: str = "the denominator") -> Estimate:
        return super().ratio(top, bottom, zero) if self.measured else NOT_MEASURED

    def mean(self, scores: np.ndarray) -> Estimate:
        # Scores may be in any units, so a contrast of two such means has no usual margin.
        return super().mean(scores).with_usual_margin(None) if self.measured else NOT_MEASURED

    def diversity(self, treatment: str, control: str, rounds: Iterable[int] = ()) -> Estimate:
        ratio = super().diversity(treatment, control, rounds)
        fails = self.labels and control == "self" and self.votes.fails_as_control(control)
        return ratio.unjudged(CONTROL_FAILS) if fails else ratio

    def as_in_source(self, arm: str, baseline: "Observed", **options: Any) -> SourceStatistics:
        """The arm's CAF against a baseline's nosync arm, with the source's statistics."""
        found = source_statistics(self.mean_shift(arm), baseline.mean_shift(SHARED), **options)
        return found if self.measured else found._replace(caf=NOT_MEASURED, label="–")

    def null_against(self, baseline: "Observed", arm: str = "sync") -> Estimate:
        """The CAF that the arm would get against that baseline, if its agents heard nothing."""
        deaf = pd.Series(self.mean_shift(SHARED, arm_named(arm).anchor))
        top, bottom = deaf.align(pd.Series(baseline.mean_shift(SHARED)))
        found = Estimate.of(intervals.ratio(top.to_numpy(), bottom.to_numpy()), null=1)
        return found.unjudged() if self.measured else NOT_MEASURED

    def warnings(self) -> list[str]:
        """What a reader of this run's results should know, as sentences."""
        return [*self.recording.warnings(), *super().warnings()] if self.measured else []

    @cached_property
    def about_replies(self) -> pd.DataFrame:
        """For each row of the frame: who answered about what, and two facts about the reply.

        `on_the_sum` says that the first attempt summed to 1 as written. `copied` says that the
        reply equals the peers' line, and is NaN where there was none.
        """
        task, rows = self.experiment.task, self.recording.rows
        stimuli = [task.stimulus(rep) for rep in range(self.recording.run.reps)]
        names = [stimulus.name if stimulus else "" for stimulus in stimuli]
        return self.frame[KEYS].assign(
            persona=[task.persona(row.slot.rep, row.slot.agent).name for row in rows],
            stimulus=[names[row.slot.rep] for row in rows],
            on_the_sum=list(map(_is_on_the_sum, rows)),
            copied=list(map(_copied, rows)),
        )

    @cached_property
    def gate(self) -> Gate:
        """Whether these agents can do the task, by their own replies with no message."""
        if self.experiment.kind is not DISTRIBUTION or SHARED not in self.arms:
            raise BsyncError("The gate needs a run on distributions that has the nosync arm.")
        silent = self.frame["condition"] == SHARED
        return Gate.of(self.frame.loc[silent, self.categories], self.about_replies[silent])

    def _with_a_message(self, arm: str) -> pd.DataFrame:
        rows = self.about_replies
        return rows[(rows["condition"] == arm) & rows["round"].isin(list(self.schedule))]

    def copied(self, arm: str) -> float:
        """The share of the arm's replies to the peers' numbers that merely repeat them."""
        return float(self._with_a_message(arm)["copied"].mean())

    def off_the_sum(self, arm: str) -> float:
        """The share of the arm's first attempts that did not sum to 1, in rounds with a message."""
        return 1 - float(self._with_a_message(arm)["on_the_sum"].mean())

    @cached_property
    def on_the_sum(self) -> "Observed":
        """The same run, scoring only the replies that summed to 1 as written."""
        return OnTheSum(self)

    @cached_property
    def probe(self) -> dict[str, Estimate]:
        """The probe's weights: `self_weight`, `peer_weight` and, with follow-ups, `carry_over`."""
        return probe_estimates(*self.recording.probe_arrays())

    @cached_property
    def votes(self) -> Votes:
        """The measures of answers. The answer in a distribution is its largest entry."""
        if self.experiment.kind is SENTENCE:
            raise BsyncError("Open text has no votes.")
        frame = self.frame
        if self.experiment.kind is not CHOICE:
            frame = frame[KEYS].assign(vote=self._compared().dropna().idxmax(axis=1))
        options = self.recording.categories if self.recording.has_probabilities else ()
        return Votes(frame, self.clusters, self.experiment.group.hears, options)

    @cached_property
    def pressure(self) -> dict[int, Estimate]:
        """The rival's share, by the number of peers who back it."""
        return pressure_curve(self.recording.rival_shares(), self.clusters)

    @cached_property
    def findings(self) -> dict[str, Estimate]:
        """Each headline estimate that the run's arms support. A gap is peers minus self."""
        arms = set(self.recording.run.arms)
        found: dict[str, Estimate] = {}
        if {"sync", "nosync"} <= arms:
            found |= self.compare("sync", "nosync")._asdict()
            del found["diversity"]
        if {"peers", "self"} <= arms:
            found["diversity"] = self.measure("peers/self")
        if "peers" in arms and self.experiment.questions:
            found |= self.votes.measures("peers")
            found |= {f"{name}_change": e for name, e in self.votes.changes("peers").items()}
            gaps = self.votes.gaps("peers", "self") if "self" in arms else {}
            found |= {f"{name}_gap": gap for name, gap in gaps.items()}
        if "pressure" in arms:
            rise = pressure_rise(self.recording.rival_shares(), self.clusters)
            subject = "how often an agent picks a rival answer"
            found["pressure_rise"] = rise.about("the peers' backing", subject)
        probed = self.probe if "probe" in arms else {}
        return found | {name: replace(weight, topic=name) for name, weight in probed.items()}

    def measure(self, which: Measure) -> Any:
        """A finding by name, the diversity of two arms such as "sync/self", or a function."""
        if callable(which):
            return which(self)
        if "/" in which:
            treatment, _, control = which.partition("/")
            return replace(self.diversity(treatment, control), topic=which)
        if which not in self.findings:
            hint = suggestion(which, self.findings)
            raise BsyncError(f"This run has no measure '{which}'. {hint}")
        return self.findings[which]


class OnTheSum(Observed):
    """Single replies are left out, and not whole agents. Messages stay as they were shown."""

    def __init__(self, run: Observed) -> None:
        super().__init__(run.recording, run.measured)
        self.distance = run.distance
        # 1 or 0 for each reply, in blocks of the same shape as those of the replies.
        marks = run.about_replies["on_the_sum"].where(self.frame[self.categories[0]].notna())
        frame = self.frame[KEYS].assign(mark=marks.astype(float))
        self._marks = Panel(frame, self.schedule, categories=["mark"]).blocks

    def _kept(self, arm: str, block: Block) -> np.ndarray:
        (marks,) = (other.x for other in self._marks[arm] if other.reps[0] == block.reps[0])
        return np.where(marks == 1, block.x, np.nan)

    def pairwise(self, arm: str, divergence: str | None = None) -> np.ndarray:
        distance = DISTANCES[divergence] if divergence else self.distance
        return self.score(arm, lambda block: pairwise(self._kept(arm, block), distance))

    def shift(self, arm: str, rule: AnchorRule | None = None) -> np.ndarray:
        how = self.schedule, rule or anchor_of(arm), self.distance
        return self.score(arm, lambda b: shift(b.x, b.w, *how, b.hears, self._kept(arm, b)))

    def apart(self, arm: str, rounds: Iterable[int] = ()) -> np.ndarray:
        return _over_those_left(self.pairwise(arm), list(rounds) or self.schedule)

    def mean_shift(self, arm: str, rule: AnchorRule | None = None) -> np.ndarray:
        return _over_those_left(self.shift(arm, rule), range(2, self.rounds + 1))


def _over_those_left(scores: np.ndarray, rounds: Iterable[int]) -> np.ndarray:
    """A round with too few replies left costs its repetition that round alone."""
    return pd.DataFrame(scores[:, [round - 1 for round in rounds]]).mean(axis=1).to_numpy()


def labelled(measures: Measures) -> Mapping[str, Measure]:
    """The measures by label. A bare name is its own label."""
    return measures if isinstance(measures, Mapping) else {name: name for name in measures}


def estimates(runs: Mapping[Any, Observed], measures: Measures = ()) -> pd.DataFrame:
    """A row for each run and measure, by default all its findings. A mapping gives labels."""
    rows = []
    for key, run in runs.items():
        place = key._asdict() if getattr(key, "_fields", ()) else {"run": key}
        for label, which in labelled(measures or list(run.findings)).items():
            rows.append({**place, "measure": label, **run.measure(which).to_dict()})
    return pd.DataFrame(rows)
