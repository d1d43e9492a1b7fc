"""The fields of a file that is laid out in a way we do not read, for the message that says so."""

from typing import Any

from bsync.reading.logs.cells import listing

SAMPLE = 20
MOST_NAMES = 30
MOST_LEVELS = 3
_LIKELY_LISTS = ("messages", "turns", "samples", "examples")


def _records_among(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        return []
    return [member for member in value[:SAMPLE] if isinstance(member, dict)]


def field_of_records(record: Any) -> str | None:
    """The field that holds a list of records, if any: one named like it, or else the longest."""
    if not isinstance(record, dict):
        return None
    lists = [name for name, value in record.items() if _records_among(value)]
    likely = [name for name in lists if name.endswith(_LIKELY_LISTS)]
    return max(likely or lists, key=lambda name: len(record[name]), default=None)


def fields_found(value: Any) -> str:
    """A sentence, after a space, on the fields of a record or a list, and of records within.

    Empty if there are none.
    """
    while isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict) or not value:
        return ""
    levels = [listing(value, MOST_NAMES)]
    while len(levels) < MOST_LEVELS:
        name = field_of_records(value)
        if name is not None:
            records = _records_among(value[name])
        elif value and all(isinstance(member, dict) for member in value.values()):
            name = next(iter(value))  # Records that are kept by their ids.
            records = [value[name]]
        else:
            break
        names: dict[str, None] = {}
        for record in records:
            names |= dict.fromkeys(record)
        levels.append(f"in {listing([name])}: {listing(names, MOST_NAMES) or 'none'}")
        value = records[0]
    return f" The fields found are {'; '.join(levels)}."
