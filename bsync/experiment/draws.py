"""Randomness that depends on what is drawn for, and on no generator's state or version."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
as_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def digest(*parts: object) -> bytes:
    """The SHA-256 of the parts, written as JSON."""
    return hashlib.sha256(as_json(parts).encode()).digest()


def seed_from(*identity: object) -> int:
    """A seed that depends on `identity` alone. It is below 2**31, which every provider accepts."""
    return int.from_bytes(digest(*identity)[:4]) >> 1


def uniform(*identity: object) -> float:
    """A number in (0, 1) that depends on `identity` alone."""
    return _as_uniform(digest(*identity))


def uniforms(count: int, *identity: object) -> list[float]:
    """`uniform(*identity, place)` for each place below `count`. It writes the identity once."""
    opening = as_json([*identity, 0]).removesuffix("0]")
    texts = [f"{opening}{place}]" for place in range(count)]
    return [_as_uniform(hashlib.sha256(text.encode()).digest()) for text in texts]


def _as_uniform(digested: bytes) -> float:
    return (int.from_bytes(digested[:6]) + 0.5) / 2**48


def one_of(items: Sequence[Item], *identity: object) -> Item:
    """One of the items, drawn by `identity`."""
    return items[int(uniform(*identity) * len(items))]


def shuffled(items: Iterable[Item], *identity: object) -> list[Item]:
    """The items, in an order that is drawn by `identity`."""
    listed = list(items)
    draws = uniforms(len(listed), *identity)
    return [listed[place] for place in sorted(range(len(listed)), key=draws.__getitem__)]
