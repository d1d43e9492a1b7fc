"""The whole build, beside as many notebooks that only import, run the same way."""

import ast
import sys
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from studies import new_study

from benchmarks.timing import judged, quietly, timed
from bsync.experiment.settings import Study
from bsync.reading.tomlfiles import read_toml
from bsync.study import notebooks


def imports_of(path):
    cells = [cell.source for cell in notebooks.read(path).cells if cell.cell_type == "code"]
    statements = [
        s for s in ast.parse("\n".join(cells)).body if isinstance(s, ast.Import | ast.ImportFrom)
    ]
    lines = ['import sys; sys.path.append("notebooks")', *map(ast.unparse, statements)]
    return nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell("\n".join(lines))],
        metadata=notebooks.METADATA,
    )


def main():
    with TemporaryDirectory() as folder, ThreadPoolExecutor(min(8, cpu_count())) as pool:
        study = new_study(Path(folder) / "study")
        names = read_toml(Study, study / "study.toml").notebooks
        bare = [imports_of(study / "notebooks" / f"{name}.ipynb") for name in names]
        ours = timed(lambda: quietly(sys.executable, "-m", "bsync", "build", cwd=study))
        floor = timed(lambda: list(pool.map(lambda nb: notebooks.execute(nb, {}, study), bare)))
    print(
        f"bsync build {ours:.1f} s, {len(names)} notebooks that only import {floor:.1f} s: "
        f"{judged(ours / floor, ours <= 3.5 * floor, '3.5x')}"
    )
