"""`bsync measure`: one model or group, on the source's task or on a file of questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from bsync.analysis.estimates import Estimate, contrast
from bsync.analysis.intervals import FEWEST_REPS
from bsync.analysis.observed import Observed
from bsync.analysis.panel import LOSS_GAP_TO_WARN_OF
from bsync.analysis.pressure import both_ends, follows_peers, pressure_curve, pressure_rise
from bsync.analysis.recording import UNUSABLE_TO_WARN_OF, Recording
from bsync.analysis.vote_measures import SCORES
from bsync.calls.backends import can_see, checked_model_name, is_simulated
from bsync.calls.backends.function import PREFIX, FunctionModel, Named
from bsync.calls.budget import Budget
from bsync.calls.collector import Collector
from bsync.calls.functions import name_is_taken, tell_of_earlier_calls
from bsync.calls.quotes import Quote
from bsync.calls.requests import is_free
from bsync.calls.results import recording_of
from bsync.errors import BsyncError, notice
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS, QUESTION_ARMS, SHARED
from bsync.experiment.design import (
    FROZEN_DEFAULTS,
    PROBES_PER_AGENT,
    UNUSABLE_IN_A_RUN,
    Experiment,
    Run,
    slug,
)
from bsync.experiment.settings import ModelSettings, Study, explain
from bsync.publishing import answer_wording, wording
from bsync.study.collecting import NOT_READY, RESULTS, folders_beside
from bsync.study.designs import experiment as designed
from bsync.study.parameters import checked
from bsync.study.root import read_study
from bsync.tools.flips import with_words
from bsync.tools.report import prepare_folder, write_report
from bsync.tools.result import Result

COMPARISONS = (("peers", "self"), ("sync", "self"), ("sync", "nosync"))
COPY_RATE_TO_WARN_OF = 0.5
USUAL_REPS = 10
HEAD_START_TO_BEAR = 0.25
"""Of a gap's half-width. A bias of that size turns 5% of false verdicts into 8%."""
LOST_UNEQUALLY = "replies were lost unequally"
SELECTED = "asking again after unusable replies could explain it"
NO_CAUSE = (
    "No difference between the arms can be put down to talk: their replies were unusable so "
    "unequally that those left may differ for that alone. Read the unusable replies in the log, "
    "and use --message to ask for the letter alone."
)
UNSETTLED = {
    "peer_weight": "how much of an answer comes from the peers",
    "diversity of peers/self": "whether agents end up closer together",
}
OMISSIONS = {
    "temperature": "The temperature was omitted, so every persona ran at the server's default.",
    "seed": "The seed was omitted, so the server would not give these replies again.",
    "system_role": "No system role was used: the persona opened the user's message.",
}
PERSONAS_ALIKE = (
    "The personas make little or no difference: they explain {} of an answer. So these agents "
    "differ mostly by the luck of the draw, and what follows is no loss or gain of viewpoints."
)
CANNOT_DO_IT = "These agents can hardly do the task, so read what follows with care: {}."
FORCED_FORMATS = {
    "forced_json": "We wrote the JSON's keys and the model its numbers, which were scaled to 1.",
    "digits": "The model filled in the digits of a fixed list, which were read as weights.",
}

Agent = str | Callable[..., Any]


@dataclass(repr=False)
class DryRun:
    """What a run would cost, and what it `needs` before it can start."""

    model: str
    quote: Quote
    needs: list[str]

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return {"model": self.model, **self.quote.to_dict(), "needs": self.needs}

    def __repr__(self) -> str:
        return "\n".join((f"{self.model}: {self.quote}.", *map(NOT_READY.format, self.needs)))


def default_folder(*models: str) -> Path:
    """Where a run on those models goes, unless it is told."""
    return RESULTS / slug(" ".join(models))


def measure(
    model: Agent | Sequence[Agent],
    *,
    base_url: str | None = None,
    task: str | Path | None = None,
    questions: str | Path | None = None,
    reps: int | None = None,
    rounds: int | None = None,
    agents: int = 5,
    network: str = "complete",
    stubborn: int = 0,
    message: str | Path | None = None,
    seed: int = 0,
    probe_only: bool = False,
    logprobs: bool = False,
    concurrency: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    price_in: float | None = None,
    price_out: float | None = None,
    allow_unusable: float = UNUSABLE_IN_A_RUN,
    divergence: str = "jsd",
    dry_run: bool = False,
    out: str | Path | None = None,
) -> Result | DryRun:
    """Find out whether a model's agents follow their peers. Call it again to resume.

    The report goes to `out`, if given. The log goes there too, or else under bsync-results/.
    Simulated agents have no log, and a function reuses its own only if it is `bsync.named`.
    """
    max_calls, max_cost, divergence = checked(
        max_calls=max_calls, max_cost=max_cost, divergence=divergence
    ).values()
    if logprobs and not questions:
        raise BsyncError("--logprobs reads the probabilities of letters, so it needs --questions.")
    design = checked(FROZEN_DEFAULTS, agents=agents, seed=seed, network=network, stubborn=stubborn)
    names, functions = _named(model, concurrency)
    flags = {"base_url": base_url, "concurrency": concurrency, "logprobs": logprobs or None}
    study = _study_for(names, **flags, price_in=price_in, price_out=price_out)
    design["requests"] = {name: study.settings_for(name).request for name in names}
    experiment = designed(names, task, questions=questions, message=message, **design)
    if experiment.task.has_images and not can_see(names[0], study.settings_for(names[0])):
        raise BsyncError(f"The task has images, and {names[0]} cannot see. Choose a task of text.")
    run = replace(_run(experiment, reps, rounds, probe_only), allow_unusable=allow_unusable)

    # A function's folder goes by its label, so that naming it finds the calls of its bare runs.
    titles = [PREFIX + functions[name].label if name in functions else name for name in names]
    folder = Path(out) if out else default_folder(*titles)
    # A name such as "v1" may mean another function in another folder.
    others = tuple if functions else partial(folders_beside, folder)
    collector = Collector(folder, study, functions, others, may_write=not dry_run)
    for function in functions.values():
        tell_of_earlier_calls(function, folder)
    budget = Budget(max_calls, max_cost)
    if dry_run:
        return DryRun(
            experiment.title, collector.quote([run]), collector.unmet_needs([run], budget)
        )
    if out:
        prepare_folder(Path(out))
    if any(folder.glob(f"*_{experiment.key}.jsonl")):
        notice(f"Reusing the calls in {folder}.")
    collector.collect([run], budget)
    result = summarise(recording_of(collector, run), divergence)
    if out:
        write_report(result, Path(out))
    return result


def _named(
    models: Agent | Sequence[Agent], concurrency: int | None
) -> tuple[list[str], dict[str, FunctionModel]]:
    """Each model's name, and the functions among them, which no name can open."""
    agents: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    at_once = checked(concurrency=concurrency or 1)["concurrency"]
    seated: dict[str, Agent] = {}
    functions: dict[str, FunctionModel] = {}
    # Named ones first, since a bare one can take another name.
    for agent in sorted(agents, key=lambda agent: not isinstance(agent, Named)):
        if callable(agent) and agent not in seated.values():
            function, place = FunctionModel(agent, at_once), 1
            while function.plain_name in functions:
                if not function.is_bare:
                    raise name_is_taken(function)
                place += 1
                function.number(place)
            seated[function.plain_name], functions[function.plain_name] = agent, function

    def name_of(agent: Agent) -> str:
        if callable(agent):
            return next(name for name in seated if seated[name] == agent)
        return checked_model_name(str(agent))

    return list(map(name_of, agents)), functions


def _study_for(names: list[str], **flags: Any) -> Study:
    """Flags override one model's table. With several models, they fill in what a table lacks."""
    study, several, tables = read_study(), len(set(names)) > 1, {}
    for name in names:
        settings = study.settings_for(name)
        table = {key: getattr(settings, key) for key in settings.model_fields_set}
        given = {flag: value for flag, value in flags.items() if value is not None}
        if several and not name.startswith("compatible:"):
            given.pop("base_url", None)
        if is_free(name):  # It gives what probabilities it has unasked, and so keeps its log.
            given.pop("logprobs", None)
        try:
            tables[name] = ModelSettings(**(given | table if several else table | given))
        except ValidationError as error:
            raise BsyncError(explain(error)) from None
    return study.model_copy(update={"models": tables})


def _run(experiment: Experiment, reps: int | None, rounds: int | None, probe_only: bool) -> Run:
    reps = None if reps is None else checked(reps=reps)["reps"]
    if rounds is not None and not (isinstance(rounds, Integral) and rounds >= 2):
        raise BsyncError(f"Talk takes a whole number of rounds, 2 or more, not {rounds!r}.")
    if probe_only and (experiment.questions or experiment.network != "complete"):
        raise BsyncError(
            "--probe-only shows one agent random vectors, so it takes no questions or network."
        )
    if experiment.questions:
        if reps and reps > len(experiment.questions):
            notice(f"There are only {len(experiment.questions):,} questions. Each is asked once.")
        return experiment.run(QUESTION_ARMS, reps, rounds)
    arms = ["probe"] if probe_only else FOUR_ARMS + PROBE_ARMS
    return experiment.run(arms, reps or USUAL_REPS, rounds)


def summarise(recording: Recording, divergence: str) -> Result:
    experiment, counts = recording.experiment, recording.counts()
    run = Observed(recording, divergence=divergence)
    shown = next((arm for arm in ("sync", "peers") if arm in run.arms), "probe")
    result = Result(
        subject=experiment.title,
        provenance="simulated" if all(map(is_simulated, experiment.group.models)) else "recorded",
        verdict=[],
        notes=_design_notes(recording),
        divergence=divergence,
        calls_per_rep={"all": recording.calls_per_rep},
        example=recording.exchange(shown),
        frame=recording.frame,
    )
    if experiment.questions:
        # Keeping one's own vote is no copying, and round 1 is no arm of its own.
        result.arms = counts.iloc[:, :-2].rename(index={SHARED: "shared"}).to_dict("index")
        _add_answers(result, run)
    else:
        result.arms = counts.drop(columns="shown").to_dict("index")
        _add_distributions(result, run)
        if counts["copied"].sum() > COPY_RATE_TO_WARN_OF * counts["shown"].sum():
            result.warnings.append("Most replies to a message are exact copies of a shown vector.")
    if run.arms:
        result.add_rounds(run, run.arms)
        for arm, kept in run.counts()[["agents_kept", "repetitions_kept"]].iterrows():
            result.arms[arm] = result.arms.get(arm, {"valid": 0, "missing": 0}) | kept.to_dict()
    else:
        result.warnings += recording.warnings()
    result.verdict[1:1] = recording.other_servers  # Whose verdict it is must travel with it.
    if counts["missing"].sum() > 0.1 * (counts["valid"] + counts["missing"]).sum():
        result.warnings.append("More than a tenth of the replies are missing.")
    return result


def _differs(gap: Estimate, by: float) -> bool:
    return gap.verdict in ("lower", "higher") and abs(gap.estimate or 0) > by


def _lost_unequally(lost: pd.DataFrame, run: Observed) -> bool:
    """`lost` has a row for each question. Its last column is compared with its first."""
    return _differs(pressure_rise(lost, run.clusters), LOSS_GAP_TO_WARN_OF)


def _arms_are_alike(run: Observed, unusable: pd.DataFrame) -> bool:
    """The arms share their first round, so only lost replies can make it differ."""
    lost = unusable[[(arm, run.recording.run.rounds) for arm in ("self", "peers")]]
    ours, theirs = run.votes.measures("peers"), run.votes.measures("self")
    gaps = run.votes.gaps("peers", "self")
    for score in (score for score in SCORES if f"{score}_last" in gaps):
        gap = gaps[f"{score}_last"]
        start = contrast(ours[f"{score}_first"], theirs[f"{score}_first"])
        if _differs(start, HEAD_START_TO_BEAR * ((gap.high or 0) - (gap.low or 0)) / 2):
            return False
    return not _lost_unequally(lost, run)


def _trusted_rise(share: pd.DataFrame, unusable: pd.DataFrame, run: Observed) -> Estimate:
    """Asking again selects among answers just as losing them does."""
    rise, lost = pressure_rise(share, run.clusters), both_ends(unusable)
    if _lost_unequally(lost, run):
        return rise.unjudged(LOST_UNEQUALLY)
    if rise.verdict in ("lower", "higher") and lost.mean().max() > UNUSABLE_TO_WARN_OF:
        # Had each unusable attempt gone against the finding, would it still stand?
        against = [1.0, 0.0] if rise.verdict == "higher" else [0.0, 1.0]
        worst = pd.DataFrame(np.where(lost > 0, against, both_ends(share)), share.index)
        if pressure_rise(worst, run.clusters).verdict != rise.verdict:
            return rise.unjudged(SELECTED)
    return rise


def _add_pressure(result: Result, run: Observed, unusable: pd.DataFrame) -> None:
    """A line for each model, from the questions on which one of its seats was tested."""
    shares, tested = run.recording.rival_shares(), run.recording.pressed_models()
    result.add_pressure(shares, _trusted_rise(shares, unusable, run), run.clusters)
    models = list(dict.fromkeys(run.experiment.group.models))
    for model in models:
        own = shares.where(tested == model, axis=0)
        rise = _trusted_rise(own, unusable.where(tested == model, axis=0), run)
        ends = list(pressure_curve(both_ends(own), run.clusters).values())
        name = model if models[1:] else "the model"
        result.verdict.append(answer_wording.pressure(ends, rise, len(own.columns) - 1, name))
        if models[1:]:
            result.pressure_rise_by_model[model] = rise


def _words(recording: Recording, rows: pd.Index) -> pd.DataFrame:
    slots = [slot for _, slot in recording.rows()]
    found = []
    for slot in (slots[row] for row in rows):
        question, call = recording.experiment.questions[slot.rep], recording.answer(slot)
        said = call.reply if call and not call.vector else None  # Else the vote says it all.
        found.append((question.prompt, said))
    return pd.DataFrame(found, columns=["asked", "said"])


def _add_answers(result: Result, run: Observed) -> None:
    diversity, unusable = run.diversity("peers", "self"), run.recording.unusable_at_first()
    _add_pressure(result, run, unusable["pressure"])
    causal = _arms_are_alike(run, unusable)
    if not causal:
        diversity = diversity.unjudged(LOST_UNEQUALLY)
        result.verdict.append(NO_CAUSE)
    result.comparisons["peers/self"] = {"diversity": diversity}
    result.verdict += result.add_answers(run.votes, "peers", "self", causal)
    votes = run.frame.drop(columns=[] if result.expected else run.recording.categories)
    result.keep_votes(with_words(votes, partial(_words, run.recording)), run.clusters)
    if run.questions["truth"].isna().all():
        result.notes.append(wording.AGREEMENT_IS_NOT_HARM)


def _add_distributions(result: Result, run: Observed) -> None:
    result.probe, result.follows_peers = run.probe, follows_peers(run.probe["peer_weight"])
    result.calls_per_rep["probe"] = PROBES_PER_AGENT * run.experiment.agents
    for treatment, control in COMPARISONS if run.arms else ():
        name, found = f"{treatment}/{control}", run.compare(treatment, control)._asdict()
        if control != SHARED:
            del found["caf"], found["caf_null"]
        result.comparisons[name] = found
        if treatment == "sync":
            result.notes.append(f"Unadjusted: {wording.say(name, found['diversity'])}")
    following = result.comparisons.get("peers/self", {}).get("diversity")
    result.verdict = [wording.headline(following, result.probe["peer_weight"], plain=True)]
    if result.follows_peers and run.experiment.lines(run.experiment.kind).has_weights:
        result.verdict.append(wording.TOLD_TO_FOLLOW)
    result.verdict += _what_would_settle_it(result, run.recording.run.reps)
    result.notes += [wording.PROBE_CAVEAT, wording.AGREEMENT_IS_NOT_HARM]
    if run.arms:
        _add_gate(result, run)


def _add_gate(result: Result, run: Observed) -> None:
    """Whether the agents can do the task comes before what talk does to them."""
    gate = run.gate
    if run.experiment.reply_format(run.experiment.title) in FORCED_FORMATS:
        shares = (f"{run.off_the_sum(arm):.0%} in {arm}" for arm in run.arms)
        result.notes.append(f"Replies that were off the sum: {wording.listed(shares)}.")
        following = wording.closer(run.on_the_sum.measure("peers/self"))
        result.notes.append(f"Without them, agents who see their peers end up {following}.")
    if gate.personas_are_alike:
        result.verdict.insert(0, PERSONAS_ALIKE.format(gate.persona))
    elif gate.faults:
        result.verdict.insert(0, CANNOT_DO_IT.format(wording.listed(gate.faults)))


def _what_would_settle_it(result: Result, reps: int) -> list[str]:
    if reps < FEWEST_REPS:
        return [f"Intervals need at least {FEWEST_REPS} repetitions: raise --reps."]
    pilots = result.pilots()
    return [
        f"About {need['reps']:,} repetitions ({need['calls']:,} calls in "
        f"all{', with --probe-only' * (name == 'peer_weight')}) would probably settle "
        f"{UNSETTLED[name]}."
        for name, need in result.plan().items()
        if name in UNSETTLED and pilots[name].verdict == "inconclusive" and need["reps"]
    ]


def _design_notes(recording: Recording) -> list[str]:
    experiment, run, group = recording.experiment, recording.run, recording.experiment.group
    size = f"questions of {run.rounds} rounds" if experiment.questions else "repetitions"
    notes = [
        f"Task '{experiment.task.name}', {experiment.agents} agents, {run.reps} {size}, "
        f"seed {experiment.seed}, served as {', '.join(recording.served())}."
    ]
    for model in dict.fromkeys(group.models):
        whose = f" of {model}" * (len(group.models) > 1)
        if whose:
            seats = (str(seat) for seat in group.seats if group.model(seat) == model)
            notes.append(f"Seats{whose}: {', '.join(seats)}.")
        if changed := experiment.request(model).model_dump(exclude_defaults=True):
            notes.append(f"Request settings{whose}: {changed}.")
        if not is_free(model):
            notes += [note for name, note in OMISSIONS.items() if name in changed]
        if experiment.reply_format(model) in FORCED_FORMATS:
            notes.append(FORCED_FORMATS[experiment.reply_format(model)])
    if group.network != "complete":
        notes.append(f"The agents heard each other in a {group.network}.")
    if group.stubborn:
        notes.append(
            f"The last {group.stubborn} of the seats held one wrong answer, by script. They are "
            "left out of the measures."
        )
    if experiment.message:
        notes.append(f"The message was {experiment.message!r}.")
    if experiment.agents > len(experiment.task.personas) and not experiment.questions:
        notes.append("There are more agents than personas, so some agents share one.")
    if experiment.agents == 2:
        notes.append(wording.PAIRS_SWAP)
    return notes
