"""Stops a run whose local model cannot write probabilities that sum to 1.

Such replies are scaled and never asked for again, so no other check would notice them.
"""

from dataclasses import dataclass

from bsync.errors import BsyncError
from bsync.experiment.answers import Call

REPLIES_BEFORE_JUDGING = 20


@dataclass
class SumWatch:
    """One model's distributions, in one entry of a plan."""

    model: str
    replies: int = 0
    off: int = 0
    example: str = ""

    def see(self, call: Call) -> None:
        """Count a valid reply."""
        self.replies += 1
        if call.is_off_the_sum:
            self.off += 1
            self.example = f"{call.reply}, which sums to {call.raw_sum:g}"

    def objection(self, is_complete: bool) -> BsyncError | None:
        """Why to stop, if most are off. Until the end, that must be more than chance would give."""
        if not is_complete and self.replies < REPLIES_BEFORE_JUDGING:
            return None
        margin = 0 if is_complete else self.replies**0.5
        if self.off <= self.replies / 2 + margin:
            return None
        return BsyncError(
            f"Stopped: {self.model} cannot do this task, since its numbers do not sum to 1. "
            f"Of {self.replies:,} replies, {self.off:,} were off by over 0.05, such as "
            f"{self.example}. What talk does to such replies would say nothing about "
            "opinions. Use a more capable model, or multiple-choice questions (--questions)."
        )
