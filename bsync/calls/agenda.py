"""Which requests are ready, and in what order. A conversation goes on once its step is answered."""

from collections import Counter
from collections.abc import Iterator

from tqdm import tqdm

from bsync.calls.jobs import Job
from bsync.calls.player import Play, Player
from bsync.calls.rehearsal import calls_to_go
from bsync.experiment.answers import is_settled
from bsync.experiment.conversations import Dialogue

ABREAST = 4
"""Conversations that go step by step together, for each call that a server takes at once."""


class Agenda:
    """The unfinished `plays` that one queue is to take to their end."""

    def __init__(self, player: Player, plays: list[Play], bar: tqdm) -> None:
        self.player, self.bar = player, bar
        self._plays = {play.dialogue: play for play in plays}
        self._waiting: dict[tuple[object, str], list[Job]] = {}
        self._unmet: Counter[Dialogue] = Counter()
        self._ended = 0
        # Two functions of one item are likely to share a prefix, so they share a rank.
        items: dict[object, int] = {}
        self._ranks = {d: items.setdefault(d.identity, len(items)) for d in self._plays}
        self._items = len(items)

    def remaining(self) -> int:
        """About how many calls are still to be made."""
        entries = dict.fromkeys(dialogue.entry for dialogue in self._plays)
        return max(calls_to_go(self.player, entries), len(self._waiting))

    def start(self) -> Iterator[Job]:
        """The jobs that are ready at once."""
        for dialogue in self._plays:
            yield from self._go_on(dialogue)

    def after(self, job: Job) -> Iterator[Job]:
        """The jobs that are ready now that this one is settled."""
        self.bar.update()
        for waiter in self._waiting.pop((job.log, job.key)):
            if is_settled(self.player.catch_up(waiter)):
                self._unmet[waiter.dialogue] -= 1
                if not self._unmet[waiter.dialogue]:
                    yield from self._go_on(waiter.dialogue)
            elif self._is_first(waiter):  # Its `read` is the stricter.
                yield waiter

    def order(self, job: Job, capacity: int) -> tuple[int, ...]:
        """What to sort a job by, for a model that takes `capacity` calls at once.

        Earlier conversations end first, which keeps a local model's prefixes cached. For a server
        they go in blocks, or the last few would leave it idle while they caught up.
        """
        rank = self._ranks[job.dialogue]
        block = 1 if job.model.startswith("local:") else ABREAST * capacity
        return (rank - self._items) // block, job.dialogue.steps, rank

    def _go_on(self, dialogue: Dialogue) -> list[Job]:
        while True:
            lacking = self.player.go_on(self._plays[dialogue])
            unlocked = {job.log for job in lacking if job.log and not job.log.is_ours}
            if not unlocked:
                break
            for log in unlocked:  # Another process may have added to it, so look again.
                log.lock()
        self._unmet[dialogue] = len(lacking)
        if not lacking:
            self._ended += 1
            self.bar.set_postfix_str(f"{self._ended:,} of {len(self._plays):,} ended", False)
        return [job for job in lacking if self._is_first(job)]

    def _is_first(self, job: Job) -> bool:
        """Conversations that open alike wait for one call."""
        waiters = self._waiting.setdefault((job.log, job.key), [])
        waiters.append(job)
        return waiters[0] is job
