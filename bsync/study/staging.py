"""Files are made aside, and then replace the old ones all together or not at all."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bsync.errors import writing_in


@contextmanager
def stage_in(folder: Path, prefix: str) -> Iterator[Path]:
    """A temporary folder inside that one, from which files can be moved without copying."""
    with writing_in(folder), TemporaryDirectory(dir=folder, prefix=prefix) as temporary:
        yield Path(temporary).resolve()


def replace_together(changes: Mapping[Path, Path | None], stage: Path) -> None:
    """Move each new file onto its path, or for None remove that. Even Ctrl-C leaves no mixture."""
    spares = {old: stage / f".spare-{i}" for i, old in enumerate(changes) if old.exists()}
    for old, spare in spares.items():
        shutil.copy2(old, spare)
    begun = []
    try:
        for old, new in changes.items():
            begun.append(old)
            if new:
                old.parent.mkdir(parents=True, exist_ok=True)
                new.replace(old)
            else:
                old.unlink(missing_ok=True)
    except BaseException:
        for old in begun:  # In this order, since the last may be one that cannot be written.
            if old in spares:
                spares[old].replace(old)
            else:
                old.unlink(missing_ok=True)
        raise
