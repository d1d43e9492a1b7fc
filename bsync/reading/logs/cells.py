"""What a cell means, however it was typed: a name, a label, a number, or nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bsync.errors import BsyncError
from bsync.reading.logs.options import MAX_CATEGORIES

LONGEST_WRAPPED = 200
LONGEST_LISTED = 60
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null"})
THOUSANDS = (
    r"(?:(?:,|\{,\})\\[!,] ?|(?:\\text)?\{,\}|\\[,;: ] ?|\\thinspace |[ '’~\xa0\u2009\u202f])"
    r"(?=\d{3}(?!\d))"
)
POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
SCALE_WORD = rf"\$?(?:[ ~-]|\\[ ,])*(?:\\text\{{ ?)?(?i:({'|'.join(POWERS)}))\b\}}?"

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+@-]|[\t\r])")
_FORMULA_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]|#N/A|Err:\d{3}")
_WHOLE = re.compile(r"(-?\d+)(?:\.0+|,00?)")
_POWER = re.compile("[⁰¹²³⁴-⁹⁻]+")
_WRAPPED = re.compile(
    r"(\*+|[\"'`]|\$+)(.+)\1|“(.+)”|\\(?:boxed|text|textbf|mathbf|mathrm)\{(.+)\}|\\[(\[](.+)\\[)\]]"
    r"|[(\[]([^,()\[\]]+)[)\]]|(\w)\)|(.+)\."
)
_MARKS = re.compile(rf"\\?[$€£] ?| ?[$€£]$|(?<=\d){THOUSANDS}|\{{(?=,\}})|(?<=\{{,)\}}|\\!")
_MINUS = re.compile(r"^(?:[–−]|minus |negative )|−")
_NUMBER = re.compile(
    r"([-+]?)([1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.(\d+))?(?<=\d)"
    rf"(?:([eE][-+]?\d+)|{SCALE_WORD})?"
)


def cleaned(cell: object) -> str:
    """A name as it is shown: without padding, or the marks that saving a file adds."""
    text = str(cell)
    if text.isascii() and text.isalnum():
        return text
    text = _FORMULA_GUARD.sub("", _INVISIBLE.sub("", text))
    text = " ".join(unicodedata.normalize("NFC", text).split())
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def folded(cell: object) -> str:
    """What two spellings of one name have in common."""
    text = unicodedata.normalize("NFKC", _POWER.sub(r"^\g<0>", cleaned(cell))).casefold()
    return text.removesuffix(".") or text


def as_words(name: object) -> str:
    """As `folded`, for the name of a column: `Question ID` is `question_id`."""
    return re.sub(r"[\s_.-]+", " ", folded(name)).strip()


def _digits(text: str) -> str | None:
    """A number with a decimal point, in one spelling: without currency, grouping or words."""
    parts = _NUMBER.fullmatch(_MINUS.sub("-", _MARKS.sub("", text)))
    if not parts:
        return None
    sign, whole, fraction, power, scale = parts.groups("")
    if scale:
        scaled = Decimal(f"{whole.replace(',', '')}.{fraction}e{POWERS[scale.lower()]}")
        whole, _, fraction = f"{scaled:f}".partition(".")
    number = f"{whole.replace(',', '') or 0}.{fraction}".rstrip("0").removesuffix(".")
    return sign.strip("+") + number + power


def label(cell: str) -> str:
    """What the spellings of one answer share: `B`, `(b)` and `**B.**`, or `1,200` and `$1200`."""
    text = folded(cell).replace("\\%", "%")
    while len(text) < LONGEST_WRAPPED:
        wrapped = _WRAPPED.fullmatch(text)
        if not wrapped:
            break
        text = wrapped[wrapped.lastindex or 0].strip()
    if text in NO_VALUE:
        return ""
    return _digits(text) or text


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def names(column: pd.Series, fold: Callable[[str], str] = folded) -> pd.Categorical:
    """Each name in its commonest spelling, in natural order. A blank or `#REF!` is missing."""
    codes, distinct = pd.factorize(column.to_numpy())
    spellings = [cleaned(cell) for cell in distinct.tolist()]
    folds = ["" if _FORMULA_ERROR.fullmatch(name) else fold(name) for name in spellings]
    counts = np.bincount(codes + 1)[1:].tolist()
    # Ties go by the alphabet, so that the order of the rows never matters.
    shown = {key: name for _, name, key in sorted(zip(counts, spellings, folds, strict=True))}
    order = sorted(filter(None, shown), key=lambda key: (_natural(key), key))
    rank = {key: position for position, key in enumerate(order)}
    recoded = np.array([*(rank.get(key, -1) for key in folds), -1])[codes]
    return pd.Categorical.from_codes(recoded, [shown[key] for key in order])


def joined(parts: Sequence[pd.Categorical]) -> pd.Categorical:
    """One key made of several, named `first/second`, and missing where any of them is."""
    key = parts[0]
    for part in parts[1:]:
        known, width = (key.codes >= 0) & (part.codes >= 0), len(part.categories)
        pairs = key.codes[known].astype(np.int64) * width + part.codes[known]
        codes = np.full(len(key), -1)
        codes[known], distinct = pd.factorize(pairs, sort=True)
        halves = key.categories[distinct // width], part.categories[distinct % width]
        labels = [f"{left}/{right}" for left, right in zip(*halves, strict=True)]
        if len(set(labels)) < len(labels):
            labels = [f"{left!r}/{right!r}" for left, right in zip(*halves, strict=True)]
        key = pd.Categorical.from_codes(codes, labels)
    return key


class Numbers(NamedTuple):
    """`values` is NaN where a cell is blank or no number. `percent` marks cells such as 45%."""

    values: np.ndarray
    blank: np.ndarray
    percent: np.ndarray


def _float(text: str | None) -> float:
    try:
        return np.nan if not text or "_" in text else float(text)  # Python reads 1_0 as ten.
    except ValueError:
        return np.nan


def numbers(column: pd.Series) -> Numbers:
    """A column as numbers. A comma is a decimal mark: no probability groups its digits."""
    cells = column.to_numpy()
    if cells.dtype == object and (infer_dtype(cells, False) != "string" or not cells.all()):
        cells = np.where(pd.isna(cells) | (cells == ""), "nan", cells)
    with suppress(ValueError):
        if cells.dtype != object or "_" not in "".join(cells.tolist()):
            values = cells.astype(float)
            return Numbers(values, np.isnan(values), np.zeros(len(cells), bool))
    texts = [unicodedata.normalize("NFKC", cell).strip().replace(",", ".") for cell in cells]
    values = np.array([_float(text.removesuffix("%")) for text in texts])
    blank = np.isnan(values)
    blank[blank] = [texts[i].lower() in NO_VALUE for i in np.flatnonzero(blank)]
    return Numbers(values, blank, np.array([text.endswith("%") for text in texts], bool))


def quantities(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Values and blanks. The decimal mark is the one that reads more cells, or else the point."""
    codes, distinct = pd.factorize(column.to_numpy())
    texts = [" ".join(unicodedata.normalize("NFKC", str(c)).rstrip("% ").split()) for c in distinct]
    swapped = [text.translate(str.maketrans(",.", ".,")) for text in texts]
    point = np.array([_float(_digits(text)) for text in texts], float)
    comma = np.array([_float(_digits(text)) for text in swapped], float)
    margin = np.isnan(comma).sum() - np.isnan(point).sum()
    either = np.flatnonzero(comma > point)
    if not margin and len(either) and (comma[comma == point] >= 100).any():
        raise BsyncError(
            f"In {column.name}, the point in {texts[either[0]]} could mark decimals or thousands. "
            "Write the numbers without a thousands separator, or with other than three decimals."
        )
    blank = np.array([*(text.lower() in NO_VALUE for text in texts), True])
    return np.append(comma if margin < 0 else point, np.nan)[codes], blank[codes]


def flat(record: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values become `parent.child`. A list of numbers is a vector, and `null` is blank."""
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, list) and len(value) <= MAX_CATEGORIES:
            value = {at: v for at, v in enumerate(value, 1) if not isinstance(v, dict | list)}
        if isinstance(value, dict):
            cells |= flat(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            cells[f"{prefix}{key}"] = "" if value is None else str(value)
    return cells


def counted(count: int, noun: str) -> str:
    """The count with its noun, as in "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Iterable[Any], most: int = 12) -> str:
    """The first `most` items with commas between, each cut short, and how many more there are."""
    every, shown = list(items), []
    for text in map(str, every[:most]):
        shown.append(text if len(text) <= LONGEST_LISTED else f"{text[: LONGEST_LISTED - 3]}...")
    if len(every) > most:
        return f"{', '.join(shown)} and {len(every) - most:,} more"
    return ", ".join(shown)
