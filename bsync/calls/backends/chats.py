"""A request's chat, as a model is shown it."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from typing import Any

from PIL import Image

from bsync.calls.requests import Request
from bsync.experiment.asks import Turns
from bsync.experiment.pictures import PLACE, Picture
from bsync.experiment.settings import RequestSettings


def under(settings: RequestSettings, request: Request) -> Request:
    """The request as a model with these settings gets it."""
    turns = request.turns if settings.system_role else _without_system_role(request.turns)
    return replace(request, turns=turns, max_tokens=request.max_tokens or settings.max_tokens)


def _without_system_role(turns: Turns) -> Turns:
    joined: list[tuple[str, str]] = []
    previous = None
    for role, content in turns:
        if role == "developer":
            role = "system"
        # Templates without a system role tend to refuse two user turns in a row, too.
        if {previous, role} in ({"system"}, {"system", "user"}):
            _, earlier = joined.pop()
            content = f"{earlier}\n\n{content}"
        joined.append(("user" if role == "system" else role, content))
        previous = role
    return tuple(joined)


def parts_of(text: str) -> list[str | None]:
    """A turn's texts, with None where a picture stands between them."""
    parts: list[str | None] = []
    for place, words in enumerate(text.split(PLACE)):
        if place > 0:
            parts.append(None)
        if words:
            parts.append(words)
    return parts


def chat(request: Request) -> list[dict[str, Any]]:
    """The conversation in the shape of the chat completions API."""
    return as_messages(request.turns, request.pictures)


def as_messages(turns: Turns, pictures: tuple[Picture, ...]) -> list[dict[str, Any]]:
    """The turns in that shape, with each picture in its place."""
    unplaced = iter(pictures)
    messages = []
    for role, text in turns:
        has_pictures = pictures and PLACE in text
        content = _in_parts(text, unplaced) if has_pictures else text
        messages.append({"role": role, "content": content})
    return messages


def _in_parts(text: str, pictures: Iterator[Picture]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for words in parts_of(text):
        if words is None:
            parts.append({"type": "image_url", "image_url": {"url": data_url(next(pictures))}})
        else:
            parts.append({"type": "text", "text": words})
    return parts


@lru_cache(maxsize=32)
def data_url(picture: Picture) -> str:
    """The picture as a URL that holds it."""
    mime = Image.open(BytesIO(picture.data)).get_format_mimetype()
    if mime == "image/mpo":  # A camera's JPEG with a second frame. Servers know no such type.
        mime = "image/jpeg"
    return f"data:{mime};base64,{base64.b64encode(picture.data).decode()}"
