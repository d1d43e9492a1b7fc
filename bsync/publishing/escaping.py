"""Keeps replies and users' names as text, wherever they are written."""

import html
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

AS_TEXT = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'
"""Keeps Jupyter from reading dollar signs as mathematics."""

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "→": r"$\to$",
    "²": "$^2$",
    "α": r"$\alpha$",
    "τ": r"$\tau$",
    **{character: "\\" + character for character in "&%$#_{}"},
}
_ASCII = {"−": "-", "–": "-", "±": "+/-", "×": "x", "≤": "<=", "≥": ">=", "≈": "~", "→": "->"}


def latex(text: str) -> str:
    """The text as LaTeX prints it, with no character read as a command."""
    return text.translate(str.maketrans(_LATEX))


def bullets(lines: Iterable[str]) -> str:
    """The lines as a list in HTML."""
    items = "".join(f"<li>{html.escape(line)}</li>" for line in lines)
    return f"<ul>{items}</ul>"


def terminal(text: str) -> str:
    """Without control characters, and in the characters that standard output can encode."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    plain = {}
    for sign, stand_in in _ASCII.items():
        if not sign.encode(encoding, "ignore"):
            plain[ord(sign)] = stand_in
    return text.translate(plain).encode(encoding, "backslashreplace").decode(encoding)


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+@]|\s*-(?![\d.]+$)|[\t\r]", cell)
    return f"'{cell}" if is_formula else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the frame, with an apostrophe before what a spreadsheet would take for a formula."""
    texts = frame.select_dtypes(exclude="number").columns
    safe = frame.copy(deep=False)
    for name in texts:
        safe[name] = frame[name].map({cell: _inert(cell) for cell in frame[name].unique()})
    safe.rename(columns=_inert).to_csv(path, index=False, lineterminator="\n")
