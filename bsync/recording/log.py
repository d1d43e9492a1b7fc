"""The call log: append-only JSON Lines, one file an experiment. See docs/log-format.md."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from filelock import FileLock, Timeout
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from bsync.errors import BsyncError, notice, writing_in
from bsync.experiment.design import Experiment, Slot
from bsync.experiment.kinds import KINDS
from bsync.experiment.messages import TEMPLATES
from bsync.experiment.protocol import Shown
from bsync.experiment.settings import RequestSettings, explain

FORMAT = "bsync-calls"
VERSIONS = (1, 2)
"""Version 2 only adds fields, so one reader takes both, and an old log can grow by new lines."""

OPENING_SETTINGS = ("model", "task", "agents", "temperature", "open_text", "seed", "request")

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(slots=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Call:
    """One request and what came of it."""

    arm: str
    rep: int
    round: int
    agent: int
    attempt: int
    seed: int
    w: Share | None = None
    own: tuple[Share, ...] | None = None
    neighbor: tuple[Share, ...] | None = None
    aside: str | None = None
    own_sentence: str | None = None
    neighbor_sentences: tuple[str, ...] | None = None
    own_vote: str | None = None
    neighbor_votes: tuple[str, ...] | None = None
    reply: str
    status: Literal["valid", "invalid", "empty", "truncated", "refused", "blocked"]
    reason: str | None = None
    vector: tuple[Share, ...] | None = None
    raw_sum: float | None = None
    sentence: str | None = None
    vote: str | None = None
    mass: float | None = None
    served: str
    server: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    retries: int = 0
    time: str
    seconds: float

    @property
    def slot(self) -> Slot:
        return Slot(self.arm, self.rep, self.round, self.agent)

    @property
    def shown(self) -> Shown:
        for kind in KINDS:
            _, own, peers = (getattr(self, name) for name in kind.fields)
            if own:
                return Shown(kind, own, peers, self.w, self.aside)
        return Shown()


def fields_of(shown: Shown) -> dict[str, Any]:
    _, own, peers = shown.kind.fields
    return {own: shown.own, peers: shown.peers, "w": shown.w, "aside": shown.aside}


_CALL = TypeAdapter(Call)


class CallLog:
    """An experiment's calls by slot, each with its attempts. With no folder, it keeps no file."""

    def __init__(self, experiment: Experiment, folder: Path | None) -> None:
        self.experiment = experiment
        self.path = None
        if folder:
            # The key alone finds a log, so that renaming a task file loses nothing.
            existing = sorted(folder.glob(f"*_{experiment.key}.jsonl"))
            self.path = existing[0] if existing else folder / experiment.log_name
        self.attempts: dict[Slot, list[Call]] = {}
        self.header: dict[str, Any] | None = None
        self._lines = self._whole_bytes = 0
        self._ends_in_newline = True
        self._file: BinaryIO | None = None
        self._lock: FileLock | None = None
        if self._read_on():
            notice(f"{self.path}: dropped an unfinished last line.")

    def __iter__(self) -> Iterator[Call]:
        return (call for attempts in self.attempts.values() for call in attempts)

    def _read_on(self) -> bool:
        """Read the lines not yet read, and say whether a torn one follows them."""
        if not self.path or not self.path.exists():
            return False
        with self.path.open("rb") as file:
            file.seek(self._whole_bytes)
            for line in file:
                if not line.endswith(b"\n") and not _is_json(line):
                    return True
                self._lines += self._ends_in_newline
                if line.strip():
                    self._take(line)
                self._whole_bytes += len(line)
                self._ends_in_newline = line.endswith(b"\n")
        return False

    def _take(self, line: bytes) -> None:
        try:
            if self.header is None:
                self.header = self._checked_header(json.loads(line))
            else:
                self.index(_CALL.validate_json(line))
        except ValueError as error:
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            raise BsyncError(
                f"{self.path}, line {self._lines}, is damaged: {cause}. "
                "Restore the file, or move it away to record it again."
            ) from None

    def _checked_header(self, header: Any) -> dict[str, Any]:
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError("it is not the header of a call log")
        if header.get("version") not in VERSIONS:
            raise BsyncError(
                f"{self.path} has format version {header.get('version')}, "
                f"and this bsync reads up to version {VERSIONS[-1]}. Upgrade bsync."
            )
        if header.get("key") != self.experiment.key:
            raise ValueError("it is the header of another experiment")
        return header

    def index(self, call: Call) -> None:
        """Know of a call, without writing it."""
        attempts = self.attempts.setdefault(call.slot, [])
        if call.attempt != len(attempts):
            raise ValueError("the call is repeated, or its earlier attempt is gone")
        if call.status == "valid" and call.arm != "sight" and not self._has_answer(call):
            raise ValueError("a valid call lacks a whole answer")
        attempts.append(call)

    def _has_answer(self, call: Call) -> bool:
        experiment, kind = self.experiment, self.experiment.kind
        if experiment.questions and not 0 <= call.rep < len(experiment.questions):
            return False
        return kind.is_whole(getattr(call, kind.fields[0]), experiment.options(call.rep))

    @property
    def has_todays_wording(self) -> bool:
        return _wording((self.header or {}).get("templates", {})) <= _wording(TEMPLATES)

    def lock(self) -> None:
        """Become the only writer, and catch up with what the last one wrote."""
        if not self.path:
            return
        with writing_in(self.path.parent):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock = FileLock(f"{self.path}.lock", timeout=0)
                self._lock.acquire()
            except Timeout:
                raise BsyncError(
                    f"Another process is writing {self.path}. Wait for it to finish, or stop it."
                ) from None
        self._read_on()
        if not self.has_todays_wording:
            raise BsyncError(
                f"{self.path} was recorded with other prompt templates, so it cannot be extended. "
                "Move it away, or restore the templates."
            )

    def append(self, call: Call, provider_fields: dict[str, Any]) -> None:
        self.index(call)
        if not self.path:
            return
        line = _CALL.dump_json(call, exclude_defaults=True) + b"\n"
        if not self._whole_bytes or self.header is None:
            self.header = {
                "format": FORMAT,
                "version": VERSIONS[-1],
                "key": self.experiment.key,
                "task_name": self.experiment.task.name,
                "settings": self.experiment.settings(),
                "stimulus_period": self.experiment.task.period,
                "provider_fields": provider_fields,
                "templates": TEMPLATES,
            }
            line = json.dumps(self.header).encode() + b"\n" + line
        with writing_in(self.path.parent):
            # After a failed write, the next one opens the file anew and cuts off the torn line.
            file, self._file = self._file, None
            if file is None:
                file = self.path.open("ab", buffering=0)
                file.truncate(self._whole_bytes)
                line = line if self._ends_in_newline else b"\n" + line
            written = 0
            while written < len(line):
                written += file.write(line[written:])
        self._file, self._whole_bytes = file, self._whole_bytes + written
        self._ends_in_newline = True

    def unlock(self) -> None:
        file, lock, self._file, self._lock = self._file, self._lock, None, None
        if lock:
            lock.release()
        if file and self.path:
            with writing_in(self.path.parent):  # A network drive may report a full disk only now.
                file.close()


def recorded_period(experiment: Experiment, folders: list[Path]) -> int:
    """The order of stimuli in the experiment's log, or else in one with the same opening rounds."""
    task, ours = experiment.task, experiment.settings()
    own = (path for folder in folders[:1] for path in folder.glob(f"*_{experiment.key}.jsonl"))
    every = (path for folder in folders for path in sorted(folder.glob("*.jsonl")))
    for path in chain(own, every) if task.stimuli[1:] else ():
        # Not every such file is a log, and a damaged log is reported when it is opened.
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            header = json.loads(file.readline())
            theirs = header["settings"]
            theirs["request"] = RequestSettings(**theirs["request"]).model_dump()
            if all(theirs[name] == ours[name] for name in OPENING_SETTINGS):
                return header.get("stimulus_period", len(task.personas))
    return task.period


def _wording(templates: dict[str, str]) -> set[tuple[str, str]]:
    """What reaches a model. The names of the blanks do not, and differ between versions."""
    return {(name, re.sub(r"\{\w+\}", "{}", text)) for name, text in templates.items()}


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
