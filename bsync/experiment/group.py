"""A group: each seat's model, which seats are scripted, and who hears whom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from bsync.errors import BsyncError, suggestion

NETWORKS: dict[str, Callable[[int, int, int], bool]] = {
    "complete": lambda seat, other, size: True,
    "ring": lambda seat, other, size: (seat - other) % size in (1, size - 1),
    "star": lambda seat, other, size: 0 in (seat, other),
}


@dataclass(frozen=True)
class Group:
    """The last `stubborn` seats are scripted: they are heard, and never asked or measured."""

    models: tuple[str, ...]
    size: int
    network: str
    stubborn: int

    def __post_init__(self) -> None:
        if self.size < 2:
            raise BsyncError(f"A group needs at least 2 agents, not {self.size}.")
        if self.network not in NETWORKS:
            hint = suggestion(str(self.network), NETWORKS)
            raise BsyncError(f"There is no network '{self.network}'. {hint}")
        if self.network == "ring" and self.size < 3:
            raise BsyncError("A ring needs at least 3 agents, so that each has two neighbours.")
        if not 0 <= self.stubborn <= self.size - 2:
            raise BsyncError(
                f"Of {self.size} agents, 0 to {self.size - 2} can be stubborn, not "
                f"{self.stubborn}: at least two must be left to measure."
            )
        if len(self.models) > len(self.seats):
            raise BsyncError(
                f"{len(self.models)} models cannot share {len(self.seats)} seats. "
                "Add agents, or name fewer models."
            )

    @cached_property
    def seats(self) -> range:
        """Those that a model answers for."""
        return range(self.size - self.stubborn)

    def model(self, seat: int) -> str:
        """The model that answers for that seat."""
        return self.models[seat % len(self.models)]

    @cached_property
    def hears(self) -> dict[int, list[int]]:
        """For each seat, the others that it hears."""
        linked, everyone = NETWORKS[self.network], range(self.size)
        return {
            seat: [other for other in everyone if other != seat and linked(seat, other, self.size)]
            for seat in self.seats
        }
