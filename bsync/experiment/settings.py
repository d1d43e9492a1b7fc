"""Tables of settings that people type, and how a mistake in one is told."""

import re
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from bsync.errors import suggestion

_AS_JSON = TypeAdapter(dict[str, JsonValue], config=ConfigDict(allow_inf_nan=False))
_NUMBERS = (int, float, int | None, float | None)


def explain(error: ValidationError) -> str:
    """Each mistake with its key, such as `personas[2].temperature`. Lists count from 1."""
    lines = []
    for mistake in error.errors():
        parts = (f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in mistake["loc"])
        key = "".join(parts).lstrip(".")
        message = mistake["msg"].removeprefix("Value error, ")
        lines.append(f"{key}: {message}" if key else message)
    return "; ".join(lines)


def tidy_key(key: str) -> str:
    """A key as it was typed, in lower case and with underscores."""
    return re.sub(r"[-\s]+", "_", key.strip().lower())


class Settings(BaseModel):
    """A TOML table. Keys may be typed in any letter case, and an unknown one is an error."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        folded = {}
        for key, value in table.items():
            name = tidy_key(key)
            if name not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(name, cls.model_fields)}")
            if name in folded:
                raise ValueError(f"the key '{name}' is given twice")
            if isinstance(value, bool) and cls.model_fields[name].annotation in _NUMBERS:
                raise ValueError(f"'{name}' must be a number")
            folded[name] = value
        return folded


class RequestSettings(Settings):
    """What changes a model's replies. These are logged, and their defaults are frozen."""

    max_tokens: int = Field(default=256, ge=1)
    token_cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    json_mode: Literal["off", "json_object", "json_schema"] = "off"
    temperature: Literal["persona", "omit"] = "persona"
    seed: Literal["send", "omit"] = "send"
    system_role: bool = True
    logprobs: bool = False
    dtype: Literal["float32", "bfloat16"] = "float32"
    extra: dict[str, Any] = {}
    reply_format: Literal["json", "digits"] = Field(default="json", exclude=True)
    """How a local model gives a distribution. It changes no other call, so it is left out of
    dumps, and an experiment logs it only where it applies."""

    @field_validator("extra")
    @classmethod
    def _leaves_the_protocol_alone(cls, extra: dict[str, Any]) -> dict[str, Any]:
        _AS_JSON.validate_python(extra)  # Apart, since a table would strip a stop string's spaces.
        fixed = {"model", "messages", "seed", "temperature", "stream", "n", "api_key"}
        for name in sorted(extra.keys() & (fixed | {"max_tokens", "max_completion_tokens"})):
            raise ValueError(f"'{name}' cannot be set as an extra field")
        return extra


class ModelSettings(RequestSettings):
    """A model's table in study.toml: its request settings, and how to reach and pay for it."""

    base_url: str | None = None
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    concurrency: int = Field(default=8, ge=1, le=1024)
    timeout: float = Field(default=120, gt=0)
    price_in: float | None = Field(default=None, ge=0)
    price_out: float | None = Field(default=None, ge=0)
    vision: bool = True
    served_as: list[str] = []
    scheduler: str | None = None

    @property
    def request(self) -> RequestSettings:
        """The part that changes its replies."""
        values = {name: getattr(self, name) for name in RequestSettings.model_fields}
        return RequestSettings(**values)


class Study(Settings):
    """What study.toml says."""

    title: str | None = None
    authors: list[str] = []
    notebooks: list[str] = []
    parameters: dict[str, Any] = {}
    models: dict[str, ModelSettings] = {}

    @field_validator("parameters")
    @classmethod
    def _tidy_keys(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        names = [tidy_key(key) for key in parameters]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the key '{name}' is given twice")
        return dict(zip(names, parameters.values(), strict=True))

    @field_validator("models")
    @classmethod
    def _tidy_names(cls, models: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
        for name in models:
            if ":" not in name:
                raise ValueError(f"'{name}' is no model name. Write [models.\"PROVIDER:NAME\"]")
        tidy = {tidy_model_name(name): settings for name, settings in models.items()}
        for name, settings in tidy.items():
            if settings.reply_format == "digits" and not name.startswith("local:"):
                raise ValueError(f"'{name}' writes JSON. Only a local: model can be held to digits")
        if len(tidy) < len(models):
            raise ValueError("a model is given twice")
        return tidy

    def settings_for(self, model: str) -> ModelSettings:
        """That model's table, or the defaults if it has none."""
        model = tidy_model_name(model)
        plain = without_precision(model)
        settings = self.models.get(model) or self.models.get(plain) or ModelSettings()
        if plain != model:
            return settings.model_copy(update={"dtype": "bfloat16"})
        return settings


def without_precision(model: str) -> str:
    """A local model's name may end in its precision, so that one study can use it at two."""
    return model.removesuffix(":bfloat16") if model.startswith("local:") else model


def tidy_model_name(model: str) -> str:
    """The name without stray case or spaces."""
    provider, colon, name = model.partition(":")
    return provider.strip().lower() + colon + name.strip()
