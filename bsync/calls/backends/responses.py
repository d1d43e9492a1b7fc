"""Reads a server's response: its reply, how that ended, and the tokens that were billed."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.failures import CHECK_URL, ErrorReader, Failure, complaint_in, retry_after
from bsync.calls.backends.model import CUT_OFF, Candidate, Problem, Reply
from bsync.calls.backends.untrusted_json import as_list, as_table, as_text, at
from bsync.calls.requests import Request

ONLY_THINKING = "the server marked the whole reply as thinking"

# Reasons that a reply ended.
_COMPLETE = ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed")
_AT_THE_CAP = ("length", "max_tokens")
_FILTERED = (
    "content_filter",
    "safety",
    "prohibited_content",
    "recitation",
    "blocklist",
    "spii",
    "sensitive",
)
_INTERRUPTED = ("error", "network_error", "abort", "aborted", "insufficient_system_resource")


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def _tokens(usage: dict[str, Any]) -> tuple[int | None, int | None]:
    """Billed tokens in and out. Some servers count thinking outside `completion_tokens`."""
    prompt, reply = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    if not prompt:  # No prompt is free, so a count of 0 means that the server did not count.
        return None, None
    thinking = _count(at(usage, "completion_tokens_details", "reasoning_tokens")) or 0
    if reply is not None and thinking > reply:
        reply += thinking
    rest = (_count(usage.get("total_tokens")) or 0) - prompt
    return prompt, rest if rest > (reply or 0) else reply


def _candidate(entry: Any) -> Candidate:
    logprob: Any = as_table(entry).get("logprob")
    is_number = type(logprob) in (int, float) and -1e9 < logprob < 1e-3
    return Candidate(as_text(as_table(entry).get("token")), logprob if is_number else -math.inf)


def _listed_tokens(choice: dict[str, Any]) -> tuple[list[Candidate], ...]:
    tokens = []
    for written in as_list(at(choice, "logprobs", "content")):
        likeliest = as_list(at(written, "top_logprobs"))
        tokens.append([_candidate(entry) for entry in [written, *likeliest]])
    return tuple(tokens)


def _body_of(text: str) -> dict[str, Any]:
    try:
        body = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {}
    if isinstance(body, list) and body:  # Gemini's errors.
        body = body[0]
    return as_table(body)


def _details(error: Any, body: dict[str, Any], text: str) -> dict[str, Any]:
    """An error as a table, wherever in the response it stands."""
    if as_table(error):
        return error
    if complaint_in(body):
        return body
    if error:
        return {"message": error}
    is_a_web_page = text.startswith("<")
    return {"message": "" if is_a_web_page else text}


def _words_of(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "".join(as_text(part.get("text")) for part in content if at(part, "type") == "text")
    return as_text(content)


@dataclass(frozen=True)
class ResponseReader:
    """Trusts no field's presence or type. All the server's words pass through the endpoint.

    `request` is the one that the response answers, with its cap.
    """

    endpoint: Endpoint
    name: str
    request: Request

    def read(self, status: int, headers: Mapping[str, str], content: bytes) -> Reply | Failure:
        """The reply in an HTTP response, or why there is none."""
        text = content.decode("utf-8-sig", errors="replace").strip()
        body = _body_of(text)
        choices = as_list(body.get("choices"))
        choice = as_table(choices[0]) if choices else {}
        error = body.get("error") or choice.get("error")
        if error or not 200 <= status < 300:
            reader = ErrorReader(self.endpoint, self.name, self.request)
            return reader.read(status, _details(error, body, text), retry_after(headers))
        if choice:
            return self._choice(choice, body)
        if text and not text.startswith("{"):
            return Failure("unreachable", "it sent a page that is not JSON", CHECK_URL)
        return Failure("passing", "its response held no reply", retry_after=retry_after(headers))

    def _choice(self, choice: dict[str, Any], body: dict[str, Any]) -> Reply | Failure:
        message = as_table(choice.get("message"))
        finish = as_text(choice.get("finish_reason")).lower()
        text, refusal = _words_of(message), as_text(message.get("refusal"))
        tokens_in, tokens_out = _tokens(as_table(body.get("usage")))
        problem: Problem | None = None
        reason = None
        if finish.startswith(_FILTERED):
            problem, reason = "blocked", "the provider's content filter stopped the reply"
        elif refusal or finish == "refusal":
            problem, reason, text = "refused", "the model refused", refusal or text
        elif finish in _AT_THE_CAP or (not finish and self._filled_the_cap(tokens_out)):
            problem, reason = "truncated", CUT_OFF
        elif finish in _INTERRUPTED:
            return Failure("passing", f"the reply was interrupted ({finish})")
        elif not message:
            return Failure("passing", "its response held no reply")
        elif finish and finish not in _COMPLETE:
            problem, reason = "truncated", f"the reply ended on '{self.endpoint.quote(finish)}'"
        elif not finish and tokens_out is None and text.strip():
            problem, reason = "truncated", "the server gave no sign that the reply was complete"
        elif not text.strip() and (message.get("reasoning_content") or message.get("reasoning")):
            problem, reason = "empty", ONLY_THINKING
        elif not text:
            problem, reason = "empty", "the reply is empty"
        text, served = self.endpoint.clean(text), self._who_served(body)
        listed = _listed_tokens(choice)
        return Reply(text, served, problem, reason, tokens_in, tokens_out, tokens=listed)

    def _who_served(self, body: dict[str, Any]) -> str:
        served = as_text(body.get("model")) or self.name
        revision, host = as_text(body.get("system_fingerprint")), as_text(body.get("provider"))
        if revision:
            served += f"@{revision}"
        if host:
            served += f" via {host}"
        return self.endpoint.quote(served)

    def _filled_the_cap(self, tokens_out: int | None) -> bool:
        return (tokens_out or 0) >= (self.request.max_tokens or math.inf)
