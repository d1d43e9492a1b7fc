"""What the collector and a model know of each other."""

import base64
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from bsync.calls.requests import Request
from bsync.errors import notice
from bsync.experiment.pictures import PLACE, Picture
from bsync.experiment.settings import RequestSettings

Problem = Literal["blocked", "refused", "truncated", "empty", "invalid"]
CUT_OFF = "the reply reached the token cap"
NO_CHANCES = "its letter has no probabilities"
NO_ROOM = "the token cap ran out before the reply began"
TOO_LONG = "the chat is longer than the model's context"
LITTLE_MASS = 0.5
FLOOR = -9999
"""The log-probability that servers give to a token that cannot be drawn."""


def under(settings: RequestSettings, request: Request) -> Request:
    """The request as a model with these settings gets it."""
    request = replace(request, max_tokens=request.max_tokens or settings.max_tokens)
    if settings.system_role:
        return request
    turns: list[tuple[str, str]] = []
    previous = None
    for role, content in request.turns:
        role = "system" if role == "developer" else role
        # Templates without a system role tend to refuse two user turns in a row, too.
        if {previous, role} in ({"system"}, {"system", "user"}):
            content = f"{turns.pop()[1]}\n\n{content}"
        turns.append(("user" if role == "system" else role, content))
        previous = role
    return replace(request, turns=tuple(turns))


def parts_of(text: str) -> list[str | None]:
    """A turn's texts, with None where a picture stands between them."""
    parts: list[str | None] = []
    for words in text.split(PLACE):
        parts += [words, None] if words else [None]
    return parts[:-1]


def chat(request: Request) -> list[dict[str, Any]]:
    """The conversation in the shape of the chat completions API."""
    pictures = iter(request.pictures)

    def part(words: str | None) -> dict[str, Any]:
        if words is None:
            return {"type": "image_url", "image_url": {"url": data_url(next(pictures))}}
        return {"type": "text", "text": words}

    messages = []
    for role, text in request.turns:
        has_pictures = request.pictures and PLACE in text
        content = list(map(part, parts_of(text))) if has_pictures else text
        messages.append({"role": role, "content": content})
    return messages


@lru_cache(maxsize=32)
def data_url(picture: Picture) -> str:
    """The picture as a URL that holds it."""
    mime = Image.open(BytesIO(picture.data)).get_format_mimetype()
    return f"data:{mime};base64,{base64.b64encode(picture.data).decode()}"


def tempered(scores: np.ndarray, temperature: float) -> np.ndarray:
    """From the letters' log-probabilities to their chances among themselves, at a temperature."""
    if not temperature:
        return np.eye(len(scores))[scores.argmax()]
    weights = np.exp((scores - scores.max()) / temperature)
    return weights / weights.sum()


class Candidate(NamedTuple):
    """A token that a server lists."""

    text: str
    logprob: float


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back. Token counts are None when the model does not report them."""

    text: str
    served: str
    problem: Problem | None = None
    reason: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    retries: int = 0
    probabilities: tuple[float, ...] | None = None
    """Those that a letter was drawn from, if the model gives them."""
    mass: float | None = None
    """The share of the whole vocabulary's probability that the letters had."""
    tokens: tuple[list[Candidate], ...] = ()
    """From a server that lists them: each token that it wrote, and then its likeliest ones."""
    lost_tries: int = 0
    """Earlier tries that timed out or broke off, which the server may have finished and billed."""


Exchange = Callable[[Request], Awaitable[Reply]]
"""Gets a served model's reply, with the usual tries and pace, for a check on the server."""


@dataclass
class MassWatch:
    """Warns, once, when over a tenth of a model's votes come from letters that hold little."""

    model: str
    votes: int = 0
    faint: int = 0
    warned: bool = False

    def see(self, reply: Reply) -> None:
        """Count a vote, and warn if the time has come."""
        if reply.mass is None or self.warned:
            return
        self.votes, self.faint = self.votes + 1, self.faint + (reply.mass < LITTLE_MASS)
        if self.faint >= max(3, self.votes / 10):
            self.warned = True
            notice(
                f"In {self.faint} of the first {self.votes} votes of {self.model}, the letters "
                f"held under {LITTLE_MASS:.0%} of the probability (the last, {reply.mass:.1%}), so "
                "it meant to write something else. Reword the prompt, or turn its thinking off."
            )


class Model:
    """Answers requests, and knows nothing of rounds or arms.

    A future fails with BsyncError when the run cannot go on. That is never a missing answer.
    """

    capacity = 1
    """How many requests it can usefully hold at once."""

    may_drop_images = False

    server: str | None = None
    """Where its calls go, if they go anywhere."""

    def submit(self, request: Request) -> "Future[Reply]":
        """Start to answer the request."""
        raise NotImplementedError

    def provider_fields(self) -> dict[str, Any]:
        """Fields that every request carries beside the logged settings, for the log's header."""
        return {}

    def tests_for(self, request: Request) -> int:
        """How many more requests it may send along with this one, to test its server."""
        return 0

    def resume(self, begun_with: Collection[str]) -> None:
        """Sample as a log that it will extend began, which had those `provider_fields`."""

    def halt(self) -> None:
        """Start nothing more. Futures that wait for their turn or for a retry end at once."""

    def close(self) -> None:
        """Abandon what is still running, and free the resources."""
