"""The source's claims, and the rule that judges them."""

from typing import NamedTuple

from bsync.analysis.estimates import Estimate

CLAIMS = {
    "claim_text": "Text communication homogenizes",
    "claim_image": "Image communication homogenizes",
    "claim_group_size": "Group size reverses the direction",
    "claim_models": "Models differ",
    "claim_stateless": "Coupling is stateless",
    "claim_social": "The effect is specifically social",
}
CONCLUSIVE = ("lower", "higher", "equivalent")


class Claim(NamedTuple):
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
