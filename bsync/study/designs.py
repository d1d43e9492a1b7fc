"""From the names and files that a user gives to an experiment, or a sweep of them."""

from collections import namedtuple
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Self

from bsync.errors import BsyncError
from bsync.experiment.arms import FOUR_ARMS, QUESTION_ARMS
from bsync.experiment.design import Experiment, Run
from bsync.experiment.tasks import Question, Task
from bsync.reading import taskfiles
from bsync.reading.taskfiles import load_message, load_task
from bsync.study.root import read_study


def _with_files_read(settings: dict[str, Any], task: Task | None = None) -> dict[str, Any]:
    settings = dict(settings)
    named, questions = settings.pop("task", None), settings.pop("questions", None)
    if named:
        task = named if isinstance(named, Task) else load_task(named)
    if questions:
        task = taskfiles.load_questions(questions, task)
    if "message" in settings:
        settings["message"] = load_message(settings["message"])
    if "model" in settings and "requests" not in settings:
        model, study = settings["model"], read_study()
        names = model if isinstance(model, list | tuple) else [model]
        if any(map(callable, names)):
            raise BsyncError(
                "An experiment takes a model's name, and no function. Give the function to "
                "bsync.measure, or to `ask` in conversations: see docs/conversations.md."
            )
        settings["requests"] = {name: study.settings_for(str(name)).request for name in names}
    return {**settings, "task": task or load_task("stereotypes")}


class Design(Experiment):
    """An experiment whose variations may name files, as `experiment` does."""

    def but(self, **changes: Any) -> Self:
        return super().but(**_with_files_read(changes, self.task))

    def sweep(
        self, arms: Iterable[str] = (), reps: int | None = None, **options: Iterable[Any]
    ) -> dict[Any, Run]:
        """A plan with a run for each combination of the options' values."""
        for name, values in options.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise BsyncError(f"A sweep takes a list of values, as in {name}=[{values!r}, …].")
        arms = tuple(arms) or (QUESTION_ARMS if self.questions else FOUR_ARMS)
        variation = namedtuple("Variation", list(options))  # type: ignore[misc]
        plan = {}
        for values in product(*options.values()):
            varied = self.but(**dict(zip(options, values, strict=True)))
            plan[variation(*map(_label, values))] = varied.run(arms, reps)
        return plan


def _label(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return " + ".join(map(str, value))
    return "usual" if value is None or value == "" else value


def load_questions(questions: str | Path) -> list[Question]:
    """A file, or a name in data/questions, in the file's order."""
    return taskfiles.list_questions(questions)


def experiment(
    model: str | Sequence[str], task: str | Path | None = None, **settings: Any
) -> Design:
    """`task`, `questions` and `message` are files, or names in data/. See docs/interface.md."""
    settings = _with_files_read({"model": model, "task": task, **settings})
    return Design(**settings)
