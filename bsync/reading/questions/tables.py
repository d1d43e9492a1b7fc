"""The records of a table of questions, whatever its separator and wherever its header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from bsync.reading.questions.cells import value_in
from bsync.reading.questions.faults import Fault, OtherLayout

HEADER_WITHIN_ROWS = 20
SEPARATORS = ",;\t|"

Records = Iterator[tuple[int, dict[str, str]]]


class _Row(NamedTuple):
    line: int
    cells: list[str]
    written: str


def records_in_table(text: str) -> Records:
    """Each row's line, and its cells by the names of their columns. Damage raises a Fault."""
    for separator in SEPARATORS:
        rows = _rows(text, separator)
        for row in islice(rows, HEADER_WITHIN_ROWS):
            header = [name.lower() for name in row.cells]
            if "question" in header and len(header) > 1:
                _check_distinct(row.line, header)
                return _under(header, rows, separator)
    # MMLU's own files have no header: a row is a question, its options and the right letter.
    for separator in ",;\t":
        cells = _first_cells(text, separator)
        letters = list(LETTERS[: len(cells) - 2])
        if len(cells) > 3 and cells[-1] in letters:
            return _under(["question", *letters, "answer"], _rows(text, separator), separator)
    widest = max((_first_cells(text, separator) for separator in SEPARATORS), key=len)
    raise OtherLayout(1, "no column is named 'question'", dict.fromkeys(widest))


def _rows(text: str, separator: str) -> Iterator[_Row]:
    """The rows that are not blank."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for padded in reader:
            cells = [cell.strip() for cell in padded]
            if any(cells):
                yield _Row(line, cells, "".join(lines[line - 1 : reader.line_num]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise Fault(line, f"this is not valid CSV ({error})") from None


def _first_cells(text: str, separator: str) -> list[str]:
    row = next(_rows(text, separator), None)
    return row.cells if row else []


def _check_distinct(line: int, header: list[str]) -> None:
    for name in header:
        if name and header.count(name) > 1:
            raise Fault(line, f"the column '{name}' is there twice")


def _under(header: list[str], rows: Iterator[_Row], separator: str) -> Records:
    for line, cells, written in rows:
        if '"' in written and _has_stray_quote(written, separator, len(header)):
            raise Fault(
                line, 'it has a stray quote. Put the whole cell in quotes, and write "" inside it'
            )
        if any(cells[len(header) :]):
            raise Fault(line, "it has more cells than there are columns. Put text in quotes")
        if any(header[len(cells) :]):
            raise Fault(line, "it has fewer cells than there are columns")
        yield line, dict(zip(header, cells, strict=False))


def _has_stray_quote(written: str, separator: str, width: int) -> bool:
    unpadded = re.sub(rf'" +(?=[{separator}]|$)', '"', written)
    try:
        (cells,) = csv.reader([unpadded], delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        return True
    if all(isinstance(value_in(cell), list | dict) for cell in cells if "\n" in cell):
        return False  # NumPy wraps a long list.
    # Two strays make valid CSV, of lines that are each a whole row. Prose has spaces after commas.
    widths = [len(re.split(rf"[{separator}](?! )", part)) for part in written.strip().split("\n")]
    return len(widths) > 1 and widths[0] == widths[-1] == width
