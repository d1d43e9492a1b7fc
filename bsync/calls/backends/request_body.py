"""A request in the form of the chat completions API."""

import json
from typing import Any

from bsync.calls.backends.chats import chat, under
from bsync.calls.backends.providers import Provider
from bsync.calls.requests import Request
from bsync.experiment.settings import RequestSettings


def body_of(
    request: Request,
    name: str,
    settings: RequestSettings,
    provider: Provider,
    fields: dict[str, Any],
) -> dict[str, Any]:
    """What is posted to the model `name`. The further `fields` override ours."""
    request = under(settings, request)
    body: dict[str, Any] = {"model": name, "messages": chat(request)}
    body[settings.token_cap_field or provider.token_cap_field] = request.max_tokens
    if provider.takes_seed and settings.seed != "omit":
        body["seed"] = request.seed
    if settings.temperature != "omit":
        body["temperature"] = request.temperature
    if request.reply_format == "json" and settings.json_mode != "off":
        body["response_format"] = _format_of_a_distribution(request.categories, settings.json_mode)
    if request.schema:
        body["response_format"] = _format_of_a_schema(request.schema, settings.json_mode, provider)
    wants_logprobs = settings.logprobs and request.reply_format == "letter"
    if wants_logprobs:
        body |= {"logprobs": True, "top_logprobs": provider.top_logprobs}
    body |= fields
    if settings.logprobs and not wants_logprobs:
        body.pop("top_logprobs", None)  # Servers refuse the length of a list that is not asked for.
    return body


def _format_of_a_distribution(categories: tuple[str, ...], json_mode: str) -> dict[str, Any]:
    if json_mode == "json_object":
        return {"type": "json_object"}
    schema = {
        "type": "object",
        "properties": {name: {"type": "number"} for name in categories},
        "required": list(categories),
        "additionalProperties": False,
    }
    named = {"name": "probabilities", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def _format_of_a_schema(schema: str, json_mode: str, provider: Provider) -> dict[str, Any]:
    """Not strict, which would refuse most schemas. The reply is checked against it here."""
    if json_mode == "json_object" or (json_mode == "off" and not provider.takes_a_schema):
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": json.loads(schema)}}
