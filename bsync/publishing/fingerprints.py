"""Tells the runs that a paper's prose was written for from any other."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bsync.errors import BsyncError
from bsync.experiment.conversations import Conversations
from bsync.experiment.design import Run
from bsync.experiment.draws import digest

WRITTEN_FOR = "paper/written-for.toml"


def _identity(entry: Run | Conversations) -> list[Any]:
    if isinstance(entry, Run):
        variant = [entry.protocol.__name__] if entry.protocol else []
        return [entry.experiment.key, entry.arms, entry.reps, entry.rounds, *variant]
    return [entry.identities, entry.seed]


def fingerprint(plan: Mapping[Any, Run | Conversations], settings: Sequence[Any]) -> str:
    """A digest of what a notebook asks, and of the other settings that shape its results."""
    asked = [(str(name), _identity(entry)) for name, entry in plan.items()]
    return digest(asked, [repr(setting) for setting in settings]).hex()[:12]


def entry_name(notebook: str) -> str:
    """Where a notebook's manifest holds its fingerprint."""
    return f"fingerprint of {notebook}"


def written_for(root: Path) -> dict[str, str]:
    """The fingerprint of each notebook that `paper/main.typ` describes, if it names any."""
    path = root / WRITTEN_FOR
    if not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BsyncError(f"Cannot read {WRITTEN_FOR}: {error}") from None
