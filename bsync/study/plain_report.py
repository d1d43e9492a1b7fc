"""What a plain report holds: each notebook's own results, under its title."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from bsync.publishing.artefacts import Entry
from bsync.publishing.origins import KINDS_OF_ORIGIN, by_kind
from bsync.publishing.wording import listed

RESULTS = ("figure", "table", "sentence", "claim", "number")
# What an estimate with no value leaves in its place. "X was not measured" is a whole sentence.
HOLE = re.compile(r"\[cannot be judged\]|(?<!was )not measured|\bundefined\b")


def _has_a_hole(entry: Entry) -> bool:
    return entry["kind"] in ("sentence", "claim") and bool(HOLE.search(entry["text"]))


def _sources(entries: Iterable[Entry]) -> str:
    """A sentence carries no stamp, so a simulation's could pass for a real model's."""
    origins: list[str] = []
    for entry in entries:
        origins += entry["origins"]
    kinds = [
        KINDS_OF_ORIGIN[kind].format(listed(names)) for kind, names in by_kind(origins).items()
    ]
    return f"The data here are {', and '.join(kinds)}." if kinds else ""


def section(title: str, manifest: Mapping[str, Entry]) -> dict[str, Any]:
    """The names of the results to show, in order, and how many sentences lack their numbers."""
    results = {name: entry for name, entry in manifest.items() if entry["kind"] in RESULTS}
    shown = [name for name, entry in results.items() if not _has_a_hole(entry)]
    return {
        "title": title,
        "sources": _sources(results.values()),
        "results": shown,
        "left_out": len(results) - len(shown),
    }
