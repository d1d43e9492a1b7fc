"""From a reply, in whichever format was asked for, to an answer or the reason for none."""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Any

from referencing.exceptions import Unresolvable

from bsync.calls.backends.model import Reply
from bsync.calls.requests import Request
from bsync.errors import InvalidReply
from bsync.experiment.draws import uniform
from bsync.experiment.kinds import ReplyFormat
from bsync.reading.letters import read_letter
from bsync.reading.replies import parse_reply
from bsync.reading.schemas import validator_for
from bsync.reading.thinking import after_thinking

MIN_SENTENCE_WORDS = 3
MAX_CHOICE_CHARACTERS = 100_000

Fields = dict[str, Any]


def _read_json(request: Request, reply: Reply) -> Fields:
    return {"vector": tuple(map(float, parse_reply(reply.text, request.categories)))}


def _read_digits(request: Request, reply: Reply) -> Fields:
    """A local model's numbers are weights, whatever their sum."""
    hundredths = [round(100 * value) for value in json.loads(reply.text)]
    total = sum(hundredths)
    if not total:
        raise InvalidReply("every number is zero")
    return {"vector": tuple(value / total for value in hundredths), "raw_sum": total / 100}


def _read_forced_json(request: Request, reply: Reply) -> Fields:
    """A reply that is off the sum is scaled, since asking again would select among answers."""
    values = list(json.loads(reply.text).values())
    total = math.fsum(values)
    if not total:
        raise InvalidReply("every number is zero")
    return {"vector": tuple(value / total for value in values), "raw_sum": round(total, 6)}


def _read_sentence(request: Request, reply: Reply) -> Fields:
    sentence = " ".join(after_thinking(reply.text).split())
    if len(re.findall(r"[^\W\d_]+", sentence)) < MIN_SENTENCE_WORDS:
        raise InvalidReply(f"fewer than {MIN_SENTENCE_WORDS} words")
    if not re.search(r"[.!?。]\W*$", sentence[-8:]):
        raise InvalidReply("the sentence does not end")
    return {"sentence": sentence}


def json_in(text: str) -> Any:
    """The JSON that a reply consists of, with or without a code fence. Nothing is repaired."""

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no number in JSON")

    fenced = re.fullmatch(r"```(?:json)?\s(.*)```", text.strip(), re.DOTALL | re.IGNORECASE)
    try:
        return json.loads(fenced[1] if fenced else text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise InvalidReply(f"it is not JSON: {error}") from None


def _read_by_schema(request: Request, reply: Reply) -> Fields:
    from jsonschema import ValidationError  # It is slow to import, as `validator_for` says.

    assert request.schema
    value = json_in(after_thinking(reply.text))
    try:
        validator_for(request.schema).validate(value)
    except ValidationError as error:
        raise InvalidReply(f"it does not fit the schema: {error.message[:200]}") from None
    except Unresolvable as error:
        raise InvalidReply(f"the schema refers to a part that it lacks: {error.ref}") from None
    return {}


def _read_text(request: Request, reply: Reply) -> Fields:
    if not after_thinking(reply.text).strip():
        raise InvalidReply("it says nothing")
    return {}


def _read_choice(request: Request, reply: Reply) -> Fields:
    """A letter, or each letter's probability, from which the call's seed draws the vote."""
    assert request.question
    answer = after_thinking(reply.text).strip()
    if len(answer) > MAX_CHOICE_CHARACTERS:
        raise InvalidReply("it is too long")
    if answer.startswith(("[", "{")):
        with suppress(InvalidReply):
            vector = _read_json(request, reply)["vector"]
            luck = uniform("vote", request.seed) * sum(vector)
            place = bisect_left(list(accumulate(vector)), luck)
            return {"vote": request.categories[place], "vector": vector}
    vote = read_letter(answer, request.question.by_letter)
    return {"vote": vote, "vector": reply.probabilities, "mass": reply.mass}


READERS: dict[ReplyFormat, Callable[[Request, Reply], Fields]] = {
    "json": _read_json,
    "forced_json": _read_forced_json,
    "digits": _read_digits,
    "sentence": _read_sentence,
    "letter": _read_choice,
    "text": _read_text,
    "schema": _read_by_schema,
}


def read_answer(request: Request, reply: Reply) -> Fields:
    """The fields of a logged call that say how it ended."""
    if reply.problem:
        return {"status": reply.problem, "reason": reply.reason}
    # A local model may choose to write no sentence, and then needs another seed.
    if not reply.text and request.reply_format != "sentence":
        return {"status": "empty", "reason": "the reply is empty"}
    try:
        return {"status": "valid", **READERS[request.reply_format](request, reply)}
    except InvalidReply as error:
        return {"status": "invalid", "reason": str(error)}
