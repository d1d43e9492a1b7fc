"""A request, as a conversation yields it. See docs/conversations.md."""

import json
import math
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from string import ascii_uppercase as LETTERS
from typing import Any

from msgspec import Struct

from bsync.errors import BsyncError
from bsync.experiment.design import Experiment
from bsync.experiment.kinds import CHOICE, DISTRIBUTION, Kind, ReplyFormat
from bsync.experiment.pictures import PLACE
from bsync.experiment.tasks import Question, folded

ROLES = ("system", "developer", "user", "assistant")
MESSAGE = '{"role": "user", "assistant" or "system", "content": text or a list of parts}'
PART = "A part of a message is a text, a Path, a PIL image, or one of OpenAI's text or image_url"
MOST_CATEGORIES = 20
_KEYS = {"role", "content"}
_MAPPINGS = (dict, Mapping)  # The first is far quicker to test for.
COLUMNS_OF_CALLS = (
    *("entry", "item", "request_number", "attempt", "model", "messages", "text", "status"),
    *("reason", "options", "vote", "value", "truth", "tokens_in", "tokens_out", "cost", "also_for"),
)
"""What `calls_of` says of every call. Of these, a tag may give only the truth."""

Turns = tuple[tuple[str, str], ...]
"""A chat, as each turn's role and text."""


class Shown(Struct, frozen=True, gc=False):
    """The answers that a message shows. With no `own`, there is no message."""

    kind: Kind = DISTRIBUTION
    own: Any = None
    peers: Any = None
    w: float | None = None
    aside: str | None = None


NOTHING_SHOWN = Shown()


def _only_in_a_reply(name: str) -> property:
    def refuse(request: object) -> None:
        raise AttributeError(f"A request has no '{name}'. For its reply, yield it")

    return property(refuse)


@dataclass(slots=True, eq=False)
class Ask:
    """One request. `ask` explains most fields, and the source's protocol sets the last four."""

    model: str | Callable[..., Any]
    turns: Turns
    temperature: float = 1.0
    max_tokens: int | None = None
    pictures: tuple[Any, ...] = ()
    options: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    schema: str | None = None
    read: Callable[[str], Any] | None = None
    shown: Shown = NOTHING_SHOWN
    tags: Mapping[str, Any] | None = None
    draw: Any = None
    seed: int | Callable[[int], int] | None = None
    """A function is given how many replies were unusable so far."""
    design: Experiment | None = None
    """The experiment whose log holds the call. With none, the model's own log does."""
    reply_format: ReplyFormat | None = None
    """With none, it follows from the other fields and the model."""
    persona: str | None = None
    question: Question | None = None

    @property
    def content(self) -> tuple[Any, ...]:
        """All that shapes its reply, beside its model, pictures and format."""
        seed = None if callable(self.seed) else self.seed
        form = self.options, self.categories, self.schema
        return self.turns, self.temperature, self.max_tokens, seed, form

    # Not a `__getattr__`, which would slow the reading of every other field.
    text = _only_in_a_reply("text")
    status = _only_in_a_reply("status")
    valid = _only_in_a_reply("valid")
    vote = _only_in_a_reply("vote")
    probabilities = _only_in_a_reply("probabilities")
    mass = _only_in_a_reply("mass")
    value = _only_in_a_reply("value")


def require(holds: object, rule: str, given: object) -> None:
    """Unless it `holds`, raise an error that states the `rule` and quotes what was `given`."""
    if not holds:
        raise BsyncError(f"{rule}, not {reprlib.repr(given)}.")


def is_list_of(fits: Callable[[Any], object], thing: object) -> bool:
    """Whether the thing is a list or tuple, in which each item `fits`."""
    return isinstance(thing, (list, tuple)) and all(map(fits, thing))


def _is_text(thing: object) -> bool:
    """Half of a surrogate pair can be neither sent nor logged."""
    if not isinstance(thing, str):
        return False
    return thing.isascii() or thing.encode(errors="replace").decode() == thing


def _text_or_picture(part: Any) -> tuple[str, Any]:
    """A part's text and its picture, of which it has one. The picture is read later."""
    if isinstance(part, str):
        if re.fullmatch(r"\S+\.(png|jpe?g|webp|gif)", part, re.IGNORECASE):
            raise BsyncError(
                f"A part of a message is the text {part!r}. For the picture, write Path({part!r}). "
                'For the words, write {"type": "text", "text": …}.'
            )
        return part, None
    if not isinstance(part, Mapping):
        require(hasattr(part, "__fspath__") or hasattr(part, "tobytes"), PART, part)
        return "", part
    match dict(part):
        case {"type": "text", "text": text}:
            return text, None
        case {"type": "image_url", "image_url": {"url": str(url), **others}}:
            is_usual = others in ({}, {"detail": "auto"})
            require(is_usual, "An image_url has a url alone", others)
            return "", url
        case {"type": "image_url", "image_url": str(url)} | {"type": "image", "image": url}:
            return "", url
    raise BsyncError(f"{PART}, not {reprlib.repr(part)}.")


def _content(content: Any, pictures: list[Any]) -> str:
    """A message's text, with a sign where each picture stands. It adds those to `pictures`."""
    if isinstance(content, str):
        return content
    text = ""
    for part in content if isinstance(content, list | tuple) else [content]:
        words, picture = _text_or_picture(part)
        require(isinstance(words, str), PART, part)
        if picture is not None:
            pictures.append(picture)
            text += PLACE
        elif text and not text.endswith(PLACE):
            text += f"\n{words}"
        else:
            text += words
    return text


def _chat(messages: Any) -> tuple[Turns, tuple[Any, ...]]:
    """The turns of a list of messages, and their pictures."""
    is_a_list = isinstance(messages, list | tuple) and messages
    require(is_a_list, f"Give a list of {MESSAGE}", messages)
    turns = []
    pictures: list[Any] = []
    for message in messages:
        has_both = isinstance(message, _MAPPINGS) and message.keys() == _KEYS
        fits = has_both and message["role"] in ROLES and message["content"] is not None
        text = _content(message["content"], pictures) if fits else ""
        require(fits and _is_text(text), f"A message is {MESSAGE}", message)
        turns.append((message["role"], text))
    if pictures and sum(text.count(PLACE) for _, text in turns) != len(pictures):
        raise BsyncError("A chat with pictures cannot hold the character U+FFFC. Remove it.")
    return tuple(turns), tuple(pictures)


def _shown(shown: Any, options: Sequence[str] | None) -> Shown:
    if shown is None:
        return NOTHING_SHOWN
    own, peers = shown, ()
    if isinstance(shown, list | tuple) and len(shown) == 2:
        own, peers = shown
    votes = (None, *LETTERS[: len(options or LETTERS)])
    fits = own in votes and is_list_of(votes.__contains__, peers)
    require(fits, "shown is (own vote, [peers' votes]), in the options' letters", shown)
    return Shown(CHOICE, own, tuple(filter(None, peers)) or None)


def _categories(categories: Any) -> tuple[str, ...]:
    if categories is None:
        return ()
    fits = is_list_of(_is_text, categories) and 2 <= len(categories) <= MOST_CATEGORIES
    require(fits, f"categories is a list of 2 to {MOST_CATEGORIES} names", categories)
    plain = set(map(folded, categories)) - {""}
    require(len(plain) == len(categories), "categories differ in more than case", categories)
    return tuple(categories)


def _schema(schema: Any) -> str | None:
    """As JSON text, in the order in which it was written."""
    if schema is None:
        return None
    if hasattr(schema, "model_json_schema"):
        schema = schema.model_json_schema()
    rule = "schema is a JSON Schema as a dict, or a pydantic model"
    require(isinstance(schema, dict), rule, schema)
    try:
        return json.dumps(schema, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        raise BsyncError(f"{rule}, not {reprlib.repr(schema)}.") from None


def _label(value: Any) -> Any:
    """A tag's value or a draw's label, as JSON holds it."""
    if hasattr(value, "tolist"):  # One of NumPy's numbers.
        value = value.tolist()
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    fits = is_number or value is None or _is_text(value)
    require(fits, "A label is a text, a number or None", value)
    return value


def _tags(tags: Any) -> dict[str, Any] | None:
    if tags is None:
        return None
    fits = isinstance(tags, _MAPPINGS) and all(map(_is_text, tags))
    require(fits, 'tags is a dict, such as {"round": 1, "agent": 0}', tags)
    for name in tags:
        if name in COLUMNS_OF_CALLS and name != "truth":
            raise BsyncError(f"calls_of has a column '{name}' already. Give the tag another name.")
    return {name: _label(value) for name, value in tags.items()}


def ask(
    model: str | Callable[..., Any],
    messages: Sequence[Mapping[str, Any]],
    options: Sequence[str] | None = None,
    read: Callable[[str], Any] | None = None,
    max_tokens: int | None = None,
    temperature: float = 1,
    shown: tuple[str | None, Sequence[str | None]] | None = None,
    *,
    categories: Sequence[str] | None = None,
    schema: Any = None,
    tags: Mapping[str, Any] | None = None,
    draw: str | int | None = None,
    seed: int | None = None,
) -> Ask:
    """Make a request, for a conversation to yield.

    Args:
        model: A model's name, or a function.
        messages: The chat. A content is a text, or a list of texts and pictures.
        options: The texts of A, B, …. The reply then has a `.vote`.
        read: Turns the reply's text into its `.value`. None or ValueError asks again.
        max_tokens: The cap on the reply. By default, the one in the model's table.
        temperature: How freely the model draws its reply.
        shown: (own vote, peers' votes), which only simulated agents see.
        categories: Names to give a probability each. `.value` is then that vector.
        schema: A JSON Schema, or a pydantic model. `.value` is then JSON that fits it.
        tags: Labels for `calls_of` and transcripts. They change no call.
        draw: Equal requests of one item are one call if they have the same label here.
        seed: The seed of the first attempt. By default, it follows from the request.
    """
    require(isinstance(model, str) or callable(model), "A model is a name or a function", model)
    turns, pictures = _chat(messages)
    if options is not None:
        fits = is_list_of(_is_text, options) and 2 <= len(options) <= len(LETTERS)
        require(fits, "options is a list of 2 to 26 texts", options)
    if (options is not None) + (categories is not None) + (schema is not None) > 1:
        raise BsyncError("A request takes one of options, categories and schema.")
    require(read is None or callable(read), "read is a function of the reply's text", read)
    if max_tokens is not None:
        fits = isinstance(max_tokens, Integral) and max_tokens > 0
        require(fits, "max_tokens is a whole number above 0", max_tokens)
    fits = isinstance(temperature, (int, float, Real)) and 0 <= temperature < math.inf
    require(fits, "temperature is a number, 0 or more", temperature)
    if seed is not None:
        fits = isinstance(seed, Integral) and 0 <= seed < 2**31
        require(fits, "seed is a whole number from 0 to 2**31 - 1", seed)
    return Ask(
        model,
        turns,
        float(temperature),
        None if max_tokens is None else int(max_tokens),
        pictures,
        tuple(options or ()),
        _categories(categories),
        _schema(schema),
        read,
        _shown(shown, options),
        _tags(tags),
        None if draw is None else _label(draw),
        None if seed is None else int(seed),
    )
