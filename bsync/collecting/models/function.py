"""A user's own Python function, as a model."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dis import get_instructions
from functools import partial
from typing import Any

import numpy as np

from bsync.collecting.design import digest
from bsync.collecting.models.base import Model, Reply, Request
from bsync.errors import BsyncError

OPTIONS = ("temperature", "seed", "categories")


def _fingerprint(thing: Any, depth: int = 3) -> Any:
    """What tells one function from another: its code, and the plain values bound into it."""
    if isinstance(thing, str | int | float | bytes | None):
        return repr(thing)
    if isinstance(thing, tuple) and depth:
        return [_fingerprint(part, depth) for part in thing]
    if isinstance(thing, partial) and depth:
        bound = (thing.func, thing.args, tuple(sorted(thing.keywords.items())))
        return _fingerprint(bound, depth - 1)
    if inspect.iscode(thing):
        return [thing.co_code.hex(), thing.co_names, _fingerprint(thing.co_consts, 1)]
    if inspect.ismethod(thing):
        return _fingerprint(thing.__func__, depth)
    if inspect.isfunction(thing) and depth:
        cells = tuple(cell.cell_contents for cell in thing.__closure__ or ())
        # A counter that the function assigns to is state, and says nothing of what it is.
        assigned = {i.argval for i in get_instructions(thing) if i.opname == "STORE_DEREF"}
        names = thing.__code__.co_freevars
        fixed = tuple(c for name, c in zip(names, cells, strict=True) if name not in assigned)
        return _fingerprint((thing.__code__, thing.__defaults__, fixed), depth - 1)
    return type(thing).__name__


class FunctionModel(Model):
    """Calls `function(messages)`, with those of OPTIONS that it takes as keywords."""

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self.function, self.capacity = function, concurrency
        label = re.sub(r"[<>]", "", getattr(function, "__name__", type(function).__name__))
        self.name = f"function:{label}@{digest(_fingerprint(function)).hex()[:8]}"
        parameters = inspect.signature(function).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        self.options = [name for name in OPTIONS if takes_any or name in parameters]
        self.pool = ThreadPoolExecutor(concurrency)

    def _call(self, request: Request) -> Reply:
        options = {name: getattr(request, name) for name in self.options}
        answer = self.function(request.chat(), **options)
        if inspect.iscoroutine(answer):
            answer = asyncio.run(answer)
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

    close = halt
