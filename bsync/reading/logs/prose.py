"""A column of replies: whether it is prose, each one's answer, and those that have none."""

import re
from collections.abc import Callable
from functools import cache
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np
import pandas as pd

from bsync.analysis.notes import Note
from bsync.errors import BsyncError, InvalidReply
from bsync.reading.letters import read_letter
from bsync.reading.logs import circumstances
from bsync.reading.logs.cells import cleaned, label, listing
from bsync.reading.logs.table import at
from bsync.reading.numerals import number_at, values
from bsync.reading.stated import stated_answer

LABEL_WORDS = 4
SENTENCE_WORDS = 25

_LETTERED = re.compile(r"\W*[A-Za-z](?:\W*$|[.)] )")
_SEVERAL = re.compile(r"-?[\d.]+(?:(?:, +| +, *| ?[-–] ?| (?:to|or) )[\d.]+)+")


def _reader(extract: str | re.Pattern[str] | Callable[[str], Any]) -> Callable[[str], Any]:
    if callable(extract):
        return extract
    try:
        pattern = re.compile(extract)
    except re.error as error:
        raise BsyncError(f"--extract is not a regular expression: {error}.") from None

    def last_match(text: str) -> str | None:
        found = list(pattern.finditer(text))
        if not found:
            return None
        parts = found[-1].groups() or [found[-1][0]]
        return next(filter(None, parts), None)

    return last_match


def _text_or_none(answer: Any) -> str | None:
    if pd.isna(answer):
        return None
    return str(answer) or None


def _number_in(text: str) -> str | None:
    """The number that a brief reply starts with: "" if it is in doubt, and None if it has none."""
    read = number_at(label(text), 0, in_sentence=True)
    if not read:
        return None
    return read[0] or ""


def _kinds(answers: pd.Series) -> pd.Series:
    labels = answers.map({answer: label(answer) for answer in answers.dropna().unique()})
    number = r".*\\.*|(?!.*[a-z]{3} |.* [a-z]{2}).*\d.*"  # "Ann keeps 3" is words.
    kinds = {"letter": r"[a-z]", "number": number, "words": r".+"}
    fits = [labels.astype(object).fillna("").str.fullmatch(kind) for kind in kinds.values()]
    return pd.Series(np.select(fits, list(kinds), ""))


def answers_in(column: pd.Series, agents: pd.Series, truths: pd.Series, extract: Any) -> Any:
    """Each reply's answer, or None where it has none. None as a whole if these are labels."""
    codes, distinct = pd.factorize(column.to_numpy())
    texts = pd.Series([str(text).strip() for text in distinct], dtype=object)
    if extract:
        found = map(_reader(extract), texts)
        return np.array([_text_or_none(answer) for answer in found], object)[codes]
    words = np.array([len(text.split(maxsplit=SENTENCE_WORDS)) for text in texts])
    stated = pd.Series([*map(stated_answer, texts)], dtype=object)
    # "B. Mercury" is an option and "A. Smith" a name, so neither shows that a column is prose.
    telling = stated.notna() & ~texts.str.match(r"[A-J]\. |[^\s:>]*$")
    # A long label, such as an option's text, recurs word for word from agent to agent.
    shared = agents.groupby(codes).nunique().to_numpy() > 1
    essay = (words > SENTENCE_WORDS) | ((words > LABEL_WORDS) & ~shared)
    filled = codes[words[codes] > 0]
    if telling.to_numpy()[filled].mean() <= 0.1 and essay[filled].mean() <= 0.5:
        labels = {label(text) for text in (*texts, *truths.dropna().unique())}
        known = stated.map(label, "ignore").isin(labels) & (words > 1)
        return stated.where(known, texts).to_numpy()[codes] if known.any() else None
    usual = _kinds(stated)[filled].replace("", None).mode().get(0, "words")
    if usual == "words":  # "My verdict is not guilty" is clear once that is known to be a label.
        labels = {label(text) for text in (*stated.dropna().unique(), *truths.dropna().unique())}
        stated[stated.isna()] = [stated_answer(text, labels) for text in texts[stated.isna()]]
    if usual == "number":  # A whole reply such as "36 jars" needs no cue.
        brief = stated.isna() & (words <= 2 * LABEL_WORDS)
        stated[brief] = [_number_in(text) for text in texts[brief]]
    terse = usual != "number" and np.median(words[filled]) <= LABEL_WORDS
    short = words <= (LABEL_WORDS if terse else 1)
    answers = stated.where(stated.notna() | ~short, texts)
    # Among letters, an option's words would count as one more answer.
    usable = _kinds(answers).isin(["letter", "number", "words"] if usual == "words" else [usual])
    return answers.where(usable, None).to_numpy()[codes]


def _without(answers: np.ndarray, missing: np.ndarray) -> np.ndarray:
    kept = answers.astype(object)
    kept[missing] = None
    return kept


def _letter_or_none(text: str, options: tuple[str, ...], is_cut: bool) -> str | None:
    try:
        return read_letter(text, dict(zip(LETTERS, options, strict=False)), is_cut)
    except InvalidReply:
        return None


def _with_the_options(
    found: np.ndarray, texts: np.ndarray, cut: np.ndarray, table: pd.DataFrame
) -> np.ndarray:
    """Letters are read as `ask` reads them, where the log holds the options."""
    given = pd.Series(found, dtype=object).dropna()
    lettered = [answer for answer in given.unique() if _LETTERED.match(answer)]
    if not given.isin(lettered).mean() > 0.5:
        return found
    # Labels such as "A. Smith" are only checked, since the truth may be written so too.
    are_labels = given.isin([answer for answer in lettered if len(label(answer)) > 1]).any()
    read, found = cache(_letter_or_none), found.copy()
    for row, options in enumerate(circumstances.offered(table)):
        if options:
            letter = read(str(texts[row]).strip(), options, cut[row])
            if not (letter and are_labels):
                found[row] = letter
    return found


def _without_lists(found: np.ndarray, truths: pd.Series) -> np.ndarray:
    """Where one number is asked for, a range or a list is a hedge, and not one more answer."""
    answers = pd.Series(found, dtype=object)
    labels = {answer: label(answer) for answer in answers.dropna().unique()}
    several = [answer for answer, text in labels.items() if _SEVERAL.fullmatch(text)]
    if not several or any(_SEVERAL.fullmatch(label(str(t))) for t in truths.dropna().unique()):
        return found
    single = [answer for answer in labels if values(answer)]
    if answers.isin(single).sum() <= answers.notna().sum() / 2:
        return found
    return _without(found, answers.isin(several).to_numpy())


def checked(
    found: np.ndarray | None, column: pd.Series, table: pd.DataFrame, truths: pd.Series
) -> np.ndarray | None:
    """What `answers_in` found, without the answers that the rest of the log puts in doubt."""
    texts, cut = column.to_numpy(), circumstances.cut_off(table)
    has_parts = (re.search("[ –-]", str(text)) for text in column.unique())
    if found is None and not cut.any() and not any(has_parts):
        return None
    if found is None:
        before = _without(column.map(str).to_numpy(), texts == "")
    else:
        before = _without(found, pd.isna(found))
    after = _without_lists(before, truths).copy()
    for row in np.flatnonzero(cut):
        if not stated_answer(str(texts[row]), cut_off=True):
            after[row] = None
    after = _with_the_options(after, texts, cut, table)
    if found is None and (after == before).all():
        return None
    return after


def in_one_spelling(answers: np.ndarray) -> np.ndarray:
    """`1/2` and `0.5` are one answer. `50%` may be that or 50, and so stays apart."""
    spellings: dict[frozenset[Any], str] = {}
    shared = {}
    for answer in sorted(set(answers[pd.notna(answers)]), key=lambda answer: (len(answer), answer)):
        worth = frozenset(values(answer))
        shared[answer] = spellings.setdefault(worth, answer) if worth else answer
    return np.array([shared.get(answer) for answer in answers], object)


def as_their_truths(answers: np.ndarray, truths: pd.Series) -> np.ndarray:
    """A right number in another form, as `1/2` is for `0.5`, takes the truth's spelling."""
    worth, spelt = cache(values), []
    for answer, truth in zip(answers, truths, strict=True):
        is_right = answer and worth(answer) & worth(str(truth))
        spelt.append(truth if is_right else answer)
    return np.array(spelt, object)


def unread(table: pd.DataFrame, title: str, lost: np.ndarray, rounds: pd.Series) -> list[Note]:
    """A warning of the replies that gave no answer, or a refusal when they are most."""
    if not lost.any():
        return []
    by_round = rounds[lost].value_counts(sort=False)
    rows = np.flatnonzero(lost)[np.unique(np.linspace(0, lost.sum() - 1, 3, dtype=int))]
    endings = (f"'…{cleaned(table[title].iat[row])[-70:]}' ({at(table, [row])})" for row in rows)
    counts = listing(f"{count:,} in round {name}" for name, count in by_round.items() if count)
    gist = f"No answer could be read in {lost.sum():,} of {len(lost):,} replies ({counts})."
    detail = (
        f"They include {'; '.join(endings)}. Forms such as (B), Answer: B and \\boxed{{42}} are "
        "read; give others with --extract."
    )
    if lost.mean() > 0.5:
        raise BsyncError(
            f"{gist} {detail} To take each whole text as a label, give --extract '(?s).+'."
        )
    return [Note(gist, detail=f"{detail} They count as missing.")]
