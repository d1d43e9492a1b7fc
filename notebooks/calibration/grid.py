"""The cells of data/calibration.csv. Each has a seed of its own, so any one can be recomputed."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from bsync.analysis import intervals
from bsync.analysis.estimates import Estimate
from bsync.analysis.intervals import Interval
from bsync.analysis.source import label
from calibration.agents import Blocked, Bounded, Copying, Linear
from calibration.scoring import TESTS, Scores, arms_of, null_of
from calibration.simulation import calls_per_rep, generator, simulate

KINDS = {"linear": Linear, "copying": Copying, "bounded": Bounded, "blocked": Blocked}
SETTINGS = {
    "noisy": {"tau": 5.0, "spread": 0.5},
    "clean": {"tau": 30.0, "spread": 0.5},
    "identical": {"tau": 5.5, "spread": 0.0},
}
MAIN_SETTINGS = ("noisy", "clean")
CEILINGS = {"noisy": 0.8, "clean": 0.6}
"""About 3% of the replies to no message would be blocked."""

SELF_WEIGHT = 0.5
PEER_WEIGHTS = (0.1, 0.2, 0.4)
REPS = (10, 30)
CURVE_REPS = (5, 10, 20, 30, 60)
TRUTH_REPS = 20_000
REPS_AT_ONCE = 1500

SOURCE_VERDICTS = {"SUB": "lower", "SUPER": "higher"}
COUNTS = ["lower", "higher", "equivalent", "covered"]


class Scenario(NamedTuple):
    """Agents of a kind and a level of noise, with the weights that they give each line."""

    setting: str
    kind: str
    self_weight: float
    peer_weight: float

    def agents(self) -> Linear:
        """The agents that it describes."""
        server = {"ceiling": CEILINGS[self.setting]} if self.kind == "blocked" else {}
        options = SETTINGS[self.setting] | server
        return KINDS[self.kind](self.self_weight, self.peer_weight, **options)

    def unblocked(self) -> "Scenario":
        """The same agents, behind a server that blocks nothing."""
        return self._replace(kind="linear") if self.kind == "blocked" else self


class Cell(NamedTuple):
    """So many experiments on one scenario, each of `reps` repetitions."""

    scenario: Scenario
    reps: int
    experiments: int


KEYS = [*Scenario._fields, "reps", "experiments"]


def cells() -> list[Cell]:
    """Every cell of the file, in its order."""
    deaf, following = (0.0, 0.0), [(SELF_WEIGHT, peer) for peer in PEER_WEIGHTS]
    listening = [(SELF_WEIGHT, 0.0), *following]
    # The combinations left out would be linear agents again.
    weights = {
        "linear": [deaf, *listening],
        "copying": listening,
        "bounded": following,
        "blocked": [deaf, *listening],
    }
    scenarios = []
    for setting, kind in product(MAIN_SETTINGS, weights):
        scenarios += [Scenario(setting, kind, *pair) for pair in weights[kind]]
    scenarios += [Scenario("identical", "linear", 0.0, peer) for peer in (0.0, PEER_WEIGHTS[-1])]
    found = []
    for scenario in scenarios:
        has_power_curve = scenario[1:] == ("linear", *following[0])
        sizes = CURVE_REPS if has_power_curve else REPS
        experiments = 2000 if scenario.kind == "linear" else 1000
        found += [Cell(scenario, reps, experiments) for reps in sizes]
    return found


def true_values(scenario: Scenario, reps: int = TRUTH_REPS) -> dict[str, float]:
    """What each test would find with unlimited repetitions and no reply blocked.

    It is exact where the agents' definition gives it, and else from one long, separate experiment.
    """
    scenario = scenario.unblocked()
    scores = Scores(simulate(scenario.agents(), reps, generator("calibration", "truth", scenario)))
    truth = {test: float(scores.jackknifed(test).estimate) for test in TESTS}
    if scenario.kind != "bounded":
        truth["peer_weight probe"] = scenario.peer_weight
    if not scenario.peer_weight:
        for test in TESTS:
            matched = test.startswith(("caf_matched", "diversity"))
            if matched and (test.endswith("peers/self") or not scenario.self_weight):
                truth[test] = 1.0
    # As written in the file, so that a recomputation judges coverage against the same number.
    return {test: round(value, 5) for test, value in truth.items()}


def _verdicts(test: str, found: Interval) -> np.ndarray:
    if not test.startswith("caf "):
        return intervals.verdicts(found, null_of(test))
    labels = (label(Estimate(*numbers)) for numbers in zip(*found[:3], strict=True))
    return np.array([SOURCE_VERDICTS.get(name, "inconclusive") for name in labels])


def _batch(cell: Cell, size: int, truth: Mapping[str, float], rng: Generator) -> np.ndarray:
    """[test, outcome, experiment]. The outcomes are COUNTS, the estimate and the share lost."""
    run = simulate(cell.scenario.agents(), (size, cell.reps), rng)
    scores, outcomes = Scores(run), []
    treated = {**run.x, "probe": run.probe[-1]}
    for test in TESTS:
        found = scores.interval(test)
        verdicts = _verdicts(test, found)
        covered = (found.low <= truth[test]) & (truth[test] <= found.high)
        lost = np.isnan(treated[arms_of(test)[0]][..., 0]).mean(axis=(1, 2, 3))
        outcomes.append(
            [*(verdicts == name for name in COUNTS[:-1]), covered, found.estimate, lost]
        )
    return np.array(outcomes)


def tally(cell: Cell, truth: Mapping[str, float]) -> pd.DataFrame:
    """A row per test. COUNTS are numbers of experiments.

    `lost` is the share of the treatment's agents, or of the probe's replies, that is left out.
    """
    rng = generator("calibration", cell.scenario, cell.reps)
    step = max(1, REPS_AT_ONCE // cell.reps)
    sizes = [min(step, cell.experiments - done) for done in range(0, cell.experiments, step)]
    outcomes = np.concatenate([_batch(cell, size, truth, rng) for size in sizes], axis=-1)
    rows = []
    for test, (*counted, estimates, lost) in zip(TESTS, outcomes, strict=True):
        row: dict[str, Any] = dict(zip(KEYS, (*cell.scenario, *cell[1:]), strict=True))
        row |= {
            "test": test,
            "calls": cell.reps * calls_per_rep(arms_of(test)),
            "truth": truth[test],
            "mean": round(np.nanmean(estimates), 5),
            "sd": round(np.nanstd(estimates, ddof=1), 5),
            "lost": round(lost.mean(), 5),
        }
        row |= {name: int(hits.sum()) for name, hits in zip(COUNTS, counted, strict=True)}
        rows.append(row)
    return pd.DataFrame(rows)
