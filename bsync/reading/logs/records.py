"""Whether a JSON log is a table of records or holds transcripts, and its rows in either case."""

from itertools import chain, islice
from typing import Any, TextIO

import pandas as pd

from bsync.reading.fields import field_of_records
from bsync.reading.jsonfiles import WHOLE_FILE, logged_values_in
from bsync.reading.logs import transcripts
from bsync.reading.logs.cells import as_words, flat
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import from_records

SAMPLE = 20


def from_json(name: str, text: TextIO, options: Options) -> pd.DataFrame:
    """The table that a JSON or JSON Lines file holds, with a row for each record or reply."""
    values = logged_values_in(name, text)
    head = list(islice(values, SAMPLE))
    unit, rows = "line", head
    if head and head[0][0] == WHOLE_FILE:
        unit, rows = "record", list(enumerate(_records(head[0][1]), 1))
    first_records = [record for _, record in rows[:SAMPLE]]
    if _is_table(first_records, [value for _, value in head], options):
        return from_records(name, unit, chain(rows, values))
    saved = (transcripts.Saved({}, line, value) for line, value in chain(head, values))
    return transcripts.as_rows(name, saved, options)


def _records(document: Any) -> list[Any]:
    """An array, or the one array of objects that an object wraps."""
    if not isinstance(document, dict):
        return document
    arrays = []
    for value in document.values():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            arrays.append(value)
    return arrays[0] if len(arrays) == 1 else []


def _is_table(records: list[Any], outermost: list[Any], options: Options) -> bool:
    """Judged by the file's first records, and by the outermost values that hold them."""
    titles: set[str] = set()
    for record in records:
        if isinstance(record, dict):
            titles.update(map(as_words, flat(record)))
    if not titles:
        return False
    # A table of replies may carry a chat in each row.
    if options.round_columns or titles >= set(map(as_words, options.agent + options.round)):
        return True
    return not any(map(field_of_records, records)) and not any(map(transcripts.holds, outermost))
