"""A user's own Python function, as a model."""

import asyncio
import inspect
import json
import re
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from bsync.calls.backends.chats import chat, under
from bsync.calls.backends.model import Model, Reply
from bsync.calls.requests import Request
from bsync.errors import BsyncError
from bsync.experiment.settings import RequestSettings

OPTIONS = ("temperature", "seed", "categories", "max_tokens", "schema")
USUAL_CAP = RequestSettings().max_tokens
PREFIX = "function:"
MARK = "#"
"""What follows it in a function's name picks its log, and changes no seed."""


@dataclass(frozen=True)
class Named:
    """A function, with the name under which its calls are reused."""

    function: Callable[..., Any]
    name: str

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)


def named(function: Callable[..., Any], name: str) -> Named:
    """A function as a model that is known by `name` alone, so that its logged calls are reused.

    Change the name whenever its replies should change. A bare function is always called afresh.
    """
    if not callable(function):
        raise BsyncError(f"named takes the function itself, not {function!r:.80}.")
    if not (isinstance(name, str) and name.isprintable() and name.partition(MARK)[0].strip()):
        raise BsyncError(f'A function\'s name is a line of text, such as "v1", not {name!r:.80}.')
    return Named(unwrapped(function), name.strip())


def unwrapped(agent: Callable[..., Any]) -> Callable[..., Any]:
    """The function itself, whether or not it is named."""
    return agent.function if isinstance(agent, Named) else agent


def label_of(agent: Callable[..., Any]) -> str:
    """What the function is called in its own code."""
    function = unwrapped(agent)
    return re.sub(r"[<>]", "", getattr(function, "__name__", type(function).__name__))


def without_mark(model: str) -> str:
    """A model's name, without what tells one run of a function from another."""
    return model.partition(MARK)[0] if model.startswith(PREFIX) else model


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the life of the process, since an async client stays tied to its first loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _made_of(function: Any) -> object:
    if isinstance(function, partial):
        return _made_of(function.func), function.args, function.keywords
    if not inspect.isfunction(function):
        return function
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, id(function.__globals__), held, defaults


def _as_text(answer: Any) -> str:
    """What a function returned, as a served model would have written it."""
    if isinstance(answer, str):
        return answer
    if isinstance(answer, BaseModel):
        return answer.model_dump_json(by_alias=True)  # Its schema has the aliases.
    if isinstance(answer, dict | list | tuple | np.ndarray):
        return json.dumps(answer, default=lambda value: np.asarray(value).tolist())
    raise BsyncError(
        f"The function returned {type(answer).__name__}. It must return the reply's text, a dict "
        "keyed by category, a list in the categories' order, or a dict, list or pydantic object "
        "that fits the schema."
    )


class FunctionModel(Model):
    """Calls `function(messages)`, with those of OPTIONS that it takes as keywords.

    Nothing shows whether a function has changed, since it may read a file or call a server. So a
    bare one gets a mark that no earlier log has.
    """

    def __init__(
        self, agent: Callable[..., Any], concurrency: int, settings: RequestSettings | None = None
    ) -> None:
        self.function, self.capacity = unwrapped(agent), concurrency
        self.label, self.settings = label_of(agent), settings or RequestSettings()
        self.is_bare = not isinstance(agent, Named)
        if isinstance(agent, Named):
            self.name = PREFIX + agent.name
        else:
            self.name = f"{PREFIX}{self.label}{MARK}{secrets.token_hex(4)}"
        parameters = inspect.signature(self.function).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        taken = [name for name in OPTIONS if takes_any or name in parameters]
        self.options = [name for name in taken if getattr(self.settings, name, None) != "omit"]
        self.loop = _event_loop()
        self.pool = ThreadPoolExecutor(concurrency)

    @property
    def plain_name(self) -> str:
        """Its name without the mark."""
        return without_mark(self.name)

    def number(self, place: int) -> None:
        """Tell a bare function from others with its label, in one group."""
        self.name = f"{PREFIX}{self.label}-{place}{MARK}{self.name.rpartition(MARK)[2]}"

    def spelt(self, name: str) -> str:
        """What a user writes, to have this function known by that name."""
        quoted = json.dumps(name.removeprefix(PREFIX), ensure_ascii=False)
        return f"bsync.named({self.label}, {quoted})"

    def is_made_like(self, agent: Callable[..., Any]) -> bool:
        """Whether it has this one's code and values, as a lambda that is made anew has."""
        with suppress(ValueError):  # Arrays that are not the same object.
            return _made_of(self.function) == _made_of(unwrapped(agent))
        return False

    def _options_for(self, request: Request) -> dict[str, Any]:
        sent = under(self.settings, request)
        options = {name: getattr(sent, name) for name in self.options}
        schema = options.pop("schema", None)
        if schema:
            options["schema"] = json.loads(schema)
        if request.max_tokens is None and self.settings.max_tokens == USUAL_CAP:
            options.pop("max_tokens", None)  # Nobody set a cap, so its own default holds.
        return options

    def _call(self, request: Request) -> Reply:
        function = request.function or self.function
        answer = function(chat(under(self.settings, request)), **self._options_for(request))
        if inspect.iscoroutine(answer):
            answer = asyncio.run_coroutine_threadsafe(answer, self.loop).result()
        text = _as_text(answer)
        return Reply(text.encode(errors="replace").decode(), served=self.plain_name)

    def submit(self, request: Request) -> "Future[Reply]":
        return self.pool.submit(self._call, request)

    def provider_fields(self) -> dict[str, Any]:
        return {"function": self.label}

    def halt(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self.halt()
        self.pool = ThreadPoolExecutor(self.capacity)  # It may join another team.
