"""Sorts a table of calls into conversations, and finds what is new in each call."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from string import ascii_uppercase as LETTERS
from typing import Any, Literal, NamedTuple

import pandas as pd

from bsync.errors import BsyncError
from bsync.experiment.asks import COLUMNS_OF_CALLS

NEEDED = ("entry", "item", "request_number", "attempt", "model", "messages", "text", "status")
FAULTS = {"truncated": "cut off", "invalid": "unreadable"}
"""In plain words. The other statuses are plain already."""
SHORTEST_FOLD = 200
"""Fewer repeated characters than this are quicker to read than to unfold."""
PICTURE = re.compile(r"data:image/[a-z]+;base64,")
UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # Controls.
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # They change the direction of writing.
    r"\u200b\u2028\u2029\ufeff\U000e0000-\U000e007f"  # They take no room.
    r"\ud800-\udfff]"  # Half of a pair, which no file can hold.
)


def legible(text: str) -> str:
    """The text, with a code such as ⟨U+202E⟩ for each character that would hide or move others."""
    return UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text.replace("\r\n", "\n"))


def label(value: Any) -> str:
    """An entry's name, an item or a tag's value, as one line of text."""
    if isinstance(value, tuple):
        return ", ".join(map(label, value))
    if isinstance(value, float) and value.is_integer():  # pandas may have made it a float.
        value = int(value)
    return legible(str(value)).replace("\n", " ")


class Part(NamedTuple):
    """A piece of a turn. A picture's content is its data URL."""

    kind: Literal["text", "picture"]
    content: str
    is_repeat: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Turn:
    """A message, which is the `count`th of its chat, and was first shown in the `call`th call."""

    before: "Turn | None"
    role: str
    parts: list[Part]
    count: int
    call: int


class Exchange(NamedTuple):
    """One call. Its agent saw the turns up to `repeated`, which are shown above, and then `new`."""

    tags: dict[str, str]
    model: str
    marks: list[str]
    repeated: Turn | None
    new: list[Turn]
    reply: str
    note: str


class Use(NamedTuple):
    """A row of the table, with the tags and the place that it had in one conversation."""

    row: dict[str, Any]
    tags: dict[str, str]
    request_number: int


@dataclass
class Chat:
    """The calls that one entry of a plan made for one item."""

    entry: Any
    item: Any
    uses: list[Use] = field(default_factory=list)

    @property
    def title(self) -> str:
        """Such as "debate, item 3"."""
        return f"{label(self.entry)}, item {label(self.item)}"

    def exchanges(self) -> Iterator[Exchange]:
        """Its calls in order, each with what its agent saw and said."""
        shown = _Shown()
        # A shared call's row stands with the conversation that made it first.
        in_order = sorted(self.uses, key=lambda use: (use.request_number, use.row["attempt"]))
        for number, (row, tags, _) in enumerate(in_order, 1):
            last, repeated, new = None, None, []
            for role, content in _messages(row):
                last, is_new = shown.turn(last, role, content, number)
                if is_new:
                    new.append(last)
                else:
                    repeated = last
            reply = row["text"] or ""
            shown.turn(last, "assistant", (Part("text", reply),), number)
            model = label(row["model"])
            yield Exchange(tags, model, _marks(row), repeated, new, legible(reply), _note(row))


class _Shown:
    """The turns, lines and pictures that a reader of one conversation has met so far."""

    def __init__(self) -> None:
        self.turns: dict[tuple[Turn | None, str, tuple[Part, ...]], Turn] = {}
        self.lines: set[str] = set()
        self.neighbours: set[tuple[str, str]] = set()
        self.pictures: set[str] = set()

    def turn(
        self, before: Turn | None, role: str, content: tuple[Part, ...], call: int
    ) -> tuple[Turn, bool]:
        """That message as a turn, and whether it is new at this place in a chat."""
        key = before, role, content
        if key in self.turns:
            return self.turns[key], False
        parts = []
        for part in content:
            if part.kind == "text":
                parts += self._folded(part.content)
            else:
                parts.append(part._replace(is_repeat=part.content in self.pictures))
                self.pictures.add(part.content)
        count = before.count + 1 if before else 1
        self.turns[key] = Turn(before, legible(role), parts, count, call)
        return self.turns[key], True

    def _folded(self, text: str) -> list[Part]:
        """A prompt that is written anew in each round repeats most of its lines."""
        lines = legible(text).split("\n")
        parts: list[Part] = []
        for run in self._runs(lines):
            passage = "\n".join(run)
            if run[0] in self.lines and len(passage) >= SHORTEST_FOLD:
                parts.append(Part("text", passage, is_repeat=True))
            elif parts and not parts[-1].is_repeat:
                parts[-1] = Part("text", f"{parts[-1].content}\n{passage}")
            else:
                parts.append(Part("text", passage))
        self.lines.update(lines)
        self.neighbours.update(pairwise(lines))
        return parts

    def _runs(self, lines: list[str]) -> list[list[str]]:
        """Runs of new lines, and of old lines in their old order. Another order is news too."""
        runs = [lines[:1]]
        for above, line in pairwise(lines):
            are_new = above not in self.lines and line not in self.lines
            if are_new or (above, line) in self.neighbours:
                runs[-1].append(line)
            else:
                runs.append([line])
        return runs


def _messages(row: Mapping[str, Any]) -> Iterator[tuple[str, tuple[Part, ...]]]:
    for message in row["messages"]:
        content = message["content"]
        if isinstance(content, str):
            yield message["role"], (Part("text", content),)
        else:
            yield message["role"], tuple(map(_part, content))


def _part(part: Mapping[str, Any]) -> Part:
    if part["type"] == "text":
        return Part("text", part["text"])
    url = part["image_url"]["url"]
    if not PICTURE.match(url):
        raise BsyncError(f"A transcript holds its pictures, and cannot fetch {url!r:.80}.")
    return Part("picture", url)


def _marks(row: Mapping[str, Any]) -> list[str]:
    marks = []
    if row["status"] != "valid":
        marks += ["unusable", label(FAULTS.get(row["status"], row["status"]))]
    if row["attempt"]:
        marks.append("asked again")
    if row.get("also_for"):
        marks.append("shared")
    return marks


def _note(row: Mapping[str, Any]) -> str:
    """Why a reply is unusable, or else the option that it picks."""
    if row["status"] != "valid":
        return label(row.get("reason") or "")
    if row.get("vote") and row.get("options"):
        return label(f"picks {row['options'][LETTERS.index(row['vote'])]}")
    return ""


def _rows(calls: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """With None for whatever is missing."""
    cells = calls.astype(object).where(calls.notna(), None)
    for values in cells.itertuples(index=False, name=None):
        yield dict(zip(calls.columns, values, strict=True))


def _tags(labels: Mapping[str, Any]) -> dict[str, str]:
    tags = {}
    for name, value in labels.items():
        if name not in COLUMNS_OF_CALLS and value is not None:
            tags[label(name)] = label(value)
    return tags


def chats_in(calls: pd.DataFrame) -> list[Chat]:
    """The conversations in rows of `calls_of`, by entry. A shared call is in each that used it."""
    lacking = [name for name in NEEDED if name not in calls.columns]
    if lacking:
        raise BsyncError(f"A transcript needs the columns of calls_of, and '{lacking[0]}' is gone.")
    by_entry: dict[Any, dict[Any, Chat]] = {}
    for row in _rows(calls):
        if row["status"] == "check":  # A test of the server belongs to no conversation.
            continue
        if not isinstance(row["messages"], list):
            raise BsyncError(
                "The column 'messages' no longer holds lists, as when a table has been through a "
                "file. Give transcript the plan, or rows straight from calls_of."
            )
        for labels in (row, *(row.get("also_for") or ())):
            entry, item = labels["entry"], labels["item"]
            by_item = by_entry.setdefault(entry, {})
            if item not in by_item:
                by_item[item] = Chat(entry, item)
            by_item[item].uses.append(Use(row, _tags(labels), labels["request_number"]))
    chats: list[Chat] = []
    for by_item in by_entry.values():
        chats += by_item.values()
    return chats
