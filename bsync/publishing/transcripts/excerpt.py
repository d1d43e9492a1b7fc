"""As much of one conversation as a notebook shows. Notebooks are kept in git, so it is small."""

from base64 import b64decode, b64encode
from io import BytesIO
from textwrap import indent
from typing import NamedTuple

from PIL import Image

from bsync.publishing.transcripts.chats import Chat, Exchange, Turn

MOST_CALLS = 60
MOST_CHARACTERS = 50_000
MOST_TURNS_OF_A_CALL = 12
LONGEST_TEXT = 3_000
LONGEST_TITLE = 160
OPENING = 40
"""So many characters stand for a text that is folded."""
THUMBNAIL = (240, 240)


class Piece(NamedTuple):
    """Text, a picture, or text that is folded away. The last two have a `caption`."""

    text: str = ""
    picture: str = ""
    caption: str = ""


class Bubble(NamedTuple):
    """One turn that an agent saw."""

    role: str
    pieces: list[Piece]


class Card(NamedTuple):
    """One call. `earlier` says what its agent saw before the `bubbles`."""

    heading: str
    marks: list[str]
    earlier: str
    bubbles: list[Bubble]
    reply: str
    note: str


class Excerpt:
    """A conversation's `title`, a card for each of its first calls, and what is `left_out`."""

    def __init__(self, chat: Chat) -> None:
        self._pictures: dict[str, int] = {}
        self._characters = 0
        self._has_one_model = len({use.row["model"] for use in chat.uses}) == 1
        self.title = chat.title
        if len(self.title) > LONGEST_TITLE:
            self.title = self.title[:LONGEST_TITLE] + "…"
        self.model = ""
        self.cards: list[Card] = []
        for exchange in chat.exchanges():
            if len(self.cards) == MOST_CALLS or self._characters > MOST_CHARACTERS:
                break
            self.cards.append(self._card(exchange))
            if self._has_one_model:
                self.model = exchange.model
        self.left_out = ""
        if len(self.cards) < len(chat.uses):
            self.left_out = (
                f"These are the first {len(self.cards)} of {len(chat.uses):,} calls. "
                "A saved transcript has them all."
            )

    def _card(self, exchange: Exchange) -> Card:
        labels = [f"Call {len(self.cards) + 1}"]
        labels += [f"{name} {value}" for name, value in exchange.tags.items()]
        if not self._has_one_model:
            labels.append(exchange.model)
        return Card(
            heading=self._shortened(" · ".join(labels)),
            marks=exchange.marks,
            earlier=_earlier(exchange),
            bubbles=list(map(self._bubble, exchange.new[-MOST_TURNS_OF_A_CALL:])),
            reply=self._shortened(exchange.reply),
            note=self._shortened(exchange.note),
        )

    def _bubble(self, turn: Turn) -> Bubble:
        pieces = []
        for kind, content, is_repeat in turn.parts:
            if kind == "picture":
                pieces.append(self._picture(content))
            elif is_repeat:
                caption = f"Seen before: {' '.join(content.split())[:OPENING]}…"
                pieces.append(Piece(self._shortened(content), caption=caption))
            else:
                pieces.append(Piece(self._shortened(content)))
        return Bubble(turn.role, pieces)

    def _picture(self, url: str) -> Piece:
        if url in self._pictures:
            return Piece(caption=f"Picture {self._pictures[url]} again")
        self._pictures[url] = len(self._pictures) + 1
        small = _thumbnail(url)
        self._characters += len(small)
        return Piece(picture=small, caption=f"Picture {self._pictures[url]}")

    def _shortened(self, text: str) -> str:
        """It keeps both ends, since a question or an answer often comes last."""
        if len(text) > LONGEST_TEXT:
            half, more = LONGEST_TEXT // 2, len(text) - LONGEST_TEXT
            gap = f"[{more:,} more characters are in a saved transcript]"
            text = f"{text[:half]}\n{gap}\n{text[-half:]}"
        self._characters += len(text)
        return text

    def as_text(self) -> str:
        """The same, for a terminal."""
        lines = [f"{self.title} ({self.model})" if self.model else self.title]
        for card in self.cards:
            lines += ["", " ".join([card.heading, *(f"[{mark}]" for mark in card.marks)])]
            if card.earlier:
                lines.append(f"  ({card.earlier})")
            for role, pieces in card.bubbles:
                texts = [f"[{piece.caption}]" if piece.caption else piece.text for piece in pieces]
                lines += [f"  {role}:", *map(_quoted, texts)]
            lines += [f"  reply ({card.note}):" if card.note else "  reply:", _quoted(card.reply)]
        if self.left_out:
            lines += ["", self.left_out]
        return "\n".join(lines)


def _quoted(text: str) -> str:
    """So that no line of an agent's can pass for one of ours."""
    return indent(text, "  | ", predicate=lambda line: True) or "  |"


def _earlier(exchange: Exchange) -> str:
    sentences = []
    old = exchange.repeated
    if old and not exchange.new:
        sentences.append(f"The same chat as in call {old.call}")
    elif old:
        turns = "1 earlier turn" if old.count == 1 else f"{old.count} earlier turns"
        sentences.append(f"{turns}, as in call {old.call}")
    hidden = len(exchange.new) - MOST_TURNS_OF_A_CALL
    if hidden > 0:
        sentences.append(f"A saved transcript has {hidden:,} more here")
    return ". ".join(sentences)


def _thumbnail(url: str) -> str:
    small = BytesIO()
    with Image.open(BytesIO(b64decode(url.partition(",")[2]))) as picture:
        picture.thumbnail(THUMBNAIL)
        picture.convert("RGBA").save(small, "WEBP")
    return f"data:image/webp;base64,{b64encode(small.getvalue()).decode()}"
