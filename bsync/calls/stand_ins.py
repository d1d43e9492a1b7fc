"""Invented replies, on which a conversation is played to see what it would ask.

What a function asks next may depend on what it is told. So to find the most that it can ask,
stand-ins answer in several manners, and their prose has as many lines as its cap has room for.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from string import ascii_uppercase as LETTERS
from typing import Any, Literal, TypeVar

from bsync.calls.jobs import Job, text_of
from bsync.calls.log import Log
from bsync.calls.player import Player
from bsync.experiment.answers import Call
from bsync.experiment.draws import one_of

USUAL_SHARE_OF_CAP = 2 / 3
TOKENS_OF_A_VOTE = 3
TOKENS_OF_A_SENTENCE = 40
TOKENS_BESIDE_A_CATEGORY = 6
REREAD_MARGIN = 1.5
"""A reply that is passed on may be split into more tokens than it was written in."""
SHORT_LINE, TOKENS_OF_A_LINE = "\nthe, the the.", 6
USUAL_ITEMS = 3
LATEST_CALLS = 20
SHORT_ANSWERS = ("0", "1", "5", "9", "10", "100", "no", "yes", "Answer: 1", *LETTERS)
DEEPEST_SCHEMA = 8
AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")

Item = TypeVar("Item")
Leaning = Literal["at random", "low", "high", "apart"]


@dataclass(frozen=True)
class Manner:
    """How the stand-ins answer. `leaning` says which of the possible answers each one picks."""

    fills_the_cap: bool
    leaning: Leaning


LIKELY = Manner(fills_the_cap=False, leaning="at random")
DEAREST = [Manner(True, leaning) for leaning in ("apart", "low", "high", "at random")]


def _size(value: Any) -> tuple[float, str]:
    """Puts any values that a `read` gives in an order."""
    if isinstance(value, int | float):
        return value, ""
    return len(value) if isinstance(value, list | tuple | dict | set) else 0, str(value)


class StandIn:
    """Invents the reply to one job, which has that `place` in its step and about so many tokens."""

    def __init__(self, job: Job, manner: Manner, place: int, tokens: int) -> None:
        self.job, self.manner, self.place = job, manner, place
        self.tokens = round(REREAD_MARGIN * tokens) if manner.fills_the_cap else tokens

    def pick(self, possible: Sequence[Item]) -> Item:
        """One of the possible answers, which are in order from low to high."""
        match self.manner.leaning:
            case "low":
                return possible[0]
            case "high":
                return possible[-1]
            case "apart":  # From both ends in turn, and the other way round in the next step.
                turn = self.place + self.job.dialogue.steps
                inward = turn // 2 % ((len(possible) + 1) // 2)
                return possible[-1 - inward] if turn % 2 else possible[inward]
        return one_of(possible, self.job.key)

    def words(self, tokens: int) -> str:
        """Prose of about that length. It differs from job to job, as real replies would."""
        opening = self.job.key[:6].translate(AS_LETTERS)
        if self.manner.fills_the_cap:
            return opening + SHORT_LINE * (tokens // TOKENS_OF_A_LINE)
        return f"{opening}{' the' * max(tokens - 2, 0)}."

    def call(self) -> Call:
        """A valid reply, in the form that the job asks for."""
        ask, words = self.job.ask, self.words(self.tokens)
        rest = f"\n{words}" if self.manner.fills_the_cap else ""
        if ask.options:
            vote, even = self.pick(LETTERS[: len(ask.options)]), 1 / len(ask.options)
            vector = (even,) * len(ask.options)
            return Call(
                reply=f"Answer: {vote}{rest}", status="valid", vote=vote, vector=vector, mass=1
            )
        if self.job.reply_format == "sentence":
            return Call(reply=words, status="valid", sentence=" ".join(words.split()))
        if ask.categories:
            favourite = self.pick(ask.categories)
            shares = {name: float(name == favourite) for name in ask.categories}
            return Call(reply=json.dumps(shares) + rest, status="valid", vector=(*shares.values(),))
        if ask.schema:
            schema = json.loads(ask.schema)
            value = self._fitting(schema, schema, self.tokens, depth=0)
            return Call(reply=json.dumps(value, ensure_ascii=False), status="valid")
        return Call(reply=words, status="valid")

    def _fitting(self, schema: Any, whole: dict[str, Any], tokens: int, depth: int) -> Any:
        """A value of about so many tokens, which is likely to fit a part of the `whole` schema."""
        if not isinstance(schema, dict) or depth > DEEPEST_SCHEMA:
            return None
        if "$ref" in schema:
            parts = whole.get("$defs", {}) | whole.get("definitions", {})
            return self._fitting(parts.get(schema["$ref"].split("/")[-1]), whole, tokens, depth + 1)
        if "const" in schema or schema.get("enum"):
            return self.pick(schema.get("enum") or [schema["const"]])
        choices = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if choices:
            return self._fitting(self.pick(choices), whole, tokens, depth + 1)
        kind = schema.get("type", "object")
        match self.pick(kind) if isinstance(kind, list) else kind:
            case "object":
                return self._object(schema.get("properties", {}), whole, tokens, depth)
            case "array":
                count = self._length(schema, tokens)
                item = self._fitting(schema.get("items"), whole, tokens // count, depth + 1)
                return [item] * count
            case "string":
                return self.words(tokens)
            case "number" | "integer":
                least: Any = schema.get("minimum", min(0, schema.get("maximum", 0)))
                return self.pick([least, schema.get("maximum", least + 100)])
            case "boolean":
                return self.pick([False, True])
        return None

    def _object(
        self, fields: dict[str, Any], whole: dict[str, Any], tokens: int, depth: int
    ) -> Any:
        """The tokens are shared among the fields that can take many."""
        short = ("number", "integer", "boolean")
        long = [f for f in fields.values() if isinstance(f, dict) and f.get("type") not in short]
        each = tokens // max(len(long), 1)
        return {name: self._fitting(part, whole, each, depth + 1) for name, part in fields.items()}

    def _length(self, array: dict[str, Any], tokens: int) -> int:
        wanted = tokens // TOKENS_OF_A_LINE if self.manner.fills_the_cap else USUAL_ITEMS
        return max(min(wanted, array.get("maxItems", wanted)), array.get("minItems", 1), 1)


class StandIns:
    """Answers jobs in one manner. The plan's logged replies show what the others will be like."""

    def __init__(self, player: Player, manner: Manner) -> None:
        self.player, self.manner = player, manner
        self._latest: dict[Log, list[str]] = {}

    def reply_tokens(self, job: Job, cap: int) -> int:
        """How long the reply to that job is taken to be."""
        is_a_vote = job.reply_format == "letter"
        if self.manner.fills_the_cap and not (is_a_vote and job.model.startswith("local:")):
            return cap
        lengths = [min(c.tokens_out, cap) for c in self.player.like(job) if c.tokens_out]
        if lengths:
            return round(sum(lengths) / len(lengths))
        if is_a_vote:
            return min(TOKENS_OF_A_VOTE, cap)
        if job.reply_format == "sentence":
            return min(TOKENS_OF_A_SENTENCE, cap)
        if job.ask.categories:
            return min(sum(len(c) // 4 + TOKENS_BESIDE_A_CATEGORY for c in job.ask.categories), cap)
        return round(USUAL_SHARE_OF_CAP * cap)

    def answer(self, job: Job, place: int, tokens: int) -> bool:
        """Settle the job, which has that `place` in its step, with a reply of so many tokens.

        False means that its `read` took none of our inventions.
        """
        stand_in = StandIn(job, self.manner, place, tokens)
        call = stand_in.call()
        real = [call for call in self.player.like(job) if call.status == "valid"]
        if real and job.reply_format in ("text", "schema") and not self.manner.fills_the_cap:
            call = stand_in.pick(real)
        job.attempts[:] = [call]
        if not job.ask.read:
            return True
        values = self._values(job, [text_of(call)]) or self._values(job, self._other_texts(job))
        if values:
            job.value = stand_in.pick(sorted(values, key=_size))
        return bool(values)

    def _values(self, job: Job, texts: Sequence[str]) -> list[Any]:
        """What the job's `read` finds in those texts."""
        assert job.ask.read
        values = []
        for text in texts:
            with suppress(Exception):  # It was written for real replies.
                values.append(job.ask.read(text))
        return [value for value in values if value is not None]

    def _other_texts(self, job: Job) -> list[str]:
        """Short answers, and real replies with their own numbers, with low ones and with high."""
        assert job.log
        if job.log not in self._latest:
            latest = islice(reversed(job.log.attempts.values()), LATEST_CALLS)
            self._latest[job.log] = [text_of(attempts[-1]) for attempts in latest]
        real = [*map(text_of, self.player.like(job)), *self._latest[job.log]]
        varied = [re.sub(r"\d+", digits, text) for text in real[:3] for digits in ("0", "1", "9")]
        return [*SHORT_ANSWERS, *real, *varied]
