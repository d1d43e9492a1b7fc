"""What every kind of model offers to the collector, and the reply that it gives."""

from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from bsync.calls.requests import Request

Problem = Literal["blocked", "refused", "truncated", "empty", "invalid"]
CUT_OFF = "the reply reached the token cap"
NO_CHANCES = "its letter has no probabilities"
NO_ROOM = "the token cap ran out before the reply began"
TOO_LONG = "the chat is longer than the model's context"
FLOOR = -9999
"""The log-probability that servers give to a token that cannot be drawn."""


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
