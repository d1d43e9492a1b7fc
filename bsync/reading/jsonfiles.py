"""The one reader of JSON and JSON Lines, for questions, tasks and other people's logs.

It skips comment lines and code fences, and allows a comma after a record. It never repairs one.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from bsync.errors import BsyncError

MAX_DEPTH = 100
WHOLE_FILE = 0
"""Stands for the line of a value that is all that its file holds."""

Line = tuple[int, str]
Numbered = tuple[int, Any]

_ASIDES = ("```", "//", "#")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")
_USUAL = json.JSONDecoder()
# A log's numbers stay as they were written, to be read like those of a CSV file.
_AS_WRITTEN = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def records_in(name: str, text: str) -> Iterator[Numbered]:
    """Each record with its line, whether they are in a list or follow one another.

    `name` is the file's, for the BsyncError that any damage raises.
    """
    return _scan(name, _content(text.split("\n")), _USUAL, _BETWEEN_RECORDS)


def logged_values_in(name: str, text: Iterable[str]) -> Iterator[Numbered]:
    """Each outermost value of a log with its line, or with WHOLE_FILE. Numbers are left as text.

    JSON Lines are read one at a time. A log may have been cut off as it was written, so a line
    that is no JSON gives its ValueError as its value.
    """
    content = _content(text)
    head = list(islice(content, 2))
    lines = chain(head, content)
    if _is_json_lines(name, head):
        for number, line in lines:
            yield number, _value_on(name, number, line)
        return
    values = list(_scan(name, lines, _AS_WRITTEN, _BETWEEN_VALUES))
    if len(values) == 1:
        yield WHOLE_FILE, values[0][1]
    else:
        yield from values


def _content(lines: Iterable[str]) -> Iterator[Line]:
    for number, written in enumerate(lines, 1):
        line = written.lstrip("\ufeff").strip()  # Joined files each bring a byte order mark.
        if line and not line.startswith(_ASIDES):
            yield number, line


def _is_json_lines(name: str, head: list[Line]) -> bool:
    """Whether the first line stands alone or, if that one is torn, the second."""
    if len(head) < 2:
        return False
    if isinstance(_value_on(name, *head[0]), dict | list):
        return True
    # A comma after the second makes it a member of a list.
    return head[1][1].endswith("}") and isinstance(_value_on(name, *head[1]), dict)


def _value_on(name: str, number: int, line: str) -> Any:
    try:
        value = _AS_WRITTEN.decode(line.removesuffix(","))
    except ValueError as error:
        return error
    except RecursionError:
        raise _too_deep(name, number) from None
    if _is_too_deep(value, line):
        raise _too_deep(name, number)
    return value


def _scan(
    name: str, lines: Iterable[Line], decoder: json.JSONDecoder, between: re.Pattern[str]
) -> Iterator[Numbered]:
    """One value after another, however they are spread over the lines."""
    numbers, kept = [], []
    for number, line in lines:
        numbers.append(number)
        kept.append(line)
    text = "\n".join(kept)
    kept.clear()  # A log can be large.
    row, end = 0, 0
    while True:
        gap = between.match(text, end)
        start = gap.end() if gap else end
        if start == len(text):
            return
        row += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError as error:
            raise _invalid(name, numbers, row, error) from None
        except RecursionError:
            raise _too_deep(name, numbers[row]) from None
        written = text[start:end]
        if _is_too_deep(value, written):
            raise _too_deep(name, numbers[row])
        yield numbers[row], value
        row += written.count("\n")


def _is_too_deep(value: Any, written: str) -> bool:
    if written.count("[") + written.count("{") <= MAX_DEPTH or not isinstance(value, dict | list):
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        below = []
        for container in level:
            members = container.values() if isinstance(container, dict) else container
            below += [member for member in members if isinstance(member, dict | list)]
        if not below:
            return False
        level = below
    return True


def _too_deep(name: str, line: int) -> BsyncError:
    return BsyncError(
        f"{name}, line {line}: it is nested deeper than the limit of {MAX_DEPTH} levels."
    )


def _invalid(name: str, numbers: list[int], row: int, error: ValueError) -> BsyncError:
    cause = "a number is too long"  # Python's only other objection.
    if isinstance(error, json.JSONDecodeError):
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if error.lineno - 1 != row:
            cause += f", on line {numbers[error.lineno - 1]}"
    return BsyncError(
        f"{name}, line {numbers[row]}: what starts here is not valid JSON ({cause}). "
        "Write one list, or one record on each line, with double quotes."
    )
