"""A model behind a chat completions API, called through the `openai` client."""

import asyncio
import json
import threading
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta
from typing import Any

import httpx2
import openai
from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from bsync.calls.backends import ollama
from bsync.calls.backends.chats import chat, under
from bsync.calls.backends.context_check import ContextCheck
from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.letter_chances import MassWatch
from bsync.calls.backends.model import CUT_OFF, Model, Reply
from bsync.calls.backends.neutral_sampling import NeutralSampling
from bsync.calls.backends.pacing import Pacer, backoff
from bsync.calls.backends.providers import NEUTRAL_BY_OWNER, RAISE_OLLAMAS_CONTEXT
from bsync.calls.backends.responses import CHECK_URL, IN_TABLE, RESUME, Failure, ResponseReader
from bsync.calls.backends.served_votes import LetterChances, kept_if_voted
from bsync.calls.backends.temperature_check import TemperatureCheck
from bsync.calls.requests import Request
from bsync.errors import BsyncError, notice
from bsync.experiment.settings import ModelSettings

TRIES = 12
TRIES_ON_AN_UNPROVEN_URL = 4
LONGEST_WAIT = 300
WAIT_WORTH_A_NOTICE = 4
CONNECT_SECONDS = 5
LOOKUP_SECONDS = 10
MOST_TESTS_OF_A_CONTEXT = 3

_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


def _response_format(mode: str, categories: tuple[str, ...]) -> dict[str, Any]:
    if mode == "json_object":
        return {"type": mode}
    schema = {
        "type": "object",
        "properties": {name: {"type": "number"} for name in categories},
        "required": list(categories),
        "additionalProperties": False,
    }
    return {"type": mode, mode: {"name": "probabilities", "strict": True, "schema": schema}}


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
        self._client = self._connect()
        self._root = self._endpoint.url.removesuffix("/v1")
        self._uses_ollamas_api = False
        self._proven = self._halted = False
        self._last_notice = ""
        self._waiting: set[asyncio.Task[Any] | None] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="bsync", daemon=True)
        self._thread.start()

    def _connect(self) -> openai.AsyncOpenAI:
        try:
            http = httpx2.AsyncClient(
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=self.capacity),
                event_hooks={"request": [self._set_headers]},
                follow_redirects=False,
                trust_env=not self._endpoint.is_local,  # A proxy cannot reach our own loopback.
                verify=not self._endpoint.is_local,  # Plain HTTP need load no certificates.
            )
            return openai.AsyncOpenAI(
                api_key="none",
                base_url=self._endpoint.url,
                default_query=self._endpoint.query,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                http_client=http,
            )
        except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
            cause = type(error).__name__  # Its text may quote a proxy's password.
        raise BsyncError(
            f"Cannot prepare a connection to {self.server} ({cause}). "
            "Check base_url, and the proxy and certificate variables in the environment."
        )

    async def _set_headers(self, request: httpx2.Request) -> None:
        """Replace them all: the client adds OpenAI's from the environment, whatever the URL."""
        request.headers = httpx2.Headers(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": self._client.user_agent,
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.content)),
                **self._endpoint.headers,
            }
        )

    def provider_fields(self) -> dict[str, Any]:
        """The provider's defaults under the user's `extra`. Tables are merged key by key."""
        fields = self._provider.fields | self._sampling.fields()
        for name, value in self.settings.extra.items():
            both = isinstance(value, dict) and isinstance(fields.get(name), dict)
            fields[name] = fields[name] | value if both else value
        return fields

    def resume(self, begun_with: Collection[str]) -> None:
        self._sampling.begun_with.append(begun_with)

    def _body(self, request: Request) -> dict[str, Any]:
        settings, fields = self.settings, self.provider_fields()
        cap = settings.token_cap_field or self._provider.token_cap_field
        request = under(settings, request)
        body: dict[str, Any] = {"model": self.name, "messages": chat(request)}
        body[cap] = request.max_tokens
        if self._provider.takes_seed and settings.seed != "omit":
            body["seed"] = request.seed
        if settings.temperature != "omit":
            body["temperature"] = request.temperature
        if settings.json_mode != "off" and request.reply_format == "json":
            body["response_format"] = _response_format(settings.json_mode, request.categories)
        if request.reply_format == "schema":
            body["response_format"] = self._format_for(json.loads(request.schema or "{}"))
        if settings.logprobs and request.reply_format == "letter":
            return body | {"logprobs": True, "top_logprobs": self._provider.top_logprobs} | fields
        # Servers refuse the length of a list that is not asked for.
        unasked = {"top_logprobs"} if settings.logprobs else set()
        return body | {name: value for name, value in fields.items() if name not in unasked}

    def _format_for(self, schema: dict[str, Any]) -> dict[str, Any]:
        """Not strict, which would refuse most schemas. The reply is checked against it here."""
        is_unasked = self.settings.json_mode == "off" and not self._provider.takes_a_schema
        if self.settings.json_mode == "json_object" or is_unasked:
            return {"type": "json_object"}
        return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}

    def tests_for(self, request: Request) -> int:
        tests = 0
        if self.settings.logprobs and request.reply_format == "letter":
            tests += request.temperature not in (0, 1)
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
        if not await self._fitted_the_context(request, reply):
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
        body = self._body(request)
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
            if ollama.has_own_api(await self._look_up(f"{self._root}/api/version", "version")):
                self._uses_ollamas_api, self._sampling.offered = True, ollama.NEUTRAL
        elif self.kind == "compatible":
            owner = await self._look_up("/models", "data", 0, "owned_by")
            if str(owner) in NEUTRAL_BY_OWNER:
                self._sampling.offered = NEUTRAL_BY_OWNER[owner]

    async def _look_up(self, url: str, *path: str | int) -> Any:
        """None if the server does not say. If it is down, the call that follows will tell."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                found = (await self._client.get(url, cast_to=httpx2.Response)).json()
            for step in path:
                found = found[step]
        except (openai.APIError, httpx2.HTTPError, OSError, ValueError, LookupError, TypeError):
            return None
        return found

    async def _post(self, request: Request, body: dict[str, Any]) -> Reply | Failure:
        url, is_ollamas = "/chat/completions", self._uses_ollamas_api
        if is_ollamas:
            url, body = f"{self._root}/api/chat", ollama.own_request(body)
        try:
            # The client's own timeout is per read, and keep-alive newlines would reset it.
            async with asyncio.timeout(self.settings.timeout):
                # The typed call costs more, and builds objects from fields that may be absent.
                response = await self._client.post(url, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            cause = f"no reply within {self.settings.timeout:g} seconds"
            remedy = f"Raise timeout {IN_TABLE}. {RESUME}"
            return Failure("passing", cause, remedy, may_be_billed=True)
        except (openai.APIError, httpx2.HTTPError, OSError) as error:
            root = error.__cause__ or error
            detail = self._endpoint.quote(str(root)) or type(root).__name__
            if isinstance(root, _NO_CONNECTION):
                return Failure("unreachable", f"cannot connect ({detail})", f"{CHECK_URL} {RESUME}")
            return Failure("passing", f"the connection broke ({detail})", may_be_billed=True)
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
        if (seconds := failure.retry_after or 0) > LONGEST_WAIT:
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
        await self._client.close()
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
