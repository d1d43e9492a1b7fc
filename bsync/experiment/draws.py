"""Randomness that depends on what is drawn for, and on no generator's state or version."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)


def digest(*parts: object) -> bytes:
    """The SHA-256 of the parts, written as JSON."""
    return hashlib.sha256(_JSON.encode(parts).encode()).digest()


def seed_from(*identity: object) -> int:
    """A seed that depends on `identity` alone. It is below 2**31, which every provider accepts."""
    return int.from_bytes(digest(*identity)[:4]) >> 1


def uniform(*identity: object) -> float:
    """A number in (0, 1) that depends on `identity` alone."""
    return (int.from_bytes(digest(*identity)[:6]) + 0.5) / 2**48


def one_of(items: Sequence[Item], *identity: object) -> Item:
    """One of the items, drawn by `identity`."""
    return items[int(uniform(*identity) * len(items))]


def shuffled(items: Iterable[Item], *identity: object) -> list[Item]:
    """The items, in an order that is drawn by `identity`."""
    places = sorted(enumerate(items), key=lambda entry: uniform(*identity, entry[0]))
    return [item for _, item in places]
