"""From a MODEL string to something that answers requests."""

import json
from contextlib import suppress
from pathlib import Path

from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.local import LocalModel
from bsync.calls.backends.model import Model
from bsync.calls.backends.providers import PROVIDERS
from bsync.calls.backends.simulated import SimulatedAgents
from bsync.errors import BsyncError, import_extra, suggestion
from bsync.experiment.settings import ModelSettings, tidy_model_name, without_precision

KINDS = (*PROVIDERS, "local", "simulated")


def checked_model_name(model: str) -> str:
    """The name without stray case or spaces, or an error that says what is wrong with it."""
    model = tidy_model_name(model)
    kind, colon, name = model.partition(":")
    if not colon or not (name or kind == "simulated"):
        raise BsyncError(
            f"'{model}' is not a model. Write KIND:NAME, where KIND is one of {', '.join(KINDS)}."
        )
    if kind not in KINDS:
        raise BsyncError(f"'{kind}' is not a kind of model. {suggestion(kind, KINDS)}")
    if kind == "simulated":
        SimulatedAgents.parse(name)
    return model


def is_simulated(model: str) -> bool:
    """Whether the name is that of simulated agents, whose replies are no calls."""
    return model.startswith("simulated:")


def can_see(model: str, settings: ModelSettings) -> bool:
    """Whether a model takes pictures, as far as is known without a download or a call."""
    if is_simulated(model) or not settings.vision:
        return False
    kind, _, name = without_precision(model).partition(":")
    config = Path(name, "config.json")
    if kind == "local" and config.is_file():
        return "vision_config" in json.loads(config.read_bytes())
    return True


def server_of(model: str, settings: ModelSettings) -> str | None:
    """Where a call would go now. Reading a log needs no URL, so there may be none."""
    kind = model.partition(":")[0]
    if kind in PROVIDERS:
        with suppress(BsyncError):
            return Endpoint(kind, settings.base_url, settings.key_variable).shown
    return None


def check_ready(model: str, settings: ModelSettings, must_see: bool = False) -> None:
    """Fail as the first call would for want of a key, URL, package or sight, and make no call."""
    kind, _, name = without_precision(model).partition(":")
    if kind == "local" and not settings.scheduler:
        checkpoint = import_extra(f"{__name__}.checkpoint", "local", "A local: model")
        config = checkpoint.read_config(name)
        if must_see and config.model_type != checkpoint.VISION_ARCHITECTURE:
            raise checkpoint.cannot_see(name)
    open_model(model, settings).close()


def open_model(model: str, settings: ModelSettings) -> Model:
    """What answers the requests of the model with that name."""
    kind, _, name = without_precision(model).partition(":")
    if kind == "local":
        return LocalModel(name, settings)
    # Most runs only read logs, and need not import an HTTP client.
    from bsync.calls.backends.served import ServedModel

    return ServedModel(kind, name, settings)
