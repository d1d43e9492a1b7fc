"""What a server's error means: a missing reply, a reason to try again, or a reason to stop."""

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
from bsync.calls.backends.model import NO_ROOM, TOO_LONG, Reply
from bsync.calls.backends.untrusted_json import as_list, as_table, as_text
from bsync.calls.requests import Request

RESUME = "Run the same command again to resume."
CHECK_URL = "Check that the server is running, and check base_url, which usually ends in /v1."
IN_TABLE = "in the model's table in study.toml"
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
_FORMAT = "response_format|json_schema|json_object"
_PASSING = (408, 409, 425)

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
    _FORMAT: (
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
_OTHER_FORMAT = (
    f'Simplify the schema, or set json_mode {IN_TABLE}. With "json_object" the server is asked '
    'only for JSON, and with "json_schema" to hold the reply to the schema.'
)


@dataclass(frozen=True)
class Failure:
    """A try that gave no reply.

    `unreachable` means that no chat API answered, which is a wrong URL unless one has before.
    """

    kind: Literal["passing", "throttled", "unreachable", "fatal"]
    cause: str
    remedy: str = RESUME
    retry_after: float | None = None
    may_be_billed: bool = False


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            wait = float(headers.get(name, ""))
            if 0 <= wait < math.inf:
                return wait / per_second
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, date.timestamp() - time.time())
    return None


def complaint_in(error: dict[str, Any]) -> str:
    """An error's message, with the fields that it faults and the words of the host behind it."""
    parts = [error.get("message"), error.get("detail"), as_table(error.get("metadata")).get("raw")]
    faults = error.get("detail") or error.get("details")
    for fault in map(as_table, as_list(faults)):
        place = fault.get("loc")
        if isinstance(place, list):
            parts.append(f"{'.'.join(map(str, place))}: {as_text(fault.get('msg'))}")
    return " ".join(filter(None, map(as_text, parts)))


def _turns_out_of_order(request: Request) -> str | None:
    """For a template that wants the user and the assistant to take turns."""
    spoken = []
    for number, (role, content) in enumerate(request.turns, 1):
        if role in ("user", "assistant"):
            spoken.append((f"{number} ({content[:40]!r})", role))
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
class ErrorReader:
    """Reads the errors with which the model `name` answers that request."""

    endpoint: Endpoint
    name: str
    request: Request

    def read(self, status: int, error: dict[str, Any], wait: float | None) -> Reply | Failure:
        """A reply with a problem, if the error concerns this request alone, or else a failure."""
        # OpenRouter sends errors in a 200, with the real status as their code.
        if status < 300 and re.fullmatch(r"[45][0-9][0-9]", str(error.get("code"))):
            status = int(error["code"])
        metadata = as_table(error.get("metadata"))
        labels = (error.get("code"), error.get("type"), metadata.get("error_type"))
        codes = " ".join(map(as_text, labels)).lower()
        message = self.endpoint.quote(complaint_in(error) or codes)
        said = f"{codes} {as_text(error.get('param'))} {message}".lower()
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
        if status == 402 and _IN_FLIGHT.search(f"{said} {as_text(metadata.get('reason'))}"):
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
        remedy = self.endpoint.provider.raise_context
        if remedy:
            return Failure("fatal", cause, f"{remedy} {RESUME}")
        return Reply("", self.name, "blocked", TOO_LONG)

    def _setting(self, said: str) -> str:
        out_of_order = _turns_out_of_order(self.request)
        if out_of_order and _ALTERNATION.search(said):
            return out_of_order
        # A model's own name may hold a word such as "seed" or "thinking".
        said = re.sub(rf"(?<!\w){re.escape(self.name.lower())}(?!\w)", "", said)
        if self.request.schema and re.search(_FORMAT, said):
            return _OTHER_FORMAT
        thinking_off = self.endpoint.provider.thinking_off
        for words, remedy in _SETTINGS.items():
            if re.search(words, said):
                return remedy.format(table=IN_TABLE, thinking_off=thinking_off)
        return ""

    def _remedy(self, status: int, said: str) -> str:
        if 300 <= status < 400:
            return "Redirects are not followed, since they would carry the key. Correct base_url."
        if status == 401 or (status == 403 and not re.search(LOGPROBS, said)):
            variable = self.endpoint.provider.key_variable
            if not variable:
                return f"To send a key, name its environment variable as key_variable {IN_TABLE}."
            return f"Check the key in {variable}, and that it may use this model."
        setting = self._setting(said)
        if setting:
            return setting
        if status in (404, 405, 501):
            about_model = "model" in said or "deployment" in said
            return self.endpoint.provider.unknown_model if about_model else CHECK_URL
        return f"Check the model's name, and the settings {IN_TABLE}."
