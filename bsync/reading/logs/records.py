"""Reading JSON and JSON Lines: a table of records, or else transcripts."""

from itertools import chain, islice
from typing import Any, TextIO

import pandas as pd

from bsync.reading.conversion import nested
from bsync.reading.jsonfiles import WHOLE_FILE, logged_values_in
from bsync.reading.logs import transcripts
from bsync.reading.logs.cells import as_words, flat
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import from_records


def _records(document: Any) -> list[Any]:
    """An array, or the one array of objects that an object wraps."""
    if not isinstance(document, dict):
        return document
    arrays = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return arrays[0] if len(arrays) == 1 else []


def from_json(name: str, text: TextIO, options: Options) -> pd.DataFrame:
    values = logged_values_in(name, text)
    head = [*islice(values, 20)]
    is_document = bool(head) and head[0][0] == WHOLE_FILE
    rows = [*enumerate(_records(head[0][1]), 1)] if is_document else head
    titles = {as_words(key) for _, row in rows[:20] if isinstance(row, dict) for key in flat(row)}
    # A table of replies may carry a chat in each row.
    keyed = options.round_columns or titles >= set(map(as_words, options.agent + options.round))
    talks = any(nested(row) for _, row in rows[:20]) if not keyed else False
    if not titles or talks or (not keyed and any(transcripts.holds(v) for _, v in head)):
        return transcripts.as_rows(name, (({}, *line) for line in chain(head, values)), options)
    return from_records(name, "record" if is_document else "line", chain(rows, values))
