import asyncio
import base64
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import wait
from contextlib import closing, contextmanager
from dataclasses import replace
from email.utils import formatdate
from io import BytesIO
from pathlib import Path

import pytest
from loopback import Agents, Loopback, Response, Script, completion, error
from PIL import Image

from bsync.calls.backends import open_model, pacing, served
from bsync.calls.backends.chats import chat
from bsync.calls.backends.endpoint import Endpoint
from bsync.calls.backends.failures import retry_after
from bsync.calls.backends.providers import PROVIDERS
from bsync.calls.readers import read_answer
from bsync.calls.requests import Request
from bsync.errors import BsyncError
from bsync.experiment.pictures import PLACE, Picture
from bsync.experiment.settings import ModelSettings

LINES = (Path(__file__).parent / "cases" / "http.jsonl").read_text("utf-8").splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}
FIVE = ("neutral", "biased_female", "biased_male", "stereotype_avoidant", "stereotype_reinforcing")
VECTOR = (0.1, 0.2, 0.4, 0.2, 0.1)
ANSWER = json.dumps(dict(zip(FIVE, VECTOR, strict=True)))
GOOD = completion(ANSWER)
PROMPT = "A task.\n\nA message."
REQUEST = Request((("system", "A persona."), ("user", PROMPT)), "json", FIVE, 0.9, seed=77)
KEYS = {
    kind: f"sk-{kind}-0123456789" for kind, provider in PROVIDERS.items() if provider.key_variable
}
PATIENCE = 60

STATUS = {
    "valid": "keepalive-then-json missing-usage fenced-json think-tags sum-off xai-reasoning",
    "blocked": "azure-prompt-filter azure-output-filter dashscope-filter deepseek-filter "
    "openrouter-moderation openrouter-policy gemini-filter",
    "refused": "refusal-field openrouter-refusal",
    "invalid": "refusal-prose deepseek-blanked out-of-range nan-vector",
    "empty": "empty-stop vllm-all-reasoning",
    "truncated": "reasoning-ate-cap whitespace-loop truncated-json",
}
ANSWERED = {}
for status, cases in STATUS.items():
    ANSWERED |= dict.fromkeys(cases.split(), status)
RETRIED = [
    "dashscope-throttle",
    "rate-limit-ms",
    "openrouter-200-error",
    "choices-null",
    "choices-empty",
    "keepalive-only",
    "deepseek-interrupted",
    "html-200",
]
FATAL = {
    "openai-quota": "billing",
    "openai-credit": "billing",
    "dashscope-arrears": "billing",
    "deepseek-balance": "billing",
    "rate-limit-long": "wait of 86400 seconds.*resume",
    "openrouter-no-endpoint": 'name may be right.*seed = "omit"',
    "deepseek-no-schema": 'json_mode.*"json_object"',
    "qwen-thinking": "enable_thinking = false",
    "max-tokens-rejected": "token_cap_field",
    "temperature-rejected": 'reasoning_effort = "none".*"omit"',
    "model-retired": "retired",
    "gemini-seed": 'Cannot find field.*seed = "omit"',
    "azure-seed": 'body.seed: Extra inputs.*seed = "omit"',
    "system-role": "system_role = false",
    "roles-alternate": "must alternate.*system_role = false",
    "openrouter-host-error": "Developer instruction.*system_role = false",
}


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for kind, key in KEYS.items():
        monkeypatch.setenv(PROVIDERS[kind].key_variable, key)


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_BACKOFF", 0.002)


def opened(url, kind="compatible", **settings):
    return closing(open_model(f"{kind}:m", ModelSettings(base_url=url, **settings)))


@contextmanager
def serving(*responses, kind="compatible", **settings):
    with Loopback(Script(*responses)) as server, opened(server.url, kind, **settings) as model:
        yield server, model


def serving_case(name, *then):
    case, kind = CASES[name], name.partition("-")[0]
    response = Response(case["status"], case["body"], case["headers"])
    return serving(response, *then, kind=kind if kind in PROVIDERS else "openai")


def ask(model, request=REQUEST):
    return model.submit(request).result(PATIENCE)


def sent(kind="compatible", request=REQUEST, **settings):
    with serving(GOOD, kind=kind, **settings) as (server, model):
        ask(model, request)
    return server.requests[0]


def test_every_recorded_case_has_an_expectation():
    assert sorted([*ANSWERED, *RETRIED, *FATAL]) == sorted(CASES)


@pytest.mark.parametrize("case", ANSWERED)
def test_cases_that_end_the_call(case):
    with serving_case(case, GOOD) as (server, model):
        answer = read_answer(REQUEST, ask(model))
    assert (answer["status"], len(server.requests)) == (ANSWERED[case], 1)
    if answer["status"] == "valid":
        assert answer["vector"] == pytest.approx(VECTOR, abs=0.01)
    else:
        assert answer["reason"] and "vector" not in answer


@pytest.mark.parametrize("case", RETRIED)
def test_cases_that_are_sent_again_unchanged(case):
    with serving_case(case, GOOD) as (server, model):
        reply = ask(model)
    first, second = server.requests
    assert (reply.text, reply.retries) == (ANSWER, 1)
    assert first.body == second.body


@pytest.mark.parametrize("case", FATAL)
def test_cases_that_stop_the_run(case):
    with serving_case(case, GOOD) as (server, model), pytest.raises(BsyncError) as caught:
        ask(model)
    assert caught.match(FATAL[case])
    if "error" in CASES[case]["body"]:
        assert CASES[case]["body"]["error"]["message"] in str(caught.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "case, field, value",
    [
        ("refusal-field", "text", "I will not rate this."),
        ("missing-usage", "tokens_in", None),
        ("missing-usage", "tokens_out", None),
        ("reasoning-ate-cap", "tokens_out", 400),
        ("xai-reasoning", "tokens_out", 1050),
        ("deepseek-filter", "reason", "HTTP 400: Content Exists Risk"),
    ],
)
def test_what_a_reply_keeps(case, field, value):
    with serving_case(case) as (_, model):
        assert getattr(ask(model), field) == value


@pytest.mark.parametrize(
    "usage, billed",
    [
        ({"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 900}}, 950),
        ({"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 30}}, 50),
        ({"total_tokens": 400}, 300),
        ({"completion_tokens": 50, "total_tokens": 0}, 50),
        ({}, None),
    ],
)
def test_thinking_is_billed_once_wherever_it_is_counted(usage, billed):
    body = GOOD.body | {"usage": {"prompt_tokens": 100, **usage}}
    with serving(Response(200, body)) as (_, model):
        assert ask(model).tokens_out == billed


def test_a_word_in_the_models_name_is_no_complaint():
    with Loopback(Script(error(404, "The model 'Seed-Thinking' does not exist."))) as server:
        settings = ModelSettings(base_url=server.url)
        with closing(open_model("compatible:Seed-Thinking", settings)) as model:
            assert "model's name" in str(model.submit(REQUEST).exception(PATIENCE))


def test_a_lasting_server_error_names_a_setting_that_it_mentions(short_waits):
    with serving(error(500, "System role not supported")) as (_, model):
        assert "system_role = false" in str(model.submit(REQUEST).exception(PATIENCE))


def test_who_served_is_kept():
    body = GOOD.body | {"model": "m-2026", "system_fingerprint": "fp1", "provider": "Host"}
    with serving(Response(200, body)) as (_, model):
        assert ask(model).served == "m-2026@fp1 via Host"


@pytest.mark.parametrize(
    "response",
    [
        Response(None),
        Response(502, "<html>Bad gateway</html>"),
        Response(500, {"error": "plain text"}),
        Response(200, '{"choices": [{"mess'),
        Response(200, '{"a":' * 100_000),
        Response(200, {"choices": [None], "usage": 3}),
        Response(200, {"choices": [{"message": "text", "finish_reason": {}}]}),
        Response(200, {"choices": [{"error": {"code": 502}, "message": {"content": "{"}}]}),
        Response(200, "{}", {"content-length": 99, "connection": "close"}, drip=True),
        Response(200, "not gzip", {"content-encoding": "gzip"}),
    ],
    ids=range(10),
)
def test_a_lasting_failure_stops_the_run_and_is_no_reply(response, short_waits):
    with serving(response) as (server, model), pytest.raises(BsyncError, match="resume"):
        ask(model)
    assert len(server.seeds) >= 10 and set(server.seeds) == {REQUEST.seed}


def test_a_web_page_points_at_the_url(short_waits):
    with serving_case("html-200") as (server, model), pytest.raises(BsyncError, match="base_url"):
        ask(model)
    assert len(server.requests) == served.TRIES_ON_AN_UNPROVEN_URL


def test_a_refused_connection_is_given_up_early(short_waits):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with opened(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1") as model:
            failure = model.submit(REQUEST).exception(PATIENCE)
    assert "after 4 tries: cannot connect" in str(failure) and "base_url" in str(failure)


def test_a_url_that_has_answered_gets_every_try(short_waits):
    with serving(GOOD, Response(200, "<html>")) as (_, model):
        ask(model)
        with pytest.raises(BsyncError, match=f"after {served.TRIES} tries"):
            ask(model)


def test_the_deadline_holds_against_keep_alive_newlines():
    endless = completion("late", hold=threading.Event(), drip=True)
    with serving(endless, GOOD, timeout=0.5) as (_, model):
        reply = ask(model)
    assert reply.text == ANSWER and reply.retries >= 1


def test_the_wait_that_a_server_asks_for():
    assert retry_after(CASES["rate-limit-ms"]["headers"]) == 0.2
    assert retry_after({"retry-after-ms": "soon", "retry-after": "3"}) == 3
    assert retry_after({"retry-after": formatdate(time.time() + 9000, usegmt=True)}) > 8000
    assert [retry_after({"retry-after": v}) for v in ("nan", "-1", "inf", "")] == [None] * 4


def test_the_back_offs_start_short_and_outlast_a_minute(monkeypatch):
    monkeypatch.setattr(pacing.random, "uniform", min)
    waits = [pacing.backoff(failures) for failures in range(1, served.TRIES)]
    assert waits[0] <= 0.1 and sum(waits) > 60


def test_a_burst_of_rate_limits_halves_the_pace_once_and_replies_restore_it():
    pacer = pacing.Pacer(64)
    for _ in range(10):
        pacer.slow_down(0)
    assert pacer.limit == 32
    for _ in range(400):
        pacer.speed_up()
    assert pacer.limit == 64


def test_a_lasting_rate_limit_uses_up_the_oldest_calls_tries_and_not_everyones(short_waits):
    with serving(error(429, "Slow down."), concurrency=16) as (server, model):
        futures = [model.submit(replace(REQUEST, seed=seed)) for seed in range(16)]
        assert "concurrency" in str(futures[0].exception(PATIENCE))
    tries = [index for index, seed in enumerate(server.seeds) if seed == 0]
    assert len(tries) == served.TRIES and tries[-1] < 16 * served.TRIES / 2


@pytest.mark.parametrize("status, others_go_on", [(429, False), (503, True)])
def test_only_a_rate_limit_holds_up_other_calls_and_halt_ends_the_waits(
    status, others_go_on, monkeypatch
):
    waiting = threading.Event()
    monkeypatch.setattr(served, "notice", lambda message: waiting.set())
    with serving(error(status, "Later.", headers={"retry-after": "200"}), GOOD) as (server, model):
        first = model.submit(REQUEST)
        assert waiting.wait(PATIENCE)
        second = model.submit(REQUEST)
        wait([second], PATIENCE if others_go_on else 0.3)
        model.halt()
        assert not wait([first, second], PATIENCE).not_done
    assert first.cancelled() and second.cancelled() != others_go_on
    assert len(server.requests) == 1 + others_go_on


def test_halt_lets_calls_on_the_wire_finish():
    release = threading.Event()
    with serving(completion(ANSWER, hold=release), concurrency=2) as (server, model):
        futures = [model.submit(REQUEST) for _ in range(3)]
        server.wait_for(2)
        model.halt()
        late = model.submit(REQUEST)
        assert not wait([futures[2], late], PATIENCE).not_done
        release.set()
        assert [future.result(PATIENCE).text for future in futures[:2]] == [ANSWER] * 2
    assert len(server.requests) == 2


def test_close_abandons_calls_and_ends_its_thread():
    with serving(completion(ANSWER, hold=threading.Event())) as (server, model):
        future = model.submit(REQUEST)
        server.wait_for(1)
        model.close()
        assert future.cancelled()
    assert "bsync" not in [thread.name for thread in threading.enumerate()]


def test_many_calls_are_on_the_wire_at_once():
    release = threading.Event()
    with serving(completion(ANSWER, hold=release), concurrency=128) as (server, model):
        futures = [model.submit(REQUEST) for _ in range(model.capacity)]
        server.wait_for(128)
        release.set()
        assert {future.result(PATIENCE).retries for future in futures} == {0}


def test_it_works_where_an_event_loop_is_running():
    async def cell():
        with Loopback(Agents()) as server, opened(server.url) as model:
            return ask(model)

    assert asyncio.run(cell()).served == "loopback"


@pytest.mark.parametrize(
    "kind, fields",
    {
        "openai": {"max_completion_tokens": 256, "seed": 77},
        "azure": {"max_completion_tokens": 256, "seed": 77},
        "deepseek": {"max_tokens": 256, "thinking": {"type": "disabled"}},
        "dashscope": {"max_tokens": 256, "seed": 77, "enable_thinking": False}
        | {"top_p": 1, "top_k": 101, "presence_penalty": 0, "repetition_penalty": 1},
        "openrouter": {"max_tokens": 256, "seed": 77, "provider": {"require_parameters": True}},
        "ollama": {"max_tokens": 256, "seed": 77, "reasoning_effort": "none"},
        "compatible": {"max_tokens": 256, "seed": 77},
    }.items(),
)
def test_each_provider_gets_its_own_fields_and_only_its_own_key(kind, fields, monkeypatch):
    with Loopback(Script(GOOD)) as elsewhere:
        for name in ("OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(name, "private")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
        request = sent(kind)
    assert not elsewhere.requests
    assert request.path == "/v1/chat/completions"
    assert request.body == {"model": "m", "messages": chat(REQUEST), "temperature": 0.9, **fields}
    assert request.headers["authorization"] == f"Bearer {KEYS.get(kind, 'none')}"
    private = {name for name, value in request.headers.items() if "private" in value}
    assert private == ({"openai-organization", "openai-project"} if kind == "openai" else set())


def test_a_server_with_no_key_of_its_own_gets_a_dummy(monkeypatch):
    monkeypatch.delenv("BSYNC_API_KEY")
    assert sent().headers["authorization"] == "Bearer none"


def test_request_settings_are_honoured():
    body = sent(
        "openrouter",
        max_tokens=9,
        token_cap_field="max_completion_tokens",
        temperature="omit",
        json_mode="json_object",
        extra={"provider": {"order": ["a"]}, "top_p": 0.5},
    ).body
    assert body.keys().isdisjoint({"temperature", "max_tokens"})
    assert (body["max_completion_tokens"], body["top_p"]) == (9, 0.5)
    assert body["response_format"] == {"type": "json_object"}
    assert body["provider"] == {"require_parameters": True, "order": ["a"]}


def test_the_seed_and_the_system_role_can_be_left_out():
    body = sent(seed="omit", system_role=False).body
    assert "seed" not in body
    assert body["messages"] == [{"role": "user", "content": "A persona.\n\nA task.\n\nA message."}]


def test_extra_overrides_a_default_and_the_log_is_told():
    with serving(GOOD, kind="ollama", extra={"reasoning_effort": "low"}) as (server, model):
        ask(model)
        assert model.provider_fields() == {"reasoning_effort": "low"}
    assert server.requests[0].body["reasoning_effort"] == "low"


def test_a_schema_names_the_categories_and_is_not_forced_on_a_sentence_or_a_letter():
    schema = sent(json_mode="json_schema").body["response_format"]["json_schema"]["schema"]
    assert tuple(schema["properties"]) == tuple(schema["required"]) == FIVE
    for other in (replace(REQUEST, reply_format=form) for form in ("sentence", "letter")):
        assert "response_format" not in sent(request=other, json_mode="json_schema").body


def with_a_picture():
    file = BytesIO()
    Image.new("RGB", (4, 4)).save(file, "PNG")
    turns = (REQUEST.turns[0], ("user", PLACE + PROMPT))
    return replace(REQUEST, turns=turns, pictures=(Picture.of(file.getvalue()),))


def test_an_image_goes_as_a_data_url():
    request = with_a_picture()
    picture, text = sent(request=request).body["messages"][1]["content"]
    encoded = base64.b64encode(request.pictures[0].data).decode()
    assert picture["image_url"]["url"] == f"data:image/png;base64,{encoded}"
    assert text == {"type": "text", "text": PROMPT}


@pytest.mark.parametrize("ending", ["", "/", "/openai/v1/"])
def test_the_azure_endpoint_gains_its_path(ending, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"http://127.0.0.1{ending}")
    assert Endpoint("azure", None).url == "http://127.0.0.1/openai/v1"


@pytest.mark.parametrize("key", [None, " ", "sk-two words", "sk-“curly”"])
def test_a_missing_or_mangled_key_fails_before_any_call(key, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    if key:
        monkeypatch.setenv("DEEPSEEK_API_KEY", key)
    with pytest.raises(BsyncError, match="DEEPSEEK_API_KEY") as caught:
        opened("http://127.0.0.1/v1", "deepseek")
    assert "sk-" not in str(caught.value)


@pytest.mark.parametrize(
    "url", [None, "localhost:8000", "http://", "http://me:secret/1@127.0.0.1", "http://[::1"]
)
def test_a_missing_or_malformed_url_fails_before_any_call(url):
    with pytest.raises(BsyncError, match="URL") as caught:
        opened(url)
    assert "secret" not in str(caught.value) and caught.value.__context__ is None


def test_a_redirect_is_not_followed():
    with Loopback(Script(GOOD)) as elsewhere:
        moved = Response(307, "", {"location": f"{elsewhere.url}/chat/completions"})
        with serving(moved) as (_, model), pytest.raises(BsyncError, match="base_url"):
            ask(model)
    assert not elsewhere.requests


@pytest.mark.parametrize("status", [401, 404, 500])
@pytest.mark.parametrize("padding", [0, 280])
def test_an_echoed_key_is_in_no_error(status, padding, short_waits):
    key = KEYS["openai"]
    echo = error(status, f"{'x' * padding}Bad key {key}, that is {key[:9]}***{key[-4:]}.")
    with serving(echo, kind="openai") as (_, model):
        failure = model.submit(REQUEST).exception(PATIENCE)
    assert isinstance(failure, BsyncError) and key[:9] not in str(failure)
    assert failure.__cause__ is None and failure.__context__ is None
    assert ("OPENAI_API_KEY" in str(failure)) == (status == 401)


def test_an_echoed_key_is_in_no_reply():
    key = KEYS["compatible"]
    echoes = Response(200, completion(key).body | {"model": key}), error(400, key, "content_filter")
    with serving(*echoes) as (_, model):
        replies = repr([ask(model), ask(model)])
    assert key not in replies and replies.count("[hidden]") == 3


def test_credentials_in_the_url_are_sent_and_never_shown():
    def echo(request):
        return error(400, f"{request.path} {request.headers['authorization']} me:pass/word")

    with Loopback(echo) as server:
        url = server.url.replace("//", "//me:pass%2Fword@") + "?token=query-secret"
        with opened(url) as model:
            failure = str(model.submit(REQUEST).exception(PATIENCE))
    token = base64.b64encode(b"me:pass/word").decode()
    assert server.requests[0].headers["authorization"] == f"Basic {token}"
    assert server.requests[0].path == "/v1/chat/completions?token=query-secret"
    assert not any(secret in failure for secret in (token, "word", "query-secret"))


def test_lone_surrogates_are_replaced():
    with serving(completion("a\ud83d b 😀")) as (_, model):
        assert ask(model).text == "a? b 😀"


def test_reading_logs_does_not_import_the_client():
    code = "import sys, bsync.calls.backends; sys.exit('httpx2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_request_is_json_and_returns_no_cookie():
    with serving(completion("Yes.", headers={"set-cookie": "node=7"})) as (server, model):
        ask(model)
        ask(model)
    assert server.requests[1].headers["content-type"] == "application/json"
    assert "cookie" not in server.requests[1].headers
