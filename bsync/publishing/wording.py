"""The words for a verdict, in notebook, paper and terminal alike."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from bsync.analysis.estimates import Estimate, contrast
from bsync.errors import BsyncError
from bsync.experiment.arms import arm_named
from bsync.publishing.answer_wording import reach, said_of_topic
from bsync.publishing.origins import short_name


class Finding(NamedTuple):
    """What each verdict on one quantity supports, and no more. `{margin}` is the estimate's."""

    lower: str
    higher: str
    equivalent: str
    question: str


FINDINGS = {
    "sync/nosync": Finding(
        "running the protocol makes agents more alike",
        "running the protocol makes agents less alike",
        "running the protocol changes diversity by less than {margin}",
        "running the protocol makes agents more alike",
    ),
    "sync/self": Finding(
        "peers' answers make agents more alike, through our blending or the model's own choice",
        "peers' answers make agents less alike, through our blending or the model's own choice",
        "peers' answers change diversity by less than {margin}",
        "peers' answers make agents more alike",
    ),
    "peers/self": Finding(
        "seeing its peers makes the model's agents more alike",
        "seeing its peers makes the model's agents less alike",
        "seeing its peers changes the model's diversity by less than {margin}",
        "seeing its peers makes the model's agents more alike",
    ),
    "irrelevant/self": Finding(
        "an irrelevant sentence makes agents more alike",
        "an irrelevant sentence makes agents less alike",
        "an irrelevant sentence changes diversity by less than {margin}",
        "an irrelevant sentence changes diversity",
    ),
    "self_weight": Finding(
        "replies move away from the agent's own line",
        "replies move toward the agent's own line",
        "the agent's own line has a weight within {margin} of zero",
        "replies move toward the agent's own line",
    ),
    "peer_weight": Finding(
        "replies move away from the neighbor vector",
        "replies move toward the neighbor vector",
        "the neighbor vector has a weight within {margin} of zero",
        "replies move toward the neighbor vector",
    ),
    "carry_over": Finding(
        "peers' influence is reversed in the agent's next answer",
        "peers' influence survives through the agent's own last answer",
        "less than {margin} of peers' influence survives through the agent's own last answer",
        "peers' influence survives through the agent's own last answer",
    ),
    "convergence": Finding(
        "agents end more alike than they began",
        "agents end less alike than they began",
        "agents end as diverse as they began, to within {margin}",
        "agents end more alike than they began",
    ),
    # These two take names: `a` is compared with `b`.
    "treatment": Finding(
        "{a} makes agents more alike than {b} does",
        "{a} makes agents less alike than {b} does",
        "diversity under {a} is within {margin} of that under {b}",
        "{a} makes agents more alike than {b} does",
    ),
    "difference": Finding(
        "{a} is lower than {b}",
        "{a} is higher than {b}",
        "{a} is equivalent to {b}",
        "{a} differs from {b}",
    ),
}

ADVICE = {
    "herds": (
        "What to do: where you need independent opinions, take each agent's answer before it sees "
        "the others', and do not read their later agreement as confirmation."
    ),
    "independent": (
        "What to do: nothing on this evidence, since peers do not draw these agents toward "
        "them. Check again with your own questions and message."
    ),
    "unsettled": "What to do: run more questions or repetitions. Calls already made are reused.",
    "log": (
        "What to do: to learn whether your model follows its peers, run bsync measure on it, "
        "which chooses at random what the peers say."
    ),
}
AGREEMENT_IS_NOT_HARM = "Agreement is not harm: accuracy was not measured."
PAIRS_SWAP = "Two agents that copy each other merely swap, which diversity cannot see."
TOLD_TO_FOLLOW = (
    "The prompt tells agents to weight their peers, so they may be doing as they are told, and not "
    "following of their own accord."
)
ON_QUESTIONS = (
    "Groups answered each question alone, and then again. With talk, each agent then saw the "
    "others' answers; as a control, it was only asked again. A separate test scripted the peers to "
    "back a rival to the agent's answer."
)
ON_DISTRIBUTIONS = (
    "Each answer is a list of probabilities. Agents were shown either their own last answer, or "
    "their peers' too. In a separate test we made up the peers' answers, to see how far a "
    "reply moves toward them: 0% is ignoring them, and 100% is copying."
)
EXPECTED = "Figures on answers are expected values: the luck of each last draw is averaged out."
SIMULATED = "These agents are simulated, and are no language model."
PROBE_CAVEAT = "The probe shows random vectors, which a model may trust less than real peers."


def _margin_in_words(estimate: Estimate) -> str:
    if estimate.margin is None:
        return "its margin"
    return f"{100 * estimate.margin:g}%" if estimate.is_ratio else f"{estimate.margin:g}"


def say(topic: str | Estimate, estimate: Estimate | None = None, **names: str) -> str:
    """One sentence on what an estimate shows, with its interval. It may carry its own topic."""
    if isinstance(topic, Estimate):
        return say(topic.topic, topic) if isinstance(topic.topic, str) else said_of_topic(topic)
    if estimate is None:
        raise BsyncError(f"There is no estimate to say '{topic}' of.")
    if topic not in FINDINGS and topic.count("/") == 1:  # Any two arms, in their own words.
        a, b = (str(arm_named(arm)) for arm in topic.split("/"))
        topic, names = "treatment", {"a": a, "b": b}
    finding = FINDINGS[topic]
    question = finding.question.format(**names)
    if estimate.estimate is None:
        reason = f": {estimate.note}" if estimate.note else ""
        how = "was not measured" if estimate.verdict == "not measured" else "cannot be judged"
        return f"Whether {question} {how}{reason}."
    figures = f"{estimate}; {estimate.note}" if estimate.note else f"{estimate}"
    if estimate.verdict in ("lower", "higher", "equivalent"):
        template = getattr(finding, estimate.verdict)
        # A name that opens the sentence keeps its case, unless it is plain words.
        keeps_case = template.startswith("{a}") and " " not in names["a"]
        claim = template.format(margin=_margin_in_words(estimate), **names)
        return f"{claim if keeps_case else claim[0].upper() + claim[1:]} ({figures})."
    return f"The data do not settle whether {question} ({figures}{reach(estimate, False)})."


def within(context: str, sentence: str) -> str:
    """Open a sentence with where it holds, such as "In sync"."""
    return f"{context}, {sentence[0].lower()}{sentence[1:]}"


def say_of_null(caf: Estimate, null: Estimate) -> str:
    """CAF gets no verdict against 1. It is only ever read against its null."""
    if caf.estimate is None or null.estimate is None:
        return say("difference", caf if caf.estimate is None else null, a="CAF", b="its null")
    against = say("difference", contrast(caf, null), a="CAF over its null", b="1")
    return f"CAF is {caf}, where agents who hear nothing would score {null}. {against}"


def divergence_named(divergence: str) -> str:
    """For a caption over both our values and the source's."""
    return "JSD" if divergence == "jsd" else f"{divergence.upper()} (published values are JSD)"


def scope(model: str) -> str:
    """What a model's results can say about the source's."""
    kind, _, name = model.partition(":")
    if kind == "simulated":
        return (
            f"These agents are simulated ({name or 'default settings'}) and are no language model: "
            "their results show what the measures do when the truth is known."
        )
    if kind == "local":
        return (
            f"{short_name(model)} is not GPT-4o. Its results test the method, and can neither "
            "confirm nor refute what the source saw in a frontier model."
        )
    return (
        f"The source does not give its prompts, and its version of GPT-4o is retired, so results "
        f"on {name} are a new measurement and no exact replication."
    )


def listed(parts: Iterable[object]) -> str:
    """Such as "a, b and c"."""
    words = [str(part) for part in parts]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def span(values: Collection[float], digits: int = 0) -> str:
    """From the least to the most, such as "4.5–5.9", or "−1.1 to 0.5"."""
    ends = dict.fromkeys(
        f"{end:z.{digits}f}".replace("-", "−") for end in (min(values), max(values))
    )
    return (" to " if "−" in "".join(ends) else "–").join(ends)


def percent(share: Estimate) -> str:
    """Such as "31% (27–35%)"."""
    if share.estimate is None or share.low is None or share.high is None:
        return format(share, ".0%")
    value, ends = f"{Estimate(share.estimate):.0%}", f"{span([100 * share.low, 100 * share.high])}%"
    return value if ends == value else f"{value} ({ends})"


def closer(ratio: Estimate) -> str:
    """A ratio of distances between agents, to follow "agents end up"."""
    if ratio.estimate is None:
        return ratio.worded("", "", "", "")
    if ratio.low is not None and ratio.high is not None and ratio.low <= 1 <= ratio.high:
        span = f"{1 - ratio.low:.0%} closer to {ratio.high - 1:.0%} further apart"
        return f"not clearly closer together ({span}{reach(ratio)})"
    sign = 1 if ratio.estimate <= 1 else -1
    low, high = (None if end is None else sign * (1 - end) for end in (ratio.low, ratio.high))
    change, _, interval = percent(Estimate(sign * (1 - ratio.estimate), low, high)).partition(" ")
    if ratio.low is None and ratio.verdict == "inconclusive":
        interval = f"(which cannot be judged: {ratio.note})"
    return f"{change} {'closer together' if sign > 0 else 'further apart'} {interval}".strip()


def headline(following: Estimate | None, peer_weight: Estimate, plain: bool = False) -> str:
    """The answer to the study's question. Only the probe's random messages can show following."""
    in_dialogue = following.verdict if following else None
    probed = peer_weight.verdict
    evidence = f"its peer weight is {peer_weight}"
    if following:
        evidence = f"diversity of peers / self is {following}, and {evidence}"
    if plain:
        evidence = f"{percent(peer_weight)} of an answer comes from the peers"
        if peer_weight.estimate is None:
            evidence = "the peers' share in an answer cannot be told"
        if following:
            evidence += (
                f", and agents who see them end up {closer(following)} than agents who do not"
            )
    if in_dialogue == "lower" and probed == "higher":
        answer = "The model follows its peers"
    elif probed == "higher":
        answer = "The model follows its peers in the probe"
        if in_dialogue == "higher":
            answer += ", yet in dialogue they make its agents less alike"
        elif following:
            answer += ", though the dialogue shows no clear loss of diversity"
    elif in_dialogue == "lower":
        answer = "Agents who see their peers end up more alike, but are not shown to follow them"
    elif probed == "lower":
        answer = "The model moves away from its peers"
    elif in_dialogue == "higher":
        answer = "Agents who see their peers end up less alike, but are not shown to heed them"
    elif probed == "equivalent":
        answer = "Peers' answers have little or no pull on the model"
    else:
        answer = "The result is inconclusive, with no clear sign that peers' answers move the model"
    return f"{answer}: {evidence}."
