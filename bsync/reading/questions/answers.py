"""Which option a question's answer means. Where two readings disagree, none is chosen.

An answer may be a `label`, an option's `text`, an `index` from 0 or a `number` from 1.
"""

import re
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from bsync.reading.questions.cells import clean
from bsync.reading.questions.faults import Fault

ANSWER_FIELDS = ("answer", "answerkey", "correctanswer", "rightanswer", "answerindex", "answeridx")

Readings = dict[str, str]
"""The letter that an answer means, by each way in which it can be read."""


class Answer(NamedTuple):
    """A question's answer as `written`, which is None if it has none."""

    line: int
    written: Any
    readings: Readings


def readings_of(answer: Any, options: list[Any], labels: Any = None) -> Readings:
    """Every way in which the answer names one of the options. Labels are A, B, … by default."""
    written = clean(answer)
    names = [clean(label).upper() for label in labels] if isinstance(labels, list) else []
    if len(names) != len(options) or not all(names):
        names = list(LETTERS[: len(options)])

    places = {}
    label = written.upper().strip("().")
    if label in names:
        places["label"] = names.index(label)
    elif re.fullmatch(r"[0-9]{1,2}(\.0)?", written) and not names[0].isdigit():
        places["index"] = int(float(written))
        places["number"] = places["index"] - 1

    # JSON's number 1 is no option's text when the options are strings.
    if isinstance(answer, str) or not all(isinstance(option, str) for option in options):
        texts = [clean(option) for option in options]
        same = [i for i, text in enumerate(texts) if text == written]
        if not same:
            same = [i for i, text in enumerate(texts) if text.casefold() == written.casefold()]
        if len(same) == 1:
            places["text"] = same[0]
    return {way: LETTERS[place] for way, place in places.items() if 0 <= place < len(options)}


def _answer_fields(fields: dict[str, Any]) -> list[str]:
    names = []
    for known in ANSWER_FIELDS:
        names += [name for name in fields if re.sub(r"[ _-]", "", name) == known]
    if not names and re.fullmatch("[A-Za-z]", clean(fields.get("correct"))):
        return ["correct"]  # With a number or a truth value, it may be a model's score.
    return names


def take_answer(
    line: int, fields: dict[str, Any], spellings: list[list[Any]], labels: Any
) -> Answer:
    """Removes the answer from a record's fields, and reads it. Several fields must agree.

    `spellings` are lists of the same options. The first in which the answer is found counts.
    """
    names = _answer_fields(fields)
    answers = []
    for name in names:
        written = fields.pop(name)
        if not clean(written):
            continue
        readings: Readings = {}
        for options in spellings:
            readings = readings or readings_of(written, options, labels)
        if name.endswith(("dex", "idx")):
            readings = {way: readings[way] for way in ("label", "index") if way in readings}
        answers.append(Answer(line, written, readings))
    if not answers:
        return Answer(line, None, {})

    first, *others = answers
    readings = first.readings
    for other in others:  # A second field settles how the first is meant.
        letters = set(other.readings.values())
        if not letters or not first.readings:
            continue
        if letters.isdisjoint(first.readings.values()):
            raise Fault(line, f"its answers in {' and '.join(map(repr, names))} differ")
        readings = {way: letter for way, letter in readings.items() if letter in letters}
    return Answer(line, first.written, readings)


def right_letters(answers: list[Answer]) -> list[str | None]:
    """The letter of each answer in a file, or None where there is no answer.

    The ways that can read every answer in the file settle most doubts. The rest raise a Fault.
    """
    answers = _counted_alike(answers)
    common_ways = {"label", "index", "number", "text"}
    for line, written, readings in answers:
        if written is None:
            continue
        if not readings:
            shown = repr(clean(written)[:60])
            raise Fault(line, f"the answer {shown} is no option's letter, text or index from 0")
        common_ways &= readings.keys()
    return [_letter(answer, common_ways) for answer in answers]


def _counted_alike(answers: list[Answer]) -> list[Answer]:
    """A file counts from 0 if an answer is 0, and from 1 if one is the number of its options."""
    countings = [answer.readings.keys() & {"index", "number"} for answer in answers]
    if {"index"} in countings:
        ruled_out = "number"
    elif {"number"} in countings:
        ruled_out = "index"
    else:
        return answers
    alike = []
    for line, written, readings in answers:
        kept = {way: letter for way, letter in readings.items() if way != ruled_out}
        alike.append(Answer(line, written, kept))
    return alike


def _letter(answer: Answer, common_ways: set[str]) -> str | None:
    readings = answer.readings
    if common_ways:
        readings = {way: letter for way, letter in readings.items() if way in common_ways}
    if readings.keys() == {"index", "number"}:
        raise Fault(
            answer.line,
            f"no answer in the file is 0, so this one could be option {readings['index']}, "
            f"counting from 0, or {readings['number']}, counting from 1. Write each as a letter "
            "or, if they count from 0, name the field 'answer_index'",
        )
    letters = set(readings.values())
    if len(letters) > 1:
        meanings = " or ".join(f"{letter} (by its {way})" for way, letter in readings.items())
        raise Fault(answer.line, f"the answer could be option {meanings}. Write each as a letter")
    return letters.pop() if letters else None
