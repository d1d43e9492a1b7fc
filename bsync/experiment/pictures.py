"""A picture in a chat."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

PLACE = "\ufffc"
"""Unicode's sign for an object. In a turn's text, each one stands for the chat's next picture."""


@dataclass(frozen=True)
class Picture:
    """The bytes of an image file, known by a digest of what it shows."""

    digest: str
    data: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, data: bytes) -> Self:
        """The picture in these bytes, known by their SHA-256."""
        return cls(hashlib.sha256(data).hexdigest(), data)
