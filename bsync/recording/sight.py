"""Makes sure that a server passes images on to its model. Some drop them without a word."""

import re
from collections.abc import Callable
from io import BytesIO

from PIL import Image

from bsync.errors import BsyncError
from bsync.experiment.design import Slot
from bsync.experiment.prompts import Request
from bsync.recording.transcript import Job, Transcript

QUESTION = "Name the colour that fills this picture, in one word."
COLOUR = "purple"
ITS_NAMES = re.compile("purple|violet|magenta", re.IGNORECASE)
FEWEST_IMAGE_TOKENS = 8

WITH_IMAGE, WITHOUT_IMAGE = Slot("sight", 0, 1, 0), Slot("sight", 0, 2, 0)


def _request(with_image: bool) -> Request:
    picture = BytesIO()
    Image.new("RGB", (512, 384), COLOUR).save(picture, "PNG")
    image = picture.getvalue() if with_image else None
    return Request("You describe pictures.", QUESTION, "", image, "sentence", (), 1.0, seed=0)


def _shows_sight(transcript: Transcript) -> bool:
    """The model named the colour, or the image added to the tokens that were billed."""
    seen, blind = transcript.attempts(WITH_IMAGE), transcript.attempts(WITHOUT_IMAGE)
    if seen and ITS_NAMES.search(seen[-1].reply):
        return True
    counts = [calls[-1].tokens_in for calls in (seen, blind) if calls and calls[-1].tokens_in]
    return len(counts) == 2 and (counts[0] or 0) - (counts[1] or 0) >= FEWEST_IMAGE_TOKENS


def check(transcript: Transcript, call: Callable[[Job, Request], None]) -> None:
    """Costs at most two calls, once a log. They are logged under the arm `sight`."""
    for slot in (WITH_IMAGE, WITHOUT_IMAGE):
        if not _shows_sight(transcript):
            call(Job(transcript, slot), _request(slot == WITH_IMAGE))
    if not _shows_sight(transcript):
        raise BsyncError(
            "The server seems to drop images: a test picture added no tokens, and the model did "
            f"not name its colour (it said {transcript.attempts(WITH_IMAGE)[-1].reply[:80]!r}). "
            "Use a vision model, or set vision = false in its table in study.toml."
        )
