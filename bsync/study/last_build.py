"""The parameters behind the results that the paper now holds, kept beside those results."""

import json
from collections.abc import Mapping
from pathlib import Path

from bsync.errors import BsyncError
from bsync.study.notebooks import LastRun
from bsync.study.parameters import as_json

RECORD = "paper/numbers/parameters.json"


def read(root: Path) -> dict[str, LastRun]:
    """By notebook, what the study at `root` was last built with."""
    path = root / RECORD
    if not path.exists():
        return {}
    try:
        runs = json.loads(path.read_bytes())
        return {name: LastRun(dict(r["own"]), dict(r["injected"])) for name, r in runs.items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        raise BsyncError(f"Cannot read {RECORD}. Delete it, and build all notebooks.") from None


def write(root: Path, runs: Mapping[str, LastRun]) -> None:
    """Record, in the study at `root`, what each notebook has run with."""
    content = {name: as_json(runs[name]._asdict()) for name in sorted(runs)}
    (root / RECORD).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8", newline="\n")
