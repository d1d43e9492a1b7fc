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
_PROMPTS = re.compile(r"(user|human|developer)(message)?")
_NO_REPLY = re.compile(
    r"(system|tool|function)(message)?|(stop|handoff)message|.*event|configuration_update"
)
_CALL = re.compile(r"tool.?(use|call).*|\w+_call")
_THOUGHT = re.compile(r"reasoning.*|thinking|redacted_thinking|thought")
_folded = lru_cache(1024)(folded)

Message = dict[str, str]


def _said(blocks: list[Any]) -> str | None:
    """The text after any tool that the server ran. None if it calls a tool, or only thinks."""
    texts: list[str] = []
    for block in (b if isinstance(b, dict) else {"text": b} for b in blocks):
        kind = str(block.get("type"))
        if _CALL.fullmatch(kind) and not kind.startswith(("server", "web")):
            return None
        if "tool" in kind:
            texts.clear()
        elif not (_THOUGHT.fullmatch(kind) or block.get("thought")):
            texts.append(str(block.get("text", "")))
    return "\n".join(texts) if texts or not blocks else None


def message(value: Any) -> Message | None:
    """Its plain fields, with `reply` and `agent` unless it is skipped. None if it is no message.

    A prompt has `asks`. A named one has both, until `chat` decides which it is.
    """
    if not isinstance(value, dict):
        return None
    inner = value.get("kwargs") or value.get("data")  # As LangChain wraps it.
    value = inner if isinstance(inner, dict) and "content" in inner else value
    fields = {key.strip().lower(): member for key, member in value.items()}
    text = next((fields.pop(key) or "" for key in TEXTS if key in fields), None)
    plain = {key: member.strip() for key, member in fields.items() if isinstance(member, str)}
    who = next(filter(None, map(plain.get, SPEAKERS)), "")
    name, role, kind = map(_folded, (who, plain.pop("role", ""), plain.pop("type", "")))
    if kind.endswith("_call"):  # The Responses API gives a call an item of its own.
        return {"calls": kind}
    if text is None or not who or "messages" in fields:
        return {} if kind == "reasoning" else None
    if fields.get("tool_calls") or fields.get("function_call") or _CALL.match(kind):
        return {}
    text = _said(text) if isinstance(text, list) else text
    is_aside = "commentary" in (plain.get("phase"), plain.get("channel")) or _THOUGHT.match(kind)
    if text is None or is_aside or plain.get("channel") == "analysis":
        return {}
    plain["reply"] = text if isinstance(text, str) else json.dumps(text)
    if _PROMPTS.fullmatch(role) or _PROMPTS.fullmatch(kind) or name in ("user", "human"):
        asks = {"asks": plain["reply"]}
        if name in (*NO_AGENT, role, kind):
            return {} if name == "developer" else asks
        plain |= asks
    elif name in NO_AGENT or _NO_REPLY.fullmatch(role) or _NO_REPLY.fullmatch(kind):
        return {}
    return plain | {"agent": who}


def speaker(said: Message) -> str:
    return _folded(said.get("agent", ""))


def speakers(messages: list[Message], as_user: bool) -> frozenset[str]:
    return frozenset(speaker(m) for m in messages if ("asks" in m) == as_user) - {""}


def chat(values: list[Any]) -> list[Message]:
    """The messages of one conversation, where only the replies have an `agent`."""
    messages = [found for value in values if (found := message(value))]
    order = [speaker(m) for m in messages]
    turns = Counter(order)
    unnamed = sum(turns[name] for name in UNNAMED)
    faces_unnamed = len(turns.keys() - {"", *UNNAMED}) == 1
    is_prompted = order[:1] == [""] and "asks" in messages[0]
    last_reply = {order[n]: n for n, m in enumerate(messages) if "asks" not in m}
    for n, (this, following) in enumerate(pairwise([*messages, {}])):
        name = order[n]
        if "asks" in this:
            opens = name == order[0]
            sets_task = opens and turns[name] == 1
            moderates = faces_unnamed and unnamed and (opens or turns[name] < unnamed)
            is_addressed = last_reply.get(name, 0) > n  # It is named for the agent who answers it.
            if sets_task or moderates or is_addressed:
                this.pop("agent", None)
        elif "calls" in following and name in UNNAMED and is_prompted and "phase" not in this:
            del this["agent"]  # It only announces the call.
    return messages
