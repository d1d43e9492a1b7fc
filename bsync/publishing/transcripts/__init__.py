"""What agents saw and said: one conversation in a notebook, or all of them in one file."""

import hashlib
import reprlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bsync.errors import BsyncError
from bsync.publishing.escaping import AS_TEXT
from bsync.publishing.transcripts.chats import Chat, chats_in
from bsync.publishing.transcripts.excerpt import Excerpt
from bsync.publishing.transcripts.page_data import FEWER, as_json

TEMPLATES = Path(__file__).parent
MOST_CALLS = 200_000


class Transcript:
    """Shows one conversation when a notebook displays it. `save` writes them all."""

    def __init__(self, calls: pd.DataFrame, item: Any = None, entry: Any = None) -> None:
        if len(calls) > MOST_CALLS:
            raise BsyncError(
                f"A transcript holds {MOST_CALLS:,} calls at most, not {len(calls):,}. {FEWER}"
            )
        self._chats = chats_in(calls)
        if not self._chats:
            raise BsyncError("There are no calls to show. Collect the plan, or keep more rows.")
        self._chosen = _chosen(self._chats, item, entry)

    def save(self, path: str | Path) -> Path:
        """Write every conversation to one HTML file, which needs no network. Returns its path."""
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".html", ".htm"):
            raise BsyncError(f"A transcript is a web page, so end its name in .html: '{path}'.")
        page = self._page()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(page, encoding="utf-8", newline="\n")
        except OSError as error:
            raise BsyncError(f"Cannot write {path}: {error.strerror}.") from None
        return path

    def _page(self) -> str:
        data = as_json(self._chats, opens_at=self._chats.index(self._chosen))
        script = (TEMPLATES / "page.js").read_text(encoding="utf-8")
        style = (TEMPLATES / "page.css").read_text(encoding="utf-8")
        policy = (
            f"default-src 'none'; img-src data:; script-src {_digest(script)}; "
            f"style-src {_digest(style)}; base-uri 'none'; form-action 'none'"
        )
        return _render(
            "page.html",
            policy=policy,
            style=style,
            script=script,
            data=data,
            excerpt=self._repr_html_(),
        )

    def _repr_html_(self) -> str:
        markup = _render("excerpt.html", excerpt=Excerpt(self._chosen))
        # In a notebook exported as Markdown, a blank or indented line would end the HTML.
        return AS_TEXT.format("".join(line.lstrip(" ") for line in markup.split("\n")))

    def __repr__(self) -> str:
        return Excerpt(self._chosen).as_text()


def _chosen(chats: Sequence[Chat], item: Any, entry: Any) -> Chat:
    """The first conversation with that item and entry. None stands for any."""
    for what, wanted in (("entry", entry), ("item", item)):
        if wanted is None:
            continue
        known = list(dict.fromkeys(getattr(chat, what) for chat in chats))
        chats = [chat for chat in chats if getattr(chat, what) == wanted]
        if not chats:
            hint = f"There are {reprlib.repr(known)}."
            if what == "item":
                hint += " Questions, lists and dicts go by their places, from 0."
            raise BsyncError(f"No call has the {what} {reprlib.repr(wanted)}. {hint}")
    return chats[0]


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(TEMPLATES)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined)


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def _digest(source: str) -> str:
    """How a content security policy names the one script or style that it allows."""
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
