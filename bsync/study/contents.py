"""The files that make a compendium. The wheel's build hook reads this too, so it stands alone."""

from pathlib import Path

PARTS = ("study.toml", "LICENSE", "CITATION.cff", "notebooks", "data", "docs", "figures", "paper")


def compendium_files(root: Path) -> list[Path]:
    """The files of the compendium at `root`, relative to it, without caches and locks."""
    found = (path for part in PARTS for path in (root / part, *sorted((root / part).rglob("*"))))
    files = (path.relative_to(root) for path in found if path.is_file())
    return [
        file
        for file in files
        if file.suffix != ".lock" and not any(part.startswith((".", "__")) for part in file.parts)
    ]
