"""Slows every call down when the server says that they come too fast."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

FIRST_WAIT = 0.1
LONGEST_BACKOFF = 30.0


def backoff(failures: int) -> float:
    """Short at first, since most failures pass at once. Eleven of them outlast a minute's quota."""
    return min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_BACKOFF) * random.uniform(0.75, 1)


class Pacer:
    """A rate limit pauses all calls and halves their number. Replies win it back by degrees.

    The oldest calls go first, so a lasting limit uses up one call's tries, and not everyone's.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self.limit = float(most)
        self._line: list[object] = []
        self._era = 0
        self._resume_at = 0.0
        self._moved = asyncio.Event()

    @contextmanager
    def in_line(self, call: object) -> Iterator[None]:
        """A call keeps its place through all its tries."""
        self._line.append(call)
        try:
            yield
        finally:
            self._line.remove(call)
            self._moved.set()

    async def turn(self, call: object) -> int:
        """Wait until the call may go. Returns what `slow_down` needs to date it."""
        while True:
            pause = self._resume_at - time.monotonic()
            if pause > 0:
                await asyncio.sleep(pause)
            elif self._line.index(call) >= int(self.limit):
                self._moved.clear()
                await self._moved.wait()
            else:
                return self._era

    def pause(self, seconds: float) -> None:
        """Hold every call back for that long."""
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def slow_down(self, era: int) -> None:
        """Halve the calls at once, for a limit that a call of that era met."""
        # Calls that were on the wire together all report the same limit, which counts once.
        if era == self._era:
            self._era += 1
            self.limit = max(1.0, self.limit / 2)

    def speed_up(self) -> None:
        """Allow a little more at once, after a reply."""
        self.limit = min(self.most, self.limit + max(1 / self.limit, 0.1))
