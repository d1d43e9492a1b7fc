"""Where a result comes from, and what its models are called."""

from collections import Counter
from collections.abc import Iterable

from bsync.experiment.settings import without_precision

PUBLISHED = "published:Liu (2026)"
KINDS_OF_ORIGIN = {
    "recorded": "recorded calls of {}",
    "simulated": "simulations ({})",
    "imported": "the logs of {}",
    "published": "numbers published by {}",
    "drawn": "the drawings in {}",
}
AS_ON_ITS_CARD = {"granite-3.3-2b-instruct": "Granite-3.3-2B-Instruct"}


def short_name(model: str) -> str:
    """`local:org/name` gives `name`. Other models keep what tells them apart."""
    model = without_precision(model)
    name = model.rstrip("/").rpartition("/")[2] if model.startswith("local:") else model
    return AS_ON_ITS_CARD.get(name, name)


def by_short_name(models: Iterable[str | None]) -> dict[str, str]:
    """Each model once. Two that share a short name keep their full ones."""
    short = {model: short_name(model) for model in models if model}
    uses = Counter(short.values())
    return {name if uses[name] == 1 else model: model for model, name in short.items()}


def by_kind(origins: Iterable[str]) -> dict[str, list[str]]:
    """An origin is a model, `simulated:…` or PUBLISHED."""
    found: dict[str, list[str]] = {}
    for origin in dict.fromkeys(origins):
        kind, _, name = origin.partition(":")
        if kind not in KINDS_OF_ORIGIN:
            kind, name = "recorded", short_name(origin)
        found.setdefault(kind, []).append(name or "default agents")
    return found


def stamp_of(origins: Iterable[str]) -> str:
    """Where something comes from."""
    return "; ".join(f"{kind}: {', '.join(names)}" for kind, names in by_kind(origins).items())
