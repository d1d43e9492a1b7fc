"""Keeps one model's name from standing for two models in a result."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from bsync.errors import BsyncError
from bsync.experiment.answers import Call
from bsync.experiment.settings import Study

IF_THE_SAME = "If the two are one model, list both in served_as, in its table in study.toml."


class AnotherModel(BsyncError):
    """One name has stood for two models."""


@cache
def _model_in(served: str, model: str) -> str:
    """A server's fingerprint and a router's host change from call to call, so they are left out.

    A local model's revision is kept.
    """
    kind, _, asked_for = model.partition(":")
    if kind in ("local", "function"):
        return served
    name = served.partition(" via ")[0]
    if name == asked_for or "@" not in name:
        return name
    return name.rpartition("@")[0]


def _identity(model: str, served: str, reply: str) -> str | None:
    """None for a server's error, which is logged under the name that was asked for."""
    if not reply and served == model.partition(":")[2]:
        return None
    return _model_in(served, model)


class ServedNames:
    """What each model has called itself, in the calls that a plan reads or makes."""

    def __init__(self, study: Study | None = None) -> None:
        study = study or Study()
        self._aliases = cache(lambda model: study.settings_for(model).served_as)
        self._known: dict[str, tuple[str, Path | None]] = {}

    def learn(self, model: str, calls: Iterable[Call], log: Path | None) -> None:
        """If the plan has read no call of that model, take its name from the log that will grow."""
        if model in self._known:
            return
        for call in calls:
            self.fits(model, call.served, call.reply, log)
            if model in self._known:
                return

    def fits(self, model: str, served: str, reply: str, log: Path | None) -> bool:
        """The first name that is seen is the one that the others must match."""
        name = _identity(model, served, reply)
        if name is None:
            return True
        first, _ = self._known.setdefault(model, (name, log))
        return first == name or {first, name} <= set(self._aliases(model))

    def check_logged(self, model: str, served: str, reply: str, log: Path | None) -> None:
        """Raise an error if a logged reply is not of the model that the others are."""
        if not self.fits(model, served, reply, log):
            first, first_log = self._known[model]
            raise AnotherModel(
                f"The recorded replies of {model} are from two models: '{first}', in {first_log}, "
                f"and '{_model_in(served, model)}', in {log}. A result would pool them. Move the "
                "logs that you do not want out of the study, and their calls will be made again. "
                f"{IF_THE_SAME}"
            )

    def stop(self, model: str, served: str) -> AnotherModel:
        """For a new reply that does not fit."""
        first, log = self._known[model]
        return AnotherModel(
            f"Stopped: {model} was '{first}' in {log or 'this run'}, and now answers as "
            f"'{_model_in(served, model)}'. No result will use the new replies. Bring the first "
            "model back or, to start anew with the second, move the first one's logs out of the "
            f"study. {IF_THE_SAME}"
        )
