"""What a run of `bsync measure` shows: its recorded calls, summed up as a result."""

from functools import partial

import numpy as np
import pandas as pd

from bsync.analysis.estimates import Estimate, contrast
from bsync.analysis.intervals import FEWEST_REPS
from bsync.analysis.observed import Observed
from bsync.analysis.panel import LOSS_GAP_TO_WARN_OF
from bsync.analysis.pressure import both_ends, follows_peers, pressure_curve, pressure_rise
from bsync.analysis.recording import UNUSABLE_TO_WARN_OF, Recording
from bsync.analysis.vote_measures import SCORES
from bsync.calls.backends import is_simulated
from bsync.calls.requests import is_free
from bsync.experiment.arms import SHARED
from bsync.experiment.design import (
    PROBES_PER_AGENT,
)
from bsync.publishing import answer_wording, wording
from bsync.tools.flips import Ballots
from bsync.tools.result import Result

COMPARISONS = (("peers", "self"), ("sync", "self"), ("sync", "nosync"))
COPY_RATE_TO_WARN_OF = 0.5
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


def summarise(recording: Recording, divergence: str) -> Result:
    """What a run's recorded calls show, with distances by that divergence."""
    experiment, counts = recording.experiment, recording.counts()
    run = Observed(recording, divergence=divergence)
    talking = [arm for arm in ("sync", "peers") if arm in run.arms]
    result = Result(
        subject=experiment.title,
        provenance="simulated" if all(map(is_simulated, experiment.group.models)) else "recorded",
        verdict=[],
        divergence=divergence,
        calls_per_rep={"all": recording.calls_per_rep},
        example=recording.exchange(talking[0] if talking else "probe"),
        frame=recording.frame,
    )
    result.note(*_design_notes(recording))
    if experiment.questions:
        # Keeping one's own vote is no copying, and round 1 is no arm of its own.
        result.arms = (
            counts.drop(columns=["shown", "copied"]).rename({SHARED: "shared"}).to_dict("index")
        )
        _add_answers(result, run)
    else:
        result.arms = counts.drop(columns="shown").to_dict("index")
        _add_distributions(result, run)
        if counts["copied"].sum() > COPY_RATE_TO_WARN_OF * counts["shown"].sum():
            result.warn("Most replies to a message are exact copies of a shown vector.")
    for warning in recording.warnings():
        result.warn(warning)
    if run.arms:
        result.add_rounds(run, run.arms)
        for arm, kept in run.counts()[["agents_kept", "repetitions_kept"]].iterrows():
            result.arms[arm] = result.arms.get(arm, {"valid": 0, "missing": 0}) | kept.to_dict()
    result.verdict[1:1] = recording.other_servers  # Whose verdict it is must travel with it.
    if counts["missing"].sum() > 0.1 * (counts["valid"] + counts["missing"]).sum():
        result.warn("More than a tenth of the replies are missing.")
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
    for score in SCORES:
        if f"{score}_last" not in gaps:
            continue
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
        name = model if len(models) > 1 else "the model"
        result.verdict.append(answer_wording.pressure(ends, rise, len(own.columns) - 1, name))
        if len(models) > 1:
            result.pressure_rise_by_model[model] = rise


def _words(recording: Recording, rows: pd.Index) -> pd.DataFrame:
    found = []
    for row in rows:
        exchange = recording.rows[row]
        question, call = recording.experiment.questions[exchange.slot.rep], exchange.answer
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
    result.ballots = Ballots(votes, run.clusters)
    result.ballots.quote(partial(_words, run.recording))
    if run.questions["truth"].isna().all():
        result.note(wording.AGREEMENT_IS_NOT_HARM)


def _add_comparisons(result: Result, run: Observed) -> None:
    for treatment, control in COMPARISONS:
        name, found = f"{treatment}/{control}", run.compare(treatment, control)._asdict()
        if control != SHARED:
            del found["caf"], found["caf_null"]
        result.comparisons[name] = found
        if treatment == "sync":
            result.note(f"Unadjusted: {wording.say(name, found['diversity'])}")


def _add_distributions(result: Result, run: Observed) -> None:
    result.probe, result.follows_peers = run.probe, follows_peers(run.probe["peer_weight"])
    result.calls_per_rep["probe"] = PROBES_PER_AGENT * run.experiment.agents
    if run.arms:
        _add_comparisons(result, run)
    following = result.comparisons.get("peers/self", {}).get("diversity")
    result.verdict = [wording.headline(following, result.probe["peer_weight"], plain=True)]
    if result.follows_peers and run.experiment.lines(run.experiment.kind).has_weights:
        result.verdict.append(wording.TOLD_TO_FOLLOW)
    result.verdict += _what_would_settle_it(result, run.recording.run.reps)
    result.note(wording.PROBE_CAVEAT, wording.AGREEMENT_IS_NOT_HARM)
    if run.arms:
        _add_gate(result, run)


def _add_gate(result: Result, run: Observed) -> None:
    """Whether the agents can do the task comes before what talk does to them."""
    gate = run.gate
    if run.experiment.reply_format(run.experiment.title) in FORCED_FORMATS:
        shares = (f"{run.off_the_sum(arm):.0%} in {arm}" for arm in run.arms)
        result.note(f"Replies that were off the sum: {wording.listed(shares)}.")
        following = wording.closer(run.on_the_sum.measure("peers/self"))
        result.note(f"Without them, agents who see their peers end up {following}.")
    if gate.personas_are_alike:
        result.verdict.insert(0, PERSONAS_ALIKE.format(gate.persona))
    elif gate.faults:
        result.verdict.insert(0, CANNOT_DO_IT.format(wording.listed(gate.faults)))


def _what_would_settle_it(result: Result, reps: int) -> list[str]:
    if reps < FEWEST_REPS:
        return [f"Intervals need at least {FEWEST_REPS} repetitions: raise --reps."]
    pilots, sentences = result.pilots(), []
    for name, need in result.plan().items():
        if name in UNSETTLED and pilots[name].verdict == "inconclusive" and need["reps"]:
            calls = f"{need['calls']:,} calls in all"
            if name == "peer_weight":
                calls += ", with --probe-only"
            sentences.append(
                f"About {need['reps']:,} repetitions ({calls}) would probably settle "
                f"{UNSETTLED[name]}."
            )
    return sentences


def _design_notes(recording: Recording) -> list[str]:
    experiment, run, group = recording.experiment, recording.run, recording.experiment.group
    size = f"questions of {run.rounds} rounds" if experiment.questions else "repetitions"
    notes = [
        f"Task '{experiment.task.name}', {experiment.agents} agents, {run.reps} {size}, "
        f"seed {experiment.seed}, served as {', '.join(recording.served())}."
    ]
    for model in dict.fromkeys(group.models):
        whose = ""
        if len(group.models) > 1:
            whose = f" of {model}"
            seats = (str(seat) for seat in group.seats if group.model(seat) == model)
            notes.append(f"Seats{whose}: {', '.join(seats)}.")
        changed = experiment.request(model).model_dump(exclude_defaults=True)
        if changed:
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
