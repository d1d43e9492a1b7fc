"""Randomness that depends on what is drawn for, and on no generator's state or version."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
_JSON = json.JSONEncoder(sort_keys=True)


def digest(*parts: object) -> bytes:
    return hashlib.sha256(_JSON.encode(parts).encode()).digest()


def uniform(*identity: object) -> float:
    """A number in (0, 1) that depends on `identity` alone."""
    return (int.from_bytes(digest(*identity)[:6]) + 0.5) / 2**48


def one_of(items: Sequence[Item], *identity: object) -> Item:
    return items[int(uniform(*identity) * len(items))]


def shuffled(items: Iterable[Item], *identity: object) -> list[Item]:
    places = sorted(enumerate(items), key=lambda entry: uniform(*identity, entry[0]))
    return [item for _, item in places]
