"""A user's own Python function, as a model."""

import asyncio
import inspect
import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from bsync.calls.backends.base import Model, Reply, chat
from bsync.calls.backends.fingerprint import fingerprint
from bsync.errors import BsyncError
from bsync.experiment.draws import digest
from bsync.experiment.prompts import Request

OPTIONS = ("temperature", "seed", "categories", "max_tokens")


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
    return function.__code__, held, function.__defaults__, function.__kwdefaults__


class FunctionModel(Model):
    """Calls `function(messages)`, with those of OPTIONS that it takes as keywords."""

    def __init__(
        self, function: Callable[..., Any], concurrency: int, strict: bool = False
    ) -> None:
        self.function, self.capacity = function, concurrency
        label = re.sub(r"[<>]", "", getattr(function, "__name__", type(function).__name__))
        self.name = f"function:{label}@{digest(fingerprint(function, strict=strict)).hex()[:8]}"
        parameters = inspect.signature(function).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        self.options = [name for name in OPTIONS if takes_any or name in parameters]
        self.loop = _event_loop()
        self.pool = ThreadPoolExecutor(concurrency)

    def is_same_as(self, other: Model) -> bool:
        """A lambda that each conversation makes anew is still one model."""
        with suppress(ValueError):  # Arrays that are not the same object.
            return _made_of(self.function) == _made_of(getattr(other, "function", None))
        return False

    def _call(self, request: Request) -> Reply:
        options = {name: getattr(request, name) for name in self.options}
        options = {name: value for name, value in options.items() if value is not None}
        answer = self.function(chat(request), **options)
        if inspect.iscoroutine(answer):
            answer = asyncio.run_coroutine_threadsafe(answer, self.loop).result()
        if not isinstance(answer, str | dict | list | tuple | np.ndarray):
            raise BsyncError(
                f"The function returned {type(answer).__name__}. It must return the reply's text, "
                "a dict keyed by category, or a list in the categories' order."
            )
        if not isinstance(answer, str):
            answer = json.dumps(answer, default=lambda value: np.asarray(value).tolist())
        return Reply(answer.encode(errors="replace").decode(), served=self.name)

    def submit(self, request: Request) -> "Future[Reply]":
        return self.pool.submit(self._call, request)

    def halt(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self.halt()
        self.pool = ThreadPoolExecutor(self.capacity)  # It may join another team.
