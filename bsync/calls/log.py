"""One log's calls, by key. See docs/log-format.md."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bsync.calls import lines
from bsync.calls.journal import Journal
from bsync.calls.lines import CHECK, USUAL, Asked, Header, LineWriter, Outcome
from bsync.errors import notice
from bsync.experiment.answers import MAX_ATTEMPTS, Call


class Log(Journal):
    """`about` opens the header of a new log, and holds its `key`."""

    def __init__(self, path: Path | None, about: Header) -> None:
        self.about = about
        super().__init__(path, about["key"])
        if self.disputes:
            notice(
                f"{self.path} has two different replies to {self.disputes:,} of its calls. "
                "The first in the file counts."
            )

    def _start_over(self) -> None:
        super()._start_over()
        self.attempts: dict[str, tuple[Call, ...]] = {}
        self.begun_with: dict[str, dict[str, Any]] = {}
        """By model, the further fields that its first request here carried."""
        self.disputes = 0
        """How many calls have a second, different reply, as after a merge."""
        self._writer = LineWriter(self.about)
        self._knows_its_replies = False
        self._left_blank: set[str] = set()

    def _take_header(self, header: Header) -> None:
        if self.header and _period(header) != _period(self.header):
            raise ValueError("it opens calls that showed the stimuli in another order")
        self.header = header

    def _take_call(self, line: bytes) -> None:
        assert self.header
        read = lines.parse(line)
        key, attempt = read.key, read.attempt
        earlier = self.attempts.get(key, ())
        if not 0 <= attempt <= len(earlier):
            raise ValueError("the call's earlier attempt is gone")
        if read.texts or read.images:
            self._writer.stored.update(read.texts or (), read.images or ())
        if attempt < len(earlier):
            self.disputes += read.reply != earlier[attempt].reply
            return
        call = read.call(self.header)
        self.attempts[key] = (*earlier, call)
        if call.model not in self.begun_with:
            self.begun_with[call.model] = read.fields_of_provider(self.header)
        if self._left_blank or call.status != "valid":
            self._follow_blanks(key, attempt, call)

    def _follow_blanks(self, key: str, attempt: int, call: Call) -> None:
        """A blank test shows that the server was down, so the blanks before it were no replies."""
        if call.is_blank and key.startswith(CHECK):
            for blank in self._left_blank:
                for earlier in self.attempts[blank]:
                    if earlier.model == call.model:
                        earlier.in_outage = earlier.is_blank
        elif call.is_blank and attempt + 1 < MAX_ATTEMPTS:
            self._left_blank.add(key)
        else:
            self._left_blank.discard(key)

    @property
    def has_open_blanks(self) -> bool:
        """Whether a request has had a blank reply, and is still to be asked again."""
        return bool(self._left_blank)

    def calls_of(self, model: str) -> Iterator[Call]:
        """That model's calls which a conversation may read."""
        for key, attempts in self.attempts.items():
            if not key.startswith(CHECK):
                yield from (call for call in attempts if call.model == model)

    def spare_key(self, purpose: str = "") -> str:
        """A key for a call that no conversation will read."""
        number = len(self.attempts)
        while f"{CHECK}{purpose}{number}" in self.attempts:
            number += 1
        return f"{CHECK}{purpose}{number}"

    def append(self, key: str, asked: Asked, outcome: Outcome) -> None:
        """Write a call as the key's next attempt. The log must be locked."""
        stored = self._writer.stored
        # A reply that is passed on is not stored again. The source's protocol passes on none.
        if not self._knows_its_replies and not asked.ask.design:
            for attempts in self.attempts.values():
                stored.update(lines.name_of(call.reply) for call in attempts)
            self._knows_its_replies = True
        header = self.header or self._writer.header(outcome)
        line = self._writer.line(header, key, len(self.attempts.get(key, ())), asked, outcome)
        self._write(header, line)
        self._take_call(line)
        stored.add(lines.name_of(outcome["reply"]))


class Lender(Log):
    """Another log, read whole enough that its calls can be copied."""

    def _start_over(self) -> None:
        super()._start_over()
        self._lines_by_key: dict[str, list[tuple[Header, bytes]]] = {}

    def _take_call(self, line: bytes) -> None:
        assert self.header
        super()._take_call(line)
        key = lines.parse(line).key
        kept = self._lines_by_key.setdefault(key, [])
        if len(kept) < len(self.attempts[key]):
            kept.append((self.header, line))

    def outcomes(self, key: str) -> list[Outcome]:
        """What came of each attempt under that key."""
        found = []
        for header, line in self._lines_by_key[key]:
            found.append({name: header.get(name) for name in USUAL} | json.loads(line))
        return found


def _period(header: Header) -> int | None:
    """It matters only where there are stimuli to put in order."""
    design = header.get("design")
    if design and len(design["task"]["stimuli"]) > 1:
        return design["stimulus_period"]
    return None
