"""The one queue of ready calls. It owns attempts, the budget and the log."""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from tqdm import tqdm

from bsync.calls.backends.base import Model, Reply
from bsync.calls.backends.outcomes import IN_TABLE, ONLY_THINKING, RESUME
from bsync.calls.budget import Budget, is_free
from bsync.calls.readers import read_answer
from bsync.errors import BsyncError
from bsync.experiment.arms import ARMS
from bsync.experiment.design import Slot
from bsync.experiment.kinds import DISTRIBUTION
from bsync.experiment.prompts import Request, build_request
from bsync.experiment.protocol import Shown
from bsync.experiment.schedules import ROUNDS
from bsync.recording import sight
from bsync.recording.log import Call, fields_of
from bsync.recording.transcript import ASKED_AGAIN, Transcript
from bsync.study.root import ModelSettings

DRAIN_SECONDS = 5
REPLIES_BEFORE_JUDGING = 20
BLANK_STREAK = 10
BLANK_CHECKS = 3
CHECK = "check"

REMEDIES = {
    "invalid": "Reword the task or the message, or use a more capable model.",
    "truncated": (
        f"It may be thinking. Raise max_tokens {IN_TABLE}, or turn thinking off there with "
        'extra, such as reasoning_effort = "none".'
    ),
    "empty": f"Check the server and its log. {RESUME}",
    "blocked": "The provider's filter objects to this task. Reword it, or use another provider.",
    "refused": "The model declines this task. Reword it, or use another model.",
    ONLY_THINKING: (
        "Thinking never counts as the answer. Start the server without its reasoning parser, "
        f"or with one that fits the model and its thinking switch. {RESUME}"
    ),
}


def _stop(cause: str, job: "Job", call: Call) -> BsyncError:
    status = call.status if call.reply.strip() or call.status != "invalid" else "empty"
    remedy = REMEDIES.get(call.reason or "", REMEDIES[status])
    is_served = job.transcript.servers[job.model]
    if status == "invalid" and is_served and job.transcript.experiment.kind is DISTRIBUTION:
        remedy = f"Try json_mode {IN_TABLE}, or a more capable model."
    quote = f"{status} ({call.reason}): {call.reply[:300]!r}"
    return BsyncError(f"Stopped early: {cause}. The last was {quote}. {remedy}")


def _is_blank(job: "Job", call: Call) -> bool:
    return call.status in ASKED_AGAIN and not call.reply.strip() and not is_free(job.model)


class Job(NamedTuple):
    transcript: Transcript
    slot: Slot

    @property
    def model(self) -> str:
        return self.transcript.experiment.group.model(self.slot.agent)


@dataclass(eq=False)
class Lane:
    """One model, with the calls that are ready for it.

    While its replies are blank, their slots are `parked`, each with the time. They wait for a later
    call to show that the server works, so that an outage uses up no slot's attempts.
    """

    model: Model
    settings: ModelSettings
    budget: Budget
    ready: list[tuple[tuple[Any, ...], Job]] = field(default_factory=list)
    flying: int = 0
    has_landed: bool = False
    parked: dict[Job, float] = field(default_factory=dict)
    blank_at: float = 0.0
    blank_checks: int = 0

    @property
    def has_room(self) -> bool:
        # The first call goes alone, so that a wrong key, model or setting costs one call.
        if not self.has_landed:
            return not self.flying
        return self.flying < self.model.capacity and len(self.parked) < BLANK_STREAK


@dataclass
class Flight:
    job: Job
    lane: Lane
    shown: Shown
    request: Request
    reserved: tuple[int, int]
    started: float


class Collector:
    """Settles open slots, each as soon as those that it needs are settled."""

    def __init__(self, jobs: list[Job], lanes: Mapping[str, Lane], bar: tqdm) -> None:
        self.lanes, self.bar = lanes, bar
        self.open = dict.fromkeys(jobs)
        self.waiting_for: defaultdict[Job, list[Job]] = defaultdict(list)
        self.unmet: Counter[Job] = Counter()
        self.flights: dict[Future[Reply], Flight] = {}
        self.landed: SimpleQueue[Future[Reply]] = SimpleQueue()
        self.tally: Counter[tuple[Transcript, str, bool]] = Counter()
        self.ranks = {t: rank for rank, t in enumerate(dict.fromkeys(t for t, _ in jobs))}
        firsts: dict[object, int] = {}
        self.task_ranks = {
            t: firsts.setdefault(t.experiment.task.questions or t, rank)
            for t, rank in self.ranks.items()
        }
        for job in jobs:
            for need in self._needs(job):
                if need in self.open:
                    self.waiting_for[need].append(job)
                    self.unmet[job] += 1

    def _needs(self, job: Job) -> Iterator[Job]:
        return (Job(job.transcript.home(need), need) for need in job.transcript.needs(job.slot))

    def _enqueue(self, job: Job) -> None:
        """Calls with one prompt stay together, so that a local model reads it once."""
        transcript, (arm, rep, round, agent) = job
        order: tuple[Any, ...]
        if transcript.experiment.questions:
            order = (rep, self.ranks[transcript], arm, agent, round)
        else:  # Long chains start first.
            depth = 0 if job in self.waiting_for else ROUNDS
            if ARMS[arm].own and ARMS[arm].is_dialogue:
                depth = transcript.experiment.messages.get(round, depth)
            order = (depth, arm, rep, agent, round)
        heapq.heappush(self.lanes[job.model].ready, ((self.task_ranks[transcript], *order), job))

    def _admit(self, job: Job) -> None:
        """A slot whose last run ended on a blank reply goes on waiting for a sign of life."""
        attempts, lane = job.transcript.attempts(job.slot), self.lanes[job.model]
        if attempts and _is_blank(job, attempts[-1]):
            lane.parked[job], lane.blank_at = 0.0, time.monotonic()
        else:
            self._enqueue(job)

    def run(self) -> None:
        for job in self.open:
            if not self.unmet[job]:
                self._admit(job)
        try:
            self._check_sight()  # First, so that no blind answer is ever logged.
            while self.open:
                held_back = [lane for lane in self.lanes.values() if not self._launch(lane)]
                if not self.flights:
                    raise held_back[0].budget.spent(len(self.open))
                self._land()
        except BaseException as error:
            self._drain(DRAIN_SECONDS if isinstance(error, KeyboardInterrupt) else None)
            raise

    def _judge_first(self, job: Job, call: Call) -> None:
        spent_thinking = call.status == "truncated" and not call.reply.strip()
        if (spent_thinking or call.reason == ONLY_THINKING) and not any(self._answered(job.model)):
            raise _stop(f"{job.model} has not given one answer", job, call)

    def _check_sight(self) -> None:
        for transcript in (t for t in self.ranks if t.experiment.task.has_images):
            lane = self.lanes[transcript.experiment.group.model(0)]

            def ask(
                slot: Slot, request: Request, t: Transcript = transcript, lane: Lane = lane
            ) -> Call:
                if not self._send(lane, Job(t, slot), Shown(), request):
                    raise lane.budget.spent(len(self.open))
                return self._log(self.landed.get())

            if lane.model.may_drop_images:
                sight.check(transcript, ask)

    def _launch(self, lane: Lane) -> bool:
        """Fill the lane. False means that the budget held a call back."""
        while lane.ready and lane.has_room:
            job = lane.ready[0][1]
            transcript, slot = job
            shown = transcript.message(slot)
            # An empty reply is more likely the server's fault than the sample's: keep its seed.
            resamples = sum(call.status == "invalid" for call in transcript.attempts(slot))
            seed = transcript.experiment.seed_for(slot, resamples)
            request = build_request(transcript.experiment, slot, shown, seed)
            if not self._send(lane, job, shown, request):
                return False
            heapq.heappop(lane.ready)
        return self._send_check(lane) if lane.parked and not lane.flying else True

    def _answered(self, model: str) -> Iterator[tuple[Job, Call]]:
        calls = ((Job(t, call.slot), call) for t in self.ranks for call in t.log)
        return (
            (j, c) for j, c in calls if c.status == "valid" and c.arm in ARMS and j.model == model
        )

    def _send_check(self, lane: Lane) -> bool:
        """A prompt that was answered before tells a blank server from prompts that get no reply."""
        job = next(iter(lane.parked))
        job, call = next(self._answered(job.model), (job, job.transcript.attempts(job.slot)[-1]))
        transcript, check = job.transcript, job.slot._replace(arm=CHECK)
        seed = transcript.experiment.seed_for(check, len(transcript.attempts(check)))
        request = build_request(transcript.experiment, job.slot, call.shown, seed)
        return self._send(lane, Job(transcript, check), call.shown, request)

    def _send(self, lane: Lane, job: Job, shown: Shown, request: Request) -> bool:
        reserved = lane.budget.reserve(request, lane.settings)
        if reserved:
            flight = Flight(job, lane, shown, request, reserved, time.monotonic())
            future = lane.model.submit(request)
            self.flights[future] = flight
            lane.flying += 1
            future.add_done_callback(self.landed.put)
        return bool(reserved)

    def _log(self, future: "Future[Reply]") -> Call:
        flight = self.flights.pop(future)
        lane = flight.lane
        lane.flying -= 1
        reply = future.result()
        transcript, slot = flight.job
        call = Call(
            **slot._asdict(),
            attempt=len(transcript.attempts(slot)),
            seed=flight.request.seed,
            **fields_of(flight.shown),
            reply=reply.text,
            **read_answer(flight.request, reply),
            served=reply.served,
            server=lane.model.server,
            tokens_in=reply.tokens_in,
            tokens_out=reply.tokens_out,
            retries=reply.retries,
            time=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            seconds=round(time.monotonic() - flight.started, 2),
        )
        transcript.log.append(call, self._provider_fields(transcript))
        lane.budget.settle(flight.reserved, reply, lane.settings)
        return call

    def _provider_fields(self, transcript: Transcript) -> dict[str, Any]:
        """For a log's header: by model, if it has several."""
        names = [name for name in transcript.experiment.group.models if name in self.lanes]
        each = {name: self.lanes[name].model.provider_fields() for name in names}
        return each if transcript.experiment.group.models[1:] else each[names[0]]

    def _land(self) -> None:
        future = self.landed.get()
        flight = self.flights[future]
        job, lane, call = flight.job, flight.lane, self._log(future)
        if not lane.has_landed:
            self._judge_first(job, call)
            lane.has_landed = True
        in_a_streak = self._follow_streak(flight, call)
        if call.arm != CHECK:
            self._judge(job, call)
            if in_a_streak and not job.transcript.settled(job.slot):
                lane.parked[job] = lane.blank_at
            else:
                self._advance(job)

    def _follow_streak(self, flight: Flight, call: Call) -> bool:
        """Whether the reply is blank, with no sign of life since another that was."""
        lane = flight.lane
        if _is_blank(flight.job, call):
            lane.blank_checks += call.arm == CHECK
            if lane.blank_checks == BLANK_CHECKS:
                raise _stop(f"every reply of {flight.job.model} is now blank", flight.job, call)
            earlier, lane.blank_at = lane.blank_at, time.monotonic()
            return bool(earlier)
        # Blank replies come fast, so one that started before them says nothing of the server now.
        for job in [job for job, since in lane.parked.items() if since <= flight.started]:
            del lane.parked[job]
            self._enqueue(job)
        if lane.blank_at <= flight.started:
            lane.blank_at = lane.blank_checks = 0
        return False

    def _advance(self, job: Job) -> None:
        if not job.transcript.settled(job.slot):
            self._enqueue(job)
            return
        del self.open[job]
        self.bar.update()
        for dependent in self.waiting_for.pop(job, ()):
            self.unmet[dependent] -= 1
            if not self.unmet[dependent]:
                sits_out = dependent.transcript.settled(dependent.slot)
                (self._advance if sits_out else self._admit)(dependent)

    def _judge(self, job: Job, call: Call) -> None:
        """Stop when unusable replies are the majority, by more than chance allows."""
        who = job.transcript, job.model
        self.tally[*who, call.status == "valid"] += 1
        bad = self.tally[*who, False]
        total = bad + self.tally[*who, True]
        if (
            call.status != "valid"
            and total >= REPLIES_BEFORE_JUDGING
            and bad > total / 2 + total**0.5
        ):
            raise _stop(f"{bad} of {total} replies of {job.model} were unusable", job, call)

    def _drain(self, seconds: float | None) -> None:
        """Log the calls already on their way, since they will be billed."""
        for lane in self.lanes.values():
            lane.model.halt()
        patience = seconds or max(lane.settings.timeout for lane in self.lanes.values())
        deadline = time.monotonic() + patience
        with suppress(Empty):
            while self.flights:
                future = self.landed.get(timeout=max(0, deadline - time.monotonic()))
                if future.cancelled() or future.exception():
                    self.flights.pop(future, None)
                elif future in self.flights:
                    self._log(future)
