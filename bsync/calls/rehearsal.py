"""Finds the calls that a plan lacks, by playing its conversations on invented replies.

That runs the user's function once more, so it is only for a quote or the count in a refusal.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from bsync.calls import tokens
from bsync.calls.budget import Tokens
from bsync.calls.jobs import Job
from bsync.calls.log import Log
from bsync.calls.player import Play, Player
from bsync.calls.stand_ins import LIKELY, Manner, StandIns
from bsync.errors import BsyncError
from bsync.experiment.conversations import Conversations, Dialogue
from bsync.experiment.kinds import ReplyFormat

MOST_STEPS_COUNTED = 200
WITHOUT_END = f"a conversation had not ended after {MOST_STEPS_COUNTED} steps"
TRY_ONE_ITEM = "Collect one item first, and it will be given real ones"


class Lack(NamedTuple):
    """A call that is still to be made. Conversations that share one give it the same `name`."""

    name: tuple[Log | None, str]
    model: str
    tokens: Tokens
    reply_format: ReplyFormat
    is_read: bool
    """Whether its reply is more than words, so that the function may well turn on it."""
    has_pictures: bool


@dataclass
class Rehearsal:
    """The calls that one entry lacks, by the place of their item."""

    lacking: dict[int, list[Lack]] = field(default_factory=dict)
    stopped_by: str | None = None
    """Why there may be more calls than these, if there may."""

    @property
    def calls(self) -> list[Lack]:
        """All of them."""
        return [lack for lacks in self.lacking.values() for lack in lacks]


def _lack(player: Player, job: Job, stand_ins: StandIns) -> Lack:
    request = job.request()
    count = tokens.longest_prompt if stand_ins.manner.fills_the_cap else tokens.likely_prompt
    cap = request.max_tokens or player.known(job.model).table.max_tokens
    size = Tokens(count(request), stand_ins.reply_tokens(job, cap))
    is_read = job.reply_format != "text" or job.ask.read is not None
    return Lack((job.log, job.key), job.model, size, job.reply_format, is_read, bool(job.pictures))


def _play_out(play: Play, stand_ins: StandIns, steps: int, found: list[Lack]) -> str | None:
    """Add to `found` what the play lacks in so many steps. Returns why that may not be all."""
    player = stand_ins.player
    for _ in range(steps):
        jobs = player.go_on(play)
        if not jobs:
            return None
        lacks = [_lack(player, job, stand_ins) for job in jobs]
        found += lacks
        for place, (job, lack) in enumerate(zip(jobs, lacks, strict=True)):
            if not stand_ins.answer(job, place, lack.tokens.reply):
                return f"a `read` took none of the invented replies. {TRY_ONE_ITEM}"
    return WITHOUT_END if player.go_on(play) else None


def rehearse(player: Player, entry: Conversations, manner: Manner = LIKELY) -> Rehearsal:
    """What the entry lacks, if its replies come in that manner."""
    found, stand_ins, steps = Rehearsal(), StandIns(player, manner), MOST_STEPS_COUNTED + 1
    for real in player.unfinished([entry]):
        place = real.dialogue.place
        play, found.lacking[place] = Play(Dialogue(entry, place), is_real=False), []
        try:
            why = _play_out(play, stand_ins, steps, found.lacking[place])
        except BsyncError as error:  # The real replies raised nothing, so a stand-in may be why.
            why = "on invented replies, " + str(error).partition("\n")[0]
        found.stopped_by = found.stopped_by or why
        if why == WITHOUT_END:
            steps = 1  # The other items would take as long.
    return found


def distinct(lacks: Iterable[Lack]) -> list[Lack]:
    """Each call once, though several conversations may share it."""
    return list({lack.name: lack for lack in lacks}.values())


def calls_to_go(player: Player, entries: Iterable[Conversations]) -> int:
    """About how many calls those entries lack."""
    return len(distinct(lack for entry in entries for lack in rehearse(player, entry).calls))
