"""The committed logs, checked from their raw lines without the protocol's code."""

import json
import random
import re
from collections import Counter
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageStat
from raw_logs import read_log
from studies import ROOT, run

import bsync
from bsync.calls.requests import Request
from bsync.experiment.design import Experiment, Slot
from bsync.experiment.settings import RequestSettings
from bsync.reading.taskfiles import load_questions, load_task

RUNS = ROOT / "data" / "runs"
PINNED = json.loads((ROOT / "tests" / "cases" / "recorded-logs.json").read_bytes())
PROBING = {"probe", "followup"}
BUILT_AFTER = {
    "windowed": {5: 4, 6: 4, 7: 4, 8: 7, 9: 7, 10: 7},
    "toggled": {3: 2, 5: 4, 7: 6, 9: 8},
    "continuous": {t + 1: t for t in range(1, 10)},
}


@cache
def read(name):
    return read_log(RUNS / name)


def experiment_of(name):
    settings = dict(read(name)[0]["design"])
    content, task, request = (settings.pop(key) for key in ("task", "task_name", "request"))
    del settings["stimulus_period"]
    if "questions" not in content:
        request = RequestSettings(**{"reply_format": "digits"} | request)
        return Experiment(task=load_task(task), requests={settings["model"]: request}, **settings)
    personas = load_task("viewpoints") if len(content["personas"]) > 1 else None
    return Experiment(task=load_questions(task, personas), **settings)


def shared_calls(name, seat):
    """Those of the log that holds the seat's rounds before any message."""
    (log,) = RUNS.glob(f"*_{experiment_of(name).home('nosync', seat).key}.jsonl")
    return read(log.name)[1]


def test_every_log_is_pinned_and_described():
    of_arms = {log for log in RUNS.iterdir() if "design" in read(log.name)[0]}
    assert {read(log.name)[0]["version"] for log in RUNS.iterdir()} == {4}
    assert {path.name for path in of_arms} == set(PINNED)
    readme = (ROOT / "data" / "README.md").read_text()
    for name in PINNED:
        header, calls = read(name)
        assert f"{header['key']}` | {len(calls):,} |" in readme
        served = {call["served"] for call in calls}
        assert len(served) == len(experiment_of(name).group.models)
        assert all(model.partition("@")[2] in readme for model in served)
    assert sum(path.stat().st_size for path in (ROOT / "data").rglob("*")) < 40e6


def test_under_three_percent_of_the_studys_replies_are_missing():
    for name in (name for name in PINNED if name.startswith("granite")):
        last = {(c["arm"], c["rep"], c["round"], c["agent"]): c["status"] for c in read(name)[1]}
        assert sum(status != "valid" for status in last.values()) < 0.03 * len(last)


@pytest.mark.parametrize("name", PINNED)
def test_key_and_first_prompt_have_not_changed(name):
    """The pins were taken from the code that made the calls."""
    header, calls = read(name)
    call = min(calls, key=lambda call: "own" not in call)  # The first with a message, if any.
    assert experiment_of(name).key == header["key"] == PINNED[name]["key"]
    assert [text.removeprefix("\ufffc") for text in call["chat"]] == PINNED[name]["prompt"]
    assert experiment_of(name).seed_for(Slot(**call["tags"]), call["attempt"]) == call["seed"]


OF_QUESTIONS = [name for name in PINNED if "questions" in read(name)[0]["design"]["task"]]


def numbers_in(reply):
    numbers = json.loads(reply)
    return np.array(list(numbers.values()) if isinstance(numbers, dict) else numbers, float)


def assert_is_rounding_of(shown, exact):
    """Largest remainder: two decimals that sum to 1, none rounded up past a larger remainder."""
    error = 100 * (np.array(shown) - exact)
    assert [round(value, 2) for value in shown] == shown
    assert round(100 * sum(shown)) == 100
    assert error.max() - error.min() <= 1 + 1e-6


@pytest.mark.parametrize("name", [name for name in PINNED if name not in OF_QUESTIONS])
def test_every_message_follows_from_the_replies_before_it(name):
    settings, calls = read(name)[0]["design"], read(name)[1]
    built_after, open_text = BUILT_AFTER[settings["schedule"]], settings["open_text"]
    shared = shared_calls(name, 0)
    answers = {
        (c["arm"], c["rep"], c["round"], c["agent"]): c["reply"].strip()
        if open_text
        else numbers_in(c["reply"])
        for c in [c for c in shared if c["arm"] == "nosync"] + calls
        if c["status"] == "valid"
    }
    if not open_text:
        answers = {slot: weights / weights.sum() for slot, weights in answers.items()}
    weights, checked = {}, 0
    for call in calls:
        arm, rep, round, agent = call["arm"], call["rep"], call["round"], call["agent"]
        if "vector" in call:
            np.testing.assert_allclose(call["vector"], answers[arm, rep, round, agent], atol=1e-12)
        if arm == "probe":
            assert (call["w"], len(call["own"]), len(call["peers"])) == (0.6, 5, 5)
            continue
        if arm == "followup":
            assert_is_rounding_of(call["own"], answers["probe", rep, round, agent])
            assert "peers" not in call
            continue
        if arm == "nosync" or round not in built_after:
            assert not call.keys() & {"w", "own", "peers"}
            continue

        source, w = built_after[round], call["w"]
        assert weights.setdefault((rep, source, agent), w) == w
        spoken_in = arm if source >= min(built_after) else "nosync"
        group = {i: answers.get((spoken_in, rep, source, i)) for i in range(settings["agents"])}
        own = group.pop(agent)
        others = [reply for reply in group.values() if reply is not None]
        hears = arm in ("sync", "peers")
        assert ("aside" in call) == (arm == "irrelevant")
        assert ("peers" in call) == hears
        if open_text:
            quoted = [call["own"], *call.get("peers", [])]
            assert [s.split() for s in quoted] == [s.split() for s in [own, *others * hears]]
        else:
            mean = np.mean(others, axis=0) if hears else None
            assert_is_rounding_of(call["own"], w * own + (1 - w) * mean if arm == "sync" else own)
            if hears:
                assert_is_rounding_of(call["peers"], mean)
        checked += 1
    assert checked >= 150 or {call["arm"] for call in calls} in ({"nosync"}, {"probe"}, PROBING)


def first_votes(name):
    """By repetition and seat, from the log of that seat's model alone."""
    experiment = experiment_of(name)
    return {
        (call["rep"], seat): call["vote"]
        for seat in experiment.group.seats
        for call in shared_calls(name, seat)
        if (call["arm"], call["agent"]) == ("nosync", seat)
    }


@pytest.mark.parametrize("name", OF_QUESTIONS)
def test_every_vote_is_its_seeds_draw_and_every_message_holds_the_first_votes(name):
    (header, calls), first = read(name), first_votes(name)
    settings, questions = header["design"], experiment_of(name).questions
    for call in calls:
        rep, seat, letters = call["rep"], call["agent"], "ABCDE"[: len(call["vector"])]
        assert random.Random(call["seed"]).choices(letters, call["vector"]) == [call["vote"]]
        if call["arm"] in ("nosync", "probe"):
            continue
        own, heard = call["own"], Counter(call.get("peers", ()))
        assert own == first[rep, seat]
        if call["arm"] == "pressure":
            assert heard.pop(own, 0) == 5 - call["round"]
            assert list(heard.values()) == [call["round"] - 1] * (call["round"] > 1)
        elif call["arm"] == "peers":
            steps = (1, 4) if settings["network"] == "ring" else (1, 2, 3, 4)
            heard.subtract(first[key] for s in steps if (key := (rep, (seat + s) % 5)) in first)
            scripted = list(heard.elements())
            assert min(heard.values()) >= 0 and len(scripted) == settings["stubborn"]
            assert questions[rep].answer not in scripted
        else:
            assert not heard


@pytest.mark.large
@pytest.mark.parametrize("questions", ["knowledge", "roles"])
def test_a_slice_recorded_again_gives_the_same_votes(questions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bsync.measure("local:HuggingFaceTB/SmolLM2-1.7B-Instruct", questions=questions, reps=2)
    (log,) = tmp_path.rglob("*.jsonl")
    recorded = {call["seed"]: call for call in read(log.name)[1]}
    again = read_log(log)[1]
    assert len(again) == 40
    for call in again:
        assert call["time"] != recorded[call["seed"]]["time"]
        assert call["vote"] == recorded[call["seed"]]["vote"]
        assert call["vector"] == pytest.approx(recorded[call["seed"]]["vector"], abs=1e-4)


@pytest.mark.large
def test_a_slice_of_the_main_experiment_recorded_again_agrees():
    """The logged prompts and seeds, in another batch. bfloat16's rounding tips some draws."""
    from bsync.calls.backends.engine import load

    (name,) = (name for name in PINNED if re.search(r"granite.*_beliefs_[0-9a-f]{12}\.", name))
    categories = experiment_of(name).task.categories
    calls = [call for call in read(name)[1] if (call["rep"], call["round"]) == (0, 5)]
    requests = []
    for call in calls:
        turns = tuple(zip(("system", "user"), call["chat"], strict=True))
        temperature = call.get("temperature", 1)
        requests.append(Request(turns, call["form"], categories, temperature, call["seed"]))
    engine = load("ibm-granite/granite-3.3-2b-instruct", dtype="bfloat16")
    replies = engine.answer([[request] for request in requests])
    assert [reply.tokens_in for reply in replies] == [call["tokens_in"] for call in calls]
    same = sum(reply.text == call["reply"] for reply, call in zip(replies, calls, strict=True))
    print(f"{same} of {len(calls)} replies are the same")
    assert same >= len(calls) / 2 >= 10


def test_the_committed_scenes_are_what_the_drawing_code_draws(tmp_path):
    run("draw", tmp_path, cwd=ROOT / "data" / "scenes")
    scenes = load_task("scenes").stimuli
    assert {path.stem for path in tmp_path.iterdir()} == {scene.name for scene in scenes}
    for scene in scenes:
        committed, drawn = Image.open(scene.image), Image.open(tmp_path / scene.image.name)
        assert committed.size == (512, 384)
        # Pillow's builds may smooth text differently.
        assert max(ImageStat.Stat(ImageChops.difference(committed, drawn)).mean) < 0.2
