"""Takes values out of JSON in which no field's presence or type can be relied on."""

from typing import Any


def as_table(value: Any) -> dict[str, Any]:
    """The value if it is a table, or else an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """The value if it is a list, or else an empty one."""
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """The value if it is a text, or else an empty one."""
    return value if isinstance(value, str) else ""


def at(value: Any, *path: str) -> Any:
    """What nested tables hold under those keys, or None."""
    for name in path:
        value = as_table(value).get(name)
    return value
