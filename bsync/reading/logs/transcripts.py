"""From saved conversations to a table with a row for each reply."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count, groupby
from typing import Any

import pandas as pd

from bsync.errors import BsyncError
from bsync.reading.logs.cells import as_words, counted, flat, folded, listing, names
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import from_records, lookup

TEXTS = ("content", "text", "message")
SPEAKERS = ("name", "source", "speaker", "sender", "agent", "role", "type")
UNNAMED = ("assistant", "ai", "model")
NO_AGENT = ("user", "human", "system", "tool")
# AutoGen's saved state repeats the team's thread in these.
COPIES = ("agent_state", "message_buffer")
_NO_REPLY = re.compile(
    r"(user|human|system|developer|tool|function)(message)?|toolcall.*|(stop|handoff)message"
)
_folded = lru_cache(1024)(folded)
SHAPES = (
    "JSON is read in three shapes: a record for each reply; a list of messages for each run, each "
    "with a speaker and a text; or one chat for each agent. User, system and tool messages are "
    "skipped. For another shape, build a DataFrame and pass it to bsync.analyse."
)
IN_TURN = (
    "The agents speak in turn, so a later speaker's first answer was not independent: it may "
    "already follow the earlier ones, and the change from the first round then misses that."
)

Saved = tuple[dict[str, str], int, Any]
"""The fields that name a file, a line of it or 0 for all, and the value there."""
Run = list[tuple[dict[str, Any], list[dict[str, str]]]]
"""Chats, each with the fields that stand around it."""


def _message(value: Any) -> dict[str, str] | None:
    """Its plain fields, with `reply` and, unless it is to be skipped, `agent`."""
    if not isinstance(value, dict):
        return None
    inner = value.get("kwargs") or value.get("data")  # As LangChain wraps it.
    value = inner if isinstance(inner, dict) and "content" in inner else value
    fields = {key.strip().lower(): member for key, member in value.items()}
    text = next((fields.pop(key) or "" for key in TEXTS if key in fields), None)
    plain = {key: member.strip() for key, member in fields.items() if isinstance(member, str)}
    speaker = next(filter(None, map(plain.get, SPEAKERS)), None)
    if text is None or speaker is None or "messages" in fields:
        return None
    if isinstance(text, list):
        text = "\n".join(str(p.get("text", "") if isinstance(p, dict) else p) for p in text)
    plain["reply"] = text if isinstance(text, str) else json.dumps(text)
    parts = [_folded(part) for part in (speaker, plain.pop("role", ""), plain.pop("type", ""))]
    skipped = fields.get("tool_calls") or fields.get("function_call") or parts[2].endswith("event")
    if skipped or parts[0] in NO_AGENT or any(map(_NO_REPLY.fullmatch, parts[1:])):
        return {"asks": plain["reply"]} if {"user", "human"} & {*parts} else {}
    return plain | {"agent": speaker}


def _seated(held: dict[Any, list[Run]], around: dict[str, Any]) -> Run | None:
    """Several chats side by side, each with one speaker at most, are the agents of one run."""
    lone = {key: runs[0][0] for key, runs in held.items() if len(runs) == len(runs[0]) == 1}
    speakers = ({_folded(m["agent"]) for m in chat if "agent" in m} for _, chat in lone.values())
    if 1 < len(lone) == len(held) and all(len(each) < 2 for each in speakers):
        return [(around | {"seat": str(key)} | own, chat) for key, (own, chat) in lone.items()]
    return None


def _runs(value: Any, keys_are: str = "part") -> list[Run]:
    """The runs anywhere within a value. `keys_are` names the keys of an object of single runs."""
    is_list = isinstance(value, list)
    if is_list and any(_message(member) is not None for member in value[:3]):
        return [[({}, [_message(member) or {} for member in value])]]
    members = dict(enumerate(value, 1)) if is_list else value if isinstance(value, dict) else {}
    held = {key: runs for key in members if key not in COPIES and (runs := _runs(members[key]))}
    if not held:
        return []
    rest = {key: member for key, member in members.items() if key not in held}
    around = {} if is_list else flat(rest)
    if is_list and len(held) == len(rest) == 1:
        around = flat({"truth": rest.popitem()[1]})
    if run := _seated(held, around):
        return [run]
    title = "part" if rest or any(len(runs) > 1 for runs in held.values()) else keys_are

    def placed(key: Any, own: dict[str, Any]) -> dict[str, Any]:
        path = f"{key}.{own['part']}" if title == "part" and "part" in own else key
        return around | own if is_list or len(held) == 1 else around | own | {title: path}

    return [[(placed(k, own), chat) for own, chat in run] for k in held for run in held[k]]


def holds(value: Any) -> bool:
    return _message(value) is not None or bool(_runs(value))


def _replies(saved: Iterable[Saved]) -> Iterator[tuple[Any, Any]]:
    runs, chats = count(1), count()
    for origin, lines in groupby(saved, key=lambda line: line[0]):
        loose = {"run": -next(chats), "chat": next(chats)}  # For a message on each line.
        for _, line, value in lines:
            prefix = f"{origin['file']}:" if origin else ""
            if isinstance(value, ValueError):
                yield f"{prefix}{line}", value
            elif (message := _message(value)) is not None:
                yield from [(f"{prefix}{line}", message | origin | loose)] * ("agent" in message)
                continue
            for position, run in enumerate(_runs(value, "part" if line else "question"), 1):
                task = next((m["asks"] for m in run[0][1] if "asks" in m), "")
                about = origin | {"task": task, "run": next(runs)}
                for fields, chat in run:
                    shared = {key: fields[key] for key in fields if key not in ("round", "reply")}
                    shared |= about | {"chat": next(chats)}
                    for message in (message for message in chat if "agent" in message):
                        if "seat" in fields and _folded(message["agent"]) in UNNAMED:
                            message["agent"] = fields.get("name") or fields["seat"]
                        yield f"{prefix}{line or position}", message | shared


def as_rows(name: str, saved: Iterable[Saved], options: Options) -> pd.DataFrame:
    """A speaker's nth message is its round n. Runs on one question are paired between arms."""
    table = from_records(name, "run", _replies(saved))
    if not len(table):
        raise BsyncError(f"{name} holds no agent's message, and no array of records. {SHAPES}")

    def found(*wanted: str) -> list[str]:
        return [title for name in wanted if (title := lookup(table, name))]

    named = (*options.condition, *options.rep, *(re.split("[!=]", w)[0] for w in options.where))
    if "part" in table and table["part"].nunique() > 1 and "part" not in map(as_words, named):
        raise BsyncError(
            f"{name} has conversations under several keys: {listing(table['part'].unique())}. Say "
            "what those are with --condition part or --rep part, or choose with --where part=KEY."
        )
    arm = found(*options.condition or ["condition"])
    agents = pd.Series(names(table["agent"]), table.index)
    keys = table[["chat", *dict.fromkeys((*arm, *found(*options.rep, *options.agent)))]]
    turns = keys.apply(names).groupby(list(keys), dropna=False, observed=True)
    if turns.size().max() < 2 and "round" not in table:
        raise BsyncError(f"No agent in {name} speaks twice, so there is one round. {SHAPES}")
    in_turn = agents.groupby(table["chat"]).nunique().max() > 1
    table["round"] = table.get("round", turns.cumcount() + 1)
    question = found("question", "task")[:1]
    if not found("rep"):
        asked = table.groupby(question or table["run"] * 0, sort=False, dropna=False).ngroup()
        again = table["run"].astype(int).groupby([asked, *map(table.get, arm)], dropna=False)
        table["rep"] = (asked + 1).astype(str) + "-" + again.rank("dense").astype(int).astype(str)
    files = f" in {counted(table['file'].nunique(), 'file')}" if "file" in table else ""
    shape = "a list of messages" if in_turn else "one chat for each agent"
    reading = (
        f"{counted(table['run'].nunique(), 'run')}{files}, each {shape}. The agents are "
        f"{listing(agents.cat.categories)}. A speaker's nth message is its round n, and user, "
        "system and tool messages are skipped."
    )
    table = table.drop(columns=["chat", "run", "seat"], errors="ignore")
    warnings = [IN_TURN] * int(in_turn)
    if in_turn and (unnamed := agents.isin(UNNAMED).sum()):
        warnings.append(f"{counted(unnamed, 'message')} with no name may shift a speaker's rounds.")
    table.attrs |= {"answer": "reply", "reading": [reading], "warnings": warnings}
    table.attrs["question"] = next(iter(question), None)
    return table
