"""A question's options, from a list, a table of labels and texts, or columns A, B, …."""

import re
from collections.abc import Container
from string import ascii_uppercase as LETTERS
from typing import Any

from bsync.reading.questions.cells import clean, value_in
from bsync.reading.questions.faults import Fault

# What exports write in a list that is too short. Each can also be a real option.
FILLERS = ("nan", "<NA>", "NaN", "NA", "N/A", "null", "None")
SELDOM_OPTIONS = ("nan", "<NA>")


def take_options(line: int, fields: dict[str, Any]) -> tuple[list[Any], Any]:
    """Removes the options from a record's fields. Gives them, and their labels or None."""
    given = fields.pop("choices", None) or fields.pop("options", None)
    if given is None:
        return _take_columns(line, fields), None
    return options_and_labels(given)


def _take_columns(line: int, fields: dict[str, Any]) -> list[Any]:
    names = LETTERS.lower()
    options = []
    for name in names:
        if name not in fields:
            break
        options.append(fields.pop(name))
    # A letter close behind is an option after a gap. One far off, such as n, is another field.
    close_behind = names[len(options) : len(options) + 3]
    if any(clean(fields.get(name)) for name in close_behind):
        raise Fault(line, f"option {LETTERS[len(options)]} is missing")
    return options


def options_and_labels(given: Any) -> tuple[list[Any], Any]:
    """The options in one field, or none if it is no list, and their labels or None."""
    if isinstance(given, str):
        given = value_in(given)
    if isinstance(given, dict):
        if "text" not in given:
            return list(given.values()), list(given)
        texts = given["text"] if isinstance(given["text"], list) else []
        return texts, given.get("label")
    if not isinstance(given, list):
        return [], None
    if all(isinstance(option, dict) for option in given):
        return [option.get("text") for option in given], [option.get("label") for option in given]
    return given, None


def unpadded(options: list[Any], fillers: Container[str] = ()) -> list[Any]:
    """Without the blanks and `fillers` that bring a short list up to the length of the others."""
    kept = list(options)
    while kept and (not clean(kept[-1]) or clean(kept[-1]) in fillers):
        kept.pop()
    return kept


def fillers_of(options: list[Any]) -> set[str]:
    """The filler with which a list ends twice over, if any. No question offers an option twice."""
    ending = [clean(option) for option in unpadded(options)[-2:]]
    return {word for word in FILLERS if ending == [word, word]}


def unlettered(options: tuple[str, ...]) -> tuple[str, ...]:
    """Without their own letters, as in "A)15", if each has its own: the prompt adds them."""
    texts = []
    for letter, option in zip(LETTERS, options, strict=False):
        lettered = re.fullmatch(rf"(?i)(?:[(\[]?{letter}(?:[)\]]\.?|[.:] ) ?)+(.+)", option)
        if not lettered:
            return options
        texts.append(lettered[1])
    return tuple(texts)
