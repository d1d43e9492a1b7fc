"""Keeps a notebook in its own study, though papermill starts it in the caller's folder."""

import os
from pathlib import Path
from typing import Any

import psutil
from IPython import get_ipython

from bsync.errors import notice
from bsync.study.root import root_above


def _launcher() -> psutil.Process | None:
    """The program that started this kernel, past a launcher that only passes its arguments on."""
    kernel = psutil.Process()
    for process in kernel.parents():
        if process.cmdline()[1:] != kernel.cmdline()[1:]:
            return process
    return None


def _notebook_given_to_papermill() -> Path | None:
    """papermill tells a kernel nothing of its notebook, so only its command line can."""
    if not hasattr(get_ipython(), "kernel"):
        return None
    try:
        launcher = _launcher()
        if launcher is None:
            return None
        words, folder = launcher.cmdline(), launcher.cwd()
    except psutil.Error:
        return None
    if "papermill" not in (Path(word).stem for word in words[:3]):
        return None
    for word in words:
        if word.endswith(".ipynb"):
            return Path(folder, word) if os.path.isfile(Path(folder, word)) else None
    return None


def move_to_own_study(given: dict[str, Any]) -> dict[str, Any]:
    """Returns those of the `given` parameters that named a file from the folder that was left."""
    notebook = _notebook_given_to_papermill()
    root = root_above(notebook.parent.resolve()) if notebook else None
    if root is None or root == root_above(Path.cwd()):
        return {}
    files = {
        name: os.path.abspath(value)
        for name, value in given.items()
        if isinstance(value, str) and os.path.isfile(value)
    }
    os.chdir(root)
    notice(f"This notebook belongs to the study in {root}, and runs there.")
    return files
