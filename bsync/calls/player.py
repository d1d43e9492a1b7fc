"""The planner. It plays each conversation once, as far as the logs have its replies."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bsync.calls.backends import checked_model_name, is_simulated, server_of
from bsync.calls.backends.function import without_mark
from bsync.calls.backends.simulated import SimulatedAgents, SimulatedModel
from bsync.calls.checks.abilities import check_ask
from bsync.calls.checks.watch import Checks
from bsync.calls.functions import AskedFunctions
from bsync.calls.jobs import Job
from bsync.calls.lines import CHECK, Outcome
from bsync.calls.log import Log
from bsync.calls.logs import Logs
from bsync.calls.requests import reply_format_of, request_digest
from bsync.errors import BsyncError
from bsync.experiment.answers import Call, is_settled
from bsync.experiment.asks import Ask
from bsync.experiment.conversations import Conversations, Dialogue
from bsync.experiment.settings import ModelSettings, Study
from bsync.reading.pictures import read_picture

SAMPLES_OF_A_SORT = 20
MOST_STEPS_WITHOUT_A_CALL = 2000
"""No cap on calls would stop an endless function that asks only simulated agents."""


class Known(NamedTuple):
    """A model, with its table and those of its request settings that differ from the defaults."""

    name: str
    table: ModelSettings
    settings: dict[str, Any]
    simulated: SimulatedModel | None


@dataclass(eq=False, slots=True)
class Play:
    """A conversation, with the requests of the step that it has reached."""

    dialogue: Dialogue
    is_real: bool = True
    jobs: list[Job] = field(default_factory=list)
    kept: list[Any] | None = None
    """What is kept of the requests of its earlier steps."""
    last_call: int = 0
    """The latest step that asked more than simulated agents."""


def _sort_of(job: Job) -> Hashable:
    dialogue = job.dialogue
    return dialogue.entry, dialogue.steps, job.model, job.reply_format, job.ask.max_tokens


def _check_unchanged(job: Job, model: Known) -> None:
    if job.ask.design and job.ask.design.unusual_settings[model.name] != model.settings:
        raise BsyncError(
            f"The table of {model.name} in study.toml has changed since this plan was made. Make "
            "the plan again, from the line that calls `experiment`."
        )


class Player:
    """Plays a plan's conversations on `logs`.

    If it `only_lists` their calls, it keeps every job. It then judges none, so that a run which
    was stopped can be looked at.
    """

    def __init__(
        self, logs: Logs, study: Study, functions: AskedFunctions, only_lists: bool = False
    ) -> None:
        self.logs, self.study, self.functions = logs, study, functions
        self.checks, self.only_lists = Checks(study), only_lists
        self.borrowed: Counter[Path] = Counter()
        """How many calls were taken from each folder."""
        self._plays: dict[Conversations, list[Play]] = {}
        self._samples: defaultdict[Hashable, list[Call]] = defaultdict(list)
        self.known = cache(self._known)

    def plays(self, entry: Conversations) -> list[Play]:
        """The one real conversation of each item."""
        if entry not in self._plays:
            self._plays[entry] = [Play(Dialogue(entry, i)) for i in range(len(entry.items))]
        return self._plays[entry]

    def unfinished(self, entries: Iterable[Conversations]) -> dict[Play, list[Job]]:
        """The conversations that the logs do not take to their end, with what each lacks now."""
        waiting = {}
        for entry in entries:
            for play in self.plays(entry):
                lacking = self.go_on(play)
                if lacking:
                    waiting[play] = lacking
        return waiting

    def go_on(self, play: Play) -> list[Job]:
        """Play until a step lacks replies, and return those requests. At the end there are none."""
        while play.dialogue.rows is None:
            lacking = [job for job in play.jobs if not is_settled(self.catch_up(job))]
            for job in lacking:
                model = self.known(job.model)
                _check_unchanged(job, model)
                check_ask(job.ask, model.name, model.table, model.settings)
            if lacking:
                return lacking
            self._keep(play)
            with play.dialogue.blamed():
                self._step(play)
        return []

    def _step(self, play: Play) -> None:
        dialogue = play.dialogue
        asks = dialogue.advance([job.answer() for job in play.jobs])
        digests: dict[Hashable, str] = {}  # A step often makes one request several times.
        play.jobs = [self._job(play, ask, digests) for ask in asks]
        if any(job.log for job in play.jobs):
            play.last_call = dialogue.steps
        if dialogue.steps > play.last_call + MOST_STEPS_WITHOUT_A_CALL + 1:
            raise BsyncError(f"It has not ended after {dialogue.steps - 1:,} steps.")

    def _keep(self, play: Play) -> None:
        keep = play.dialogue.entry.keep
        if not play.is_real or not (keep or self.only_lists):
            return
        if play.kept is None:
            play.kept = []
        for job in play.jobs:
            play.kept.append(keep(job.ask, job.attempts) if keep and not self.only_lists else job)

    def _known(self, model: str) -> Known:
        name = model if model in self.logs.models else checked_model_name(model)
        table, simulated = self.study.settings_for(name), None
        if is_simulated(name):
            simulated = SimulatedModel(SimulatedAgents.parse(name.partition(":")[2]))
        return Known(name, table, table.request.model_dump(exclude_defaults=True), simulated)

    def _job(self, play: Play, ask: Ask, digests: dict[Hashable, str]) -> Job:
        given = ask.model if isinstance(ask.model, str) else self.functions.name(ask.model)
        name, table, settings, simulated = self.known(given)
        if ask.design:  # Its log is of the settings that it was made with.
            settings = ask.design.unusual_settings[name]
        reply_format = reply_format_of(ask, name, table)
        pictures = tuple(map(read_picture, ask.pictures))
        key, log = "", None
        if simulated:
            check_ask(ask, name, table, settings={})
        else:
            log = self.logs.of(name, ask.design)
        if log or not callable(ask.seed):  # A simulated reply needs a key only for its seed.
            same = name, reply_format, pictures, ask.content
            if same not in digests:
                model = without_mark(name)
                digests[same] = request_digest(ask, model, settings, reply_format, pictures)
            key = play.dialogue.key(digests[same], ask.draw)
        return Job(play.dialogue, ask, name, reply_format, pictures, log, key, is_real=play.is_real)

    def catch_up(self, job: Job) -> list[Call]:
        """Let the job, and the checks, hear its calls in the logs. Returns all its attempts."""
        while not is_settled(job.attempts):
            call = self._next_call(job)
            if call is None:
                break
            job.hear(call)
            if job.is_real and not (self.only_lists or job.key.startswith(CHECK)):
                self.checks.see(job, call)
                self._sample(job, call)
        return job.attempts

    def _sample(self, job: Job, call: Call) -> None:
        samples = self._samples[_sort_of(job)]
        if len(samples) < SAMPLES_OF_A_SORT:
            samples.append(call)

    def like(self, job: Job) -> list[Call]:
        """Some real calls of the job's entry, at its step and with its model, form and cap."""
        return self._samples.get(_sort_of(job), [])

    def _next_call(self, job: Job) -> Call | None:
        if job.log is None:
            agents = self.known(job.model).simulated
            assert agents
            return job.simulate(agents)
        logged = job.log.attempts.get(job.key) or self._borrow(job)
        return logged[len(job.attempts)] if len(job.attempts) < len(logged) else None

    def _borrow(self, job: Job) -> tuple[Call, ...]:
        """Another log's calls with the same request and model. They are copied, if they may be."""
        assert job.log
        for lender in self.logs.lenders(job.log):
            calls = lender.attempts.get(job.key, ())
            if not calls or not self._are_our_models(calls, job.model, lender.path):
                continue
            if job.is_real and lender.path and not job.attempts:
                self.borrowed[lender.path.parent] += len(calls)
            if not (job.is_real and self.logs.may_write):
                return calls
            job.log.lock()
            if job.key not in job.log.attempts:  # Locking may have brought it.
                for outcome in lender.outcomes(job.key):
                    job.log.append(job.key, job.asked, outcome)
            return job.log.attempts[job.key]
        return ()

    def _are_our_models(self, calls: Iterable[Call], model: str, path: Path | None) -> bool:
        server = server_of(model, self.known(model).table)
        for call in calls:
            if server and call.server != server:
                return False
            if not self.checks.served_names.fits(model, call.served, call.reply, path):
                return False
        return True

    def record(self, job: Job, outcome: Outcome) -> None:
        """Log a new call. Another model's reply goes where nothing reads it, and stops the run."""
        assert job.log
        outcome |= {"model": job.model, "settings": self.known(job.model).settings}
        names = self.checks.served_names
        names.learn(job.model, job.log.calls_of(job.model), job.log.path)
        if names.fits(job.model, outcome["served"], outcome["reply"], job.log.path):
            job.log.append(job.key, job.asked, outcome)
        else:
            job.log.append(job.log.spare_key(), job.asked, outcome)
            raise names.stop(job.model, outcome["served"])

    def tell_of_an_outage(self, check: Job, outcome: Outcome, logs: Iterable[Log]) -> None:
        """If that check was blank, so that the server was down, note it in the other logs too."""
        assert check.log
        calls = check.log.attempts.get(check.key)
        for log in logs:
            if calls and calls[-1].is_blank and log is not check.log and log.has_open_blanks:
                unbilled = outcome | {"tokens_in": 0, "tokens_out": 0}
                log.append(log.spare_key(), check.asked, unbilled)
