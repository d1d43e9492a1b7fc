"""What an HTTP response means: a reply, a reason to try again, or a reason to stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from itertools import pairwise
from typing import Any, Literal

from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.model import (
    CUT_OFF,
    NO_ROOM,
    TOO_LONG,
    Candidate,
    Problem,
    Reply,
)
from bsync.calls.requests import Request

RESUME = "Run the same command again to resume."
CHECK_URL = "Check that the server is running, and check base_url, which usually ends in /v1."
IN_TABLE = "in the model's table in study.toml"
ONLY_THINKING = "the server marked the whole reply as thinking"
LOGPROBS = "log.?prob"

_MODERATION = re.compile(
    r"content_filter|content_policy_violation|data_?inspection_?failed|content exists risk"
    r"|(input|prompt|content) (was |is |has been )?flagged|requires moderation"
)
_BILLING = re.compile(r"arrearage|credit_balance|(spend|usage)_limit_exceeded|billing_")
_BLIND = re.compile(
    r"(not|that) support (image|vision|multimodal)|image.{0,30} (not |only |un)support"
)
_TOO_LONG = re.compile(
    r"context.(length|window).exceed|exceed_context_size|maximum (context|prompt|model) length"
    r"|(exceed(s|ed)|longer than|greater than) [\w' ]{0,30}context (length|size|window)"
    r"|(prompt|input) (is )?too long|range of input length|input token count.{0,30} exceeds"
)
_NO_ROOM = re.compile(r"could not finish the message|output limit was reached")
_IN_FLIGHT = re.compile(r"in.flight.(budget|requests)")
_ALTERNATION = re.compile(r"alternat|(successive|consecutive) (user|assistant)")
_PASSING = (408, 409, 425)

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

# What a server's complaint mentions, and the setting that answers it. The first match counts.
_SETTINGS = {
    "no endpoints": (
        'The name may be right, with no host that takes every parameter. Set seed = "omit" '
        "{table}, which Claude models need, or change json_mode, temperature, logprobs or extra "
        "there; extra = {{ provider = {{ require_parameters = false }} }} lets hosts drop them."
    ),
    "top_logprobs.*(less|most|between|max|<=)": "Set extra = {{ top_logprobs = 5 }} {table}.",
    LOGPROBS: (
        "This server or model refuses log-probabilities, as some do only while they think. Set "
        "extra = {{ {thinking_off} }} {table}, or do without logprobs."
    ),
    r"(\b|_)seed\b": 'Set seed = "omit" {table}.',
    "max_(completion_)?tokens": (
        "Change max_tokens {table}, or set token_cap_field there to the name that the server "
        'takes: "max_completion_tokens" or "max_tokens".'
    ),
    "temperature": (
        "A model that thinks may take no temperature. Set extra = {{ {thinking_off} }} {table}, "
        'or else temperature = "omit".'
    ),
    "response_format|json_schema|json_object": (
        'Change json_mode {table}. Every server takes "off", and some only one of "json_object" '
        'and "json_schema".'
    ),
    r"\broles?\b|(system|developer) (message|prompt|instruction)": (
        "Set system_role = false {table}, which puts the persona in the user's message."
    ),
    "enable_thinking": "Set extra = {{ enable_thinking = false }} {table}.",
    "thinking|reasoning": (
        "Correct extra {table}. Thinking is usually turned off by extra = {{ {thinking_off} }}."
    ),
}


@dataclass(frozen=True)
class Failure:
    """`unreachable` means that no chat API answered, which is a wrong URL unless one has before."""

    kind: Literal["passing", "throttled", "unreachable", "fatal"]
    cause: str
    remedy: str = RESUME
    retry_after: float | None = None
    may_be_billed: bool = False


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (wait := float(headers.get(name, ""))) < math.inf:
                return wait / per_second
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, date.timestamp() - time.time())
    return None


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def _tokens(usage: dict[str, Any]) -> tuple[int | None, int | None]:
    """Billed tokens in and out. Some servers count thinking outside `completion_tokens`."""
    prompt, reply = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    if not prompt:  # No prompt is free, so a count of 0 means that the server did not count.
        return None, None
    thinking = _count(_table(usage.get("completion_tokens_details")).get("reasoning_tokens")) or 0
    if reply is not None and thinking > reply:
        reply += thinking
    rest = (_count(usage.get("total_tokens")) or 0) - prompt
    return prompt, rest if rest > (reply or 0) else reply


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _candidate(entry: Any) -> Candidate:
    logprob: Any = _table(entry).get("logprob")
    is_number = type(logprob) in (int, float) and -1e9 < logprob < 1e-3
    return Candidate(_text(_table(entry).get("token")), logprob if is_number else -math.inf)


def _complaint(error: dict[str, Any]) -> str:
    """An error's message, with the fields that it faults and the words of the host behind it."""
    parts = [error.get("message"), error.get("detail"), _table(error.get("metadata")).get("raw")]
    faults = error.get("detail") or error.get("details")
    for fault in map(_table, _list(faults)):
        if isinstance(place := fault.get("loc"), list):
            parts.append(f"{'.'.join(map(str, place))}: {_text(fault.get('msg'))}")
    return " ".join(filter(None, map(_text, parts)))


def _turns_out_of_order(request: Request) -> str | None:
    """For a template that wants the user and the assistant to take turns."""
    spoken = [
        (f"{number} ({content[:40]!r})", role)
        for number, (role, content) in enumerate(request.turns, 1)
        if role in ("user", "assistant")
    ]
    for (first, role), (second, next_role) in pairwise(spoken):
        if role == next_role:
            return (
                f"Turns {first} and {second} are both the {role}'s, and this model wants the roles "
                "to alternate. Join them into one message."
            )
    if spoken and spoken[0][1] == "assistant":
        return f"Turn {spoken[0][0]} is the assistant's. This model wants the user to begin."
    return None


@dataclass(frozen=True)
class ResponseReader:
    """Trusts no field's presence or type. All the server's words pass through the endpoint.

    `request` is the one that the response answers, with its cap.
    """

    endpoint: Endpoint
    name: str
    request: Request

    def read(self, status: int, headers: Mapping[str, str], content: bytes) -> Reply | Failure:
        text = content.decode("utf-8-sig", errors="replace").strip()
        try:
            body = json.loads(text, strict=False)
        except (ValueError, RecursionError):
            body = {}
        body = _table(body[0] if isinstance(body, list) and body else body)  # Gemini's errors.
        choices = body.get("choices")
        choice = _table(choices[0]) if isinstance(choices, list) and choices else {}
        error = body.get("error") or choice.get("error")
        if error or not 200 <= status < 300:
            plain = error or ("" if text.startswith("<") else text)
            details = _table(error) or (body if _complaint(body) else {"message": plain})
            return self._error(status, details, retry_after(headers))
        if choice:
            return self._choice(choice, body)
        if text and not text.startswith("{"):
            return Failure("unreachable", "it sent a page that is not JSON", CHECK_URL)
        return Failure("passing", "its response held no reply", retry_after=retry_after(headers))

    def _choice(self, choice: dict[str, Any], body: dict[str, Any]) -> Reply | Failure:
        message, finish = _table(choice.get("message")), _text(choice.get("finish_reason")).lower()
        content = message.get("content")
        if isinstance(content, list):
            parts = (part for part in map(_table, content) if part.get("type") == "text")
            content = "".join(_text(part.get("text")) for part in parts)
        text, counts = _text(content), _tokens(_table(body.get("usage")))
        problem: Problem | None = None
        reason = None
        if finish.startswith(_FILTERED):
            problem, reason = "blocked", "the provider's content filter stopped the reply"
        elif (refusal := _text(message.get("refusal"))) or finish == "refusal":
            problem, reason, text = "refused", "the model refused", refusal or text
        elif finish in _AT_THE_CAP or (not finish and self._filled_the_cap(counts[1])):
            problem, reason = "truncated", CUT_OFF
        elif finish in _INTERRUPTED:
            return Failure("passing", f"the reply was interrupted ({finish})")
        elif not message:
            return Failure("passing", "its response held no reply")
        elif finish and finish not in _COMPLETE:
            problem, reason = "truncated", f"the reply ended on '{self.endpoint.quote(finish)}'"
        elif not finish and counts[1] is None and text.strip():
            problem, reason = "truncated", "the server gave no sign that the reply was complete"
        elif not text.strip() and (message.get("reasoning_content") or message.get("reasoning")):
            problem, reason = "empty", ONLY_THINKING
        elif not text:
            problem, reason = "empty", "the reply is empty"

        served = _text(body.get("model")) or self.name
        if revision := _text(body.get("system_fingerprint")):
            served += f"@{revision}"
        if host := _text(body.get("provider")):
            served += f" via {host}"
        text, served = self.endpoint.clean(text), self.endpoint.quote(served)
        tokens = tuple(
            list(map(_candidate, [entry, *_list(_table(entry).get("top_logprobs"))]))
            for entry in _list(_table(choice.get("logprobs")).get("content"))
        )
        return Reply(text, served, problem, reason, *counts, tokens=tokens)

    def _filled_the_cap(self, tokens_out: int | None) -> bool:
        return (tokens_out or 0) >= (self.request.max_tokens or math.inf)

    def _error(self, status: int, error: dict[str, Any], wait: float | None) -> Reply | Failure:
        # OpenRouter sends errors in a 200, with the real status as their code.
        if status < 300 and re.fullmatch(r"[45][0-9][0-9]", str(error.get("code"))):
            status = int(error["code"])
        metadata = _table(error.get("metadata"))
        labels = (error.get("code"), error.get("type"), metadata.get("error_type"))
        codes = " ".join(map(_text, labels)).lower()
        message = self.endpoint.quote(_complaint(error) or codes)
        said = f"{codes} {_text(error.get('param'))} {message}".lower()
        cause = f"HTTP {status}: {message}" if message else f"HTTP {status}"

        refused = "refusal" in codes.split()
        flagged = refused or _MODERATION.search(said) or "reasons" in metadata
        if flagged and status in (200, 400, 403, 422, 451):
            return Reply("", self.name, "refused" if refused else "blocked", cause)
        if status in (200, 400, 413, 422):
            if _NO_ROOM.search(said):
                return Reply("", self.name, "truncated", NO_ROOM)
            if _TOO_LONG.search(said):
                return self._too_long(cause)
        if status == 402 and _IN_FLIGHT.search(f"{said} {_text(metadata.get('reason'))}"):
            # OpenRouter holds credit for each open call, and frees it when the call ends.
            remedy = f"Add credit, or lower the concurrency. {RESUME}"
            return Failure("throttled", cause, remedy, wait)
        no_quota = "insufficient_quota" in codes
        unpaid = no_quota and not self.endpoint.provider.quota_is_throttle
        if status == 402 or unpaid or _BILLING.search(codes):
            return Failure("fatal", cause, f"Check your account's billing and limits. {RESUME}")
        if status == 429 or (status < 300 and (no_quota or "rate_limit" in codes)):
            return Failure("throttled", cause, f"Wait, or lower the concurrency. {RESUME}", wait)
        if _BLIND.search(said):
            return Failure("fatal", cause, f"Use a vision model, or set vision = false {IN_TABLE}.")
        unexplained = status < 300 and "invalid_request" not in codes
        if unexplained or status in _PASSING or (status >= 500 and status != 501):
            # Some servers report a chat template's objection as their own fault.
            return Failure("passing", cause, f"{self._setting(said)} {RESUME}".lstrip(), wait)
        return Failure("fatal", cause, self._remedy(status, said))

    def _too_long(self, cause: str) -> Reply | Failure:
        """A context that is small only by default is worth stopping for. Another is the model's."""
        if remedy := self.endpoint.provider.raise_context:
            return Failure("fatal", cause, f"{remedy} {RESUME}")
        return Reply("", self.name, "blocked", TOO_LONG)

    def _setting(self, said: str) -> str:
        if _ALTERNATION.search(said) and (remedy := _turns_out_of_order(self.request)):
            return remedy
        # A model's own name may hold a word such as "seed" or "thinking".
        said = re.sub(rf"(?<!\w){re.escape(self.name.lower())}(?!\w)", "", said)
        remedy = next((text for words, text in _SETTINGS.items() if re.search(words, said)), "")
        return remedy.format(table=IN_TABLE, thinking_off=self.endpoint.provider.thinking_off)

    def _remedy(self, status: int, said: str) -> str:
        if 300 <= status < 400:
            return "Redirects are not followed, since they would carry the key. Correct base_url."
        if status == 401 or (status == 403 and not re.search(LOGPROBS, said)):
            variable = self.endpoint.provider.key_variable
            if not variable:
                return f"To send a key, name its environment variable as key_variable {IN_TABLE}."
            return f"Check the key in {variable}, and that it may use this model."
        if setting := self._setting(said):
            return setting
        if status in (404, 405, 501):
            about_model = "model" in said or "deployment" in said
            return self.endpoint.provider.unknown_model if about_model else CHECK_URL
        return f"Check the model's name, and the settings {IN_TABLE}."
