"""Whose caps on calls and money a build obeys: the command's, study.toml's or the notebooks'."""

from collections.abc import Mapping
from typing import Any

from bsync.calls.budget import Budget
from bsync.errors import BsyncError
from bsync.study.collecting import budget_for
from bsync.study.parameters import checked

NO_CAPS: dict[str, Any] = {"max_new_calls": 0, "max_cost": None}
"""They change no result, and a build spends them for all notebooks, so it writes them into none."""
FLAGS = {"max_new_calls": "--max-calls", "max_cost": "--max-cost"}


def _caps_in(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given, in their proper types."""
    given = {name: parameters[name] for name in NO_CAPS if name in parameters}
    if "max_new_calls" in given:
        given["max_new_calls"] = given["max_new_calls"] or 0
    return checked(**given)


class Caps:
    """`cells` has the parameters of each notebook in the build."""

    def __init__(
        self,
        cells: Mapping[str, Mapping[str, Any]],
        in_study: Mapping[str, Any],
        on_command_line: Mapping[str, Any],
    ) -> None:
        self.own = {name: NO_CAPS | _caps_in(cell) for name, cell in cells.items()}
        self.in_study, self.typed = _caps_in(in_study), _caps_in(on_command_line)
        self.outside = self.in_study | self.typed

    def stop_at_disputes(self, needing_calls: list[str]) -> None:
        """Raise an error if one of those notebooks sets a cap, and study.toml sets another."""
        for name in needing_calls:
            for cap, theirs in self.in_study.items():
                own = self.own[name][cap]
                if cap not in self.typed and own not in (NO_CAPS[cap], theirs):
                    raise BsyncError(
                        f"{cap} is {own} in notebooks/{name}.ipynb, and {theirs} under "
                        "[parameters] in study.toml. Delete the line from study.toml, or give "
                        f"this build its own cap with {FLAGS[cap]}."
                    )

    def budgets(self) -> list[tuple[list[str], Budget]]:
        """The notebooks that spend together, each group with its budget.

        A cap from outside is the whole build's. Of a kind that has none, the notebooks that set
        one pool theirs.
        """
        groups: dict[tuple[str, ...], list[str]] = {}
        for name, own in self.own.items():
            kinds = [cap for cap in NO_CAPS if cap not in self.outside and own[cap] != NO_CAPS[cap]]
            groups.setdefault(tuple(kinds), []).append(name)
        if any(self.outside.get(cap) not in (None, NO_CAPS[cap]) for cap in NO_CAPS):
            return self._under_one_cap(groups)
        # Those who may spend go first, since the others may share their calls.
        order = sorted(groups, key=lambda kinds: not kinds)
        return [(groups[kinds], self._budget(groups[kinds], kinds)) for kinds in order]

    def _under_one_cap(
        self, groups: dict[tuple[str, ...], list[str]]
    ) -> list[tuple[list[str], Budget]]:
        """One budget for all. Of the other kind, what the notebooks set holds too."""
        names = list(self.own)
        kinds = tuple(dict.fromkeys(cap for kinds in groups for cap in kinds))
        return [(names, self._budget(names, kinds))]

    def _budget(self, names: list[str], pooled: tuple[str, ...]) -> Budget:
        if self.typed.get("max_new_calls") == 0:  # Typed, it is a cap and no mere default.
            return budget_for(0, None)
        caps = NO_CAPS | self.outside
        for cap in pooled:
            caps[cap] = sum(self.own[name][cap] or 0 for name in names)
        option = "--max-cost" if "max_cost" in self.typed else "max_cost"
        return budget_for(caps["max_new_calls"], caps["max_cost"], option)

    def for_a_dry_run(self) -> Budget:
        """What a dry run checks the models' prices against."""
        return self.budgets()[0][1]
