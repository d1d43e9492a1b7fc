"""Puts a copy of the compendium in the wheel, for `bsync new`."""

from pathlib import Path
from runpy import run_path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryTheCompendium(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        for file in run_path(str(root / "bsync/study/contents.py"))["compendium_files"](root):
            build_data["force_include"][str(root / file)] = f"bsync/compendium/{file.as_posix()}"
