"""The voters' calibration: its targets, and that it measures what users get."""

import numpy as np
import pandas as pd
import pytest
from calibration import expected_grid, vote_grid
from calibration.vote_grid import Cell
from calibration.voters import VOTERS

from bsync.analysis.panel import Panel
from bsync.analysis.pressure import pressure_rise
from bsync.analysis.votes import FLIPS, ROUGH_BELOW, Votes
from bsync.errors import BsyncError

TABLE = pd.read_csv(vote_grid.default_path())


def test_the_stored_rates_meet_their_targets():
    assert set(TABLE[list(Cell._fields)].itertuples(index=False)) == set(vote_grid.cells())
    errors = (TABLE["false"] / TABLE.experiments).groupby(TABLE.test).max().dropna()
    assert list(errors.index[errors > 0.07]) == ["diversity by interval alone"]
    voters = TABLE[TABLE.voters != "forgetful"]
    assert (voters.covered / voters.intervals).min() >= 0.92
    planted = voters[(voters.voters == "led") & voters.test.str.startswith("leader")]
    assert list(planted.found >= 0.9 * planted.experiments) == [True, True]


def test_expected_values_and_the_check_of_a_control_meet_their_targets():
    table = pd.read_csv(expected_grid.default_path())
    assert set(table[list(Cell._fields)].itertuples(index=False)) == set(expected_grid.cells())
    assert (table["false"] / table.experiments).max() <= 0.07
    coverage, enough = table.covered / table.intervals, table.groups >= ROUGH_BELOW
    assert coverage[enough].min() >= 0.92
    # With fewer questions that target is missed, as 08 says. Gaps in flips miss it most.
    assert coverage[~table.test.str.startswith(FLIPS)].min() >= 0.91
    assert coverage[table.test.isin(FLIPS)].min() >= 0.95
    assert coverage.min() >= 0.89
    caught = table.query("voters == 'contrary' and test == 'repeats'")
    assert list(caught.found > 0.95 * caught.experiments) == [True] * 3


def test_voters_draw_from_the_chances_that_they_state():
    rng, ease = np.random.default_rng(0), np.full(20_000, 0.6)
    first = np.tile([0, 1, 1, 2, 0], (len(ease), 1))
    for voters in (VOTERS[name] for name in ("steadier", "unequal conforming", "misled")):
        drawn = voters.fresh(ease, rng), voters.talk(ease, first, rng)
        drawn += (voters.again(ease, first, None, rng),)
        for votes, chances in zip(drawn, voters.chances(ease, first), strict=True):
            np.testing.assert_allclose(np.eye(4)[votes].mean(axis=0), chances[0], atol=0.015)


def test_a_stored_cell_is_recomputed_and_a_stale_one_refused():
    cell = Cell("forgetful", 0.95, 10, False)
    vote_grid.check(TABLE, cell)
    for stale in (TABLE.assign(false=TABLE["false"] + 10), TABLE[TABLE.groups != 10]):
        with pytest.raises(BsyncError, match="no longer gives"):
            vote_grid.check(stale, cell)


def test_true_values_are_those_that_the_habits_imply():
    truth = TABLE[TABLE.voters == "conforming"].groupby("test").truth.first()
    # Ease is Beta(1.8, 1.2), so two draws are right and then wrong with chance E[p(1 − p)].
    split = 1.8 * 1.2 / (3 * 4)
    assert truth["accuracy_first"] == pytest.approx(0.6, abs=0.003)
    assert truth["right_to_wrong"] == pytest.approx(0.75 * split / 0.6, abs=0.003)
    assert truth["independent_votes_first"] == pytest.approx(5 / (1 + 4 * 0.25), abs=0.02)
    assert truth["rise"] == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("paired", [True, False])
def test_a_batch_gets_what_each_of_its_experiments_gets_as_a_frame(paired):
    votes, picked = vote_grid.simulate(Cell("misled", 0.6, 20, paired, 3))
    batch = vote_grid.estimates(votes, picked)
    for experiment in range(3):
        levels = [["peers", "self"], [1, 2], range(votes.shape[-2]), range(5)]
        index = pd.MultiIndex.from_product(levels, names=["condition", "round", "rep", "agent"])
        frame = pd.DataFrame({"vote": votes[:, :, experiment].ravel()}, index).query("vote >= 0")
        ours = Votes(frame.assign(truth=0).reset_index())
        panel = Panel(pd.get_dummies(frame.vote).reset_index(), {2: 1}, labels=True)
        found = ours.measures("peers") | {
            "followed": ours.followed("peers")["0"],
            "rise": pressure_rise(pd.DataFrame(picked[:, experiment].T)),
            "diversity": panel.diversity("peers", "self"),
            "convergence": panel.convergence("peers"),
        }
        found |= {f"{name} gap": gap for name, gap in ours.gaps("peers", "self").items()}
        for test, estimate in found.items():
            interval, verdicts = batch[test]
            numbers = np.array([estimate.estimate, estimate.low, estimate.high], float)
            np.testing.assert_allclose(numbers, np.array(interval[:3])[:, experiment], atol=1e-9)
            assert estimate.verdict == (None if verdicts is None else verdicts[experiment])
