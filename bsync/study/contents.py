"""The files that make a compendium. The wheel's build hook reads this too, so it stands alone."""

from pathlib import Path

PARTS = ("study.toml", "LICENSE", "CITATION.cff", "notebooks", "data", "docs", "figures", "paper")


def compendium_files(root: Path) -> list[Path]:
    """The files of the compendium at `root`, relative to it, without caches and locks."""
    files = []
    for part in PARTS:
        for path in (root / part, *sorted((root / part).rglob("*"))):
            file = path.relative_to(root)
            is_cache = any(name.startswith(".") or name == "__pycache__" for name in file.parts)
            if path.is_file() and file.suffix != ".lock" and not is_cache:
                files.append(file)
    return files
