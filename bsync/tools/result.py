"""What `measure` and `analyse` return: estimates, counts and a verdict in plain words."""

import json
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bsync.analysis import endings
from bsync.analysis.estimates import Estimate
from bsync.analysis.notes import Note, Place
from bsync.analysis.panel import Panel
from bsync.analysis.pressure import follows_peers, pressure_curve
from bsync.analysis.votes import Votes
from bsync.errors import BsyncError
from bsync.experiment.arms import SHARED
from bsync.publishing import answer_wording, escaping, wording
from bsync.tools.flips import Ballots

SENTENCES_ON_TOP = 3
BEATS_VOTING = "Did talk beat voting at once?"
PROBABILITIES = "And the probabilities?"
NOT_IN_JSON = ("frame", "ballots", "is_forecast")
HEADLINE = ("peers/self", "diversity")
RATIO_GROUPS = ("convergence", "first_round")
ESTIMATE_GROUPS = ("comparisons", "convergence", "first_round", "probe", "accuracy", "by_round")
ANSWER_GROUPS = (
    *("answers", "answer_gaps", "followed", "followed_by_model"),
    *("pressure", "pressure_rise", "pressure_rise_by_model"),
    *("answer_changes", "control_check", "expected"),
)


def _plain(node: Any) -> Any:
    """A field as JSON holds it."""
    if isinstance(node, Estimate):
        return node.to_dict()
    if isinstance(node, Note):
        return asdict(node)
    if isinstance(node, dict):
        return {name: _plain(child) for name, child in node.items()}
    if isinstance(node, list):
        return [_plain(child) for child in node]
    return node


def _estimates(node: Any, null: float) -> Any:
    """A field of estimates, back from JSON. `null` is their value with no effect."""
    if node is None:
        return None
    if isinstance(node, list):
        return [_estimates(child, null) for child in node]
    if isinstance(node.get("n"), int):
        return Estimate(**node, null=null)
    return {name: _estimates(child, null) for name, child in node.items()}


def _remarks(fields: dict[str, Any]) -> list[Note]:
    """Taken out of the JSON's fields. Where it has only texts, each warning is of the verdict."""
    warnings, notes = fields.pop("warnings"), fields.pop("notes")
    if "remarks" in fields:
        return [Note(**remark) for remark in fields.pop("remarks")]
    return [Note(text) for text in warnings] + [Note(text, "notes") for text in notes]


def _doubted(found: dict[str, Estimate], why: str) -> dict[str, Estimate]:
    """The estimates without their verdicts, if there is a reason."""
    if not why:
        return found
    return {measure: estimate.unjudged(why) for measure, estimate in found.items()}


def _answers(votes: Votes, arms: list[str], causal: bool, uneven: bool) -> dict[str, Any]:
    """The fields `answers`, `answer_gaps` and `answer_changes`."""
    against_changes = endings.UNEVEN if uneven else ""
    against_gaps = against_changes if causal else answer_wording.NOT_COMPARABLE
    gaps = {}
    if len(arms) == 2:
        gaps["/".join(arms)] = _doubted(votes.gaps(*arms), against_gaps)
    return {
        "answers": {arm: votes.measures(arm) for arm in arms},
        "answer_gaps": gaps,
        "answer_changes": {arm: _doubted(votes.changes(arm), against_changes) for arm in arms},
    }


def as_of(shared: int | None, sentences: list[str]) -> list[str]:
    """Sentences that name the round which the groups share, if they were judged at one."""
    if not shared:
        return sentences
    return [wording.within(f"By round {shared}", sentence) for sentence in sentences]


def _wrapped(paragraphs: list[str]) -> str:
    return "\n".join(textwrap.fill(text, 100, subsequent_indent="  ") for text in paragraphs)


def _aligned(table: pd.DataFrame) -> str:
    rows = [list(table.columns), *table.astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@dataclass(repr=False)
class Result:
    """What a run or a log shows. Print it for the verdict and the tables.

    Attributes:
        provenance: "recorded", "simulated" or "imported".
        verdict: The findings as sentences, with the headline first.
        remarks: The `warnings` and `notes`, each with its place in a report.
        first_round: The arms' ratio of diversity before any message.
        accuracy: Each arm's scores against the truth.
        by_round: Each arm's mean distance between agents.
        reading: How a log was read.
        answers: This and the fields down to `expected` are defined in docs/answers.md.
        in_short: The questions that open a report, with their answers.
        ballots: The votes that a report draws on.
        is_forecast: Whether each answer is one probability, of a yes.
    """

    subject: str
    provenance: str
    verdict: list[str]
    remarks: list[Note] = field(default_factory=list)
    comparisons: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    convergence: dict[str, Estimate] = field(default_factory=dict)
    first_round: dict[str, Estimate] = field(default_factory=dict)
    probe: dict[str, Estimate] = field(default_factory=dict)
    accuracy: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    by_round: dict[str, list[Estimate]] = field(default_factory=dict)
    message_rounds: list[int] = field(default_factory=list)
    divergence: str = "jsd"
    arms: dict[str, dict[str, int]] = field(default_factory=dict)
    calls_per_rep: dict[str, int] = field(default_factory=dict)
    example: str | None = None
    frame: pd.DataFrame | None = None
    reading: list[str] = field(default_factory=list)
    answers: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    answer_gaps: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    followed: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    followed_by_model: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    leader: dict[str, str | None] = field(default_factory=dict)
    pressure: dict[str, Estimate] = field(default_factory=dict)
    pressure_rise: Estimate | None = None
    follows_peers: bool | None = None
    pressure_rise_by_model: dict[str, Estimate] = field(default_factory=dict)
    answer_changes: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    control_check: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    expected: dict[str, dict[str, dict[str, Estimate]]] | None = None
    in_short: dict[str, list[str]] = field(default_factory=dict)
    ballots: Ballots | None = None
    is_forecast: bool = False

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the verdict or a measure."""
        return [remark.text for remark in self.remarks if remark.place != "notes"]

    @property
    def notes(self) -> list[str]:
        """How the run was made, and how to read its measures."""
        return [remark.text for remark in self.notes_at("notes")]

    @property
    def votes(self) -> pd.DataFrame | None:
        """A row for each arm, group, round and agent, if the answers are votes."""
        return self.ballots.votes if self.ballots else None

    @property
    def flips(self) -> pd.DataFrame | None:
        """The table that is written as flips.csv, if there are votes and right answers."""
        return self.ballots.flips if self.ballots and self.ballots.has_truth else None

    def warn(self, text: str, place: Place = "verdict") -> None:
        """Add a warning, to be shown at that place."""
        self.remarks.append(Note(text, place))

    def note(self, *texts: str) -> None:
        """Add notes."""
        self.remarks += [Note(text, "notes") for text in texts]

    def notes_at(self, place: Place) -> list[Note]:
        """The remarks that belong at that place."""
        return [remark for remark in self.remarks if remark.place == place]

    def add_rounds(self, panel: Panel, arms: list[str]) -> None:
        """Add what any dialogue shows of each arm by itself, whoever collected it."""
        self.convergence = {arm: panel.convergence(arm) for arm in arms}
        self.by_round = {arm: panel.by_round(panel.pairwise(arm)) for arm in arms}
        self.message_rounds = list(panel.schedule)
        self.remarks += panel.cautions()

    def add_answers(
        self, votes: Votes, treatment: str, control: str | None = None, causal: bool = True
    ) -> list[str]:
        """Add the measures of answers, and return what they show, for the verdict.

        Unless `causal`, the arms differ in more than talk, and each is read against its own start.
        Groups that end in different rounds are judged at one that they share.
        """
        arms = [treatment, control] if control else [treatment]
        shared = votes.shared_round(*arms)
        drawn = _answers(votes, arms, causal, uneven=bool(shared))
        self.answers, self.answer_gaps = drawn["answers"], drawn["answer_gaps"]
        self.answer_changes = drawn["answer_changes"]
        if votes.expected.is_expected:
            self.expected = _answers(votes.expected, arms, causal, uneven=bool(shared))
            self.expected["fresh_vote"] = {treatment: votes.against_fresh(treatment)}
        for arm in arms:
            self.followed[arm] = votes.followed(arm)
            self.followed_by_model[arm] = votes.followed_by_model(arm)
        if control and control != SHARED:
            self.control_check[control] = votes.repeats(control)
        if control and causal and votes.fails_as_control(control):
            self.warn(answer_wording.control_fails(self.control_check[control]))
            causal = False
        if shared:
            return self._judge_at(shared, votes, treatment, control, causal)
        baseline = control if causal else None
        self.leader = {treatment: votes.leader(treatment, baseline)}
        if control:
            self.leader[control] = votes.leader(control, None)
        leader = self.leader[treatment]
        led = answer_wording.following(
            self.followed, self.followed_by_model, leader, treatment, baseline, votes.is_star
        )
        return self._of_answers(treatment, baseline, led) + led

    def _judge_at(
        self, shared: int, votes: Votes, treatment: str, control: str | None, causal: bool
    ) -> list[str]:
        """What the answers show up to the round that the groups share."""
        fair = type(self)(self.subject, self.provenance, [])
        said = fair.add_answers(votes.until(shared), treatment, control, causal)
        self.leader |= fair.leader
        if fair.remarks:  # Missing replies moved the round further back.
            self.remarks += fair.remarks
            self.in_short = fair.in_short
            return said
        self.warn(endings.WARNING.format(shared))
        self.in_short = {asked: as_of(shared, reply) for asked, reply in fair.in_short.items()}
        return as_of(shared, said)

    @property
    def judged(self) -> dict[str, Any]:
        """The measures of answers behind the sentences: expected values, where there are any."""
        return self.expected or vars(self)

    def _of_answers(self, treatment: str, control: str | None, led: list[str]) -> list[str]:
        answers, changes = self.judged["answers"], self.judged["answer_changes"]
        if control:
            gaps = self.judged["answer_gaps"][f"{treatment}/{control}"]
            said = answer_wording.against_control(
                answers, gaps, changes[treatment], treatment, control
            )
        else:
            said = answer_wording.against_start(answers, changes)
        fresh = self.judged.get("fresh_vote", {}).get(treatment)
        beats = ["That cannot be judged without the right answers."]
        change = changes[treatment].get("vote")
        if change:
            arm = treatment if len(answers) > 1 and treatment != "peers" else ""
            beats = [answer_wording.against_voting(answers[treatment], change, arm, bool(control))]
        compared = said[1:2] if control else []
        if fresh and fresh["gap"].estimate is not None:
            beats.append(answer_wording.against_fresh(fresh))
            said.insert(2, beats[-1])
        self.in_short = {
            BEATS_VOTING: beats,
            "Who leads?": led[:1] or [answer_wording.NO_LEADER],
            "And against the control?": compared,
            "Do different answers survive?": said[:1],
        }
        return said

    def add_pressure(self, share: pd.DataFrame, rise: Estimate, clusters: pd.Series | None) -> None:
        """Add the pressure test: the rival's `share` by question and backers, and its `rise`."""
        self.pressure = {str(m): e for m, e in pressure_curve(share, clusters).items()}
        self.pressure_rise, self.follows_peers = rise, follows_peers(rise)

    def to_dict(self) -> dict[str, Any]:
        """The result as result.json holds it."""
        fields = {"subject": self.subject, "provenance": self.provenance, "verdict": self.verdict}
        fields |= {"notes": self.notes, "warnings": self.warnings}
        fields |= {name: value for name, value in vars(self).items() if name not in NOT_IN_JSON}
        totals = {}
        for count in ("valid", "missing"):
            totals[count] = sum(arm[count] for arm in self.arms.values())
        return _plain(fields | {"replies": totals})

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """A result from its result.json, without the frame or the votes."""
        try:
            fields = json.loads(Path(path).read_bytes())
            del fields["replies"]
            for name in (*ESTIMATE_GROUPS, *(fields.keys() & ANSWER_GROUPS)):
                is_ratio = name in ("comparisons", *RATIO_GROUPS)
                fields[name] = _estimates(fields[name], null=1 if is_ratio else 0)
            remarks = _remarks(fields)
            return cls(**fields, remarks=remarks)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BsyncError(f"{path} is not a result that bsync wrote: {error}") from None

    def pilots(self) -> dict[str, Estimate]:
        """The estimates from which a larger run is planned."""
        pilots = {}
        for name, measures in self.comparisons.items():
            pilots[f"diversity of {name}"] = measures["diversity"]
        if "peer_weight" in self.probe:
            pilots["peer_weight"] = self.probe["peer_weight"]
        return pilots

    def plan(self, precision: float | None = None) -> dict[str, dict[str, int | None]]:
        """Repetitions and calls at which each headline interval would be ± `precision`.

        The calls for `peer_weight` are those of the probe alone.
        """
        if precision is not None and not 1e-4 <= precision <= 1:
            raise BsyncError("The precision is a half-width between 0.0001 and 1, such as 0.05.")
        plans = {}
        for name, pilot in self.pilots().items():
            reps = pilot.needed(precision)
            each = self.calls_per_rep.get("probe" if name == "peer_weight" else "all")
            plans[name] = {"reps": reps, "calls": reps * each if reps and each else None}
        return plans

    def estimates(self) -> list[tuple[str, str, Estimate]]:
        """Each estimate beside those of the answers, after its measure and what it is of."""
        rows = []
        for arms, measures in self.comparisons.items():
            rows += [(measure, arms, estimate) for measure, estimate in measures.items()]
        rows += [(measure, "probe", estimate) for measure, estimate in self.probe.items()]
        rows += [("convergence", arm, estimate) for arm, estimate in self.convergence.items()]
        rows += [("first_round", arms, estimate) for arms, estimate in self.first_round.items()]
        for arm, measures in self.accuracy.items():
            rows += [(measure, arm, estimate) for measure, estimate in measures.items()]
        return rows

    def is_unadjusted(self, measure: str, of: str, estimate: Estimate) -> bool:
        """Whether one of the `estimates` has a verdict, though another is the headline."""
        if HEADLINE[0] not in self.comparisons or not estimate.verdict:
            return False
        return (of, measure) != HEADLINE and measure != "peer_weight"

    def table(self) -> pd.DataFrame:
        """The `estimates` as text, each with its N and its verdict."""
        rows = []
        for measure, of, estimate in self.estimates():
            verdict, remarks = estimate.verdict or "", []
            if self.is_unadjusted(measure, of, estimate):
                remarks.append("unadjusted")
            if estimate.note:
                remarks.append(estimate.note)
            if remarks:
                verdict = f"{verdict} ({'; '.join(remarks)})"
            rows.append((measure, of, str(estimate), estimate.n, verdict))
        return pd.DataFrame(
            rows, columns=["measure", "of", "estimate [95% interval]", "N", "verdict"]
        )

    def tables_of_answers(self) -> list[pd.DataFrame]:
        """As text: any expected values, the answers as they were given, and any pressure test."""
        tables, kind = [], ""
        if self.expected:
            answers, gaps = self.expected["answers"], self.expected["answer_gaps"]
            tables.append(answer_wording.table(answers, gaps, ", expected"))
            kind = ", as drawn"
        tables.append(answer_wording.table(self.answers, self.answer_gaps, kind))
        tables.append(answer_wording.pressure_table(self.pressure))
        return [table for table in tables if len(table)]

    def counts(self) -> pd.DataFrame:
        """For each arm, its counts of replies, agents and groups, as text."""
        cells = pd.DataFrame(list(self.arms.values())).astype("Int64").astype("string").fillna("")
        cells.insert(0, "arm", list(self.arms))
        return cells.rename(columns=lambda name: name.replace("_", " "))

    @property
    def title(self) -> str:
        """The model or the log, and where its data come from."""
        return f"{self.subject} ({self.provenance})"

    def setting(self) -> str:
        """What was done, for a reader who sees only the verdict."""
        sentences = []
        if self.provenance == "simulated":
            sentences.append(wording.SIMULATED)
        if self.pressure:
            sentences.append(wording.ON_QUESTIONS)
        if self.probe:
            sentences.append(wording.ON_DISTRIBUTIONS)
        if self.expected:
            sentences.append(wording.EXPECTED)
        return " ".join([*sentences, "Ranges are 95% intervals."])

    def of_treatment(self, sentence: str) -> str:
        """A sentence that begins in lower case, with the treatment named if there is a control."""
        arms = list(self.answers)
        if len(arms) < 2:
            return sentence[0].upper() + sentence[1:]
        if arms[0] == "peers":
            return f"With talk, {sentence}"
        return f"In {arms[0]}, {sentence}"

    def opening(self) -> list[tuple[str, str]]:
        """The first paragraphs, each with its question or none. Each model's line is among them."""
        asked, answered = [], set()
        for question, answer in self.in_short.items():
            if answer:
                asked.append((question, " ".join(answer)))
                answered.update(answer)
        if not asked:
            return [("", sentence) for sentence in self.verdict[:SENTENCES_ON_TOP]]
        before = []
        for sentence in self.verdict:
            if sentence in answered:
                break
            before.append(("", sentence))
        return before + asked

    def further(self) -> list[str]:
        """The rest of the verdict."""
        opening = " ".join(answer for _, answer in self.opening())
        return [sentence for sentence in self.verdict if sentence not in opening]

    def small_print(self) -> list[str]:
        """The warnings that concern one measure and not the verdict, and then the notes."""
        minor = self.notes_at("distances") + self.notes_at("scores")
        return [f"Warning: {warning.text}" for warning in minor] + self.notes

    def advice(self) -> str:
        """What to do next."""
        herds = self.follows_peers or any(map(follows_peers, self.pressure_rise_by_model.values()))
        for gaps in self.judged["answer_gaps"].values():
            if "distinct_last" in gaps and gaps["distinct_last"].verdict == "lower":
                herds = True
        if herds:
            return wording.ADVICE["herds"]
        if self.provenance == "imported":
            return wording.ADVICE["log"]
        return wording.ADVICE["unsettled" if self.follows_peers is None else "independent"]

    def __str__(self) -> str:
        warnings = [f"Warning: {warning.text}" for warning in self.notes_at("verdict")]
        top = [f"{question} {answer}".strip() for question, answer in self.opening()]
        tables = [*self.tables_of_answers(), self.table(), self.counts()]
        parts = [
            _wrapped([self.title, self.setting()]),
            _wrapped(self.reading + warnings),
            _wrapped([*top, self.advice()]),
            _wrapped(self.further()),
            *[_aligned(table) for table in tables if len(table)],
            _wrapped(self.small_print()),
        ]
        return escaping.terminal("\n\n".join(filter(None, parts)))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from bsync.tools.page.template import render  # Only a notebook need import Jinja for this.

        return render(result=self, parts=None)
