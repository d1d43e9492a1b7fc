"""The cells of data/calibration-expected.csv: expected values, and the check of a control."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from bsync.analysis import vote_measures
from bsync.analysis.vote_measures import GAPS, SCORES, gap
from calibration import vote_grid
from calibration.simulation import generator
from calibration.vote_grid import MEAN_EASE, QUESTIONS, TRUTH_GROUPS, Cell, Found
from calibration.voters import VOTERS, Voters

EVERYONE = {name: voters for name, voters in VOTERS.items() if name != "led"}
EVERYONE["contrary"] = Voters(keeps=(0, 0), shuns=0.5)


def cells() -> list[Cell]:
    """Every cell of the file, in its order."""
    return [Cell(name, MEAN_EASE, n, True, 2000) for name, n in product(EVERYONE, QUESTIONS)]


def default_path() -> Path:
    """Where the study keeps the file."""
    return vote_grid.default_path().with_name("calibration-expected.csv")


def estimates(cell: Cell) -> Found:
    """Each test's intervals and verdicts, over the cell's simulated experiments."""
    voters, rng = EVERYONE[cell.voters], generator("expected", *cell)
    ease = rng.beta(3 * cell.ease, 3 * (1 - cell.ease), (cell.experiments, cell.groups))
    first, truth = voters.fresh(ease, rng), np.zeros(ease.shape, int)
    fresh, *lasts = voters.chances(ease, first)
    talk, again = (np.array([fresh, last]) for last in lasts)
    ours, theirs = (vote_measures.measures(first, first, truth, chances=c) for c in (talk, again))
    found: Found = {name: (measured.interval, None) for name, measured in ours.items()}
    found |= {f"{m} gap": gap(m, ours[m], theirs[m]) for m in GAPS}
    found |= {f"{s}_last change": gap(s, ours[f"{s}_last"], ours[f"{s}_first"]) for s in SCORES}
    alone = vote_measures.fresh_vote(fresh, truth, 2, np.asarray)
    found["vote_last over fresh"] = gap("vote", ours["vote_last"], alone)
    second = rng.multinomial(1, again[1]).argmax(axis=-1)
    for test, chances in (("repeats", again), ("repeats, as drawn", None)):
        found[test] = gap(test, *vote_measures.repeats(first, second, np.asarray, chances))
    return found


def true_values(name: str) -> dict[str, float]:
    """No effect where the voters' definition says so, and else from one long experiment."""
    voters, found = EVERYONE[name], estimates(Cell(name, MEAN_EASE, TRUTH_GROUPS, True, 1))
    truth = {test: round(interval.estimate.item(), 5) for test, (interval, _) in found.items()}
    if not voters.led:
        unmoved = ["accuracy"] if voters.copies else SCORES
        truth |= {f"{score}_last change": 0 for score in unmoved}
        if not voters.shuns:
            kept = unmoved if voters.copies else [*unmoved, "independent_votes"]
            truth |= {f"{score}_last gap": 0 for score in kept}
    if not (voters.keeps[0] or voters.shuns):
        truth |= {"repeats": 0, "repeats, as drawn": 0}
    return truth


def tally(cell: Cell, truth: Mapping[str, float]) -> pd.DataFrame:
    """A row for each test, with its counts in this cell."""
    return vote_grid.as_table(cell, vote_grid.counted(estimates(cell), truth))


def write(cells: Sequence[Cell], path: Path) -> None:
    """Compute these cells, and write them as CSV."""
    names = {cell.voters for cell in cells}
    truths = {name: true_values(name) for name in names}
    tallies = [tally(cell, truths[cell.voters]) for cell in tqdm(cells, "expected values")]
    pd.concat(tallies).to_csv(path, index=False, lineterminator="\n")


def check(table: pd.DataFrame, cell: Cell) -> None:
    """Recompute one cell from its seed, and raise unless the table agrees."""
    truth = table[table["voters"] == cell.voters].groupby("test")["truth"].first()
    vote_grid.check(table, cell, tally(cell, truth.to_dict()))
