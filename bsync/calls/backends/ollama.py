"""Chat completions in the form of Ollama's own API.

Its compatible API can neither turn off `top_k` and the repeat penalty, nor forbid it to shorten a
chat that passes the context.
"""

import json
import re
from itertools import chain
from typing import Any

from bsync.calls.backends.untrusted_json import at

FINGERPRINT = "fp_ollama"
FIRST_THAT_KEEPS_A_CHAT_WHOLE = (0, 12, 6)
# With no top_k at all, Ollama sorts the whole vocabulary for every token.
NEUTRAL = {
    "top_k": 1000,
    "min_p": 0,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}
_NOT_OPTIONS = ("model", "logprobs", "top_logprobs", "think", "format", "keep_alive", "tools")


def has_own_api(version: Any) -> bool:
    """Whether that version, as /api/version gives it, can be told to keep a chat whole."""
    numbers = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", str(version))
    return bool(numbers and tuple(map(int, numbers.groups())) >= FIRST_THAT_KEEPS_A_CHAT_WHOLE)


def _as_messages(message: dict[str, Any]) -> list[dict[str, Any]]:
    """Ollama puts a message's pictures before its text. So one that follows text opens another."""
    role, content = message["role"], message["content"]
    if isinstance(content, str):
        return [message]
    messages: list[dict[str, Any]] = []
    for part in content:
        if not messages or messages[-1]["content"]:
            messages.append({"role": role, "content": "", "images": []})
        if part["type"] == "text":
            messages[-1]["content"] = part["text"]
        else:
            messages[-1]["images"].append(part["image_url"]["url"].partition(",")[2])
    return messages


def own_request(body: dict[str, Any]) -> dict[str, Any]:
    """A chat completions request in Ollama's form. Fields with no other place are `options`."""
    request: dict[str, Any] = {"stream": False, "truncate": False, "shift": False}
    options: dict[str, Any] = {"temperature": 1, "top_p": 1}  # As in its compatible API.
    for name, value in body.items():
        if name == "messages":
            request[name] = list(chain.from_iterable(map(_as_messages, value)))
        elif name in ("max_tokens", "max_completion_tokens"):
            options["num_predict"] = value
        elif name in ("reasoning_effort", "reasoning"):
            effort = at(value, "effort") or value
            request["think"] = False if effort == "none" else effort
        elif name == "response_format":
            is_object = at(value, "type") == "json_object"
            request["format"] = "json" if is_object else at(value, "json_schema", "schema")
        elif name == "stop" and isinstance(value, str):
            options[name] = [value]
        elif name in _NOT_OPTIONS:
            request[name] = value
        else:
            options[name] = value
    return request | {"options": options}


def as_completion(content: bytes) -> bytes:
    """Ollama's reply as a chat completion. An error, or anything else, is left as it is."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return content
    if not at(body, "message") or at(body, "error"):
        return content
    text, thinking = at(body, "message", "content"), at(body, "message", "thinking")
    choice = {
        "message": {"content": text, "reasoning": thinking},
        # It gives up on a reply that repeats one token, and would do so on every try.
        "finish_reason": body.get("done_reason") if body.get("done") else "unfinished",
        "logprobs": {"content": body.get("logprobs")},
    }
    usage = {
        "prompt_tokens": body.get("prompt_eval_count"),
        "completion_tokens": body.get("eval_count"),
    }
    whose = {"model": body.get("model"), "system_fingerprint": FINGERPRINT}
    return json.dumps({**whose, "choices": [choice], "usage": usage}).encode()
