"""How study.toml and `-p` bear on a notebook's parameters cell. Neither may undo an edit of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bsync.study.caps import NO_CAPS
from bsync.study.notebooks import LastRun
from bsync.study.parameters import checked, same


class Overrides(NamedTuple):
    """The values that one notebook is given from outside, in their proper types."""

    cell: dict[str, Any]
    """What its parameters cell says now."""
    study: dict[str, Any]
    """All that study.toml gives it."""
    lasting: dict[str, Any]
    """The part of that which differs from the cell, and which the build writes there."""
    once: dict[str, Any]
    """What `-p` changes, for this build alone."""

    def as_run(self) -> LastRun:
        """The record that a build with these values leaves."""
        own = {name: value for name, value in self.cell.items() if name not in NO_CAPS}
        return LastRun(own | self.lasting, self.study | self.once)

    def in_dispute(self, last: LastRun | None) -> list[str]:
        """study.toml may replace only a value that is known not to have been edited since."""
        built = last.own if last else {}
        return [n for n in self.lasting if n not in built or not same(built[n], self.cell[n])]


def _as_papermill_reads(text: str) -> Any:
    words = {"True": True, "False": False, "None": None}
    if text in words:
        return words[text]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _declared_in(cell: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in cell and name not in NO_CAPS}


def overrides_of(
    cell: dict[str, Any], in_study: Mapping[str, Any], on_command_line: Mapping[str, Any]
) -> Overrides:
    """What study.toml and `-p` change in a notebook whose parameters cell holds `cell`."""
    study = checked(cell, **_declared_in(cell, in_study))
    lasting = {
        name: value
        for name, value in study.items()
        if not same(cell[name], value) and not same(cell[name], in_study[name])
    }
    typed = _declared_in(cell, on_command_line)
    for name, value in typed.items():
        if cell[name] is None and isinstance(value, str):  # No default tells its type.
            typed[name] = _as_papermill_reads(value)
    own = cell | lasting
    once = {n: value for n, value in checked(cell, **typed).items() if not same(own[n], value)}
    return Overrides(cell, study, lasting, once)


def edited_since(last: LastRun, cell: Mapping[str, Any]) -> list[str]:
    """The parameters whose values in the cell are no longer those of its last build."""
    return [name for name in last.own if name in cell and not same(last.own[name], cell[name])]
