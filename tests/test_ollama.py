import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from ollama_server import MODEL, NAME, REPOSITORY, TASK, ollama_server
from test_forms import Forecast, rows, square
from test_local_chats import Plain, choose

from bsync import BsyncError
from bsync.calls.backends import open_model
from bsync.experiment.settings import ModelSettings
from bsync.experiment.tasks import Question
from bsync.notebook import ask, collect, conversations
from bsync.tools.cli import main

pytestmark = pytest.mark.ollama

# So small a model cannot make numbers sum to 1, so this schema lets it choose among nine answers.
CHOICES = ", ".join(f"{{ rain = 0.{tenths}, sun = 0.{10 - tenths} }}" for tenths in range(1, 10))
MULTIPLE_CHOICE = f"""
extra.response_format.type = "json_schema"
extra.response_format.json_schema = {{ name = "choice", schema = {{ enum = [{CHOICES}] }} }}
"""

QUESTIONS = """question,A,B,answer
What colour is a clear sky?,Green,Blue,B
What falls from clouds?,Sand,Rain,B
"""
ONE_LETTER = """
extra.response_format.type = "json_schema"
extra.response_format.json_schema = { name = "letter", schema = { enum = ["A", "B"] } }
"""


@pytest.fixture(scope="module")
def url():
    with ollama_server(parallel=4, num_thread=1) as url:
        yield url


@pytest.fixture
def measure(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("task.toml").write_text(TASK)

    def run(*options, model=MODEL, table=""):
        Path("study.toml").write_text(f'[models."{model}"]\nconcurrency = 4\n{table}')
        small = ["--task", "task.toml", "--reps", "1", "--agents", "2", "--out", "out"]
        return CliRunner().invoke(main, ["measure", model, "--base-url", url, *small, *options])

    return run


def logged(folder="out"):
    """Each call, with its tags and what its header says of it."""
    calls = []
    for log in Path(folder).glob("*.jsonl"):
        header, *lines = map(json.loads, log.read_bytes().splitlines())
        calls += [header | line | line.get("tags", {}) for line in lines]
    return calls


def test_four_arms_and_the_probe_are_measured_and_resumed(measure):
    assert "budget is spent" in measure("--max-calls", "5", table=MULTIPLE_CHOICE).stderr
    done = measure("--json", table=MULTIPLE_CHOICE)
    assert done.exit_code == 0, done.output
    result, calls = json.loads(done.stdout), logged()
    assert result["replies"] == {"valid": 80, "missing": 0} and len(calls) == 80
    assert result["probe"]["peer_weight"]["estimate"] is not None
    assert len({tuple(call["vector"]) for call in calls}) > 1
    assert all(NAME in call["served"] and call["tokens_out"] for call in calls)
    assert Path("out/report.html").is_file()


def test_a_file_of_questions_is_measured(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sky.csv").write_text(QUESTIONS)
    # So small a model runs on after its letter, so this schema leaves it nothing else to write.
    Path("study.toml").write_text(f'[models."{MODEL}"]\nconcurrency = 4\n{ONE_LETTER}')
    flags = ["--base-url", url, "--questions", "sky.csv", "--agents", "3", "--out", "out", "--json"]
    done = CliRunner().invoke(main, ["measure", MODEL, *flags])
    assert done.exit_code == 0, done.output
    result, calls = json.loads(done.stdout), logged()
    assert result["replies"] == {"valid": 2 * 12, "missing": 0}
    assert {call["vote"] for call in calls} <= {"A", "B"}
    assert {call["server"] for call in calls} == {url}
    first = [call["vote"] for call in calls if call["arm"] == "nosync"]
    assert len(first) == 6 and result["pressure"].keys() == {"0", "1", "2"}
    accuracy = result["answers"]["peers"]["accuracy_first"]["estimate"]
    assert accuracy == pytest.approx(first.count("B") / 6)
    assert Path("out/report.html").is_file()


def test_logprobs_are_the_models_own_and_give_expected_values(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sky.csv").write_text(QUESTIONS)
    Path("study.toml").write_text(f'[models."{MODEL}"]\nconcurrency = 4\n{ONE_LETTER}')
    flags = ["--base-url", url, "--questions", "sky.csv", "--agents", "3", "--out", "out", "--json"]
    done = CliRunner().invoke(main, ["measure", MODEL, *flags, "--logprobs"])
    assert done.exit_code == 0, done.output
    first = [call["vector"][1] for call in logged() if call["arm"] == "nosync"]
    assert len(first) == 6 and all(0 < call["mass"] < 1 for call in logged())
    expected = json.loads(done.stdout)["expected"]["answers"]["peers"]["accuracy_first"]
    assert expected["estimate"] == pytest.approx(sum(first) / 6, abs=1e-5)


def test_logprobs_agree_with_transformers_at_the_temperature_and_past_the_cap(url):
    prompt = "What colour is a clear sky?\nA. Green\nB. Blue\n\nAnswer with one letter."
    turns = (("system", "Be brief."), ("user", prompt))
    request = replace(
        choose(turns), question=Question("", ("Green", "Blue")), temperature=0.7, max_tokens=1
    )
    with closing(open_model(MODEL, ModelSettings(base_url=url, logprobs=True))) as model:
        replies = [model.submit(replace(request, seed=seed)).result() for seed in range(12)]
    plain = Plain(REPOSITORY)
    chances = plain.chances(plain.tokens(request))[
        plain.tokenizer.convert_tokens_to_ids(["A", "B"])
    ]
    votes = [reply for reply in replies if reply.text in ("A", "B")]
    assert votes and not any(reply.problem for reply in votes)
    for reply in votes:  # Ollama keeps the weights in 16 bits.
        assert reply.mass == pytest.approx(chances.sum(), abs=0.02)
        tempered = chances ** (1 / 0.7)
        assert reply.probabilities == pytest.approx(tempered / tempered.sum(), abs=0.02)


def test_json_mode_gives_an_object_with_the_categories(measure):
    measure("--max-calls", "4", table='json_mode = "json_schema"\nmax_tokens = 64')
    whole = [call["reply"] for call in logged() if call["status"] != "truncated"]
    assert whole and all(list(json.loads(reply)) == ["rain", "sun"] for reply in whole)


def test_the_token_cap_binds_and_unusable_replies_stop_the_run(measure):
    done = measure(table="max_tokens = 4")
    assert done.exit_code == 1 and "were unusable (100.0%)" in done.stderr
    assert "Raise max_tokens" in done.stderr
    assert max(call["tokens_out"] for call in logged()) == 4


def test_an_unknown_model_is_explained(measure):
    done = measure(model="ollama:absent")
    assert done.exit_code == 1 and "ollama pull" in done.stderr


def test_its_own_api_holds_a_reply_to_a_schema(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(f'[models."{MODEL}"]\nbase_url = "{url}"')
    values = rows(MODEL, chat("Will it rain?"), chat("Will it snow?"), schema=Forecast).value
    assert all(Forecast.model_validate(value, strict=True) for value in values)
    assert [call["status"] for call in logged("data/runs")] == ["valid", "valid"]


@pytest.mark.parametrize("kind", ["ollama", "compatible"])
def test_a_model_without_sight_gives_no_answer_about_a_picture(kind, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = f"{kind}:{NAME}"
    Path("study.toml").write_text(f'[models."{model}"]\nbase_url = "{url}"\nmax_tokens = 8')
    with pytest.raises(BsyncError, match="Use a vision model"):
        rows(model, chat(["What is this?", square("red")]))
    assert all(call["key"].startswith("check-") for call in logged("data/runs"))


CONTEXT = 256


@pytest.fixture(scope="module")
def small_url():
    with ollama_server(parallel=1, context=CONTEXT, num_thread=1) as url:
        yield url


def chat(*texts):
    roles = ("user", "assistant")
    return [{"role": roles[place % 2], "content": text} for place, text in enumerate(texts)]


# `ollama:` goes through Ollama's own API, and `compatible:` through the one that drops turns.
@pytest.mark.parametrize("kind", ["ollama", "compatible"])
def test_a_chat_that_passes_the_context_stops_the_run(kind, small_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = f"{kind}:{NAME}"
    Path("study.toml").write_text(f'[models."{model}"]\nbase_url = "{small_url}"\nconcurrency = 1')

    def once(messages):
        return {"text": (yield ask(model, messages, max_tokens=3)).text}

    def run(*chats):
        return collect({"once": conversations(once, chats)}, 10)["once"]

    # One token to 15 characters, and asked twice, so that the second is read from the cache.
    sparse = chat("Say this:" + " responsibility" * 40, "No.", "Please do.")
    assert len(run(sparse, sparse, chat("Hello."))) == 3
    (log,) = Path("data/runs").glob("*.jsonl")
    before = log.read_bytes()
    for too_long in (chat(" cat" * CONTEXT, "Yes.", "Which animal?"), chat(" cat" * CONTEXT)):
        with pytest.raises(BsyncError, match="OLLAMA_CONTEXT_LENGTH"):
            run(too_long)
    assert log.read_bytes() == before


def test_a_reply_that_reaches_the_end_of_the_context_stops_the_run(small_url):
    counting = "Go on counting:" + " a" * (CONTEXT - 50)
    schema = {"name": "long", "schema": {"enum": ["one two three four five six " * 20]}}
    extra = {"response_format": {"type": "json_schema", "json_schema": schema}}
    request = replace(choose((("user", counting),)), reply_format="text", max_tokens=200)
    with closing(open_model(MODEL, ModelSettings(base_url=small_url, extra=extra))) as model:
        assert "The reply was not kept" in str(model.submit(request).exception())


def test_its_own_api_gives_the_probabilities_that_its_compatible_one_does(small_url):
    turns = (("user", "What colour is a clear sky?\nA. Green\nB. Blue\n\nAnswer with one letter."),)
    request = replace(choose(turns), question=Question("", ("Green", "Blue")), temperature=0.7)
    schema = {"name": "letter", "schema": {"enum": ["A", "B"]}}
    extra = {"response_format": {"type": "json_schema", "json_schema": schema}}
    settings = ModelSettings(base_url=small_url, logprobs=True, extra=extra, max_tokens=8)
    replies = []
    for kind in ("ollama", "compatible"):
        with closing(open_model(f"{kind}:{NAME}", settings)) as model:
            model.submit(request).result()  # Its tokens include those of any test of the server.
            replies.append(model.submit(request).result())
    own, compatible = replies
    assert own.probabilities and min(own.probabilities) > 0
    assert own.probabilities == pytest.approx(compatible.probabilities, abs=0.02)
    assert (own.served, own.tokens_in) == (compatible.served, compatible.tokens_in)
