"""Networks, mixed models, stubborn seats and messages, against loopback agents."""

import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loopback import Agents, Loopback, completion
from raw_logs import calls_under
from studies import ROOT, new_study
from voters import Voters, number, peer_votes, write_questions
from warm import forks

import bsync
from bsync import BsyncError
from bsync.notebook import collect, estimates, experiment

SIMULATED = "simulated:self=0.3,peer=0.4"


@pytest.fixture(autouse=True)
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text("")
    return write_questions(tmp_path / "q.jsonl", 8)


def served(answer, **options):
    with Loopback(answer) as server:
        return bsync.measure("compatible:v", base_url=server.url, **options), server.requests


def logged(arm):
    return [call for call in calls_under() if call["arm"] == arm]


HEARS = {
    "ring": {0: [4, 1], 1: [0, 2], 2: [1, 3], 3: [2, 4], 4: [3, 0]},
    "star": {0: [1, 2, 3, 4], 1: [0], 2: [0], 3: [0], 4: [0]},
}


@pytest.mark.parametrize("network", HEARS)
def test_agents_see_their_neighbours_and_the_measures_use_the_same(network, questions):
    result, requests = served(Voters(copies=0.7, easy=0.3), questions=questions, network=network)
    votes = result.frame.query("condition == 'peers'").set_index(["rep", "round", "agent"]).vote
    prompts = {request.seed: request.prompt for request in requests}
    chances, followed = Counter(), Counter()
    for call in logged("peers"):
        rep, agent = call["rep"], call["agent"]
        heard = {j: votes[rep, 1, j] for j in HEARS[network][agent]}
        assert sorted(peer_votes(prompts[call["seed"]])) == sorted(heard.values())
        for j, vote in heard.items():
            chances[j] += vote != votes[rep, 1, agent]
            followed[j] += vote != votes[rep, 1, agent] and vote == call["vote"]
    assert len(logged("peers")) == 40
    found = {int(j): e.estimate for j, e in result.followed["peers"].items()}
    assert found == pytest.approx({j: followed[j] / chances[j] for j in range(5)})


def test_in_the_source_protocol_a_ring_is_scored_against_its_own_blend():
    """Agents who repeat their own line move nowhere from it, if we know whom they heard."""
    result, _ = served(Agents(own=1, tau=None), reps=2, network="ring")
    assert result.comparisons["sync/nosync"]["caf_matched"].estimate < 0.01
    x = result.frame.query("condition == 'sync' and rep == 0 and round == 4").iloc[:, 5:].to_numpy()
    for call in (c for c in logged("sync") if (c["rep"], c["round"]) == (0, 5)):
        expected = x[HEARS["ring"][call["agent"]]].mean(axis=0)
        np.testing.assert_allclose(call["peers"], expected, atol=0.01)


def two_servers(tmp_path, monkeypatch, first, second):
    monkeypatch.setenv("KEY_A", "secret-of-a")
    monkeypatch.setenv("KEY_B", "secret-of-b")
    (tmp_path / "study.toml").write_text(
        f'[models."compatible:a"]\nkey_variable = "KEY_A"\nbase_url = "{first.url}"\n'
        "concurrency = 1\n"
        '[models."compatible:b"]\nkey_variable = "KEY_B"\nmax_tokens = 9\n'
    )
    return ["compatible:a", "compatible:b"], second.url


def test_two_models_each_get_only_their_own_seats_and_key(tmp_path, monkeypatch, questions):
    with Loopback(lambda _: completion("A")) as a, Loopback(lambda _: completion("B")) as b:
        models, url = two_servers(tmp_path, monkeypatch, a, b)
        result = bsync.measure(models, base_url=url, questions=questions)
    seats = result.frame.groupby(["model", "vote"]).agent.unique().map(list).to_dict()
    assert seats == {("compatible:a", "A"): [0, 2, 4], ("compatible:b", "B"): [1, 3]}
    for server, name, cap in ((a, "a", 256), (b, "b", 9)):
        sent = {
            (r.body["model"], r.headers["authorization"], r.body["max_tokens"])
            for r in server.requests
        }
        assert sent == {(name, f"Bearer secret-of-{name}", cap)}
    assert len(a.requests) + len(b.requests) == 160
    assert max(request.alongside for request in a.requests) == 0
    assert set(result.followed_by_model["peers"]) == set(models)


def test_each_model_is_charged_at_its_own_price_under_one_cap(tmp_path, questions):
    with Loopback(Voters()) as server:
        (tmp_path / "study.toml").write_text(
            '[models."compatible:b"]\nprice_in = 1000\nprice_out = 0'
        )
        options = {"base_url": server.url, "price_in": 0, "price_out": 0, "max_cost": 2}
        with pytest.raises(BsyncError, match="--max-cost 2"):
            bsync.measure(["compatible:a", "compatible:b"], questions=questions, **options)
    made = Counter(request.body["model"] for request in server.requests)
    assert 10 <= made["b"] <= 2 / 0.12 < made["a"]


def test_a_killed_mixed_run_resumes_to_the_same_result(tmp_path, monkeypatch, questions):
    voters, stall = Voters(copies=0.5), threading.Event()

    def stalls_in_the_end(request):
        response = voters(request)
        response.hold = stall if len(b.requests) > 30 else None
        return response

    with Loopback(voters) as a, Loopback(stalls_in_the_end) as b:
        models, url = two_servers(tmp_path, monkeypatch, a, b)
        options = {"base_url": url, "questions": str(questions), "network": "ring", "stubborn": 1}
        code = f"import bsync; bsync.measure({models}, **{options})"
        with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
            b.wait_for(31)
            process.kill()
        stall.set()
        kept = {call["seed"] for arm in ("nosync", "self", "peers") for call in logged(arm)}
        del a.requests[:], b.requests[:]
        resumed = bsync.measure(models, **options)
        assert kept and b.requests and not kept & {*a.seeds, *b.seeds}
        (tmp_path / "bsync-results").rename(tmp_path / "first")
        assert resumed.to_dict() == bsync.measure(models, **options).to_dict()


def test_stubborn_seats_hold_one_wrong_answer_cost_nothing_and_are_not_measured(questions):
    result, requests = served(Voters(easy=1, hard=1), questions=questions, stubborn=2)
    assert len(requests) == 8 * (3 * 3 + 5)
    assert set(result.frame.agent) == {0, 1, 2}
    assert result.answers["peers"]["accuracy_first"].estimate == 1
    prompts = {request.seed: request.prompt for request in requests}
    for prompt in (prompts[call["seed"]] for call in logged("peers")):
        heard = Counter(peer_votes(prompt))
        assert heard.pop("ABCD"[number(prompt) % 4]) == 2
        assert list(heard.values()) == [2]


def test_each_option_is_another_experiment_that_shares_the_calls_it_does_not_change(questions):
    changes = [{}, {"network": "ring"}, {"stubborn": 1}, {"message": "{own}\nVotes: {peers}"}, {}]
    made = [served(Voters(), questions=questions, reps=4, **change)[1] for change in changes]
    assert [len(requests) for requests in made] == [80, 20, 16, 60, 0]


def test_a_message_serves_every_arm_and_its_other_braces_stay_text(tmp_path, questions):
    text = 'You said {own}.\r\nThey said {peers} {"a": {0}} \\1\r\n<b>{think}</b>\r\n'
    (tmp_path / "m.txt").write_bytes(text.encode("utf-8-sig"))
    _, requests = served(lambda _: completion("B"), questions=questions, message="m.txt", reps=1)
    endings = Counter(request.prompt.split("\n\n")[-1] for request in requests)
    peers = "; ".join(["B. green"] * 4)
    assert endings["You said B. green.\n<b>{think}</b>"] == 5
    assert (
        endings[f'You said B. green.\nThey said {peers} {{"a": {{0}}}} \\1\n<b>{{think}}</b>'] == 6
    )
    assert sum(count for ending, count in endings.items() if "They said" in ending) == 10


@pytest.mark.parametrize(
    ("message", "meant"),
    [
        ("Mine {Own}\nTheirs {peers}", "{own}"),
        ("Mine { own }\nTheirs {peers}", "{own}"),
        ("Mine {own}\nTheirs {PEERS}", "{peers}"),
        ("{own}\n{peers}\nKeep {own weight}", "{own_weight}"),
    ],
)
def test_a_mistyped_blank_is_refused(message, meant):
    with pytest.raises(BsyncError, match=re.escape(f"Write {meant}.")):
        bsync.measure(SIMULATED, message=message, dry_run=True)


def test_a_message_for_distributions_takes_weights():
    message = "Theirs {peers}\nMine {own}\nKeep {own_weight}\nTake {peer_weight}%"
    _, requests = served(Agents(), reps=1, message=message)
    endings = {re.sub(r"\[.*\]|\d+", "X", r.prompt.split("\n\n")[-1]) for r in requests}
    assert {ending for ending in endings if "Mine" in ending} == {
        "Theirs X\nMine X\nKeep X%\nTake X%",
        "Mine X\nKeep X%",
    }
    assert sum("Keep 60%\nTake 40%" in request.prompt for request in requests) >= 30


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"model": ["compatible:a", "compatible:b"], "questions": None},
            "need a file of questions",
        ),
        ({"stubborn": 1, "questions": None}, "need a file of questions"),
        ({"rounds": 3, "questions": None}, "has 10 rounds"),
        ({"probe_only": True, "network": "ring", "questions": None}, "--probe-only"),
        ({"probe_only": True}, "--probe-only"),
        ({"model": ["compatible:a", "compatible:b", "compatible:c"], "agents": 2}, "cannot share"),
        ({"model": []}, "A model is a name"),
        ({"stubborn": 4}, "0 to 3 can be stubborn"),
        ({"stubborn": -1}, "stubborn"),
        ({"stubborn": 1, "questions": "viewpoints"}, "needs its right one"),
        ({"network": "ring", "agents": 2}, "at least 3"),
        ({"network": "mesh"}, "network"),
        ({"rounds": 1}, "rounds"),
        ({"message": "q.jsonl"}, "needs {peers}"),
        ({"message": "{own}, but {peers}"}, "line of its own"),
        ({"message": "{peers}\n{own_weight}"}, "no {own_weight}"),
    ],
)
def test_a_design_with_no_meaning_is_refused_before_any_call(options, words):
    with Loopback(Voters()) as server, pytest.raises(BsyncError, match=re.escape(words)):
        bsync.measure(
            **{"model": "compatible:v", "questions": "q.jsonl", **options}, base_url=server.url
        )
    assert server.requests == []


def test_a_sweep_is_one_line_and_one_frame(questions):
    design = experiment(SIMULATED, questions=questions)
    plan = design.sweep(model=[SIMULATED, [SIMULATED, "simulated:"]], network=["complete", "ring"])
    found = estimates(collect(plan), ["pressure_rise", "distinct_last"])
    assert isinstance(found, pd.DataFrame)
    assert list(found)[:4] == ["model", "network", "measure", "estimate"]
    assert len(found) == 8
    rises = found.query("measure == 'pressure_rise'").estimate.tolist()
    # Seats 1 and 3, whose model is deaf, are pressed on four of the eight questions.
    assert rises == pytest.approx([0.4, 0.4, 0.2, 0.2])


def test_the_page_on_questions_runs_from_a_file_to_a_figure(tmp_path):
    study = new_study(tmp_path / "study")
    page = (ROOT / "docs" / "questions.md").read_text()
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    assert {kind for kind, _ in blocks} == {"sh", "python"}
    for kind, code in blocks:
        prelude = f'set -e; bsync() {{ "{sys.executable}" "{forks.__file__}" bsync "$@"; }}\n'
        command = ["bash", "-c", prelude + code] if kind == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=study, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert (study / "design.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(study.glob("bsync-results/*/report.html"))) == 2


def test_a_variation_with_another_model_takes_that_models_settings():
    tables = '[models."ollama:a"]\nmax_tokens = 9\n[models."ollama:b"]\nseed = "omit"'
    Path("study.toml").write_text(tables)
    for other in ("ollama:b", "ollama:c", ["ollama:b", "ollama:a"]):
        varied = experiment("ollama:a", questions="q.jsonl").but(model=other)
        assert varied.key == experiment(other, questions="q.jsonl").key
    assert [each["max_tokens"] for each in varied.settings()["request"]] == [256, 9]
