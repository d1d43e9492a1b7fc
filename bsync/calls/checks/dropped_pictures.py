"""Makes sure that a server passes pictures on to its model. Some drop them without a word."""

import re
from dataclasses import dataclass
from io import BytesIO

from PIL import Image

from bsync.calls.jobs import Job
from bsync.calls.lines import CHECK, WITH_PICTURE, WITHOUT_PICTURE
from bsync.calls.log import Log
from bsync.errors import BsyncError
from bsync.experiment.answers import Call
from bsync.experiment.asks import Ask
from bsync.experiment.pictures import PLACE, Picture

PERSONA = "You describe pictures."
QUESTION = "Name the colour that fills this picture, in one word."
COLOUR = "purple"
ITS_NAMES = re.compile("purple|violet|magenta", re.IGNORECASE)
FEWEST_IMAGE_TOKENS = 32
"""Ollama leaves a few tokens, "[img-0]", where it drops a picture."""
FEWEST_TOKENS = 16


def _latest(log: Log, purpose: str, server: str | None) -> Call | None:
    for key in reversed(log.attempts):
        if key.startswith(CHECK + purpose) and log.attempts[key][-1].server == server:
            return log.attempts[key][-1]
    return None


def is_test_of_sight(key: str) -> bool:
    """Whether the call with that key is one of the two."""
    return key.startswith((CHECK + WITH_PICTURE, CHECK + WITHOUT_PICTURE))


def shows_sight(log: Log, server: str | None) -> bool:
    """Whether the model named the colour, or the picture added to the tokens that were billed."""
    seen, blind = _latest(log, WITH_PICTURE, server), _latest(log, WITHOUT_PICTURE, server)
    if seen and ITS_NAMES.search(seen.reply):
        return True
    if not (seen and seen.tokens_in and blind and blind.tokens_in):
        return False
    return seen.tokens_in - blind.tokens_in >= FEWEST_IMAGE_TOKENS


@dataclass
class SightTest:
    """Of the model at `server`. It costs at most two calls, which a log keeps for later runs."""

    server: str | None
    calls_made: int = 0
    has_passed: bool = False

    def is_passed(self, job: Job) -> bool:
        """Whether this run, or the job's log, has shown that the model sees."""
        assert job.log
        if not self.has_passed:
            self.has_passed = shows_sight(job.log, self.server)
        return self.has_passed

    def next_call(self, job: Job) -> Job:
        """The test to make before that job, or an error if both have failed."""
        assert job.log
        if self.calls_made == 2:
            seen = _latest(job.log, WITH_PICTURE, self.server)
            raise BsyncError(
                "The server seems to drop images: a test picture added no tokens, and the model "
                f"did not name its colour (it said {seen and seen.reply[:80]!r}). Use a vision "
                "model, or set vision = false in its table in study.toml."
            )
        purpose, question = WITHOUT_PICTURE, QUESTION
        pictures: tuple[Picture, ...] = ()
        if self.calls_made == 0:
            file = BytesIO()
            Image.new("RGB", (512, 384), COLOUR).save(file, "PNG")
            purpose, question, pictures = (
                WITH_PICTURE,
                PLACE + QUESTION,
                (Picture.of(file.getvalue()),),
            )
        turns = ("system", PERSONA), ("user", question)
        # A model that thinks first needs as much room here as its own requests give it.
        room = max(job.ask.max_tokens, FEWEST_TOKENS) if job.ask.max_tokens else None
        ask = Ask(job.model, turns, max_tokens=room, pictures=pictures)
        key = job.log.spare_key(purpose)
        return Job(job.dialogue, ask, job.model, "text", pictures, job.log, key)
