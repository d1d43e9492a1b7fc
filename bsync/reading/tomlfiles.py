"""Reading a TOML file of settings, and naming the likely slip where it cannot be read."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from bsync.errors import BsyncError
from bsync.experiment.settings import Settings, explain
from bsync.reading.textfiles import as_typed, read_text

MAX_TOML_BYTES = 10_000_000

Table = TypeVar("Table", bound=Settings)

_TYPING_SLIPS = {
    "[“”‘’]": "Use straight quotes, not curly ones.",
    r"=\s*\d+,\d": "Write decimals with a point.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"\\": "A backslash starts an escape; write paths with forward slashes.",
    r"=\s*[^\W\d]": "Put text in quotes.",
}


def read_toml(kind: type[Table], path: Path) -> Table:
    """The file's settings, checked as `kind`, whose validators find `path` in their context."""
    text = as_typed(read_text(path, MAX_TOML_BYTES))
    try:
        return kind.model_validate(tomllib.loads(text), context={"path": path})
    except tomllib.TOMLDecodeError as error:
        raise BsyncError(f"{path} is not valid TOML: {error}.{_culprit(text, error)}") from None
    except ValidationError as error:
        raise BsyncError(f"{path}: {explain(error)}") from None


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name the key on the line at fault, and the likely slip. The value may be a secret."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.rstrip().rpartition("\n")[2]  # With no number, the file ended too soon.
    if number:
        line = text.split("\n")[int(number[1]) - 1]
    key = re.match(r"\s*([\w-]+)\s*=", line)
    where = f" See the key '{key[1]}'." if key else ""
    for pattern, hint in _TYPING_SLIPS.items():
        if re.search(pattern, line):
            return f"{where} {hint}"
    return where
