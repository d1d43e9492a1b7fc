"""What comes back from a model: each call as it is logged, and the answer that a function gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from bsync.experiment.kinds import Vector, sums_to

Status = Literal["valid", "invalid", "empty", "truncated", "refused", "blocked"]

ASKED_AGAIN = ("invalid", "empty")
MAX_ATTEMPTS = 3


class Call(Struct, kw_only=True, gc=False):  # A log may hold a million, and none is in a cycle.
    """One attempt at a request. docs/log-format.md explains the fields."""

    reply: str
    status: Status
    reason: str | None = None
    vote: str | None = None
    vector: Vector | None = None
    mass: float | None = None
    raw_sum: float | None = None
    sentence: str | None = None
    model: str = ""
    served: str = ""
    server: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    in_outage: bool = False
    """It is blank, and so was the next test of the server. This is never logged."""
    is_checked: bool = False
    """The checks on its model have seen it. Nor is this logged."""

    @property
    def is_blank(self) -> bool:
        """Whether nothing came back, as when a server is down."""
        return self.status in ASKED_AGAIN and not self.reply.strip()

    @property
    def is_off_the_sum(self) -> bool:
        """Whether its numbers missed 1 as written, and were scaled. Only a local model's are."""
        return self.raw_sum is not None and not sums_to(self.raw_sum, 1)

    @property
    def is_drawn_here(self) -> bool:
        """Whether the model wrote probabilities, from which we drew the vote."""
        return bool(self.vote and self.vector) and self.mass is None


def is_settled(attempts: Sequence[Call]) -> bool:
    """Whether a request's attempts hold its answer, or it is missing for good."""
    if not attempts:
        return False
    return attempts[-1].status not in ASKED_AGAIN or len(attempts) >= MAX_ATTEMPTS


@dataclass(slots=True, unsafe_hash=True)  # Freezing it would double the time to make one.
class Answer:
    """The reply to a request. `mass` is the probability that the model gave to any letter."""

    text: str
    status: Status
    vote: str | None = None
    probabilities: dict[str, float] | None = None
    mass: float | None = None
    value: Any = None

    @property
    def valid(self) -> bool:
        """Whether the reply is whole, and could be read."""
        return self.status == "valid"
