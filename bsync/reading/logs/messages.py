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


def _said(blocks: list[Any]) -> str | None:
    """The text after any tool that the server ran. None if it calls a tool, or only thinks."""
    texts: list[str] = []
    for block in (b if isinstance(b, dict) else {"text": b} for b in blocks):
        kind = str(block.get("type") or next(filter(block.get, block), ""))
        is_aside = block.get("thought") or block.get("phase") == "commentary"
        if _CALL.fullmatch(kind) and not kind.startswith(("server", "web")):
            return None
        if "tool" in kind:
            texts.clear()
        elif not (_THOUGHT.fullmatch(kind) or is_aside):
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
    if kind.endswith(("_call", "_approval_request", "program")):
        return {"calls": kind}  # The Responses API gives a call an item of its own.
    if text is None or not who or "messages" in fields:
        return {} if kind == "reasoning" else None
    if isinstance(more := fields.get("additional_kwargs"), dict):
        fields |= {key: more[key] for key in CALLS & more.keys() if more[key]}
    if any(map(fields.get, CALLS)) or _CALL.match(kind):
        return {}
    text = _said(text) if isinstance(text, list) else text
    is_aside = "commentary" in (plain.get("phase"), plain.get("channel")) or _THOUGHT.match(kind)
    if text is None or is_aside or plain.get("channel") == "analysis":
        return {}
    plain["reply"] = text if isinstance(text, str) else json.dumps(text)
    if plain["reply"].rstrip().endswith("</tool_call>") or name.startswith("example_"):
        return {}
    if _PROMPTS.fullmatch(role) or _PROMPTS.fullmatch(kind) or name in ("user", "human"):
        is_setting = "system" in role + kind or name == "developer"  # It is never the task.
        asks = {"asks": "" if is_setting else plain["reply"]}
        if name in (*NO_AGENT, role, kind):
            return {} if is_setting else asks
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
            opens = name == order[0] or not this["asks"]  # A system message may come later.
            sets_task = opens and turns[name] == 1
            moderates = faces_unnamed and unnamed and (opens or turns[name] < unnamed)
            is_addressed = last_reply.get(name, 0) > n  # It is named for the agent who answers it.
            if sets_task or moderates or is_addressed:
                this.pop("agent", None)
        elif name and "calls" in following and is_prompted and "phase" not in this:
            goes_on = (order[at] for at in range(n + 1, len(order)) if "calls" not in messages[at])
            if name in UNNAMED or next(goes_on, "") == name:
                del this["agent"]  # It only announces the call.
    return messages
