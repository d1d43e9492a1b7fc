"""Invented replies, on which a conversation is played to see what it would ask."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from string import ascii_uppercase as LETTERS
from typing import Any, Literal

from bsync.calls.jobs import Job, text_of
from bsync.calls.log import Log
from bsync.experiment.answers import Call
from bsync.experiment.draws import one_of

USUAL_SHARE_OF_CAP = 2 / 3
TOKENS_OF_A_VOTE = 3
TOKENS_OF_A_SENTENCE = 40
TOKENS_BESIDE_A_CATEGORY = 6
REREAD_MARGIN = 1.5
"""A reply that is passed on may be split into more tokens than it was written in."""
PILOT_CALLS = 200
FEWEST_PILOT_REPLIES = 3
SHORT_ANSWERS = ("1", "A", "yes", "Answer: 1")
DEEPEST_SCHEMA = 8

Voting = Literal["at random", "alike", "apart"]


@dataclass(frozen=True)
class Manner:
    """How the stand-ins answer."""

    fills_the_cap: bool
    voting: Voting


LIKELY = Manner(fills_the_cap=False, voting="at random")


def _filler(job: Job, tokens: int) -> str:
    """About that many tokens. It differs from job to job, as real replies would."""
    return f"{job.key[:6]}{' the' * max(tokens - 3, 0)}."


def _example(schema: Any, whole: dict[str, Any], words: str, depth: int = 0) -> Any:
    """A value that is likely to fit a part of the `whole` schema, with `words` for each text."""
    if not isinstance(schema, dict) or depth > DEEPEST_SCHEMA:
        return None
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        known = whole.get("$defs", {}) | whole.get("definitions", {})
        return _example(known.get(name), whole, words, depth + 1)
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    for choice in ("anyOf", "oneOf", "allOf"):
        if schema.get(choice):
            return _example(schema[choice][0], whole, words, depth + 1)
    kind = schema.get("type", "object")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            fields = schema.get("properties", {})
            return {name: _example(part, whole, words, depth + 1) for name, part in fields.items()}
        case "array":
            item = _example(schema.get("items"), whole, words, depth + 1)
            return [item] * max(schema.get("minItems", 1), 1)
        case "string":
            return words
        case "number" | "integer":
            return schema.get("maximum", max(schema.get("minimum", 1), 1))
        case "boolean":
            return False
    return None


class StandIns:
    """Answers jobs in one manner. Replies that a log has show how long the others will be."""

    def __init__(self, manner: Manner) -> None:
        self.manner = manner
        self._pilots: dict[Log, list[Call]] = {}

    def _pilot(self, job: Job) -> list[Call]:
        """The latest free texts in the job's log."""
        assert job.log
        if job.log not in self._pilots:
            latest = islice(reversed(job.log.attempts.values()), PILOT_CALLS)
            calls = [attempts[-1] for attempts in latest]
            self._pilots[job.log] = [c for c in calls if c.reply and not (c.vote or c.vector)]
        return self._pilots[job.log]

    def reply_tokens(self, job: Job, cap: int) -> int:
        """How long the reply to that job is taken to be."""
        if job.reply_format == "letter":
            is_held = job.model.startswith("local:")
            return cap if self.manner.fills_the_cap and not is_held else min(TOKENS_OF_A_VOTE, cap)
        if self.manner.fills_the_cap:
            return cap
        if job.ask.categories and job.reply_format != "sentence":
            return min(sum(len(c) // 4 + TOKENS_BESIDE_A_CATEGORY for c in job.ask.categories), cap)
        lengths = [min(call.tokens_out, cap) for call in self._pilot(job) if call.tokens_out]
        if len(lengths) >= FEWEST_PILOT_REPLIES:
            return round(sum(lengths) / len(lengths))
        if job.reply_format == "sentence":
            return min(TOKENS_OF_A_SENTENCE, cap)
        return round(USUAL_SHARE_OF_CAP * cap)

    def answer(self, job: Job, place: int, tokens: int) -> bool:
        """Settle the job, which has that `place` in its step, with a reply of so many tokens.

        False means that its `read` took none of our inventions.
        """
        if self.manner.fills_the_cap:
            tokens = round(REREAD_MARGIN * tokens)
        call = self._call(job, place, _filler(job, tokens))
        job.attempts[:] = [call]
        if not job.ask.read:
            return True
        real = [text_of(call) for call in self._pilot(job)]
        for text in (text_of(call), *real, *SHORT_ANSWERS):
            with suppress(Exception):  # It was written for real replies.
                job.value = job.ask.read(text)
            if job.value is not None:
                return True
        return False

    def _call(self, job: Job, place: int, words: str) -> Call:
        ask = job.ask
        if ask.options:
            count = len(ask.options)
            votes = {"at random": one_of(range(count), job.key), "alike": 0, "apart": place % count}
            vote = LETTERS[votes[self.manner.voting]]
            said = f"Answer: {vote}" + (f"\n{words}" if self.manner.fills_the_cap else "")
            return Call(reply=said, status="valid", vote=vote, vector=(1 / count,) * count, mass=1)
        if job.reply_format == "sentence":
            return Call(reply=words, status="valid", sentence=words)
        if ask.categories:
            even = dict.fromkeys(ask.categories, 1 / len(ask.categories))
            said = json.dumps(even) + (f"\n{words}" if self.manner.fills_the_cap else "")
            return Call(reply=said, status="valid", vector=tuple(even.values()))
        if ask.schema:
            schema = json.loads(ask.schema)
            texts = max(json.dumps(_example(schema, schema, "\0")).count("\\u0000"), 1)
            example = _example(schema, schema, words[: len(words) // texts])
            return Call(reply=json.dumps(example, ensure_ascii=False), status="valid")
        return Call(reply=words, status="valid")
