"""The format of a log's lines. See docs/log-format.md."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from msgspec import UNSET, Meta, Raw, Struct, UnsetType
from msgspec.json import Decoder

from bsync.experiment.answers import Call, Status
from bsync.experiment.asks import Ask
from bsync.experiment.design import Experiment
from bsync.experiment.kinds import ReplyFormat
from bsync.experiment.pictures import Picture

FORMAT = "bsync-calls"
VERSION = 4
USUAL = ("model", "served", "server", "settings", "provider_fields")
"""A line has these only where they differ from its header's."""
OUTCOME = (
    *("seed", "reply", "status", "reason", "vote", "vector", "mass", "raw_sum", "sentence"),
    *("tokens_in", "tokens_out", "retries", "time", "seconds", *USUAL),
)
CHECK = "check-"
"""Opens the key of a call that no conversation reads."""
WITH_PICTURE, WITHOUT_PICTURE = "sight-", "blind-"
"""Follow CHECK in the keys of the two calls that test whether a model sees."""

Header = dict[str, Any]
Outcome = dict[str, Any]
"""What came of a call: those fields of OUTCOME that have a value."""
Share = Annotated[float, Meta(ge=0, le=1)]


class Line(Struct, kw_only=True):
    """As much of a line as a rebuild reads. What is UNSET is as in its header."""

    key: str
    attempt: int = 0
    form: str = "text"
    texts: dict[str, Raw] | None = None  # Only their names are wanted.
    images: dict[str, Raw] | None = None
    reply: str
    status: Status
    reason: str | None = None
    vote: str | None = None
    vector: tuple[Share, ...] | None = None
    mass: float | None = None
    raw_sum: float | None = None
    sentence: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    model: str | UnsetType = UNSET
    served: str | UnsetType = UNSET
    server: str | UnsetType | None = UNSET
    provider_fields: dict[str, Any] | UnsetType = UNSET

    @property
    def has_its_answer(self) -> bool:
        """Whether it holds all that a valid reply in its form gives."""
        if self.form in ("json", "forced_json", "digits"):
            return abs(sum(self.vector or ()) - 1) < 1e-6
        if self.form == "letter":
            return self.vote is not None
        if self.form == "sentence":
            return self.sentence is not None
        return True

    def fields_of_provider(self, header: Header) -> dict[str, Any]:
        """The further fields that its request carried."""
        if self.provider_fields is UNSET:
            return header.get("provider_fields") or {}
        return self.provider_fields

    def call(self, header: Header) -> Call:
        """The call that it tells of, under that header."""
        reply, vote, vector = self.reply, self.vote, self.vector
        if vote:
            reply, vote = _held_once(reply), _held_once(vote)
        elif vector:
            vector = tuple(map(_held_once, vector))
        return Call(
            reply=reply,
            status=self.status,
            reason=self.reason,
            vote=vote,
            vector=vector,
            mass=self.mass,
            raw_sum=self.raw_sum,
            sentence=self.sentence,
            model=header.get("model", "") if self.model is UNSET else self.model,
            served=header.get("served", "") if self.served is UNSET else self.served,
            server=header.get("server") if self.server is UNSET else self.server,
            tokens_in=self.tokens_in,
            tokens_out=self.tokens_out,
        )


_decode = Decoder(Line, strict=False).decode


@lru_cache(maxsize=8192)
def _held_once(value: Any) -> Any:
    """Letters and written numbers recur, and their copies would be a quarter of a log's memory."""
    return value


def parse(raw: bytes) -> Line:
    """A call's line. ValueError means that it is damaged."""
    line = _decode(raw)
    if line.status == "valid" and not line.has_its_answer:
        raise ValueError("a valid call lacks a whole answer")
    return line


def name_of(text: str) -> str:
    """What a log calls a text that it holds."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def about_design(design: Experiment) -> Header:
    """What the header of an experiment's log says of it."""
    description = {"task_name": design.task.name, "stimulus_period": design.task.period}
    return {"family": design.family, "design": description | design.settings()}


def compact(fields: Mapping[str, Any]) -> bytes:
    """The fields as one line of JSON."""
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()


@dataclass(frozen=True, slots=True)
class Asked:
    """What a line says of its request. `added` is the instruction that we put after the chat."""

    ask: Ask
    reply_format: ReplyFormat
    pictures: tuple[Picture, ...] = ()
    added: str | None = None


class LineWriter:
    """Turns calls into lines, which hold each text and picture once.

    `about` opens the header. `stored` has the names of what earlier lines hold.
    """

    def __init__(self, about: Header) -> None:
        self.about = about
        self.stored: set[str] = set()

    def header(self, first: Outcome) -> Header:
        """The header of a log that begins with that call."""
        usual = {name: first.get(name) for name in USUAL}
        return {"format": FORMAT, "version": VERSION, **self.about, **usual}

    def line(self, header: Header, key: str, attempt: int, asked: Asked, outcome: Outcome) -> bytes:
        """A call's line under that header. It changes nothing, since the write may yet fail."""
        fields = {"key": key, "attempt": attempt or None, **self._request(asked)}
        fields |= {name: outcome.get(name) for name in OUTCOME if name not in USUAL}
        fields["retries"] = fields["retries"] or None
        told = {name: value for name, value in fields.items() if value is not None}
        for name in USUAL:
            if outcome.get(name) != header.get(name):
                told[name] = outcome.get(name)
        return compact(told)

    def _request(self, asked: Asked) -> dict[str, Any]:
        ask, texts, images = asked.ask, {}, {}

        def named(text: str | None) -> str | None:
            if text is None:
                return None
            name = name_of(text)
            if name not in self.stored:
                texts[name] = text
            return name

        def listed(names: tuple[str, ...]) -> str | None:
            return named(json.dumps(names, ensure_ascii=False)) if names else None

        for picture in asked.pictures:
            if picture.data and picture.digest not in self.stored:
                images[picture.digest] = base64.b64encode(picture.data).decode()
        shown = {name: getattr(ask.shown, name) for name in ("own", "peers", "w", "aside")}
        return {
            "tags": ask.tags,
            "chat": [f"{role}:{named(text)}" for role, text in ask.turns],
            "added": named(asked.added),
            "pictures": [picture.digest for picture in asked.pictures] or None,
            "form": None if asked.reply_format == "text" else asked.reply_format,
            "options": listed(ask.options),
            "categories": listed(ask.categories),
            "schema": named(ask.schema),
            "shown": {name: value for name, value in shown.items() if value is not None} or None,
            "temperature": None if ask.temperature == 1 else ask.temperature,
            "max_tokens": ask.max_tokens,
            "texts": texts or None,
            "images": images or None,
        }
