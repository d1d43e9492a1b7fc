"""The one way that a result reaches the reader: shown in the notebook and, in a build, written."""

import html
import os
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from bsync.analysis.estimates import Estimate
from bsync.errors import BsyncError
from bsync.publishing import artefacts, failed_cells, fingerprints
from bsync.publishing.artefacts import Entry, Format
from bsync.publishing.claims import ANSWERS, CLAIMS, Claim
from bsync.publishing.escaping import AS_TEXT, bullets
from bsync.publishing.finishing import finish
from bsync.publishing.origins import KINDS_OF_ORIGIN, PUBLISHED, by_kind, stamp_of
from bsync.publishing.wording import listed
from bsync.study.root import find_root

WAITING = "The findings will be here."


def _show(markup: str, plain: str, caption: str, stamp: str) -> None:
    stamp = stamp and f"({stamp})"
    footer = f'<small style="opacity:0.75">{html.escape(f"{caption} {stamp}".strip())}</small>'
    page = AS_TEXT.format(f"{markup} {footer}")
    text = " ".join(filter(None, (plain, caption, stamp)))
    display({"text/html": page, "text/plain": text}, raw=True)


def _unwrapped(text: str) -> str:
    """Prose may run over indented lines of source."""
    return re.sub(r"\n +", " ", text)


def show_findings_here() -> None:
    """Keep this place for the findings, and for saying once where the data come from."""
    failed_cells.kernel().start_again(from_the_top=True)
    Publisher.top = display({"text/plain": WAITING}, raw=True, display_id=True)
    Publisher.withdraw()


def _show_on_top(publisher: "Publisher | None") -> None:
    lead, picture, lines = "", "", [WAITING]
    failure = failed_cells.kernel().failure
    if failure:
        lead, lines = f"There are no findings, because a cell failed. {failure.message}", []
    elif publisher and publisher.entries:
        answer, picture = publisher.opening
        lead = answer if publisher.caution in answer else f"{publisher.caution} {answer}".strip()
        lines = publisher.summary()
    page = f"<b>{html.escape(lead)}</b>{picture}{bullets(lines[:-1])}"
    page += html.escape("".join(lines[-1:]))
    plain = "\n".join(filter(None, (lead, *lines)))
    if Publisher.top and (Publisher.top, page) != Publisher.shown:  # Its picture is large.
        Publisher.shown = Publisher.top, page
        Publisher.top.update({"text/html": AS_TEXT.format(page), "text/plain": plain}, raw=True)


class Publisher:
    """A notebook's `publish`, which `start` returns. `origins` are the sources of its data."""

    top: Any = None
    """Where the findings go. It stands above the parameters, so before any publisher exists."""
    shown: object = None

    def __init__(self, notebook: str, origins: Sequence[str], divergence: str = "jsd") -> None:
        self.notebook, self.origins = notebook, origins
        # The source's values stay in JSD when ours do not.
        self.published = PUBLISHED
        if divergence != "jsd":
            self.published += ", in JSD"
        stage = os.environ.get(artefacts.STAGE_VARIABLE)
        self.stage = Path(stage) if stage else None
        self.entries: dict[str, Entry] = {}
        self.caution = ""
        self.opening = "", ""
        """The answer to the notebook's question, and its picture as HTML."""
        self._findings: dict[str, str] = {}
        self._pictures: dict[str, str] = {}
        failed_cells.kernel().changed = lambda: _show_on_top(self)

    @staticmethod
    def withdraw() -> None:
        """Take down the last run's findings."""
        failed_cells.kernel().changed = lambda: _show_on_top(None)
        _show_on_top(None)

    def finding(self, name: str, said: str | Claim, origins: Sequence[str] | None = None) -> None:
        """Publish a sentence or a claim, and repeat it at the top of the notebook."""
        self(name, said, origins=origins)
        self._findings[name] = self.entries[name]["text"]
        _show_on_top(self)

    def answer(
        self, name: str, said: str | Claim, figure: str, origins: Sequence[str] | None = None
    ) -> None:
        """Publish the answer, and open the notebook with it and a figure published earlier."""
        if figure not in self._pictures:
            raise BsyncError(f"Publish the figure '{figure}' before the answer that shows it.")
        self(name, said, origins=origins)
        text = self.entries[name]["text"]
        if isinstance(said, Claim):
            text = f"{ANSWERS[said.verdict]} {text}"
        self.opening = text, self._pictures[figure]
        _show_on_top(self)

    def runs_as_written(self, plan: Mapping[Any, Any], *settings: Any) -> bool:
        """Whether the paper's prose was written for this plan and these other settings.

        If not, a build gives a plain report in the paper's place.
        """
        found = fingerprints.fingerprint(plan, settings)
        entry = {"kind": "fingerprint", "value": found, "stamp": "", "origins": []}
        self._keep(fingerprints.entry_name(self.notebook), entry)
        if fingerprints.written_for(find_root()).get(self.notebook) == found:
            return True
        print(f"The paper was not written for this run, whose fingerprint is {found}.")
        return False

    def phrases(self, **phrases: str) -> None:
        """Publish the figures that the paper's prose quotes, each as it is to be printed."""
        about = {"kind": "phrase", "stamp": stamp_of(self.origins), "origins": []}
        for name, text in phrases.items():
            self._keep(name, about | {"text": _unwrapped(text)})
        print("\n".join(f"{name}: {_unwrapped(text)}" for name, text in phrases.items()))

    def _keep(self, name: str, entry: Entry) -> None:
        if failed_cells.kernel().is_stopped():
            raise failed_cells.Stopped
        self.entries[name] = entry
        _show_on_top(self)
        if self.stage:
            artefacts.write_manifest(self.stage, self.notebook, self.entries)

    def summary(self) -> list[str]:
        """The findings, each with its source if there are several, and then all the sources."""
        origins: dict[str, None] = {}
        for entry in self.entries.values():
            origins |= dict.fromkeys(entry["origins"])
        kinds = (
            KINDS_OF_ORIGIN[kind].format(listed(names)) for kind, names in by_kind(origins).items()
        )
        findings = []
        for name, text in self._findings.items():
            findings.append(f"{text} ({self.entries[name]['stamp']})" if len(origins) > 1 else text)
        return [*findings, f"The data here are {', and '.join(kinds)}."]

    def __call__(
        self,
        name: str,
        thing: Any,
        caption: str = "",
        origins: Sequence[str] | None = None,
        formats: Mapping[str, Format] | None = None,
    ) -> None:
        """Publish a figure, a table, an estimate, a number, a sentence or a claim.

        It is stamped with `origins`, by default the notebook's model. `formats` gives a table's
        columns each a format such as ".0%", or a function.
        """
        if failed_cells.kernel().is_stopped():
            raise failed_cells.Stopped
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise BsyncError(f"Publish under a name of a-z, 0-9 and _, not '{name}'.")
        origins = [self.published if o == PUBLISHED else o for o in origins or self.origins]
        stamp = stamp_of(origins)
        entry: Entry = {"caption": _unwrapped(caption).strip(), "stamp": stamp, "origins": origins}
        if isinstance(thing, Figure):
            entry["kind"] = "figure"
            self._figure(name, thing, entry)
        elif isinstance(thing, pd.DataFrame):
            entry["kind"] = "table"
            self._table(name, artefacts.table_content(thing, formats), entry)
        else:
            self._inline(name, thing, entry)
        self._keep(name, entry)

    def _inline(self, name: str, thing: Any, entry: Entry) -> None:
        lead = entry["caption"] and f"{entry['caption']}:"
        if isinstance(thing, Claim):
            entry |= {"kind": "claim", "verdict": thing.verdict, "text": _unwrapped(thing.measured)}
            lead = f"The claim “{CLAIMS.get(name, name)}”: {thing.verdict}."
        elif isinstance(thing, str):
            entry |= {"kind": "sentence", "text": _unwrapped(thing)}
        else:
            entry |= {"kind": "number", "text": artefacts.as_text(thing)}
            entry["values"] = artefacts.as_numbers(thing)
            if isinstance(thing, Estimate):
                entry |= {"n": thing.n, "verdict": thing.verdict}
            lead = lead or f"{name} ="
        markup = f"<b>{html.escape(lead)}</b> {html.escape(entry['text'])}"
        _show(markup, f"{lead} {entry['text']}".strip(), "", self._unsaid(entry))

    def _unsaid(self, entry: Entry) -> str:
        return "" if self.top else entry["stamp"]

    def _table(self, name: str, content: Entry, entry: Entry) -> None:
        texts = pd.DataFrame(content["rows"], columns=content["columns"])
        markup, plain = texts.to_html(index=False, border=0), texts.to_string(index=False)
        _show(markup, plain + "\n", entry["caption"], self._unsaid(entry))
        if self.stage:
            artefacts.write_table(self.stage, name, content, entry)

    def _figure(self, name: str, figure: Figure, entry: Entry) -> None:
        png, width, remark, has_other_fonts = finish(figure, entry["stamp"])
        entry["caption"] += remark
        picture = {"image/png": b64encode(png).decode(), "text/plain": f"<{name}>"}
        self._pictures[name] = (
            f'<p><img src="data:image/png;base64,{picture["image/png"]}" width="{width}" '
            f'alt="{html.escape(entry["caption"])}"></p>'
        )
        display(
            picture, raw=True, metadata={"image/png": {"width": width, "alt": entry["caption"]}}
        )
        _show("", "", entry["caption"], "")
        if self.stage:
            pdf_file, png_file = (self.stage / p.format(name) for p in artefacts.FILES["figure"])
            png_file.write_bytes(png)
            undated = dict.fromkeys(["CreationDate", "Creator", "Producer"])
            # Only a TrueType font can be embedded as it is. Outlines can be drawn from any.
            with plt.rc_context({"pdf.fonttype": 3} if has_other_fonts else {}):
                figure.savefig(pdf_file, metadata=undated)
        plt.close(figure)
