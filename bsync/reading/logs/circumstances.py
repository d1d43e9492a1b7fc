"""What a log says around a reply: the options that were offered, and whether it was cut off."""

import re
from collections.abc import Iterator
from functools import cache
from string import ascii_uppercase as LETTERS

import numpy as np
import pandas as pd

from bsync.reading.logs.cells import as_words
from bsync.reading.logs.table import lookup
from bsync.reading.questionfiles import options_in

_FINISH = re.compile(r"(?:.* )?(?:finish|stop|done) ?reason")
_CUT_OFF = re.compile(r"(?i)length|max.?(?:output.?)?tokens|context.?window|content.?filter")
_LABEL = re.compile(r"(?<!\S)(?:\(?([A-Z])\)|([A-Z])[.:]) +")
_WITHIN_AN_OPTION = re.compile(r"(?:\b(?i:both|neither|nor|only|and)|(?<!\w)[A-Z]\)) $")
_OPTION_PREFIXES = ("choices.", "options.", "choices.text.", "option ")
_AFTER_THE_LAST = re.compile(
    r"\n|\. +(?=(?:Explain|Answer|Please|Give|Provide|Reply|Respond|Think|Put|Choose|Select|End)\b)"
)


def cut_off(table: pd.DataFrame) -> np.ndarray:
    """The rows whose finish reason, in any provider's words, says that the reply is not whole."""
    cut = np.zeros(len(table), bool)
    for title in table:
        if _FINISH.fullmatch(as_words(title)):
            reasons = [r for r in table[title].dropna().unique() if _CUT_OFF.search(str(r))]
            cut |= table[title].isin(reasons).to_numpy()
    return cut


def offered(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """For each row, the texts of options A, B, …, or none. Empty if no row has any."""
    return next(filter(any, _readings(table)), [])


def _names_of_options() -> Iterator[list[str]]:
    """Each way in which a log may name a column for each option."""
    for prefix in _OPTION_PREFIXES:
        yield [f"{prefix}{letter}" for letter in LETTERS]
        yield [f"{prefix}{number}" for number in range(1, len(LETTERS) + 1)]
    yield list(LETTERS)


def _readings(table: pd.DataFrame) -> Iterator[list[tuple[str, ...]]]:
    """From a column for each option, from a list in one cell, or from the question's text."""
    for names in _names_of_options():
        titles = []
        for name in names:
            title = lookup(table, name)
            if not title:
                break
            titles.append(title)
        if len(titles) > 1:
            rows = table[titles].astype(object).fillna("").itertuples(index=False, name=None)
            yield list(map(cache(options_in), rows))
    for name in ("choices", "options", "question", "task", "prompt"):
        title = lookup(table, name)
        if title:
            read = cache(options_in if name in ("choices", "options") else _listed_in)
            yield [read(str(cell)) for cell in table[title].astype(object).fillna("")]


def _listed_in(text: str) -> tuple[str, ...]:
    """The last run of options A, B, … in a question. Earlier ones may belong to examples."""
    runs: list[list[re.Match[str]]] = []
    for mark in _LABEL.finditer(text):
        if _WITHIN_AN_OPTION.search(text, max(0, mark.start() - 10), mark.start()):
            continue
        place = LETTERS.index(mark[1] or mark[2])
        if place == 0:
            runs.append([mark])
        elif runs and place == len(runs[-1]) and _is_written_alike(runs[-1][0], mark):
            runs[-1].append(mark)
    marks = next((run for run in reversed(runs) if len(run) > 1), [])
    if not marks:
        return ()
    after = _AFTER_THE_LAST.search(text, marks[-1].end())
    ends = [mark.start() for mark in marks[1:]] + [after.start() if after else len(text)]
    texts = (text[mark.end() : end] for mark, end in zip(marks, ends, strict=True))
    return tuple(" ".join(option.split()).rstrip(",;. ") for option in texts)


def _is_written_alike(first: re.Match[str], mark: re.Match[str]) -> bool:
    return re.sub("[A-Z ]", "", first[0]) == re.sub("[A-Z ]", "", mark[0])
