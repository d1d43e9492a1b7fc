"""Which of a tokenizer's tokens may come next in a JSON number, however it splits numbers."""

import re
from functools import cache
from typing import Any

import torch
from torch import Tensor

from bsync.errors import BsyncError

# Up to three digits before the point, for percentages, and four after it.
NUMBER = re.compile(r" ?(0|[1-9][0-9]{0,2})(\.[0-9]{1,4})?")
BEGINNING = re.compile(r" ?((0|[1-9][0-9]{0,2})(\.[0-9]{0,4})?)?")
LONGEST_NUMBER = len(" 100.0000")

PIECE = re.compile(r" ?[0-9.]*")
ENDING = re.compile(r"\s*[,}].*|\s+", re.DOTALL)
# A vocabulary spells a space or a line break in its own way, but never with a letter of ASCII.
MAY_BE_EITHER = re.compile(r"[^A-Za-z]+|<0x0A>")


class Numerals:
    """`tokens` are all that can be part of a number or end one. Other methods use their places."""

    def __init__(self, name: str, tokenizer: Any) -> None:
        self.name = name
        self.texts: list[str] = []
        self.ids: list[int] = []
        # Decoded after a digit, since some tokenizers drop a space that opens a text.
        digit = tokenizer.encode("0", add_special_tokens=False)
        for spelling, token in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1]):
            if MAY_BE_EITHER.fullmatch(spelling):
                whole = tokenizer.decode([*digit, token], clean_up_tokenization_spaces=False)
                text = whole.partition("0")[2]
                if text and (PIECE.fullmatch(text) or ENDING.fullmatch(text)):
                    self.texts.append(text)
                    self.ids.append(token)
        self.tokens = torch.tensor(self.ids, dtype=torch.long)
        self._endings = [place for place, text in enumerate(self.texts) if ENDING.fullmatch(text)]
        self._after_shape = cache(self._allowed)

    def after(self, written: str) -> Tensor:
        """The places of the tokens that go on with the number, and then of those that end it."""
        whole, point, decimals = written.partition(".")
        # Numbers of one shape allow the same tokens, so each shape is worked out once.
        shape = re.sub("[1-9]", "1", whole) + point + "1" * len(decimals)
        return self._after_shape(shape)

    def _allowed(self, written: str) -> Tensor:
        places = [p for p, text in enumerate(self.texts) if BEGINNING.fullmatch(written + text)]
        if NUMBER.fullmatch(written):
            places += self._endings
        if not places:
            raise BsyncError(f"The tokens of {self.name} cannot spell a number in JSON.")
        return torch.tensor(places)

    def piece(self, written: str, place: int) -> str | None:
        """What that token adds to the number, or None if it ends it."""
        text = self.texts[place]
        return text if BEGINNING.fullmatch(written + text) else None
