"""Users' functions as the models of a run, and the names under which their calls are logged."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from bsync.calls.backends.function import PREFIX, FunctionModel, Named, label_of, unwrapped
from bsync.calls.backends.model import Model
from bsync.calls.journal import headers
from bsync.calls.lines import Header
from bsync.errors import BsyncError, notice
from bsync.experiment.settings import ModelSettings, Study

MOST_NAMES_TOLD = 5


def _function_logs(folder: Path | None) -> Iterator[tuple[str, Path, Header]]:
    """Each log of one function, with that function's name, the latest first."""
    paths = folder.glob("function-*.jsonl") if folder else []
    for path, header in headers(sorted(paths, key=lambda path: -path.stat().st_mtime)):
        name = header["design"]["model"] if "design" in header else header["model"]
        if isinstance(name, str):
            yield header.get("functions", [name])[0], path, header


def tell_of_earlier_calls(model: FunctionModel, folder: Path | None) -> None:
    """Say which of the folder's logs the function could take up, or will by mistake."""
    if model.is_bare:
        _offer_earlier_calls(model, folder)
    else:
        _tell_of_another_author(model, folder)


def _offer_earlier_calls(model: FunctionModel, folder: Path | None) -> None:
    # After the label comes its place among namesakes, if it has any, and then the run's mark.
    is_its_own = re.compile(rf"{PREFIX}{re.escape(model.label)}(-\d+)?[#@]").match
    offers: dict[str, str] = {}
    for name, path, _ in _function_logs(folder):
        if is_its_own(name):
            written = datetime.fromtimestamp(path.stat().st_mtime)
            offers.setdefault(name, f"  {model.spelt(name)}, last written {written:%Y-%m-%d %H:%M}")
    if offers:
        opening = (
            f"{folder} holds earlier calls of {model.label}. They are not reused, since it may "
            "have changed. If it has not, take them up by passing this in its place:"
        )
        notice("\n".join([opening, *list(offers.values())[:MOST_NAMES_TOLD]]))


def _tell_of_another_author(model: FunctionModel, folder: Path | None) -> None:
    for name, path, header in _function_logs(folder):
        author = (header.get("provider_fields") or {}).get("function", model.label)
        if name == model.name and author != model.label:
            notice(
                f"Warning: {model.spelt(name)} reuses the calls that {author} made under that "
                f"name, in {path}. If it is another model, give it another name."
            )
            return


def name_is_taken(model: FunctionModel) -> BsyncError:
    """The error for a second function with that model's name."""
    return BsyncError(
        f"Two different functions are named '{model.plain_name.removeprefix(PREFIX)}', and would "
        "get each other's replies. Give each its own name in bsync.named."
    )


class AskedFunctions:
    """Adds to `models` each function that a conversation asks."""

    def __init__(
        self, folder: Path | None, study: Study, models: dict[str, Model], allows_bare: bool
    ) -> None:
        self.folder, self.study, self.models, self.allows_bare = folder, study, models, allows_bare
        self._by_label: dict[tuple[str, str | None], list[FunctionModel]] = {}
        # Each function is held, so that its id stays its own.
        self._seen: dict[tuple[int, str | None], tuple[object, str]] = {}

    def name(self, agent: Callable[..., Any]) -> str:
        """The name under which that function's calls are logged."""
        function = unwrapped(agent)
        given = agent.name if isinstance(agent, Named) else None
        if (id(function), given) not in self._seen:
            self._seen[id(function), given] = function, self._model(agent, given).name
        return self._seen[id(function), given][1]

    def take_over(self, earlier: "AskedFunctions") -> None:
        """Know the bare functions of an earlier run by the names that it gave them."""
        for (label, given), models in earlier._by_label.items():
            for model in models:
                if model.is_bare and model.name not in self.models:
                    self._by_label.setdefault((label, given), []).append(model)
                    self._add(model, self._table(label, given))

    def _table(self, label: str, given: str | None) -> ModelSettings:
        """By the name that it was given, or else by its own."""
        if given and f"{PREFIX}{given}" in self.study.models:
            return self.study.models[f"{PREFIX}{given}"]
        return self.study.settings_for(f"{PREFIX}{label}")

    def _add(self, model: FunctionModel, table: ModelSettings) -> None:
        self.models[model.name], self.study.models[model.name] = model, table

    def _model(self, agent: Callable[..., Any], given: str | None) -> FunctionModel:
        label = label_of(agent)
        namesakes = self._by_label.setdefault((label, given), [])
        for model in namesakes:
            if model.is_made_like(agent):
                return model
        if given is None and not self.allows_bare:
            raise BsyncError(
                f"A build makes its calls first, and its notebooks then read them from the logs, "
                f'so a function needs a name to be found by. Ask bsync.named({label}, "v1") in '
                "its place, and change the name whenever its replies should change."
            )
        table = self._table(label, given)
        at_once = table.concurrency if "concurrency" in table.model_fields_set else 1
        model = FunctionModel(agent, at_once, table.request)
        if model.name in self.models:
            raise name_is_taken(model)
        if not namesakes:
            tell_of_earlier_calls(model, self.folder)
        namesakes.append(model)
        self._add(model, table)
        return model
