"""The report's glossary: the terms that belong to the measures which a result holds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from bsync.analysis.estimates import Estimate
from bsync.tools.page.stopping import Stopping
from bsync.tools.result import BEATS_VOTING, Result

MEANINGS = {
    "arm": "A set of groups that were treated alike.",
    "nosync": "A control, in which an agent sees no message.",
    "self": "A control, in which an agent sees only its own last answer.",
    "peers": "The arm in which it also sees the others' answers.",
    "sync": "As peers, but its own line is already blended with the others' mean.",
    "the group's vote": "Its commonest answer.",
    "voting at once": "Taking the commonest first answer, before any talk.",
    "independent votes": (
        "How many voters with unrelated errors the group is worth. Questions that differ in "
        "difficulty lower it too, so only a gap to a control is due to talk."
    ),
    "expected values": "Averages over the luck of each agent's last draw.",
    "points": "Percentage points.",
    "gap": "One result minus another. Gaps are not corrected for their number.",
    "could have seen": "An effect this large is found four times in five.",
    "diversity": "The distance between agents, in one arm over another.",
    "convergence": "The distance in an arm's last round, over its first.",
    "caf, caf_null": (
        "The Coupling Amplification Factor of Liu (2026), as we read it, and what agents who hear "
        "nothing would score. Read one only against the other."
    ),
    "caf_matched": "That factor, scored so that no influence gives 1.",
    "log loss, Brier score": "Two measures of a forecast's error.",
    "lower, higher": "The whole interval is below, or above, no effect.",
    "equivalent": "It lies within 10% of 1, or for a share within 0.05 of 0.",
    "inconclusive": "The interval is too wide for a verdict.",
    "unadjusted": "Not the headline, and not corrected for multiple tests.",
}
TERMS_OF_VERDICTS = {
    "lower": "lower, higher",
    "higher": "lower, higher",
    "equivalent": "equivalent",
    "inconclusive": "inconclusive",
}


@dataclass
class Terms:
    """Meanings by term: of those in sight as the page opens, and of those in its folds."""

    in_sight: dict[str, str]
    folded: dict[str, str]


def terms_of(result: Result, stopping: Stopping | None, pictures: Collection[str]) -> Terms:
    """The glossary of a page that has that section on rounds, and the pictures of those names."""
    in_sight = {*_of_answers(result), *_of_pictures(result, pictures)}
    if stopping:
        in_sight.add("points")
    if any(gap.verdict == "inconclusive" and gap.detectable for gap in _effects(result, stopping)):
        in_sight.add("could have seen")
    folded = set(_of_estimates(result)) - in_sight
    return Terms(_explained(in_sight), _explained(folded))


def _explained(terms: set[str]) -> dict[str, str]:
    return {term: meaning for term, meaning in MEANINGS.items() if term in terms}


def _of_verdicts(estimates: Collection[Estimate]) -> Iterator[str]:
    for estimate in estimates:
        if estimate.verdict in TERMS_OF_VERDICTS:
            yield TERMS_OF_VERDICTS[estimate.verdict]


def _of_answers(result: Result) -> Iterator[str]:
    """The terms of the verdict, and of the table of answers."""
    if len(result.convergence) > 1:
        yield "arm"
    if BEATS_VOTING in result.in_short:
        yield "voting at once"
    if result.expected:
        yield "expected values"
    if result.pressure:
        yield "points"
    for measures in result.answers.values():
        if "vote_last" in measures:
            yield "the group's vote"
        if "independent_votes_last" in measures:
            yield "independent votes"
    for gaps in result.judged["answer_gaps"].values():
        yield "gap"
        yield from _of_verdicts(gaps.values())


def _effects(result: Result, stopping: Stopping | None) -> Iterator[Estimate]:
    """The estimates that the page's sentences are about."""
    yield from result.probe.values()
    yield from result.convergence.values()
    yield from result.pressure_rise_by_model.values()
    if result.pressure_rise:
        yield result.pressure_rise
    for measures in result.comparisons.values():
        yield measures["diversity"]
    for kind in ("answer_gaps", "answer_changes"):
        for measures in result.judged[kind].values():
            yield from measures.values()
    if stopping:
        yield from stopping.gaps.values()


def _of_pictures(result: Result, pictures: Collection[str]) -> Iterator[str]:
    if "ratios" in pictures:
        yield "convergence"
        if result.comparisons:
            yield "diversity"
    if "scores" in pictures:
        yield "log loss, Brier score"


def _of_estimates(result: Result) -> Iterator[str]:
    """The terms of the folded table that has every other estimate."""
    if result.accuracy:
        yield "log loss, Brier score"
    if "peers/self" in result.comparisons:
        yield from ("self", "peers")
    if "sync/nosync" in result.comparisons:
        yield from ("sync", "nosync")
    for measure, of, estimate in result.estimates():
        yield from _of_verdicts([estimate])
        if measure in ("diversity", "convergence", "caf_matched"):
            yield measure
        if measure == "caf_null":
            yield "caf, caf_null"
        if result.is_unadjusted(measure, of, estimate):
            yield "unadjusted"
