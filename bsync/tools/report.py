"""A result's folder: the tidy CSV, the estimates, and one self-contained HTML report."""

import html
import json
from pathlib import Path

import numpy as np
import pandas as pd

from bsync.errors import BsyncError, notice, writing_in
from bsync.publishing.escaping import write_csv
from bsync.study.root import find_root, shipped_compendium
from bsync.study.staging import replace_together, stage_in
from bsync.tools.flips import first_and_last, flips
from bsync.tools.result import Result

TEMPLATE = "notebooks/09_your_own.ipynb"
TABLES = ("replies.csv", "flips.csv", "votes.npz")

# nbconvert's own pages load scripts from the web. This one loads nothing and runs nothing.
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
body {{ font: 16px/1.55 system-ui, sans-serif; color: #222; max-width: 46rem; margin: 1rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.6rem; line-height: 1.2 }} h2 {{ font-size: 1.25rem; margin: 2.5rem 0 0 }}
summary {{ cursor: pointer }} ul {{ padding-left: 1.2rem }}
table {{ border-collapse: collapse; margin: 1rem 0; font-size: 0.9rem; overflow-wrap: normal;
        display: block; overflow-x: auto }}
th, td {{ padding: 0.25rem 0.7rem; border-bottom: 1px solid #ddd; text-align: left }}
pre {{ background: #f5f5f5; padding: 1rem; white-space: pre-wrap; font-size: 0.85rem }}
img {{ max-width: 100%; height: auto; margin-top: 1rem; display: block }}
@media (max-width: 40rem) {{
  body {{ font-size: 15px; line-height: 1.4 }} h1 {{ font-size: 1.1rem }} p {{ margin: 0.6rem 0 }}
  table {{ font-size: 0.85rem }} th, td {{ padding: 0.25rem 0.3rem }} }}
.anchor-link {{ display: none }}
</style></head><body>{body}</body></html>
"""


def prepare_folder(folder: Path) -> None:
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)


def _run_template(template: Path, stage: Path) -> str:
    """Execute the notebook on the staged result, and return its outputs as HTML."""
    # These take a second to import, which a run without a report need not pay.
    from nbconvert import HTMLExporter

    from bsync.study.notebooks import defaults, execute, read, without_tag, write

    notebook = read(template)
    if "saved" not in defaults(notebook):
        raise BsyncError("its parameters cell has no 'saved'")
    notebook = execute(notebook, {"saved": "result.json"}, stage)
    hidden = dict.fromkeys(["exclude_input", "exclude_input_prompt", "exclude_output_prompt"], True)
    exporter = HTMLExporter(template_name="basic", **hidden)
    body = exporter.from_notebook_node(without_tag(notebook, "template"))[0]
    write(notebook, stage / "report.ipynb")
    return body


def _body(result: Result, stage: Path) -> str:
    """Users edit the template, and no mistake there may cost them the result."""
    templates = (root / TEMPLATE for root in (find_root(), shipped_compendium()))
    for template in dict.fromkeys(filter(Path.is_file, templates)):
        try:
            return _run_template(template, stage)
        except Exception as error:
            notice(f"Warning: the report was made without {template}, since it failed: {error}")
    return result.top_html() + result.tables_html()


def _write_votes(votes: pd.DataFrame, path: Path) -> None:
    """For the notebook. Texts are codes into `texts`, since a million rows of CSV take seconds."""
    coded = {n: c.astype("category").cat for n, c in votes.select_dtypes(exclude="number").items()}
    texts = json.dumps({name: column.categories.tolist() for name, column in coded.items()})
    columns = {**votes, **{name: column.codes for name, column in coded.items()}}
    np.savez_compressed(path, texts=texts.encode(), **columns)


def write_report(result: Result, folder: Path) -> None:
    prepare_folder(folder)
    with stage_in(folder, ".report-") as stage:
        estimates = json.dumps(result.to_dict(), indent=1, allow_nan=False)
        (stage / "result.json").write_text(estimates + "\n", encoding="utf-8")
        if result.frame is not None and len(result.frame):
            write_csv(result.frame, stage / "replies.csv")
        if result.votes is not None:
            _write_votes(result.votes, stage / "votes.npz")
            if result.votes["truth"].notna().any():
                write_csv(flips(first_and_last(result.votes)), stage / "flips.csv")
        page = PAGE.format(title=html.escape(f"bsync: {result.title}"), body=_body(result, stage))
        (stage / "report.html").write_text(page, encoding="utf-8")
        changes: dict[Path, Path | None] = {folder / new.name: new for new in stage.iterdir()}
        if (folder / "result.json").exists():
            for stale in (*TABLES, "report.ipynb"):  # They belong to the last result.
                changes.setdefault(folder / stale, None)
        replace_together(changes, stage)
    notice(f"The report is {folder / 'report.html'}.")
