"""data/calibration.csv: writing it, reading it, and checking that the code still gives it."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from bsync.errors import BsyncError
from bsync.study.root import find_root
from calibration.grid import COUNTS, KEYS, TRUTH_REPS, Cell, tally, true_values
from calibration.scoring import TESTS

REMEDY = "Run `cd notebooks && python -m calibration` to write it again."

# Another CPU may round a logarithm differently, and so move a borderline experiment.
TOLERANCES = {**dict.fromkeys(COUNTS, 3), "mean": 1e-4, "sd": 1e-4, "lost": 1e-4, "calls": 0}


def default_path() -> Path:
    """Where the study keeps the file."""
    return find_root() / "data" / "calibration.csv"


def write(cells: Sequence[Cell], path: Path, truth_reps: int = TRUTH_REPS) -> None:
    """The file is the same for any number of cores."""
    scenarios = list(dict.fromkeys(cell.scenario.unblocked() for cell in cells))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        found = pool.map(true_values, scenarios, [truth_reps] * len(scenarios))
        truths = dict(zip(scenarios, tqdm(found, "true values", len(scenarios)), strict=True))
        tallies = pool.map(tally, cells, [truths[cell.scenario.unblocked()] for cell in cells])
        table = pd.concat(list(tqdm(tallies, "cells", len(cells))))
    table.to_csv(path, index=False, lineterminator="\n")


def read(path: Path | None = None) -> pd.DataFrame:
    """The stored counts, with a row for each cell and test."""
    path = path or default_path()
    if not path.is_file():
        raise BsyncError(f"There is no {path}. {REMEDY}")
    return pd.read_csv(path)


def check(table: pd.DataFrame, cell: Cell) -> None:
    """Recompute one cell from its seed, and raise unless the table agrees."""
    ours = (table[KEYS] == [*cell.scenario, *cell[1:]]).all(axis=1)
    stored = table[ours].set_index("test")
    if set(stored.index) != set(TESTS):
        raise BsyncError(f"The calibration table lacks {cell}. {REMEDY}")
    again = tally(cell, stored["truth"].to_dict()).set_index("test")
    for column, tolerance in TOLERANCES.items():
        if not (again[column] - stored[column]).abs().le(tolerance).all():
            raise BsyncError(f"The code no longer gives the stored '{column}' for {cell}. {REMEDY}")
