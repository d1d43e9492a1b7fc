"""The measures of answers in plain words and units. Only a gap in accuracy may say "hurts"."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import pandas as pd

from bsync.analysis.estimates import Estimate, Topic
from bsync.analysis.vote_measures import is_share
from bsync.errors import BsyncError

Measures = Mapping[str, Estimate]
ByArm = Mapping[str, Measures]

NAMES = {
    "vote": "Group's vote is right",
    "accuracy": "An agent is right",
    "right_to_wrong": "Right answers turn wrong",
    "wrong_to_right": "Wrong answers turn right",
    "distinct": "Different answers",
    "independent_votes": "Independent votes",
    "median_nearer": "Median ends nearer the truth",
    "median_farther": "Median ends farther from it",
}
NOT_COMPARABLE = "the arms differ in more than talk"
UNSETTLED = "The data do not settle it"
NO_LEADER = "That cannot be judged: the same agents disagree in too few groups."
ARMS = {"peers": "After talk", "self": "When agents are only asked again"}
SUBJECTS = {
    "distinct": "the number of different answers in a group",
    "vote": "the share of groups whose vote is right",
    "accuracy": "the share of agents who are right",
}


def amount(estimate: Estimate, share: bool = True) -> str:
    """The value alone, as a percentage or a count."""
    if estimate.estimate is None:
        return "–"
    return format(Estimate(estimate.estimate), ".0%" if share else ".2f")


def _with_sign(value: float, digits: int) -> str:
    return format(value, f"{'+' if round(value, digits) else 'z'}.{digits}f").replace("-", "−")


def _ends(gap: Estimate, scale: float, digits: int) -> list[str]:
    written = []
    for end in (gap.low, gap.high):
        if end is not None:
            # One more digit, where rounding would hide which side of zero an end is on.
            is_hidden = end != 0 and round(scale * end, digits) == 0
            written.append(_with_sign(scale * end, digits + 1 if is_hidden else digits))
    return written


def signed(gap: Estimate, share: bool = True, digits: int | None = None) -> str:
    """A gap with its interval, such as "−6 points [−9, −2]"."""
    if gap.estimate is None:
        return "undefined"
    share = share and gap.is_share
    scale, usual_digits = (100, 0) if share else (1, 2)
    if digits is None:
        digits = usual_digits
    text = _with_sign(scale * gap.estimate, digits)
    if share:
        text += " point" if text[1:] == "1" else " points"
    ends = _ends(gap, scale, digits)
    return f"{text} [{', '.join(ends)}]" if ends else text


def reach(estimate: Estimate, share: bool = True) -> str:
    """To follow the figures of an effect that is not shown: the one that would have been."""
    least = estimate.detectable if estimate.verdict == "inconclusive" else None
    if not least:
        return ""
    if estimate.is_ratio:
        size = f"a change of {least:.0%}"
    elif share and estimate.is_share:
        digits = 1 if least < 0.1 else 0
        size = f"{100 * least:.{digits}f} points"
    else:
        size = f"{least:.2g}"
    return f"; this run could have seen {size}"


def said_of_topic(change: Estimate) -> str:
    """One sentence on a change that `about` has given its words."""
    if not isinstance(change.topic, Topic):
        raise BsyncError('Say what it is about: say(change.about("talk", "how often …")).')
    cause, subject, unit = change.topic
    if change.estimate is None:
        how = "was not measured" if change.verdict == "not measured" else "cannot be judged"
        reason = f": {change.note}" if change.note else ""
        return f"Whether {cause} changes {subject} {how}{reason}."
    scale, digits = (1, 2) if unit else (100, 1)
    value = f"{_with_sign(scale * change.estimate, digits)} {unit or 'points'}"
    figures = ", ".join(filter(None, (value, " to ".join(_ends(change, scale, digits)))))
    if change.note:
        figures += f"; {change.note}"
    figures += reach(change, not unit)
    if change.verdict is None or change.low is None:
        return f"Whether {cause} changes {subject} cannot be judged ({figures})."
    does = change.worded("lowers", "raises", "hardly changes", "is not shown to change")
    return f"{cause[0].upper()}{cause[1:]} {does} {subject} ({figures})."


def _figures(gap: Estimate, share: bool = True) -> str:
    return "; ".join(filter(None, (signed(gap, share), gap.note))) + reach(gap, share)


def _path(found: Measures, score: str) -> str:
    first, last = (amount(found[f"{score}_{when}"], is_share(score)) for when in ("first", "last"))
    return f"from {first} to {last}"


def _flips(found: Measures) -> str:
    """Always both ways: one way alone looks like harm, or like help."""
    parts = []
    for began, ended in (("right", "wrong"), ("wrong", "right")):
        flipped = found[f"{began}_to_{ended}"]
        if flipped.estimate is None:
            parts.append(f"there was no {began} answer to turn {ended}")
        else:
            parts.append(f"{amount(flipped)} of {began} answers turn {ended}")
    return " and ".join(parts)


def against_control(
    answers: ByArm, gaps: Measures, changes: Measures, treatment: str, control: str
) -> list[str]:
    """What talk does, given a control that differs in nothing else."""
    ours, theirs = answers[treatment], answers[control]
    talk = "Talk" if control == "self" else f"Talk ({treatment})"
    without = "when agents are only asked again" if control == "self" else f"in {control}"

    def finding(score: str, subject: str, *claims: str) -> str:
        gap, share = gaps[f"{score}_last"], is_share(score)
        first, last = (amount(ours[f"{score}_{when}"], share) for when in ("first", "last"))
        began, ended = (amount(theirs[f"{score}_{when}"], share) for when in ("first", "last"))
        control_path = ended if began == first else f"{began} and {ended}"
        said = (
            f"{gap.worded(*claims)}: {subject.format(first)} before talk and {last} after, "
            f"against {control_path} {without} (gap {_figures(gap, share)})."
        )
        if score in changes:
            said += f" Since the first round, that is {signed(changes[score], share)}."
        return said

    def accuracy(score: str, what: str, subject: str) -> str:
        claims = (f"{talk} {does} {what}" for does in ("hurts", "helps", "barely changes"))
        return finding(score, subject, *claims, f"{talk} is not shown to help or harm {what}")

    def loss(score: str, what: str, subject: str) -> str:
        claims = (f"{talk} leaves {more} {what}" for more in ("fewer", "more", "about as many"))
        return finding(score, subject, *claims, f"{talk} is not shown to leave fewer {what}")

    if gaps["distinct_last"].estimate is None:
        return [f"Answers cannot be compared: {gaps['distinct_last'].note}."]
    distinct = loss("distinct", "different answers", "a group holds {}")
    if "vote_last" not in gaps or gaps["vote_last"].estimate is None:
        return [distinct]
    said = [
        distinct,
        accuracy("vote", "the group's vote", "its commonest answer is right {} of the time"),
        accuracy("accuracy", "each agent's accuracy", "it is {}"),
        f"With talk, {_flips(ours)}. Beyond what happens {without}, that is "
        f"{signed(gaps['right_to_wrong'])} and {signed(gaps['wrong_to_right'])}.",
    ]
    if gaps["independent_votes_last"].estimate is not None:
        said.append(loss("independent_votes", "independent votes", "a group is worth {}"))
    return said


def against_start(answers: ByArm, changes: ByArm) -> list[str]:
    """Each arm's last round against its first, which shows no cause."""
    said = []
    for arm, change in changes.items():
        found, where = answers[arm], ARMS.get(arm, f"In {arm}")
        if change["distinct"].estimate is None:
            said.append(f"{where}, answers cannot be compared: {change['distinct'].note}.")
            continue
        for score, subject in SUBJECTS.items():
            if score not in change or change[score].estimate is None:
                continue
            moves = change[score].worded("falls", "rises", "barely moves,", "goes")
            unsure = ", which may be chance" if moves == "goes" else ""
            figures = _figures(change[score], is_share(score))
            said.append(f"{where}, {subject} {moves} {_path(found, score)}{unsure} ({figures}).")
            if score == "accuracy":
                said[-1] += f" On the way, {_flips(found)}."
        worth = [found.get(f"independent_votes_{when}") for when in ("first", "last")]
        if arm == next(iter(changes)) and all(e and e.estimate for e in worth):
            said.append(
                f"A group's worth in independent votes goes {_path(found, 'independent_votes')}; "
                "questions that differ in difficulty lower both figures."
            )
    return said


def against_voting(found: Measures, change: Estimate, arm: str, has_control: bool) -> str:
    """The last round's vote against the first's, which needed no talk."""
    if change.low is None:
        return f"That cannot be judged: {change.note}."
    claim = change.worded("No: it did worse", "Yes", "No: it did about as well", UNSETTLED)
    first, last = amount(found["vote_first"]), amount(found["vote_last"])
    opening = f"In {arm}, the" if arm else "The"
    said = (
        f"{claim}. {opening} group's vote is right {first} of the time before talk, and {last} "
        f"after ({_figures(change)})."
    )
    if change.verdict in ("lower", "higher") and not has_control:
        said += " Answering again without talk might do the same."
    return said


def difference(answers: ByArm, gaps: Measures) -> str:
    """How two arms end, in words that name no cause. The gap itself has no verdict."""
    key = "accuracy_last" if "accuracy_last" in gaps else "distinct_last"
    gap, share = gaps[key], is_share(key)
    ends = " against ".join(amount(found[key], share) for found in answers.values())
    claim, ways = "Groups end with {} different answers", ("fewer", "more")
    if share:
        claim, ways = "Agents end {} often right", ("less", "more")
    if gap.low is None or gap.high is None or gap.low <= 0 <= gap.high:
        claim = claim.replace("end", "are not shown to end").format(" or ".join(ways))
        unseen = reach(replace(gap, verdict="inconclusive"), share)
    else:
        size = signed(Estimate(abs(gap.estimate or 0)), share).lstrip("+")
        claim = claim.format(f"{size} {ways[gap.low > 0]}")
        unseen = ""
    return f"{claim} in {' than in '.join(answers)}: {ends} ({signed(gap, share)}{unseen})."


def against_fresh(fresh: Measures) -> str:
    """One sentence on talk beside a plain vote of as many calls, from `Votes.against_fresh`."""
    claim = fresh["gap"].worded(
        "does worse than", "beats", "does about as well as", "is not shown to beat"
    )
    return (
        f"Talk {claim} a plain vote of as many calls, which is right {amount(fresh['vote'])} of "
        f"the time (gap {_figures(fresh['gap'])})."
    )


def control_fails(repeats: Measures) -> str:
    """The warning for a control that fails its check, from `Votes.repeats`."""
    return (
        f"The control fails its check: agents who are shown their own answer repeat it "
        f"{amount(repeats['repeated'])} of the time, and a fresh draw would "
        f"{amount(repeats['fresh'])} ({signed(repeats['gap'])}). So gaps against it get no "
        "verdict, and talk is judged against the first round."
    )


def following(
    by_agent: ByArm, by_model: ByArm, leader: str | None, arm: str, control: str | None, star: bool
) -> list[str]:
    """Sentences on which agent, and which model, the others follow."""
    said, followed = [], by_agent[arm]
    if leader is not None:
        baseline = by_agent.get(control or "", {}).get(leader)
        caveat = ". They might also have reached that answer by themselves."
        if baseline:
            caveat = f", against {amount(baseline)} in {control}."
        said.append(
            f"Agent {leader} is followed most: those who differ from it give its answer next "
            f"{amount(followed[leader])} of the time{caveat}"
        )
    elif star:
        said.append("No leader is sought on a star, where only the centre is heard by all.")
    elif any(e.low is not None for e in followed.values()):
        said.append("No agent is shown to be followed more than the others.")
    models = {model: e for model, e in by_model[arm].items() if e.estimate is not None}
    if len(models) > 1:
        rates = ", ".join(f"{amount(e)} for {model}" for model, e in models.items())
        said.append(
            f"The share of those who differ from a model and give its answer next is {rates}. "
            "Being right more often raises it too."
        )
    return said


def pressure(ends: Sequence[Estimate], rise: Estimate, peers: int, model: str) -> str:
    """`ends` are the rival's share with no backer and with all, in the questions that have both."""
    if rise.estimate is None:
        return f"Whether {model} follows its peers cannot be judged: no question has both replies."
    subject = model.replace("the model", "The model")
    claim = rise.worded(
        f"{subject} moves away from its peers",
        f"{subject} follows its peers",
        f"Peers have little or no pull on {model}",
        f"The data do not settle whether {model} follows its peers",
    )
    backers = "its one peer does" if peers == 1 else f"all {peers} do"
    return (
        f"{claim}: it picks a rival answer {amount(ends[0])} of the time when no peer backs that "
        f"answer, and {amount(ends[1])} when {backers} ({_figures(rise)})."
    )


def table(answers: ByArm, gaps: ByArm, kind: str = "") -> pd.DataFrame:
    """A row for each measure: each arm's first and last round, then the gap between their last."""
    rows: dict[str, dict[str, str]] = {}
    for score, name in NAMES.items():
        keys, share = (f"{score}_first", f"{score}_last", score), is_share(score)
        for arm, found in answers.items():
            ends = [amount(found[key], share) for key in keys if key in found]
            if ends:
                rows.setdefault(name, {})[arm] = " → ".join(ends)
        for found, key in product(gaps.values(), keys):
            if key in found:
                rows[name]["gap [95% interval]"] = signed(found[key], share)
                rows[name]["gap's verdict"] = found[key].verdict or ""
    frame = pd.DataFrame.from_dict(rows, orient="index").fillna("")
    return frame.reset_index(names=f"first → last round{kind}")


def pressure_table(curve: Measures) -> pd.DataFrame:
    """The pressure curve as one row, or no row if there is no curve."""
    row = {"peers who back a rival": "Rival is picked"} | {m: amount(e) for m, e in curve.items()}
    return pd.DataFrame([row] if curve else [])
