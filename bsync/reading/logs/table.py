"""A table as it was saved: a DataFrame of texts or numbers, indexed by where each row came from.

The index is named for its unit, such as "line". `attrs` holds the source's `name`, the places
that were too `torn` to give a row, and what to tell the user in `reading` and `warnings`.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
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
    if rows * columns > MAX_CELLS:
        raise BsyncError(
            f"{name} has more than the limit of {MAX_CELLS:,} cells (rows times columns). "
            "Remove the columns that are not needed, or analyse a part."
        )


def as_table(frame: pd.DataFrame, name: str, unit: str, torn: Sequence[Any] = ()) -> pd.DataFrame:
    """Without unnamed columns. A column `p` of lists or dicts also gives `p.1`, or `p.yes`."""
    frame = frame.rename(columns=cleaned).rename_axis(unit)
    repeated = set(frame.columns[frame.columns.duplicated()])
    named = np.array([not _UNNAMED.fullmatch(title) for title in frame.columns], bool)
    parts = [frame := frame.loc[:, named & ~frame.columns.duplicated()]]
    for title, column in frame.select_dtypes(object).items():
        if 2 * sum(bool(_VECTOR.fullmatch(str(c))) for c in column[:20]) > min(len(column), 10):
            found = (enumerate(_MEMBER.findall(str(cell)), 1) for cell in column.fillna(""))
            cells = [{f"{title}.{key or at}": value for at, (key, value) in row} for row in found]
            check_size(name, len(cells), len(set().union(*cells)))
            parts.append(pd.DataFrame(cells, frame.index, dtype=object))
    table = pd.concat(parts, axis=1)
    table.attrs = {"name": name, "torn": tuple(torn), "repeated": repeated}
    return table


def from_records(name: str, unit: str, records: Iterator[tuple[Any, Any]]) -> pd.DataFrame:
    """Each record comes with its place. One that is no dict is torn."""
    parts, torn, titles, rows = [], [], dict[str, None](), 0
    while chunk := list(islice(records, CHUNK)):
        torn += [place for place, record in chunk if not isinstance(record, dict)]
        kept = [(place, flat(record)) for place, record in chunk if isinstance(record, dict)]
        titles |= dict.fromkeys(title for _, record in kept for title in record)
        check_size(name, rows := rows + len(kept), len(titles))
        parts.append(pd.DataFrame([r for _, r in kept], [p for p, _ in kept], dtype=object))
    # The members of one object stay together, though some first appear in a later record.
    first = {title.partition(".")[0]: at for at, title in reversed([*enumerate(titles)])}
    frame = pd.concat(parts or [pd.DataFrame()])
    table = as_table(
        frame[sorted(titles, key=lambda t: first[t.partition(".")[0]])], name, unit, torn
    )
    table.attrs["damage"] = "not a valid JSON object"
    return table


def from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows are numbered by position, from 0, as `iloc` takes them."""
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
    close = "".join(
        f" Did you mean '{c}'?" for c in difflib.get_close_matches(name, known[:999], 1)
    )
    return f"It has: {listing(known, 20) or 'none'}.{close}"


def lookup(table: pd.DataFrame, name: str) -> str | None:
    """The column's own spelling of a name."""
    found = [title for title in table if title == cleaned(name)]
    found = found or [title for title in table if as_words(title) == as_words(name)]
    if len(found) > 1:
        raise BsyncError(f"The column '{name}' could be {' or '.join(found)}. Rename one.")
    return found[0] if found else None


def find(table: pd.DataFrame, name: str, option: str) -> str:
    if (found := lookup(table, name)) is None:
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
    return f"{table.index.name}{'s' * (len(places) > 1)} {listing(places)}"
