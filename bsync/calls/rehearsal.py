"""Finds the calls that a plan lacks, by playing its conversations on invented replies.

That runs the user's function once more, so it is only for a quote or the count in a refusal.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from bsync.calls import tokens
from bsync.calls.budget import Tokens
from bsync.calls.jobs import Job
from bsync.calls.player import Play, Player
from bsync.calls.stand_ins import LIKELY, Manner, StandIns
from bsync.errors import BsyncError
from bsync.experiment.conversations import Conversations, Dialogue

MOST_STEPS_COUNTED = 200


class Lack(NamedTuple):
    """A call that is still to be made. Conversations that share one give it the same `name`."""

    name: tuple[object, str]
    model: str
    tokens: Tokens
    is_a_vote: bool
    has_pictures: bool


@dataclass
class Rehearsal:
    """The calls that one entry lacks, by the place of their item."""

    lacking: dict[int, list[Lack]] = field(default_factory=dict)
    is_cut_short: bool = False
    """There are more calls than these, or may be."""

    @property
    def calls(self) -> list[Lack]:
        """All of them."""
        return [lack for lacks in self.lacking.values() for lack in lacks]


def _lack(player: Player, job: Job, stand_ins: StandIns) -> Lack:
    request = job.request()
    count = tokens.longest_prompt if stand_ins.manner.fills_the_cap else tokens.likely_prompt
    cap = request.max_tokens or player.known(job.model).table.max_tokens
    size = Tokens(count(request), stand_ins.reply_tokens(job, cap))
    return Lack((job.log, job.key), job.model, size, bool(job.ask.options), bool(job.pictures))


def _play_out(
    player: Player, play: Play, stand_ins: StandIns, steps: int, found: list[Lack]
) -> bool:
    """Add to `found` what the play lacks in so many steps. True means that this was all."""
    for _ in range(steps):
        jobs = player.go_on(play)
        if not jobs:
            return True
        lacks = [_lack(player, job, stand_ins) for job in jobs]
        found += lacks
        for place, (job, lack) in enumerate(zip(jobs, lacks, strict=True)):
            if not stand_ins.answer(job, place, lack.tokens.reply):
                return False
    return not player.go_on(play)


def rehearse(player: Player, entry: Conversations, manner: Manner = LIKELY) -> Rehearsal:
    """What the entry lacks, if its replies come in that manner."""
    found, stand_ins, steps = Rehearsal(), StandIns(manner), MOST_STEPS_COUNTED + 1
    for real in player.unfinished([entry]):
        place = real.dialogue.place
        play, lacks = (
            Play(Dialogue(entry, place), is_real=False),
            found.lacking.setdefault(place, []),
        )
        try:
            is_whole = _play_out(player, play, stand_ins, steps, lacks)
        except BsyncError:
            is_whole = False  # The real replies raised nothing, so a stand-in is to blame.
        if not is_whole:
            found.is_cut_short = True
        if play.dialogue.steps > MOST_STEPS_COUNTED and not is_whole:
            steps = 1  # The other items would take as long.
    return found


def distinct(lacks: Iterable[Lack]) -> list[Lack]:
    """Each call once, though several conversations may share it."""
    return list({lack.name: lack for lack in lacks}.values())


def calls_to_go(player: Player, entries: Iterable[Conversations]) -> int:
    """About how many calls those entries lack."""
    return len(distinct(lack for entry in entries for lack in rehearse(player, entry).calls))
