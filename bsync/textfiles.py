"""Reading the text files that people save and type."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bsync.errors import BsyncError

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
MAX_TOML_BYTES = 10_000_000


def encoding_of(raw: bytes) -> str:
    for mark, encoding in BYTE_ORDER_MARKS:
        if raw.startswith(mark):
            return encoding
    start = raw[:4096]
    if start.count(0) > len(start) / 4:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        raw.decode("utf-8")
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise BsyncError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB.")
        return path.read_bytes()
    except OSError as error:
        raise BsyncError(f"Cannot read {path}: {error.strerror}.") from None


def not_text(path: Path) -> BsyncError:
    return BsyncError(f"{path} is not text in a known encoding. Save it as UTF-8.")


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with `\\n` line ends."""
    raw = read_bytes(path, max_bytes)
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError:
        raise not_text(path) from None
    if "\0" in text:
        raise not_text(path)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error about an unknown name."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(known)}."


def explain(error: ValidationError) -> str:
    """Each mistake with its key, such as `personas[2].temperature`. Lists count from 1."""
    lines = []
    for mistake in error.errors():
        parts = (f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in mistake["loc"])
        key = "".join(parts).lstrip(".")
        message = mistake["msg"].removeprefix("Value error, ")
        lines.append(f"{key}: {message}" if key else message)
    return "; ".join(lines)


def tidy_key(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().lower())


class Settings(BaseModel):
    """A TOML table. Keys may be typed in any letter case, and an unknown one is an error."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        folded = {}
        for key, value in table.items():
            name = tidy_key(key)
            if name not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(name, cls.model_fields)}")
            if name in folded:
                raise ValueError(f"the key '{name}' is given twice")
            if isinstance(value, bool) and cls.model_fields[name].annotation in _NUMBERS:
                raise ValueError(f"'{name}' must be a number")
            folded[name] = value
        return folded

    @classmethod
    def read(cls, path: Path) -> Self:
        text = _as_typed(read_text(path, MAX_TOML_BYTES))
        try:
            return cls.model_validate(tomllib.loads(text), context={"path": path})
        except tomllib.TOMLDecodeError as error:
            raise BsyncError(f"{path} is not valid TOML: {error}.{_culprit(text, error)}") from None
        except ValidationError as error:
            raise BsyncError(f"{path}: {explain(error)}") from None


_NUMBERS = (int, float, int | None, float | None)
_TYPING_SLIPS = {
    "[“”‘’]": "Use straight quotes, not curly ones.",
    r"=\s*\d+,\d": "Write decimals with a point.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"\\": "A backslash starts an escape; write paths with forward slashes.",
    r"=\s*[^\W\d]": "Put text in quotes.",
}


def _as_typed(text: str) -> str:
    """Without what pasting from a page or a chat adds: a code fence, and no-break spaces.

    Such a space looks like any other, yet would make a prompt another experiment.
    """
    text = text.replace("\u00a0", " ")
    fenced = re.fullmatch(r"(\s*)```\w* *(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name the key on the line at fault, and the likely slip. The value may be a secret."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    key = re.match(r"\s*([\w-]+)\s*=", line)
    hints = [hint for pattern, hint in _TYPING_SLIPS.items() if re.search(pattern, line)]
    return (f" See the key '{key[1]}'." if key else "") + (f" {hints[0]}" if hints else "")
