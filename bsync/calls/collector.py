"""Takes a plan to its end: plays it on the logs, and makes the calls that they lack."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bsync.calls.agenda import Agenda
from bsync.calls.backends import can_see, check_ready, is_simulated, open_model
from bsync.calls.backends.function import FunctionModel
from bsync.calls.backends.model import Model
from bsync.calls.budget import Budget
from bsync.calls.checks.dropped_pictures import SightTest
from bsync.calls.checks.unusable import report
from bsync.calls.embeddings import load_encoder
from bsync.calls.functions import AskedFunctions
from bsync.calls.jobs import Job
from bsync.calls.logs import Logs
from bsync.calls.player import Play, Player
from bsync.calls.queue import Lane, Queue
from bsync.calls.quotes import Quote, Quoter
from bsync.calls.rehearsal import calls_to_go
from bsync.errors import BsyncError, notice
from bsync.experiment.conversations import Conversations
from bsync.experiment.design import Run
from bsync.experiment.protocol import conversations_of
from bsync.experiment.settings import Study

Entry = Run | Conversations


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """For a block that makes many objects and keeps them, which Python would search in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000, 100, 100)
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # What a user has frozen stays so.
            # This counts them all as old, which it would otherwise take two searches to do.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*usual)


def _teams(groups: Iterable[set[str]]) -> list[set[str]]:
    """The models that must be open together, because some conversation asks them side by side."""
    teams: list[set[str]] = []
    for models in dict.fromkeys(map(frozenset, groups)):
        joined = set(models)
        for team in [team for team in teams if team & models]:
            teams.remove(team)
            joined |= team
        teams.append(joined)
    return teams


class Collector:
    """Collects plans into the logs in `folder`.

    Args:
        folder: With none, no log is kept.
        study: Has each model's settings.
        models: Those that no name can open, such as a user's function.
        others: Gives the further folders whose calls need not be made again.
        may_write: False for a dry run or a quote, which copy nothing from those.
        allows_bare_functions: False for a build, whose notebooks could not find their calls again.
        only_lists: For a table of calls, every request is kept, and no check is made.
    """

    def __init__(
        self,
        folder: Path | None,
        study: Study,
        models: Mapping[str, Model] | None = None,
        others: Callable[[], Iterable[Path]] = tuple,
        *,
        may_write: bool = True,
        allows_bare_functions: bool = True,
        only_lists: bool = False,
    ) -> None:
        self.folder, self.study, self.models = folder, study, dict(models or {})
        self.logs = Logs(folder, self.models, others, may_write)
        functions = AskedFunctions(folder, study, self.models, allows_bare_functions)
        self.player = Player(self.logs, study, functions, only_lists)
        self.checks, self._quoter = self.player.checks, Quoter(self.player)
        self._of_runs: dict[Run, Conversations] = {}
        self._told: set[object] = set()

    def conversations(self, entry: Entry) -> Conversations:
        """An entry as the conversations that are played for it."""
        if isinstance(entry, Conversations):
            return entry
        if entry not in self._of_runs:
            self._of_runs[entry] = conversations_of(self.logs.plan(entry))
        return self._of_runs[entry]

    def is_measurable(self, entry: Entry) -> bool:
        """False for a run that its model cannot do at all. It is left out, and not measured."""
        if isinstance(entry, Conversations):
            return True
        model = entry.experiment.group.model(0)  # Only questions, which are text, allow several.
        if entry.experiment.task.has_images and not can_see(model, self.study.settings_for(model)):
            return False
        return not (entry.experiment.open_text and is_simulated(model))

    def name(self, plan: Mapping[Any, Entry]) -> None:
        """Call the entries by the plan's names for them, in what the user is told."""
        for name, entry in plan.items():
            self.checks.titles[self.conversations(entry)] = repr(name)

    @contextmanager
    def _playing(self, entries: Iterable[Entry]) -> Iterator[list[Conversations]]:
        """The entries that can be played. No log stays locked afterwards."""
        try:
            yield [self.conversations(e) for e in dict.fromkeys(entries) if self.is_measurable(e)]
        finally:
            self.logs.unlock()
        for folder, count in self.player.borrowed.items():
            notice(f"Reusing {count:,} calls from {folder}.")
        self.player.borrowed.clear()

    def lacking(self, entries: Iterable[Entry]) -> list[Job]:
        """The requests that the entries wait for now. Later steps may bring more."""
        with self._playing(entries) as played, rare_garbage_collection():
            return [job for jobs in self.player.unfinished(played).values() for job in jobs]

    def quote(self, entries: Iterable[Entry]) -> Quote:
        """What all that they lack would cost. It plays them on invented replies."""
        with self._playing(entries) as played:
            return self._quoter.quote(played)

    def unmet_needs(self, entries: Sequence[Entry], budget: Budget) -> list[str]:
        """For a dry run: what would stop the plan part of the way."""
        needs = self._needs(self.lacking(entries), budget, self.quote(entries).by_model)
        objection = self.checks.objection()
        return [*needs, str(objection)] if objection else needs

    def _needs(self, jobs: list[Job], budget: Budget, later: Iterable[str] = ()) -> list[str]:
        """What these calls, and those to the `later` models, would fail for."""
        shown_pictures = {job.model for job in jobs if job.pictures}
        needs = []
        for name in dict.fromkeys([*(job.model for job in jobs), *later]):
            settings = self.study.settings_for(name)
            try:
                if name not in self.models:
                    check_ready(name, settings, must_see=name in shown_pictures)
            except BsyncError as error:
                needs.append(str(error))
            try:
                budget.check_prices(name, settings)
            except BsyncError as error:
                needs.append(str(error))
        try:
            if any(job.reply_format == "sentence" for job in jobs):
                load_encoder()
        except BsyncError as error:
            needs.append(str(error))
        return list(dict.fromkeys(needs))

    def check_replies(self, complete: Iterable[Conversations] = ()) -> None:
        """Stop if the replies so far cannot support a result."""
        objection = self.checks.objection(complete)
        if objection:
            raise objection

    def collect(self, entries: Sequence[Entry], budget: Budget) -> None:
        """Make every call that the entries lack, within the one budget."""
        jobs = self.lacking(entries)
        self.check_replies()
        needs = self._needs(jobs, budget)
        if needs:
            raise BsyncError("\n".join(needs))
        with self._playing(entries) as played:
            self._warn(self.checks.other_servers(entry) for entry in played)
            try:
                self._serve_in_teams(played, budget)
            finally:
                self._wind_up(budget)
        self.check_replies(complete=played)
        self._tell_of_replies(played)

    def _wind_up(self, budget: Budget) -> None:
        """However the run ends, a signal included."""
        self.logs.unlock()
        if budget.bill.calls:
            notice(str(budget.bill))

    def _serve_in_teams(self, entries: list[Conversations], budget: Budget) -> None:
        """All together, except that local models which never meet take turns in memory."""
        local = {}
        for play, jobs in self.player.unfinished(entries).items():
            local[play] = {job.model for job in jobs if job.model.startswith("local:")}
            for log in {job.log for job in jobs if job.log}:
                log.lock()
        for team in _teams(filter(None, local.values())) or [set()]:
            plays = [play for play in local if local[play] <= team and self.player.go_on(play)]
            if plays:
                self._serve(plays, budget)

    def _serve(self, plays: list[Play], budget: Budget) -> None:
        with ExitStack() as stack:

            @cache
            def lane(name: str) -> Lane:
                settings = self.study.settings_for(name)
                budget.check_prices(name, settings)
                model = stack.enter_context(
                    closing(self.models.get(name) or open_model(name, settings))
                )
                self._tell_where_calls_go(model, budget)
                return Lane(model, settings, SightTest(model.server))

            names = dict.fromkeys(job.model for play in plays for job in self.player.go_on(play))
            for name in names:
                lane(name)
            if not any(name.startswith("local:") for name in names):  # Its garbage is large.
                # A pause to collect garbage would hold up every call that lands meanwhile.
                stack.enter_context(rare_garbage_collection())
            bar = tqdm(
                total=self._calls_ahead(plays), desc=" + ".join(names), unit="call", smoothing=0
            )
            agenda = Agenda(self.player, plays, stack.enter_context(bar))
            Queue(agenda, budget, lane, partial(self._wind_up, budget)).run()
            bar.total = bar.n

    def _calls_ahead(self, plays: list[Play]) -> int | None:
        """Only for our own protocol, since a user's function must not run on invented replies."""
        entries = dict.fromkeys(play.dialogue.entry for play in plays)
        if all(entry.run and not entry.run.protocol for entry in entries):
            return calls_to_go(self.player, entries)
        return None

    def _tell_where_calls_go(self, model: Model, budget: Budget) -> None:
        if isinstance(model, FunctionModel) and model.is_bare and self.folder:
            notice(
                f"{model.label} is called afresh, and logged in {self.folder}. To resume or reuse "
                f"this run, pass {model.spelt(model.name)} in its place."
            )
            budget.how_to_resume = f"To resume, pass {model.spelt(model.name)} in its place"

    def _tell_of_replies(self, entries: list[Conversations]) -> None:
        """Each thing once, though a build collects in parts. A run has its own table of counts."""
        tallies = self.checks.tallies(e for e in entries if e not in self._told and not e.run)
        if tallies:
            notice(report(tallies))
        self._told.update(entries)
        self._warn(self.checks.warnings(entry) for entry in entries)

    def _warn(self, groups: Iterable[list[str]]) -> None:
        for warnings in groups:
            for warning in warnings:
                if warning not in self._told:
                    notice(f"Warning: {warning}")
                    self._told.add(warning)
