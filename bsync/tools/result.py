"""What `measure` and `analyse` return: estimates, counts and a verdict in plain words."""

import html
import json
import textwrap
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Self

import pandas as pd

from bsync.analysis import endings
from bsync.analysis.estimates import Estimate
from bsync.analysis.panel import KEYS, Panel
from bsync.analysis.pressure import follows_peers, pressure_curve
from bsync.analysis.votes import Votes
from bsync.errors import BsyncError
from bsync.experiment.arms import SHARED
from bsync.publishing import answer_wording, escaping, wording

SENTENCES_ON_TOP = 3
LETTERS = tuple(ascii_uppercase)
MINOR_WARNINGS = ("the log loss depends on its floor", "so only the rounds that every group has")
"""They concern scores and distances, and so stand beside those."""
HEADLINE = ("peers/self", "diversity")
RATIO_GROUPS = ("convergence", "first_round")
ESTIMATE_GROUPS = ("comparisons", "convergence", "first_round", "probe", "accuracy", "by_round")
ANSWER_GROUPS = (
    *("answers", "answer_gaps", "followed", "followed_by_model"),
    *("pressure", "pressure_rise", "pressure_rise_by_model"),
    *("answer_changes", "control_check", "expected"),
)


def _plain(node: Any) -> Any:
    if isinstance(node, Estimate):
        return node.to_dict()
    if isinstance(node, dict):
        return {name: _plain(child) for name, child in node.items()}
    return [_plain(child) for child in node] if isinstance(node, list) else node


def _estimates(node: Any, null: float) -> Any:
    if node is None:
        return None
    if isinstance(node, list):
        return [_estimates(child, null) for child in node]
    if isinstance(node.get("n"), int):
        return Estimate(**node, null=null)
    return {name: _estimates(child, null) for name, child in node.items()}


def _answers(votes: Votes, arms: list[str], why: str, uneven: bool) -> dict[str, Any]:
    """`why`, unless empty, is the reason that gaps get no verdict."""

    def doubted(found: dict[str, Estimate], why: str) -> dict[str, Estimate]:
        return {m: e.unjudged(why) for m, e in found.items()} if why else found

    return {
        "answers": {arm: votes.measures(arm) for arm in arms},
        "answer_gaps": {"/".join(arms): doubted(votes.gaps(*arms), why)} if arms[1:] else {},
        "answer_changes": {a: doubted(votes.changes(a), endings.UNEVEN * uneven) for a in arms},
    }


def as_of(shared: int | None, sentences: list[str]) -> list[str]:
    """Sentences that name the round which the groups share, if they were judged at one."""
    return [wording.within(f"By round {shared}", s) for s in sentences] if shared else sentences


def _warning_html(warning: str) -> str:
    """Its examples are folded, so that it leaves room for the verdict."""
    gist, _, examples = html.escape(warning).partition(", such as ")
    text = f"<details><summary>{gist}.</summary>Such as {examples}</details>" if examples else gist
    style = "border-left:4px solid #d55e00;background:#d55e0018;padding:0.3em 0.6em;margin:0.5em 0"
    return f'<div style="{style}">{text}</div>'


@dataclass(repr=False)
class Result:
    """`provenance` is recorded, simulated or imported. `verdict` starts with the headline.

    `first_round` holds the arms' ratio of diversity before any message, and `accuracy` each arm's
    scores against the truth. `by_round` is each arm's mean distance between agents. `reading`
    says how a log was read. The fields from `answers` on are defined in docs/answers.md, but for
    `in_short`, the questions that open a report with their answers, and `votes`, which it draws on.
    """

    subject: str
    provenance: str
    verdict: list[str]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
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
    votes: pd.DataFrame | None = None

    def add_rounds(self, panel: Panel, arms: list[str]) -> None:
        """What any dialogue shows of each arm by itself, whoever collected it."""
        self.convergence = {arm: panel.convergence(arm) for arm in arms}
        self.by_round = {arm: panel.by_round(panel.pairwise(arm)) for arm in arms}
        self.message_rounds = list(panel.schedule)
        self.warnings += panel.warnings()

    def add_answers(
        self, votes: Votes, treatment: str, control: str | None = None, causal: bool = True
    ) -> list[str]:
        """Add the measures of answers, and return what they show, for the verdict.

        Unless `causal`, the arms differ in more than talk, and each is read against its own start.
        Groups that end in different rounds are judged at one that they share.
        """
        arms = [*filter(None, (treatment, control))]
        shared = votes.shared_round(*arms)
        why = endings.UNEVEN * bool(shared) if causal else answer_wording.NOT_COMPARABLE
        vars(self).update(_answers(votes, arms, why, bool(shared)))
        if votes.expected.is_expected:
            self.expected = _answers(votes.expected, arms, why, bool(shared))
            self.expected["fresh_vote"] = {treatment: votes.against_fresh(treatment)}
        for arm in arms:
            self.followed[arm] = votes.followed(arm)
            self.followed_by_model[arm] = votes.followed_by_model(arm)
        if control and control != SHARED:
            self.control_check[control] = votes.repeats(control)
        if control and causal and votes.fails_as_control(control):
            self.warnings.append(answer_wording.control_fails(self.control_check[control]))
            causal = False
        if shared:
            fair = type(self)(self.subject, self.provenance, [])
            said = fair.add_answers(votes.until(shared), treatment, control, causal)
            self.leader |= fair.leader
            self.warnings += fair.warnings or [endings.WARNING.format(shared)]
            if fair.warnings:  # Missing replies moved the round further back.
                shared = None
            self.in_short = {asked: as_of(shared, reply) for asked, reply in fair.in_short.items()}
            return as_of(shared, said)
        baseline = control if causal else None
        self.leader = {a: votes.leader(a, baseline if a == treatment else None) for a in arms}
        leader = self.leader[treatment]
        led = answer_wording.following(
            self.followed, self.followed_by_model, leader, treatment, baseline, votes.is_star
        )
        return self._of_answers(treatment, baseline, led) + led

    def keep_votes(self, votes: pd.DataFrame, clusters: pd.Series | None) -> None:
        self.votes = votes.filter(
            [*KEYS, "model", "vote", "truth", "place", "asked", "said", *LETTERS]
        )
        if clusters is not None:
            self.votes["cluster"] = pd.factorize(clusters.loc[votes["rep"]], sort=True)[0]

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
        if change := changes[treatment].get("vote"):
            arm = treatment * (len(answers) > 1 and treatment != "peers")
            beats = [answer_wording.against_voting(answers[treatment], change, arm, bool(control))]
        compared = said[1:2] if control else []
        if fresh and fresh["gap"].estimate is not None:
            beats.append(answer_wording.against_fresh(fresh))
            said.insert(2, beats[-1])
        self.in_short = {
            "Did talk beat voting at once?": beats,
            "Who leads?": led[:1] or [answer_wording.NO_LEADER],
            "And against the control?": compared,
            "Do different answers survive?": said[:1],
        }
        return said

    def add_pressure(self, share: pd.DataFrame, rise: Estimate, clusters: pd.Series | None) -> None:
        self.pressure = {str(m): e for m, e in pressure_curve(share, clusters).items()}
        self.pressure_rise, self.follows_peers = rise, follows_peers(rise)

    def to_dict(self) -> dict[str, Any]:
        fields = {
            k: _plain(value) for k, value in vars(self).items() if k not in ("frame", "votes")
        }
        totals = {k: sum(arm[k] for arm in self.arms.values()) for k in ("valid", "missing")}
        return {**fields, "replies": totals}

    @classmethod
    def read(cls, path: Path) -> Self:
        """A result from the JSON that `to_dict` gave, without its frame."""
        try:
            fields = json.loads(path.read_bytes())
            del fields["replies"]
            for name in (*ESTIMATE_GROUPS, *(fields.keys() & ANSWER_GROUPS)):
                fields[name] = _estimates(fields[name], name in ("comparisons", *RATIO_GROUPS))
            return cls(**fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BsyncError(f"{path} is not a result that bsync wrote: {error}") from None

    def pilots(self) -> dict[str, Estimate]:
        """The estimates from which a larger run is planned."""
        found = {f"diversity of {name}": c["diversity"] for name, c in self.comparisons.items()}
        return found | {name: e for name, e in self.probe.items() if name == "peer_weight"}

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
            plans[name] = {"reps": reps, "calls": reps and each and reps * each}
        return plans

    def table(self) -> pd.DataFrame:
        rows = [(m, of, e) for of, found in self.comparisons.items() for m, e in found.items()]
        rows += [(measure, "probe", e) for measure, e in self.probe.items()]
        rows += [(g, of, e) for g in RATIO_GROUPS for of, e in getattr(self, g).items()]
        rows += [(m, of, e) for of, found in self.accuracy.items() for m, e in found.items()]

        def verdict(measure: str, of: str, estimate: Estimate) -> str:
            secondary = HEADLINE[0] in self.comparisons and (of, measure) != HEADLINE
            unadjusted = secondary and estimate.verdict and measure != "peer_weight"
            remarks = "; ".join(filter(None, ("unadjusted" * bool(unadjusted), estimate.note)))
            return f"{estimate.verdict or ''} ({remarks})" if remarks else estimate.verdict or ""

        return pd.DataFrame(
            [(measure, of, str(e), e.n, verdict(measure, of, e)) for measure, of, e in rows],
            columns=["measure", "of", "estimate [95% interval]", "N", "verdict"],
        )

    def tables(self) -> list[pd.DataFrame]:
        """What is shown under the verdict, with the measures of answers first."""
        kinds = {", expected": self.expected, ", as drawn" if self.expected else "": vars(self)}
        answers = (
            answer_wording.table(found["answers"], found["answer_gaps"], kind)
            for kind, found in kinds.items()
            if found
        )
        pressure = answer_wording.pressure_table(self.pressure)
        return [table for table in (*answers, pressure, self.table(), self.counts()) if len(table)]

    def counts(self) -> pd.DataFrame:
        cells = pd.DataFrame(list(self.arms.values())).astype("Int64").astype("string").fillna("")
        cells.insert(0, "arm", list(self.arms))
        return cells.rename(columns=lambda name: name.replace("_", " "))

    @property
    def title(self) -> str:
        return f"{self.subject} ({self.provenance})"

    def setting(self) -> str:
        """What was done, for a reader who sees only the verdict."""
        parts = (
            wording.SIMULATED * (self.provenance == "simulated"),
            wording.ON_QUESTIONS * bool(self.pressure),
            wording.ON_DISTRIBUTIONS * bool(self.probe),
            wording.EXPECTED * bool(self.expected),
            "Ranges are 95% intervals.",
        )
        return " ".join(filter(None, parts))

    def cautions(self, minor: bool = False) -> list[str]:
        """What to know before trusting the verdict, or else before trusting a detail."""
        chosen = (w for w in self.warnings if any(m in w for m in MINOR_WARNINGS) == minor)
        return [f"Warning: {warning}" for warning in chosen]

    def opening(self) -> list[tuple[str, str]]:
        """The first paragraphs, each with its question or none. Each model's line is among them."""
        answered = {sentence for answer in self.in_short.values() for sentence in answer}
        before = takewhile(lambda sentence: sentence not in answered, self.verdict)
        asked = [
            (question, " ".join(answer)) for question, answer in self.in_short.items() if answer
        ]
        return [("", s) for s in (before if asked else self.verdict[:SENTENCES_ON_TOP])] + asked

    def further(self) -> list[str]:
        """The rest of the verdict."""
        opening = " ".join(answer for _, answer in self.opening())
        return [sentence for sentence in self.verdict if sentence not in opening]

    def advice(self) -> str:
        fewer = (gaps.get("distinct_last") for gaps in self.judged["answer_gaps"].values())
        follows = self.follows_peers or any(
            map(follows_peers, self.pressure_rise_by_model.values())
        )
        if follows or any(gap and gap.verdict == "lower" for gap in fewer):
            return wording.ADVICE["herds"]
        if self.provenance == "imported":
            return wording.ADVICE["log"]
        return wording.ADVICE["unsettled" if self.follows_peers is None else "independent"]

    def __str__(self) -> str:
        def wrapped(paragraphs: list[str]) -> str:
            return "\n".join(textwrap.fill(p, 100, subsequent_indent="  ") for p in paragraphs)

        def aligned(table: pd.DataFrame) -> str:
            rows = [list(table.columns), *table.astype(str).to_numpy().tolist()]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

        top = [*(" ".join(pair).strip() for pair in self.opening()), self.advice()]
        parts = (
            wrapped([self.title, self.setting()]),
            *map(wrapped, (self.reading + self.cautions(), top, self.further())),
            *map(aligned, self.tables()),
            wrapped(self.cautions(minor=True) + self.notes),
        )
        return escaping.terminal("\n\n".join(filter(None, parts)))

    __repr__ = __str__

    def top_html(self) -> str:
        """Whether, how much, and what to do."""
        aside = '<p style="opacity:0.75;font-size:0.9em">{}</p>'.format
        parts = [aside(html.escape(self.title)), *map(_warning_html, self.cautions())]
        for n, (question, answer) in enumerate(self.opening()):
            lead, rest = (question, answer) if question or n else (answer, "")
            parts.append(f"<p><b>{html.escape(lead)}</b> {html.escape(rest)}</p>")
        parts += [f"<p>{self.advice()}</p>", aside(self.setting())]
        folded = "<details><summary>How the log was read</summary>{}</details>" * bool(self.reading)
        return escaping.AS_TEXT.format(
            "".join(parts) + folded.format(escaping.bullets(self.reading))
        )

    def tables_html(self) -> str:
        tables = "".join(table.to_html(index=False, border=0) for table in self.tables())
        notes = escaping.bullets(self.cautions(minor=True) + self.notes)
        return escaping.AS_TEXT.format(escaping.bullets(self.further()) + tables + notes)

    def _repr_html_(self) -> str:
        return self.top_html() + self.tables_html()
