"""A table as it was saved: a DataFrame of texts or numbers, indexed by where each row came from.

The index is named for its unit, such as "line". `attrs` holds the source's `name`, the places
that were too `torn` to give a row, and what to tell the user in `reading` and `warnings`.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from bsync.errors import BsyncError
from bsync.reading.logs.cells import as_words, cleaned, flat, listing
from bsync.reading.logs.options import MAX_CELLS

CHUNK = 2_000
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_VECTOR = re.compile(
    r"""\s*(?:[\[(]|\{\s*['"][^'"]*['"]\s*:)\s*(?:np\.\w+\()?[\d.][^\[{]*[])}]\s*"""
)
_MEMBER = re.compile(r"""(?:['"]([^'"]*)['"]\s*:\s*)?(?:np\.\w+\()?([^\s,;\[\](){}]+)""")


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table with more cells than the limit."""
    if rows * columns > MAX_CELLS:
        raise BsyncError(
            f"{name} has more than the limit of {MAX_CELLS:,} cells (rows times columns). "
            "Remove the columns that are not needed, or analyse a part."
        )


def _members(title: str, cell: str) -> dict[str, str]:
    """A list or dict that was saved as text, by the title that each of its members gets."""
    members = enumerate(_MEMBER.findall(cell), 1)
    return {f"{title}.{key or place}": value for place, (key, value) in members}


def as_table(frame: pd.DataFrame, name: str, unit: str, torn: Sequence[Any] = ()) -> pd.DataFrame:
    """Without unnamed columns. A column `p` of lists or dicts also gives `p.1`, or `p.yes`."""
    frame = frame.rename(columns=cleaned).rename_axis(unit)
    repeated = set(frame.columns[frame.columns.duplicated()])
    named = np.array([not _UNNAMED.fullmatch(title) for title in frame.columns], bool)
    frame = frame.loc[:, named & ~frame.columns.duplicated()]
    parts = [frame]
    for title, column in frame.select_dtypes(object).items():
        vectors = sum(bool(_VECTOR.fullmatch(str(cell))) for cell in column[:20])
        if 2 * vectors > min(len(column), 10):
            cells = [_members(title, str(cell)) for cell in column.fillna("")]
            check_size(name, len(cells), len(set().union(*cells)))
            parts.append(pd.DataFrame(cells, frame.index, dtype=object))
    table = pd.concat(parts, axis=1)
    table.attrs = {"name": name, "torn": tuple(torn), "repeated": repeated}
    return table


def from_records(name: str, unit: str, records: Iterator[tuple[Any, Any]]) -> pd.DataFrame:
    """A table from records, each after its place. One that is no dict is torn."""
    parts, torn, rows = [], [], 0
    titles: dict[str, Any] = {}
    while chunk := list(islice(records, CHUNK)):
        places, kept = [], []
        for place, record in chunk:
            if isinstance(record, dict):
                places.append(place)
                kept.append(flat(record))
                titles |= kept[-1]
            else:
                torn.append(place)
        rows += len(kept)
        check_size(name, rows, len(titles))
        parts.append(pd.DataFrame(kept, places, dtype=object))
    # The members of one object stay together, though some first appear in a later record.
    families: dict[str, list[str]] = {}
    for title in titles:
        families.setdefault(title.partition(".")[0], []).append(title)
    frame = pd.concat(parts or [pd.DataFrame()])
    table = as_table(frame[list(chain(*families.values()))], name, unit, torn)
    table.attrs["damage"] = "not a valid JSON object"
    return table


def from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's DataFrame as a table. Rows are numbered from 0, as `iloc` takes them."""
    check_size("The DataFrame", *frame.shape)
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(levels).reset_index(drop=True).dropna(how="all")
    for at, dtype in enumerate(frame.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            column = frame.iloc[:, at].astype(object)
            frame.isetitem(at, column.map(str, na_action="ignore").astype(object))
    return as_table(frame, "DataFrame", "row")


def hint(name: str, known: Iterable[str]) -> str:
    """The end of an error about an unknown name, short even when there are thousands."""
    known = list(known)
    text = f"It has: {listing(known, 20) or 'none'}."
    close = difflib.get_close_matches(name, known[:999], 1)
    if close:
        text += f" Did you mean '{close[0]}'?"
    return text


def lookup(table: pd.DataFrame, name: str) -> str | None:
    """The column's own spelling of a name."""
    found = [title for title in table if title == cleaned(name)]
    found = found or [title for title in table if as_words(title) == as_words(name)]
    if len(found) > 1:
        raise BsyncError(f"The column '{name}' could be {' or '.join(found)}. Rename one.")
    return found[0] if found else None


def find(table: pd.DataFrame, name: str, option: str) -> str:
    """As `lookup`, but a column that is missing is an error that names the `option`."""
    found = lookup(table, name)
    if found is None:
        raise BsyncError(
            f"{table.attrs['name']} has no column '{name}'. {hint(name, table)} "
            f"Name the right one with {option}."
        )
    return found


def family(table: pd.DataFrame, name: str, option: str) -> list[str]:
    """That column, or those that start with its name, as `p` finds `p_yes` and `p.no`."""
    whole = lookup(table, name)
    members = [title for title in table if as_words(title).startswith(f"{as_words(name)} ")]
    members = [title for title in members if not whole or title.startswith(f"{whole}.")]
    return members if len(members) > 1 else [find(table, name, option)]


def at(table: pd.DataFrame, rows: Any = None) -> str:
    """Where the rows at some positions are, as in "lines 4, 9". By default, the torn ones."""
    places = table.attrs["torn"] if rows is None else table.index[rows].unique()
    unit = f"{table.index.name}s" if len(places) > 1 else table.index.name
    return f"{unit} {listing(places)}"
