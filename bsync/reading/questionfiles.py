"""Reads multiple-choice questions as MMLU and ARC are exported. See docs/questions.md."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from bsync.errors import BsyncError, notice
from bsync.experiment.tasks import Question
from bsync.reading.fields import fields_found
from bsync.reading.jsonfiles import Numbered, records_in
from bsync.reading.questions.answers import Answer, readings_of, right_letters, take_answer
from bsync.reading.questions.cells import clean, is_absent, on_one_line
from bsync.reading.questions.faults import Fault, OtherLayout
from bsync.reading.questions.options import (
    SELDOM_OPTIONS,
    fillers_of,
    options_and_labels,
    take_options,
    unlettered,
    unpadded,
)
from bsync.reading.questions.tables import records_in_table
from bsync.reading.textfiles import as_typed, read_text

MAX_BYTES = 50_000_000
MAX_QUESTIONS = 100_000
MAX_CHARACTERS = 50_000
MOST_FIELDS_CHECKED = 100
PASSAGE_FIELDS = ("context", "passage", "paragraph", "article", "story")
PASSAGE_WORDS = 2  # One word is a passage's name.
PROSE_WORDS = 5

_LIKE_AN_ANSWER = re.compile("answer|correct|gold|label|target|truth|solution")


def read_questions(path: Path) -> tuple[Question, ...]:
    """The questions in a JSON, JSON Lines or CSV file. A BsyncError names the line at fault."""
    questions, answers = [], []
    try:
        records = _records(path)
        fillers = _fillers(records)
        for line, record in records:
            question, answer = _question(line, record, fillers)
            questions.append(question)
            answers.append(answer)
        letters = right_letters(answers)
    except Fault as fault:
        message = f"{path}, {fault}."
        if isinstance(fault, OtherLayout) and not questions:
            message += fields_found(fault.record)
            message += " To convert the file, see 'Another layout' in docs/questions.md."
        raise BsyncError(message) from None
    if not any(letters):
        _warn_of_unread_answers(path, questions)
    pairs = zip(questions, letters, strict=True)
    return tuple(replace(question, answer=letter) for question, letter in pairs)


def warn_of_unseen_text(path: Path, questions: Sequence[Question]) -> None:
    """Names each field of prose that a prompt of only the question and its options leaves out."""
    for name in islice(questions[0].fields, MOST_FIELDS_CHECKED):
        if any(_is_unseen(each.fields.get(name), each.text, PROSE_WORDS) for each in questions):
            notice(
                f"Warning: in {path}, '{name}' is ignored. If the model needs its text, put that "
                "into 'question'."
            )


def options_in(cells: str | tuple[Any, ...]) -> tuple[str, ...]:
    """The options in a log's cell, or in its columns. Empty unless they are plainly a list."""
    written, _ = options_and_labels(cells if isinstance(cells, str) else list(cells))
    options = tuple(on_one_line(option) for option in unpadded(written, SELDOM_OPTIONS))
    if 2 <= len(options) <= len(LETTERS) and all(options):
        return unlettered(options)
    return ()


def _records(path: Path) -> list[Numbered]:
    text = as_typed(read_text(path, MAX_BYTES))
    is_json = re.match(r"\s*(\[\s*)?\{", text) or path.suffix.lower() in (".json", ".jsonl")
    every = records_in(str(path), text) if is_json else records_in_table(text)
    records = list(islice(every, MAX_QUESTIONS + 1))
    if not records:
        raise Fault(1, "there are no questions")
    if len(records) > MAX_QUESTIONS:
        last_line = records[-1][0]
        raise Fault(last_line, f"there are more than the limit of {MAX_QUESTIONS:,} questions")
    return records


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    """A copy, with names in lower case."""
    fields = {}
    for name, value in record.items():
        fields[name.strip().lower()] = None if is_absent(value) else value
    nested = fields.get("question")
    if isinstance(nested, dict):  # ARC's own files.
        fields |= {"choices": nested.get("choices"), "question": nested.get("stem")}
    return fields


def _fillers(records: list[Numbered]) -> set[str]:
    """The words with which this file fills up its short lists of options."""
    fillers: set[str] = set()
    for line, record in records:
        if isinstance(record, dict):
            with suppress(Fault):  # It is reported in its turn.
                options, _ = take_options(line, _fields(record))
                fillers |= fillers_of(options)
    return fillers


def _question(line: int, record: Any, fillers: set[str]) -> tuple[Question, Answer]:
    """A question, and apart from it its answer, whose meaning the whole file decides."""
    if not isinstance(record, dict):
        raise Fault(line, "each question must be an object, with 'question' and 'choices'")
    fields = _fields(record)
    text = fields.pop("question", None)
    if not isinstance(text, str) or not clean(text):
        raise OtherLayout(line, "there is no 'question', or it holds no text", record)

    written, labels = take_options(line, fields)
    written = unpadded(written, fillers)
    if isinstance(labels, list):
        labels = labels[: len(written)]
    if not 2 <= len(written) <= len(LETTERS):
        cause = "a question needs 2 to 26 options: a list in 'choices', or columns A, B, …"
        raise OtherLayout(line, cause, record)
    if not all(isinstance(option, str | int | float) and clean(option) for option in written):
        raise Fault(line, "an option is empty, or is not text")
    options = tuple(on_one_line(option) for option in written)
    if len(text) + sum(map(len, options)) > MAX_CHARACTERS:
        raise Fault(line, f"the question is longer than {MAX_CHARACTERS:,} characters")
    _check_passages(line, fields, text)

    shown = unlettered(options)
    spellings = [written]
    if shown != options:
        spellings.append(list(shown))
    answer = take_answer(line, fields, spellings, labels)
    _check_last_option(options, answer)
    return Question(clean(text), shown, fields=fields), answer


def _is_unseen(value: Any, question: str, fewest_words: int) -> bool:
    words = clean(value).split()
    return len(words) >= fewest_words and " ".join(words) not in on_one_line(question)


def _check_passages(line: int, fields: dict[str, Any], text: str) -> None:
    for name in PASSAGE_FIELDS:
        if _is_unseen(fields.get(name), text, PASSAGE_WORDS):
            raise Fault(
                line,
                f"the model would not see '{name}'. Put its text into 'question', or rename the "
                "field if it is not needed",
            )


def _check_last_option(options: tuple[str, ...], answer: Answer) -> None:
    last = options[-1]
    may_be_right = LETTERS[len(options) - 1] in answer.readings.values()
    if last in SELDOM_OPTIONS and not may_be_right:
        raise Fault(
            answer.line,
            f"the last option, '{last}', may only fill up the list. If so, leave it out or "
            f"write null. If it is an option, write it as `{last}`, with the backticks",
        )


def _names_an_option(question: Question, field: str) -> bool:
    """By its label or its text. Any small number would pass for an index."""
    readings = readings_of(question.fields.get(field), list(question.options))
    return "label" in readings or "text" in readings


def _warn_of_unread_answers(path: Path, questions: list[Question]) -> None:
    for name in islice(questions[0].fields, MOST_FIELDS_CHECKED):
        if _LIKE_AN_ANSWER.search(name) or all(_names_an_option(each, name) for each in questions):
            notice(
                f"Warning: in {path}, '{name}' is ignored. If it holds the right answers, rename "
                "it to 'answer'."
            )
