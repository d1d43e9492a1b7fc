"""A folder of call logs: what a plan still lacks, and collecting it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from bsync.calls.backends import check_ready, is_simulated, open_model, server_of
from bsync.calls.backends.base import Model
from bsync.calls.budget import Budget, is_free, price, typical_tokens
from bsync.errors import BsyncError, notice
from bsync.experiment import protocol
from bsync.experiment.design import Experiment, Run
from bsync.experiment.prompts import build_request
from bsync.recording.collector import Collector, Job, Lane
from bsync.recording.embeddings import load_encoder
from bsync.recording.log import CallLog, recorded_period
from bsync.recording.recorded import Recording
from bsync.recording.reuse import take, twin_of
from bsync.recording.transcript import Transcript
from bsync.study.root import Study

NOT_READY = "It cannot run yet. {}"


@dataclass(frozen=True)
class Forecast:
    """New calls, before any are asked again, with approximate tokens. Unknown cost is None."""

    calls: int
    tokens_in: int
    tokens_out: int
    cost: float | None

    def __str__(self) -> str:
        if not self.calls:
            return "0 new calls"
        cost = "unknown (no prices set)" if self.cost is None else "nothing"
        if self.cost:
            cost = f"about {self.cost:,.2f}" if self.cost >= 1 else f"about {self.cost:.4g}"
        return (
            f"{self.calls:,} new calls, about {self.tokens_in:,} tokens in and "
            f"{self.tokens_out:,} out, cost {cost}"
        )


def has_log(experiment: Experiment) -> bool:
    """Simulated replies are no calls: they cost nothing, and are made again when needed."""
    return not all(map(is_simulated, experiment.group.models))


def _typical_tokens(job: Job) -> tuple[int, int]:
    experiment, slot = job.transcript.experiment, job.slot
    answer = experiment.kind.example(experiment.options(slot.rep))
    shown = protocol.message(experiment, slot, lambda _: answer, lambda *_: protocol.PROBE_WEIGHT)
    return typical_tokens(build_request(experiment, slot, shown, 0))


def _still_open(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if not job.transcript.settled(job.slot)]


def _teams(runs: list[Run]) -> list[set[str]]:
    """The models that must be open together, because some group seats them side by side."""
    teams: list[set[str]] = []
    for models in dict.fromkeys(run.experiment.group.models for run in runs):
        joined = [team for team in teams if team & set(models)]
        teams = [team for team in teams if team not in joined] + [set(models).union(*joined)]
    return teams


class Archive:
    """`models` holds those that no name can open, such as a user's function.

    `others` are the study's other folders of logs, whose calls need not be made again.
    """

    def __init__(
        self,
        folder: Path | None,
        study: Study,
        models: Mapping[str, Model] | None = None,
        others: Iterable[Path] = (),
    ) -> None:
        self.others = [other for other in others if folder and other.resolve() != folder.resolve()]
        self.folder, self.study, self.models = folder, study, models or {}
        self._transcripts: dict[str, Transcript] = {}
        self._tokens = cache(_typical_tokens)  # Notebooks share calls, and their total has all.

    def transcript(self, experiment: Experiment) -> Transcript:
        if experiment.key not in self._transcripts:
            folder = self.folder if has_log(experiment) else None
            period = recorded_period(experiment, [folder, *self.others] if folder else [])
            if period != experiment.task.period:
                experiment = replace(experiment, task=experiment.task.with_period(period))
            servers = {m: server_of(m, self.study.settings_for(m)) for m in experiment.group.models}
            log = CallLog(experiment, folder)
            self._transcripts[experiment.key] = Transcript(
                experiment, log, self.transcript, servers
            )
        return self._transcripts[experiment.key]

    def open_jobs(self, runs: Iterable[Run]) -> list[Job]:
        """The unsettled slots of the runs, those that they have in common once."""
        jobs: dict[Job, None] = {}
        for run in runs:
            transcript = self.transcript(run.experiment)
            for _, slot in run.cells:
                job = Job(transcript.home(slot), slot)
                if job not in jobs and not transcript.settled(slot):
                    jobs[job] = None
        return list(jobs)

    def lacking(self, runs: Iterable[Run]) -> list[Job]:
        """The open slots that need a real model."""
        jobs = self.open_jobs(run for run in runs if has_log(run.experiment))
        return [job for job in jobs if not is_simulated(job.model)]

    def forecast(self, runs: Iterable[Run]) -> Forecast:
        jobs = self.lacking(runs)
        tokens_in = tokens_out = 0
        cost: float | None = 0.0
        for job in jobs:
            tokens = self._tokens(job)
            tokens_in, tokens_out = tokens_in + tokens[0], tokens_out + tokens[1]
            if cost is not None and not is_free(job.model):
                amount = price(self.study.settings_for(job.model), *tokens)
                cost = None if amount is None else cost + amount
        return Forecast(len(jobs), tokens_in, tokens_out, cost)

    @contextmanager
    def _writing(self, transcripts: Iterable[Transcript]) -> Iterator[None]:
        with ExitStack() as locks:
            for transcript in dict.fromkeys(transcripts):
                locks.callback(transcript.log.unlock)
                transcript.log.lock()
                transcript.read_back_weights()
            yield

    def reuse(self, runs: list[Run], keep: bool = True) -> None:
        """Take over the calls that the other folders hold. A dry run does not `keep` them."""
        jobs = self.open_jobs(run for run in runs if self.others and has_log(run.experiment))
        for folder in self.others:
            lacking = dict.fromkeys(job.transcript for job in _still_open(jobs))
            twins = {t: twin for t in lacking if (twin := twin_of(t.log, folder))}
            if not twins:
                continue
            # Simulated seats keep no log, and a message may hold their answers.
            simulated = [job for job in _still_open(jobs) if not job.transcript.log.path]
            self._collect_together(simulated, Budget())
            with self._writing(twins if keep else ()):
                taken = sum(
                    take(j, twins[j.transcript], keep) for j in jobs if j.transcript in twins
                )
            if taken:
                notice(f"Reusing {taken:,} calls from {folder}.")

    def unmet_needs(self, runs: list[Run], budget: Budget) -> list[str]:
        """What would stop the runs part of the way, found without making a call."""
        checks: list[Callable[[], object]] = []
        for name in dict.fromkeys(job.model for job in self.lacking(runs)):
            checks.append(partial(budget.check_prices, name, self.study.settings_for(name)))
            if name not in self.models:
                checks.append(partial(check_ready, name, self.study.settings_for(name)))
        for run in (run for run in runs if run.experiment.open_text):
            path = self.transcript(run.experiment).log.path
            if path and (self.lacking([run]) or not path.with_suffix(".npy").exists()):
                checks.append(load_encoder)
        needs = []
        for check in dict.fromkeys(checks):
            try:
                check()
            except BsyncError as error:
                needs.append(str(error))
        return list(dict.fromkeys(needs))

    def collect(self, runs: Iterable[Run], budget: Budget) -> None:
        """Make every call that the runs lack, team after team, within the one budget."""
        runs = list(runs)
        if needs := self.unmet_needs(runs, budget):
            raise BsyncError("\n".join(needs))
        served = (run for run in runs if any(self.transcript(run.experiment).servers.values()))
        recordings = (Recording(run, self.transcript(run.experiment)) for run in served)
        for warning in dict.fromkeys(text for each in recordings for text in each.other_servers()):
            notice(f"Warning: {warning}")
        jobs = self.open_jobs(runs)
        with self._writing(job.transcript for job in jobs):
            jobs = _still_open(jobs)
            for team in _teams(runs):
                if theirs := [job for job in jobs if job.model in team]:
                    self._collect_together(theirs, budget)

    def _collect_together(self, jobs: list[Job], budget: Budget) -> None:
        with ExitStack() as stack:
            lanes = {}
            for name in dict.fromkeys(job.model for job in jobs):
                settings = self.study.settings_for(name)
                model = self.models.get(name) or open_model(name, settings)
                stack.enter_context(closing(model))
                lanes[name] = Lane(model, settings, Budget() if is_simulated(name) else budget)
            quiet = all(map(is_simulated, lanes))
            bar = tqdm(
                total=len(jobs), desc=" + ".join(lanes), unit="call", smoothing=0, disable=quiet
            )
            Collector(jobs, lanes, stack.enter_context(bar)).run()
