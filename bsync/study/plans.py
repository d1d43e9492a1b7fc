"""What a notebook does with a plan: quote it, collect it, and look at its calls."""

from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bsync.analysis.observed import Observed
from bsync.calls import embeddings
from bsync.calls.collector import Entry
from bsync.calls.functions import AskedFunctions
from bsync.calls.quotes import Quote
from bsync.calls.results import recording_of, rows_of
from bsync.calls.table import table_of_calls
from bsync.errors import BsyncError
from bsync.experiment.conversations import Conversations
from bsync.experiment.design import Run
from bsync.study.collecting import RUNS, budget_for, entries_of, fulfil, open_collector
from bsync.study.parameters import checked
from bsync.study.root import PACKAGE, find_root

Plan = Mapping[Any, Entry]

_functions_last_asked: WeakKeyDictionary[Conversations, AskedFunctions] = WeakKeyDictionary()
"""A bare function has a new name in each `collect`, by which `calls_of` must find its calls."""


def quote(plan: Plan) -> Quote:
    """What the calls that a plan lacks would cost. It makes none.

    The quote has `.calls`, the `.likely` cost and the `.most` that they can cost.
    """
    return open_collector(may_write=False).quote(entries_of(plan))


def collect(
    plan: Plan, max_new_calls: int = 0, divergence: str = "jsd", *, max_cost: float | None = None
) -> dict[Any, Any]:
    """Read a plan from the logs, recording what is missing if that is allowed.

    Args:
        plan: A dict of runs and conversations.
        max_new_calls: How many calls it may make.
        divergence: The distance by which a run's answers are compared, "jsd" or "tvd".
        max_cost: How much it may spend. Given alone, it allows paid calls up to that.

    Returns:
        Under the plan's names, an `Observed` for a run, and a frame of rows for conversations.
    """
    entries = entries_of(plan)
    budget = budget_for(**checked(max_new_calls=max_new_calls or 0, max_cost=max_cost))
    collector = open_collector()
    collector.name(plan)
    for entry in entries:
        if isinstance(entry, Conversations):
            _functions_last_asked[entry] = collector.player.functions
    fulfil(collector, entries, budget)
    results: dict[Any, Any] = {}
    for name, entry in plan.items():
        if isinstance(entry, Run):
            recording = recording_of(collector, entry)
            results[name] = Observed(recording, collector.is_measurable(entry), divergence)
        else:
            results[name] = rows_of(collector, entry)
    return results


def calls_of(plan: Plan) -> pd.DataFrame:
    """A row for each call that the logs hold for a plan, failed attempts too. It makes none.

    docs/conversations.md explains the columns. A plan that was stopped gives its calls so far.
    """
    collector = open_collector(may_write=False, only_lists=True)
    for entry in entries_of(plan):
        if isinstance(entry, Conversations) and entry in _functions_last_asked:
            collector.player.functions.take_over(_functions_last_asked[entry])
    return table_of_calls(collector, plan)


def embed(texts: Iterable[str]) -> np.ndarray:
    """A row of 384 numbers, of length 1, for each text. Two rows' dot product is their likeness.

    They are logged with the study's calls, so a rebuild needs neither the model nor torch.
    """
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise BsyncError(f"embed takes a list of texts, not {texts!r:.80}.")
    listed = list(texts)
    for place, text in enumerate(listed):
        if not isinstance(text, str) or not text.strip():
            raise BsyncError(
                f"Text {place} is {text!r:.80}, which has no words to embed. Leave out the replies "
                "that are not valid."
            )
    root = find_root()
    whole = [text.encode(errors="replace").decode() for text in listed]
    return embeddings.embed(whole, None if root.is_relative_to(PACKAGE) else root / RUNS)
