"""`bsync analyse`: the same measures, on anyone's log."""

import os
from functools import partial
from inspect import Signature, signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bsync.analysis import accuracy, endings
from bsync.analysis.estimates import Estimate
from bsync.analysis.intervals import RATIO_MARGIN
from bsync.analysis.panel import Panel
from bsync.analysis.quantities import Quantities
from bsync.analysis.votes import CONTROL_FAILS, Votes
from bsync.errors import BsyncError
from bsync.publishing import wording
from bsync.publishing.answer_wording import NOT_COMPARABLE, amount, difference
from bsync.reading.logs.calls import as_replies, is_table_of_calls
from bsync.reading.logs.cells import counted, listing, numbers
from bsync.reading.logs.columns import QUESTION_RUN, for_question_run
from bsync.reading.logs.files import read_table
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import from_frame
from bsync.reading.logs.tidy import Log, tidy
from bsync.study.parameters import checked
from bsync.tools.flips import LETTERS, Ballots
from bsync.tools.report import TABLES, write_report
from bsync.tools.result import PROBABILITIES, Result, as_of

KEPT = ["agents_kept", "repetitions_kept"]
SCORES = {"log_loss": "log loss", "brier": "Brier score"}
NO_CONTROL = (
    "A log with no control does not show that the agents influence each other: agents that never "
    "see each other can also converge, by thinking again or by repeating their own answers. To "
    "find out, collect a control with the same agents, questions and rounds, in which each agent "
    "sees only its own earlier answer, and name it with --control."
)
NO_CAUSE = (
    "Each arm is therefore compared with its own first round. To show that talk is the cause, "
    "give both arms the same agents and questions, or assign those to the arms at random."
)


def analyse(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    divergence: str = "jsd",
    out: str | Path | None = None,
    **flags: Any,
) -> Result:
    """Find out whether the agents in a log converged, and whether it helped.

    The log is a file, a folder or a DataFrame, such as that of `calls_of`. The keywords are the
    flags of `bsync analyse`: see docs/own-logs.md. Several names are a list, or one text with
    commas. The report goes to `out`, if given.
    """
    options = Options.of(flags)
    divergence = checked(divergence=divergence)["divergence"]
    name, table = _table_of(source, options, out)
    if is_table_of_calls(table):
        given = {flag for flag, value in flags.items() if value is not None}
        table, options = as_replies(table, options, given)
    options = for_question_run(table, options)
    log = tidy(table, options)
    ballots = None
    if options.scale != "number":
        log.votes = log.votes.assign(**_chances(log, options))
        ballots = Ballots(log.votes, log.clusters)
        ballots.quote(partial(_words, log))
    table = log.saved = pd.DataFrame()  # A long log's text is large.
    result = summarise(name, log, options, divergence)
    result.ballots = ballots
    if out:
        write_report(result, out)
    return result


# So that help() and a notebook's completion list each keyword.
*_own, _ = signature(analyse).parameters.values()
_flags = [flag.replace(annotation=flag.empty) for flag in signature(Options).parameters.values()]
vars(analyse)["__signature__"] = Signature([*_own, *_flags], return_annotation=Result)


def _table_of(source: object, options: Options, out: str | Path | None) -> tuple[str, pd.DataFrame]:
    """The log's name, and its table as it was saved."""
    if isinstance(source, pd.DataFrame):
        return "DataFrame", from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise BsyncError(f"analyse takes a path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    if out and path.resolve() in [(Path(out) / name).resolve() for name in TABLES]:
        raise BsyncError(f"The report would overwrite {path}. Give --out another folder.")
    return path.name, read_table(path, options)


def _chances(log: Log, options: Options) -> dict[str, pd.Series]:
    """By letter, in the replies of `measure --questions`, if each model gave more than its vote."""
    letters = [title for title in log.saved if title in LETTERS]
    if options.answer != "vote" or not {*QUESTION_RUN} <= {*log.saved} or "model" not in log.votes:
        return {}
    chances = pd.DataFrame({c: numbers(log.saved[c]).values for c in letters})
    chances = chances.reindex(log.votes.index)
    whole = (chances.sum(axis=1, skipna=False).sub(1).abs() < 0.01) | log.votes["vote"].isna()
    unsure = (chances.max(axis=1) < 1).groupby(log.votes["model"], observed=True).any()
    known = {*log.votes["vote"].cat.categories} <= {*letters}
    return dict(chances.items()) if known and whole.all() and unsure.all() else {}


def _words(log: Log, rows: pd.Index) -> pd.DataFrame:
    """Where those rows stand in the log, and what was asked and said in them."""
    saved = log.saved.iloc[rows]
    words = pd.DataFrame({"place": [f"{saved.index.name} {place}" for place in saved.index]})
    for name, title in log.texts.items():
        if title:
            words[name] = saved[title].to_numpy()
    return words


def summarise(name: str, log: Log, options: Options, divergence: str) -> Result:
    """What the log of that name shows, with distances by that divergence."""
    result = Result(name, "imported", [], divergence=divergence, arms=log.counts, frame=log.frame)
    result.reading, result.remarks = list(log.reading), list(log.warnings)
    result.is_forecast = log.is_forecast
    if log.rounds != [str(round) for round in range(1, len(log.rounds) + 1)]:
        result.reading.append(f"Rounds 1 to {len(log.rounds)} are the log's {listing(log.rounds)}.")
    if options.cluster:
        result.reading.append(f"Intervals and N count each {'/'.join(options.cluster)} as one.")
    if log.unmatched:
        result.warn(
            f"The arms have different {' and '.join(log.unmatched)}, which could explain any "
            "difference between them."
        )
    if options.scale == "number":
        _add_quantities(result, log, options)
    else:
        _add_distributions(result, log, options)
    if len(log.arms) == 1:
        result.verdict.append(NO_CONTROL)
    if not options.truth:
        result.note(wording.AGREEMENT_IS_NOT_HARM)
    return result


def _converged(arm: str, convergence: Estimate) -> str:
    return wording.within(f"In {arm}", wording.say("convergence", convergence))


def _changed(change: Estimate, treatment: str, control: str) -> str:
    names = {"a": f"the share of its first diversity that {treatment} keeps"}
    return wording.say("difference", change, **names, b=f"the share that {control} keeps")


def _add_quantities(result: Result, log: Log, options: Options) -> None:
    quantities = Quantities(log.votes, log.clusters)
    result.frame = log.votes.rename(columns={"vote": "answer"}).dropna(axis=1, how="all")
    result.frame = result.frame.reset_index(drop=True)
    fair, said = quantities, []
    shared = endings.shared_round(quantities.of(arm)["end"] for arm in log.arms)
    if shared:
        fair = Quantities(log.votes[log.votes["round"] <= shared], log.clusters)
        result.warn(endings.WARNING.format(shared))

    def convergence(*arms: str) -> Estimate:
        """Records the estimate at each group's own last round, and returns the one to judge."""
        found = quantities.convergence(*arms)
        kept = found.unjudged(endings.UNEVEN) if shared else found
        result.convergence["/".join(arms)] = kept
        return fair.convergence(*arms) if shared else found

    for arm in log.arms:
        groups = quantities.of(arm)
        if not len(groups):
            raise BsyncError(f"No group in {arm} has two agents with a first and a last answer.")
        result.arms[arm] |= {"agents_kept": int(groups["agents"].sum())}
        result.arms[arm] |= {"repetitions_kept": len(groups)}
        found = convergence(arm)
        sentence = _converged(arm, found)
        if found.estimate is not None:
            sentence += (
                f" A group's standard deviation ends at {amount(found)} of its first, on average."
            )
        said.append(sentence)
        unanimous = int((groups["first"] == 0).sum())
        if unanimous:
            result.warn(
                f"In {arm}, {counted(unanimous, 'group')} began with no spread, so has no ratio."
            )
        if options.truth:
            if groups["gain"].isna().all():
                raise BsyncError(f"No group in {arm} has a truth in the column {options.truth}.")
            result.answers[arm] = quantities.medians(arm)
            nearer, farther = fair.medians(arm).values()
            said.append(
                f"In {arm}, the median ends nearer the truth in {nearer:.0%} of groups, and "
                f"farther in {farther:.0%}."
            )
    if len(log.arms) == 2:
        said.append(_changed(convergence(*log.arms), *log.arms))
    result.verdict += as_of(shared, said)
    if len(log.arms) == 2 and log.unmatched:
        result.verdict.append(NO_CAUSE)
    result.note(
        "In small groups a ratio of standard deviations exceeds 1 by chance alone, so its verdict "
        "comes from a sign-flip test of (last − first) / (last + first)."
    )


def _add_distributions(result: Result, log: Log, options: Options) -> None:
    """Labels are distributions too, with all their weight on one category."""
    panel = Panel(
        log.frame,
        log.schedule,
        result.divergence,
        options.self_weight,
        log.clusters,
        log.categories,
        labels=None,
    )
    _check_measurable(log, panel)
    kept = panel.counts()[["agents", "agents_kept", "repetitions", "repetitions_kept"]]
    result.arms = {arm: n | kept.to_dict("index").get(arm, {}) for arm, n in log.counts.items()}
    result.add_rounds(panel, list(log.arms))
    result.note(*_design_notes(log, panel, options))
    votes = Votes(log.votes, log.clusters, options=[c for c in log.votes if c in LETTERS])
    causal = len(log.arms) == 2 and _add_comparison(result, panel, log, votes)
    result.verdict += [_converged(arm, result.convergence[arm]) for arm in log.arms]
    if options.truth:
        _add_accuracy(result, panel, log, options.truth)
    treatment = log.arms[0]
    distances = (
        result.verdict[0] if causal else _converged(treatment, result.convergence[treatment])
    )
    _add_votes(result, log, votes, causal)
    if not panel.labels:  # Probabilities can draw together while no vote changes.
        result.in_short[PROBABILITIES] = [distances]


def _add_votes(result: Result, log: Log, votes: Votes, causal: bool) -> None:
    treatment, control = log.arms[0], log.arms[1] if len(log.arms) == 2 else None
    voting = {arm: votes.counts(arm) for arm in log.arms}
    sizes = [agents / groups for agents, groups in voting.values() if groups]
    if causal and sizes and max(sizes) > min(sizes) * (1 + RATIO_MARGIN):
        causal = False
        result.warn(
            f"A group has {sizes[0]:.1f} agents voting in {treatment} and {sizes[1]:.1f} in "
            f"{control}. Smaller groups hold fewer answers, so gaps in answers get no verdict."
        )
    result.verdict[:0] = result.add_answers(votes, treatment, control, causal)
    if control and not causal:
        said = difference(result.judged["answers"], *result.judged["answer_gaps"].values())
        result.verdict.insert(0, said)
        result.in_short = {"": [said, "No cause can be named."], **result.in_short}
    kept = {arm: tuple(map(result.arms[arm].get, KEPT)) for arm in log.arms}
    if voting != kept:
        for arm, (agents, groups) in voting.items():
            result.arms[arm] |= {"agents_voting": agents, "repetitions_voting": groups}
        result.note("Distances and scores use those kept; answers, those voting.")


def _check_measurable(log: Log, panel: Panel) -> None:
    used = log.rounds[: panel.rounds]
    for arm in log.arms:
        if not panel.blocks[arm]:
            answered = log.frame[log.frame["condition"] == arm].dropna(subset=panel.categories)
            replies = np.bincount(answered["round"], minlength=len(used) + 1)[1 : len(used) + 1]
            raise BsyncError(
                f"No group in {arm} has two agents that answered in every round ({listing(used)}). "
                f"Round {used[replies.argmin()]} has {counted(replies.min(), 'valid answer')}. "
                "If agents take turns, number the rounds so that each answers once in every one. "
                "Otherwise check that --agent names the same agent in each round and, for replies, "
                "what --extract should read. Or choose rounds with --where."
            )
    if not panel.schedule:
        raise BsyncError(
            f"No round shows a message: the last that every group has is {used[-1]}. Name an "
            "earlier one with --sync-after, or leave out short groups with --min-rounds."
        )


def _add_comparison(result: Result, panel: Panel, log: Log, votes: Votes) -> bool:
    """Returns whether a difference between the arms can be put down to the messages."""
    treatment, control = log.arms
    name, found = f"{treatment}/{control}", panel.compare(treatment, control)
    start, change = panel.diversity(treatment, control, [1]), panel.convergence(treatment, control)
    result.comparisons[name], result.first_round[name] = found._asdict(), start
    if found.caf.estimate is not None:
        result.note(
            f"caf is no evidence by itself: with no influence it would equal caf_null "
            f"({found.caf_null.estimate:.3f}), not 1."
        )

    def withhold_verdicts(why: str) -> None:
        for measure in ("caf_matched", "diversity"):
            result.comparisons[name][measure] = getattr(found, measure).unjudged(why)

    later, lead = found.diversity.verdict, (start.estimate or 1) - 1
    head_start = {"lower": -lead, "higher": lead}.get(later or "", 0) > RATIO_MARGIN
    if start.verdict in ("lower", "higher"):
        doubt = f"The arms already differed in the first round (ratio of diversity {start})"
    elif log.unmatched:
        doubt = f"The arms have different {' and '.join(log.unmatched)}"
    elif panel.loses_unequally(treatment, control):
        doubt = "The arms lose agents at different rates"
    elif start.low is None:
        doubt = f"Whether the arms began alike cannot be judged ({start.note})"
    elif head_start and change.verdict != later:
        doubt = (
            f"The arms may have differed from the start (first-round ratio of diversity {start})"
        )
    elif votes.fails_as_control(control):
        withhold_verdicts(CONTROL_FAILS)
        return True  # The arms are alike. The measures of answers say what else is wrong.
    else:
        topic = name if name in wording.FINDINGS else "treatment"
        alike = (
            "began alike" if start.verdict == "equivalent" else "did not clearly differ at first"
        )
        result.verdict += [
            wording.say(topic, found.diversity, a=treatment, b=control),
            f"The arms {alike} (first-round ratio of diversity {start}). A causal reading assumes "
            "that they differ only in their messages.",
        ]
        return True
    if log.unmatched:
        withhold_verdicts(NOT_COMPARABLE)
    result.convergence[name] = change
    result.verdict += [
        f"{doubt}, so a later difference cannot be put down to the messages. {NO_CAUSE}",
        _changed(change, treatment, control),
    ]
    return False


def _add_accuracy(result: Result, panel: Panel, log: Log, column: str) -> None:
    for arm in log.arms:
        scored = accuracy.scores(panel, arm, log.truth[arm])
        losses = scored["log_loss"][~np.isnan(scored["log_loss"][:, 0])]
        if not len(losses):
            raise BsyncError(f"No group in {arm} has a truth in the column {column}.")
        unscored = result.arms[arm]["repetitions_kept"] - len(losses)
        if unscored:
            result.note(f"In {arm}, {counted(unscored, 'group')} with no truth not scored.")
        floored = (losses >= -np.log(accuracy.FLOOR)).sum(axis=0)
        if floored.any():
            result.warn(
                f"In {arm}, the median gives the truth no chance in {counted(floored[0], 'group')} "
                f"at first and {floored[1]:,} at last, so the log loss depends on its floor. Rely "
                "on the Brier score.",
                "scores",
            )
        found = result.accuracy[arm] = accuracy.accuracy(panel, scored)
        result.verdict += [_accuracy_sentence(arm, rule, found) for rule in SCORES]
    if len(log.arms) == 2:
        gaps = result.accuracy["/".join(log.arms)] = accuracy.gap(*result.accuracy.values())
        for rule, score in SCORES.items():
            names = {"a": f"the change in {score} in {log.arms[0]}", "b": f"that in {log.arms[1]}"}
            result.verdict.append(wording.say("difference", gaps[f"{rule}_change_gap"], **names))
    result.note(
        "Accuracy is that of each group's median answer, and lower scores are better. The log loss "
        f"is in nats, and counts a probability below {accuracy.FLOOR:f}, such as 0, as that floor. "
        "A change between rounds may come from thinking again, as well as from peers."
    )


def _accuracy_sentence(arm: str, rule: str, found: dict[str, Estimate]) -> str:
    first, last, change, p = (found[f"{rule}_{k}"] for k in ("first", "last", "change", "p"))
    test = "" if p.estimate is None else f" (paired t-test, p={p.estimate:.2g})"
    path = f"from {first.estimate:.3f} to {last.estimate:.3f}{test}"
    finding = wording.say("difference", change, a="the last round's", b="the first's")
    return f"In {arm}, the {SCORES[rule]} goes {path}. {finding}"


def _design_notes(log: Log, panel: Panel, options: Options) -> list[str]:
    notes = []
    if panel.ended_early:
        notes.append("The table of answers still uses each group's own last round.")
    if len(log.arms) == 2:
        built = [log.rounds[source - 1] for source in sorted(set(panel.schedule.values()))]
        if not options.sync_after:
            when = "every round"
        elif len(built) > 1:
            when = f"rounds {listing(built)}"
        else:
            when = f"round {listing(built)}"
        weight = f"{options.self_weight:g}"
        if log.frame["w"].notna().any():
            weight += " where the log gives none"
        notes.append(f"Messages are taken to follow {when}, with a self weight of {weight}.")
    if all(block.x.shape[2] == 2 for block in panel.blocks[log.arms[0]]):
        notes.append(wording.PAIRS_SWAP)
    return notes
