"""Servers that misbehave as real ones are known to, met by the arms and by conversations."""

import base64
import json
import math
import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from loopback import Loopback, Response, Script, completion, error, voters, with_logprobs
from test_served import GOOD, PROMPT, REQUEST, opened, serving, with_a_picture
from test_served import ask as submitted
from test_served_votes import TEXT, VOTE, answered

import bsync
from bsync import BsyncError
from bsync.calls.backends import pacing
from bsync.calls.backends.model import NO_ROOM, TOO_LONG, Reply
from bsync.calls.budget import Budget
from bsync.calls.checks.draws import DrawWatch
from bsync.experiment.settings import ModelSettings
from bsync.notebook import ask, collect, conversations

REPLIES = (Path(__file__).parent / "cases" / "votes.jsonl").read_text("utf-8").splitlines()
OPTIONS = ["No", "Yes"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pacing, "LONGEST_BACKOFF", 0.002)
    for variable in ("BSYNC_API_KEY", "DASHSCOPE_API_KEY", "OPENROUTER_API_KEY"):
        monkeypatch.setenv(variable, "sk-0123456789")


def point_at(server, kind="compatible", table=""):
    model = f"{kind}:m"
    Path("study.toml").write_text(f'[models."{model}"]\nbase_url = "{server.url}"\n{table}')
    return model


def turn(role, content):
    return {"role": role, "content": content}


def answers(model, chats, **options):
    def once(chat):
        return {"answer": (yield ask(model, chat, **options))}

    return list(collect({"once": conversations(once, chats)}, 1000)["once"].answer)


def logged():
    calls = []
    for path in Path().glob("[do]*/**/*.jsonl"):
        calls += map(json.loads, path.read_bytes().splitlines()[1:])
    return calls


def in_arms(model, temperature=1):
    rows = "".join(f"Is {number} odd?,No,Yes,B\n" for number in range(1, 12, 2))
    Path("odd.csv").write_text(f"question,A,B,answer\n{rows}")
    personas = f'personas = [{{ name = "a", prompt = "Be brief.", temperature = {temperature} }}]'
    Path("task.toml").write_text(f'questions = "odd.csv"\n{personas}')
    bsync.measure(model, task="task.toml", agents=3, out="out")
    return logged()


def in_conversations(model, temperature=1):
    chats = [[turn("user", f"Is {number} odd?\nA. No\nB. Yes")] for number in range(1, 72, 2)]
    answers(model, chats, options=OPTIONS, temperature=temperature)
    return logged()


@pytest.fixture(params=[in_arms, in_conversations])
def run(request):
    """Asks a model for votes on whether numbers are odd, and returns the logged calls."""
    return request.param


def listing(written, top, **options):
    """`top` is a list of pairs, so that two tokens can print alike."""
    response = completion(written, **options)
    entries = [{"token": token, "logprob": math.log(chance)} for token, chance in top]
    own = next(entry for entry in entries if entry["token"] == written)
    response.body["choices"][0]["logprobs"] = {"content": [own | {"top_logprobs": entries}]}
    return response


@pytest.mark.parametrize("case", list(map(json.loads, REPLIES)), ids=lambda case: case["kind"])
def test_every_listed_reply_is_read_right_through_ask(case):
    ending = {"finish_reason": case.get("finish", "stop")}
    response = completion(case["reply"], **ending)
    if "top" in case:
        response = listing(case["reply"], case["top"], **ending)
    with Loopback(Script(response)) as server:
        model = point_at(server, table="logprobs = true" if "top" in case else "")
        (answer,) = answers(model, [[turn("user", "Which?")]], options=case["options"])
    assert answer.vote == case["expect"] or (case.get("may_be_missing") and answer.vote is None)
    assert answer.valid == (answer.vote is not None)
    if "text" in case:
        assert answer.text == case["text"]
    if "probabilities" in case:
        assert list(answer.probabilities.values()) == pytest.approx(case["probabilities"])


# How a reply ends.


@pytest.mark.parametrize(
    ("finish", "problem"),
    [
        *((finish, None) for finish in ("stop", "STOP", "eos", "eos_token", "end_turn")),
        *((finish, "truncated") for finish in ("model_length", "max_tokens", "tool_calls", "odd")),
        ("sensitive", "blocked"),
    ],
)
def test_only_a_known_ending_is_complete(finish, problem):
    with serving(completion("It is so.", finish_reason=finish)) as (_, model):
        assert submitted(model, TEXT).problem == problem


@pytest.mark.parametrize(("tokens", "problem"), [(255, None), (256, "truncated"), (0, "truncated")])
def test_with_no_reason_given_the_count_tells_whether_a_reply_was_cut_off(tokens, problem):
    with serving(completion("It is so.", tokens, tokens, finish_reason=None)) as (_, model):
        assert submitted(model, TEXT).problem == problem


@pytest.mark.parametrize(
    ("text", "vote"),
    [
        ("A) Venus: it is hot, but", None),
        ("A) Venus\nB) Mercury\nC", None),
        ("A. Venus. B. Merc", None),
        ("**A.** Venus is the second planet, so", None),
        ("B. This one is", None),
        ("B. Mercury is not", None),
        ("A\n\nIt is the", "A"),
        ("A. Venus\n\nIt is the", "A"),
        ("**B. Mercury**. It is the", "B"),
        ("B, because it is", "B"),
        ("Answer: A\nIt is the", "A"),
    ],
)
def test_a_cut_off_vote_counts_only_if_its_letter_is_a_choice(text, vote):
    assert answered(completion(text, finish_reason="length"), logprobs=False).get("vote") == vote


def failing_on_the_third(response):
    def answer(request):
        return response if "Is 5 odd" in request.prompt else voters(request)

    return answer


TOO_LONG_ERROR = error(400, "Please shorten the messages.", "context_length_exceeded")
NO_ROOM_ERROR = error(400, "Could not finish the message because max_tokens was reached.")


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (TOO_LONG_ERROR, TOO_LONG),
        (NO_ROOM_ERROR, NO_ROOM),
        (
            completion("The first, (A), is", finish_reason="model_length"),
            "the reply ended on 'model_length'",
        ),
    ],
)
def test_one_items_failure_is_missing_and_the_others_go_on(run, response, reason):
    with Loopback(failing_on_the_third(response)) as server:
        calls = run(model := point_at(server))
        assert run(model) == calls
    failed = [request for request in server.requests if "Is 5 odd" in request.prompt]
    missing = [call["reason"] for call in calls if call["status"] != "valid"]
    assert failed and missing == [reason] * len(failed)
    assert len(calls) == len(server.requests) > 30


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 4096 tokens. Reduce max_tokens or the messages.",
        "The input (9000 tokens) is longer than the model's context length (4096 tokens).",
        "request (351 tokens) exceeds the available context size (256 tokens)",
        "Range of input length should be [1, 30720]",
        "prompt is too long: 210000 tokens > 200000 maximum",
    ],
)
def test_each_servers_words_for_a_chat_that_is_too_long(message):
    with serving(error(400, message)) as (_, model):
        assert submitted(model).reason == TOO_LONG


def test_a_cap_that_no_request_may_have_still_stops_the_run():
    refusal = error(400, "max_tokens is too large: 8000. This model supports at most 4096.")
    with serving(refusal) as (_, model), pytest.raises(BsyncError, match="Change max_tokens"):
        submitted(model)


def test_credit_that_is_held_for_open_calls_is_waited_for(run):
    held = error(402, "Not enough credit.", 402, headers={"retry-after-ms": "5"})
    held.body["error"]["metadata"] = {"reason": "in_flight_budget_exhausted"}
    with Loopback(Script(held, held, completion("B"))) as server:
        calls = run(point_at(server, "openrouter"))
    assert {call["status"] for call in calls} == {"valid"}
    assert len(server.requests) == len(calls) + 2


def test_a_try_that_broke_off_may_have_been_billed():
    with serving(Response(None), error(503, "Busy."), GOOD) as (_, model):
        reply = submitted(model)
    assert (reply.retries, reply.lost_tries) == (2, 1)


# The order of turns.


def alternating(request):
    roles = [message["role"] for message in request.body["messages"]]
    if roles == [("user", "assistant")[place % 2] for place in range(len(roles))]:
        return voters(request)
    return error(400, "Conversation roles must alternate user/assistant/user/assistant/...")


@pytest.mark.parametrize(
    ("roles", "remedy"),
    [
        ("system user user", r"Turns 2 \('Text 2'\) and 3 \('Text 3'\) are both the user's"),
        ("user assistant assistant user", "Turns 2 .* and 3 .* are both the assistant's"),
        ("assistant user", "Turn 1 .* is the assistant's"),
    ],
)
def test_turns_that_do_not_alternate_are_named(roles, remedy):
    chat = [turn(role, f"Text {number}") for number, role in enumerate(roles.split(), 1)]
    with Loopback(alternating) as server, pytest.raises(BsyncError, match=remedy) as caught:
        answers(point_at(server), [chat])
    assert "system_role" not in str(caught.value)


def test_where_the_system_turn_is_to_blame_its_remedy_helps():
    with Loopback(alternating) as server:
        with pytest.raises(BsyncError, match="system_role = false"):
            in_arms(point_at(server))
        calls = in_arms(point_at(server, table="system_role = false"))
    assert {call["status"] for call in calls} == {"valid"}


# Probabilities, and the temperature.


def at(temperature, chances):
    weights = {token: chance ** (1 / temperature) for token, chance in chances.items()}
    return {token: weight / sum(weights.values()) for token, weight in weights.items()}


def sampler(chances, lists_tempered=False, draws_at=None):
    def answer(request):
        temperature = request.body["temperature"]
        drawn = at(draws_at or temperature, chances)
        (vote,) = random.Random(request.seed).choices(list(drawn), list(drawn.values()))
        return with_logprobs((vote, at(temperature, chances) if lists_tempered else chances))

    return answer


@pytest.mark.parametrize("lists_tempered", [True, False], ids=["sglang", "vllm"])
@pytest.mark.parametrize(("temperature", "chance"), [(0.5, 16 / 17), (2, 2 / 3)])
def test_the_temperature_is_applied_once(run, lists_tempered, temperature, chance):
    with Loopback(sampler({"A": 0.2, "B": 0.8}, lists_tempered)) as server:
        calls = run(point_at(server, table="logprobs = true"), temperature)
    assert [call["vector"][1] for call in calls] == pytest.approx([chance] * len(calls), abs=1e-5)
    assert len(server.requests) == len(calls) + 1
    assert sum(call["tokens_in"] for call in calls) == 120 * len(server.requests)


def test_every_spelling_of_a_letter_counts(run):
    top = [("B", 0.9), ("ĠA", 0.02), ("▁A", 0.02), ("A", 0.005), ("A", 0.005), ("B", 0.05)]
    with Loopback(Script(listing("B", top))) as server:
        calls = run(point_at(server, table="logprobs = true"))
    assert {tuple(call["vector"]) for call in calls} == {(0.05, 0.95)}


def test_the_written_token_may_be_in_the_tokenizers_spelling_too():
    tokens = ("ĠA", {"ĠA": 0.1, "ĠB": 0.9}), "Ġhard", "Ġone", ".", "Ċ", "Answer", ":"
    reply = with_logprobs(*tokens, ("ĠA", {"ĠA": 0.6, "ĠC": 0.2}), text="A hard one.\nAnswer: A")
    assert answered(reply)["vector"] == (0.75, 0, 0.25)


@pytest.mark.parametrize(("asked", "draws_at"), [(1, 0.01), (0.1, 1)], ids=["greedy", "too hot"])
def test_a_server_that_ignores_the_temperature_stops_the_run(run, asked, draws_at):
    with Loopback(sampler({"A": 0.4, "B": 0.6}, draws_at=draws_at)) as server:
        model = point_at(server, table="logprobs = true\nconcurrency = 1")
        with pytest.raises(BsyncError, match="disagree with their probabilities"):
            run(model, asked)
        paid = len(server.requests)
        with pytest.raises(BsyncError, match="disagree with their probabilities"):
            run(model, asked)
        assert len(server.requests) == paid
    assert len(logged()) < 25


@pytest.mark.parametrize("trimmed", [0, 0.05])
def test_honest_draws_are_not_doubted_however_long_the_run(trimmed):
    rng = np.random.default_rng(0)
    for _ in range(20):
        watch = DrawWatch("m")
        for chances in rng.dirichlet([0.3] * 4, 2000).tolist():
            weights = [chance if chance > trimmed else 0 for chance in chances]
            watch.see(chances, random.Random(str(chances)).choices(range(4), weights)[0])
            assert not watch.is_against_them


# Sampling defaults.

NEUTRAL = {"top_p": 1, "presence_penalty": 0, "repetition_penalty": 1}


def owned_by(server, owner):
    server.pages["/v1/models"] = Response(200, {"data": [{"id": "m", "owned_by": owner}]})


def test_dashscope_gets_neutral_values_and_is_asked_for_five_candidates(run):
    def dashscope(request):
        if request.body["top_logprobs"] > 5:
            return error(400, "Range of top_logprobs should be [0, 5]")
        return sampler({"A": 0.4, "B": 0.6})(request)

    with Loopback(dashscope) as server:
        calls = run(point_at(server, "dashscope", "logprobs = true"))
    assert {tuple(call["vector"]) for call in calls} == {(0.4, 0.6)}
    assert all(r.body.items() > NEUTRAL.items() and r.body["top_k"] > 100 for r in server.requests)


@pytest.mark.parametrize(
    ("owner", "fields"),
    [
        ("vllm", NEUTRAL | {"top_k": -1, "min_p": 0}),
        ("sglang", NEUTRAL | {"top_k": -1, "min_p": 0}),
        ("llamacpp", {"top_k": 0, "top_p": 1, "min_p": 0, "repeat_penalty": 1}),
    ],
)
def test_a_known_server_gets_neutral_values_and_the_log_says_so(run, owner, fields):
    with Loopback(voters) as server:
        owned_by(server, owner)
        run(point_at(server))
    assert all(request.body.items() > fields.items() for request in server.requests)
    (log,) = Path().glob("[do]*/**/*.jsonl")
    assert json.loads(log.read_bytes().splitlines()[0])["provider_fields"].items() >= fields.items()
    assert server.lookups == ["/v1/models"]


@pytest.mark.parametrize("page", [{"data": [{"owned_by": ["x"]}]}, {"data": []}, [3], "<html>"])
def test_another_server_gets_none(page):
    with serving(GOOD) as (server, model):
        server.pages["/v1/models"] = Response(200, page)
        submitted(model)
    assert set(server.requests[0].body) == {
        "model",
        "messages",
        "max_tokens",
        "seed",
        "temperature",
    }


def test_a_refused_neutral_value_is_left_out_but_the_users_own_is_not():
    def picky(request):
        return error(400, "top_k is not supported.") if "top_k" in request.body else GOOD

    with Loopback(picky) as server:
        with opened(server.url, "dashscope") as model:
            assert submitted(model).problem is submitted(model).problem is None
            assert "top_k" not in model.provider_fields()
        assert len(server.requests) == 3 and server.requests[-1].body["top_p"] == 1
        with opened(server.url, "dashscope", extra={"top_k": 5}) as model:
            assert "top_k is not supported" in str(model.submit(REQUEST).exception(60))


def test_a_log_goes_on_with_the_sampling_that_it_began_with(capsys):
    older = {"enable_thinking": False}
    with Loopback(Script(GOOD)) as server:
        with opened(server.url, "dashscope") as model:
            neutral = model.provider_fields()
            model.resume(older)
            submitted(model)
            submitted(model)
        with opened(server.url, "dashscope") as model:
            model.resume(neutral)
            submitted(model)
            model.resume(older)
            with pytest.raises(BsyncError, match="cannot extend both"):
                submitted(model)
    assert ["top_k" in request.body for request in server.requests] == [False, False, True]
    assert capsys.readouterr().err.count("began with the server's defaults") == 1


# Ollama's context.


class Ollama:
    """Its compatible API, with a token to a word. It drops the oldest turns that do not fit."""

    def __init__(self, context, counts_cached=True):
        self.context, self.counts_cached, self.cache = context, counts_cached, []

    def __call__(self, request):
        turns = [(m["role"], m["content"].split()) for m in request.body["messages"]]
        for start in range(len(turns)):
            kept = [turn for turn in turns[:start] if turn[0] == "system"] + turns[start:]
            tokens = []
            for role, words in kept:
                tokens += [role, *words]
            if len(tokens) <= self.context:
                break
        tokens, cached = tokens[-self.context :], 0
        while not self.counts_cached and tokens[: cached + 1] == self.cache[: cached + 1]:
            cached += 1
            if cached == len(tokens) - 1:
                break
        self.cache = tokens
        response = completion("B", tokens_in=len(tokens) - cached, tokens_out=1)
        response.body["system_fingerprint"] = "fp_ollama"
        return response


def long_chat(first=3, word="word"):
    said = [("system", 3), ("user", first), ("assistant", 40), ("user", 40)]
    return [turn(role, f"{word} " * words) for role, words in said]


@pytest.mark.parametrize("kind", ["ollama", "compatible"])
@pytest.mark.parametrize("context", [89, 50, 20], ids=["a short turn", "two turns", "in a turn"])
def test_dropped_turns_stop_the_run_until_the_context_is_raised(kind, context):
    ollama = Ollama(context)
    with Loopback(ollama) as server:
        model = point_at(server, kind)
        with pytest.raises(BsyncError, match="OLLAMA_CONTEXT_LENGTH"):
            answers(model, [long_chat()])
        assert not logged()
        ollama.context = 100
        assert answers(model, [long_chat()])[0].valid


def test_a_prompt_of_the_arms_that_passes_the_context_stops_the_run():
    with Loopback(Ollama(15)) as server, pytest.raises(BsyncError, match="OLLAMA_CONTEXT_LENGTH"):
        in_arms(point_at(server, "ollama"))
    assert not logged()


@pytest.mark.parametrize(
    "answer",
    [
        Ollama(200),
        Ollama(200, counts_cached=False),
        Script(completion("B")),
        Script(completion("B", tokens_in=0)),
    ],
    ids=["whole", "cached tokens left out", "a constant count", "no count"],
)
def test_a_healthy_run_is_not_stopped(answer):
    sparse = "Donaudampfschifffahrtsgesellschaft" * 3
    chats = [long_chat(first, word) for word, first in product(("猫", sparse), (3, 3, 50, 3))]
    for chat in chats:
        chat[-1]["content"] += "\nA. No\nB. Yes"
    with Loopback(answer) as server:
        model = point_at(server, "ollama", "concurrency = 1")
        assert all(reply.valid for reply in answers(model, chats, options=OPTIONS))
        assert {call["status"] for call in in_arms(model)} == {"valid"}


def test_each_chat_is_checked_once():
    with Loopback(Ollama(200)) as server:
        answers(point_at(server, "ollama", "concurrency = 1"), [long_chat()] * 5)
    assert [request.body["max_tokens"] for request in server.requests] == [256, 1, *[256] * 4]
    billed = [request.response.body["usage"]["prompt_tokens"] for request in server.requests]
    assert [call["tokens_in"] for call in logged()] == [billed[0] + billed[1], *billed[2:]]


def own_reply(text="B", reason="stop", **more):
    message = {"role": "assistant", "content": text}
    counts = {"prompt_eval_count": 30, "eval_count": 2}
    body = {"model": "m", "message": message, "done": True, "done_reason": reason}
    return Response(200, body | counts | more)


def newer(server):
    server.pages["/api/version"] = Response(200, {"version": "0.24.0"})
    return point_at(server, "ollama")


def test_a_newer_ollama_is_told_to_keep_the_chat_whole_and_to_sample_neutrally(run):
    with Loopback(Script(own_reply())) as server:
        calls = run(newer(server))
    assert len(calls) == len(server.requests)
    assert {(call["vote"], call["tokens_in"], call["tokens_out"]) for call in calls} == {
        ("B", 30, 2)
    }
    for request in server.requests:
        body, options = request.body, request.body["options"]
        assert request.path == "/api/chat"
        assert body["truncate"] is body["shift"] is body["stream"] is body["think"] is False
        assert (options["repeat_penalty"], options["top_k"], options["top_p"]) == (1, 1000, 1)
        assert (options["temperature"], options["num_predict"]) == (1, 256)
    assert {r.body["options"]["seed"] for r in server.requests} == {call["seed"] for call in calls}


@pytest.mark.parametrize(
    "response",
    [
        Response(400, {"error": "the input length exceeds the context length"}),
        own_reply("It is", "length"),
    ],
)
def test_a_newer_ollama_whose_context_is_full_stops_the_run(run, response):
    with Loopback(Script(response)) as server, pytest.raises(BsyncError, match="CONTEXT_LENGTH"):
        run(newer(server))
    assert len(server.requests) == 1 and not logged()


def test_ollamas_own_api_gets_pictures_formats_and_extra_fields():
    request = with_a_picture()
    extra = {"num_ctx": 8192, "top_k": 5, "stop": "END", "reasoning": {"effort": "low"}}
    with serving(own_reply(), kind="ollama", json_mode="json_schema", extra=extra) as (
        server,
        model,
    ):
        newer(server)
        submitted(model, request)
    body = server.requests[0].body
    assert body["messages"][1]["content"] == PROMPT
    assert list(map(base64.b64decode, body["messages"][1]["images"])) == [request.pictures[0].data]
    assert (body["think"], tuple(body["format"]["required"])) == ("low", REQUEST.categories)
    assert [body["options"][name] for name in ("num_ctx", "top_k", "stop")] == [8192, 5, ["END"]]


def test_a_reply_that_ollama_gave_up_on_is_cut_off():
    with serving(own_reply("Well, um um um", None, done=False), kind="ollama") as (server, model):
        newer(server)
        assert submitted(model, VOTE).problem == "truncated"
    assert len(server.requests) == 1


# What the queue and the logs do with these.


@pytest.mark.parametrize("response", [TOO_LONG_ERROR, NO_ROOM_ERROR])
def test_the_first_item_may_fail_too(run, response):
    with Loopback(Script(response, completion("B"))) as server:
        first, *others = run(point_at(server))
    assert first["status"] != "valid" and {call["status"] for call in others} == {"valid"}


def test_where_every_chat_is_too_long_the_remedy_is_the_context():
    with Loopback(Script(TOO_LONG_ERROR)) as server, pytest.raises(BsyncError, match="Shorten"):
        in_conversations(point_at(server))


@pytest.mark.parametrize("first_owner", ["vllm", "unknown"])
def test_a_resumed_run_samples_as_it_began(run, first_owner):
    with Loopback(Script(*[completion("B")] * 3, error(401, "Expired."))) as server:
        model = point_at(server, table="concurrency = 1")
        owned_by(server, first_owner)
        with pytest.raises(BsyncError, match="Expired"):
            run(model)
        owned_by(server, "vllm")
        server.answer = voters
        assert len(run(model)) > 30
    assert {"top_k" in request.body for request in server.requests} == {first_owner == "vllm"}


def test_a_try_that_broke_off_is_charged_at_its_worst_case():
    settings, budget = ModelSettings(price_in=0, price_out=1e6), Budget()
    reserved = budget.reserve(REQUEST, settings)
    reply = Reply("", "", tokens_out=10, lost_tries=2)
    budget.settle("compatible:m", settings, REQUEST, reserved, reply)
    assert budget.cost == 10 + 2 * 256
