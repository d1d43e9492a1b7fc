"""Finds all that could be an answer in a reply: objects, lists and `name: value` lines.

It judges none of them. Every pattern is anchored, bounded or possessive, so the scan is linear.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

from bsync.errors import InvalidReply
from bsync.experiment.tasks import SPACING, folded

MAX_DEPTH = 8
MAX_PIECES = 2000
LONGEST_NAME = 500

_STRING = r""""(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\\n]|\\.)*+'?"""
_OPENER = re.compile(r"[{\[]")
_BRACKET = re.compile(rf"{_STRING}|[{{}}\[\]]", re.DOTALL)
_TOKEN = re.compile(rf"""{_STRING}|[{{}}\[\]:,]|[^\s{{}}\[\]:,"][^{{}}\[\]:,"]*+""", re.DOTALL)
_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*+)'")
_LINE_WITH_DIGIT = re.compile(r"^[^\n\d]*+\d.*", re.MULTILINE)
_DIGIT = re.compile(r"\d")
_MARKUP = " \t\r*`\"'|"
_COMMENTED = re.compile(
    r"""([^\s*`"'|]++(?: ?%)?)[*`"']*+[\s|]"""
    r"(?![\s(|]*+(?i:previous|neighbo|consensus|draft|thousand|million))\D*+"
)
_HEADING = re.compile(r"final|revis|updat|correct|answer|neighbo|consensus|previous", re.IGNORECASE)


@dataclass
class Candidate:
    """`values` pairs a category's index with its number as written. `lead` is the text before."""

    kind: Literal["object", "list", "lines"]
    start: int
    end: int
    values: list[tuple[int, str]] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    flaw: str | None = None
    keys: str = ""
    lead: str = ""


class Names:
    """Recognises categories whatever their case and spacing, but only whole."""

    def __init__(self, categories: tuple[str, ...]) -> None:
        plains = list(map(folded, categories))
        self._exact = {name: index for index, name in enumerate(categories)}
        self._loose = {name: i for i, name in enumerate(plains) if plains.count(name) == 1}
        spellings = (
            "[ _-]{1,3}".join(map(re.escape, SPACING.split(name)))
            for name in sorted(categories, key=len, reverse=True)
        )
        name = f"({'|'.join(spellings)})"
        marks = "[*_`\"']{0,4}"
        self.mention = re.compile(rf"(?<!\w){name}(?!\w)", re.IGNORECASE)
        self.entry = re.compile(
            rf"(?:^[ \t>|]{{0,12}}(?:(?:[-*+•]|\d\d?[.)]) {{1,4}})?|(?<=[,;:] )){marks}{name}"
            rf"{marks}(?:[ \t]{{0,80}}+[:：=|]| [-–—] )",
            re.IGNORECASE,
        )

    def index(self, name: str) -> int | None:
        """The place of the category with that name, or None."""
        exact = self._exact.get(name)
        return self._loose.get(folded(name[:LONGEST_NAME])) if exact is None else exact


names_of = lru_cache(maxsize=64)(Names)


def _scalar(token: str) -> str:
    if token[0] == '"':
        return json.loads(token, strict=False)
    quoted = _QUOTED.fullmatch(token)
    if quoted:
        return quoted[1]
    if token[0] in "{}[]:,'":
        raise ValueError
    return token.strip()


def _tree(tokens: list[str], depth: int = 0) -> Any:
    """Pops one value: a string, a list, or for an object a tuple of pairs, duplicates kept."""
    token = tokens.pop()
    if token not in ("{", "["):
        return _scalar(token)
    if depth == MAX_DEPTH:
        raise ValueError
    closer = "}" if token == "{" else "]"
    items: list[Any] = []
    while tokens[-1] != closer:
        if token == "[":
            items.append(_tree(tokens, depth + 1))
        else:
            key = _scalar(tokens.pop())
            if tokens.pop() != ":":
                raise ValueError
            items.append((key, _tree(tokens, depth + 1)))
        if tokens[-1] != closer and tokens.pop() != ",":
            raise ValueError
    tokens.pop()
    return items if token == "[" else tuple(items)


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and " " in value and value[0].isalpha()


def _within(tree: Any, names: Names, start: int, end: int, keys: str = "") -> Iterator[Candidate]:
    if isinstance(tree, list):
        if len(tree) > 1 and any(isinstance(v, str) and _DIGIT.search(v[:3]) for v in tree):
            values = [v if isinstance(v, str) else "" for v in tree]
            yield Candidate("list", start, end, list(enumerate(values)), keys=keys)
        for item in tree:
            yield from _within(item, names, start, end, keys)
    elif isinstance(tree, tuple):
        found = Candidate("object", start, end, keys=keys)
        for key, value in tree:
            index = names.index(key)
            if index is not None:
                found.values.append((index, value if isinstance(value, str) else ""))
            elif isinstance(value, str):
                found.extras.append(value)
        # A nested object of sentences gives the reason for each category.
        if found.values and not (keys and all(_is_prose(value) for _, value in found.values)):
            yield found
        for key, value in tree:
            if not isinstance(value, str):
                yield from _within(value, names, start, end, f"{keys} {key[:80]}")


def _bracketed(text: str, start: int, end: int, names: Names) -> list[Candidate]:
    span = text[start:end]
    if span[0] == "[" and "{" not in span and (span[1:-1].isdigit() or not _DIGIT.search(span)):
        return []  # A link or a citation.
    tokens = [token[0] for token in islice(_TOKEN.finditer(span), MAX_PIECES)]
    tokens.reverse()  # So that they are popped in order.
    flaw = "an object or list is malformed"
    try:
        found = list(_within(_tree(tokens), names, start, end)) if len(tokens) < MAX_PIECES else []
        flaw = "an object or list holds no category's number"
    except (ValueError, IndexError):
        found = []
    if re.search(r"\d,\d", span) and re.search(r"\d,\s+\d", span):
        for candidate in found:
            if candidate.kind == "list":
                candidate.flaw = "the list seems to have decimal commas"
    return found or [Candidate("object", start, end, flaw=flaw)]


def _closing(text: str, start: int) -> int:
    depth = 0
    for match in _BRACKET.finditer(text, start):
        if match[0] in ("{", "["):
            depth += 1
        elif match[0] in ("}", "]"):
            depth -= 1
        if not depth:
            return match.end()
    raise InvalidReply("an object or list is cut off")


def _number_in(value: str) -> str:
    """A line's value without markup, or a comment that holds no other number."""
    value = value.strip(_MARKUP + ",;")
    commented = _COMMENTED.fullmatch(value)
    if commented:
        value = commented[1].rstrip(",;")
    # "0." may be a number that was cut off, so only a longer one loses its full stop.
    return value if value[:-1].isdigit() else value.removesuffix(".").rstrip(_MARKUP)


def _ends_block(gap: str, is_whole: bool) -> bool:
    """Any words end a run of entries that has every category. Only a heading ends a shorter one."""
    if is_whole and gap.strip():
        return True
    return ":" in gap[-8:] and bool(_HEADING.search(gap[-60:]))


def _listed(text: str, start: int, end: int, names: Names, count: int) -> Iterator[Candidate]:
    """The runs of `name: value` entries in a stretch of text that has no brackets."""
    block: Candidate | None = None
    extras: list[str] = []
    for line in _LINE_WITH_DIGIT.finditer(text[start:end]):
        entries = list(names.entry.finditer(line[0]))
        if not entries:
            row = line[0].strip(_MARKUP).replace("|", ":")
            if ":" in row:
                extras.append(_number_in(row.rpartition(":")[2]))
        stops = [entry.start() for entry in entries[1:]] + [len(line[0])]
        for entry, stop in zip(entries, stops, strict=False):
            index, value = names.index(entry[1]), line[0][entry.end() : stop]
            if index is None or not _DIGIT.search(value):
                continue
            at = start + line.start() + entry.start()
            if block and _ends_block(text[block.end : at], len(block.values) >= count):
                yield block
                block = None
            block = block or Candidate("lines", at, at, extras=extras)
            block.values.append((index, _number_in(value)))
            block.end = start + line.start() + stop
    if block:
        yield block


def _scan(text: str, categories: tuple[str, ...]) -> Iterator[Candidate]:
    names, position = names_of(categories), 0
    for _ in range(MAX_PIECES):
        opener = _OPENER.search(text, position)
        start = opener.start() if opener else len(text)
        yield from _listed(text, position, start, names, len(categories))
        if not opener:
            return
        position = _closing(text, start)
        yield from _bracketed(text, start, position, names)
    raise InvalidReply("too many brackets")


def find_candidates(text: str, categories: tuple[str, ...]) -> list[Candidate]:
    """In the order written. One that is cut off spoils the reply, since it came last."""
    found: list[Candidate] = []
    for candidate in _scan(text, categories):
        if len(found) == MAX_PIECES:
            raise InvalidReply("too many answers")
        candidate.lead = text[found[-1].end if found else 0 : candidate.start]
        found.append(candidate)
    return found
