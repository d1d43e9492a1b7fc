"""The files that a published figure, table, number or sentence becomes."""

import json
import math
import re
from collections.abc import Callable, Mapping
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from bsync.analysis.estimates import Estimate
from bsync.publishing.escaping import latex

STAGE_VARIABLE = "BSYNC_STAGE"
DIGIT_NAMES = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
WRAP_COLUMNS_OVER = 30
FILES = {"figure": ("figures/{}.pdf", "figures/{}.png"),
         "table": ("paper/tables/{}.json", "paper/tables/{}.tex")}  # fmt: skip

Entry = dict[str, Any]
Format = str | Callable[[Any], str]


def as_text(value: Any, form: Format | None = None) -> str:
    """A value as a table prints it. `form` is a format such as ".0%", or a function."""
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if form and not isinstance(value, str):
        return form(value) if callable(form) else format(value, f"z{form}").replace("-", "−")
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:z.3f}".replace("-", "−") if isinstance(value, Real) else str(value)


def as_numbers(value: Any) -> list[float | None]:
    """The numbers in a value, to six significant digits."""
    parts = [value.estimate, value.low, value.high] if isinstance(value, Estimate) else [value]
    return [
        float(f"{part:.6g}") if part is not None and math.isfinite(part) else None
        for part in parts
        if part is None or isinstance(part, Real)
    ]


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else as_text(p)


def table_content(table: pd.DataFrame, formats: Mapping[str, Format] | None = None) -> Entry:
    """A table's headings, texts and numbers, and which of its columns wrap."""
    table = table.reset_index(drop=not any(table.index.names))
    forms = [{"p": _p_value, **(formats or {})}.get(name) for name in table.columns]
    cells = table.astype(object).to_numpy().tolist()
    rows = [list(map(as_text, row, forms)) for row in cells]
    return {
        "columns": [str(name) for name in table.columns],
        "wraps": [max(map(len, column)) > WRAP_COLUMNS_OVER for column in zip(*rows, strict=True)],
        "rows": rows,
        "values": [list(chain.from_iterable(map(as_numbers, row))) for row in cells],
    }


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 with a final newline, the same on every system."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """One line a key, which keeps diffs readable."""
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False)}"
        for key, value in content.items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}")


def _latex_columns(content: Entry) -> str:
    """Columns of long text wrap, and share a width by how much they hold."""
    longest = (max(map(len, column)) for column in zip(*content["rows"], strict=True))
    weights = [
        size**0.7 if wraps else 0 for wraps, size in zip(content["wraps"], longest, strict=True)
    ]
    room = 0.66 if sum(content["wraps"]) > 1 else 0.4
    return "".join(f"p{{{room * w / sum(weights):.2f}\\linewidth}}" if w else "l" for w in weights)


def write_table(root: Path, name: str, content: Entry, entry: Entry) -> None:
    """Write a table's content under `root`, as JSON for Typst and as LaTeX."""
    json_file, latex_file = (root / pattern.format(name) for pattern in FILES["table"])
    write_json(json_file, content)
    columns = _latex_columns(content)
    header, *rows = (
        " & ".join(map(latex, row)) + r" \\" for row in (content["columns"], *content["rows"])
    )
    lines = [
        r"\begin{table}[tbp]",
        r"\centering\small",
        rf"\caption{{{latex(entry['caption'])} ({latex(entry['stamp'])})}}\label{{tab:{name}}}",
        rf"\sbox0{{\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
        r"\end{table}",
    ]
    write_text(latex_file, "\n".join(lines))


def macro_name(name: str) -> str:
    """The LaTeX macro for a published name, which can hold only letters."""
    spelled = re.sub(r"\d", lambda digit: f"_{DIGIT_NAMES[int(digit[0])]}_", name)
    return "bs" + "".join(word.capitalize() for word in spelled.split("_"))


def manifest_path(root: Path, notebook: str) -> Path:
    """The file that lists what a notebook published."""
    return root / "paper" / "numbers" / f"{notebook}.json"


def read_manifest(root: Path, notebook: str) -> dict[str, Entry]:
    """What a notebook published, by name. It is empty if the notebook has not run."""
    path = manifest_path(root, notebook)
    return json.loads(path.read_bytes()) if path.exists() else {}


def write_manifest(root: Path, notebook: str, entries: Mapping[str, Entry]) -> None:
    """All that a notebook published, as JSON for Typst and as macros for LaTeX."""
    write_json(manifest_path(root, notebook), entries)
    lines = []
    for name, entry in entries.items():
        texts = {"": entry.get("text"), "Verdict": entry.get("verdict")}
        if entry["kind"] == "figure":
            texts["Caption"] = f"{entry['caption']} ({entry['stamp']})"
        for suffix, text in texts.items():
            if text is not None:
                macro = rf"\newcommand{{\{macro_name(name)}{suffix}}}{{{latex(text)}}}"
                lines.append(f"{macro} % {latex(entry['stamp'])}")
    write_text(manifest_path(root, notebook).with_suffix(".tex"), "\n".join(lines))


def withdraw(root: Path, notebook: str) -> None:
    """Remove what a notebook last published, so that nothing stale outlives a build."""
    for name, entry in read_manifest(root, notebook).items():
        for pattern in FILES.get(entry["kind"], ()):
            (root / pattern.format(name)).unlink(missing_ok=True)
    for suffix in (".json", ".tex"):
        manifest_path(root, notebook).with_suffix(suffix).unlink(missing_ok=True)
