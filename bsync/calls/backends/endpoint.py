"""Where a served model is, the credentials that go there, and keeping them out of all text."""

import base64
import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from bsync.calls.backends.providers import PROVIDERS, Provider
from bsync.errors import BsyncError

# A shorter key is a dummy such as "none", and hiding it would rewrite honest replies.
SHORTEST_SECRET = 6
LONGEST_QUOTE = 300
HIDDEN = "[hidden]"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _variable(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _header_value(variable: str | None) -> str:
    value = _variable(variable)
    if not re.fullmatch(r"[!-~]*", value):
        raise BsyncError(f"{variable} holds a space or a character that no key has. Set it again.")
    return value


def _default_url(kind: str, provider: Provider) -> str:
    url = provider.url or _variable(provider.url_variable)
    if url:
        return url
    variable = f"Set {provider.url_variable}, or give" if provider.url_variable else "Give"
    raise BsyncError(
        f"'{kind}:' models need the server's URL. {variable} --base-url, "
        "or base_url in the model's table in study.toml."
    )


def _split(kind: str, url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        # An @ further on means that a password holds an unescaped / ? or #.
        whole = url.count("@") == parts.netloc.count("@")
        if usable and whole and not re.search(r"[\x00-\x20\x7f]", url):
            return parts
    raise BsyncError(
        f"The URL for '{kind}:' is malformed. Write it like http://localhost:8000/v1, "
        "with any password percent-encoded."
    )


def _spellings(secrets: list[str]) -> list[str]:
    """Each as a URL or JSON would write it too, the longest first."""
    every = set()
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            every |= {secret, quote(secret, safe=""), json.dumps(secret)[1:-1]}
    return sorted(every, key=len, reverse=True)


class Endpoint:
    """A server's URL and headers. `shown` is the URL without credentials, for logs and errors."""

    def __init__(self, kind: str, base_url: str | None, key_variable: str | None = None) -> None:
        provider = PROVIDERS[kind]
        if key_variable:
            provider = replace(provider, key_variable=key_variable, key_optional=False)
        self.provider, key = provider, _header_value(provider.key_variable)
        self.lacks_key = bool(provider.key_variable) and not (key or provider.key_optional)
        parts = _split(kind, base_url or _default_url(kind, provider))
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or provider.url_path
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.query = dict(parse_qsl(parts.query))
        self.is_local = parts.scheme == "http" and parts.hostname in LOOPBACK

        values = {name: _header_value(v) for name, v in provider.header_variables.items()}
        self.headers = {name: value for name, value in values.items() if value}
        self.headers["Authorization"] = f"Bearer {key or 'none'}"
        secrets = [key, *self.query.values()]
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.headers["Authorization"] = f"Basic {token}"
            secrets += [token, f"{user}:{password}", password or user]
        self._secrets = _spellings(secrets)
        self.shown = self.clean(self.url)

    def clean(self, text: str) -> str:
        """A server's text without our credentials, or the lone surrogates that UTF-8 lacks."""
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return text.encode(errors="replace").decode()

    def quote(self, message: str) -> str:
        """One short, printable line. It is cut last, so that no half of a key is left."""
        words = self.clean(message).split()[:LONGEST_QUOTE]
        # Providers quote a wrong key with only its middle starred out.
        line = " ".join(HIDDEN if "***" in word else word for word in words)
        return "".join(filter(str.isprintable, line[:LONGEST_QUOTE]))
