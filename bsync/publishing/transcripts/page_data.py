"""Every conversation as the JSON that page.js reads. It holds each text and picture once."""

import json
from collections.abc import Sequence
from typing import Any

from bsync.errors import BsyncError
from bsync.publishing.transcripts.chats import Chat, Turn, label

MOST_MEGABYTES = 100
FEWER = "Give transcript one entry of the plan, or some of the rows of calls_of(plan)."


class _Texts:
    """Gives each different text a number, and refuses more than a browser should be handed."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.size = 0

    def number(self, text: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += len(text.encode())
            if self.size > MOST_MEGABYTES * 10**6:
                raise BsyncError(
                    f"A saved transcript holds {MOST_MEGABYTES} MB of text and pictures at most, "
                    f"and these calls have more. {FEWER}"
                )
        return self.numbers[text]


class _Turns:
    """The turns of one conversation, each as [the place of the one before, role, parts]."""

    def __init__(self, texts: _Texts) -> None:
        self.texts = texts
        self.places: dict[Turn | None, int | None] = {None: None}
        self.listed: list[Any] = []

    def place(self, turn: Turn | None) -> int | None:
        """A turn is listed when it is first asked for, which is after the one before it."""
        if turn and turn not in self.places:
            self.places[turn] = len(self.listed)
            parts = [[p.kind, self.texts.number(p.content), p.is_repeat] for p in turn.parts]
            self.listed.append([self.places[turn.before], turn.role, parts])
        return self.places[turn]


def _conversation(chat: Chat, texts: _Texts) -> dict[str, Any]:
    turns, calls = _Turns(texts), []
    for exchange in chat.exchanges():
        call = {
            "tags": [[texts.number(k), texts.number(v)] for k, v in exchange.tags.items()],
            "model": texts.number(exchange.model),
            "marks": exchange.marks,
            "repeated": turns.place(exchange.repeated),
            "fresh": list(map(turns.place, exchange.new)),
            "reply": texts.number(exchange.reply),
            "note": texts.number(exchange.note),
        }
        calls.append(call)
    entry, item = texts.number(label(chat.entry)), texts.number(label(chat.item))
    return {"entry": entry, "item": item, "turns": turns.listed, "calls": calls}


def as_json(chats: Sequence[Chat], opens_at: int) -> str:
    """JSON that is safe inside a script element, for a page that opens at that conversation."""
    texts = _Texts()
    conversations = [_conversation(chat, texts) for chat in chats]
    data = {"texts": list(texts.numbers), "conversations": conversations, "opensAt": opens_at}
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
