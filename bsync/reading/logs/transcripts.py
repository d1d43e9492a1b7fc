"""From saved conversations to a table with a row for each reply."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from typing import Any

import pandas as pd

from bsync.errors import BsyncError
from bsync.reading.logs import messages
from bsync.reading.logs.cells import as_words, counted, flat, listing, names
from bsync.reading.logs.messages import UNNAMED, Message, speaker, speakers
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import from_records, lookup

# AutoGen's saved state repeats the team's thread in these.
COPIES = ("agent_state", "message_buffer")
# Lists under such keys are columns or rounds, and not each agent's replies.
_NO_NAME = re.compile(r"(?i)r?\d+$|round|turn|step|first|initial|text$|label$|agent$")
SHAPES = (
    "JSON is read in three shapes: a record for each reply; a list of messages for each run, each "
    "with a speaker and a text; or one chat for each agent. Prompts and calls to tools are skipped."
)
IN_TURN = (
    "The agents speak in turn, so a later speaker's first answer was not independent: it may "
    "already follow the earlier ones, and the change from the first round then misses that."
)

Saved = tuple[dict[str, str], int, Any]
"""The fields that name a file, a line of it or 0 for all, and the value there."""
Run = list[tuple[dict[str, Any], list[Message]]]
"""Chats, each with the fields that stand around it."""


class OtherShape(BsyncError):
    """The file holds no conversations in a shape that is read."""


def _seated(held: dict[Any, list[Run]], around: dict[str, Any]) -> Run | None:
    """Several chats side by side, each with one speaker at most, are the agents of one run."""
    lone = {key: runs[0][0] for key, runs in held.items() if len(runs) == len(runs[0]) == 1}
    casts = [(speakers(chat, False), speakers(chat, True)) for _, chat in lone.values()]
    if not 1 < len(lone) == len(held) or any(len(own) > 1 for own, _ in casts):
        return None
    # An agent's chat may show its peers as named users. Separate runs would share one cast.
    heard = set().union(*(users for _, users in casts))
    if heard and (len({*casts}) < len(casts) or len(heard) > len(casts) + 1):
        return None
    return [
        (around | {"seat": str(key)} | own, [m for m in chat if not {"asks", "agent"} <= {*m}])
        for key, (own, chat) in lone.items()
    ]


def _as_chats(value: Any) -> Any:
    """With a chat in place of each agent's list of replies, as in {"ann": ["A", "B"], …}."""
    if not isinstance(value, dict):
        return [*map(_as_chats, value)] if isinstance(value, list) else value
    lists = [v for k, v in value.items() if isinstance(v, list) and not _NO_NAME.match(k)]
    texts = [text for each in lists for text in each if text is not None]
    are_texts = all(isinstance(text, str) for text in texts)
    if 1 < len(lists) == len(value) and are_texts and re.search("[A-Za-z]", "".join(texts)):
        return {k: [{"role": "assistant", "content": text} for text in value[k]] for k in value}
    return {key: _as_chats(member) for key, member in value.items()}


def _runs(value: Any, keys_are: str = "part") -> list[Run]:
    """The runs anywhere within a value. `keys_are` names the keys of an object of single runs."""
    is_list = isinstance(value, list)
    if is_list and any(messages.message(member) is not None for member in value[:3]):
        return [[({}, messages.chat(value))]]
    members = dict(enumerate(value, 1)) if is_list else value if isinstance(value, dict) else {}
    held = {key: runs for key in members if key not in COPIES and (runs := _runs(members[key]))}
    if not held:
        return []
    rest = {key: member for key, member in members.items() if key not in held}
    around = {} if is_list else flat(rest)
    if is_list and len(held) == 1 and len(rest) < 4:  # As in [chats, answer, index].
        around = flat(dict(zip(("truth", "extra", "extra 2"), rest.values(), strict=False)))
    if run := _seated(held, around):
        return [run]
    title = "part" if rest or any(len(runs) > 1 for runs in held.values()) else keys_are

    def placed(key: Any, own: dict[str, Any]) -> dict[str, Any]:
        path = f"{key}.{own['part']}" if title == "part" and "part" in own else key
        return around | own if is_list or len(held) == 1 else around | own | {title: path}

    return [[(placed(k, own), chat) for own, chat in run] for k in held for run in held[k]]


def holds(value: Any) -> bool:
    return messages.message(value) is not None or bool(_runs(value) or _runs(_as_chats(value)))


def _replies(saved: Iterable[Saved]) -> Iterator[tuple[Any, Any]]:
    runs, chats = count(1), count()
    for origin, lines in groupby(saved, key=lambda line: line[0]):
        loose = {"run": -next(chats), "chat": next(chats)}  # For a message on each line.
        for _, line, value in lines:
            prefix = f"{origin['file']}:" if origin else ""
            if isinstance(value, ValueError):
                yield f"{prefix}{line}", value
            elif (message := messages.message(value)) is not None:
                yield from [(f"{prefix}{line}", message | origin | loose)] * ("agent" in message)
                continue
            keys_are = "part" if line else "question"
            found = _runs(value, keys_are) or _runs(_as_chats(value), keys_are)
            for position, run in enumerate(found, 1):
                task = next((m["asks"] for m in run[0][1] if m.get("asks") and not speaker(m)), "")
                about = origin | {"task": task, "run": next(runs)}
                for fields, chat in run:
                    shared = {key: fields[key] for key in fields if key not in ("round", "reply")}
                    shared |= about | {"chat": next(chats)}
                    for message in (message for message in chat if "agent" in message):
                        message.pop("asks", None)
                        if "seat" in fields and speaker(message) in UNNAMED:
                            message["agent"] = fields.get("name") or fields["seat"]
                        yield f"{prefix}{line or position}", message | shared


def as_rows(name: str, saved: Iterable[Saved], options: Options) -> pd.DataFrame:
    """A speaker's nth message is its round n. Runs on one question are paired between arms."""
    table = from_records(name, "run", _replies(saved))
    if "asks" in table:  # With a message on each line, a prompt may carry its agent's name.
        replying = table["agent"].isin(table.loc[table["asks"].isna(), "agent"])
        table = table[table["asks"].isna() | ~replying].drop(columns="asks")
    if not len(table):
        raise OtherShape(f"{name} holds no agent's message, and no array of records. {SHAPES}")
    if options.agent == ("agent",) and table["agent"].nunique() < 2:
        raise OtherShape(f"{name} names only one speaker, {listing(table['agent'][:1])}. {SHAPES}")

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
        raise OtherShape(f"No agent in {name} speaks twice, so there is one round. {SHAPES}")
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
        f"{listing(agents.cat.categories)}. A speaker's nth message is its round n. Prompts, "
        "thoughts and calls to tools are skipped."
    )
    table = table.drop(columns=["chat", "run", "seat"], errors="ignore")
    warnings = [IN_TURN] * int(in_turn)
    if in_turn and (unnamed := agents.isin(UNNAMED).sum()):
        warnings.append(f"{counted(unnamed, 'message')} with no name may shift a speaker's rounds.")
    table.attrs |= {"answer": "reply", "reading": [reading], "warnings": warnings}
    table.attrs["question"] = next(iter(question), None)
    return table
