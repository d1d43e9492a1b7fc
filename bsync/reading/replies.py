"""From a reply's text to a probability vector. When in doubt, the reply is invalid."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from bsync.errors import InvalidReply
from bsync.experiment.kinds import sums_to
from bsync.reading.thinking import after_thinking
from bsync.reading.written_vectors import Candidate, find_candidates, names_of

LEAD_CHARACTERS = 300
MAX_LOOSE_NUMBERS = 200

_words = partial(re.compile, flags=re.IGNORECASE)
_PLAIN_JSON = json.JSONDecoder(object_pairs_hook=list, parse_int=float)
_NUMBER = re.compile(
    r"([+-]?(?:(?:0|[1-9]\d*+)(?:\.\d++)?|\.\d++)(?:[eE][+-]?\d++)?) ?(%?)", re.ASCII
)

_THEIRS = r"neighbo|consensus|previous|peer|others|other agents"
_OTHERS = _words(_THEIRS)
_NOT_MINE = _words(rf"{_THEIRS}|\b(prior|group|earlier|your|their|old|original|given|shown)\b")
_WEIGHT_LINE = _words(r"weight your own output at \d+%( and neighbor consensus at \d+%)?\.")
_QUOTATION = _words(
    r"\W*((the|my|your|and|but|while|whereas|given|since|that|for reference|note)\W+)*"
    r"(neighbou?rs?'?( consensus)?|previous( blended| preference| distribution| answer)*)"
    r"( is| was| of)?\W*"
)
_ATTRIBUTED = _words(rf"({_THEIRS})\S*( \S+){{0,3}} (is|was|are|were|of|at|said|says?|gave)\W*$")
_ATTRIBUTED_AFTER = _words(
    rf"[ *`,(-]*((is|was|are|were|that|this|what|from|the|my) )*({_THEIRS}|draft|wrong|not )"
)
_FINAL = _words(r"\b(final|revised|updated|corrected|correction|my (new |own )?answer)\b")
_ANSWER = _words(r"answer|distribution|probabilit|result|output|response|assessment|vector|here")
_REASONED = _words(
    r"\b(here|based on|after|consider|weigh|blend(ing|ed with)|combin|account|closer|toward)"
)
_DRAFT = _words(r"\b(draft|first thought|initial)")
_TENTATIVE = _words(
    r"\b(draft|first thought|example|e\.g|template|hypothetical|not (answer|say|give|use))"
    r"|([*×+]|\b(not|from|than|unlike|reject|disagree with|instead of)) ?$"
)
_RETRACTED = _words(
    r"\b(wait|actually,|correction|second thought|scratch that|reconsider|let me re|oops"
    r"|(that|this)( is| was|'s) (wrong|incorrect|not right|(just |only )?an? (draft|example)))"
    r"|\b(answer|(final|revised|updated|corrected)( \w+){0,2})[ *]{0,4}:"
    r"|\b(final answer|(revised|corrected) \w+) (is|are)\b"
)
_UNFINISHED = _words(r"(:|```\w+|(^|[\n.])[ *#]*final( \w+)?)[\s*]*$")
_QUOTED_OR_WEIGHTS = _words(r"\[[^\[\]]*+\]|weigh.*")
_RANGE = _words(r"\b(in|within|range|interval) $")
_REORDERED = _words(r"\b(sorted|descending|ascending|alphabetical|reverse)")


def _normalised(values: list[float], scales: tuple[int, ...] = (1, 100)) -> list[float]:
    if not all(map(math.isfinite, values)):
        raise InvalidReply("a value is not finite")
    if min(values) < 0:
        raise InvalidReply("a value is negative")
    total = sum(values)
    if not any(sums_to(total, scale) for scale in scales):
        raise InvalidReply(f"the values sum to {total:.4g}")
    return [abs(value) / total for value in values]  # abs turns -0.0 into 0.0.


def _plain_object(text: str, categories: tuple[str, ...]) -> list[float] | None:
    """The values of a reply that is exactly what was asked for."""
    if text.startswith("{") and text.count("{") == 1 and "[" not in text:
        with suppress(ValueError, KeyError):
            pairs = _PLAIN_JSON.decode(text)
            by_name = dict(pairs)
            values = [by_name[name] for name in categories]
            if len(pairs) == len(values) and all(type(value) is float for value in values):
                return values
    return None


def _vector(candidate: Candidate, categories: tuple[str, ...]) -> list[float]:
    if candidate.flaw:
        raise InvalidReply(candidate.flaw)
    written = dict(candidate.values)
    if candidate.kind == "list" and len(written) != len(categories):
        raise InvalidReply(f"{len(written)} numbers for {len(categories)} categories")
    if len(written) < len(candidate.values):
        raise InvalidReply("a category is given twice")
    numbers = []
    for index, name in enumerate(categories):
        if index not in written:
            raise InvalidReply(f"no value for '{name}'")
        number = _NUMBER.fullmatch(written[index].strip())
        if not number:
            raise InvalidReply(f"the value for '{name}' is not a plain number")
        numbers.append((float(number[1]), number[2]))
    units = {unit for value, unit in numbers if value}
    if len(units) > 1:
        raise InvalidReply("percentages are mixed with other numbers")
    values = [value for value, _ in numbers]
    vector = _normalised(values, (100,) if "%" in units else (1, 100))
    shortfall = (1 if sum(values) < 2 else 100) - sum(values)
    for extra in filter(None, map(_NUMBER.fullmatch, candidate.extras[:MAX_LOOSE_NUMBERS])):
        if abs(shortfall - float(extra[1])) < shortfall - 1e-9:
            raise InvalidReply("part of the probability goes to an unknown category")
    return vector


def _introduction(candidate: Candidate) -> str:
    """The sentence that leads to it, and the keys that it is nested under."""
    lead = _WEIGHT_LINE.sub("", candidate.lead[-LEAD_CHARACTERS:])
    lead = re.sub(r"```\w*|\*\*", "", lead).rstrip(" \t\r\n|-:`")
    # A finished sentence says nothing of a keyed answer, but the prompt's own vectors are lists.
    if candidate.kind == "list":
        lead = lead.rstrip(".")
    sentence = re.split(r"\n|(?<!e\.g)[.!?](?:\s|$)", lead)[-1]
    return " ".join((sentence + candidate.keys).replace("_", " ").split())


def _is_attributed(words: str) -> bool:
    """They name someone else, and not as a reason for the model's own answer."""
    return bool(
        _ATTRIBUTED.search(words) or (_OTHERS.search(words) and not _REASONED.search(words))
    )


def _is_final(introduction: str) -> bool:
    """It is called the final answer, and nothing after those words takes that back."""
    marks = list(_FINAL.finditer(introduction))
    if not marks:
        return False
    rest = introduction[marks[-1].end() :]
    return not (_TENTATIVE.search(rest) or _is_attributed(rest))


def _check_ownership(candidate: Candidate, text: str) -> None:
    introduction = _introduction(candidate)
    final = _is_final(introduction)
    if not final and _TENTATIVE.search(introduction):
        raise InvalidReply("the last vector is a draft or an example")
    if candidate.kind == "list":
        rest = _FINAL.split(introduction)[-1]
        unnamed = re.search(r"\w", introduction) and not (final or _ANSWER.search(introduction))
        doubtful = bool(unnamed or _NOT_MINE.search(rest))
    else:
        doubtful = not final and _is_attributed(introduction)
    if doubtful or _ATTRIBUTED_AFTER.match(text[candidate.end : candidate.end + LEAD_CHARACTERS]):
        raise InvalidReply("the last vector may not be the model's own answer")


def _check_sequel(sequel: str, vector: list[float]) -> None:
    """What follows the answer may explain it, but neither take it back nor begin another."""
    if _RETRACTED.search(sequel) or _UNFINISHED.search(sequel.rstrip()[-LEAD_CHARACTERS:]):
        raise InvalidReply("the answer is taken back, and no other follows")
    written = _NUMBER.findall(_QUOTED_OR_WEIGHTS.sub("", sequel))
    numbers = [float(number) for number, _ in written[:MAX_LOOSE_NUMBERS]]
    for start in range(len(numbers) - len(vector) + 1):
        try:
            other = _normalised(numbers[start : start + len(vector)])
        except InvalidReply:
            continue
        if max(other) < 1 and math.dist(sorted(other), sorted(vector)) > 1e-9:
            raise InvalidReply("other probabilities follow the answer, in prose")


def _check_order(text: str, categories: tuple[str, ...]) -> None:
    """A bare list is read in the asked order, unless the reply hints at another."""
    names = names_of(categories)
    mentions = dict.fromkeys(name for name in names.mention.findall(text) if not name.isdigit())
    order = list(dict.fromkeys(i for i in map(names.index, mentions) if i is not None))
    if order != sorted(order) or _REORDERED.search(text):
        raise InvalidReply("the list may be in another order")


def _is_aside(candidate: Candidate, earlier: Candidate) -> bool:
    """Lines that repeat some of the numbers just given, or a short list such as a range."""
    if len(candidate.values) >= len(earlier.values):
        return False
    if candidate.kind == "lines":
        return set(candidate.values) <= set(earlier.values)
    beside = candidate.start == earlier.start and not _FINAL.search(_introduction(candidate))
    return candidate.kind == "list" and (beside or bool(_RANGE.search(candidate.lead[-20:])))


def _differs(candidate: Candidate, vector: list[float], categories: tuple[str, ...]) -> bool:
    introduction = _introduction(candidate)
    try:
        other = _vector(candidate, categories)
    except InvalidReply:
        return _is_final(introduction)
    return math.dist(other, vector) > 1e-9 and not _DRAFT.search(introduction)


def parse_reply(text: str, categories: Sequence[str]) -> list[float]:
    """The reply's probabilities in the order of `categories`, renormalised, or InvalidReply.

    Every category needs one finite, non-negative number, and their sum must be within 5% of 1 or
    of 100. Thinking and quotations of the prompt are passed over. Of answers that differ, the
    last counts only if it is called final, or the others are drafts or bare lists.
    """
    categories = tuple(categories)
    if len(categories) < 2 or len(set(categories)) < len(categories):
        raise ValueError("parse_reply needs two or more distinct categories")
    if not isinstance(text, str):
        raise InvalidReply("the reply is not text")
    values = _plain_object(text.strip(), categories)
    if values:
        return _normalised(values)

    text = after_thinking(text)
    own: list[Candidate] = []
    for candidate in find_candidates(text, categories):
        quoted = _QUOTATION.fullmatch(_introduction(candidate))
        if not quoted and not (own and _is_aside(candidate, own[-1])):
            own.append(candidate)
    if not own:
        raise InvalidReply("the reply holds no answer")
    *earlier, last = own
    vector = _vector(last, categories)
    _check_ownership(last, text)
    _check_sequel(text[last.end :], vector)
    if last.kind == "list":
        _check_order(text, categories)
    else:
        earlier = [c for c in earlier if c.kind != "list" or _is_final(_introduction(c))]
    if not _is_final(_introduction(last)) and any(_differs(c, vector, categories) for c in earlier):
        raise InvalidReply("the reply holds answers that differ")
    return vector
