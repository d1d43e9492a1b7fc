"""The cells of data/calibration-votes.csv: voters, through the estimators of `bsync.analysis`."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from bsync.analysis import intervals, measures, permutation, shares, vote_measures
from bsync.analysis.intervals import Interval
from bsync.analysis.vote_measures import GAPS, NONE, following
from bsync.errors import BsyncError
from calibration import stored
from calibration.simulation import generator
from calibration.voters import SEATS, VOTERS

QUESTIONS = (20, 40, 120)
LABEL_GROUPS = (5, 10, 20, 50, 100)
AGREEMENTS = (0.5, 0.8, 0.95, 0.99)
MEAN_EASE = 0.6
TRUTH_GROUPS = 200_000
RATIOS = ("diversity", "convergence", "diversity by interval alone")
COUNTS = ["intervals", "covered", "found", "false"]

Found = dict[str, tuple[Interval, np.ndarray | None]]


class Cell(NamedTuple):
    """`ease` is the mean chance of a right answer. Paired arms share their first round."""

    voters: str
    ease: float
    groups: int
    paired: bool = True
    experiments: int = 1000


def cells() -> list[Cell]:
    """Every cell of the file, in its order."""
    talks = [*product([name for name in VOTERS if name not in ("led", "forgetful")], QUESTIONS)]
    label_logs = product(AGREEMENTS, LABEL_GROUPS, (True, False))
    talking = [Cell(name, MEAN_EASE, n, True, 2000) for name, n in (*talks, ("led", 40))]
    return talking + [Cell("forgetful", *log) for log in label_logs]


def default_path() -> Path:
    """Where the study keeps the file."""
    return stored.default_path().with_name("calibration-votes.csv")


def simulate(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
    """Votes [arm, round, experiment, group, seat], and rivals picked [no peer or all, ...]."""
    voters = VOTERS[cell.voters]
    shape = cell.experiments, cell.groups if cell.paired else 2 * cell.groups
    rng = generator("voters", *cell)
    ease = rng.beta(3 * cell.ease, 3 * (1 - cell.ease), shape)
    first = voters.fresh(ease, rng)
    lasts = voters.talk(ease, first, rng), voters.again(ease, first, None, rng)
    votes = np.array([(first, last) for last in lasts], np.int8)
    if not cell.paired:
        votes[0, ..., cell.groups :, :] = votes[1, ..., : cell.groups, :] = NONE
    return votes, np.array([voters.pressed(ease, first, m, rng) for m in (0, SEATS - 1)])


def estimates(votes: np.ndarray, picked: np.ndarray) -> Found:
    """Each test's interval, and its verdict if it gets one."""
    truth = np.zeros(votes.shape[2:-1], int)
    ours, theirs = (vote_measures.measures(first, last, truth) for first, last in votes)
    found: Found = {name: (measured.interval, None) for name, measured in ours.items()}
    found |= {f"{name} gap": vote_measures.gap(name, ours[name], theirs[name]) for name in GAPS}
    found["followed"] = shares.share(*following(*votes[0])[..., 0]).interval, None
    nobody, everyone = (shares.share(p, np.ones(p.shape)) for p in picked)
    rise = shares.gap(everyone, nobody)
    found |= {"pressure": (everyone.interval, None), "rise": (rise, intervals.verdicts(rise, 0))}
    labels = np.where(votes == NONE, np.nan, votes)[..., None]
    (began, ended), (_, alone) = measures.pairwise(labels, lambda a, b: abs(a - b)[..., 0] > 0)
    for name, bottom in (("convergence", began), ("diversity", alone)):
        ratio = intervals.ratio(ended, bottom)
        plain = intervals.verdicts(ratio, 1)
        verdicts = permutation.ratio_verdicts(plain, ratio.estimate, ratio.low, ended, bottom)
        found[name] = ratio, verdicts
    return found | {"diversity by interval alone": (ratio, plain)}


@cache
def true_values(name: str, ease: float) -> dict[str, float]:
    """No effect where the voters' definition says so, and else from one long experiment."""
    voters, found = VOTERS[name], estimates(*simulate(Cell(name, ease, TRUTH_GROUPS, True, 1)))
    truth = {test: round(interval.estimate.item(), 5) for test, (interval, _) in found.items()}
    if not voters.copies:
        steadier = voters.keeps[0] != voters.keeps[1]  # Then answers do flip less often.
        truth |= {f"{m} gap": 0 for m in GAPS if m.endswith("_last") or not steadier}
        truth |= {"rise": 0} | dict.fromkeys(RATIOS, 1)
    elif not voters.led or voters.handicap == 1:  # Those copied are right as often as the rest.
        truth["accuracy_last gap"] = 0
    return truth


def _margin(test: str, truth: Mapping[str, float]) -> float:
    if vote_measures.is_share(test):
        return intervals.RATIO_MARGIN if test in RATIOS else intervals.COEFFICIENT_MARGIN
    return intervals.RATIO_MARGIN * (truth[test.split()[0]] - truth[test])


def counted(found: Found, truth: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """For each test, numbers of experiments.

    A verdict is `found` if it has a real effect's direction. It is `false` if it has another
    direction, or calls an effect beyond the margin equivalent.
    """
    rows = {}
    for test, (interval, verdicts) in found.items():
        row = rows[test] = {"truth": truth[test]}
        row["intervals"] = (interval.low <= interval.high).sum()
        row["covered"] = ((interval.low <= truth[test]) & (truth[test] <= interval.high)).sum()
        if verdicts is not None:
            effect = truth[test] - (1 if test in RATIOS else 0)
            said = 1 * (verdicts == "higher") - (verdicts == "lower")
            missed = (verdicts == "equivalent") & (abs(effect) > _margin(test, truth))
            right = said * effect > 0
            row |= {"found": right.sum(), "false": (missed | ((said != 0) & ~right)).sum()}
    return rows


def as_table(cell: Cell, rows: Mapping[str, dict[str, float]]) -> pd.DataFrame:
    """The counts by test, each row with the cell's own fields."""
    table = pd.DataFrame([cell._asdict() | {"test": test} | row for test, row in rows.items()])
    return table.astype(dict.fromkeys(COUNTS, "Int64"))


def tally(cell: Cell, truth: Mapping[str, float]) -> pd.DataFrame:
    """A row for each test, with its counts in this cell."""
    votes, picked = simulate(cell)
    rows = counted(estimates(votes, picked), truth)
    if cell.voters == "forgetful":
        rows = {test: row for test, row in rows.items() if test in RATIOS or "gap" in test}
    else:
        led, followed = VOTERS[cell.voters].led, following(*votes[0])[0]
        for test, baseline in (("leader", votes[1]), ("leader, no control", votes[0, ::-1])):
            excess = followed - following(*baseline)[0]
            seat = permutation.standout(excess, np.ones(excess.shape[1:], bool))
            if led:
                rows[test] = {"found": (seat == 0).sum(), "false": (seat > 0).sum()}
            else:
                rows[test] = {"found": 0, "false": (seat != NONE).sum()}
    return as_table(cell, rows)


def write(cells: Sequence[Cell], path: Path) -> None:
    """Compute these cells, and write them as CSV."""
    tallies = [tally(cell, true_values(*cell[:2])) for cell in tqdm(cells, "voters")]
    pd.concat(tallies).to_csv(path, index=False, lineterminator="\n")


def check(table: pd.DataFrame, cell: Cell, again: pd.DataFrame | None = None) -> None:
    """Recompute one cell from its seed, and raise unless the table agrees."""
    kept = table[(table[list(Cell._fields)] == list(cell)).all(axis=1)].set_index("test")
    again = tally(cell, true_values(*cell[:2])) if again is None else again
    again = again.set_index("test")[COUNTS].astype(float)
    off = (again.fillna(0) - kept[COUNTS].fillna(0)).abs()
    if not off.le(stored.TOLERANCES["covered"]).all(axis=None):
        raise BsyncError(f"The code no longer gives the stored counts for {cell}. {stored.REMEDY}")
