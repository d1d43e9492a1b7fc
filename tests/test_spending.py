"""No call is paid for in vain, or twice, and no result is put down to the wrong server."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from loopback import BLOCKED, Agents, Loopback, Response, Script, completion, error, voters
from raw_logs import calls_under
from studies import ROOT

import bsync
from bsync.experiment.arms import FOUR_ARMS, QUESTION_ARMS
from bsync.notebook import collect, experiment
from bsync.tools.cli import main

MODEL, OTHER = "compatible:a", "compatible:b"
FOLLOWERS, BLANK = Agents(own=0.3, peer=0.4), completion("")
SMALL, SMALL_CALLS = {"reps": 1, "agents": 2}, 80
QUESTIONS = {"questions": "knowledge", "reps": 4}
KINDS = pytest.mark.parametrize(
    "models, answer, options",
    [(MODEL, FOLLOWERS, SMALL), ([MODEL, OTHER, "simulated:"], voters, QUESTIONS)],
    ids=["distributions", "a mixed group"],
)


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BSYNC_API_KEY", raising=False)
    Path("study.toml").touch()

    def write(*each):
        pairs = zip((MODEL, OTHER), each, strict=False)
        Path("study.toml").write_text("".join(f'[models."{m}"]\n{table}\n' for m, table in pairs))

    return write


def measure(server, models=MODEL, **options):
    return bsync.measure(models, base_url=server.url, **options).to_dict()


def logged(folder="bsync-results"):
    return calls_under(folder)


def forget():
    shutil.rmtree("bsync-results")


def with_message(**message):
    return Response(200, {"choices": [{"finish_reason": "stop", "message": message}]})


# What a run will need


def test_open_text_without_torch_is_found_before_the_first_call(tables, monkeypatch):
    shutil.copytree(ROOT / "notebooks", "notebooks")
    monkeypatch.setitem(sys.modules, "torch", None)
    flags = ["build", "05_per_round", "-p", "model", MODEL, "-p", "n_reps", "1"]
    flags += ["-p", "open_text", "true"]
    with Loopback(FOLLOWERS) as server:
        tables(f"base_url = '{server.url}'")
        dry = CliRunner().invoke(main, [*flags, "--dry-run"])
        real = CliRunner().invoke(main, [*flags, "--max-calls", "1000"])
    assert "new calls" in dry.stdout and "cannot run yet" in dry.stdout
    assert all("torch is not installed" in text for text in (dry.stdout, real.stderr))
    assert real.exit_code == 1 and not server.requests


@pytest.mark.parametrize(
    "later, words",
    [("deepseek:x", "DEEPSEEK_API_KEY"), (OTHER, "server's URL"), ("local:x/y", "'local' extra")],
)
def test_what_a_later_model_lacks_stops_the_first_one(tables, monkeypatch, later, words):
    monkeypatch.delenv("DEEPSEEK_API_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "bsync.calls.backends.checkpoint", raising=False)
    with Loopback(voters) as server:
        tables(f"base_url = '{server.url}'")
        plan = {name: experiment(name).run(["nosync"], 1) for name in (MODEL, later)}
        with pytest.raises(bsync.BsyncError, match=words):
            collect(plan, 1000)
        dry = bsync.measure([MODEL, later], dry_run=True, **QUESTIONS)
    assert words in str(dry) and dry.to_dict()["calls"] == 80 and not server.requests


def test_a_dry_run_finds_that_a_cost_limit_lacks_prices_and_otherwise_nothing():
    with Loopback(FOLLOWERS) as server:
        assert measure(server, dry_run=True)["needs"] == []
        assert "price_in" in measure(server, dry_run=True, max_cost=1)["needs"][0]


def test_each_model_of_a_group_gets_only_its_own_key(tables, monkeypatch):
    monkeypatch.setenv("BSYNC_API_KEY", "the-usual-key")
    with Loopback(voters) as one, Loopback(voters) as two:
        tables(f"base_url = '{one.url}'", f"base_url = '{two.url}'\nkey_variable = 'KEY_OF_B'")
        with pytest.raises(bsync.BsyncError, match="KEY_OF_B"):
            bsync.measure([MODEL, OTHER], **QUESTIONS)
        monkeypatch.setenv("KEY_OF_B", "the-key-of-b")
        bsync.measure([MODEL, OTHER], **QUESTIONS)
    keys = [{request.headers["authorization"] for request in s.requests} for s in (one, two)]
    assert keys == [{"Bearer the-usual-key"}, {"Bearer the-key-of-b"}]


# One name, two servers


@KINDS
@pytest.mark.parametrize("more", [0, 1], ids=["finished", "extended"])
def test_another_server_gets_a_warning_in_the_verdict_too(models, answer, options, more, capsys):
    with Loopback(answer) as first, Loopback(answer) as second:
        secret = first.url.replace("//", "//me:a-password@") + "?key=a-query-key"
        bsync.measure(models, base_url=secret, **options)
        assert first.url not in str(measure(first, models, **options))
        result = measure(second, models, **options | {"reps": options["reps"] + more})
    assert bool(second.requests) == bool(more)
    for said in (str(result["verdict"]), str(result["warnings"]), capsys.readouterr().err):
        assert first.url in said and second.url in said and "--out" in said
    servers = {call.get("server") for call in logged()} - {None}
    assert servers == {first.url, *[second.url] * more}
    assert "a-password" not in str(logged()) and "a-query-key" not in str(logged())


def test_a_notebook_and_a_probe_are_warned_of_another_server(tables):
    plan = {"run": experiment(MODEL, agents=2).run(["nosync"], 1)}
    with Loopback(FOLLOWERS) as first, Loopback(FOLLOWERS) as second:
        for server in (first, second):
            probe = measure(server, probe_only=True, **SMALL)
            tables(f"base_url = '{server.url}'")
            warnings = collect(plan, 100)["run"].warnings()
    assert first.url in warnings[0] and first.url in probe["warnings"][0]
    tables("")
    assert collect(plan)["run"].warnings() == []


# A server that goes blank


@KINDS
@pytest.mark.parametrize("blank", [BLANK, completion(" \n")], ids=["nothing", "spaces"])
@pytest.mark.parametrize("after", [0, 30, 50])
def test_an_outage_stops_the_run_soon_and_costs_no_answer(models, answer, options, blank, after):
    def slow_if_real(request):
        return 0 if request.response is blank else 0.005

    def failing(request):
        return answer(request) if request in server.requests[:after] else blank

    with Loopback(failing, latency=slow_if_real) as server:
        for _ in range(4):
            asked = max(after, len(server.requests))
            with pytest.raises(bsync.BsyncError, match="Stopped early.*Check the server"):
                measure(server, models, **options)
            assert len(server.requests) - asked <= (25 if models == MODEL else 50)
        server.answer = answer
        assert measure(server, models, **options)["replies"]["missing"] == 0


def test_after_an_outage_the_result_is_that_of_an_undisturbed_run():
    with Loopback(FOLLOWERS) as server:
        expected = measure(server, **SMALL)
        forget()
        # The last two calls of the run meet the outage.
        server.answer = lambda r: FOLLOWERS(r) if r in server.requests[:158] else BLANK
        with pytest.raises(bsync.BsyncError, match="now blank"):
            measure(server, **SMALL)
        server.answer = FOLLOWERS
        result = measure(server, **SMALL)
    assert all(result[key] == expected[key] for key in ("probe", "by_round", "replies"))


def test_a_passage_that_always_gets_a_blank_reply_is_no_outage():
    passage = experiment(MODEL, "passages").task.stimulus(3).text
    with Loopback(lambda r: BLANK if passage in r.prompt else FOLLOWERS(r)) as server:
        result = measure(server, task="passages", probe_only=True, reps=4, agents=3)
    assert result["replies"] == {"valid": 3 * 18, "missing": 18}
    assert Counter(call["status"] for call in logged() if call["arm"] == "probe")["empty"] == 3 * 18


# Remedies


@pytest.mark.parametrize(
    "response, calls, remedy",
    [
        (with_message(content=None, reasoning_content="A"), 1, "reasoning parser"),
        (completion("{", finish_reason="length"), 30, "max_tokens"),
        (BLOCKED, 30, "provider's filter"),
        (with_message(refusal="No."), 30, "declines"),
    ],
    ids=["thinking", "truncated", "blocked", "refused"],
)
def test_a_run_that_gets_no_answers_names_the_true_cause(response, calls, remedy):
    with Loopback(Script(response)) as server, pytest.raises(bsync.BsyncError) as caught:
        measure(server)
    assert caught.match(remedy) and "json_mode" not in str(caught.value)
    assert len(server.requests) <= calls


@pytest.mark.parametrize("options", [SMALL, QUESTIONS])
def test_json_mode_is_advised_only_where_it_applies(options):
    with Loopback(Script(completion("Pass"))) as server, pytest.raises(bsync.BsyncError) as served:
        measure(server, **options)
    with pytest.raises(bsync.BsyncError, match="unusable") as function:
        bsync.measure(lambda messages: "Pass", **options)
    assert ("json_mode" in str(served.value)) == (options is SMALL)
    assert "json_mode" not in str(function.value)


def test_the_settings_that_remedies_name_get_a_strict_server_measured(tables):
    def strict(request):
        if "seed" in request.body:
            return Response(400, [error(400, 'Unknown name "seed": Cannot find field.').body])
        if request.body["messages"][0]["role"] == "system":
            return error(400, "System role not supported")
        return FOLLOWERS(request)

    with Loopback(strict) as server:
        table = ""
        for setting in ('seed = "omit"', "system_role = false"):
            with pytest.raises(bsync.BsyncError, match=setting):
                measure(server, **SMALL)
            tables(table := f"{table}{setting}\n")
        result = measure(server, **SMALL)
    assert result["replies"] == {"valid": SMALL_CALLS, "missing": 0}
    assert all(words in str(result["notes"]) for words in ("seed was omitted", "No system role"))


@pytest.mark.parametrize("thought", ["analysisIt is B. No.assistantfinal", "[THINK]B[/THINK]"])
def test_thinking_is_no_vote(thought):
    with Loopback(Script(completion(f"{thought}A"))) as server:
        measure(server, questions="knowledge", reps=1)
    assert {call["vote"] for call in logged()} == {"A"}


@KINDS
@pytest.mark.parametrize("samples", [False, True])
def test_a_server_that_ignores_seed_and_temperature_is_warned_of(models, answer, options, samples):
    def greedy(request):
        request.body["seed"] = 0
        return answer(request)

    options = options | ({"reps": 16} if answer is voters else {})
    with Loopback(answer if samples else greedy) as server:
        warnings = measure(server, models, **options)["warnings"]
    assert any(MODEL in warning and "top_k" in warning for warning in warnings) != samples


def test_one_reply_at_temperature_0_is_no_surprise(tables):
    with Loopback(Script(completion("[0.2, 0.2, 0.2, 0.2, 0.2]"))) as server:
        tables(f"base_url = '{server.url}'")
        runs = collect(experiment(MODEL, agents=2).sweep(["nosync"], 1, temperature=[0, 1]), 40)
    assert [len(run.warnings()) for run in runs.values()] == [0, 1]


# measure and build


def in_a_notebook(models, options, max_new_calls=0):
    design = {name: value for name, value in options.items() if name != "reps"}
    arms = QUESTION_ARMS if "questions" in options else FOUR_ARMS
    plan = {"run": experiment(models, **design).run(arms, options["reps"])}
    return collect(plan, max_new_calls)["run"]


@KINDS
def test_notebooks_reuse_what_measure_paid_for(tables, models, answer, options):
    with Loopback(answer) as server:
        frame = bsync.measure(models, base_url=server.url, **options).frame
        paid = len(server.requests)
        assert in_a_notebook(models, options).frame.equals(frame)
        forget()  # The study now holds the calls itself.
        assert in_a_notebook(models, options).frame.equals(frame)
    assert len(server.requests) == paid


@KINDS
def test_measure_reuses_what_notebooks_paid_for(tables, models, answer, options):
    with Loopback(answer) as server:
        tables(*[f"base_url = '{server.url}'"] * 2)
        frame = in_a_notebook(models, options, 1000).frame
        paid, built = len(server.requests), logged("data")
        forecast = measure(server, models, dry_run=True, **options)
        assert not Path("bsync-results").exists()
        assert bsync.measure(models, **options).frame.equals(frame)
    probes = 24 if models == MODEL else 0
    assert forecast["calls"] == len(server.requests) - paid == probes
    assert logged("data") == built


def test_a_build_counts_what_measure_left_in_a_folder_of_ones_choice(tables):
    shutil.copytree(ROOT / "notebooks", "notebooks")
    flags = ["build", "04_perturbation", "-p", "model", MODEL, "-p", "n_reps", "1", "--dry-run"]
    flags += ["-p", "other_models", "", "-p", "task", "stereotypes"]
    with Loopback(FOLLOWERS) as server:
        assert "170 new calls" in CliRunner().invoke(main, flags).stdout
        measure(server, reps=1)
    Path("results").mkdir()
    next(Path("bsync-results").iterdir()).rename("results/mine").joinpath("result.json").touch()
    assert (
        " 60 new calls" in CliRunner().invoke(main, flags).stdout
    )  # Irrelevant, and three agents.
    assert not Path("data").exists()


def test_calls_to_another_server_or_with_another_message_are_not_reused(tables):
    with Loopback(FOLLOWERS) as first, Loopback(Agents(tau=5)) as second:
        tables(f"base_url = '{first.url}'")
        in_a_notebook(MODEL, SMALL, 1000)
        measure(second, **SMALL)
        assert len(second.requests) == SMALL_CALLS
        forget()
        first.answer = Agents(tau=5)
        Path("data").rename("aside")
        with pytest.raises(bsync.BsyncError, match="budget"):
            measure(first, max_calls=8, concurrency=1, **SMALL)
        Path("aside").rename("data")
        measure(first, **SMALL)
    calls = {(c["arm"], c["round"], c["agent"]): c for c in logged()}
    for agent in (0, 1):
        said = calls["nosync", 4, agent]["vector"]
        assert calls["self", 5, agent]["own"] == pytest.approx(said, abs=0.01)


def test_calls_that_name_no_server_are_not_copied_to_another_folder():
    with Loopback(FOLLOWERS) as first, Loopback(Agents(tau=5)) as second:
        measure(first, **SMALL)
        (log,) = Path("bsync-results").rglob("*.jsonl")
        lines = (json.loads(line) for line in log.read_text().splitlines())
        as_released = (line | {"server": None} for line in lines)
        log.write_text("".join(json.dumps(line) + "\n" for line in as_released))
        assert measure(second, dry_run=True, **SMALL)["calls"] == 0
        assert measure(second, dry_run=True, out="new", **SMALL)["calls"] == SMALL_CALLS


@pytest.mark.parametrize("in_a_study", [True, False])
def test_a_mixed_group_reuses_what_one_of_its_models_answered_alone(in_a_study):
    if not in_a_study:
        Path("study.toml").unlink()
    with Loopback(voters) as server:
        measure(server, **QUESTIONS)
        alone = len(server.requests)
        forecast = measure(server, [MODEL, OTHER], dry_run=True, **QUESTIONS)
        result = measure(server, [MODEL, OTHER], **QUESTIONS)
        assert len(server.requests) - alone == forecast["calls"] < alone
        assert len(set(server.seeds)) == len(server.requests)
        forget()
        assert measure(server, [MODEL, OTHER], **QUESTIONS) == result
