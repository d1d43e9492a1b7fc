"""Reading a file or a folder. The content decides the format, not the extension."""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from bsync.errors import BsyncError
from bsync.reading.fields import fields_found
from bsync.reading.jsonfiles import Numbered, logged_values_in
from bsync.reading.logs import records, transcripts
from bsync.reading.logs.cells import as_words, cleaned, folded, listing
from bsync.reading.logs.options import MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES, Options
from bsync.reading.logs.table import as_table, check_size, hint
from bsync.reading.textfiles import as_text, read_bytes

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 100
CELLS_AT_ONCE = 10_000
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
OTHER_FORMATS = {
    b"\x1f\x8b": "is compressed. Unpack it first",
    b"PAR1": "is Parquet. Read it with pandas, and pass the DataFrame to bsync.analyse",
    b"%PDF": "is a PDF. Give a table: CSV, TSV, JSON Lines or xlsx",
}
_UNHIDDEN_JSON_FILE = re.compile(r"(?i)(?!(.*/)?\.).+\.(nd)?jsonl?")
_STARTS_AS_JSON = re.compile(r'(\s*(```|//|#).*\n)*[\s\[]*(\{\s*["\'}]|(?<=\[\[)\[)')


def read_table(path: Path, options: Options) -> pd.DataFrame:
    """The table in a file, or in a folder of transcripts, as `table.py` describes it."""
    try:
        if path.is_dir():
            return transcripts.as_rows(path.resolve().name, _in_folder(path), options)
        return _from_file(path, options)
    except transcripts.OtherShape as error:
        raise BsyncError(
            f"{error}{fields_found(_first_value(path))} To read another shape, see 'Transcripts' "
            "in docs/own-logs.md."
        ) from None


def _values_in(name: str, path: Path) -> Iterator[Numbered]:
    return logged_values_in(name, as_text(read_bytes(path, MAX_TEXT_BYTES), path))


def _first_value(path: Path) -> Any:
    if path.is_dir():
        values = (saved.value for saved in _in_folder(path))
    else:
        values = (value for _, value in _values_in(path.name, path))
    return next((value for value in values if isinstance(value, dict | list)), None)


def _from_file(path: Path, options: Options) -> pd.DataFrame:
    if path.suffix == ".eval":
        raise BsyncError(
            f"{path.name} is an archive. Unpack it with `inspect log convert`, to JSON."
        )
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods")
    raw = read_bytes(path, MAX_WORKBOOK_BYTES if is_workbook else MAX_TEXT_BYTES)
    if raw.startswith(WORKBOOK_MARKS):
        return _from_workbook(path.name, raw, options)
    for mark, remedy in OTHER_FORMATS.items():
        if raw.startswith(mark):
            raise BsyncError(f"{path.name} {remedy}.")
    if options.sheet:
        raise BsyncError(f"{path.name} is not a workbook: drop --sheet.")
    text = as_text(raw, path)
    start = text.read(1_000_000).lstrip("\ufeff")
    if not start.strip():
        raise BsyncError(f"{path.name} is empty.")
    text.seek(0)
    if _STARTS_AS_JSON.match(start[:10_000]):
        return records.from_json(path.name, text, options)
    return _from_delimited(path.name, text, start, options)


def _json_files(folder: Path) -> list[Path]:
    found = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [file for file in found if _UNHIDDEN_JSON_FILE.fullmatch(file.as_posix())]


def _in_folder(folder: Path) -> Iterator[transcripts.Saved]:
    files = _json_files(folder)
    if sum((folder / file).stat().st_size for file in files) > MAX_TEXT_BYTES:
        raise BsyncError(f"{folder} holds more than the limit of {MAX_TEXT_BYTES // 10**6:,} MB.")
    for file in files:
        origin = {"file": file.as_posix(), "folder": file.parent.as_posix()}
        for line, value in _values_in(origin["file"], folder / file):
            yield transcripts.Saved(origin, line, value)


def _header_score(row: Sequence[Any], options: Options) -> tuple[int, int]:
    """How much a row looks like the header: wanted names first, then the number of names."""
    titles = {as_words(cell) for cell in row if len(str(cell)) < 200} - {""}
    return len(titles & set(map(as_words, options.key_columns))), len(titles)


def _shared(cells: list[str]) -> np.ndarray:
    """Equal texts become one object. Keys and labels recur, and would fill the memory."""
    first: dict[str, str] = {}
    return np.fromiter(map(first.setdefault, cells, cells), object, len(cells))


def _from_rows(
    name: str, header: list[str], rows: Iterable[tuple[int, list[str]]], unit: str = "line"
) -> pd.DataFrame:
    """Blank rows are skipped, and so is the header where joined files repeat it."""
    named = max((i + 1 for i, title in enumerate(header) if cleaned(title)), default=0)
    titles = header[:named]
    lines = array("q")
    torn = []
    cells: list[str] = []
    chunks = []
    for line, row in rows:
        if len(row) != named or not row[-1].strip():
            filled = [i for i, cell in enumerate(row) if cell.strip(" \t\xa0\x1a`")]
            if not filled:
                continue
            if filled[-1] >= len(header):
                torn.append(line)
                continue
            row = (row + [""] * named)[:named]
        if row != titles:
            lines.append(line)
            cells += row
            if len(cells) >= CELLS_AT_ONCE:
                check_size(name, len(lines), named)
                chunks.append(_shared(cells))
                cells = []
    check_size(name, len(lines), named)
    values = np.concatenate([*chunks, _shared(cells)]).reshape(len(lines), named)
    frame = pd.DataFrame(values, np.array(lines), titles, dtype=object, copy=False)
    return as_table(frame, name, unit, torn)


def _find_header(start: str, options: Options) -> tuple[int, str, list[str]]:
    """The number of lines above the likeliest header, its separator, and its cells."""
    candidates = []
    for above, line in enumerate(start.split("\n")[:ROWS_ABOVE_HEADER]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            candidates.append((above, separator, cells))
    return max(candidates, key=lambda candidate: _header_score(candidate[2], options))


def _from_delimited(name: str, text: TextIO, start: str, options: Options) -> pd.DataFrame:
    csv.field_size_limit(MAX_TEXT_BYTES)  # Logs quote whole transcripts in one cell.
    above, separator, header = _find_header(start, options)

    def rows(strict: bool) -> Iterator[tuple[int, list[str]]]:
        text.seek(0)
        lines = islice(text, above + 1, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = above + 2
        for row in reader:
            following = above + 2 + reader.line_num
            if not strict and following > line + 1:
                raise BsyncError(
                    f"{name}, line {line}: a quote opens a cell and is not closed properly, so "
                    "the next rows would be read as its text. Close it, or write it twice."
                )
            yield line, row
            line = following

    with suppress(csv.Error):
        return _from_rows(name, header, rows(strict=True))
    # Careless quotes, as in padded cells, do no harm while each stays on its own line.
    return _from_rows(name, header, rows(strict=False))


def _sheets(name: str, raw: bytes, wanted: str | None) -> dict[str, list[list[str]]]:
    """The rows of each sheet by its title, or only those of the wanted one."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        titles = book.sheet_names
        if wanted:
            titles = [title for title in titles if folded(title) == folded(wanted)]
            if not titles:
                known = hint(wanted, book.sheet_names)
                raise BsyncError(f"{name} has no sheet '{wanted}'. {known}")
        return {title: _cells(name, book.get_sheet_by_name(title)) for title in titles}
    except CalamineError as error:
        raise BsyncError(
            f"{name} is not a workbook that can be read ({error}). Save it as xlsx or CSV, "
            "with no password."
        ) from None


def _from_workbook(name: str, raw: bytes, options: Options) -> pd.DataFrame:
    sheets = _sheets(name, raw, options.sheet)
    scores, rows_above = {}, {}
    for title, rows in sheets.items():
        if rows:
            by_row = [_header_score(row, options) for row in rows[:ROWS_ABOVE_HEADER]]
            scores[title] = max(by_row)
            rows_above[title] = by_row.index(scores[title])
    if not scores:
        raise BsyncError(f"{name} is empty.")
    best = max(scores, key=lambda title: (scores[title], -rows_above[title]))
    wanted_names = scores[best][0]
    rivals = [title for title, score in scores.items() if score[0] == wanted_names]
    if wanted_names and len(rivals) > 1:
        raise BsyncError(f"{name} has a log on several sheets: {listing(rivals)}. Give --sheet.")
    rows, above = sheets[best], rows_above[best]
    return _from_rows(name, rows[above], enumerate(rows[above + 1 :], above + 2), "row")


def _cells(name: str, sheet: CalamineSheet) -> list[list[str]]:
    """A cell merged downwards, as pandas writes an index, stands in each of its rows."""
    check_size(name, sheet.total_height, sheet.total_width)
    rows = [list(map(str, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows
