"""Finds the runs in a saved value, however deep they lie. A run is one group on one question."""

import re
from typing import Any

from bsync.reading.logs import messages
from bsync.reading.logs.cells import flat
from bsync.reading.logs.messages import Message, speakers

# AutoGen's saved state repeats the team's thread in these.
COPIES = ("agent_state", "message_buffer")
# What stands beside the chats in a list such as [chats, answer, index].
BESIDE_CHATS = ("truth", "extra", "extra 2")
# Lists under such keys are columns or rounds, and not each agent's replies.
_NO_NAME = re.compile(r"(?i)r?\d+$|round|turn|step|first|initial|text$|label$|agent$")

Run = list[tuple[dict[str, Any], list[Message]]]
"""Chats, each with the fields that stand around it."""


def runs_in(value: Any, keys_are: str = "part") -> list[Run]:
    """The runs anywhere within a value. `keys_are` names the keys of an object of single runs."""
    return _runs(value, keys_are) or _runs(_as_chats(value), keys_are)


def _runs(value: Any, keys_are: str = "part") -> list[Run]:
    members: dict[Any, Any]
    if isinstance(value, dict):
        members = value
    elif not isinstance(value, list):
        return []
    elif any(messages.message(member) is not None for member in value[:3]):
        return [[({}, messages.chat(value))]]
    else:
        members = dict(enumerate(value, 1))

    held, rest = {}, {}
    for key, member in members.items():
        runs = [] if key in COPIES else _runs(member)
        if runs:
            held[key] = runs
        else:
            rest[key] = member
    if not held:
        return []

    around = {}
    if isinstance(value, dict):
        around = flat(rest)
    elif len(held) == 1 and len(rest) <= len(BESIDE_CHATS):
        around = flat(dict(zip(BESIDE_CHATS, rest.values(), strict=False)))
    side_by_side = _as_one_run(held, around)
    if side_by_side:
        return [side_by_side]

    if isinstance(value, list) or len(held) == 1:
        return _gathered(held, around, None)
    are_single_runs = not rest and all(len(runs) == 1 for runs in held.values())
    return _gathered(held, around, keys_are if are_single_runs else "part")


def _gathered(held: dict[Any, list[Run]], around: dict[str, Any], title: str | None) -> list[Run]:
    """All the runs, with the fields around them and, under any `title`, the key that held each."""

    def placed(key: Any, own: dict[str, Any]) -> dict[str, Any]:
        fields = around | own
        if title == "part" and "part" in own:
            fields[title] = f"{key}.{own['part']}"
        elif title:
            fields[title] = key
        return fields

    gathered = []
    for key, runs in held.items():
        for run in runs:
            gathered.append([(placed(key, own), chat) for own, chat in run])
    return gathered


def _as_one_run(held: dict[Any, list[Run]], around: dict[str, Any]) -> Run | None:
    """Several chats side by side, each with one speaker at most, are the agents of one run."""
    if len(held) < 2 or not all(len(runs) == len(runs[0]) == 1 for runs in held.values()):
        return None
    chats = {key: runs[0][0] for key, runs in held.items()}
    casts = []
    heard: set[str] = set()
    for _, chat in chats.values():
        replying, users = speakers(chat, as_user=False), speakers(chat, as_user=True)
        if len(replying) > 1:
            return None
        casts.append((replying, users))
        heard |= users
    # An agent's chat may show its peers as named users. Separate runs would share one cast.
    if heard and (len(set(casts)) < len(casts) or len(heard) > len(casts) + 1):
        return None
    run = []
    for key, (own, chat) in chats.items():
        without_peers = [said for said in chat if not ("asks" in said and "agent" in said)]
        run.append((around | {"seat": str(key)} | own, without_peers))
    return run


def _as_chats(value: Any) -> Any:
    """With a chat in place of each agent's list of replies, as in {"ann": ["A", "B"], …}."""
    if isinstance(value, list):
        return [_as_chats(member) for member in value]
    if not isinstance(value, dict):
        return value
    if not _is_replies_by_agent(value):
        return {key: _as_chats(member) for key, member in value.items()}
    chats = {}
    for agent, replies in value.items():
        chats[agent] = [{"role": "assistant", "content": reply} for reply in replies]
    return chats


def _is_replies_by_agent(value: dict[str, Any]) -> bool:
    if len(value) < 2:
        return False
    replies = []
    for key, member in value.items():
        if not isinstance(member, list) or _NO_NAME.match(key):
            return False
        replies += [reply for reply in member if reply is not None]
    if not all(isinstance(reply, str) for reply in replies):
        return False
    return bool(re.search("[A-Za-z]", "".join(replies)))  # A log's numbers are texts too.
