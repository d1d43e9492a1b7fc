"""The source's claims, and the rule that judges them."""

from collections.abc import Sequence
from typing import NamedTuple

from bsync.analysis.estimates import Estimate
from bsync.analysis.observed import Observed
from bsync.publishing.origins import short_name
from bsync.publishing.wording import closer, listed

CLAIMS = {
    "claim_text": "Talk about a text makes agents alike",
    "claim_image": "So does talk about a picture",
    "claim_group_size": "Groups of three grow apart instead",
    "claim_social": "The effect is specifically social",
    "claim_stateless": "It ends when the message does",
    "claim_models": "Models differ in it",
}
REPLICATES, DOES_NOT, UNTESTED = "replicates", "does not replicate", "untested"
ANSWERS = {
    REPLICATES: "The claim replicates.",
    DOES_NOT: "The claim does not replicate.",
    UNTESTED: "The claim is untested.",
}
CONCLUSIVE = ("lower", "higher", "equivalent")


class Claim(NamedTuple):
    """Whether a claim replicates, does not or is untested, and a sentence on what was measured."""

    verdict: str
    measured: str


def all_of(*conditions: tuple[Estimate, str]) -> str:
    """Seen when each estimate has the verdict beside it; not seen when one clearly has another."""
    if any(e.verdict in CONCLUSIVE and e.verdict != wanted for e, wanted in conditions):
        return "not seen"
    if not conditions or any(e.verdict == "not measured" for e, _ in conditions):
        return "not measured"
    return "seen" if all(e.verdict == wanted for e, wanted in conditions) else "inconclusive"


def any_differs(*contrasts: Estimate) -> str:
    """Seen when some contrast excludes its null; not seen when all are equivalent to it."""
    verdicts = {contrast.verdict for contrast in contrasts}
    if verdicts & {"lower", "higher"}:
        return "seen"
    if not verdicts:
        return "not measured"
    return "not seen" if verdicts == {"equivalent"} else "inconclusive"


def why_untested(*runs: Observed) -> str:
    """Why these runs can support no claim about talk, or "" if they can."""
    for run in runs:
        model = short_name(run.experiment.title)
        if not run.measured:
            return f"{model} cannot see pictures."
        if run.gate.faults:
            return f"{model} cannot do the task: {listed(run.gate.faults)}."
    return ""


def as_a_fall(rise: float) -> float:
    """The fall in a ratio that is as easy to detect as this rise: 0.2 for 0.25."""
    return rise / (1 + rise)


def judged(
    outcome: str, measured: str, estimates: Sequence[Estimate], runs: Sequence[Observed]
) -> Claim:
    """One of three verdicts, from what `all_of` or `any_differs` made of the estimates.

    `measured` says what the runs showed. It is withheld if their agents fail the gate.
    """
    reason = why_untested(*runs)
    if reason:
        return Claim(UNTESTED, reason)
    if outcome == "seen":
        return Claim(REPLICATES, measured)
    # A ratio of zero has no interval, and still has a verdict.
    if not estimates or any(e.low is None and e.verdict != "lower" for e in estimates):
        return Claim(UNTESTED, "Too little was recorded to judge it.")
    rise = max(estimate.detectable or 0 for estimate in estimates)
    least = f"a rise of {rise:.0%}, or a fall of {as_a_fall(rise):.0%}"
    return Claim(DOES_NOT, f"{measured} In each comparison, this run could have seen {least}.")


def against_controls(run: Observed, arm: str) -> str:
    """To follow "agents end up": how far apart the arm leaves them, beside either control."""
    silent, alone = (closer(run.diversity(arm, control)) for control in ("nosync", "self"))
    return f"{silent} than with no message, and {alone} than with only their own answer"
