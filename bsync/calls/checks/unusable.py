"""Counts unusable replies, and says when they are too many.

Dropping them selects among answers, and so does asking again: an agent that is unreadable whenever
it is wrong seems to improve.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bsync.calls.backends import is_simulated
from bsync.calls.backends.failures import IN_TABLE, RESUME
from bsync.calls.backends.model import NO_CHANCES, TOO_LONG
from bsync.calls.backends.responses import ONLY_THINKING
from bsync.calls.jobs import Job
from bsync.errors import BsyncError
from bsync.experiment.answers import Call, is_settled
from bsync.experiment.conversations import Conversations

FEWEST_TO_STOP_FOR = 5
FEWEST_TO_STOP_A_RUN = 20
EXAMPLES = 3

REMEDIES = {
    "invalid": "Reword the task or the message, or use a more capable model.",
    "truncated": (
        f"It may be thinking. Raise max_tokens {IN_TABLE}, or turn thinking off there with "
        'extra, such as reasoning_effort = "none".'
    ),
    "empty": f"Check the server and its log. {RESUME}",
    "blocked": "The provider's filter objects to this task. Reword it, or use another provider.",
    "refused": "The model declines this task. Reword it, or use another model.",
    NO_CHANCES: "The tokens that the server lists do not show the letter. Do without logprobs.",
    TOO_LONG: (
        "Shorten the chat, or lower max_tokens. If you raise the server's context instead, move "
        "this log away, or these replies stay missing."
    ),
    ONLY_THINKING: (
        "Thinking never counts as the answer. Start the server without its reasoning parser, "
        f"or with one that fits the model and its thinking switch. {RESUME}"
    ),
}


def remedy_for(job: Job, call: Call) -> str:
    """What to do about an unusable call of that job."""
    if is_simulated(job.model):
        return "Without options, simulated agents write one fixed sentence. Use a real model."
    if call.reason in REMEDIES:
        return REMEDIES[call.reason]
    if call.is_blank:
        return REMEDIES["empty"]
    if call.status == "truncated" and job.ask.max_tokens:
        return "Raise max_tokens in `ask`, or ask for less. The model may be thinking."
    if call.status == "invalid" and call.server and job.reply_format == "json":
        return f"Try json_mode {IN_TABLE}, or a more capable model."
    return REMEDIES[call.status]


def most_unusable(entry: Conversations, replies: int) -> int:
    """How many of that many first attempts may be unusable before the entry stops.

    The source's protocol counts its losses beside each result, and allows half. So that chance
    alone does not stop it early on, it gets a margin.
    """
    allowed = entry.allow_unusable * replies + 1e-9
    if entry.run:
        return max(FEWEST_TO_STOP_A_RUN - 1, math.floor(allowed + math.sqrt(replies)))
    return max(FEWEST_TO_STOP_FOR - 1, math.floor(allowed))


@dataclass
class ReplyCounts:
    """Of requests. `unusable` is by the first attempt, and `missing` by the last."""

    replies: int = 0
    unusable: int = 0
    asked_again: int = 0
    cut_off: int = 0
    missing: int = 0

    def __str__(self) -> str:
        return (
            f"{self.unusable:,} of {self.replies:,} replies were unusable at first, "
            f"{self.asked_again:,} asked again, {self.cut_off:,} cut off, and "
            f"{self.missing:,} unusable in the end"
        )


@dataclass
class Tally:
    """One model's replies to one entry of a plan, whether they are logged or new."""

    entry: Conversations
    title: str
    model: str
    counts: ReplyCounts = field(default_factory=ReplyCounts)
    examples: list[tuple[Call, str]] = field(default_factory=list)

    def see(self, job: Job) -> None:
        """Count the job's latest attempt."""
        last, is_over = job.attempts[-1], is_settled(job.attempts)
        # A blank reply waits to be counted, since it may yet prove to be from an outage.
        if not job.is_counted and (is_over or not last.is_blank):
            job.is_counted = True
            self._count_first(job)
        if is_over:
            self.counts.asked_again += len(job.attempts) > 1
            self.counts.cut_off += last.status == "truncated"
            self.counts.missing += last.status != "valid"

    def _count_first(self, job: Job) -> None:
        self.counts.replies += 1
        for first in job.attempts:
            if not first.in_outage:
                break
        if first.status != "valid":
            self.counts.unusable += 1
            if len(self.examples) < EXAMPLES:
                self.examples.append((first, remedy_for(job, first)))

    def objection(self) -> BsyncError | None:
        """Why to stop, if too many were unusable."""
        unusable, replies = self.counts.unusable, self.counts.replies
        if not unusable or unusable <= most_unusable(self.entry, replies):
            return None
        lines = [
            f"Stopped: in {self.title}, {unusable:,} of {replies:,} first attempts of {self.model} "
            f"were unusable ({unusable / replies:.1%}). The replies that are left, or that were "
            "asked for again, may not be typical. For example:"
        ]
        for call, _ in self.examples:
            lines.append(f"  {call.status} ({call.reason}): {call.reply[:200]!r}")
        lines += dict.fromkeys(remedy for _, remedy in self.examples)
        limit = f"conversations(…, allow_unusable={self.entry.allow_unusable:g})"
        if self.entry.run:
            limit = f"allow_unusable={self.entry.allow_unusable:g}, in `measure` or `.run`"
        lines.append(
            f"The limit is {limit}. Raise it only if your analysis allows for such replies. "
            "Every reply so far is kept."
        )
        return BsyncError("\n".join(lines))


def total_of(tallies: Iterable[Tally]) -> ReplyCounts:
    """The counts of several tallies, added up."""
    total = ReplyCounts()
    for tally in tallies:
        for name, count in vars(tally.counts).items():
            setattr(total, name, getattr(total, name) + count)
    return total


def report(tallies: Sequence[Tally]) -> str:
    """The total and, where it has several parts, each part that had any trouble."""
    lines = [f"Conversations: {total_of(tallies)}."]
    if len(tallies) > 1:
        for tally in tallies:
            if tally.counts.unusable or tally.counts.asked_again:
                lines.append(f"  {tally.title}, {tally.model}: {tally.counts}.")
    return "\n".join(lines)
