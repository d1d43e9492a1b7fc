"""Reading JSON and JSON Lines: a table of records, or else transcripts."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

import pandas as pd

from bsync.errors import BsyncError
from bsync.reading.conversion import nested
from bsync.reading.logs import transcripts
from bsync.reading.logs.cells import as_words, flat
from bsync.reading.logs.options import MAX_DEPTH, Options
from bsync.reading.logs.table import from_records

# Numbers stay as they were written, and are read like those of any other file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_ASIDES = ("```", "//", "#")


def _decoded(name: str, text: str) -> Any:
    try:
        level = [value := _DECODER.decode(text.removesuffix(","))]
        for _ in range(MAX_DEPTH if text.count("[") + text.count("{") > MAX_DEPTH else 0):
            members = (m for v in level for m in (v.values() if isinstance(v, dict) else v))
            if not (level := [m for m in members if isinstance(m, dict | list)]):
                break
        if not level or level[0] is value:
            return value
    except RecursionError:
        pass
    except ValueError as error:
        return error
    raise BsyncError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.")


def parsed(name: str, text: TextIO) -> Iterator[tuple[int, Any]]:
    """Each line's value, which is an error if it is torn. A whole document is line 0."""
    lines = enumerate((line.lstrip("\ufeff").strip() for line in text), 1)
    content = ((number, line) for number, line in lines if line and not line.startswith(_ASIDES))
    head = [*islice(content, 2)]
    # In a document of several lines, neither of the first two is a value without a comma.
    alone = [line for _, line in head[:1] + [h for h in head[1:] if h[1][0] + h[1][-1] == "{}"]]
    if len(head) == 2 and any(isinstance(_decoded(name, line), dict | list) for line in alone):
        yield from ((number, _decoded(name, line)) for number, line in chain(head, content))
    elif head:
        numbers, kept = zip(*head, *content, strict=True)
        if isinstance(value := _decoded(name, "\n".join(kept)), json.JSONDecodeError):
            raise BsyncError(
                f"{name}, line {numbers[value.lineno - 1]}: not a valid JSON object or array "
                f"({value.msg}). Write one document, or one on each line, with double quotes."
            )
        yield 0, value


def _records(document: Any) -> list[Any]:
    """An array, or the one array of objects that an object wraps."""
    if not isinstance(document, dict):
        return document
    arrays = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return arrays[0] if len(arrays) == 1 else []


def from_json(name: str, text: TextIO, options: Options) -> pd.DataFrame:
    values = parsed(name, text)
    head = [*islice(values, 20)]
    is_document = bool(head) and head[0][0] == 0
    rows = [*enumerate(_records(head[0][1]), 1)] if is_document else head
    titles = {as_words(key) for _, row in rows[:20] if isinstance(row, dict) for key in flat(row)}
    # A table of replies may carry a chat in each row.
    keyed = options.round_columns or titles >= set(map(as_words, options.agent + options.round))
    talks = any(nested(row) for _, row in rows[:20]) if not keyed else False
    if not titles or talks or (not keyed and any(transcripts.holds(v) for _, v in head)):
        return transcripts.as_rows(name, (({}, *line) for line in chain(head, values)), options)
    return from_records(name, "record" if is_document else "line", chain(rows, values))
