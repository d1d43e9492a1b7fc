"""Reads what earlier releases stored, as today's format. Nothing else knows the old ones.

Versions 1 and 2 held an experiment's calls by arm, repetition, round and agent, with no prompts.
Version 3 held conversations, much as today. Each old line becomes one new line.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bsync.calls import lines
from bsync.calls.backends.function import without_mark
from bsync.calls.lines import (
    CHECK,
    VERSION,
    WITH_PICTURE,
    WITHOUT_PICTURE,
    Asked,
    Header,
    LineWriter,
)
from bsync.calls.requests import is_free, request_digest
from bsync.errors import BsyncError
from bsync.experiment.arms import ARMS
from bsync.experiment.asks import NOTHING_SHOWN, Ask, Shown
from bsync.experiment.conversations import call_key, identities_of
from bsync.experiment.design import FROZEN_DEFAULTS, Experiment, Slot
from bsync.experiment.kinds import CHOICE, DISTRIBUTION, SENTENCE
from bsync.experiment.messages import TEMPLATES
from bsync.experiment.pictures import Picture
from bsync.experiment.settings import RequestSettings
from bsync.experiment.tasks import Persona, Question, Stimulus, Task
from bsync.experiment.trials import Trial

LINES_OF_A_MESSAGE = {
    DISTRIBUTION: ("own", "neighbor"),
    SENTENCE: ("own_sentence", "neighbor_sentences"),
    CHOICE: ("own_vote", "neighbor_votes"),
}
TESTS_OF_A_SERVER = ("check", "sight")


class Upgrade(Protocol):
    """Reads the calls under one old header."""

    about: Header
    """What today's header says, as far as it is known before the first call."""

    def lines(self, old: bytes) -> list[bytes]:
        """Today's line for an old one. Before the first comes today's header."""


def upgrade_for(header: Header) -> Upgrade | None:
    """What reads the lines under that header, or None if they are in today's format.

    ValueError means that the header is damaged.
    """
    version = header.get("version")
    if version == VERSION:
        return None
    if version not in (1, 2, 3):
        raise BsyncError(
            f"it has format version {version}, and this bsync reads up to version {VERSION}. "
            "Upgrade bsync."
        )
    try:
        return FromConversations(header) if version == 3 else FromArms(header)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"its header is not whole ({error})") from None


class FromConversations:
    """Version 3. Its header had the instruction that was added to a request for a vote."""

    def __init__(self, header: Header) -> None:
        self.about = {**header, "version": VERSION}
        self._letter = self.about.pop("letter")
        self._has_begun = self._has_stored_the_letter = False

    def lines(self, old: bytes) -> list[bytes]:
        """See `Upgrade.lines`."""
        call = json.loads(old)
        if not isinstance(call, dict):
            raise ValueError("it is not a call")
        if "options" in call:
            call["form"] = "letter"
            if not is_free(self.about["model"]):
                self._add_the_letter(call)
        opening = [] if self._has_begun else [json.dumps(self.about).encode()]
        self._has_begun = True
        return [*opening, lines.compact(call)]

    def _add_the_letter(self, call: dict[str, Any]) -> None:
        call["added"] = lines.name_of(self._letter)
        if not self._has_stored_the_letter:
            call.setdefault("texts", {})[call["added"]] = self._letter
            self._has_stored_the_letter = True


class FromArms:
    """Versions 1 and 2. Each prompt is built again, from the header and the call's message."""

    def __init__(self, header: Header) -> None:
        if not _wording(header["templates"]) <= _wording(TEMPLATES):
            raise BsyncError(
                "it was recorded with other prompt templates. Move it away, or restore them."
            )
        self.experiment, self._old_header = _experiment_in(header), header
        self.about = {"key": header["key"], **lines.about_design(self.experiment)}
        if "functions" in header:
            self.about["functions"] = header["functions"]
        elif self.experiment.key != header["key"]:
            raise ValueError("its settings do not give its key")
        self._writer = LineWriter(self.about)
        self._header: Header | None = None
        self._questions = identities_of(self.experiment.questions)
        self._settings = self.experiment.unusual_settings
        self._trials: dict[int, Trial] = {}
        self._unread = 0

    def lines(self, old: bytes) -> list[bytes]:
        """See `Upgrade.lines`."""
        try:
            return self._lines(json.loads(old))
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"it is not a whole call ({error})") from None

    def _lines(self, call: dict[str, Any]) -> list[bytes]:
        model = self.experiment.group.model(call["agent"])
        provider_fields = self._old_header["provider_fields"]
        if len(self.experiment.group.models) > 1:
            provider_fields = provider_fields.get(model, {})
        outcome = call | {"model": model, "settings": self._settings[model]}
        outcome["provider_fields"] = provider_fields
        if call["arm"] in TESTS_OF_A_SERVER:
            key, attempt, asked = self._test_of_the_server(call, model)
        else:
            key, attempt, asked = self._request(call, model)
        new = []
        if self._header is None:
            self._header = self._writer.header(outcome)
            new.append(json.dumps(self._header).encode())
        new.append(self._writer.line(self._header, key, attempt, asked, outcome))
        self._writer.stored.update(json.loads(new[-1]).get("texts", ()))
        return new

    def _request(self, call: dict[str, Any], model: str) -> tuple[str, int, Asked]:
        slot = Slot(call["arm"], call["rep"], call["round"], call["agent"])
        if slot.arm not in ARMS:
            raise ValueError(f"there is no arm '{slot.arm}'")
        if slot.rep not in self._trials:
            self._trials[slot.rep] = Trial(self.experiment, slot.arm, slot.rep, slot.round)
        ask = self._trials[slot.rep].ask_at(slot, _message_in(call))
        assert ask.reply_format
        settings = self._settings[model]
        request = request_digest(ask, without_mark(model), settings, ask.reply_format, ask.pictures)
        item = self._questions[slot.rep] if self._questions else identities_of([slot.rep])[0]
        key = call_key(request, self.experiment.seed, item, ask.draw)
        return key, call["attempt"], Asked(ask, ask.reply_format, ask.pictures)

    def _test_of_the_server(self, call: dict[str, Any], model: str) -> tuple[str, int, Asked]:
        """No result reads it, and its line never told its whole prompt."""
        self._unread += 1
        tags = {name: call[name] for name in ("arm", "rep", "round", "agent", "attempt")}
        ask = Ask(model, turns=(), tags=tags, shown=_message_in(call))
        purpose = ""
        if call["arm"] == "sight":
            purpose = WITH_PICTURE if call["round"] == 1 else WITHOUT_PICTURE
        return f"{CHECK}{purpose}old-{self._unread}", 0, Asked(ask, "text")


def _wording(templates: dict[str, str]) -> set[tuple[str, str]]:
    """What reaches a model. The names of the blanks do not, and differ between versions."""
    return {(name, re.sub(r"\{\w+\}", "{}", text)) for name, text in templates.items()}


def _message_in(call: dict[str, Any]) -> Shown:
    for kind, (own, peers) in LINES_OF_A_MESSAGE.items():
        if call.get(own):
            return Shown(kind, call[own], call.get(peers), call.get("w"), call.get("aside"))
    return NOTHING_SHOWN


def _task_in(header: Header) -> Task:
    content, personas, stimuli, questions = header["settings"]["task"], [], [], []
    for name, prompt, temperature in content["personas"]:
        personas.append(Persona(name=name, prompt=prompt, temperature=temperature))
    for name, text, digest in content["stimuli"]:
        stimuli.append(Stimulus.model_construct(name=name, text=text, image=None))
        # The log named its pictures, and did not hold them.
        vars(stimuli[-1])["picture"] = Picture(digest, b"") if digest else None
    for text, options, answer in content.get("questions", ()):
        questions.append(Question(text, tuple(options), answer))
    task = Task.model_construct(
        name=header["task_name"],
        instruction=content["instruction"],
        categories=tuple(content["categories"]),
        personas=tuple(personas),
        stimuli=tuple(stimuli),
        questions=tuple(questions),
    )
    return task.with_period(header.get("stimulus_period", len(personas)))


def _experiment_in(header: Header) -> Experiment:
    settings = header["settings"]
    models, tables = settings["model"], settings["request"]
    if isinstance(models, str):
        models, tables = [models], [tables]
    requests = {}
    for model, table in zip(models, tables, strict=True):
        # A local model wrote digits, unless the header says otherwise.
        requests[model] = RequestSettings(**{"reply_format": "digits", **table})
    design = {name: settings[name] for name in FROZEN_DEFAULTS if name in settings}
    return Experiment(tuple(models), _task_in(header), requests=requests, **design)


def embedding_stores(folder: Path) -> list[Path]:
    """The files of embeddings that stood beside logs of open text."""
    return [path for path in sorted(folder.glob("*.npy")) if path.with_suffix(".jsonl").exists()]


def embeddings_in(store: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each vector in such a file, with its sentence's key."""
    try:
        for record in np.load(store):
            yield record["digest"].decode(), record["vector"]
    except (OSError, ValueError, IndexError, EOFError):
        raise BsyncError(f"{store} is damaged. Restore it, or move it away.") from None
