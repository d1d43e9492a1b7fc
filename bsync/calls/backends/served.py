"""A model behind a chat completions API: each call's tries, and the checks on its reply."""

import asyncio
import threading
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from bsync.calls.backends import ollama
from bsync.calls.backends.chats import under
from bsync.calls.backends.connection import Connection
from bsync.calls.backends.context_check import ContextCheck
from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.failures import RESUME, Failure
from bsync.calls.backends.letter_chances import MassWatch
from bsync.calls.backends.model import CUT_OFF, Model, Reply
from bsync.calls.backends.neutral_sampling import NeutralSampling
from bsync.calls.backends.pacing import Pacer, backoff
from bsync.calls.backends.providers import NEUTRAL_BY_OWNER, RAISE_OLLAMAS_CONTEXT
from bsync.calls.backends.request_body import body_of
from bsync.calls.backends.responses import ResponseReader
from bsync.calls.backends.served_votes import LetterChances, kept_if_voted
from bsync.calls.backends.temperature_check import TemperatureCheck
from bsync.calls.requests import Request
from bsync.errors import BsyncError, notice
from bsync.experiment.settings import ModelSettings

TRIES = 12
TRIES_ON_AN_UNPROVEN_URL = 4
LONGEST_WAIT = 300
WAIT_WORTH_A_NOTICE = 4
MOST_TESTS_OF_A_CONTEXT = 3


def _outcome(state: RetryCallState) -> Any:
    assert state.outcome
    return state.outcome.result()


class ServedModel(Model):
    """Calls run on an event loop of its own, so it works where one already runs, as in Jupyter."""

    may_drop_images = True

    def __init__(self, kind: str, name: str, settings: ModelSettings) -> None:
        self.kind, self.name, self.settings = kind, name, settings
        self.capacity = settings.concurrency
        self._endpoint = Endpoint(kind, settings.base_url, settings.key_variable)
        self._provider, self.server = self._endpoint.provider, self._endpoint.shown
        if self._endpoint.lacks_key:
            raise BsyncError(
                f"{kind}:{name} needs a key. Set the environment variable "
                f"{self._provider.key_variable}."
            )
        model = f"{kind}:{name}"
        self._sampling = NeutralSampling(model, self._provider.neutral, settings.extra)
        self._chances = LetterChances(MassWatch(model))
        self._context = ContextCheck(self._test)
        self._temperature = TemperatureCheck(self._test)
        self._tests: dict[object, list[Reply]] = {}
        self._pacer = Pacer(self.capacity)
        self._connection = Connection(self._endpoint, settings)
        self._root = self._endpoint.url.removesuffix("/v1")
        self._uses_ollamas_api = False
        self._proven = self._halted = False
        self._last_notice = ""
        self._waiting: set[asyncio.Task[Any] | None] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="bsync", daemon=True)
        self._thread.start()

    def provider_fields(self) -> dict[str, Any]:
        """The provider's defaults under the user's `extra`. Tables are merged key by key."""
        fields = self._provider.fields | self._sampling.fields()
        for name, value in self.settings.extra.items():
            both = isinstance(value, dict) and isinstance(fields.get(name), dict)
            fields[name] = fields[name] | value if both else value
        return fields

    def resume(self, begun_with: Collection[str]) -> None:
        self._sampling.begun_with.append(begun_with)

    def tests_for(self, request: Request) -> int:
        tests = 0
        lists_chances = self.settings.logprobs and request.reply_format == "letter"
        if lists_chances and request.temperature not in (0, 1):
            tests += 1
        if self.kind == "ollama" and not self._uses_ollamas_api:
            tests += MOST_TESTS_OF_A_CONTEXT
        return tests

    def submit(self, request: Request) -> "Future[Reply]":
        return asyncio.run_coroutine_threadsafe(self._call(request), self._loop)

    async def _call(self, request: Request) -> Reply:
        """A reply's tokens include those of the tests that it set off, since all are billed."""
        tests = self._tests[asyncio.current_task()] = []
        try:
            reply = await self._checked_reply(request)
        finally:
            del self._tests[asyncio.current_task()]
        if not tests or reply.tokens_in is None or reply.tokens_out is None:
            return reply
        return replace(
            reply,
            tokens_in=reply.tokens_in + sum(test.tokens_in or 0 for test in tests),
            tokens_out=reply.tokens_out + sum(test.tokens_out or 0 for test in tests),
        )

    async def _test(self, request: Request) -> Reply:
        reply = await self._exchange(request)
        self._tests[asyncio.current_task()].append(reply)
        return reply

    async def _checked_reply(self, request: Request) -> Reply:
        request = replace(request, max_tokens=request.max_tokens or self.settings.max_tokens)
        reply = await self._exchange(request)
        if not (request.is_check or await self._fitted_the_context(request, reply)):
            raise BsyncError(
                f"A chat and its reply pass the context of {self.kind}:{self.name} at "
                f"{self.server}, where Ollama drops what does not fit. The reply was not kept. "
                f"{RAISE_OLLAMAS_CONTEXT} {RESUME}"
            )
        if request.reply_format != "letter":
            return reply
        reply = kept_if_voted(request, reply)
        if not self.settings.logprobs:
            return reply
        return self._chances.add(request, reply, await self._temperature_to_apply(request, reply))

    async def _fitted_the_context(self, request: Request, reply: Reply) -> bool:
        if self._uses_ollamas_api:
            # It refuses a chat that is too long, and cuts off a reply where the context ends.
            assert request.max_tokens
            is_short = (reply.tokens_out or request.max_tokens) < request.max_tokens
            return not (reply.reason == CUT_OFF and is_short)
        if self.kind == "ollama" or reply.served.endswith(f"@{ollama.FINGERPRINT}"):
            return await self._context.fits(under(self.settings, request), reply)
        return True

    async def _temperature_to_apply(self, request: Request, reply: Reply) -> float:
        if self.settings.temperature == "omit":
            return 1
        if request.temperature in (0, 1) or self._uses_ollamas_api:
            return request.temperature
        return 1 if await self._temperature.is_applied(request, reply) else request.temperature

    async def _exchange(self, request: Request) -> Reply:
        # Failures travel as values, so no error of ours chains to one that holds the key.
        retrying = AsyncRetrying(
            retry=retry_if_result(lambda outcome: isinstance(outcome, Failure)),
            stop=self._gives_up,
            wait=self._wait,
            before_sleep=self._before_waiting,
            retry_error_callback=self._fail,
        )
        failures: list[Failure] = []
        try:
            with self._pacer.in_line(asyncio.current_task()):
                reply: Any = await retrying(self._try, request, failures)
        finally:
            self._waiting.discard(asyncio.current_task())
        lost = sum(failure.may_be_billed for failure in failures)
        return replace(reply, retries=len(failures), lost_tries=lost)

    async def _try(self, request: Request, failures: list[Failure]) -> Reply | Failure:
        task = asyncio.current_task()
        self._waiting.add(task)
        if self._halted:
            raise asyncio.CancelledError
        era = await self._pacer.turn(task)
        if not (self._proven or self._sampling.offered):
            await self._identify()
        self._waiting.discard(task)
        body = body_of(request, self.name, self.settings, self._provider, self.provider_fields())
        outcome = await self._post(request, body)
        self._waiting.add(task)
        if isinstance(outcome, Reply):
            self._proven = True
            self._pacer.speed_up()
            return outcome
        failures.append(outcome)
        if outcome.kind == "throttled":
            self._pacer.slow_down(era)
        elif outcome.kind == "fatal" and self._sampling.withdraw(outcome.cause, body):
            return replace(outcome, kind="passing")
        return outcome

    async def _identify(self) -> None:
        """Ask which program the server is, where the MODEL string leaves that open."""
        if self.kind == "ollama":
            version = await self._connection.look_up(f"{self._root}/api/version", "version")
            if ollama.has_own_api(version):
                self._uses_ollamas_api, self._sampling.offered = True, ollama.NEUTRAL
        elif self.kind == "compatible":
            models = f"{self._endpoint.url}/models"
            owner = await self._connection.look_up(models, "data", 0, "owned_by")
            if str(owner) in NEUTRAL_BY_OWNER:
                self._sampling.offered = NEUTRAL_BY_OWNER[owner]

    async def _post(self, request: Request, body: dict[str, Any]) -> Reply | Failure:
        url, is_ollamas = f"{self._endpoint.url}/chat/completions", self._uses_ollamas_api
        if is_ollamas:
            url, body = f"{self._root}/api/chat", ollama.own_request(body)
        response = await self._connection.post(url, body)
        if isinstance(response, Failure):
            return response
        content = ollama.as_completion(response.content) if is_ollamas else response.content
        reader = ResponseReader(self._endpoint, self.name, request)
        return reader.read(response.status_code, response.headers, content)

    def _gives_up(self, state: RetryCallState) -> bool:
        failure = _outcome(state)
        if self._halted or failure.kind == "fatal" or (failure.retry_after or 0) > LONGEST_WAIT:
            return True
        if failure.kind == "unreachable" and not self._proven:
            return state.attempt_number >= TRIES_ON_AN_UNPROVEN_URL
        return state.attempt_number >= TRIES

    def _wait(self, state: RetryCallState) -> float:
        failure, own = _outcome(state), backoff(state.attempt_number)
        if failure.kind == "throttled":
            return max(failure.retry_after or 0, own)
        return own if failure.retry_after is None else failure.retry_after

    def _before_waiting(self, state: RetryCallState) -> None:
        if _outcome(state).kind == "throttled":
            self._pacer.pause(state.upcoming_sleep)
        # Explain a progress bar that stands still, once for each cause.
        cause = _outcome(state).cause
        if state.upcoming_sleep >= WAIT_WORTH_A_NOTICE and cause[:8] != self._last_notice:
            self._last_notice = cause[:8]
            notice(f"{self.kind}:{self.name} is waiting to try again, after: {cause}")

    def _fail(self, state: RetryCallState) -> None:
        failure = _outcome(state)
        tries = f" after {state.attempt_number} tries" if state.attempt_number > 1 else ""
        asked = ""
        seconds = failure.retry_after or 0
        if seconds > LONGEST_WAIT:
            span = timedelta(seconds=round(min(seconds, 1e9)))
            asked = f" The server asks for a wait of {seconds:.0f} seconds ({span})."
        raise BsyncError(
            f"{self.kind}:{self.name} at {self.server} failed{tries}: "
            f"{failure.cause.rstrip('.')}.{asked} {failure.remedy}"
        )

    def halt(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._cancel_waiting)

    def _cancel_waiting(self) -> None:
        self._halted = True
        for task in filter(None, self._waiting):
            task.cancel()

    async def _abandon(self) -> None:
        self._halted = True
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._connection.close()
        await self._loop.shutdown_asyncgens()

    def close(self) -> None:
        if self._loop.is_closed():
            return
        try:
            asyncio.run_coroutine_threadsafe(self._abandon(), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
