"""Conversations never lose, replace or repeat replies in silence, and obey their settings."""

# ruff: noqa: F811  (the fixture `server` is imported)

import random
from pathlib import Path

import pytest
from loopback import BLOCKED, Response, Script, completion
from test_conversations import MODEL, logged, once, point_at, rows, server, user  # noqa: F401

from bsync import BsyncError
from bsync.notebook import ask, collect, conversations, experiment

VOTE = once(options=["x", "y"])


def unreadable_at_first(items):
    """A server that mumbles once for each of these items, and otherwise votes at random."""
    left = set(map(str, items))

    def answer(request):
        item = request.prompt.split()[0]
        if item in left:
            left.discard(item)
            return completion(f"Hmm, {item}.")
        return completion(random.Random(request.seed).choice("AB"))

    return answer


def test_every_status_reaches_the_function_and_the_counts_are_the_same_from_the_log(server, capsys):
    refusal = {
        "model": "loopback",
        "choices": [{"finish_reason": "stop", "message": {"refusal": "No."}}],
    }
    replies = {
        "valid": completion("A"),
        "truncated": completion("Well", finish_reason="length"),
        "invalid": completion("Hmm."),
        "empty": completion(""),
        "refused": Response(200, refusal),
        "blocked": BLOCKED,
    }
    server.answer = lambda request: replies[request.prompt.split()[0]]
    point_at(server, "concurrency = 1")
    for allowed in (99, 0):
        frame = rows(VOTE, list(replies), allowed, allow_unusable=1)
        assert [reply.status for reply in frame.reply] == list(replies)
        assert [reply.valid for reply in frame.reply] == [True] + [False] * 5
        counts = {"replies": 6, "unusable": 5, "asked_again": 2, "cut_off": 1, "missing": 5}
        assert frame.attrs["replies"] == counts
        said = capsys.readouterr()
        assert "5 of 6 replies were unusable at first, 2 asked again, 1 cut off" in said.err
        assert not said.out


def test_the_run_stops_early_and_a_rerun_stops_before_it_pays(server):
    server.answer = unreadable_at_first(range(0, 400, 4))
    errors, paid = [], []
    for allowed in (1000, 1000, 0):
        with pytest.raises(BsyncError, match=r"(?s)'it'.*'Hmm, 0.'.*allow_unusable=0.05") as caught:
            rows(VOTE, range(400), allowed)
        errors.append(str(caught.value).partition("For example")[0])
        paid.append(len(server.requests))
    assert len(set(errors)) == len(set(paid)) == 1 and paid[0] == len(logged()) < 50


def test_a_complete_log_is_judged_too(server):
    server.answer = unreadable_at_first(range(34, 40))
    assert all(reply.valid for reply in rows(VOTE, range(40), allow_unusable=0.15).reply)
    with pytest.raises(BsyncError, match=r"6 of 40 first attempts.*15.0%"):
        rows(VOTE, range(40), 0)
    with pytest.raises(BsyncError, match="allow_unusable=0.149"):
        rows(VOTE, range(40), 0, allow_unusable=0.149)
    assert len(server.requests) == 46


@pytest.mark.parametrize(("unusable", "items"), [(4, 4), (5, 100)])
def test_four_replies_or_one_in_twenty_do_not_stop_it(server, unusable, items):
    server.answer = unreadable_at_first(range(items - unusable, items))
    point_at(server, "concurrency = 1")
    assert rows(VOTE, range(items)).attrs["replies"]["unusable"] == unusable


def test_a_good_model_or_entry_does_not_hide_a_bad_one(server):
    def mixed(item):
        yield [ask("simulated:", user(item), ["x", "y"]) for _ in range(30)]
        yield ask(MODEL, user(item), read=float)
        return []

    plan = {"good": conversations(once(), range(100, 200)), "bad": conversations(mixed, range(5))}
    with pytest.raises(BsyncError, match=f"(?s)'bad', 5 of 5 .* of {MODEL}.*`read` found no value"):
        collect(plan, 1000)


def test_blank_replies_count_while_the_server_answers_others(server):
    server.answer = lambda r: completion("" if int(r.prompt.split()[0]) % 3 == 1 else "A")
    with pytest.raises(BsyncError, match="(?s)first attempts.*empty"):
        rows(VOTE, range(60))


@pytest.mark.parametrize("share", [5, -0.1, "0.1", float("nan"), None])
def test_the_limit_is_a_share(share):
    with pytest.raises(BsyncError, match="allow_unusable is a share"):
        conversations(VOTE, [0], allow_unusable=share)


def test_a_run_that_completes_plays_each_item_once_on_real_replies(server):
    started, heard = [], []

    def function(item):
        started.append(item)
        for step in range(2):
            heard.append((yield ask(MODEL, user(f"{item} {step}"))).text)
        return []

    rows(function, range(2))  # Part of the next run is then in the log.
    for allowed in (4, 0):
        del started[:], heard[:]
        rows(function, range(4), allowed)
        assert started == [0, 1, 2, 3]
        assert sorted(heard) == sorted(call["reply"] for call in logged())


@pytest.mark.parametrize(
    ("reply", "options", "warns"),
    [
        (lambda request: "A", {"options": ["x", "y"]}, True),
        (lambda request: "Quite so.", {}, True),
        (lambda request: "Quite so.", {"temperature": 0}, False),
        (lambda request: f"About {request.seed}.", {}, False),
    ],
)
def test_a_server_that_does_not_sample_is_warned_of(server, capsys, reply, options, warns):
    server.answer = lambda request: completion(reply(request))
    for allowed in (16, 0):
        rows(once(**options), ["same"] * 16, allowed)
        assert ("same reply 15 times out of 15" in capsys.readouterr().err) == warns


@pytest.mark.parametrize(
    ("model", "table", "options"),
    [
        (MODEL, 'json_mode = "json_object"', {}),
        (MODEL, 'json_mode = "json_schema"', {"options": ["x", "y"]}),
        (MODEL, 'dtype = "bfloat16"', {}),
        (MODEL, 'temperature = "omit"', {"temperature": 0}),
        ("local:x/y", "extra = {top_k = 1}", {}),
        ("local:x/y", 'seed = "omit"', {}),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_refused_before_any_call(server, model, table, options):
    Path("study.toml").write_text(f'[models."{model}"]\nbase_url = "{server.url}"\n{table}')
    with pytest.raises(BsyncError, match=f"`ask`.*{table.split()[0]}"):
        rows(once(model=model, **options), [0])
    assert not server.requests


def test_json_mode_is_obeyed_once_the_request_says_what_json(server):
    point_at(server, 'json_mode = "json_object"')
    server.answer = Script(completion('{"x": 0.5, "y": 0.5}'))
    rows(once(categories=["x", "y"]), [0])
    assert server.requests[0].body["response_format"] == {"type": "json_object"}


def test_a_run_meets_the_same_checks_with_a_limit_of_its_own(server):
    def run(**options):
        plan = {"run": experiment(MODEL, questions="knowledge").run(["nosync"], 20, **options)}
        return collect(plan, 1000)["run"]

    server.answer = lambda request: completion(
        "Hmm." if request.seed % 10 < 3 else "AB"[request.seed % 7 % 2]
    )
    assert "first attempts were unusable" in run().warnings()[0]
    paid = len(server.requests)
    with pytest.raises(BsyncError, match=r"(?s)in 'run'.*'Hmm.'.*allow_unusable=0.05"):
        run(allow_unusable=0.05)
    point_at(server, 'dtype = "bfloat16"')
    with pytest.raises(BsyncError, match="cannot obey dtype"):
        run()
    assert len(server.requests) == paid


def test_a_function_obeys_its_table():
    def echo(messages, **options):
        return repr((messages, options))

    table = 'system_role = false\nmax_tokens = 9\nseed = "omit"\ntemperature = "omit"'
    Path("study.toml").write_text(f'[models."function:echo"]\n{table}')
    chat = [{"role": "system", "content": "Be brief."}, *user("Go.")]
    (reply,) = rows(once(model=echo, messages=chat), [0]).reply
    assert reply.text == repr((user("Be brief.\n\nGo."), {"categories": (), "max_tokens": 9}))
