"""Writes the files of a new study: a copy of the compendium, or a blank one."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from bsync.study.contents import compendium_files
from bsync.study.root import PACKAGE, shipped_compendium

BLANK = PACKAGE / "study/blank"
TYPESETTING = ("paper/results.typ", "paper/listing.typ", "paper/style.typ")
"""A blank study takes these from the compendium. They hold no prose."""


def _copy(files: Iterable[Path | str], source: Path, folder: Path) -> None:
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / file)


def copy_compendium(folder: Path) -> None:
    """Put our whole study in the folder."""
    _copy(compendium_files(shipped_compendium()), shipped_compendium(), folder)


def start_blank(folder: Path, title: str | None) -> None:
    """Put a study of one short notebook in the folder. With no title, it takes the notebook's."""
    _copy([*compendium_files(BLANK), "README.md"], BLANK, folder)
    _copy(TYPESETTING, shipped_compendium(), folder)
    if title:
        first_line = f"title = {json.dumps(title, ensure_ascii=False)}"
    else:
        first_line = '# title = "My study"  # With one notebook, its heading is the default.'
    settings = (BLANK / "study.toml").read_text(encoding="utf-8")
    (folder / "study.toml").write_text(f"{first_line}\n{settings}", "utf-8", errors="replace")
