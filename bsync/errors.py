"""Failures that a user can expect, and how they are told."""

import difflib
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType


class BsyncError(Exception):
    """An expected failure. Its message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython prints this in place of a traceback.
        return [f"{type(self).__name__}: {self}"]


class InvalidReply(BsyncError, ValueError):
    """A model's reply holds no answer that can be read without guessing."""


def notice(message: str) -> None:
    """Tell the user something, and leave standard output to the results."""
    print(message, file=sys.stderr)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error about an unknown name."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(known)}."


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turn a failure to write in that folder, within the block, into an error with a remedy."""
    try:
        yield
    except OSError as error:
        # copytree goes on after a failure, and then lists each file with its error.
        cause = error.args[0][0][2] if isinstance(error, shutil.Error) else error.strerror or error
        raise BsyncError(
            f"Cannot write in {folder}: {cause}. Check that there is room and that you may write "
            "there, and run the same command again. Recorded calls are kept."
        ) from None


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that needs an optional extra, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise BsyncError(
            f"{purpose} needs the '{extra}' extra ({error.name} is not installed). "
            f'In a copy of the bsync repository, run: {sys.executable} -m pip install ".[{extra}]"'
        ) from None
