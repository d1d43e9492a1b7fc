"""What the collector and a model know of each other."""

import base64
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any, Literal

from PIL import Image


@dataclass(frozen=True, slots=True)
class Request:
    """One fresh conversation. Only simulated agents read its last three fields."""

    system: str
    task: str
    message: str
    image: bytes | None
    reply_format: Literal["json", "digits", "sentence"]
    categories: tuple[str, ...]
    temperature: float
    seed: int
    persona: str = ""
    own: tuple[float, ...] | None = None
    neighbor: tuple[float, ...] | None = None

    @property
    def user(self) -> str:
        return f"{self.task}\n\n{self.message}" if self.message else self.task

    def chat(self) -> list[dict[str, Any]]:
        """The conversation in the shape of the chat completions API."""
        content: str | list[dict[str, Any]] = self.user
        if self.image:
            picture = {"type": "image_url", "image_url": {"url": _data_url(self.image)}}
            content = [picture, {"type": "text", "text": self.user}]
        return [{"role": "system", "content": self.system}, {"role": "user", "content": content}]


@lru_cache(maxsize=32)
def _data_url(image: bytes) -> str:
    mime = Image.open(BytesIO(image)).get_format_mimetype()
    return f"data:{mime};base64,{base64.b64encode(image).decode()}"


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back. Token counts are None when the model does not report them."""

    text: str
    served: str
    problem: Literal["blocked", "refused", "truncated"] | None = None
    reason: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    retries: int = 0


class Model:
    """Answers requests, and knows nothing of rounds or arms.

    A future fails with BsyncError when the run cannot go on. That is never a missing answer.
    """

    capacity = 1
    """How many requests it can usefully hold at once."""

    may_drop_images = False

    def submit(self, request: Request) -> "Future[Reply]":
        raise NotImplementedError

    def provider_fields(self) -> dict[str, Any]:
        """Fields that every request carries beside the logged settings, for the log's header."""
        return {}

    def halt(self) -> None:
        """Start nothing more. Futures that wait for their turn or for a retry end at once."""

    def close(self) -> None:
        """Abandon what is still running, and free the resources."""
