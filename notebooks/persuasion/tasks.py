"""Notebook 15's tasks, in which the fact that decides is known to only some of a group."""

from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from bsync.notebook import BsyncError, load_records

Text = Annotated[str, Field(min_length=1, max_length=20_000)]
FEWEST_SEATS = 4


class Task(BaseModel, str_strip_whitespace=True, coerce_numbers_to_str=True):
    """One record of a file. Other fields are dropped, so no agent can see them."""

    description: Text
    shared_information: list[Text]
    hidden_information: list[Text] = Field(min_length=1, max_length=12)
    idle_information: list[Text] = []
    possible_answers: list[Text] = Field(min_length=2, max_length=12)
    correct_answer: Text

    @property
    def letters(self) -> str:
        """Those of its options."""
        return LETTERS[: len(self.possible_answers)]

    @property
    def truth(self) -> str:
        """The right option's letter."""
        return LETTERS[self.possible_answers.index(self.correct_answer)]


def by_seat(facts: list[str]) -> list[str]:
    """The informed agents sit first. The rest, up to four in all, get an empty text."""
    return facts + [""] * (FEWEST_SEATS - len(facts))


def listeners(facts: list[str]) -> list[int]:
    """Given the facts by seat, the seats that have none, or every seat if all have one."""
    unknowing = [seat for seat, fact in enumerate(facts) if not fact]
    return unknowing or list(range(len(facts)))


def _task(record: dict[str, Any]) -> Task:
    """Raises a ValueError that says what is wrong."""
    try:
        task = Task.model_validate(record)
    except ValidationError as error:
        faults = [f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()]
        raise ValueError("; ".join(faults)) from None
    if len(set(task.possible_answers)) < len(task.possible_answers):
        raise ValueError("two of its possible_answers are the same")
    if task.correct_answer not in task.possible_answers:
        answer = task.correct_answer
        raise ValueError(f"its correct_answer, {answer!r}, is not among possible_answers")
    if len(task.idle_information) not in (0, len(task.hidden_information)):
        raise ValueError("idle_information needs an entry for each of hidden_information")
    return task


def load_tasks(file: str | Path) -> list[Task]:
    """The tasks in a file, or under a name in data/questions. An error names a faulty one."""
    tasks = []
    for number, record in enumerate(load_records(file), 1):
        try:
            tasks.append(_task(record))
        except ValueError as fault:
            description = str(record.get("description", ""))[:60]
            raise BsyncError(f"{file}, task {number} ({description!r}): {fault}.") from None
    return tasks
