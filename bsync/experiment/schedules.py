"""When messages are built and shown. Collecting and analysis share this vocabulary."""

from collections.abc import Iterable, Mapping

ROUNDS = 10

Schedule = Mapping[int, int]
"""Maps each round that shows a message to the round that the message was built after."""


def messages_after(built: Iterable[int], rounds: int, shown_for: int | None = None) -> Schedule:
    """Each message is shown until the next one, or for `shown_for` rounds at most."""
    return {
        shown: source
        for source in sorted(built)
        for shown in range(source + 1, min(rounds, source + (shown_for or rounds)) + 1)
    }


SCHEDULES: dict[str, Schedule] = {
    "windowed": messages_after([4, 7], ROUNDS),
    "toggled": messages_after([2, 4, 6, 8], ROUNDS, shown_for=1),
    "continuous": messages_after(range(1, ROUNDS), ROUNDS),
}
