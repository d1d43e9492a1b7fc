"""What a plan will cost, the cap on it, and the table of what it did cost."""

# ruff: noqa: F811  (the fixture `server` is imported)

import json
import math
import random
import re
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from loopback import Agents, Script, completion, with_logprobs
from PIL import Image
from test_conversations import LETTER, MODEL, logged, once, point_at, server, user  # noqa: F401

import bsync
from bsync import BsyncError, named
from bsync.notebook import (
    FOUR_ARMS,
    ask,
    calls_of,
    collect,
    conversations,
    experiment,
    load_questions,
    quote,
)
from bsync.study.caps import Caps
from bsync.tools.cli import main

PRICES = "price_in = 2.5\nprice_out = 10\n"
WORDS = [
    "the",
    "a",
    "of",
    "answer",
    "since",
    "because",
    "evidence",
    "seems",
    "clearly",
    "option",
    "rather,",
    "than",
    "1989",
    "I",
    "think.",
]
LIST_OF_TEXTS = {"type": "array", "items": {"type": "string"}}
COUNTERS = {
    "by characters": lambda text: len(text) // 4,
    "by words": lambda text: len(text.split()),
    "by words and signs": lambda text: len(re.findall(r"[A-Za-z]{1,6}|\S", text)),
}


def talker(count, share=1.0, mumbles=0.0):
    """A server whose replies take that share of their cap, and that bills as `count` does."""

    def answer(request):
        rng, length = random.Random(request.seed), round(share * request.body["max_tokens"])
        words = " ".join(rng.choices(WORDS, k=length))
        if request.prompt.endswith(LETTER):
            words = "Hmm." if rng.random() < mumbles else f"{words}\nAnswer: {rng.choice('ABCD')}"
        tokens_in = sum(count(message["content"]) + 4 for message in request.body["messages"])
        return completion(words, tokens_in, length)

    return answer


def bill(server):
    usages = [request.response.body["usage"] for request in server.requests]
    return sum(2.5 * u["prompt_tokens"] + 10 * u["completion_tokens"] for u in usages) / 1e6


def debate(question, until_agreed=False):
    """Three agents argue for three rounds, and each reads all that has been said."""
    chats = [user(question.prompt) for _ in range(3)]
    for round in (1, 2, 3):
        labels = [{"round": round, "agent": seat} for seat in range(3)]
        said = yield [
            ask(MODEL, c, max_tokens=200, tags=t) for c, t in zip(chats, labels, strict=True)
        ]
        minutes = "\n".join(f"Agent {seat}: {reply.text}" for seat, reply in enumerate(said))
        for chat, reply in zip(chats, said, strict=True):
            chat += [{"role": "assistant", "content": reply.text}, *user(minutes)]
        votes = yield [ask(MODEL, chat, question.options, max_tokens=8) for chat in chats]
        if until_agreed and len({reply.vote for reply in votes}) == 1:
            break
    return {"rounds": round}


def debates(count=8, function=debate):
    return {"debate": conversations(function, load_questions("knowledge")[:count])}


# Quotes


@pytest.mark.parametrize("counter", COUNTERS)
def test_a_debate_whose_replies_fill_their_cap_costs_between_a_third_of_the_most_and_it(
    server, counter
):
    point_at(server, PRICES)
    server.answer = talker(COUNTERS[counter], mumbles=0.03)
    quoted = quote(debates())
    assert not server.requests and not Path("data").exists()
    collect(debates(), 999)
    assert quoted.calls == 8 * 18 <= len(server.requests)
    assert quoted.most / 3 <= bill(server) <= quoted.most
    assert bill(server) / 2.5 < quoted.likely < bill(server)
    assert (quote(debates()).calls, quote(debates()).most) == (0, 0)


def test_the_most_allows_for_every_retry_that_the_plan_does(server):
    point_at(server, PRICES)
    server.answer = lambda request: completion("Hmm.", 5, 256)
    for share, calls in ((1, 120), (0.05, 5)):
        plan = {0: conversations(once(read=float), range(40), calls, allow_unusable=share)}
        server.requests.clear()
        most = quote(plan).most
        try:
            collect(plan, 999)
        except BsyncError as error:
            assert "unusable" in str(error) and share < 1
        assert len(server.requests) >= calls and bill(server) <= most < 1.1 * 120 * 2560 / 1e6


def test_a_function_that_stops_once_they_agree_is_quoted_for_never_agreeing(server):
    point_at(server, PRICES)
    stopping = debates(function=lambda question: debate(question, until_agreed=True))
    assert quote(stopping).most == pytest.approx(quote(debates()).most, rel=0.01)


def redraft(item):
    for _ in range(8):
        score = yield ask(MODEL, user(f"Score {item}."), read=float, max_tokens=20)
        if score.value >= 8:
            break
    return []


def while_high(item):
    for _ in range(8):
        if (yield ask(MODEL, user(f"Score {item}."), read=float, max_tokens=20)).value < 2:
            break
    return []


def by_line(item):
    ideas = yield ask(MODEL, user(f"List {item}."), max_tokens=60)
    yield [ask(MODEL, user(f"Score {line}"), max_tokens=20) for line in ideas.text.splitlines()]
    return []


def by_element(item):
    ideas = yield ask(MODEL, user(f"Array {item}."), max_tokens=60, schema=LIST_OF_TEXTS)
    yield [ask(MODEL, user(f"Score {idea}"), max_tokens=20) for idea in ideas.value]
    return []


@pytest.mark.parametrize("function", [redraft, while_high, by_line, by_element])
def test_the_most_holds_where_the_replies_decide_how_many_calls_follow(server, function):
    ideas = [f"A fine idea, number {n}." for n in range(10)]
    replies = {"Score": "5", "List": "\n".join(ideas), "Array": json.dumps(ideas)}
    point_at(server, PRICES)
    server.answer = lambda r: completion(
        replies[r.prompt.split()[0]], len(r.prompt) // 4, r.body["max_tokens"]
    )
    most = quote({0: conversations(function, range(12))}).most
    collect({0: conversations(function, range(12))}, 999)
    assert most / 3 <= bill(server) <= most
    assert quote({0: conversations(function, range(24))}).calls <= len(server.requests)
    if function in (by_line, by_element):  # Logged replies now stand in for the others.
        assert quote({0: conversations(function, range(24))}).calls == len(server.requests)


def test_another_functions_short_replies_do_not_lower_a_quote(server):
    point_at(server, PRICES)
    before = quote(debates()).likely
    collect({0: conversations(once(max_tokens=200), range(12))}, 12)
    assert quote(debates()).likely == before


def test_a_quote_says_what_a_later_step_would_fail_for(server):
    def later(item):
        yield ask(MODEL, user(item))
        yield ask(MODEL, [{"role": "user", "content": [Path("absent.png")]}])

    assert "There is no picture 'absent.png'" in str(quote({0: conversations(later, [0])}))
    with pytest.raises(BsyncError, match=r"write Path\('cat.png'\)"):
        ask(MODEL, [{"role": "user", "content": ["What is this?", "cat.png"]}])


def test_a_pilot_teaches_the_quote_how_long_the_replies_are(server):
    point_at(server, PRICES)
    server.answer = talker(COUNTERS["by characters"], share=0.1)
    blind = quote(debates(12)).likely
    collect(debates(2), 99)
    server.requests.clear()
    quoted = quote(debates(12))
    collect(debates(12), 999)
    assert quoted.likely == pytest.approx(bill(server), rel=0.35) and blind > 3 * bill(server)


def test_the_sources_protocol_is_quoted_to_the_call_and_within_three_times(server):
    def filling(request):
        response = Agents(own=0.3, peer=0.3)(request)
        response.body["usage"]["completion_tokens"] = 256
        response.body["usage"].pop("total_tokens")
        return response

    point_at(server, PRICES)
    server.answer = filling
    plan = {0: experiment(MODEL, "beliefs").run(FOUR_ARMS, 2)}
    quoted = quote(plan)
    collect(plan, quoted.calls)
    assert quoted.calls == len(server.requests) == 280 and "may vary" not in str(quoted)
    assert quoted.most / 3 <= bill(server) <= quoted.most


def test_with_no_price_a_quote_gives_tokens_and_says_how_to_set_one(server):
    quoted = quote(debates(1))
    assert (quoted.calls, quoted.likely, quoted.most) == (18, None, None)
    assert f"{quoted.tokens_in:,} tokens in" in str(quoted)
    assert f'price_in and price_out, per million tokens, under [models."{MODEL}"]' in str(quoted)
    assert quote({0: conversations(once(model="local:x/y"), [0])}).most == 0


def test_a_plan_that_cannot_be_played_to_its_end_has_no_most(server):
    def picky(item):
        reply = yield ask(MODEL, user(item), read=lambda text: json.loads(text)["steps"])
        yield [ask(MODEL, user(step)) for step in reply.value or ()]
        return []

    point_at(server, PRICES)
    quoted = quote({0: conversations(picky, range(3))})
    assert quoted.most == math.inf and "at least 3 new calls" in str(quoted)
    assert "Collect one item first" in str(quoted)
    server.answer = Script(completion('{"steps": [1, 2]}'))
    collect({0: conversations(picky, range(1))}, 3)
    quoted = quote({0: conversations(picky, range(3))})
    assert quoted.calls == 6 and quoted.most < 1


def test_a_dry_run_prints_both_figures(server):
    point_at(server, PRICES)
    dry = bsync.measure(MODEL, reps=1, dry_run=True)
    likely, most = map(
        float, re.search(r"about ([\d.]+) and at most ([\d.]+\d)", str(dry)).groups()
    )
    assert (likely, most) == pytest.approx((dry.to_dict()["cost"], dry.to_dict()["most"]), rel=0.01)
    assert 0 < likely < most


# The cap


def test_max_cost_alone_allows_calls_is_never_overrun_and_resumes(server, capsys):
    point_at(server, PRICES)
    server.answer, server.latency = talker(COUNTERS["by characters"]), 0.002
    made = []
    for _ in range(20):
        server.requests.clear()
        try:
            frame = collect(debates(4), max_cost=0.08)["debate"]
        except BsyncError as error:
            frame = None
            assert "max_cost 0.08" in str(error) and "resume" in str(error)
        made += server.seeds
        (line,) = re.findall(r"This run cost ([\d.]+), for (\d+) calls", capsys.readouterr().err)
        assert tuple(map(float, line)) == pytest.approx((bill(server), len(server.seeds)), rel=0.01)
        assert 0 < bill(server) <= 0.08
        if frame is not None:
            break
    assert len(frame) == 4 and len(made) == len(set(made)) == 4 * 18 > len(server.seeds)
    collect(debates(4), max_cost=0.08)
    assert "This run" not in capsys.readouterr().err


def test_the_first_cap_to_be_met_holds(server):
    point_at(server, PRICES)
    with pytest.raises(BsyncError, match="max_new_calls 7"):
        collect(debates(), 7, max_cost=100)
    with pytest.raises(BsyncError, match="One call could cost more"):
        collect(debates(), 99, max_cost=1e-6)
    assert len(server.requests) == 7


@pytest.mark.parametrize(
    ("model", "table", "words"),
    [
        (MODEL, "", "price_in and price_out"),
        (MODEL, "price_in = 0\nprice_out = 0", "cost nothing.*max_new_calls"),
        ("local:x/y", "", "cost nothing.*max_new_calls"),
    ],
)
def test_max_cost_alone_allows_no_call_that_it_could_not_stop(
    server, model, table, words, monkeypatch
):
    monkeypatch.setattr("bsync.calls.collector.check_ready", lambda *_, **__: None)
    point_at(server, table)
    with pytest.raises(BsyncError, match=words):
        collect({0: conversations(once(model=model), [0])}, max_cost=5)
    assert not server.requests


@pytest.mark.parametrize("cap", [-1, float("nan"), "five", True])
def test_a_cap_is_an_amount(cap):
    with pytest.raises(BsyncError, match="max_cost cannot be"):
        collect({}, max_cost=cap)


def test_a_test_of_the_server_is_within_the_cap_and_on_the_bill(server):
    point_at(server, f"{PRICES}logprobs = true")
    server.answer = lambda request: with_logprobs(("A", {"A": 0.7, "B": 0.3}))
    plan = {0: conversations(once(options=["x", "y"], temperature=0.5), range(3))}
    collect(plan, max_cost=1)
    assert len(server.requests) == 4
    assert calls_of(plan)["cost"].sum() == pytest.approx(bill(server))


def write_notebook(max_cost):
    Path("notebooks").mkdir(exist_ok=True)
    parameters = f"max_new_calls = 0\nmax_cost = {max_cost}"
    plan = f"""from bsync.notebook import ask, collect, conversations
def function(item):
    yield ask({MODEL!r}, [{{"role": "user", "content": "Go."}}])
    return []
plan = {{0: conversations(function, range(200))}}"""
    cells = [nbformat.v4.new_code_cell(source) for source in (parameters, plan)]
    cells[0].metadata["tags"], cells[1].metadata["tags"] = ["parameters"], ["plan"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "notebooks/mine.ipynb")


@pytest.mark.parametrize(
    ("in_the_cell", "in_the_study", "flags"),
    [
        (None, "", ["--max-cost", "0.02"]),
        (None, "", ["-p", "max_cost", "0.02"]),
        (0.02, "", []),
        (None, "[parameters]\nmax_cost = 0.02", []),
        (9, "", ["--max-cost", "0.02"]),
        (0.02, "", ["--max-calls", "999"]),
    ],
)
def test_a_build_obeys_max_cost_wherever_it_is_set(server, in_the_cell, in_the_study, flags):
    point_at(server, PRICES + in_the_study)
    write_notebook(in_the_cell)
    done = CliRunner().invoke(main, ["build", "mine", *flags])
    assert re.search(r"budget is spent \((--)?max.cost 0.02", done.stderr), done.output
    assert 0.01 < bill(server) <= 0.02


def test_a_build_spends_nothing_where_the_caps_disagree_or_no_call_is_allowed(server):
    point_at(server, f"{PRICES}[parameters]\nmax_cost = 5")
    write_notebook(0.02)
    assert "max_cost is 0.02 in" in CliRunner().invoke(main, ["build", "mine"]).stderr
    done = CliRunner().invoke(main, ["build", "mine", "--max-cost", "1", "--max-calls", "0"])
    assert "calls are missing" in done.stderr and not server.requests


def test_notebooks_pool_their_own_caps_and_the_rest_get_none():
    cells = {"a": {}, "b": {"max_cost": 1}, "c": {"max_cost": 2}, "d": {"max_new_calls": 5}}
    found = [(names, b.max_calls, b.max_cost) for names, b in Caps(cells, {}, {}).budgets()]
    assert found == [(["b", "c"], None, 3), (["d"], 5, None), (["a"], 0, None)]


# The table of calls


def test_each_call_has_a_labelled_row_and_the_costs_add_up_to_the_bill(server):
    point_at(server, PRICES)
    server.answer = talker(COUNTERS["by words"], share=0.2, mumbles=0.04)
    collect(debates(), 999)
    paid, before = len(server.requests), logged()
    calls = calls_of(debates())
    assert (len(server.requests), logged()) == (paid, before)
    assert len(calls) == paid > 8 * 18 and calls["cost"].sum() == pytest.approx(bill(server))
    assert (calls["status"] == "invalid").sum() == (calls["attempt"] > 0).sum() == paid - 8 * 18
    sent = sorted(json.dumps(request.body["messages"]) for request in server.requests)
    assert sorted(map(json.dumps, calls["messages"])) == sent
    spoken = calls.dropna(subset="round")
    assert spoken.groupby(["item", "round", "agent"]).size().tolist() == [1] * 72
    assert str(calls["round"].dtype) == "Int64" and set(calls["model"]) == {MODEL}
    truths = calls.dropna(subset="truth").groupby("item")["truth"].first()
    assert list(truths) == [question.answer for question in load_questions("knowledge")[:8]]


def test_a_tag_costs_nothing_and_a_shared_call_stands_once(server):
    point_at(server, PRICES)
    collect({0: conversations(once(), ["x", "y"])}, 2)
    plan = {name: conversations(once(tags={"arm": name}), ["x", "y"]) for name in "ab"}
    calls = calls_of(plan)
    assert quote(plan).calls == 0 and calls["cost"].sum() == pytest.approx(bill(server))
    assert calls[["entry", "item", "arm"]].to_numpy().tolist() == [["a", "x", "a"], ["a", "y", "a"]]
    assert calls["also_for"][1] == ({"entry": "b", "item": "y", "request_number": 1, "arm": "b"},)


def test_a_stopped_run_and_an_unbegun_one_give_the_calls_so_far(server):
    assert len(calls_of(debates())) == 0
    with pytest.raises(BsyncError, match="budget is spent"):
        collect(debates(), 31)
    calls = calls_of(debates())
    assert len(calls) == 31 and calls["cost"].isna().all()


def test_a_run_of_the_sources_protocol_has_its_calls_and_its_tests_of_the_server(server):
    point_at(server, PRICES)
    server.answer = Agents()
    plan = {0: experiment(MODEL, "scenes", agents=2).run(["nosync", "sync"], 1)}
    assert quote(plan).calls == 34
    frame = collect(plan, 34)[0].frame.query("condition == 'sync'").set_index(["round", "agent"])
    assert quote({0: plan[0].experiment.run(["nosync", "sync"], 2)}).calls == 32
    calls = calls_of(plan)
    assert calls["status"].value_counts().to_dict() == {"valid": 32, "check": 2}
    assert calls["cost"].sum() == pytest.approx(bill(server))
    for call in calls.query("arm == 'sync'").itertuples():
        assert call.value == tuple(frame.loc[call.round, call.agent].iloc[3:])
        assert call.messages[1]["content"][0]["image_url"]["url"].startswith("data:image/png")


def test_a_plan_of_text_is_not_charged_for_anothers_test_of_sight(server):
    def looks(item):
        yield ask(MODEL, [{"role": "user", "content": [Image.new("RGB", (9, 9)), "What is it?"]}])
        return []

    point_at(server, PRICES)
    server.answer = lambda request: completion("Purple.")
    of_pictures, of_text = {0: conversations(looks, [1])}, {0: conversations(once(), [1])}
    collect(of_pictures, quote(of_pictures).calls)
    collect(of_text, 1)
    assert list(calls_of(of_pictures)["status"]) == ["valid", "check"]
    assert list(calls_of(of_text)["status"]) == ["valid"]


def test_a_functions_calls_are_found_again_or_the_error_says_how():
    def agent(messages):
        return "Yes."

    plan = {0: conversations(once(model=agent), range(3))}
    with pytest.raises(BsyncError, match=r"bsync.named\(agent"):
        calls_of(plan)
    collect(plan, 3)
    assert list(calls_of(plan)["text"]) == ["Yes."] * 3
    collect({0: conversations(once(model=named(agent, "v1")), range(2))}, 2)
    assert len(calls_of({0: conversations(once(model=named(agent, "v1")), range(2))})) == 2


@pytest.mark.parametrize(
    ("tags", "words"),
    [(["round"], "tags is a dict"), ({"cost": 1}, "another name"), ({"a": [1]}, "A label is")],
)
def test_tags_are_labels_with_names_of_their_own(tags, words):
    with pytest.raises(BsyncError, match=words):
        ask(MODEL, user("Go."), tags=tags)


def test_a_draws_label_and_a_seed_say_which_requests_are_one_call(server):
    def function(item):
        options = [{"draw": "a"}, {"draw": "a"}, {"draw": 1}, {}, {"seed": 7}]
        replies = yield [ask(MODEL, user("Go."), **each) for each in options]
        return [{"said": reply.text} for reply in replies]

    said = list(collect({0: conversations(function, [0])}, 4)[0]["said"])
    assert said[0] == said[1] and len(set(said)) == 4 and 7 in server.seeds
