"""Reads multiple-choice questions as MMLU and ARC are exported. See docs/questions.md."""

import ast
import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from bsync.errors import BsyncError, notice
from bsync.experiment.tasks import Question
from bsync.reading.conversion import for_questions
from bsync.reading.jsonfiles import records_in
from bsync.reading.textfiles import as_typed, read_text

MAX_BYTES = 50_000_000
MAX_QUESTIONS = 100_000
MAX_CHARACTERS = 50_000
HEADER_WITHIN_ROWS = 20
PROSE_WORDS = 5
ANSWER_FIELDS = ("answer", "answerkey", "correctanswer", "rightanswer", "answerindex", "answeridx")
PASSAGE_FIELDS = ("context", "passage", "paragraph", "article", "story")

# What exports write in a list that is too short. Each can also be a real option.
FILLERS = ("nan", "<NA>", "NaN", "NA", "N/A", "null", "None")
SELDOM_OPTIONS = ("nan", "<NA>")

Record = dict[str, Any]
# A string, or what NumPy adds to Python's notation, or a gap where it leaves out a comma.
_STRING = r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_NO_VALUE = re.compile(rf"{_STRING}|\b(?:np\.)?nan\b|<NA>")
_PRINTED = re.compile(
    rf"{_STRING}"
    r"""|,\s*+dtype=(?:'[^']*'|\w+)|(?:array|np\.\w{1,12})(?=\()"""
    r"""|(?<=['"\w.}])(\s++)(?=['"\w{-])"""
)


class Entry(NamedTuple):
    """`readings` holds the letter that the answer means as a label, an index, a number or a text.

    An index counts from 0, and a number from 1.
    """

    line: int
    text: str
    choices: tuple[str, ...]
    answer: Any
    readings: dict[str, str]
    about: Record


class _Fault(Exception):
    """A line's number, and what is wrong there."""


class _OtherLayout(_Fault):
    """A fault which, on the first question, suggests a file of another kind."""


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str], str]]:
    """Each row's line, its cells, and its text as written."""
    lines, line = io.StringIO(text).readlines(), 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, [*map(str.strip, row)], "".join(lines[line - 1 : reader.line_num])
            line = reader.line_num + 1
    except csv.Error as error:
        raise _Fault(line, f"this is not valid CSV ({error})") from None


def _csv_records(text: str) -> Iterator[tuple[int, Any]]:
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for line, row, _ in islice(rows, HEADER_WITHIN_ROWS):
            header = [name.lower() for name in row]
            if "question" in header and len(header) > 1:
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise _Fault(line, f"the column '{twice[0]}' is there twice")
                return _under(header, rows, delimiter)
    for delimiter in ",;\t":
        row = next(_rows(text, delimiter), (0, [], ""))[1]
        if len(row) > 3 and row[-1] in list(LETTERS[: len(row) - 2]):  # MMLU's own has no header.
            header = ["question", *LETTERS[: len(row) - 2], "answer"]
            return _under(header, _rows(text, delimiter), delimiter)
    raise _OtherLayout(1, "no column is named 'question'")


def _has_stray_quote(written: str, delimiter: str, width: int) -> bool:
    unpadded = re.sub(rf'" +(?=[{delimiter}]|$)', '"', written)
    try:
        (row,) = csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error:
        return True
    if all(isinstance(_in_cell(cell), list | dict) for cell in row if "\n" in cell):
        return False  # NumPy wraps a long list.
    # Two strays make valid CSV, of lines that are each a whole row. Prose has spaces after commas.
    widths = [len(re.split(rf"[{delimiter}](?! )", part)) for part in written.strip().split("\n")]
    return len(widths) > 1 and widths[0] == widths[-1] == width


def _under(
    header: list[str], rows: Iterator[tuple[int, list[str], str]], delimiter: str
) -> Iterator[tuple[int, Any]]:
    for line, row, written in rows:
        if '"' in written and _has_stray_quote(written, delimiter, len(header)):
            raise _Fault(
                line, 'it has a stray quote. Put the whole cell in quotes, and write "" inside it'
            )
        if any(row[len(header) :]):
            raise _Fault(line, "it has more cells than there are columns. Put text in quotes")
        if len(row) < len(header) and any(header[len(row) :]):
            raise _Fault(line, "it has fewer cells than there are columns")
        yield line, dict(zip(header, row, strict=False))


def _in_cell(cell: str) -> Any:
    """A list or a table, as JSON writes it or as Python and NumPy print it."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    cell = _NO_VALUE.sub(lambda found: found[1] or "None", cell)
    python = _PRINTED.sub(lambda m: (m[1] or "," * bool(m[2])).replace("\n", "\\n"), cell)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(python)
    return None


def _is_absent(value: Any) -> bool:
    """pandas writes NaN where it has no value."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _clean(value: Any) -> str:
    text = unicodedata.normalize("NFC", "" if _is_absent(value) else str(value))
    return text.replace("\u00a0", " ").encode(errors="replace").decode().strip()


def _options(line: int, record: Record) -> tuple[list[Any], list[Any] | None]:
    """The options, and their labels where the file gives some."""
    given = record.pop("choices", None) or record.pop("options", None)
    if given is None:
        letters = LETTERS.lower()
        columns = [record.pop(letter) for letter in takewhile(record.__contains__, letters)]
        # A letter close behind is an option after a gap. One far off, such as n, is another field.
        if any(_clean(record.get(letter)) for letter in letters[len(columns) :][:3]):
            raise _Fault(line, f"option {LETTERS[len(columns)]} is missing")
        return columns, None
    given = _in_cell(given) if isinstance(given, str) else given
    if isinstance(given, dict):
        texts, labels = (
            (given["text"], given.get("label"))
            if "text" in given
            else (list(given.values()), list(given))
        )
        return (texts if isinstance(texts, list) else []), labels
    if isinstance(given, list) and all(isinstance(choice, dict) for choice in given):
        return [choice.get("text") for choice in given], [choice.get("label") for choice in given]
    return (given if isinstance(given, list) else []), None


def _unpadded(choices: list[Any], fillers: Container[str] = ()) -> list[Any]:
    """Without the blanks that fill a short list up to the length of the others."""
    kept = list(choices)
    while kept and (not _clean(kept[-1]) or _clean(kept[-1]) in fillers):
        kept.pop()
    return kept


def _fillers(records: list[tuple[int, Any]]) -> set[str]:
    """Words with which a list ends twice over, since no question offers an option twice."""
    fillers: set[str] = set()
    for line, record in records:
        if isinstance(record, dict):
            with suppress(_Fault):  # It is reported in its turn.
                choices = _unpadded(_options(line, _fields(record))[0])
                ending = [_clean(choice) for choice in choices[-2:]]
                fillers.update(word for word in FILLERS if ending == [word, word])
    return fillers


def options_in(cells: str | tuple[Any, ...]) -> tuple[str, ...]:
    """The options in a log's cell, or in its columns. Empty unless they are plainly a list."""
    choices, _ = _options(0, {"choices": cells if isinstance(cells, str) else [*cells]})
    options = tuple(" ".join(_clean(c).split()) for c in _unpadded(choices, SELDOM_OPTIONS))
    return _unlettered(options) if 2 <= len(options) <= len(LETTERS) and all(options) else ()


def _unlettered(options: tuple[str, ...]) -> tuple[str, ...]:
    """Without their own letters, as in "A)15", if each has its own: the prompt adds them."""
    marks = (rf"(?i)(?:[(\[]?{letter}(?:[)\]]\.?|[.:] ) ?)+(.+)" for letter in LETTERS)
    found = [*map(re.fullmatch, marks, options)]
    return tuple(match[1] for match in found if match) if all(found) else options


def _readings(answer: Any, choices: list[Any], labels: Any) -> dict[str, str]:
    written = _clean(answer)
    names = [_clean(label).upper() for label in labels] if isinstance(labels, list) else []
    names = names if len(names) == len(choices) and all(names) else list(LETTERS[: len(choices)])
    places = {}
    if (label := written.upper().strip("().")) in names:
        places["label"] = names.index(label)
    elif re.fullmatch(r"[0-9]{1,2}(\.0)?", written) and not names[0].isdigit():
        places["index"] = int(float(written))
        places["number"] = places["index"] - 1
    # JSON's number 1 is no option's text when the options are strings.
    comparable = isinstance(answer, str) or not all(isinstance(c, str) for c in choices)
    texts = [_clean(choice) for choice in choices]
    same = [i for i, text in enumerate(texts) if text == written]
    same = same or [i for i, text in enumerate(texts) if text.casefold() == written.casefold()]
    if comparable and len(same) == 1:
        places["text"] = same[0]
    return {way: LETTERS[place] for way, place in places.items() if 0 <= place < len(choices)}


def _is_unseen(value: Any, question: str, fewest_words: int) -> bool:
    words = _clean(value).split()
    return len(words) >= fewest_words and " ".join(words) not in " ".join(_clean(question).split())


def _fields(record: Record) -> Record:
    fields = {name.strip().lower(): None if _is_absent(v) else v for name, v in record.items()}
    if isinstance(nested := fields.get("question"), dict):  # ARC's own files.
        fields |= {"choices": nested.get("choices"), "question": nested.get("stem")}
    return fields


def _entry(line: int, record: Any, fillers: set[str]) -> Entry:
    if not isinstance(record, dict):
        raise _Fault(line, "each question must be an object, with 'question' and 'choices'")
    record = _fields(record)
    text = record.pop("question", None)
    if not isinstance(text, str) or not _clean(text):
        raise _OtherLayout(line, "there is no 'question'")
    choices, labels = _options(line, record)
    choices = _unpadded(choices, fillers)
    labels = labels[: len(choices)] if isinstance(labels, list) else labels
    if not 2 <= len(choices) <= len(LETTERS):
        raise _OtherLayout(
            line, "a question needs 2 to 26 options: a list in 'choices', or columns A, B, …"
        )
    if not all(isinstance(choice, str | int | float) and _clean(choice) for choice in choices):
        raise _Fault(line, "an option is empty, or is not text")
    options = tuple(" ".join(_clean(choice).split()) for choice in choices)
    if len(text) + sum(map(len, options)) > MAX_CHARACTERS:
        raise _Fault(line, f"the question is longer than {MAX_CHARACTERS:,} characters")
    for name in PASSAGE_FIELDS:  # One word is a passage's name.
        if _is_unseen(record.get(name), text, 2):
            raise _Fault(
                line,
                f"the model would not see '{name}'. Put its text into 'question', or rename the "
                "field if it is not needed",
            )
    names = [n for field in ANSWER_FIELDS for n in record if re.sub(r"[ _-]", "", n) == field]
    if not names and re.fullmatch("[A-Za-z]", _clean(record.get("correct"))):
        names = ["correct"]  # With a number or a truth value, it may be a model's score.
    given = {name: value for name in names if _clean(value := record.pop(name))}
    shown, each = _unlettered(options), []
    for name, value in given.items():
        ways = _readings(value, choices, labels)
        ways = ways or (_readings(value, [*shown], labels) if shown != options else {})
        if name.endswith(("dex", "idx")):
            ways = {way: ways[way] for way in ("label", "index") if way in ways}
        each.append(ways)
    if any(other and each[0] and {*other.values()}.isdisjoint(each[0].values()) for other in each):
        raise _Fault(line, f"its answers in {' and '.join(map(repr, names))} differ")
    answer, readings = (next(iter(given.values())), each[0]) if given else (None, {})
    for other in filter(None, each[1:]):  # A second field settles how the first is meant.
        readings = {way: letter for way, letter in readings.items() if letter in other.values()}
    if options[-1] in SELDOM_OPTIONS and LETTERS[len(options) - 1] not in readings.values():
        raise _Fault(
            line,
            f"the last option, '{options[-1]}', may only fill up the list. If so, leave it out or "
            f"write null. If it is an option, write it as `{options[-1]}`, with the backticks",
        )
    return Entry(line, _clean(text), shown, answer, readings, record)


def _count_alike(entries: list[Entry]) -> None:
    """A file counts from 0 if an answer is 0, and from 1 if one is the number of its options."""
    found = [entry.readings.keys() & {"index", "number"} for entry in entries]
    if {"index"} in found:
        ruled_out = "number"
    elif {"number"} in found:
        ruled_out = "index"
    else:
        return
    for entry in entries:
        entry.readings.pop(ruled_out, None)


def _truth(entry: Entry, ways: set[str]) -> str | None:
    """`ways` are those that can read every answer in the file, which settles most doubts."""
    readings = {way: letter for way, letter in entry.readings.items() if way in ways or not ways}
    letters = set(readings.values())
    if readings.keys() == {"index", "number"}:
        raise _Fault(
            entry.line,
            f"no answer in the file is 0, so this one could be option {readings['index']}, "
            f"counting from 0, or {readings['number']}, counting from 1. Write each as a letter "
            "or, if they count from 0, name the field 'answer_index'",
        )
    if len(letters) > 1:
        meanings = " or ".join(f"{letter} (by its {way})" for way, letter in readings.items())
        raise _Fault(entry.line, f"the answer could be option {meanings}. Write each as a letter")
    return next(iter(letters), None)


def _overlooked(entries: list[Entry]) -> Iterator[str]:
    """Fields that seem to matter, under names that are not read."""
    unanswered = all(entry.answer is None for entry in entries)
    for name in list(entries[0].about)[:100]:
        values = [(entry.about.get(name), list(entry.choices)) for entry in entries]
        if unanswered and (
            re.search("answer|correct|gold|label|target|truth|solution", name)
            or all(_readings(*value, None).keys() - {"index", "number"} for value in values)
        ):
            yield f"'{name}' is ignored. If it holds the right answers, rename it to 'answer'."
        elif name != "reason" and any(  # That one gives the answer away.
            _is_unseen(entry.about.get(name), entry.text, PROSE_WORDS) for entry in entries
        ):
            yield f"'{name}' is ignored. If the model needs its text, put that into 'question'."


def read_questions(path: Path) -> tuple[Question, ...]:
    text, entries = as_typed(read_text(path, MAX_BYTES)), []
    try:
        is_json = re.match(r"\s*(\[\s*)?\{", text) or path.suffix.lower() in (".json", ".jsonl")
        every = records_in(str(path), text) if is_json else _csv_records(text)
        records = list(islice(every, MAX_QUESTIONS + 1))
        fillers = _fillers(records)
        for line, record in records:
            entries.append(_entry(line, record, fillers))
            if len(entries) > MAX_QUESTIONS:
                raise _Fault(line, f"there are more than the limit of {MAX_QUESTIONS:,} questions")
        if not entries:
            raise _Fault(1, "there are no questions")
        _count_alike(entries)
        ways = {"label", "index", "number", "text"}.intersection(
            *(entry.readings for entry in entries if entry.answer is not None)
        )
        for entry in entries:
            if entry.answer is not None and not entry.readings:
                answer = repr(_clean(entry.answer)[:60])
                raise _Fault(
                    entry.line, f"the answer {answer} is no option's letter, text or index from 0"
                )
        for remark in _overlooked(entries):
            notice(f"Warning: in {path}, {remark}")
        return tuple(Question(e.text, e.choices, _truth(e, ways), e.about) for e in entries)
    except _Fault as fault:
        way_out = for_questions(path, text) if type(fault) is _OtherLayout and not entries else ""
        raise BsyncError(f"{path}, line {fault.args[0]}: {fault.args[1]}.{way_out}") from None
