"""From saved conversations to a table with a row for each reply."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from typing import Any, NamedTuple

import pandas as pd

from bsync.errors import BsyncError
from bsync.reading.jsonfiles import WHOLE_FILE
from bsync.reading.logs import messages
from bsync.reading.logs.cells import as_words, counted, listing, names
from bsync.reading.logs.messages import UNNAMED, Message, speaker
from bsync.reading.logs.options import Options
from bsync.reading.logs.runs import Run, runs_in
from bsync.reading.logs.table import from_records, lookup

SHAPES = (
    "JSON is read in three shapes: a record for each reply; a list of messages for each run, each "
    "with a speaker and a text; or one chat for each agent. Prompts and calls to tools are skipped."
)
IN_TURN = (
    "The agents speak in turn, so a later speaker's first answer was not independent: it may "
    "already follow the earlier ones, and the change from the first round then misses that."
)


class Saved(NamedTuple):
    """A value, its line or WHOLE_FILE, and the fields that name its file if that is in a folder."""

    origin: dict[str, str]
    line: int
    value: Any


class OtherShape(BsyncError):
    """The file holds no conversations in a shape that is read."""


def holds(value: Any) -> bool:
    """Whether a saved value is a message, or has conversations in it."""
    return messages.message(value) is not None or bool(runs_in(value))


def as_rows(name: str, saved: Iterable[Saved], options: Options) -> pd.DataFrame:
    """A table of the replies in the file or folder `name`, or else OtherShape.

    A speaker's nth message is its round n. Runs on one question are paired between arms.
    """
    table = _without_prompts(from_records(name, "run", _replies(saved)))
    if not len(table):
        raise OtherShape(f"{name} holds no agent's message, and no array of records. {SHAPES}")
    if options.agent == ("agent",) and table["agent"].nunique() < 2:
        raise OtherShape(f"{name} names only one speaker, {listing(table['agent'][:1])}. {SHAPES}")
    _check_parts(name, table, options)

    arm = _columns(table, *(options.condition or ["condition"]))
    speaker_keys = dict.fromkeys(arm + _columns(table, *options.rep, *options.agent))
    keys = table[["chat", *speaker_keys]]
    turns = keys.apply(names).groupby(list(keys), dropna=False, observed=True)
    if "round" not in table:
        if turns.size().max() < 2:
            raise OtherShape(f"No agent in {name} speaks twice, so there is one round. {SHAPES}")
        table["round"] = turns.cumcount() + 1
    question = next(iter(_columns(table, "question", "task")), None)
    if not _columns(table, "rep"):
        table["rep"] = _paired_reps(table, question, arm)

    reading, warnings = _account(table)
    table = table.drop(columns=["chat", "run", "seat"], errors="ignore")
    table.attrs |= {"answer": "reply", "reading": [reading], "warnings": warnings}
    table.attrs["question"] = question
    return table


def _replies(saved: Iterable[Saved]) -> Iterator[tuple[str, Any]]:
    """Each reply's place and record. A torn line gives its error in place of a record."""
    runs, chats = count(1), count()
    for origin, in_file in groupby(saved, key=lambda each: each.origin):
        prefix = f"{origin['file']}:" if origin else ""
        # Messages on lines of their own are one run, whose number no other can have.
        loose = origin | {"run": -next(chats), "chat": next(chats)}
        for _, line, value in in_file:
            if isinstance(value, ValueError):
                yield f"{prefix}{line}", value
                continue
            message = messages.message(value)
            if message is not None:
                if "agent" in message:
                    yield f"{prefix}{line}", message | loose
                continue
            keys_are = "question" if line == WHOLE_FILE else "part"
            for position, run in enumerate(runs_in(value, keys_are), 1):
                place = f"{prefix}{position if line == WHOLE_FILE else line}"
                about = origin | {"task": _task(run), "run": next(runs)}
                for fields, chat in run:
                    for reply in _replies_in(chat, fields, about | {"chat": next(chats)}):
                        yield place, reply


def _task(run: Run) -> str:
    """The first prompt that is no agent's."""
    _, first_chat = run[0]
    for message in first_chat:
        if message.get("asks") and not speaker(message):
            return message["asks"]
    return ""


def _replies_in(
    chat: list[Message], fields: dict[str, Any], about: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    shared = {key: value for key, value in fields.items() if key not in ("round", "reply")} | about
    for message in chat:
        if "agent" not in message:
            continue
        message.pop("asks", None)
        if "seat" in fields and speaker(message) in UNNAMED:
            message["agent"] = fields.get("name") or fields["seat"]
        yield message | shared


def _without_prompts(table: pd.DataFrame) -> pd.DataFrame:
    """With a message on each line, a prompt may carry the name of the agent who answers it."""
    if "asks" not in table:
        return table
    is_reply = table["asks"].isna()
    agent_replies = table["agent"].isin(table.loc[is_reply, "agent"])
    return table[is_reply | ~agent_replies].drop(columns="asks")


def _columns(table: pd.DataFrame, *wanted: str) -> list[str]:
    """Those that the table has, in its own spelling."""
    titles = [lookup(table, name) for name in wanted]
    return [title for title in titles if title]


def _check_parts(name: str, table: pd.DataFrame, options: Options) -> None:
    filtered = [re.split("[!=]", where)[0] for where in options.where]
    named = [as_words(column) for column in (*options.condition, *options.rep, *filtered)]
    if "part" in table and table["part"].nunique() > 1 and "part" not in named:
        raise BsyncError(
            f"{name} has conversations under several keys: {listing(table['part'].unique())}. Say "
            "what those are with --condition part or --rep part, or choose with --where part=KEY."
        )


def _paired_reps(table: pd.DataFrame, question: str | None, arm: list[str]) -> pd.Series:
    """Names such as "3-2", for the second run of its arm on the third question."""
    if question:
        asked = table.groupby([question], sort=False, dropna=False).ngroup() + 1
    else:
        asked = pd.Series(1, table.index)
    alike = [asked] + [table[title] for title in arm]
    nth_run = table["run"].astype(int).groupby(alike, dropna=False).rank("dense")
    return asked.astype(str) + "-" + nth_run.astype(int).astype(str)


def _account(table: pd.DataFrame) -> tuple[str, list[str]]:
    """How the transcripts were read, and what to warn of."""
    agents = pd.Series(names(table["agent"]), table.index)
    in_turn = agents.groupby(table["chat"]).nunique().max() > 1
    files = f" in {counted(table['file'].nunique(), 'file')}" if "file" in table else ""
    shape = "a list of messages" if in_turn else "one chat for each agent"
    reading = (
        f"{counted(table['run'].nunique(), 'run')}{files}, each {shape}. The agents are "
        f"{listing(agents.cat.categories)}. A speaker's nth message is its round n. Prompts, "
        "thoughts and calls to tools are skipped."
    )
    if not in_turn:
        return reading, []
    warnings = [IN_TURN]
    unnamed = agents.isin(UNNAMED).sum()
    if unnamed:
        warnings.append(f"{counted(unnamed, 'message')} with no name may shift a speaker's rounds.")
    return reading, warnings
