"""An experiment as a function that yields requests and returns rows. See docs/conversations.md."""

import hashlib
import inspect
import linecache
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from numbers import Integral, Real
from pathlib import PurePath
from traceback import walk_tb
from typing import Any

import numpy as np

from bsync.errors import BsyncError, UnreadableLog
from bsync.experiment.answers import Answer, Call
from bsync.experiment.asks import Ask, is_list_of, require
from bsync.experiment.design import Run
from bsync.experiment.draws import as_json, digest
from bsync.experiment.tasks import Question

MOST_ITEMS = 1_000_000

Identity = tuple[str, int]
"""An item's digest, and which copy of it this is."""


@dataclass(frozen=True, eq=False)
class Conversations:
    """An entry of a plan: a function, and the items that it is run on."""

    function: Callable[[Any], Any]
    items: tuple[Any, ...]
    identities: tuple[Identity, ...]
    seed: int
    allow_unusable: float
    run: Run | None = None
    """The run of the source's protocol that these are, if they are one."""
    keep: Callable[[Ask, Sequence[Call]], Any] | None = None
    """Gives what is to be kept of each request, once it is settled."""

    def label(self, place: int) -> Any:
        """What stands for an item in a table: itself if all are plain, and otherwise its place."""
        return self.items[place] if self.has_plain_items else place

    @property
    def title(self) -> str:
        """What to call the entry, where the plan gives it no name."""
        return f"the task '{self.run.experiment.task.name}'" if self.run else _title(self.function)

    @cached_property
    def has_plain_items(self) -> bool:
        """Whether every item is a text or a number."""
        return all(isinstance(item, str | int | float | np.generic | None) for item in self.items)


def _title(function: Callable[..., Any]) -> str:
    if not isinstance(function, partial):
        return getattr(function, "__name__", "a conversation")
    arguments = []  # They tell one condition from another.
    for argument in function.args:
        arguments.append(_title(argument) if callable(argument) else f"{argument!r:.60}")
    return f"{_title(function.func)}({', '.join(arguments)})"


def _plain(item: Any) -> Any:
    """What an item is known by. A question's right answer and other fields are no part of it."""
    if isinstance(item, Question):
        return [item.text, item.options]
    if isinstance(item, PurePath):
        return item.as_posix()
    if isinstance(item, np.generic | np.ndarray):
        return item.tolist()
    if isinstance(item, Mapping):
        return {str(key): _plain(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    rule = "An item is a question, a text, a number, a Path, or a list or dict of these"
    require(isinstance(item, str | int | float | None), rule, item)
    return item


def identities_of(items: Iterable[Any]) -> tuple[Identity, ...]:
    """What each item is known by, wherever it stands in the list."""
    copies: Counter[str] = Counter()
    identities = []
    for item in items:
        name = digest(_plain(item)).hex()
        copies[name] += 1
        identities.append((name, copies[name]))
    return tuple(identities)


def conversations(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    seed: int = 0,
    allow_unusable: float = 0.05,
) -> Conversations:
    """Make an entry of a plan.

    Args:
        function: Takes an item, yields requests, gets their replies, and returns rows.
        items: Questions, texts, numbers, or lists and dicts of these.
        seed: Another seed draws every reply anew.
        allow_unusable: The run stops once more than this share of a model's first attempts, and
            at least five, are unusable.
    """
    require(callable(function), "conversations takes the function itself", function)
    is_table = hasattr(items, "columns")  # Its items would be the names of its columns.
    fits = isinstance(items, Iterable) and not isinstance(items, str) and not is_table
    require(fits, "items is a list, such as load_questions(file)", items)
    require(isinstance(seed, Integral), "seed is a whole number", seed)
    fits = isinstance(allow_unusable, Real) and 0 <= allow_unusable <= 1
    require(fits, "allow_unusable is a share from 0 to 1", allow_unusable)
    items = tuple(islice(items, MOST_ITEMS + 1))
    require(len(items) <= MOST_ITEMS, f"There can be {MOST_ITEMS:,} items at most", items)
    return Conversations(function, items, identities_of(items), int(seed), float(allow_unusable))


class Dialogue:
    """One item's conversation as it runs. It has `rows` once it has returned."""

    __slots__ = ("_asked", "_generator", "_yielded_one", "entry", "place", "rows", "steps")

    def __init__(self, entry: Conversations, place: int) -> None:
        self.entry, self.place = entry, place
        self.rows: list[Mapping[str, Any]] | None = None
        self.steps = 0
        self._asked: dict[str, int] = {}
        self._generator: Generator[Any, Any, Any] | None = None
        self._yielded_one = False

    @property
    def item(self) -> Any:
        """What the function was given."""
        return self.entry.items[self.place]

    @property
    def identity(self) -> Identity:
        """What the item is known by."""
        return self.entry.identities[self.place]

    def key(self, request: str, draw: Any) -> str:
        """What a call is known by, given a digest of its request.

        Equal requests are told apart by their `draw`, or else by how many came before.
        """
        if draw is not None:
            return call_key(request, self.entry.seed, self.identity, draw)
        self._asked[request] = self._asked.get(request, 0) + 1
        return call_key(request, self.entry.seed, self.identity, None, self._asked[request])

    def advance(self, answers: list[Answer]) -> Sequence[Ask]:
        """Hand the last step's replies to the function, and return what it asks next."""
        self.steps += 1
        sent: Any = answers[0] if self._yielded_one else answers
        if self._generator is None:
            self._generator, sent = self._started(), None
        try:
            asked = self._generator.send(sent)
        except StopIteration as end:
            self._end(end.value)
            return ()
        self._yielded_one = isinstance(asked, Ask)
        asks = [asked] if self._yielded_one else asked
        fits = is_list_of(lambda request: isinstance(request, Ask), asks)
        require(fits, "It must yield a list of what `ask` returns", asks)
        return asks

    def _started(self) -> Generator[Any, Any, Any]:
        # The function may run again, and must then find the item as it was.
        started = self.entry.function(deepcopy(self.item))
        if not inspect.isgenerator(started):
            raise BsyncError("It never yields. Write `replies = yield [ask(…), …]` in a `def`.")
        return started

    def _end(self, returned: Any) -> None:
        rows = [returned] if isinstance(returned, Mapping) else returned
        fits = is_list_of(lambda row: isinstance(row, Mapping), rows)
        require(fits, "It must return its rows, as a list of dicts", rows)
        self.rows = list(map(dict, rows))
        self._asked.clear()
        self._generator = None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """An error in the block names the item, and shows the user's own line."""
        try:
            yield
        except UnreadableLog:
            raise
        except Exception as error:
            function = self.entry.function
            if self.entry.run:
                function = self.entry.run.protocol or function
            name = getattr(function, "__name__", "The function")
            item = self.item.text if isinstance(self.item, Question) else self.item
            cause = error if isinstance(error, BsyncError) else f"{type(error).__name__}: {error}"
            raise BsyncError(
                f"{name} failed on item {self.place}, {item!r:.200}. {cause}{self._line(error)}\n"
                "Every reply so far is kept, and a corrected function will reuse it."
            ) from error

    def _line(self, error: Exception) -> str:
        """The deepest in the user's code, and not in a library that it calls; or else its yield."""
        frames = []
        for frame, number in walk_tb(error.__traceback__):
            if not frame.f_globals.get("__name__", "").startswith("bsync."):
                frames.append((frame, number))
        paused = getattr(self._generator, "gi_frame", None)
        if paused and not frames:
            frames = [(paused, paused.f_lineno)]
        for frame, number in reversed(frames):
            if frame.f_globals is frames[0][0].f_globals:
                line = linecache.getline(frame.f_code.co_filename, number).strip()
                return f"\n  Line {number}, in {frame.f_code.co_name}: {line}"
        return ""


_known_json = lru_cache(maxsize=4096, typed=True)(as_json)


def call_key(request: str, seed: int, item: Identity, draw: Hashable, count: int = 1) -> str:
    """A call's key in a log, from a digest of its request and from where it is made.

    With no `draw`, `count` says how often the item has made that request.
    """
    name, copy = item
    which = count if draw is None else f"[{_known_json(draw)}]"
    # The JSON that `digest` would write. The encoder takes longer than all the rest.
    parts = f'["{request}", {_known_json(seed)}, ["{name}", {copy}], {which}]'
    return hashlib.sha256(parts.encode()).hexdigest()[:20]
