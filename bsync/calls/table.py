"""A plan's calls as a table, with a row for each."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bsync.calls.backends.chats import chat
from bsync.calls.backends.function import FunctionModel
from bsync.calls.budget import price
from bsync.calls.collector import Collector, Entry
from bsync.calls.jobs import Job, text_of
from bsync.calls.lines import CHECK
from bsync.calls.log import Log
from bsync.calls.requests import is_free
from bsync.errors import BsyncError
from bsync.experiment.answers import Call
from bsync.experiment.asks import COLUMNS_OF_CALLS
from bsync.experiment.conversations import Conversations

Row = dict[str, Any]
PLACE_OF_TAGS = COLUMNS_OF_CALLS.index("attempt")


def table_of_calls(collector: Collector, plan: Mapping[Any, Entry]) -> pd.DataFrame:
    """The calls that the logs hold for the plan. The collector must keep its jobs."""
    for job in collector.lacking(plan.values()):
        _refuse_a_lost_function(collector, job)
    rows: list[Row] = []
    first_rows: dict[tuple[object, str, int], Row] = {}
    logs: dict[Log, Any] = {}
    for name, entry in plan.items():
        played = collector.conversations(entry)
        for job in _jobs(collector, played):
            labels = {
                "entry": name,
                "item": played.label(job.dialogue.place),
                **(job.ask.tags or {}),
            }
            for attempt, row in enumerate(_rows(collector, job)):
                call = job.log, job.key, attempt
                if job.log and call in first_rows:  # It was made, and paid for, once.
                    first_rows[call]["also_for"] += (labels,)
                else:
                    rows.append(row | labels)
                    first_rows[call] = rows[-1]
            if job.log:
                logs.setdefault(job.log, name)
    for log, name in logs.items():
        rows += _tests_of_the_server(collector, log, name)
    tags = dict.fromkeys(name for row in rows for name in row if name not in COLUMNS_OF_CALLS)
    columns = [*COLUMNS_OF_CALLS[:PLACE_OF_TAGS], *tags, *COLUMNS_OF_CALLS[PLACE_OF_TAGS:]]
    return _frame(rows, columns)


def _refuse_a_lost_function(collector: Collector, job: Job) -> None:
    model = collector.models.get(job.model)
    if isinstance(model, FunctionModel) and model.is_bare and job.log and not job.log.attempts:
        raise BsyncError(
            f"{model.label} is called afresh in each run, so its calls cannot be found again. "
            f"Ask {model.spelt('v1')} in its place."
        )


def _jobs(collector: Collector, entry: Conversations) -> Iterator[Job]:
    """Those of a conversation that has not ended, too."""
    for play in collector.player.plays(entry):
        yield from play.kept or ()
        yield from play.jobs


def _rows(collector: Collector, job: Job) -> Iterator[Row]:
    if not job.attempts:
        return
    request = job.request()
    question = request.question
    asked: Row = {"messages": chat(request), "options": job.ask.options or None}
    asked["truth"] = question.answer if question else None
    for attempt, call in enumerate(job.attempts):
        value = job.answer().value if call.status == "valid" else None
        yield asked | _outcome(collector, call) | {"attempt": attempt, "value": value}


def _outcome(collector: Collector, call: Call) -> Row:
    cost = price(
        collector.player.known(call.model).table, call.tokens_in or 0, call.tokens_out or 0
    )
    if cost is None and is_free(call.model):
        cost = 0.0
    elif cost is not None and None in (call.tokens_in, call.tokens_out) and call.reply:
        cost = None  # The server did not say what it billed.
    return {
        "model": call.model,
        "text": text_of(call),
        "status": call.status,
        "reason": call.reason,
        "vote": call.vote if call.status == "valid" else None,
        "tokens_in": call.tokens_in,
        "tokens_out": call.tokens_out,
        "cost": cost,
        "also_for": (),
    }


def _tests_of_the_server(collector: Collector, log: Log, entry: Any) -> list[Row]:
    """They belong to no item, and were billed all the same."""
    rows = []
    for key, attempts in log.attempts.items():
        if key.startswith(CHECK):
            own: Row = {
                "entry": entry,
                "attempt": 0,
                "messages": [],
                "status": "check",
                "vote": None,
            }
            rows += [_outcome(collector, call) | own for call in attempts]
    return rows


def _frame(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    """Whole numbers stay whole, though some rows lack them."""
    frame = {}
    for name in columns:
        values = [row.get(name) for row in rows]
        kinds = set(map(type, values))
        frame[name] = pd.Series(values, dtype="Int64" if kinds == {int, type(None)} else None)
    return pd.DataFrame(frame).astype({"cost": float})
