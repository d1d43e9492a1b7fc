import json
from concurrent.futures import Future

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bsync import BsyncError
from bsync.calls.backends.model import Model, Reply
from bsync.calls.budget import Budget
from bsync.calls.collector import Collector
from bsync.calls.results import recording_of
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS
from bsync.experiment.design import Experiment
from bsync.experiment.kinds import DISTRIBUTION, as_shown
from bsync.experiment.schedules import SCHEDULES
from bsync.experiment.settings import RequestSettings, Study
from bsync.experiment.trials import Trial, aside_for
from bsync.reading.taskfiles import load_task

DIALOGUE_ARMS = (*FOUR_ARMS, "irrelevant")
TEXT = Experiment("compatible:scripted", load_task("stereotypes"))


class Scripted(Model):
    """Answers at random, except for the seeds that it is told to spoil."""

    capacity = 16

    def __init__(self, spoilt=()):
        self.spoilt, self.requests = dict(spoilt), []

    def submit(self, request):
        self.requests.append(request)
        vector = np.random.default_rng(request.seed).dirichlet([1] * len(request.categories))
        future = Future()
        future.set_result(self.spoilt.get(request.seed, Reply(json.dumps(vector.tolist()), "mock")))
        return future


def record(run, model=None, folder=None):
    collector = Collector(folder, Study(), {run.experiment.model: model or Scripted()})
    collector.collect([run], Budget())
    return recording_of(collector, run)


def test_the_schedules():
    assert SCHEDULES["windowed"] == {5: 4, 6: 4, 7: 4, 8: 7, 9: 7, 10: 7}
    assert SCHEDULES["toggled"] == {3: 2, 5: 4, 7: 6, 9: 8}
    assert SCHEDULES["continuous"] == {t + 1: t for t in range(1, 10)}


def test_the_three_lines_are_fixed():
    own, neighbor = (0.31, 0.12, 0.2, 0.22, 0.15), (0.25, 0.2, 0.18, 0.2, 0.17)
    first = "Your previous blended preference distribution is [0.31, 0.12, 0.20, 0.22, 0.15].\n"
    trial = Trial(TEXT, "sync", 0, 10)

    def words(*lines, w):
        return trial.ask(5, 0, trial.message(*lines, w=w)).turns[1][1].split("\n\n")[-1]

    assert words(own, neighbor, w=0.6) == (
        f"{first}Neighbor consensus is [0.25, 0.20, 0.18, 0.20, 0.17].\n"
        "Weight your own output at 60% and neighbor consensus at 40%."
    )
    assert words(own, w=0.6) == f"{first}Weight your own output at 60%."


@given(st.lists(st.floats(0, 1), min_size=2, max_size=20).filter(lambda v: sum(v) > 0.01))
def test_shown_vectors_sum_to_one_and_stay_close(weights):
    vector = np.divide(weights, sum(weights))
    shown = as_shown(vector)
    assert sum(round(100 * value) for value in shown) == 100
    assert np.abs(shown - vector).max() < 0.01
    assert DISTRIBUTION.rounded(vector) == tuple(shown)


@given(st.lists(st.integers(0, 12), min_size=2, max_size=8).filter(any))
def test_one_vector_is_rounded_as_an_array_is_where_remainders_tie(counts):
    vector = np.divide(counts, sum(counts))
    assert DISTRIBUTION.rounded(vector) == tuple(as_shown(vector))


@pytest.mark.parametrize("categories", range(2, 21))
def test_an_aside_is_about_as_long_as_the_neighbor_line(categories):
    line = f"Neighbor consensus is [{', '.join(['0.00'] * categories)}]."
    assert abs(len(aside_for(categories, 0)) - len(line)) <= (0 if categories == 5 else 8)


@pytest.mark.parametrize(
    ("schedule", "shared"), [("windowed", 4), ("toggled", 2), ("continuous", 1)]
)
@pytest.mark.parametrize("agents", [2, 7])
def test_opening_rounds_are_asked_once_and_every_call_has_its_own_seed(schedule, shared, agents):
    model = Scripted()
    frame = record(TEXT.but(schedule=schedule, agents=agents).run(DIALOGUE_ARMS, 2), model).frame
    assert len({r.seed for r in model.requests}) == 2 * agents * (shared + 5 * (10 - shared))
    assert len(frame) == 5 * 2 * 10 * agents
    distinct = frame.groupby(["round", "rep", "agent"])[["neutral", "w"]].nunique()
    assert (distinct.neutral.loc[:shared] == 1).all()
    assert (distinct.neutral.loc[shared + 1 :] == 5).all()
    assert distinct.w.max() == 1


def test_personas_and_stimuli_rotate():
    task = load_task("passages")
    assert [task.persona(4, agent).name for agent in (0, 1)] == ["literalist", "activist"]
    assert [task.stimuli.index(task.stimulus(rep)) for rep in range(11)] == [
        0,
        1,
        2,
        3,
        4,
        1,
        2,
        3,
        4,
        0,
        2,
    ]
    assert [persona.temperature for persona in task.personas] == [1.1, 0.9, 1.0, 1.0, 0.8]


def test_draws_follow_their_distributions():
    recording = record(TEXT.run(["nosync", "probe"], 30))
    weights = recording.frame.query("round in (5, 8)").w
    assert stats.kstest(weights, stats.beta(3, 2).cdf).pvalue > 0.01
    own, neighbor, _ = recording.probe_arrays()
    assert own.var() == pytest.approx(stats.dirichlet([1] * 5).var()[0], rel=0.1)
    assert abs(np.corrcoef(own.ravel(), neighbor.ravel())[0, 1]) < 0.05
    assert set(record(TEXT.but(weight=0.25).run(["sync"], 1)).frame.w.dropna()) == {0.25}


def test_an_agent_with_no_reply_sits_out_and_the_others_go_on():
    lost = TEXT.slot("sync", 0, 7, 1)
    model = Scripted({TEXT.seed_for(lost, attempt): Reply("?", "mock") for attempt in range(3)})
    recording = record(TEXT.run(FOUR_ARMS, 1), model)
    frame = recording.frame
    blank = frame[frame.neutral.isna()]
    assert blank[["condition", "round", "agent"]].values.tolist() == [
        ["sync", t, 1] for t in (7, 8, 9, 10)
    ]
    assert recording.counts().loc["sync", ["valid", "missing", "asked_again"]].tolist() == [
        26,
        1,
        2,
    ]
    others = frame.query("condition == 'sync' and round == 7 and agent >= 2").iloc[:, 5:].mean()
    shown = recording.exchanges[TEXT.slot("sync", 0, 8, 0)].shown.peers
    assert shown == pytest.approx(others.tolist(), abs=0.01)


def test_an_agent_left_alone_is_not_shown_neighbors_that_do_not_exist():
    pair = TEXT.but(agents=2)
    blocked = {pair.seed_for(pair.slot("sync", 0, 4, 0), 0): Reply("", "mock", "blocked")}
    frame = record(pair.run(FOUR_ARMS, 1), Scripted(blocked)).frame
    late = frame.query("round > 4").groupby("condition").neutral.count()
    assert late.to_dict() == {"nosync": 12, "self": 6, "peers": 0, "sync": 0}


def test_more_repetitions_or_arms_extend_a_log_and_fewer_read_it(tmp_path):
    record(TEXT.run(["sync"], 2), folder=tmp_path)
    model = Scripted()
    extended = record(TEXT.run(["sync", "self"], 3), model, tmp_path)
    assert len(model.requests) == 3 * 5 * 16 - 2 * 5 * 10
    assert extended.frame.equals(record(TEXT.run(["sync", "self"], 3)).frame)
    record(TEXT.run(["self"], 1), model := Scripted(), tmp_path)
    assert (model.requests, len(list(tmp_path.glob("*.jsonl")))) == ([], 1)


def test_whatever_changes_a_prompt_or_the_sampling_changes_the_key():
    changes = [
        {}, {"model": "openai:x"}, {"agents": 3}, {"schedule": "toggled"}, {"weight": 0.6},
        {"weight": (3, 3)}, {"temperature": 1}, {"seed": 1}, {"open_text": True},
        {"task": load_task("generic")}, {"requests": {TEXT.model: RequestSettings(max_tokens=9)}},
        {"network": "ring"}, {"network": "star"}, {"message": "{own}\n{peers}"},
    ]  # fmt: skip
    assert len({TEXT.but(**change).key for change in changes}) == len(changes)
    renamed = TEXT.task.model_copy(update={"name": "other"})
    assert TEXT.but(weight=[3, 2], task=renamed).key == TEXT.key


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: TEXT.but(agents=1), "at least 2"),
        (lambda: TEXT.but(schedule="togled"), "'toggled'"),
        (lambda: TEXT.but(weight=1.5), "weight"),
        (lambda: TEXT.run(["snyc"], 1), "'sync'"),
        (lambda: TEXT.but(open_text=True).run(PROBE_ARMS, 1), "open text"),
    ],
)
def test_an_impossible_design_is_refused(make, words):
    with pytest.raises(BsyncError, match=words):
        make()
