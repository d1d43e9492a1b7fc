"""Neutral sampling values, sent so that a reply is drawn at the temperature and by nothing else."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from bsync.errors import BsyncError, notice


@dataclass
class NeutralSampling:
    """The values that one model's server takes, and that the logs being extended began with."""

    model: str
    offered: dict[str, Any]
    set_by_user: Collection[str]
    begun_with: list[Collection[str]] = field(default_factory=list)
    """For each log that is being extended, the fields that its calls were sent with."""
    refused: set[str] = field(default_factory=set)
    has_warned: bool = False

    def fields(self) -> dict[str, Any]:
        """The values to send with the next request."""
        ours = self.offered.keys() - self.refused - set(self.set_by_user)
        names = self._as_the_logs_began(ours) if self.begun_with else ours
        return {name: value for name, value in self.offered.items() if name in names}

    def _as_the_logs_began(self, ours: set[str]) -> set[str]:
        """A change of sampling in mid-log would pass for an effect of whatever was asked later."""
        kept, *others = (ours.intersection(names) for names in self.begun_with)
        if any(other != kept for other in others):
            raise BsyncError(
                f"Some logs of {self.model} began with neutral sampling values and some with the "
                "server's defaults, so one run cannot extend both. Move the older ones out of the "
                "study: their header's provider_fields lack one of "
                f"{', '.join(sorted(ours))}."
            )
        if kept != ours and not self.has_warned:
            self.has_warned = True
            notice(
                f"Warning: the log of {self.model} began with the server's defaults for "
                f"{', '.join(sorted(ours - kept))}, and goes on with them so that its replies stay "
                "comparable. To record with neutral values, move it out of the study."
            )
        return kept

    def withdraw(self, complaint: str, sent: Collection[str]) -> bool:
        """Stop sending what a server objects to. True means that the request is worth resending."""
        ours = self.offered.keys() - set(self.set_by_user)
        named = {name for name in ours if name in sent and re.search(rf"\b{name}\b", complaint)}
        new = named - self.refused
        if new:
            names = ", ".join(sorted(new))
            notice(f"{self.model} takes no value for {names}, so the server's own holds.")
        self.refused |= named
        return bool(named)
