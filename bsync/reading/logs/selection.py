"""Which rows to analyse: those that pass --where, in the arms that were named."""

import operator
import re

import numpy as np
import pandas as pd

from bsync.errors import BsyncError
from bsync.experiment.arms import ARMS
from bsync.reading.logs import cells
from bsync.reading.logs.cells import cleaned, counted, folded, listing
from bsync.reading.logs.options import Options, split
from bsync.reading.logs.table import find, hint

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FILTER = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)


def parsed_filter(text: str) -> tuple[str, str, str]:
    """One --where as its column, its relation and its value."""
    parts = _FILTER.fullmatch(text)
    if not parts:
        raise BsyncError(
            f"--where cannot be '{text}'. Write COLUMN=A,B, COLUMN!=A or COLUMN<=NUMBER."
        )
    return parts[1].strip(), parts[2], parts[3].strip()


def _passes(table: pd.DataFrame, text: str) -> np.ndarray:
    name, relation, value = parsed_filter(text)
    title = find(table, name, "--where")
    if relation in ORDERINGS:
        bound = cells.numbers(pd.Series([value], dtype=object)).values[0]
        if np.isnan(bound):
            raise BsyncError(f"--where {text}: {relation} needs a number.")
        return ORDERINGS[relation](cells.numbers(table[title]).values, bound)
    column = cells.names(table[title])
    codes = {folded(known): code for code, known in enumerate(column.categories)} | {"": -1}
    wanted = split(value) or [""]
    for item in wanted:
        if folded(item) not in codes:
            known = hint(item, column.categories)
            raise BsyncError(f"--where {text}: the column {title} has no '{item}'. {known}")
    is_named = np.isin(column.codes, [codes[folded(item)] for item in wanted])
    return ~is_named if relation == "!=" else is_named


def filtered(table: pd.DataFrame, filters: tuple[str, ...]) -> pd.DataFrame:
    """The rows that pass every filter."""
    rows = np.ones(len(table), bool)
    for text in filters:
        rows &= _passes(table, text)
    if not rows.any():
        raise BsyncError(f"No row of the log passes --where {' and '.join(filters)}.")
    return table[rows]


def _arm_name(name: str) -> str:
    # bsync's own arms have anchors and sentences of their own, which go by these names.
    return folded(name) if folded(name) in ARMS else cleaned(name)


def choose_arms(
    table: pd.DataFrame, titles: list[str], options: Options
) -> tuple[pd.DataFrame, pd.Categorical, list[str]]:
    """The rows of treatment and control, the arm of each, and a note on the other arms.

    The treatment is the first category. A row with no arm is kept, to be reported as invalid.
    """
    source = table.attrs["name"]
    if titles:
        column = cells.joined([cells.names(table[title]) for title in titles])
    else:
        column = pd.Categorical.from_codes(np.zeros(len(table), int), ["the log"])
    known = list(column.categories)
    if not known:
        raise BsyncError(f"In {source}, no row has a value for {listing(titles)}.")
    codes = {folded(name): code for code, name in enumerate(known)}
    named = [name for name in (options.treatment, options.control) if name is not None]
    for name in named:
        if folded(name) not in codes:
            raise BsyncError(f"{source} has no arm '{name}'. {hint(name, known)}")
    chosen = {codes[folded(name)]: name for name in named}
    if len(chosen) < len(named):
        raise BsyncError("The treatment and the control are the same arm. Name two, or only one.")

    sizes = np.bincount(column.codes.astype(int) + 1)[1:]
    every = [f"{name} ({counted(size, 'row')})" for name, size in zip(known, sizes, strict=True)]
    others = {code: arm for code, arm in enumerate(every) if code not in chosen}
    if options.treatment is None:
        if len(others) != 1:
            raise BsyncError(
                f"{source} has {counted(len(known), 'arm')}: {listing(every, 40)}. Name the one "
                "whose agents see each other with --treatment, and any other with --control."
            )
        only = others.popitem()[0]
        chosen = {only: known[only], **chosen}
    rows = np.isin(column.codes, [*chosen, -1])
    arms = column[rows].set_categories([known[code] for code in chosen])
    notes = [f"Arms not analysed: {listing(others.values())}."] if others else []
    return table[rows], arms.rename_categories([*map(_arm_name, chosen.values())]), notes
