"""The one queue. It sends ready requests within the budget, and logs what comes back."""

import heapq
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from queue import Empty, SimpleQueue
from typing import NamedTuple

from bsync.calls.agenda import Agenda
from bsync.calls.backends.local import LocalModel
from bsync.calls.backends.model import NO_ROOM, Model, Reply
from bsync.calls.backends.responses import ONLY_THINKING
from bsync.calls.budget import Budget, Tokens
from bsync.calls.checks.dropped_pictures import SightTest
from bsync.calls.checks.served_names import AnotherModel
from bsync.calls.checks.unusable import remedy_for
from bsync.calls.jobs import Job
from bsync.calls.log import Log
from bsync.calls.readers import read_answer
from bsync.calls.requests import Request, is_free
from bsync.calls.signals import Signals
from bsync.errors import BsyncError
from bsync.experiment.answers import Call, is_settled
from bsync.experiment.settings import ModelSettings

DRAIN_SECONDS = 5
BLANK_STREAK = 10
BLANK_CHECKS = 3


def _is_blank(job: Job, call: Call) -> bool:
    return call.is_blank and not is_free(job.model)


def _stop(cause: str, job: Job) -> BsyncError:
    call = job.attempts[-1]
    quote = f"{call.status} ({call.reason}): {call.reply[:300]!r}"
    return BsyncError(f"Stopped early: {cause}. The last was {quote}. {remedy_for(job, call)}")


@dataclass(eq=False)
class Lane:
    """One model, with the calls that are ready for it.

    While its replies are blank, their jobs are `parked`, each with the time. They wait for a later
    call to show that the server works, so that an outage uses up no job's attempts.
    """

    model: Model
    settings: ModelSettings
    sight: SightTest
    ready: list[tuple[tuple[int, ...], int, Job]] = field(default_factory=list)
    flying: int = 0
    has_landed: bool = False
    parked: dict[Job, float] = field(default_factory=dict)
    blank_at: float | None = None
    """When the latest blank reply came, unless the server has answered since."""
    blank_checks: int = 0
    logs: set[Log] = field(default_factory=set)

    @property
    def has_room(self) -> bool:
        """Whether one more call may start."""
        # The first call goes alone, so that a wrong key, model or setting costs one call. A local
        # model's cost nothing, and one alone takes as long as a dozen.
        if not self.has_landed and not isinstance(self.model, LocalModel):
            return not self.flying
        return self.flying < self.model.capacity and len(self.parked) < BLANK_STREAK


class Flight(NamedTuple):
    """A call on its way. A check tests the server, and answers no conversation."""

    job: Job
    lane: Lane
    request: Request
    reserved: Tokens
    started: float
    is_check: bool


class Queue:
    """Settles an agenda's jobs. `open_lane` is called when a model is first needed.

    `before_dying` is called when a signal is about to end the process.
    """

    def __init__(
        self,
        agenda: Agenda,
        budget: Budget,
        open_lane: Callable[[str], Lane],
        before_dying: Callable[[], None],
    ) -> None:
        self.agenda, self.player, self.budget = agenda, agenda.player, budget
        self.open_lane, self.signals = open_lane, Signals(before_dying)
        self.lanes: dict[str, Lane] = {}
        self.flights: dict[Future[Reply], Flight] = {}
        self.landed: SimpleQueue[Future[Reply]] = SimpleQueue()
        self.arrivals = count()

    def run(self) -> None:
        """Return once every conversation has ended. Whatever stops it, paid calls are logged."""
        with self.signals.caught():
            try:
                for job in self.agenda.start():
                    self._admit(job)
                while self.flights or any(x.ready or x.parked for x in self.lanes.values()):
                    self._launch_all()
                    self._land()
            except BaseException as error:
                self._drain(DRAIN_SECONDS if isinstance(error, KeyboardInterrupt) else None)
                raise

    def _admit(self, job: Job) -> None:
        assert job.log
        if job.model not in self.lanes:
            self.lanes[job.model] = self.open_lane(job.model)
        lane = self.lanes[job.model]
        if job.log not in lane.logs:
            lane.logs.add(job.log)
            if job.model in job.log.begun_with:
                lane.model.resume(job.log.begun_with[job.model])
        # A job whose last run ended on a blank reply goes on waiting for a sign of life.
        if job.attempts and _is_blank(job, job.attempts[-1]):
            lane.parked[job], lane.blank_at = 0.0, time.monotonic()
        else:
            self._enqueue(job)

    def _enqueue(self, job: Job) -> None:
        lane = self.lanes[job.model]
        # Of one step's requests, one that is asked again goes first, since the step waits for it.
        order = (*self.agenda.order(job, lane.model.capacity), -len(job.attempts))
        heapq.heappush(lane.ready, (order, next(self.arrivals), job))

    def _launch_all(self) -> None:
        # An objection stands only once every paid call has landed, so that a rerun finds the
        # same. A local model's waiting calls could take hours, and are given up.
        objection = self.player.checks.objection()
        if objection and all(is_free(flight.job.model) for flight in self.flights.values()):
            raise objection
        if not objection:
            for lane in self.lanes.values():
                self._launch(lane)
        if not self.flights:
            raise self.budget.spent(self.agenda.remaining())

    def _launch(self, lane: Lane) -> None:
        """Fill the lane, as far as the budget allows."""
        while lane.ready and lane.has_room:
            job = lane.ready[0][-1]
            if job.pictures and lane.model.may_drop_images and not lane.sight.is_passed(job):
                # Alone and first, so that no blind answer is ever logged.
                if not lane.flying and self._send(lane.sight.next_call(job), is_check=True):
                    lane.sight.calls_made += 1
                return
            if not self._send(job):
                return
            heapq.heappop(lane.ready)
        if lane.parked and not lane.flying:
            # A prompt that was answered before tells a blank server from prompts that get no reply.
            job = next(iter(lane.parked))
            assert job.log
            answered = self.player.checks.answered.get(job.model, job)
            check = answered.as_a_check(job.log)
            self._send(check, is_check=True)

    def _send(self, job: Job, is_check: bool = False) -> bool:
        """Start the job's next attempt. False means that the budget held it back."""
        lane, request = self.lanes[job.model], job.request()
        if is_check:
            request = replace(request, is_check=True)
        reserved = self.budget.reserve(request, lane.settings, lane.model.tests_for(request))
        if reserved is None:
            return False
        flight = Flight(job, lane, request, reserved, time.monotonic(), is_check)
        with self.signals.held():
            future = lane.model.submit(request)
            self.flights[future] = flight
        lane.flying += 1
        future.add_done_callback(self.landed.put)
        return True

    def _log(self, future: "Future[Reply]") -> Flight:
        with self.signals.held():
            flight = self.flights.pop(future)
            job, lane, request = flight.job, flight.lane, flight.request
            lane.flying -= 1
            reply = future.result()
            self.budget.settle(job.model, lane.settings, request, flight.reserved, reply)
            outcome = {
                "seed": request.seed,
                "reply": reply.text,
                **read_answer(request, reply),
                "served": reply.served,
                "server": lane.model.server,
                "provider_fields": lane.model.provider_fields(),
                "tokens_in": reply.tokens_in,
                "tokens_out": reply.tokens_out,
                "retries": reply.retries,
                "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                "seconds": round(time.monotonic() - flight.started, 2),
            }
            self.player.record(job, outcome)
            if flight.is_check:
                self.player.tell_of_an_outage(job, outcome, lane.logs)
        return flight

    def _land(self) -> None:
        flight = self._log(self.landed.get())
        job, lane = flight.job, flight.lane
        attempts = self.player.catch_up(job)
        if not lane.has_landed:
            self._judge_first(job)
            lane.has_landed = True
        in_a_streak = self._follow_streak(flight)
        if flight.is_check:
            return
        if is_settled(attempts):
            for ready in self.agenda.after(job):
                self._admit(ready)
        elif in_a_streak:
            lane.parked[job] = time.monotonic()
        else:
            self._enqueue(job)

    def _follow_streak(self, flight: Flight) -> bool:
        """Whether the reply is blank, with no sign of life since another that was."""
        lane = flight.lane
        if _is_blank(flight.job, flight.job.attempts[-1]):
            if flight.is_check:
                lane.blank_checks += 1
            if lane.blank_checks == BLANK_CHECKS:
                raise _stop(f"every reply of {flight.job.model} is now blank", flight.job)
            earlier, lane.blank_at = lane.blank_at, time.monotonic()
            return earlier is not None
        # Blank replies come fast, so one that started before them says nothing of the server now.
        for job, since in list(lane.parked.items()):
            if since <= flight.started:
                del lane.parked[job]
                self._enqueue(job)
        if lane.blank_at is not None and lane.blank_at <= flight.started:
            lane.blank_at = None
            lane.blank_checks = 0
        return False

    def _judge_first(self, job: Job) -> None:
        """A model that spends its first call on thinking will do so on all."""
        call = job.attempts[-1]
        # A server's refusal for want of room may concern this item alone.
        is_cut_off = call.status == "truncated" and call.reason != NO_ROOM
        only_thought = (is_cut_off and not call.reply.strip()) or call.reason == ONLY_THINKING
        if only_thought and job.model not in self.player.checks.answered:
            raise _stop(f"{job.model} has not given one answer", job)

    def _drain(self, seconds: float | None) -> None:
        """Log the calls already on their way, since they will be billed."""
        for lane in self.lanes.values():
            lane.model.halt()
        timeout = max((lane.settings.timeout for lane in self.lanes.values()), default=0)
        deadline = time.monotonic() + (seconds or timeout)
        for future in self.flights:  # One may have been taken from `landed`, and not yet logged.
            future.add_done_callback(self.landed.put)
        with suppress(Empty):
            while self.flights:
                future = self.landed.get(timeout=max(0, deadline - time.monotonic()))
                if future.cancelled() or future.exception():
                    self.flights.pop(future, None)
                elif future in self.flights:
                    with suppress(AnotherModel):  # The run is stopping already.
                        self._log(future)
