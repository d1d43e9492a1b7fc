"""HTTP to one server, through the `openai` client."""

import asyncio
from typing import Any

import httpx2
import openai

from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.failures import CHECK_URL, IN_TABLE, RESUME, Failure
from bsync.errors import BsyncError
from bsync.experiment.settings import ModelSettings

CONNECT_SECONDS = 5
LOOKUP_SECONDS = 10

_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Connection:
    """Sends only the endpoint's own headers, follows no redirect, and tries once."""

    def __init__(self, endpoint: Endpoint, settings: ModelSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._client = self._connect()

    def _connect(self) -> openai.AsyncOpenAI:
        try:
            http = httpx2.AsyncClient(
                limits=httpx2.Limits(
                    max_connections=None, max_keepalive_connections=self._settings.concurrency
                ),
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
            f"Cannot prepare a connection to {self._endpoint.shown} ({cause}). "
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

    async def look_up(self, url: str, *path: str | int) -> Any:
        """What the page's JSON has at `path`, or None. If the server is down, a call will tell."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                found = (await self._client.get(url, cast_to=httpx2.Response)).json()
            for step in path:
                found = found[step]
        except (openai.APIError, httpx2.HTTPError, OSError, ValueError, LookupError, TypeError):
            return None
        return found

    async def post(self, url: str, body: dict[str, Any]) -> httpx2.Response | Failure:
        """The server's response, of any status, or why none came."""
        seconds = self._settings.timeout
        try:
            # The client's own timeout is per read, and keep-alive newlines would reset it.
            async with asyncio.timeout(seconds):
                # The typed call costs more, and builds objects from fields that may be absent.
                return await self._client.post(url, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response
        except TimeoutError:
            cause = f"no reply within {seconds:g} seconds"
            remedy = f"Raise timeout {IN_TABLE}. {RESUME}"
            return Failure("passing", cause, remedy, may_be_billed=True)
        except (openai.APIError, httpx2.HTTPError, OSError) as error:
            root = error.__cause__ or error
            detail = self._endpoint.quote(str(root)) or type(root).__name__
            if isinstance(root, _NO_CONNECTION):
                return Failure("unreachable", f"cannot connect ({detail})", f"{CHECK_URL} {RESUME}")
            return Failure("passing", f"the connection broke ({detail})", may_be_billed=True)

    async def close(self) -> None:
        """Hang up."""
        await self._client.close()
