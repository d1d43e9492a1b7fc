"""Finds and reads the files that describe an experiment: tasks, questions and messages."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import ValidationInfo, field_validator

from bsync.errors import BsyncError, notice, suggestion
from bsync.experiment.messages import LIKE_A_BLANK, Message
from bsync.experiment.tasks import Question, Stimulus, Task
from bsync.reading.jsonfiles import records_in
from bsync.reading.pictures import IMAGE_FORMATS
from bsync.reading.questionfiles import MAX_BYTES, read_questions, warn_of_unseen_text
from bsync.reading.textfiles import as_typed, read_text
from bsync.reading.tomlfiles import read_toml
from bsync.study.root import find_file, find_root, shipped_compendium

MAX_MESSAGE_BYTES = 1_000_000
MAX_MESSAGE_CHARACTERS = 10_000


def _beside_task(path: object, info: ValidationInfo) -> Path:
    folder = info.context["path"].parent if info.context else Path()
    return folder / str(path).strip().replace("\\", "/")


def _questions_of_task(path: Path) -> tuple[Question, ...]:
    """A task's prompts are ours, so no other field of the file can reach the model."""
    questions = read_questions(path)
    warn_of_unseen_text(path, questions)
    return questions


class _StimulusInFile(Stimulus):
    @field_validator("image")
    @classmethod
    def _readable(cls, image: Path, info: ValidationInfo) -> Path:
        path = _beside_task(image, info).resolve()
        try:
            with Image.open(path, formats=IMAGE_FORMATS) as picture:
                picture.load()
        except (OSError, Image.DecompressionBombError):
            raise ValueError(
                f"'{image}' is not a readable {'/'.join(IMAGE_FORMATS)} file "
                "(paths are relative to the task file)"
            ) from None
        return path


class _TaskInFile(Task):
    stimuli: tuple[_StimulusInFile, ...] = ()

    @field_validator("questions", mode="before")
    @classmethod
    def _from_their_file(cls, file: Any, info: ValidationInfo) -> Any:
        if not isinstance(file, str):
            raise ValueError('name a file, as in questions = "questions.jsonl"')
        return _questions_of_task(_beside_task(file, info))


def _located(given: str | Path, what: str, *patterns: str) -> Path:
    """A file, from here or from the study's root, or else a name among the study's data.

    Of two files with one name, the study's own beats a shipped one, and a later pattern wins.
    """
    path = find_file(Path(given).expanduser())
    if path.is_file() or len(path.parts) != 1:
        return path
    named: dict[str, Path] = {}
    for root in (shipped_compendium(), find_root()):
        for pattern in patterns:
            named |= {file.stem: file for file in root.glob(f"data/{pattern}")}
    if path.name not in named and not path.suffix:
        raise BsyncError(f"There is no {what} '{given}'. {suggestion(path.name, sorted(named))}")
    return named.get(path.name, path)


def load_records(file: str | Path) -> list[dict[str, Any]]:
    """The records of a JSON list or of JSON Lines, with their fields as they were written.

    `file` is a path, or a name in data/questions. It may have up to 50 MB. A fault raises a
    BsyncError that names its line.
    """
    path = _located(file, "file of records", "questions/*.jsonl", "questions/*.json")
    records = []
    for line, record in records_in(str(path), as_typed(read_text(path, MAX_BYTES))):
        if not isinstance(record, dict):
            raise BsyncError(f"{path}, line {line}: each record must be an object, in braces.")
        records.append(record)
    if not records:
        raise BsyncError(f"{path} holds no records.")
    return records


def load_task(task: str | Path) -> Task:
    """The task in a TOML file, or the one with that name in data/tasks."""
    path = _located(task, "task", "tasks/*.toml")
    loaded = read_toml(_TaskInFile, path)
    named_itself = "name" in loaded.model_fields_set
    return loaded if named_itself else loaded.model_copy(update={"name": path.stem})


def _file_of_questions(questions: str | Path) -> Path:
    return _located(questions, "file of questions", "questions/*.jsonl")


def list_questions(questions: str | Path) -> list[Question]:
    """The questions in a file, or under a name in data/questions, for prompts of one's own."""
    return list(read_questions(_file_of_questions(questions)))


def load_questions(questions: str | Path, task: Task | None = None) -> Task:
    """A task of those questions. It keeps the personas of `task`, if one is given."""
    path = _file_of_questions(questions)
    changes: dict[str, Any] = {"name": path.stem, "questions": _questions_of_task(path)}
    if task is None:
        return Task(**changes)
    if task.categories:
        notice(f"Of the task '{task.name}', only the personas are used with questions.")
        return Task(personas=task.personas, **changes)
    return task.model_copy(update=changes)


def _warned(message: str) -> str:
    # Braces after a command, as in \boxed{A}, are LaTeX.
    for blank in dict.fromkeys(re.findall(r"(?<!\w)\{ *[^\W\d]\w+ *\}", message)):
        if not LIKE_A_BLANK.fullmatch(blank):
            notice(
                f"Warning: {blank} is no blank of a message, so it is sent as it is. To show "
                "agents more than the answers, write the experiment as in docs/conversations.md."
            )
    return message


def load_message(message: str | Path | None) -> str | None:
    """The text of a message, which may be given as it is. Nothing means the usual one."""
    if not message:
        return None
    if isinstance(message, str) and LIKE_A_BLANK.search(message):
        return _warned(message)
    path = _located(message, "message", "messages/*.txt")
    text = unicodedata.normalize("NFC", as_typed(read_text(path, MAX_MESSAGE_BYTES)))
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise BsyncError(
            f"{path} is longer than the limit of {MAX_MESSAGE_CHARACTERS:,} characters."
        )
    try:
        Message.typed(text)
    except BsyncError as error:
        raise BsyncError(f"{path}: {error}") from None
    return _warned(text)
