"""Which saved messages are an agent's replies, and not prompts, thoughts or calls to tools."""

import json
import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from typing import Any

from bsync.reading.logs.cells import folded

TEXTS = ("content", "text", "message")
SPEAKERS = ("name", "source", "speaker", "sender", "agent", "role", "type")
UNNAMED = ("assistant", "ai", "model")
NO_AGENT = ("user", "human", "system", "tool", "input")
CALLS = frozenset(
    ("tool_calls", "toolcalls", "invalid_tool_calls", "function_call", "tool_responses")
)
_PROMPTS = re.compile(r"(user|human|developer|system)(message)?")
_NO_REPLY = re.compile(
    r"(tool|function)(message)?|ipython|observation|(stop|handoff)message|.*event|.*_update"
)
_CALL = re.compile(r"(?i)(tool|function).?(use|call).*|\w+_call")
_THOUGHT = re.compile(r"reasoning.*|thinking|redacted_thinking|thought|compaction")
_folded = lru_cache(1024)(folded)

Message = dict[str, str]


def message(value: Any) -> Message | None:
    """Its plain fields, with `reply` and `agent` unless it is skipped. None if it is no message.

    A prompt has `asks`. A named one has both, until `chat` decides which it is.
    """
    if not isinstance(value, dict):
        return None
    inner = value.get("kwargs") or value.get("data")  # As LangChain wraps it.
    if isinstance(inner, dict) and "content" in inner:
        value = inner
    fields = {key.strip().lower(): member for key, member in value.items()}
    content = _take_content(fields)
    plain = {key: member.strip() for key, member in fields.items() if isinstance(member, str)}
    who = next(filter(None, map(plain.get, SPEAKERS)), "")
    name = _folded(who)
    role = _folded(plain.pop("role", ""))
    kind = _folded(plain.pop("type", ""))

    if kind.endswith(("_call", "_approval_request", "program")):
        return {"calls": kind}  # The Responses API gives a call an item of its own.
    if content is None or not who or "messages" in fields:
        return {} if kind == "reasoning" else None
    if _calls_a_tool(fields, kind) or _is_aside(plain, kind) or name.startswith("example_"):
        return {}
    reply = _text_of(content)
    if reply is None or reply.rstrip().endswith("</tool_call>"):
        return {}
    plain["reply"] = reply

    if _PROMPTS.fullmatch(role) or _PROMPTS.fullmatch(kind) or name in ("user", "human"):
        is_setting = "system" in role + kind or name == "developer"  # It is never the task.
        if name in (*NO_AGENT, role, kind):
            return {} if is_setting else {"asks": reply}
        plain["asks"] = "" if is_setting else reply
    elif name in NO_AGENT or _NO_REPLY.fullmatch(role) or _NO_REPLY.fullmatch(kind):
        return {}
    plain["agent"] = who
    return plain


def _take_content(fields: dict[str, Any]) -> Any:
    for key in TEXTS:
        if key in fields:
            return fields.pop(key) or ""
    return None


def _calls_a_tool(fields: dict[str, Any], kind: str) -> bool:
    more = fields.get("additional_kwargs")  # LangChain may keep the calls there.
    if isinstance(more, dict) and any(map(more.get, CALLS)):
        return True
    return any(map(fields.get, CALLS)) or bool(_CALL.match(kind))


def _is_aside(plain: Message, kind: str) -> bool:
    if plain.get("phase") == "commentary" or plain.get("channel") in ("commentary", "analysis"):
        return True
    return bool(_THOUGHT.match(kind))


def _text_of(content: Any) -> str | None:
    """The text after any tool that the server ran. None if it calls a tool, or only thinks."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return json.dumps(content)
    texts: list[str] = []
    for part in content:
        block = part if isinstance(part, dict) else {"text": part}
        first_filled = next((key for key in block if block[key]), "")
        kind = str(block.get("type") or first_filled)
        is_aside = block.get("thought") or block.get("phase") == "commentary"
        if _CALL.fullmatch(kind) and not kind.startswith(("server", "web")):
            return None
        if "tool" in kind:
            texts.clear()
        elif not (_THOUGHT.fullmatch(kind) or is_aside):
            texts.append(str(block.get("text", "")))
    return "\n".join(texts) if texts else None


def speaker(said: Message) -> str:
    """Its agent's name in one spelling, or "" if it has no agent."""
    return _folded(said.get("agent", ""))


def speakers(messages: list[Message], as_user: bool) -> frozenset[str]:
    """The names on the prompts if `as_user`, and otherwise those on the replies."""
    return frozenset(speaker(said) for said in messages if ("asks" in said) == as_user) - {""}


def chat(values: list[Any]) -> list[Message]:
    """The messages of one conversation, where only the replies have an `agent`."""
    messages = [said for said in map(message, values) if said]
    order = [speaker(said) for said in messages]
    _drop_names_of_prompts(messages, order)
    if messages and not order[0] and "asks" in messages[0]:
        _drop_names_before_calls(messages, order)
    return messages


def _drop_names_of_prompts(messages: list[Message], order: list[str]) -> None:
    """A user with a name is one of the agents, unless it only prompts them."""
    turns = Counter(order)
    unnamed_turns = sum(turns[name] for name in UNNAMED)
    faces_unnamed = unnamed_turns and len(turns.keys() - {"", *UNNAMED}) == 1
    last_reply = {order[at]: at for at, said in enumerate(messages) if "asks" not in said}
    for at, said in enumerate(messages):
        if "asks" not in said:
            continue
        name = order[at]
        opens = name == order[0] or not said["asks"]  # A system message may come later.
        sets_task = opens and turns[name] == 1
        moderates = faces_unnamed and (opens or turns[name] < unnamed_turns)
        is_addressed = last_reply.get(name, 0) > at  # It is named for the agent who answers it.
        if sets_task or moderates or is_addressed:
            said.pop("agent", None)


def _drop_names_before_calls(messages: list[Message], order: list[str]) -> None:
    """A message that only announces its speaker's call to a tool is no reply."""
    for at, (said, following) in enumerate(pairwise(messages)):
        name = order[at]
        if not name or "calls" not in following or "asks" in said or "phase" in said:
            continue
        after_calls = at + 1
        while after_calls < len(messages) and "calls" in messages[after_calls]:
            after_calls += 1
        goes_on = after_calls < len(messages) and order[after_calls] == name
        if name in UNNAMED or goes_on:
            del said["agent"]
