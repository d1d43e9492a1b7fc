"""A request as a model gets it, and the digest that it is known by."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bsync.experiment.asks import NOTHING_SHOWN, Ask, Shown, Turns
from bsync.experiment.draws import digest
from bsync.experiment.kinds import ReplyFormat
from bsync.experiment.messages import TEMPLATES
from bsync.experiment.pictures import Picture
from bsync.experiment.settings import RequestSettings
from bsync.experiment.tasks import Question
from bsync.experiment.trials import how_to_answer


@dataclass(frozen=True, slots=True)
class Request:
    """One call. `categories` are the letters of a vote, or the names in a distribution.

    With no `max_tokens`, the model's setting holds. Only simulated agents answer from `persona`
    and `shown`.
    """

    turns: Turns
    reply_format: ReplyFormat
    categories: tuple[str, ...] = ()
    temperature: float = 1.0
    seed: int = 0
    max_tokens: int | None = None
    pictures: tuple[Picture, ...] = ()
    schema: str | None = None
    question: Question | None = None
    persona: str = ""
    shown: Shown = NOTHING_SHOWN
    function: Callable[..., Any] | None = None
    """Functions that are made alike share a log, but each may have a state of its own."""
    is_check: bool = False
    """It tests the server, and so must set off no further test that would add to its tokens."""


def is_free(model: str) -> bool:
    """Whether we sample the model ourselves, so that nobody bills for it."""
    return model.startswith(("local:", "simulated:"))


def reply_format_of(ask: Ask, model: str, settings: RequestSettings) -> ReplyFormat:
    """The form in which that model is to answer."""
    if ask.reply_format:
        return ask.reply_format
    if ask.options:
        return "letter"
    if ask.categories and model.startswith("local:"):
        return "digits" if settings.reply_format == "digits" else "forced_json"
    if ask.categories:
        return "json"
    return "schema" if ask.schema else "text"


def instruction_for(ask: Ask, model: str, reply_format: ReplyFormat) -> str | None:
    """What is added to the chat, to ask for the reply's form. The source's prompts have it."""
    if ask.design or reply_format == "text":
        return None
    if reply_format == "letter" and is_free(model):
        return None  # It is held to a letter, and needs no telling.
    if reply_format == "schema":
        return TEMPLATES["schema"].format(schema=ask.schema)
    return how_to_answer(reply_format, ask.categories)


def with_instruction(turns: Turns, instruction: str | None) -> Turns:
    """The chat, with the instruction at the end of the user's last turn or in a new one."""
    if instruction is None:
        return turns
    role, text = turns[-1]
    if role == "user":
        return (*turns[:-1], (role, f"{text}\n\n{instruction}"))
    return (*turns, ("user", instruction))


def request_digest(
    ask: Ask,
    model: str,
    settings: Mapping[str, Any],
    reply_format: ReplyFormat,
    pictures: tuple[Picture, ...],
) -> str:
    """A digest of all that shapes the reply. `settings` are those that differ from the defaults.

    Every log depends on it, so a new part counts only where it is used.
    """
    if ask.max_tokens:
        settings = {**settings, "max_tokens": ask.max_tokens}
    further: dict[str, Any] = {}
    if reply_format not in ("text", "letter"):
        further["form"] = [reply_format, ask.categories, ask.schema]
    if pictures:
        further["pictures"] = [picture.digest for picture in pictures]
    if isinstance(ask.seed, int):
        further["seed"] = ask.seed
    parts = [model, settings, ask.temperature, ask.turns, ask.options]
    if further:
        parts.append(further)
    return digest(*parts).hex()
