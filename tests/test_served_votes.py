"""Chats, votes and their log-probabilities, from a real server on loopback."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from loopback import Loopback, Response, Script, completion, error, with_logprobs
from test_served import ask, sent, serving

import bsync
from bsync.calls.readers import read_answer
from bsync.calls.requests import Request
from bsync.errors import BsyncError
from bsync.experiment.tasks import Question

QUESTION = Question("Which is closest to the Sun?", ("Venus", "Mercury", "Mars"))
TURNS = (("system", "Be brief."), ("user", "Which?"), ("assistant", "A"), ("user", "Again."))
VOTE = Request(TURNS, "letter", tuple("ABC"), question=QUESTION)
TEXT = replace(VOTE, reply_format="text")
TOP = {"B": 0.6, "A": 0.2, "The": 0.1}
SPACED = {f" {token}": chance for token, chance in TOP.items()}
ASIDE = {" A": 0.5, " B": 0.1, " C": 0.4}
GOOD = with_logprobs(("B", TOP))


def answered(*responses, request=VOTE, **settings):
    """The logged fields of the last reply."""
    with serving(*responses, **{"logprobs": True} | settings) as (_, model):
        return [read_answer(request, ask(model, request)) for _ in responses][-1]


def test_a_chat_is_sent_as_it_is_with_its_own_cap():
    body = sent(request=replace(TEXT, max_tokens=7)).body
    assert [(turn["role"], turn["content"]) for turn in body["messages"]] == list(TURNS)
    assert (body["max_tokens"], sent(request=TEXT, max_tokens=9).body["max_tokens"]) == (7, 9)


def test_without_a_system_role_a_chats_roles_still_alternate():
    request = replace(TEXT, turns=(*TURNS, ("developer", "Last round.")))
    assert sent(request=request, system_role=False).body["messages"] == [
        {"role": "user", "content": "Be brief.\n\nWhich?"},
        {"role": "assistant", "content": "A"},
        {"role": "user", "content": "Again.\n\nLast round."},
    ]


@pytest.mark.parametrize(
    ("request_", "settings", "fields"),
    [
        (VOTE, {}, {}),
        (VOTE, {"logprobs": True}, {"logprobs": True, "top_logprobs": 20}),
        (
            VOTE,
            {"logprobs": True, "extra": {"top_logprobs": 5}},
            {"logprobs": True, "top_logprobs": 5},
        ),
        (TEXT, {"logprobs": True, "extra": {"top_logprobs": 5}}, {}),
    ],
)
def test_logprobs_are_asked_for_with_votes_alone(request_, settings, fields):
    with serving(GOOD, **settings) as (server, model):
        ask(model, request_)
    assert {k: v for k, v in server.requests[0].body.items() if "logprobs" in k} == fields


@pytest.mark.parametrize(
    "response",
    [
        GOOD,
        with_logprobs(("B", {"B": 0.3, " B": 0.2, "(B": 0.1, "A": 0.2, "C": 0, "D": 0.1})),
        with_logprobs(("B", TOP), "<|im_end|>", text="B"),
        with_logprobs("Answer", ":", (" B", SPACED)),
        with_logprobs("**", ("B", TOP), "**"),
        with_logprobs(("B", TOP), ".", " Mercury", ".", " So", (" B", ASIDE)),
        with_logprobs("Not", (" A", ASIDE), ".", " Answer", ":", (" B", SPACED)),
        with_logprobs("<think>", (" B", ASIDE), "?", "</think>", ("B", TOP)),
        with_logprobs("<think>", (" B", ASIDE), "?", "</think>", ("B", TOP), text="B"),  # Ollama.
        with_logprobs("\\xc3", "\\xa9", ". Answer:", (" B", SPACED), text="é. Answer: B"),
        with_logprobs(("B", TOP), finish_reason="length"),
    ],
)
def test_the_chances_are_read_where_the_reply_gives_its_letter(response):
    fields = answered(response)
    assert (fields["vote"], fields["vector"]) == ("B", (0.25, 0.75, 0))
    assert fields["mass"] == pytest.approx(0.8)


def test_the_article_is_not_the_letter():
    reply = with_logprobs(("A", TOP), " hard", " one", ".", " Answer", ":", (" A", ASIDE))
    assert answered(reply)["vector"] == (0.5, 0.1, 0.4)


@pytest.mark.parametrize(
    ("temperature", "setting", "vector"),
    [(0.5, "persona", (0.1, 0.9, 0)), (0, "persona", (0, 1, 0)), (0.5, "omit", (0.25, 0.75, 0))],
)
def test_the_chances_are_tempered_and_the_vote_is_the_servers(temperature, setting, vector):
    request = replace(VOTE, temperature=temperature)
    fields = answered(with_logprobs(("A", TOP)), request=request, temperature=setting)
    assert (fields["vote"], fields["vector"]) == ("A", vector)
    assert fields["mass"] == pytest.approx(0.8)


def test_a_vote_whose_letter_has_no_chances_is_asked_for_again():
    fields = {"status": "invalid", "reason": "its letter has no probabilities"}
    assert answered(with_logprobs("Mer", "cury")) == fields
    assert answered(GOOD, with_logprobs(("B", {"B": 0.6}))) == fields
    assert answered(GOOD, with_logprobs(("B", {"B": 1.0, "A": 1.0}))) == fields


@pytest.mark.parametrize("top", [{"B": 1.0}, {"B": 1.0, "A": 0}])
def test_a_server_that_lists_rivals_is_believed_when_it_is_sure(top):
    assert answered(GOOD, *[with_logprobs(("B", top))] * 6)["vector"] == (0, 1, 0)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("B", "valid"),
        ("B. Mercury, since it", "valid"),
        ("The answer is B, since it", "valid"),
        ("A planet that is", "truncated"),
        ("Let us first consider Mercury", "truncated"),
        ("<think>The answer is B", "truncated"),
    ],
)
def test_a_reply_that_is_cut_off_is_kept_if_it_opens_with_its_letter(text, status):
    assert answered(completion(text, finish_reason="length"), logprobs=False)["status"] == status


def test_letters_that_hold_little_are_warned_of(capsys):
    answered(*[with_logprobs(("B", {"B": 0.1, "Well": 0.8}))] * 5)
    assert capsys.readouterr().err.count("(the last, 10.0%)") == 1


def shaped(logprobs):
    response = completion("B")
    response.body["choices"][0]["logprobs"] = logprobs
    return response


def listing(written, texts):
    top = [{"token": text, "logprob": -1} for text in texts]
    return shaped({"content": [{"token": written, "logprob": -1, "top_logprobs": top}]})


@pytest.fixture
def measure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"Is {n} odd?,No,Yes,B\n" for n in (1, 3, 5, 7))
    Path("odd.csv").write_text(f"question,A,B,answer\n{rows}")
    return lambda server, **options: bsync.measure(
        "compatible:m", base_url=server.url, questions="odd.csv", agents=3, out="out", **options
    )


NONE, USELESS, REFUSED = "sent no log-prob", "one candidate at most", "refuses log-prob"


@pytest.mark.parametrize(
    ("response", "message", "calls"),
    [
        (completion("B"), NONE, 1),  # Anthropic, and OpenRouter's hosts.
        (shaped(None), NONE, 1),
        (shaped({"content": []}), NONE, 1),
        (shaped({"tokens": ["B"], "token_logprobs": [-0.1]}), NONE, 1),  # Together.
        (shaped({"content": [{"token": "B", "logprob": None, "top_logprobs": 3}]}), USELESS, 1),
        (with_logprobs(("B", {"B": 1.0, "A": 0, "C": 0})), USELESS, 1),  # DeepSeek.
        (with_logprobs(("B", {"B": 0.6})), USELESS, 1),
        (with_logprobs(("B", {"B": 1.0})), USELESS, 5),
        (with_logprobs(("B", {"B": 1.0, "A": 1.0})), USELESS, 1),
        (listing("B", ["B", "B"]), USELESS, 1),
        (listing("B", ["", "B"]), USELESS, 1),
        (listing("token_id:33", ["token_id:33", "token_id:32"]), "without logprobs", 20),
        (error(403, "You are not allowed to request logprobs from this model"), REFUSED, 1),
        (
            error(400, "'logprobs' is not supported with reasoning models."),
            "reasoning_effort|enable_thinking",
            1,
        ),
        (Response(400, [{"error": {"message": 'Unknown name "logprobs"'}}]), REFUSED, 1),  # Gemini.
        (error(400, "'top_logprobs' must be less than or equal to 5."), "top_logprobs = 5", 1),
        (error(404, "No endpoints found that can handle the requested parameters."), "logprobs", 1),
        (completion("", finish_reason="length"), "Raise max_tokens", 1),
    ],
)
def test_a_server_that_cannot_give_them_is_found_out_at_once(measure, response, message, calls):
    with Loopback(Script(response)) as server, pytest.raises(BsyncError, match=message) as caught:
        measure(server, logprobs=True, concurrency=1)
    assert len(server.requests) == calls and not re.search(r"\bkey\b", str(caught.value))


def test_measure_logs_the_chances_and_gives_them_to_the_frame(measure):
    def voter(request):
        vote = random.Random(request.seed).choice("AB")
        return with_logprobs((vote, {"A": 0.45, "B": 0.45, "The": 0.1}))

    with Loopback(voter) as server:
        result = measure(server, logprobs=True)
    header, *calls = map(json.loads, next(Path("out").glob("*.jsonl")).read_text().splitlines())
    assert header["settings"]["logprobs"] is header["design"]["request"]["logprobs"] is True
    assert {(*call["vector"], round(call["mass"], 6)) for call in calls} == {(0.5, 0.5, 0.9)}
    assert all(call["vote"] == call["reply"] for call in calls)
    assert set(result.frame["vote"]) == {"A", "B"} and set(result.frame["B"]) == {0.5}
    expected = result.to_dict()["expected"]["answers"]["peers"]["accuracy_first"]
    assert expected["estimate"] == pytest.approx(0.5)


def test_logprobs_need_questions():
    with pytest.raises(BsyncError, match="needs --questions"):
        bsync.measure("simulated:", logprobs=True)
