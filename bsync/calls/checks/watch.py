"""Shows each call that a plan reads to every check, whether it is logged or new."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bsync.calls.backends import server_of
from bsync.calls.checks.draws import DrawWatch
from bsync.calls.checks.repeats import RepeatWatch
from bsync.calls.checks.served_names import ServedNames
from bsync.calls.checks.sums import SumWatch
from bsync.calls.checks.unusable import Tally
from bsync.calls.jobs import Job
from bsync.calls.requests import is_free
from bsync.errors import BsyncError
from bsync.experiment.answers import Call
from bsync.experiment.arms import SHARED
from bsync.experiment.conversations import Conversations
from bsync.experiment.settings import Study


@dataclass
class Watch:
    """What one model's replies to one entry of a plan have shown."""

    tally: Tally
    repeats: RepeatWatch
    sums: SumWatch
    servers: dict[str | None, None] = field(default_factory=dict)


def _must_sum_to_one(entry: Conversations) -> bool:
    """A run with no message judges no talk, and is how a model is tried."""
    if entry.run and set(entry.run.arms) == {SHARED}:
        return False
    return entry.allow_unusable < 1


class Checks:
    """`titles` has the plan's names for its entries. `answered` has a valid job of each model."""

    def __init__(self, study: Study) -> None:
        self.study, self.served_names = study, ServedNames(study)
        self.titles: dict[Conversations, str] = {}
        self.answered: dict[str, Job] = {}
        self._watches: dict[tuple[Conversations, str], Watch] = {}
        self._draws: dict[str, DrawWatch] = {}

    def see(self, job: Job, call: Call) -> None:
        """Check a call that the job has just heard, as it stands in the log."""
        model, watch = job.model, self._watch(job.dialogue.entry, job.model)
        watch.tally.see(job)
        if job.log is None:
            return
        if not call.is_checked:  # Two conversations may share it.
            self.served_names.check_logged(model, call.served, call.reply, job.log.path)
            self._check_draw(model, call)
            call.is_checked = True
        watch.servers[call.server] = None
        if call.status != "valid":
            return
        self.answered[model] = job
        if job.reply_format == "forced_json" and _must_sum_to_one(job.dialogue.entry):
            watch.sums.see(call)
        if job.ask.temperature and not is_free(model):
            watch.repeats.see((job.ask.turns, job.ask.options, job.pictures), job.key, call)

    def _watch(self, entry: Conversations, model: str) -> Watch:
        if (entry, model) not in self._watches:
            tally = Tally(entry, self.titles.get(entry, entry.title), model)
            self._watches[entry, model] = Watch(tally, RepeatWatch(model), SumWatch(model))
        return self._watches[entry, model]

    def _check_draw(self, model: str, call: Call) -> None:
        if call.vote and call.vector and not call.is_drawn_here and not is_free(model):
            if model not in self._draws:
                self._draws[model] = DrawWatch(model)
            self._draws[model].see(call.vector, ord(call.vote) - ord("A"))

    def objection(self, complete: Iterable[Conversations] = ()) -> BsyncError | None:
        """Why no result can rest on the replies so far. The `complete` entries have all theirs."""
        ended = set(complete)
        for watch in self._watches.values():
            found = watch.tally.objection() or watch.sums.objection(watch.tally.entry in ended)
            if found:
                return found
        for draws in self._draws.values():
            if draws.is_against_them:
                return draws.objection()
        return None

    def tallies(self, entries: Iterable[Conversations]) -> list[Tally]:
        """One for each model that those entries have asked."""
        wanted = set(entries)
        return [watch.tally for watch in self._watches.values() if watch.tally.entry in wanted]

    def warnings(self, entry: Conversations) -> list[str]:
        """What makes the entry's replies doubtful, though not unusable."""
        found = self.other_servers(entry)
        for watch in self._watches.values():
            warning = watch.repeats.warning() if watch.tally.entry is entry else None
            if warning:
                found.append(warning)
        return found

    def other_servers(self, entry: Conversations) -> list[str]:
        """A log is known by its model's name, and one name may mean two models at two addresses."""
        found = []
        for (source, model), watch in self._watches.items():
            if source is not entry:
                continue
            now = server_of(model, self.study.settings_for(model))
            urls = [url for url in watch.servers | {now: None} if url]
            if len(urls) > 1:
                found.append(
                    f"{model} has meant {' and '.join(urls)}. Unless these serve the same model, "
                    "start another log: give --out another folder, or move this log out of the "
                    "study."
                )
        return found
