"""What a cell of an exported table holds: a text, a list or nothing."""

import ast
import json
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

# Each pattern matches strings too, so that nothing inside one is changed.
_STRING = r"""(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_NO_VALUE = re.compile(rf"{_STRING}|\b(?:np\.)?nan\b|<NA>")
# What NumPy adds to Python's notation, or a gap where it leaves out a comma.
_NUMPY = re.compile(
    rf"{_STRING}"
    r"""|,\s*+dtype=(?:'[^']*'|\w+)|(?:array|np\.\w{1,12})(?=\()"""
    r"""|(?<=['"\w.}])(?P<gap>\s++)(?=['"\w{-])"""
)


def is_absent(value: Any) -> bool:
    """Whether it is None, or the NaN that pandas writes where it has no value."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def clean(value: Any) -> str:
    """Any value as text, without padding or no-break spaces. Empty if it is absent."""
    if is_absent(value):
        return ""
    text = unicodedata.normalize("NFC", str(value)).replace("\u00a0", " ")
    return text.encode(errors="replace").decode().strip()  # JSON can hold half an emoji.


def on_one_line(value: Any) -> str:
    """As `clean`, with single spaces between the words."""
    return " ".join(clean(value).split())


def _as_python(found: re.Match[str]) -> str:
    if found["string"]:
        return found["string"].replace("\n", "\\n")
    return "," if found["gap"] else ""


def value_in(cell: str) -> Any:
    """The list or table in a cell, as JSON writes it or Python and NumPy print it. Else None."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with_nones = _NO_VALUE.sub(lambda found: found["string"] or "None", cell)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(_NUMPY.sub(_as_python, with_nones))
    return None
