"""Reading the text files that people save and type."""

import io
import json
import re
from functools import cache
from pathlib import Path
from typing import TextIO

from bsync.errors import BsyncError, notice


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """A file's content. Raises BsyncError if it cannot be read, or is larger than `max_bytes`."""
    try:
        if path.stat().st_size > max_bytes:
            raise BsyncError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB.")
        return path.read_bytes()
    except OSError as error:
        raise BsyncError(f"Cannot read {path}: {error.strerror}.") from None


def _is_text(raw: bytes, encoding: str) -> bool:
    try:
        return raw.decode(encoding).count("\0", 0, 100) <= 10  # A stray zero is no binary file.
    except UnicodeDecodeError:
        return False


@cache
def _tell_once_of_guess(path: Path) -> None:
    notice(
        f"{path} is not UTF-8, so it is read as Windows-1252 (Western European). If it is "
        "anything else, save it as UTF-8."
    )


def as_text(raw: bytes, path: Path) -> TextIO:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with `\\n` line ends."""
    # This tells Unicode's forms apart by their first bytes, whether or not the text is JSON.
    # Detectors that go by statistics misread or refuse some short files.
    encoding: str = json.detect_encoding(raw)
    if not _is_text(raw, encoding):
        # Nothing marks Excel's CSV as Windows-1252, and nearly any bytes pass for it.
        if not encoding.startswith("utf-8") or not _is_text(raw, "cp1252"):
            raise BsyncError(f"{path} is not text in a known encoding. Save it as UTF-8.")
        encoding = "cp1252"
        _tell_once_of_guess(path)
    return io.TextIOWrapper(io.BytesIO(raw), encoding)


def read_text(path: Path, max_bytes: int) -> str:
    """A whole file's text, as `as_text` gives it, within the limit of `read_bytes`."""
    return as_text(read_bytes(path, max_bytes), path).read()


def as_typed(text: str) -> str:
    """Without what pasting from a page or a chat adds: a code fence, and no-break spaces.

    Such a space looks like any other, yet would make a prompt another experiment.
    """
    text = text.replace("\u00a0", " ")
    fenced = re.fullmatch(r"(\s*)```\w* *(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text
