"""Notebook 01 shows the function that runs, and a reader can change a copy of it."""

import inspect
import json
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from loopback import Agents, Loopback, completion
from studies import ROOT

from bsync import BsyncError
from bsync.notebook import THREE_ARMS, ask, collect, experiment, quote, talk

MODEL = "compatible:a"


def shown_in_the_notebook():
    cells = nbformat.read(ROOT / "notebooks/01_main_text.ipynb", 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    texts = [output.get("data", {}).get("text/markdown", "") for output in outputs]
    (block,) = (text for text in texts if text.startswith("```python\ndef talk("))
    return block.removeprefix("```python\n").removesuffix("```")


def copied(old="", new=""):
    """As a reader pastes it into a cell, where only NumPy is imported."""
    source = shown_in_the_notebook()
    assert old in source
    exec(source.replace(old, new), namespace := {"np": np})
    return namespace["talk"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Loopback(Agents(own=0.3, peer=0.5)) as server:
        Path("study.toml").write_text(f'[models."{MODEL}"]\nbase_url = "{server.url}"')
        yield server


def run(protocol=None, arms=THREE_ARMS):
    return {0: experiment(MODEL, agents=3).run(arms, 2, protocol=protocol)}


def test_the_notebook_shows_the_function_that_runs():
    assert shown_in_the_notebook().strip() == inspect.getsource(talk).strip()


def test_a_copy_needs_no_call_beyond_the_recorded_ones(monkeypatch):
    monkeypatch.chdir(ROOT)
    design = experiment("local:ibm-granite/granite-3.3-2b-instruct:bfloat16", "beliefs")
    runs = collect({p: design.run(THREE_ARMS, 3, protocol=p) for p in (None, copied())})
    ours, theirs = (observed.frame for observed in runs.values())
    assert ours.equals(theirs) and len(ours.dropna(subset="neutral")) == 3 * 3 * 10 * 5


def test_a_changed_line_pays_for_the_calls_that_it_changes_and_spares_the_original(server):
    original = collect(run(), 999)[0].frame
    server.requests.clear()
    one_peer = copied("trial.pool(heard, after, seat)", "np.array(heard[0])")
    assert quote(run(one_peer)).calls == 2 * 3 * 6
    variant = collect(run(one_peer), 36)[0]
    assert variant.frame.query("condition != 'sync'").equals(original.query("condition != 'sync'"))
    first = variant.frame.query("condition == 'sync' and round == 4 and agent < 2").iloc[:, 5:]
    for request in [r for r in server.requests if "consensus is" in r.prompt][:3]:
        heard = json.loads(re.search(r"consensus is (\[.*\])", request.prompt)[1])
        assert np.abs(first.to_numpy() - heard).max(axis=1).min() < 0.01
    assert variant.measure("sync/self").estimate > 0
    assert collect(run())[0].frame.equals(original)


def test_a_variants_own_requests_do_not_depend_on_the_other_arms(server):
    seeds = {}

    def with_a_summary(trial):
        reply = yield ask(MODEL, [{"role": "user", "content": "Sum up."}])
        seeds.setdefault((trial.arm, trial.rep), set()).add(reply.text)
        yield from talk(trial)

    agents = server.answer
    server.answer = lambda r: completion(str(r.seed)) if r.prompt == "Sum up." else agents(r)
    collect(run(with_a_summary, ["self"]), 999)
    collect(run(with_a_summary, ["nosync", "self"]), 999)
    assert [len(texts) for texts in seeds.values()] == [1] * 4
    assert len(set().union(*seeds.values())) == 4


def test_a_line_that_is_no_distribution_is_refused_and_named(server):
    halved = copied("trial.pool(heard, after, seat)", "np.mean(heard, axis=0) / 2")
    with pytest.raises(BsyncError, match="talk failed on item .*must sum to 1"):
        collect(run(halved, ["peers"]), 999)
    with pytest.raises(BsyncError, match="yields requests"):
        run(lambda trial: [])


def test_an_arm_that_is_named_twice_is_run_and_scored_once():
    design = experiment("simulated:self=0.3,peer=0.2", agents=3)
    (twice,) = collect({0: design.run(["nosync", "sync", "sync"], 6)}).values()
    assert len(twice.frame) == 2 * 6 * 10 * 3
    assert twice.measure("caf").estimate is not None


def test_rounds_that_a_variant_adds_are_not_counted_with_the_scored_ones(server):
    def goes_on(trial):
        yield from talk(trial)
        yield [trial.ask(11, seat) for seat in np.arange(3)]

    counts = collect(run(goes_on, ["nosync", "sync"]), 999)[0].recording.counts()
    assert counts["valid"].to_dict() == {"nosync": 2 * 3 * 10, "sync": 2 * 3 * 6}
