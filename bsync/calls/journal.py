"""A log's file: append-only, with one writer, and safe from a kill."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import BaseFileLock
from pydantic import ValidationError

from bsync.calls import locks
from bsync.calls.lines import FORMAT, Header
from bsync.calls.migrations import Upgrade, upgrade_for
from bsync.errors import BsyncError, UnreadableLog, notice, writing_in
from bsync.experiment.settings import explain

CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
"""Where git cannot merge two sides' new calls, it leaves all of them, between such lines."""
HEADER_START = b'{"format"'


def headers(paths: Iterable[Path]) -> Iterator[tuple[Path, Header]]:
    """Each of the files that is a log, with its header. Damage is told when a log is opened."""
    for path in paths:
        with suppress(OSError, ValueError, LookupError, TypeError, BsyncError):
            with path.open("rb") as file:
                first = file.readline()
                header = json.loads(file.readline() if first.startswith(CONFLICT_MARKS) else first)
            if header["format"] == FORMAT:
                upgrade = upgrade_for(header)
                yield path, upgrade.about if upgrade else header


class Journal:
    """The lines of the log with that `key`. With no `path`, it keeps no file.

    A file in an earlier format is read as today's, and is rewritten before it grows.
    """

    def __init__(self, path: Path | None, key: str) -> None:
        self.path, self.key = path, key
        self._file: BinaryIO | None = None
        self._lock: BaseFileLock | None = None
        self._start_over()
        if self._read_on():
            notice(f"{self.path}: dropped an unfinished last line.")

    def _start_over(self) -> None:
        self.header: Header | None = None
        self.is_old = False
        self._upgrade: Upgrade | None = None
        self._lines = self._whole_bytes = 0
        self._ends_in_newline, self._has_a_header = True, False

    def _take_call(self, line: bytes) -> None:
        """Know of a call. ValueError means that the line is damaged."""
        raise NotImplementedError

    def _take_header(self, header: Header) -> None:
        """A merge of two logs that were started apart has both headers."""
        self.header = header

    def _read_on(self, copy: BinaryIO | None = None) -> bool:
        """Read the lines not yet read, and say whether a torn one follows them.

        Each is also written to `copy`, if given, in today's format.
        """
        if not self.path or not self.path.exists():
            return False
        with self.path.open("rb", buffering=1 << 20) as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(self._whole_bytes)
            for line in file:
                # An editor that saves a torn line ends it with a newline.
                is_last_call = self._has_a_header and self._whole_bytes + len(line) == size
                if (is_last_call or not line.endswith(b"\n")) and _is_torn(line.strip()):
                    return True
                self._lines += self._ends_in_newline
                if not (line.isspace() or line.startswith(CONFLICT_MARKS)):
                    taken = self._take_or_blame(line)
                    if copy:
                        copy.writelines(current.rstrip() + b"\n" for current in taken)
                self._whole_bytes += len(line)
                self._ends_in_newline = line.endswith(b"\n")
        return False

    def _take_or_blame(self, line: bytes) -> list[bytes]:
        """Returns what the line is in today's format."""
        try:
            taken = self._as_today(line)
            for current in taken:
                if self.header is None or current.startswith(HEADER_START):
                    self._take_header(json.loads(current))
                else:
                    self._take_call(current)
            return taken
        except BsyncError as error:
            raise UnreadableLog(f"Cannot read {self.path}: {error}") from None
        except ValueError as error:
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            raise UnreadableLog(
                f"{self.path}, line {self._lines}, is damaged: {cause}. "
                "Restore the file, or move it away to record it again."
            ) from None

    def _as_today(self, line: bytes) -> list[bytes]:
        """A header says which format the lines below it have."""
        if self._has_a_header and not line.startswith(HEADER_START):
            return self._upgrade.lines(line) if self._upgrade else [line]
        self._upgrade = upgrade_for(self._checked_header(json.loads(line)))
        self._has_a_header = True
        if self._upgrade:
            self.is_old = True
            return []
        return [line]

    def _checked_header(self, header: Any) -> Header:
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError("it is not the header of a call log")
        if header.get("key") != self.key:
            raise ValueError("it is the header of another experiment")
        return header

    @property
    def is_ours(self) -> bool:
        """Whether no other process can be writing it."""
        return not self.path or self._lock is not None

    def lock(self, waits: bool = False) -> None:
        """Become the only writer, and catch up with the last. Unless it `waits`, it may refuse."""
        if not self.path or self._lock:
            return
        with writing_in(self.path.parent):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = locks.acquire(self.path, waits)
        if not self.is_old:
            self._read_on()
        if self.is_old:
            self._rewrite(self.path)

    def _rewrite(self, path: Path) -> None:
        """Put today's format in the old file's place, in one step that a kill cannot divide."""
        path = path.resolve()  # A link is to go on leading to it.
        draft = path.with_name(f".{path.name}.new")
        self._start_over()  # Another process may have rewritten it since we read it.
        with writing_in(path.parent):
            try:
                with draft.open("wb") as copy:
                    shutil.copymode(path, draft)
                    self._read_on(copy)
                    copy.flush()
                    os.fsync(copy.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        self._whole_bytes, self._ends_in_newline = path.stat().st_size, True
        self.is_old, self._upgrade, self._has_a_header = False, None, self.header is not None
        notice(f"{path} is now in today's format, which earlier releases cannot read.")

    def _write(self, header: Header, line: bytes) -> None:
        """Append a call's line, after its header if it is the first."""
        line += b"\n"
        if self.header is None:
            line = json.dumps(header).encode() + b"\n" + line
        if self.path:
            self._append(self.path, line)
        self.header, self._has_a_header = header, True

    def _append(self, path: Path, line: bytes) -> None:
        with writing_in(path.parent):
            # After a failed write, the next one opens the file anew and cuts off the torn line.
            file, self._file = self._file, None
            if file is None:
                file = path.open("ab", buffering=0)
                file.truncate(self._whole_bytes)
                line = line if self._ends_in_newline else b"\n" + line
            written = 0
            while written < len(line):
                written += file.write(line[written:])
        self._file, self._whole_bytes = file, self._whole_bytes + written
        self._ends_in_newline = True

    def unlock(self) -> None:
        """Let another process write."""
        file, lock = self._file, self._lock
        self._file = self._lock = None
        if lock:
            locks.release(lock)
        if file and self.path:
            with writing_in(self.path.parent):  # A network drive may report a full disk only now.
                file.close()


def _is_torn(line: bytes) -> bool:
    if line.startswith(CONFLICT_MARKS):
        return False
    try:
        json.loads(line or b"{}")
    except ValueError:
        return b"\r" not in line  # That may part whole calls, which must not be cut off.
    return False
