"""HTTP to one server."""

import asyncio
from typing import Any

import httpx2

from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.failures import CHECK_URL, IN_TABLE, RESUME, Failure
from bsync.errors import BsyncError
from bsync.experiment.settings import ModelSettings

CONNECT_SECONDS = 5
LOOKUP_SECONDS = 10
USUAL_HEADERS = {"User-Agent": "bsync", "Accept": "application/json"}

_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Connection:
    """Sends only the endpoint's own headers, follows no redirect, and tries once."""

    def __init__(self, endpoint: Endpoint, settings: ModelSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._client = self._connect()

    def _connect(self) -> httpx2.AsyncClient:
        try:
            return httpx2.AsyncClient(
                base_url=self._endpoint.url,  # So that a faulty one is refused here.
                limits=httpx2.Limits(
                    max_connections=None, max_keepalive_connections=self._settings.concurrency
                ),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                follow_redirects=False,
                trust_env=not self._endpoint.is_local,  # A proxy cannot reach our own loopback.
                verify=not self._endpoint.is_local,  # Plain HTTP need load no certificates.
            )
        except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
            cause = type(error).__name__  # Its text may quote a proxy's password.
        raise BsyncError(
            f"Cannot prepare a connection to {self._endpoint.shown} ({cause}). "
            "Check base_url, and the proxy and certificate variables in the environment."
        )

    async def _send(self, method: str, url: str, body: Any = None) -> httpx2.Response:
        """The request is made here, since the client would add a server's cookies to it."""
        headers, query = USUAL_HEADERS | self._endpoint.headers, self._endpoint.query or None
        request = httpx2.Request(method, url, params=query, headers=headers, json=body)
        return await self._client.send(request)

    async def look_up(self, url: str, *path: str | int) -> Any:
        """What the page's JSON has at `path`, or None. If the server is down, a call will tell."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                found = (await self._send("GET", url)).raise_for_status().json()
            for step in path:
                found = found[step]
        except (httpx2.HTTPError, OSError, ValueError, LookupError, TypeError):
            return None
        return found

    async def post(self, url: str, body: dict[str, Any]) -> httpx2.Response | Failure:
        """The server's response, of any status, or why none came."""
        seconds = self._settings.timeout
        try:
            # The client's own timeout is per read, and keep-alive newlines would reset it.
            async with asyncio.timeout(seconds):
                return await self._send("POST", url, body)
        except TimeoutError:
            cause = f"no reply within {seconds:g} seconds"
            remedy = f"Raise timeout {IN_TABLE}. {RESUME}"
            return Failure("passing", cause, remedy, may_be_billed=True)
        except (httpx2.HTTPError, OSError) as error:
            detail = self._endpoint.quote(str(error)) or type(error).__name__
            if isinstance(error, _NO_CONNECTION):
                return Failure("unreachable", f"cannot connect ({detail})", f"{CHECK_URL} {RESUME}")
            return Failure("passing", f"the connection broke ({detail})", may_be_billed=True)

    async def close(self) -> None:
        """Hang up."""
        await self._client.aclose()
