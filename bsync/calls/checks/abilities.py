"""Refuses, before any call, a request that a model cannot answer or a setting that it ignores."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from bsync.calls.backends import can_see, is_simulated
from bsync.errors import BsyncError, import_extra
from bsync.experiment.asks import Ask
from bsync.experiment.settings import ModelSettings
from bsync.reading.schemas import validator_for

OBEYED = {
    # These give what probabilities they have, whether or not logprobs asks for them.
    "local": {"max_tokens", "system_role", "dtype", "logprobs"},
    "function": {"max_tokens", "system_role", "temperature", "seed", "logprobs"},
}
OBEYED_BY_A_SERVER = OBEYED["function"] | {"token_cap_field", "extra", "json_mode"}


def check_ask(ask: Ask, model: str, table: ModelSettings, settings: Mapping[str, Any]) -> None:
    """Raise an error unless the model can answer. `settings` are its table's unusual ones."""
    _check_settings(ask, model, settings)
    if ask.pictures and not can_see(model, table):
        raise BsyncError(f"A request has a picture, and {model} cannot see. Use a vision model.")
    if ask.schema:
        _check_schema(ask.schema, model)


def _check_settings(ask: Ask, model: str, settings: Mapping[str, Any]) -> None:
    obeyed = OBEYED.get(model.partition(":")[0], OBEYED_BY_A_SERVER)
    for name in settings:
        if name not in obeyed:
            raise BsyncError(
                f"`ask` cannot obey {name} for {model}. Remove it from that model's table in "
                "study.toml."
            )
    if ask.design:  # The source's protocol uses these two where they apply, and its report says so.
        return
    if "json_mode" in settings and not (ask.categories or ask.schema):
        raise BsyncError(
            f"`ask` cannot obey json_mode for {model} without `categories` or a `schema`. Give it "
            "one, or remove json_mode from that model's table in study.toml."
        )
    if settings.get("temperature") == "omit" and ask.temperature != 1:
        raise BsyncError(
            f"`ask` has temperature={ask.temperature:g}, but the table of {model} in study.toml "
            'has temperature = "omit", so none would be sent. Remove one of the two.'
        )


@cache
def _check_schema(schema: str, model: str) -> None:
    validator_for(schema)
    if is_simulated(model):
        raise BsyncError(
            "Simulated agents cannot follow a schema. Use a real model, or a function."
        )
    if model.startswith("local:"):
        matcher = import_extra("llguidance", "local", "A schema on a local: model").LLMatcher
        fault = matcher.validate_grammar(matcher.grammar_from_json_schema(json.loads(schema)))
        if fault:
            raise BsyncError(f"{model} cannot be held to this schema: {fault.splitlines()[0]}")
