"""Stops a run whose server does not draw its votes from the probabilities that it lists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bsync.errors import BsyncError

ODDS_TO_STOP = 10_000
LEAST_DOUBT = 0.1
LEAST_DOUBT_BELIEVED = 0.02


@dataclass
class DrawWatch:
    """Weighs whether votes are drawn from their probabilities, against two ways of not being.

    Each figure is a log likelihood ratio. If the draws are honest, the chance that one ever
    reaches the odds to stop is at most one in those odds, however long the run (Ville's
    inequality). Both rivals are far from the truth, so a trimmed tail favours neither.
    """

    model: str
    too_sure: float = 0.0
    too_random: float = 0.0
    votes: int = 0
    others: int = 0
    expected: float = 0.0

    def see(self, chances: Sequence[float], vote: int) -> None:
        """Weigh a vote, given as its place among the `chances`."""
        doubt = 1 - max(chances)
        is_other = vote != chances.index(max(chances))
        self.votes += 1
        self.others += is_other
        self.expected += doubt

        def evidence(claimed: float, rival: float) -> float:
            return math.log(rival / claimed if is_other else (1 - rival) / (1 - claimed))

        if doubt >= LEAST_DOUBT:
            self.too_sure += evidence(doubt, doubt / 10)
        doubt = max(doubt, LEAST_DOUBT_BELIEVED)  # Or one stray vote would decide.
        self.too_random += evidence(doubt, doubt + (1 - doubt) / 4)

    @property
    def is_against_them(self) -> bool:
        """Whether the votes are too unlike draws from their probabilities to go on."""
        return max(self.too_sure, self.too_random) >= math.log(ODDS_TO_STOP)

    def objection(self) -> BsyncError:
        """The error to stop with."""
        return BsyncError(
            f"The votes of {self.model} disagree with their probabilities: {self.others:,} of "
            f"{self.votes:,} were not the likeliest letter, where about {self.expected:,.0f} "
            "should be. The server seems to ignore the temperature, or to keep only its likeliest "
            "tokens. Correct its sampling and move this log away, or do without logprobs."
        )
