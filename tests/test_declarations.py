"""New arms and templates reach every measure, and a run never ends in a bare Python error."""

import shutil

import numpy as np
import pytest
from calibration.agents import Linear
from calibration.simulation import simulate
from studies import ROOT
from test_protocol import TEXT, Scripted, record

from bsync import BsyncError
from bsync.analysis.observed import Observed
from bsync.analysis.panel import Panel
from bsync.experiment.arms import ARMS, Arm
from bsync.experiment.design import Slot
from bsync.experiment.messages import TEMPLATES
from bsync.experiment.trials import Trial
from bsync.notebook import collect, experiment, say, talk

RECORDED = "local:HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(autouse=True)
def here(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def noise(monkeypatch):
    monkeypatch.setitem(ARMS, "noise", Arm(own="reply", hears="random"))


class HearsNoise(Trial):
    def pool(self, answers, after, seat):
        return self.random_vector("neighbor", after, seat)


def with_noise(trial):
    """The source's protocol, with a random vector in place of the peers' mean."""
    if trial.arm == "noise":
        trial = HearsNoise(trial.experiment, trial.arm, trial.rep, trial.rounds)
    yield from talk(trial)


def test_a_new_arm_runs_through_protocol_log_and_measures(noise, tmp_path):
    run = TEXT.run(["self", "noise"], 5, protocol=with_noise)
    model = Scripted()
    recording = record(run, model, tmp_path)
    prompts = {request.seed: request.turns[-1][1] for request in model.requests}
    heard = set()
    for rep, agent in np.ndindex(5, 5):
        slot = Slot("noise", rep, 5, agent)
        shown, before = recording.exchanges[slot].shown, Slot("nosync", rep, 4, agent)
        assert shown.own == pytest.approx(recording.answer(before).vector, abs=0.01)
        seed = recording.experiment.home(slot.arm, slot.agent).seed_for(slot, 0)
        assert f"consensus is [{shown.peers[0]:.2f}, " in prompts[seed]
        heard.add(shown.peers)
    assert len(heard) == 25

    unused = Scripted()
    again = Observed(record(run, unused, tmp_path))
    assert unused.requests == []
    np.testing.assert_array_equal(again.shift("noise"), again.shift("noise", "own"))
    assert again.compare("noise", "self").diversity.n == 5


def test_the_simulators_and_the_wording_read_a_new_arm(noise):
    """Each agent is pulled toward its own random vector, so they drift apart."""
    design = experiment("simulated:peer=0.8", "stereotypes")
    plan = {0: design.run(["self", "noise"], 5, protocol=with_noise)}
    sentence = say("noise/self", collect(plan)[0].diversity("noise", "self"))
    assert sentence.startswith(
        "Showing an agent its own last answer and a random vector makes agents less"
    )
    x = simulate(Linear(0, 0.8), 50, np.random.default_rng(0), arms=["self", "noise"]).x
    assert x["noise"][:, -1].var(axis=1).mean() > 1.5 * x["self"][:, -1].var(axis=1).mean()


def test_the_simulator_does_not_take_other_arms_for_peers():
    def replies(arm):
        return simulate(Linear(0.3, 0.6), 3, np.random.default_rng(0), arms=[arm]).x[arm]

    np.testing.assert_array_equal(replies("irrelevant"), replies("self"))
    assert not np.array_equal(replies("peers"), replies("self"))
    for arm in ("pears", "followup", "pressure"):
        with pytest.raises(BsyncError, match=arm):
            replies(arm)


def test_a_new_template_leaves_old_logs_free_to_grow(tmp_path, monkeypatch):
    record(TEXT.run(["self"], 1), folder=tmp_path)
    monkeypatch.setitem(TEMPLATES, "new", "Some new line.")
    model = Scripted()
    record(TEXT.run(["self"], 2), model, tmp_path)
    assert len(model.requests) == 50


def test_an_extra_column_is_never_taken_for_a_category():
    run = collect({0: experiment(RECORDED, "stereotypes").run(["self", "peers"], 30)})[0]
    frame = run.frame.assign(flag=run.frame.agent % 2)
    named = Panel(frame, run.schedule, categories=run.categories)
    assert named.diversity("peers", "self").estimate == pytest.approx(0.458, abs=5e-4)
    with pytest.raises(BsyncError, match="flag do not sum to 1"):
        Panel(frame, run.schedule)


def test_open_text_is_compared_by_its_embeddings(study, monkeypatch):
    shutil.copytree(ROOT / "tests/cases/open-text", study / "data/runs", dirs_exist_ok=True)
    monkeypatch.chdir(study)
    design = experiment(RECORDED, "stereotypes", open_text=True)
    run = collect({0: design.run(["self", "sync"], 10)})[0]
    embedded = run.scored_by("cosine", run.recording.embeddings())
    assert run.diversity("sync", "self") == embedded.diversity("sync", "self")
    assert run.diversity("sync", "self").n == 10


def test_asking_a_run_for_what_it_lacks_names_the_cause():
    design = experiment("simulated:", "stereotypes")
    probe, dialogue = collect({0: design.run(["probe"], 2), 1: design.run(["self"], 2)}).values()
    assert (probe.arms, probe.warnings()) == ([], [])
    mistakes = {
        "no dialogue": lambda: probe.diversity("peers", "self"),
        "no 'probe' arm": lambda: dialogue.probe,
        "no 'pressure' arm": lambda: dialogue.pressure,
        "no questions": lambda: dialogue.questions,
        "Only open text": dialogue.recording.embeddings,
        "need a file of questions": lambda: design.but(model=["simulated:", "simulated:peer=1"]),
        "Did you mean 'network'": lambda: design.but(netwrok="ring"),
        "cannot run on distributions": lambda: design.run(["pressure"], 1),
        "cannot run on questions": lambda: design.but(questions="pilot").run(["sync"], 1),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(BsyncError, match=words):
            mistake()
