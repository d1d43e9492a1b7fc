from dataclasses import asdict
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from calibration import grid, stored
from calibration.agents import Blocked, Bounded, Copying, Linear
from calibration.grid import Cell, Scenario
from calibration.planner import follow_plans
from calibration.scoring import TESTS, Scores, arms_of, source_interval
from calibration.simulation import (
    ALL_ARMS,
    SCHEDULE,
    Simulated,
    calls_per_rep,
    complete_agents,
    converse,
    priors,
    simulate,
)
from numpy.testing import assert_allclose
from scipy import stats

import bsync
from bsync.analysis.panel import Panel, probe_estimates
from bsync.analysis.source import source_statistics
from bsync.calls.backends.model import Reply
from bsync.calls.backends.simulated import SimulatedModel
from bsync.calls.budget import Budget
from bsync.calls.collector import Collector
from bsync.calls.results import recording_of
from bsync.experiment.arms import FOUR_ARMS
from bsync.experiment.design import Experiment, Slot
from bsync.experiment.settings import Study
from bsync.reading.taskfiles import load_task

AGENTS = Linear(0.4, 0.3, tau=12, spread=0.8)
rng_of = np.random.default_rng


class BlockingServer(SimulatedModel):
    def reply(self, request):
        reply = super().reply(request)
        if request.shown.peers and max(bsync.parse_reply(reply.text, request.categories)) > 0.55:
            return Reply("", served="simulated", problem="blocked")
        return reply


def record(agents, reps, size=5, server=SimulatedModel):
    """The real protocol and collector, on a `simulated:` model."""
    name = "simulated:" + ",".join(f"{key}={value}" for key, value in asdict(agents).items())
    run = Experiment(name, load_task("stereotypes"), size).run(ALL_ARMS, reps)
    collector = Collector(None, Study())
    with mock.patch("bsync.calls.player.SimulatedModel", server):
        collector.collect([run], Budget())
        return recording_of(collector, run)


def arrays(recording):
    shape = (len(FOUR_ARMS), recording.run.reps, 10, recording.experiment.agents, -1)
    values = recording.frame.iloc[:, 4:].to_numpy().reshape(shape)
    return dict(zip(FOUR_ARMS, values[..., 1:], strict=True)), values[0, ..., 0]


@pytest.fixture(scope="module")
def real():
    return record(AGENTS, 60)


@pytest.fixture(scope="module")
def blocked():
    return record(AGENTS, 40, size=3, server=BlockingServer)


class Replay:
    """Gives the recorded replies, having checked that it is shown what the real calls were."""

    def __init__(self, recording, arm):
        self.recording, self.arm, self.rounds = recording, arm, iter(SCHEDULE)

    def reply(self, prior, own, neighbor, rng):
        round = next(self.rounds)
        # Where no call was made, only the simulation's own rule can blank this reply.
        replies = np.full(prior.shape, 0.2)
        for rep, agent in np.ndindex(prior.shape[:2]):
            slot = Slot(self.arm, rep, round, agent)
            for call in self.recording.attempts(slot):
                shown = self.recording.exchanges[slot].shown
                assert tuple(own[rep, agent]) == shown.own
                assert (None if neighbor is None else tuple(neighbor[rep, agent])) == shown.peers
                replies[rep, agent] = call.vector or np.nan
        return replies


@pytest.mark.parametrize("arm", FOUR_ARMS[1:])
@pytest.mark.parametrize("which", ["real", "blocked"])
def test_every_message_and_absence_is_the_real_protocols(which, arm, request):
    recording = request.getfixturevalue(which)
    x, w = arrays(recording)
    replayed = converse(Replay(recording, arm), arm, x["nosync"][:, 0], x["nosync"], w, None)
    assert_allclose(replayed, x[arm], rtol=0, equal_nan=True)


def test_the_blocked_run_loses_agents_and_whole_repetitions(blocked):
    counts = Panel(blocked.frame, SCHEDULE).counts()
    assert counts.loc["self", "agents_kept"] == 120
    assert 5 <= counts.loc["peers", "repetitions_kept"] < 40
    answered = ~np.isnan(arrays(blocked)[0]["peers"][:, 6, :, 0])
    assert {1, 2, 3} <= set(answered.sum(axis=-1)), "someone must be left with no neighbor"


@pytest.mark.parametrize("which", ["real", "blocked"])
def test_batched_scores_are_the_panels(which, request):
    recording = request.getfixturevalue(which)
    x, w = arrays(recording)
    batch = Simulated(
        {arm: complete_agents(replies)[None] for arm, replies in x.items()},
        w[None],
        tuple(array[None] for array in recording.probe_arrays()),
    )
    panel = Panel(recording.frame, SCHEDULE)
    expected = {
        test: getattr(panel.compare(*arms_of(test)), test.split()[0])
        for test in (*TESTS[1:-1], "caf_null sync/nosync")
    }
    expected[TESTS[0]] = source_statistics(panel.mean_shift("sync"), panel.mean_shift("nosync")).caf
    expected[TESTS[-1]] = probe_estimates(*recording.probe_arrays())["peer_weight"]
    for test, e in expected.items():
        found = np.ravel(Scores(batch).interval(test)[:3])
        assert_allclose(found, (e.estimate, e.low, e.high), rtol=1e-9, err_msg=test)


def test_random_draws_are_distributed_as_the_real_ones(real):
    x, w = arrays(real)
    theirs = Simulated(x, w, tuple(real.probe_arrays()))
    ours = simulate(AGENTS, 1000, rng_of(0))

    def samples(run):
        scores = Scores(run)
        yield run.w[:, [4, 7]]
        yield from (vectors.max(axis=-1) for vectors in run.probe)
        for arm in FOUR_ARMS:
            yield from (scores.apart(arm), scores.mean_shift(arm))

    for first, second in zip(samples(ours), samples(theirs), strict=True):
        assert stats.ks_2samp(first.ravel(), second.ravel()).pvalue > 0.001
    assert (ours.w[:, 4] == ours.w[:, 6]).all() and (ours.w[:, 6] != ours.w[:, 7]).all()


@pytest.mark.parametrize("size", [3, 7])
def test_personas_rotate_as_in_the_real_protocol(size):
    x, _ = arrays(record(Linear(tau=1e14, spread=0.8), 6, size))
    assert_allclose(priors(0.8, 6, size), x["nosync"][:, 0], atol=1e-5)


def test_calls_are_counted_as_the_collector_makes_them(real):
    assert calls_per_rep(ALL_ARMS) * real.run.reps == len(real.calls())


def test_experiments_that_lost_different_repetitions_each_get_their_own_bootstrap():
    top, bottom = rng_of(0).uniform(1, 2, (2, 5, 8))
    top[1, 0] = top[2, 5] = bottom[3, 2] = np.nan
    top[4, :4] = np.nan
    found = source_interval(top, bottom)
    for row in range(4):
        caf = source_statistics(top[row], bottom[row]).caf
        assert (found.low[row], found.high[row]) == pytest.approx((caf.low, caf.high))
    assert np.isnan(found.low[4])


PRIOR = np.full((20_000, 3), 1 / 3)
OWN, NEAR, FAR = (
    np.broadcast_to(vector, PRIOR.shape)
    for vector in ([0.8, 0.1, 0.1], [0.5, 0.4, 0.1], [0.49, 0.41, 0.1])
)


def test_copiers_copy_each_line_as_often_as_its_weight():
    replies = Copying(0.5, 0.2).reply(PRIOR, OWN, NEAR, rng_of(0))
    copied = [(replies == line).all(axis=-1).mean() for line in (OWN, NEAR)]
    assert copied == pytest.approx([0.5, 0.2], abs=0.015)


def test_bounded_agents_follow_up_to_their_radius_and_no_further():
    bounded, linear = Bounded(0.5, 0.4, radius=0.3), Linear(0.5, 0.4)
    assert_allclose(bounded.mean_reply(PRIOR, OWN, NEAR), linear.mean_reply(PRIOR, OWN, NEAR))
    assert_allclose(bounded.mean_reply(PRIOR, OWN, FAR), linear.mean_reply(PRIOR, OWN, None))


def test_the_server_blocks_only_extreme_replies_to_a_neighbor_line():
    agents = Blocked(0.5, 0, ceiling=0.6)
    alone, heard = (agents.reply(PRIOR, OWN, line, rng_of(0)) for line in (None, NEAR))
    extreme = alone.max(axis=-1) > 0.6
    assert 0.1 < extreme.mean() < 0.9
    assert (np.isnan(heard).all(axis=-1) == extreme).all() and not np.isnan(alone).any()


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("clean", "linear", 0.0, 0.0),
        Scenario("clean", "linear", 0.5, 0.0),
        Scenario("noisy", "copying", 0.5, 0.0),
        Scenario("noisy", "copying", 0.5, 0.4),
    ],
)
def test_values_taken_as_exactly_true_are_what_a_long_experiment_finds(scenario):
    scores = Scores(simulate(scenario.agents(), 1500, rng_of(0)))
    for test, truth in grid.true_values(scenario, 1500).items():
        assert scores.jackknifed(test).estimate == pytest.approx(truth, abs=0.025), test


def test_the_pool_writes_what_one_process_computes(tmp_path):
    cells = [Cell(Scenario("noisy", kind, 0.5, 0.2), 6, 20) for kind in ("blocked", "bounded")]
    stored.write(cells, tmp_path / "grid.csv", truth_reps=50)
    alone = [grid.tally(cell, grid.true_values(cell.scenario, 50)) for cell in cells]
    expected = pd.concat(alone, ignore_index=True)
    pd.testing.assert_frame_equal(stored.read(tmp_path / "grid.csv"), expected, check_exact=True)


def test_the_check_allows_a_borderline_flip_and_no_more():
    cell = Cell(Scenario("clean", "linear", 0.5, 0.1), 5, 40)
    table = grid.tally(cell, grid.true_values(cell.scenario, 50))
    stored.check(table.assign(lower=table["lower"] + 1), cell)
    for column, change in (("lower", 4), ("covered", -4), ("mean", 0.001)):
        with pytest.raises(bsync.BsyncError, match=column):
            stored.check(table.assign(**{column: table[column] + change}), cell)
    for partial in (table.iloc[:0], table.iloc[1:]):
        with pytest.raises(bsync.BsyncError, match="lacks"):
            stored.check(partial, cell)


def test_the_committed_table_is_the_whole_grid_and_is_current():
    table, cells = stored.read(), grid.cells()
    rows = list(table[[*grid.KEYS, "test"]].itertuples(index=False, name=None))
    assert rows == [(*cell.scenario, *cell[1:], test) for cell in cells for test in TESTS]
    assert table["experiments"].min() >= 1000
    stored.check(table, Cell(Scenario("noisy", "blocked", 0.5, 0.2), 10, 1000))


@pytest.mark.parametrize(
    ("test", "half_width"), [("diversity peers/self", 0.06), ("peer_weight probe", 0.015)]
)
def test_a_plan_delivers_its_precision_in_the_typical_case(test, half_width):
    runs = follow_plans(Linear(0.5, 0.1), test, half_width, 200, 10, rng_of(0))
    assert runs["reps"].median() > 20
    assert runs["half_width"].median() == pytest.approx(half_width, rel=0.1)


def test_an_inconclusive_result_says_what_would_settle_it():
    result = bsync.measure("simulated:self=0.5,tau=5", reps=5)
    pilot = result.comparisons["peers/self"]["diversity"]
    assert pilot.verdict == "inconclusive"
    reps = pilot.needed()
    calls = reps * calls_per_rep([*ALL_ARMS, "followup"])
    assert f"About {reps:,} repetitions ({calls:,} calls" in " ".join(str(result).split())
