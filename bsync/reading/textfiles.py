"""Reading the text files that people save and type."""

import io
import math
import re
import tomllib
from pathlib import Path
from typing import TextIO, TypeVar

from charset_normalizer import from_bytes
from pydantic import ValidationError

from bsync.errors import BsyncError
from bsync.experiment.settings import Settings, explain

NARROW = ["utf_8", "cp1252"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
MAX_TOML_BYTES = 10_000_000

Table = TypeVar("Table", bound=Settings)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise BsyncError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB.")
        return path.read_bytes()
    except OSError as error:
        raise BsyncError(f"Cannot read {path}: {error.strerror}.") from None


def as_text(raw: bytes, path: Path) -> TextIO:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with `\\n` line ends."""
    # Offered them all, a short Windows file passes for UTF-16, which starts with a mark or a zero.
    offered = WIDE if re.match(b"(?s)\xff\xfe|\xfe\xff|.?\0", raw) else NARROW
    fits = from_bytes(raw, cp_isolation=offered, threshold=math.inf)
    # Valid UTF-8 is no accident, though its symbols may look likelier as Windows-1252.
    found = min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)
    if found is None or str(found)[:100].count("\0") > 10:
        raise BsyncError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return io.TextIOWrapper(io.BytesIO(raw), found.encoding.replace("utf_8", "utf_8_sig"))


def read_text(path: Path, max_bytes: int) -> str:
    return as_text(read_bytes(path, max_bytes), path).read()


def read_toml(kind: type[Table], path: Path) -> Table:
    text = as_typed(read_text(path, MAX_TOML_BYTES))
    try:
        return kind.model_validate(tomllib.loads(text), context={"path": path})
    except tomllib.TOMLDecodeError as error:
        raise BsyncError(f"{path} is not valid TOML: {error}.{_culprit(text, error)}") from None
    except ValidationError as error:
        raise BsyncError(f"{path}: {explain(error)}") from None


_TYPING_SLIPS = {
    "[“”‘’]": "Use straight quotes, not curly ones.",
    r"=\s*\d+,\d": "Write decimals with a point.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"\\": "A backslash starts an escape; write paths with forward slashes.",
    r"=\s*[^\W\d]": "Put text in quotes.",
}


def as_typed(text: str) -> str:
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
