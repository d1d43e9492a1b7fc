"""The one way that a result reaches the reader: shown in the notebook and, in a build, written."""

import html
import os
import re
from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from bsync.analysis.estimates import Estimate
from bsync.errors import BsyncError
from bsync.publishing import artefacts
from bsync.publishing.artefacts import Entry
from bsync.publishing.claims import CLAIMS, Claim

DPI = 170
SCREEN_PIXELS_PER_INCH = 120


def _show(markup: str, plain: str, caption: str, stamp: str) -> None:
    footer = f'{html.escape(caption)} <small style="color:gray">({html.escape(stamp)})</small>'
    page = f'<div class="tex2jax_ignore mathjax_ignore">{markup} {footer}</div>'
    text = " ".join(filter(None, (plain, caption, f"({stamp})")))
    display({"text/html": page, "text/plain": text}, raw=True)


class Publisher:
    def __init__(self, notebook: str, origins: Sequence[str]) -> None:
        self.notebook, self.origins = notebook, origins
        stage = os.environ.get(artefacts.STAGE_VARIABLE)
        self.stage = Path(stage) if stage else None
        self.entries: dict[str, Entry] = {}

    def __call__(
        self, name: str, thing: Any, caption: str = "", origins: Sequence[str] | None = None
    ) -> None:
        """Publish a figure, a table, an estimate, a number, a sentence or a claim.

        It is stamped with `origins`, by default the notebook's model.
        """
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise BsyncError(f"Publish under a name of a-z, 0-9 and _, not '{name}'.")
        origins = list(origins or self.origins)
        entry: Entry = {"caption": caption, "stamp": artefacts.stamp(origins), "origins": origins}
        if isinstance(thing, Figure):
            entry["kind"] = "figure"
            self._figure(name, thing, entry)
        elif isinstance(thing, pd.DataFrame):
            entry["kind"] = "table"
            self._table(name, thing, entry)
        else:
            self._inline(name, thing, entry)
        self.entries[name] = entry
        if self.stage:
            artefacts.write_manifest(self.stage, self.notebook, self.entries)

    def _inline(self, name: str, thing: Any, entry: Entry) -> None:
        if isinstance(thing, Claim):
            entry |= {"kind": "claim", "verdict": thing.verdict, "text": thing.measured}
            lead = f"{CLAIMS.get(name, name)}: {thing.verdict}."
        elif isinstance(thing, str):
            entry |= {"kind": "sentence", "text": thing}
            lead = ""
        else:
            entry |= {"kind": "number", "text": artefacts.as_text(thing)}
            entry["values"] = artefacts.as_numbers(thing)
            if isinstance(thing, Estimate):
                entry |= {"n": thing.n, "verdict": thing.verdict}
            lead = f"{name} ="
        markup = f"<b>{html.escape(lead)}</b> {html.escape(entry['text'])}"
        _show(markup, f"{lead} {entry['text']}".strip(), entry["caption"], entry["stamp"])

    def _table(self, name: str, table: pd.DataFrame, entry: Entry) -> None:
        content = artefacts.table_content(table)
        texts = pd.DataFrame(content["rows"], columns=content["columns"])
        markup, plain = texts.to_html(index=False, border=0), texts.to_string(index=False)
        _show(markup, plain + "\n", entry["caption"], entry["stamp"])
        if self.stage:
            artefacts.write_table(self.stage, name, content, entry)

    def _figure(self, name: str, figure: Figure, entry: Entry) -> None:
        # The stamp is in the picture, so that it travels with it.
        band = 0.16 / figure.get_figheight()
        figure.set_layout_engine("constrained", rect=(0, band, 1, 1 - band))
        figure.text(0.995, 0.01, entry["stamp"], ha="right", va="bottom", size=7, color="0.35")
        png = BytesIO()
        figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
        width = round(figure.get_figwidth() * SCREEN_PIXELS_PER_INCH)
        picture = {"image/png": b64encode(png.getvalue()).decode(), "text/plain": f"<{name}>"}
        display(picture, raw=True, metadata={"image/png": {"width": width}})
        _show("", "", entry["caption"], entry["stamp"])
        if self.stage:
            pdf_file, png_file = (self.stage / p.format(name) for p in artefacts.FILES["figure"])
            png_file.write_bytes(png.getvalue())
            figure.set_layout_engine("none")  # The PNG's layout serves again.
            figure.savefig(
                pdf_file, metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"])
            )
        plt.close(figure)
