"""What a reader should know beside a result, and where a report says it."""

from dataclasses import dataclass
from typing import Literal

Place = Literal["verdict", "distances", "scores", "notes"]


@dataclass(frozen=True)
class Note:
    """A warning, or a note on how something was done.

    Attributes:
        gist: What it says, in whole sentences.
        place: What it is shown beside. Any place but "notes" makes it a warning.
        detail: More sentences, such as examples, which a page folds away.
    """

    gist: str
    place: Place = "verdict"
    detail: str = ""

    @property
    def text(self) -> str:
        """All of it, as plain text."""
        return f"{self.gist} {self.detail}" if self.detail else self.gist
