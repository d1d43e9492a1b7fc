"""A folder of logs: which one holds a call, and which others may lend it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bsync.calls.backends.function import FunctionModel
from bsync.calls.backends.model import Model
from bsync.calls.journal import headers
from bsync.calls.lines import Header, about_design
from bsync.calls.log import Lender, Log
from bsync.errors import notice
from bsync.experiment.design import Experiment, Run, slug
from bsync.experiment.draws import digest

SHARE_AN_OPENING = ("model", "task", "agents", "temperature", "open_text", "seed", "request")
"""Experiments that agree in these settings make the same calls before the first message."""


def path_of(folder: Path, stem: str, key: str) -> Path:
    """Where a log is, or will be. Its key alone finds it, so renaming a task loses nothing."""
    return min(folder.glob(f"*_{key}.jsonl"), default=folder / f"{stem}_{key}.jsonl")


def log_of_model(folder: Path | None, model: str, holds: str = "conversations") -> Log:
    """The log of a model's calls that belong to none of the source's experiments."""
    key = digest(holds, model).hex()[:12]
    stem = f"{slug(model.rpartition('/')[2])}_{holds}"
    return Log(folder and path_of(folder, stem, key), {"key": key})


class Logs:
    """The logs in `folder`, each opened when it is first needed. With none, they keep no file.

    `models` has the users' functions. `others` gives further folders, whose calls need not be
    made again. Unless it `may_write`, it only reads.
    """

    def __init__(
        self,
        folder: Path | None,
        models: Mapping[str, Model],
        others: Callable[[], Iterable[Path]] = tuple,
        may_write: bool = True,
    ) -> None:
        self.folder, self.models, self.may_write = folder, models, may_write
        self._others = others
        self._open: dict[str, Log] = {}
        self._lenders: dict[Log, list[Lender]] = {}
        self._planned: set[str] = set()

    def of(self, model: str, design: Experiment | None) -> Log:
        """The log of that experiment or, with none, of that model."""
        name = design.key if design else model
        if name not in self._open:
            self._open[name] = (
                self._of_design(design) if design else log_of_model(self.folder, model)
            )
        return self._open[name]

    def _of_design(self, design: Experiment) -> Log:
        about = {"key": design.key, **about_design(design)}
        # An experiment knows a function without its mark, so that its seeds stay the same.
        marked = []
        for model in map(self.models.get, design.group.models):
            if isinstance(model, FunctionModel) and model.name != model.plain_name:
                marked.append(model.name)
        if marked:
            about |= {"key": digest(design.key, marked).hex()[:12], "functions": marked}
        if not self.folder:
            return Log(None, about)
        path = path_of(self.folder, design.log_stem, about["key"])
        if not path.exists():
            _point_to_digits(design, self.folder)
        return Log(path, about)

    def unlock(self) -> None:
        """Let go of every log."""
        for log in self._open.values():
            log.unlock()

    @cached_property
    def _headers(self) -> list[tuple[Path, Header]]:
        """Of every log in reach, this folder's first."""
        if not self.folder:
            return []
        folders = {folder.resolve(): folder for folder in (self.folder, *self._others())}
        return list(headers(path for f in folders.values() for path in sorted(f.glob("*.jsonl"))))

    def lenders(self, log: Log) -> list[Lender]:
        """The logs of the same experiment elsewhere, and of its questions before an edit.

        What is planned beside it lends nothing, or a resumed run would differ from an unbroken one.
        """
        if log in self._lenders:
            return self._lenders[log]
        self._lenders[log] = []
        if not log.path or "family" not in log.about or "functions" in log.about:
            return []
        for path, header in self._headers:
            if header.get("family") != log.about["family"] or "functions" in header:
                continue
            is_wanted = header["key"] == log.key or header["key"] not in self._planned
            if is_wanted and path.resolve() != log.path.resolve():
                self._lenders[log].append(Lender(path, {"key": header["key"]}))
        return self._lenders[log]

    def plan(self, run: Run) -> Run:
        """Take note of a run, and give it the order of stimuli in which its logs began."""
        self._planned.update(design.key for design in run.designs)
        task = run.experiment.task
        period = self._recorded_period(run.experiment) if len(task.stimuli) > 1 else None
        if period is None or period == task.period:
            return run
        return replace(run, experiment=replace(run.experiment, task=task.with_period(period)))

    def _recorded_period(self, experiment: Experiment) -> int | None:
        """That of its own log, or else of one with the same opening rounds."""
        ours, found = experiment.settings(), []
        for _, header in self._headers:
            design = header.get("design")
            if design and all(design[name] == ours[name] for name in SHARE_AN_OPENING):
                if header["key"] == experiment.key:
                    return design["stimulus_period"]
                found.append(design["stimulus_period"])
        return found[0] if found else None


def _point_to_digits(design: Experiment, folder: Path) -> None:
    """The same experiment in the other format has another log, which would go unnoticed."""
    model = design.group.model(0)
    if design.reply_format(model) != "forced_json":
        return
    request = design.request(model).model_copy(update={"reply_format": "digits"})
    for log in folder.glob(f"*_{replace(design, requests={model: request}).key}.jsonl"):
        notice(
            f"{log} holds this experiment in digits, and this run asks for JSON. To use that log, "
            f'set reply_format = "digits" under [models."{model}"] in study.toml.'
        )
