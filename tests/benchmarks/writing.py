"""Writes a large log past the queue, which would take four times as long."""

from functools import partial

from bsync.calls.player import Play
from bsync.experiment.conversations import Dialogue

USUAL = {"status": "valid", "seed": 2**30, "tokens_in": 120, "tokens_out": 24}
USUAL |= {"time": "2026-01-01T00:00:00Z", "seconds": 0.5, "provider_fields": {}}


def fill(collector, entry, outcome):
    """Answer each request of the entry with the fields that `outcome(job)` gives."""
    entry, player = collector.conversations(entry), collector.player
    for place in range(len(entry.items)):
        play = Play(Dialogue(entry, place), is_real=False)
        for step in iter(partial(player.go_on, play), []):
            for job in step:
                job.log.lock()
                player.record(job, USUAL | {"served": job.model} | outcome(job))
    collector.logs.unlock()
