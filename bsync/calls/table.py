"""A plan's calls as a table, with a row for each."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bsync.calls.backends.chats import as_messages
from bsync.calls.backends.function import FunctionModel
from bsync.calls.budget import price
from bsync.calls.checks.dropped_pictures import is_test_of_sight
from bsync.calls.collector import Collector, Entry, rare_garbage_collection
from bsync.calls.jobs import Job, text_of
from bsync.calls.lines import CHECK
from bsync.calls.log import Log
from bsync.calls.requests import instruction_for, is_free, with_instruction
from bsync.errors import BsyncError
from bsync.experiment.answers import Call
from bsync.experiment.asks import COLUMNS_OF_CALLS
from bsync.experiment.conversations import Conversations
from bsync.experiment.tasks import Question

Row = dict[str, Any]
PLACE_OF_TAGS = COLUMNS_OF_CALLS.index("request_number")


def table_of_calls(collector: Collector, plan: Mapping[Any, Entry]) -> pd.DataFrame:
    """The calls that the logs hold for the plan. The collector must keep its jobs."""
    with rare_garbage_collection():
        for job in collector.lacking(plan.values()):
            _refuse_a_lost_function(collector, job)
        return _frame(_rows_of_plan(collector, plan))


def _rows_of_plan(collector: Collector, plan: Mapping[Any, Entry]) -> list[Row]:
    rows: list[Row] = []
    first_rows: dict[tuple[object, str, int], Row] = {}
    logs: dict[Log, Any] = {}
    shown_pictures: set[Log] = set()
    for name, entry in plan.items():
        played = collector.conversations(entry)
        requests: Counter[Any] = Counter()
        for job in _jobs(collector, played):
            item = played.label(job.dialogue.place)
            requests[item] += 1
            labels = {"entry": name, "item": item, "request_number": requests[item]}
            labels.update(job.ask.tags or {})
            for attempt, row in enumerate(_rows(collector, job)):
                call = job.log, job.key, attempt
                if job.log and call in first_rows:  # It was made, and paid for, once.
                    first_rows[call]["also_for"] += (labels,)
                else:
                    row.update(labels)
                    rows.append(row)
                    first_rows[call] = row
            if job.log:
                logs.setdefault(job.log, name)
                if job.pictures:
                    shown_pictures.add(job.log)
    for log, name in logs.items():
        rows += _tests_of_the_server(collector, log, name, log in shown_pictures)
    return rows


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
    turns = with_instruction(job.ask.turns, instruction_for(job.ask, job.model, job.reply_format))
    messages = as_messages(turns, job.pictures)
    question = (
        job.question() if job.ask.question or isinstance(job.dialogue.item, Question) else None
    )
    for attempt, call in enumerate(job.attempts):
        row = _outcome(collector, call)
        row["attempt"] = attempt
        row["messages"] = messages
        row["options"] = job.ask.options or None
        row["truth"] = question.answer if question else None
        row["value"] = job.value_of(call) if call.status == "valid" else None
        yield row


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


def _tests_of_the_server(
    collector: Collector, log: Log, entry: Any, with_pictures: bool
) -> list[Row]:
    """They belong to no item, and were billed all the same."""
    rows = []
    for key, attempts in log.attempts.items():
        if key.startswith(CHECK) and (with_pictures or not is_test_of_sight(key)):
            own: Row = {
                "entry": entry,
                "attempt": 0,
                "messages": [],
                "status": "check",
                "vote": None,
            }
            rows += [_outcome(collector, call) | own for call in attempts]
    return rows


def _frame(rows: list[Row]) -> pd.DataFrame:
    """Whole numbers stay whole, though some rows lack them."""
    names: Row = {}
    for row in rows:
        names.update(row)
    tags = [name for name in names if name not in COLUMNS_OF_CALLS]
    frame = {}
    for name in (*COLUMNS_OF_CALLS[:PLACE_OF_TAGS], *tags, *COLUMNS_OF_CALLS[PLACE_OF_TAGS:]):
        values = [row.get(name) for row in rows]
        has_gaps = set(map(type, values)) == {int, type(None)}
        frame[name] = pd.Series(values, dtype="Int64" if has_gaps else None)
    return pd.DataFrame(frame).astype({"cost": float})
