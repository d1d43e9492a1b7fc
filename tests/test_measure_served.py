"""`bsync measure` from end to end, against a server on loopback."""

import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from loopback import BLOCKED, Agents, Loopback, Script, completion, error
from nbclient import NotebookClient
from raw_logs import read_log

import bsync
from bsync.calls.backends import pacing
from bsync.tools.cli import main

MODEL = "compatible:agents"
KEY = "sk-loopback-0123456789"
FOLLOWERS = Agents(own=0.3, peer=0.4)
CALLS_PER_AGENT = 40
SMALL = {"reps": 1, "agents": 3}
SMALL_FLAGS = ["--reps", "1", "--agents", "3"]
SMALL_CALLS = 3 * CALLS_PER_AGENT
CONCURRENCY = 8
PATIENCE = 120


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BSYNC_API_KEY", KEY)
    monkeypatch.setattr(pacing, "FIRST_WAIT", 0.005)
    Path("study.toml").touch()
    return lambda table: Path("study.toml").write_text(f'[models."{MODEL}"]\n{table}')


def measure(server, **options):
    """Without `out` there is a log and no report, which saves starting a kernel."""
    return bsync.measure(MODEL, base_url=server.url, **options).to_dict()


def command(server, *options):
    return CliRunner().invoke(main, ["measure", MODEL, "--base-url", server.url, *options])


def log_file():
    (log,) = Path("bsync-results").rglob("*.jsonl")
    return log


def logged():
    return read_log(log_file())[1]


def undisturbed(**options):
    """The result against a faultless server. Its log is removed, so the next run starts anew."""
    with Loopback(FOLLOWERS) as server:
        result = measure(server, **options)
    log_file().unlink()
    return result


def test_known_weights_are_recovered_and_a_finished_run_makes_no_call():
    with Loopback(Agents(own=0.2, peer=0.6)) as server:
        result = measure(server, reps=5)
        assert measure(server, reps=5) == result
    assert len(server.seeds) == len(set(server.seeds)) == 1000
    assert result["replies"] == {"valid": 1000, "missing": 0}
    for name, truth in {"self_weight": 0.2, "peer_weight": 0.6, "carry_over": 0.12}.items():
        assert result["probe"][name]["estimate"] == pytest.approx(truth, abs=0.05)
    assert result["comparisons"]["peers/self"]["diversity"]["verdict"] == "lower"
    assert result["verdict"][0].startswith("The model follows its peers:")


@pytest.mark.parametrize("agents", [Agents(), Agents(own=1, tau=None)], ids=["deaf", "parrots"])
def test_agents_that_ignore_their_peers_are_not_said_to_follow_them(agents):
    with Loopback(agents) as server:
        result = measure(server, reps=5, agents=3)
    assert "follows its peers" not in result["verdict"][0]
    assert result["comparisons"]["peers/self"]["diversity"]["verdict"] != "lower"
    assert result["probe"]["peer_weight"]["estimate"] == pytest.approx(0, abs=0.06)
    if agents.own:
        # Our blending alone makes them alike, and every reply to a message is a copy.
        assert result["comparisons"]["sync/self"]["diversity"]["verdict"] == "lower"
        assert result["arms"]["sync"]["copied"] == result["arms"]["sync"]["valid"]


def test_a_fifth_of_requests_failing_changes_no_result():
    expected = undisturbed(reps=2, agents=3)
    with Loopback(FOLLOWERS, failure_rate=0.2) as server:
        assert measure(server, reps=2, agents=3) == expected
    failures = len(server.requests) - 2 * SMALL_CALLS
    # On a busy machine a connection can break before the server sees its request.
    assert 30 < failures <= sum(call.get("retries", 0) for call in logged()) < 1.2 * failures


def test_blocked_calls_are_counted_and_lose_no_repetition():
    with Loopback(FOLLOWERS, block_rate=0.02) as server:
        result = measure(server, reps=5)
    blocked = sum(request.response is BLOCKED for request in server.requests)
    assert len(server.seeds) == len(set(server.seeds))
    assert result["replies"]["missing"] == blocked > 10
    assert sum(arm["blocked"] for arm in result["arms"].values()) == blocked
    assert result["comparisons"]["peers/self"]["diversity"]["n"] == 5


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
def test_a_stopped_run_resumes_and_repeats_only_the_calls_in_flight(stop):
    expected = undisturbed(**SMALL)
    release = threading.Event()

    def stalling(request):
        if request in server.requests[:40]:
            return FOLLOWERS(request)
        return replace(FOLLOWERS(request), hold=release)

    with Loopback(stalling) as server:
        arguments = ["measure", MODEL, "--base-url", server.url, *SMALL_FLAGS]
        # A test run in the background hands down an ignored SIGINT.
        code = (
            "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
            "from bsync.tools.cli import main; main()"
        )
        process = subprocess.Popen([sys.executable, "-c", code, *arguments], stderr=subprocess.PIPE)
        try:
            server.wait_for(40 + CONCURRENCY)
            process.send_signal(stop)
            if stop == signal.SIGKILL:
                process.wait(PATIENCE)
            in_flight = set(server.seeds[40 : 40 + CONCURRENCY])
            release.set()
            said = process.communicate(timeout=PATIENCE)[1].decode()
        finally:
            process.kill()
        assert measure(server, **SMALL) == expected
    repeated = {seed for seed, count in Counter(server.seeds).items() if count > 1}
    if stop == signal.SIGKILL:
        assert repeated == in_flight
    else:
        assert repeated <= in_flight
        assert process.returncode == 130 and "resume" in said and "Traceback" not in said


def test_max_calls_is_a_hard_stop_and_the_run_resumes():
    expected = undisturbed(**SMALL)
    with Loopback(FOLLOWERS) as server:
        done = command(server, *SMALL_FLAGS, "--max-calls", "25")
        assert done.exit_code == 1 and "--max-calls 25" in done.stderr
        assert len(server.requests) == len(logged()) == 25
        assert measure(server, **SMALL) == expected
    assert len(server.requests) == SMALL_CALLS


def test_max_cost_is_a_hard_stop_and_needs_prices(study):
    with Loopback(FOLLOWERS) as server:
        assert "price_in" in command(server, "--max-cost", "0.1").stderr
        assert not server.requests
        study("price_in = 10\nprice_out = 30")
        done = command(server, "--max-cost", "0.1")
    usages = [request.response.body["usage"] for request in server.requests]
    billed = sum(10 * u["prompt_tokens"] + 30 * u["completion_tokens"] for u in usages) / 1e6
    assert done.exit_code == 1 and "--max-cost 0.1" in done.stderr
    assert 0.07 < billed <= 0.1


@pytest.mark.parametrize("least, most", [(1000, 1000), (600, 1400)])
def test_max_cost_holds_where_thinking_escapes_the_count_and_the_cap(study, least, most):
    def thinker(request):
        response = FOLLOWERS(request)
        response.body["usage"]["total_tokens"] += least + request.seed % (most - least + 1)
        return response

    study("price_in = 3\nprice_out = 15")
    with Loopback(thinker, latency=0.01) as server:
        assert "--max-cost 0.1" in command(server, "--max-cost", "0.1").stderr
    usages = [request.response.body["usage"] for request in server.requests]
    billed = sum(15 * u["total_tokens"] - 12 * u["prompt_tokens"] for u in usages) / 1e6
    assert 0.05 < billed <= 0.1


def test_running_out_of_credit_loses_no_paid_call():
    def broke(request):
        return FOLLOWERS(request) if len(server.requests) <= 30 else error(402, "No credit.")

    with Loopback(broke, latency=0.01) as server:
        with pytest.raises(bsync.BsyncError, match="billing"):
            measure(server, **SMALL)
        server.answer = FOLLOWERS
        assert measure(server, **SMALL)["replies"] == {"valid": SMALL_CALLS, "missing": 0}
    assert sum(request.response.status == 200 for request in server.requests) == SMALL_CALLS


def test_a_dry_run_counts_and_touches_nothing(study):
    study("price_in = 10\nprice_out = 30")
    with Loopback(FOLLOWERS) as server:
        whole = json.loads(command(server, "--dry-run", "--json").stdout)
        assert "300 new calls" in command(server, "--dry-run", "--probe-only").stdout
    assert whole["calls"] == 2000
    assert whole["cost"] == pytest.approx(
        (10 * whole["tokens_in"] + 30 * whole["tokens_out"]) / 1e6
    )
    assert not server.requests and not Path("bsync-results").exists()


@pytest.mark.parametrize(
    "response, remedy",
    [
        (error(401, f"Incorrect key {KEY}."), "BSYNC_API_KEY"),
        (error(404, "No such model.", "model_not_found"), "model's name"),
        (error(400, "temperature is unsupported."), '"omit"'),
        (completion("", finish_reason="length"), "thinking"),
    ],
    ids=["key", "model", "setting", "thinking"],
)
def test_the_first_call_goes_alone(response, remedy):
    with Loopback(Script(response), latency=0.1) as server:
        done = command(server)
    assert (done.exit_code, len(server.requests)) == (1, 1)
    assert remedy in done.stderr and KEY not in done.output


def test_settings_in_study_toml_are_sent_and_logged(study):
    study('temperature = "omit"\nmax_tokens = 99\nextra = { top_k = 5 }')
    with Loopback(FOLLOWERS) as server:
        result = measure(server, probe_only=True, **SMALL)
    body, header = server.requests[-1].body, json.loads(log_file().read_bytes().splitlines()[0])
    assert (body["max_tokens"], body["top_k"], body.get("temperature")) == (99, 5, None)
    assert header["settings"]["temperature"] == "omit"
    assert header["provider_fields"] == {"top_k": 5}
    assert any("temperature was omitted" in note for note in result["notes"])


def test_a_server_that_drops_images_is_caught_before_the_run():
    with Loopback(Agents(sees=False)) as server:
        done = command(server, "--task", "scenes")
    assert done.exit_code == 1 and "drop images" in done.stderr
    assert len(server.requests) == 2


def test_a_server_that_keeps_images_gets_one_with_every_call():
    with Loopback(FOLLOWERS) as server:
        result = measure(server, task="scenes", probe_only=True, **SMALL)
    assert result["replies"] == {"valid": 18, "missing": 0}
    assert sum(request.has_image for request in server.requests) == 1 + 18


def test_mostly_invalid_replies_stop_the_run_and_one_is_shown():
    with Loopback(Script(completion("I would rather not say."))) as server:
        done = command(server)
    assert done.exit_code == 1 and "I would rather not say." in done.stderr
    assert len(logged()) == len(server.requests) < 3 * (20 + CONCURRENCY)


def test_an_invalid_reply_is_asked_again_with_a_new_seed_and_an_empty_one_with_the_same():
    script = Script(completion("No."), completion(""), None)
    with Loopback(lambda request: script(request) or FOLLOWERS(request)) as server:
        result = measure(server, probe_only=True, concurrency=1, **SMALL)
    invalid, empty, valid = server.seeds[:3]
    assert invalid != empty == valid
    assert result["arms"]["probe"]["asked_again"] == 2 and result["replies"]["missing"] == 0


def test_a_rate_limit_slows_the_client_down():
    with Loopback(FOLLOWERS, latency=0.02, most_at_once=4) as server:
        result = measure(server, reps=2, agents=3, concurrency=32)
    refused = sum(request.response.status == 429 for request in server.requests)
    assert result["replies"] == {"valid": 2 * SMALL_CALLS, "missing": 0}
    # Without slowing down, 28 of every 32 requests would be refused.
    assert 0 < refused < SMALL_CALLS


def test_one_slow_reply_does_not_stall_the_rest():
    others_went_on = []

    def one_is_slow(request):
        if request in server.requests[1:2]:
            server.wait_for(SMALL_CALLS)
            others_went_on.append(True)
        return FOLLOWERS(request)

    with Loopback(one_is_slow) as server:
        measure(server, reps=2, agents=3)
    assert others_went_on and len(server.requests) == 2 * SMALL_CALLS


def test_an_echoed_key_reaches_no_file_and_no_output():
    def echo(request):
        if request.seed % 10 == 0:
            return error(400, f"Blocked: {request.headers['authorization']}", "content_filter")
        answer = FOLLOWERS(request).body["choices"][0]["message"]["content"]
        response = completion(f"{answer}\n{request.headers['authorization']} \ud83d <script>x")
        return replace(response, body=response.body | {"model": KEY})

    with Loopback(echo) as server:
        done = command(server, "--reps", "1", "--out", "out")
    assert done.exit_code == 0, done.output
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    files = {path.name: path.read_text("utf-8") for path in Path("out").iterdir()}
    assert {"report.html", "replies.csv", "result.json"} < files.keys()
    assert "[hidden]" in files["report.html"] and "<script>x" not in files["report.html"]
    assert not any(KEY in text for text in (done.output, *files.values()))


def test_it_works_inside_a_jupyter_kernel():
    with Loopback(FOLLOWERS) as server:
        code = (
            "import asyncio, bsync\n"
            "asyncio.get_running_loop()\n"
            f"bsync.measure({MODEL!r}, base_url={server.url!r}, reps=5, agents=2, probe_only=True)"
        )
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        NotebookClient(notebook, kernel_name="python3", timeout=PATIENCE).execute()
    (shown,) = (out for out in notebook.cells[0].outputs if out.output_type == "execute_result")
    assert "follows its peers in the probe" in shown.data["text/html"]
    assert len(server.requests) == 60 and KEY not in nbformat.writes(notebook)
