"""What a collected entry gives back: a frame of its rows, or the recording of a run."""

from dataclasses import asdict
from functools import partial

import pandas as pd

from bsync.analysis.recording import Recording
from bsync.calls.checks.unusable import total_of
from bsync.calls.collector import Collector
from bsync.calls.embeddings import embed
from bsync.experiment.conversations import Conversations
from bsync.experiment.design import Run


def rows_of(collector: Collector, entry: Conversations) -> pd.DataFrame:
    """The rows that the entry's function returned, each with its `item`.

    `attrs["replies"]` counts the replies that were unusable, asked again or cut off.
    """
    rows = []
    for play in collector.player.plays(entry):
        item = entry.label(play.dialogue.place)
        rows += [{"item": item, **row} for row in play.dialogue.rows or ()]
    frame = pd.DataFrame(rows, columns=None if rows else ["item"])
    frame.attrs["replies"] = asdict(total_of(collector.checks.tallies([entry])))
    return frame


def recording_of(collector: Collector, run: Run) -> Recording:
    """The run's calls, by slot. One that could not be measured has none."""
    entry = collector.conversations(run)
    assert entry.run
    exchanges = {}
    for play in collector.player.plays(entry):
        for exchange in filter(None, play.kept or ()):
            exchanges[exchange.slot] = exchange
    return Recording(
        entry.run,
        exchanges,
        doubts=collector.checks.warnings(entry),
        other_servers=collector.checks.other_servers(entry),
        embed=partial(embed, folder=collector.folder),
    )
