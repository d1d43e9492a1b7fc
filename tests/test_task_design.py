"""Which stimulus a repetition shows, in new logs and old ones, and categories with signs."""

import json
import re
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from loopback import Agents, Loopback
from raw_logs import read_log

import bsync
from bsync.experiment.tasks import Task
from bsync.notebook import collect, experiment

MODEL = "compatible:a"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_task(categories=("yes", "no"), personas=1, stimuli=0):
    tables = [f"[[personas]]\nname = '{i}'\nprompt = 'Be {i}.'" for i in range(personas)]
    tables += [f"[[stimuli]]\nname = '{i}'\ntext = 'Number {i}.'" for i in range(stimuli)]
    head = f"instruction = 'Rate it.'\ncategories = {json.dumps(categories)}\n"
    Path("task.toml").write_text(head + "\n".join(tables))


def test_every_turn_shows_each_stimulus_once_and_an_order_that_did_so_is_kept():
    for personas, stimuli in product(range(1, 9), range(1, 13)):
        task = Task(
            instruction="Go.",
            categories=["a", "b"],
            personas=[{"name": str(i), "prompt": "Be."} for i in range(personas)],
            stimuli=[{"name": str(i), "text": "It."} for i in range(stimuli)],
        )
        reps = range(personas * stimuli)
        new = [int(task.stimulus(rep).name) for rep in reps]
        old = [(rep + rep // personas) % stimuli for rep in reps]
        new_is_fair, old_is_fair = (
            all(len(set(order[start : start + stimuli])) == stimuli for start in reps[::stimuli])
            for order in (new, old)
        )
        assert new_is_fair and (new == old or not old_is_fair)
        if not old_is_fair:
            assert len({(rep % personas, new[rep]) for rep in reps}) == len(reps)


@pytest.fixture
def shown():
    """Runs arms on one persona and ten stimuli. Gives the stimuli of the new calls, and the run."""
    write_task(stimuli=10)
    with Loopback(Agents()) as server:
        Path("study.toml").write_text(f"[models.'{MODEL}']\nbase_url = '{server.url}'")

        def run(arms, reps, **settings):
            server.requests.clear()
            plan = {0: experiment(MODEL, "task.toml", agents=2, **settings).run(arms, reps)}
            observed = collect(plan, 1000)[0]
            numbers = (int(re.search(r"Number (\d)", r.prompt)[1]) for r in server.requests)
            return Counter(numbers), observed

        yield run


def as_the_release_wrote(log):
    """In format 1. Its first repetition is the same in both orders."""
    header, calls = read_log(log)
    settings = header["design"]
    old = {"format": "bsync-calls", "version": 1, "key": header["key"], "provider_fields": {}}
    old |= {"task_name": settings.pop("task_name"), "settings": settings, "templates": {}}
    del settings["stimulus_period"], settings["request"]["seed"], settings["request"]["system_role"]
    kept = ("arm", "rep", "round", "agent", "attempt", "w", "own", "seed", "reply", "status")
    kept += ("vector", "served", "server")
    lines = [{name: call[name] for name in kept} | {"neighbor": call["peers"]} for call in calls]
    log.write_text("".join(json.dumps(line) + "\n" for line in [old, *lines]))


def test_one_persona_meets_all_ten_stimuli_in_a_log_that_grows(shown):
    first, _ = shown(["probe"], 3)
    rest, run = shown(["probe"], 10)
    assert first + rest == dict.fromkeys(range(10), 12) and run.warnings() == []


@pytest.mark.parametrize("old", [{}, {"weight": 0.3}], ids=["the usual log", "a variation's log"])
def test_an_old_log_keeps_its_order_and_so_do_those_that_share_its_opening_rounds(shown, old):
    shown(["probe"], 1, **old)
    (log,) = Path("data/runs").glob("*.jsonl")
    as_the_release_wrote(log)
    assert shown(["probe"], 3, **old)[0].keys() == {2, 4}

    stimuli, run = shown(["sync"], 2, weight=0.5)
    assert stimuli == {0: 20, 2: 20}
    assert run.experiment.task.stimulus(1).name == "2" and "Another seed" in run.warnings()[0]
    log.unlink()  # The new log says its order itself.
    assert shown(["sync"], 3, weight=0.5)[0].keys() - {0, 2} == {4}
    assert shown(["probe"], 2, seed=1)[0].keys() == {0, 1}


def test_measure_takes_an_old_logs_order_with_its_calls(shown):
    shown(["probe"], 1)
    as_the_release_wrote(next(Path("data/runs").glob("*.jsonl")))
    shown(["probe"], 2)
    options = {"task": "task.toml", "agents": 2, "probe_only": True}
    assert bsync.measure(MODEL, reps=2, max_calls=0, **options).arms["probe"]["valid"] == 24


@pytest.mark.parametrize(
    "categories",
    [
        ["-2", "-1", "0", "1", "2"],
        ["A+", "A", "A-"],
        ["--", "-", "+", "++"],
        ["shift -1", "shift 1", "shift +1"],
    ],
    ids=" ".join,
)
def test_categories_that_differ_by_a_sign(categories):
    values = [0.5, 0.3, 0.2, 0.0, 0.0][: len(categories)]
    pairs = list(zip(categories, values, strict=True))[::-1]
    replies = [json.dumps({name.lower(): value for name, value in pairs})]
    replies += ["\n".join(f"{bullet}{name}: {v}" for name, v in pairs) for bullet in ("", "- ")]
    for reply in replies:
        assert bsync.parse_reply(reply, categories) == pytest.approx(values), reply

    write_task(categories)
    with Loopback(Agents(own=0.3, peer=0.4)) as server:
        result = bsync.measure(MODEL, base_url=server.url, task="task.toml", reps=1, agents=2)
    assert list(result.frame.columns[5:]) == categories
    assert result.to_dict()["replies"] == {"valid": 80, "missing": 0}


@pytest.mark.parametrize("twins", [["top 1", "Top-1"], ["a_b", "a - b"], ["A-", "a-"]])
def test_categories_that_differ_only_in_case_or_spacing_are_refused(twins):
    write_task(twins)
    with pytest.raises(bsync.BsyncError, match="given twice"):
        bsync.measure("simulated:", task="task.toml")
