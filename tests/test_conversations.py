"""An experiment as a function: what it is sent, what it pays for, and how it fails."""

import json
import pkgutil
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from hashlib import sha256
from itertools import count
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from click.testing import CliRunner
from loopback import BLOCKED, Loopback, Script, completion
from studies import ROOT
from voters import write_questions

from bsync import BsyncError, named
from bsync.calls.backends import pacing
from bsync.calls.backends.model import Model, Reply
from bsync.notebook import ask, collect, conversations, experiment, load_questions
from bsync.study import notebooks
from bsync.study.build import Build
from bsync.tools.cli import main

MODEL, LETTER = "compatible:a", "Answer with the letter of one option, and nothing else."
GUIDE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/conversations.md").read_text(), re.S)[:4]


def chatty(request):
    rng = random.Random(request.seed)
    letter = request.prompt.endswith(LETTER)
    return completion(rng.choice("AB") if letter else f"I make it {rng.randrange(10**9)}.")


def point_at(server, table=""):
    Path("study.toml").write_text(f'[models."{MODEL}"]\nbase_url = "{server.url}"\n{table}')


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BSYNC_API_KEY", raising=False)
    with Loopback(chatty) as server:
        point_at(server)
        yield server


def user(text):
    return [{"role": "user", "content": str(text)}]


def rows(function, items, max_new_calls=1000, **options):
    return collect({"it": conversations(function, items, **options)}, max_new_calls)["it"]


def logged():
    lines = (log.read_bytes().splitlines()[1:] for log in Path("data/runs").glob("*.jsonl"))
    return [json.loads(line) for log in lines for line in log]


def forget():
    for log in Path("data/runs").glob("*.jsonl"):
        log.unlink()


def relay(item, ending="Go on.", model=MODEL):
    """Two draws, and then one call that shows both."""
    first = yield [ask(model, user("Begin.")) for _ in range(2)]
    chat = [*user("Begin."), {"role": "assistant", "content": first[0].text}]
    last = yield ask(model, chat + user(first[1].text) + user(ending))
    return [{"said": reply.text} for reply in (*first, last)]


def once(**options):
    def function(item):
        reply = yield ask(**{"model": MODEL, "messages": user(item)} | options)
        return {"reply": reply}

    return function


@pytest.mark.parametrize("example", GUIDE, ids=["reasons", "facts", "number", "argument"])
def test_the_guide_runs_as_it_is_and_on_a_server_and_then_offline(example, server):
    assert len(example.splitlines()) < 40
    exec(example, as_it_is := {})
    served = re.sub(r"ask\(\s*model", f"ask({MODEL!r}", example)
    exec(re.sub(r"max_new_calls=\d+", "max_new_calls=100", served), online := {})
    Path("study.toml").write_text("")
    exec(re.sub(r"max_new_calls=\d+", "max_new_calls=0", served), offline := {})
    assert offline["frame"].equals(online["frame"])
    assert online["frame"].shape == as_it_is["frame"].shape
    assert online["frame"].notna().all(axis=None) and as_it_is["frame"].notna().all(axis=None)
    assert len(server.requests) == len(set(server.seeds)) >= len(online["frame"])


def test_messages_go_as_they_are_and_options_add_only_the_instruction(server):
    chat = [
        {"role": "system", "content": " Be {brief}.\n"},
        *user("Which?\nA. é\nB. y"),
        {"role": "assistant", "content": "A"},
        *user("Sure?"),
    ]
    rows(once(messages=chat, max_tokens=7, temperature=0.25), [0])
    (reply,) = rows(once(messages=chat, options=["é", "y"], shown=("A", ["B"])), [0]).reply
    free, vote = (request.body for request in server.requests)
    assert (free["messages"], free["max_tokens"], free["temperature"]) == (chat, 7, 0.25)
    assert vote["messages"] == chat[:-1] + user(f"Sure?\n\n{LETTER}")
    assert (vote["max_tokens"], vote["temperature"]) == (256, 1)
    assert reply.valid and reply.vote == reply.text and reply.probabilities is None


def test_questions_have_their_options_prompt_answer_and_other_fields():
    Path("q.csv").write_text("question,A,B,answer,topic\nHot?,ice,fire,fire,heat\n")
    (q,) = load_questions("q.csv")
    assert (q.text, q.options, q.answer) == ("Hot?", ("ice", "fire"), "B")
    assert (q.prompt, q.fields) == ("Hot?\nA. ice\nB. fire", {"topic": "heat"})


def test_rows_come_in_the_order_of_the_items_beside_an_ordinary_run(server):
    server.latency = lambda request: random.Random(request.seed).random() / 50
    plan = {
        "words": conversations(relay, ["c", "a", "b"]),
        "records": conversations(relay, [{"n": 5}, {"n": 3}]),
        "none": conversations(relay, []),
        "arms": experiment("simulated:", questions="knowledge").run(["self"], 2),
    }
    found = collect(plan, 15)
    assert "".join(found["words"]["item"]) == "cccaaabbb"
    assert list(found["records"]["item"]) == [0, 0, 0, 1, 1, 1]
    assert list(found["none"]) == ["item"] and len(found["arms"].frame) == 20


# What is paid for


def test_equal_requests_are_separate_draws_and_equal_openings_are_shared(server):
    plan = {
        "one": conversations(relay, ["x", "x", "y"]),
        "other": conversations(lambda item: relay(item, "Stop."), ["x"]),
        "reseeded": conversations(relay, ["x"], seed=1),
    }
    one, other, reseeded = (list(frame.said) for frame in collect(plan, 13).values())
    assert other[:2] == one[:2]
    assert len({*one, *other, *reseeded}) == len(server.requests) == 9 + 1 + 3


def test_an_edit_pays_only_for_the_requests_that_it_changes(server):
    def paid(function, items):
        before = len(server.requests)
        return rows(function, items), len(server.requests) - before

    a, b, c = load_questions(write_questions(Path("q.jsonl"), 3))
    first, calls = paid(relay, [a, b])
    assert calls == 6
    again, calls = paid(relay, [c, replace(b, answer="D", fields={"new": 1})])
    assert calls == 3 and list(again.said[3:]) == list(first.said[3:])
    assert paid(lambda item: relay(item, "Stop."), [a, b, c])[1] == 3
    assert paid(relay, [replace(a, options=a.options[::-1])])[1] == 3
    point_at(server, "concurrency = 2")
    assert paid(relay, [a])[1] == 0
    point_at(server, "max_tokens = 9")
    assert paid(relay, [a])[1] == 3


def test_the_log_holds_each_text_once_and_gives_back_every_chat(server):
    rows(relay, range(5))
    (log,) = Path("data/runs").glob("*.jsonl")
    header = json.loads(log.read_text().partition("\n")[0])
    assert (header["version"], header["model"], header["server"]) == (4, MODEL, server.url)
    texts, chats = {}, {}
    for call in logged():
        texts |= call.get("texts", {})
        turns = (turn.split(":") for turn in call["chat"])
        chats[call["seed"]] = [{"role": role, "content": texts[name]} for role, name in turns]
        texts[sha256(call["reply"].encode()).hexdigest()[:12]] = call["reply"]
    assert chats == {request.seed: request.body["messages"] for request in server.requests}
    assert {log.read_text().count(text) for text in [*texts.values(), server.url]} == {1}


def test_cut_at_any_byte_the_log_resumes_to_the_same_rows(server):
    expected = rows(relay, range(3))
    (log,) = Path("data/runs").glob("*.jsonl")
    whole = log.read_bytes()
    for cut in range(0, len(whole), 397):
        log.write_bytes(whole[:cut])
        server.requests.clear()
        assert rows(relay, range(3)).equals(expected)
        assert len(server.requests) == 9 - max(0, whole[: cut + 1].count(b"\n") - 1)
    log.write_bytes(whole + whole.splitlines(keepends=True)[-1].replace(b"{", b'{"attempt":2,', 1))
    with pytest.raises(BsyncError, match=r"^\S+, line 11, is damaged"):
        rows(relay, range(3))


def test_another_server_under_the_same_name_is_warned_of(server, capsys):
    rows(relay, [0])
    with Loopback(chatty) as second:
        point_at(second)
        rows(relay, [0])
    said = capsys.readouterr().err
    assert server.url in said and second.url in said and not second.requests


# Replies


def test_read_asks_again_and_an_edit_of_it_reads_the_old_replies(server):
    server.answer = Script(*map(completion, ["", "many", "<think>7</think> 0 ", "x"]))
    (reply,) = rows(once(read=float), [0]).reply
    assert (reply.valid, reply.value, reply.text) == (True, 0.0, "0")
    assert server.seeds[0] == server.seeds[1] != server.seeds[2]
    assert rows(once(read=len), [0], 0).reply[0].value == 4
    (reply,) = rows(once(read=lambda text: None), [0], 0).reply
    assert (reply.valid, reply.value, reply.text) == (False, None, "0")


@pytest.mark.parametrize("text", ['{"answer": "B", "confidence": 0.8}', "[B] since it is large"])
def test_a_vote_in_brackets_keeps_its_words(server, text):
    server.answer = Script(completion(text))
    (reply,) = rows(once(options=["x", "y"], read=str), [0]).reply
    assert (reply.vote, reply.text, reply.value) == ("B", text, text)


@pytest.fixture
def interruptible():
    """A test run in the background hands down an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize(
    "step",
    [
        "bsync.calls.backends.served.ServedModel.submit",
        "bsync.calls.queue.read_answer",
        "bsync.calls.log.Log.append",
    ],
)
def test_an_interrupt_amid_the_bookkeeping_loses_no_call(server, monkeypatch, step):
    usual, uses = pkgutil.resolve_name(step), count()

    def interrupted(*arguments):
        result = usual(*arguments)
        while not server.requests:
            time.sleep(0.01)
        if not next(uses):
            signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        rows(once(), [0, 1])
    assert len(logged()) == len(server.requests) == 1


def test_a_shared_call_is_asked_again_for_the_stricter_reader_alone(server):
    server.answer = Script(completion("many"), completion("3"))
    plan = {read: conversations(once(read=read), [0]) for read in (str, int)}
    assert [frame.reply[0].value for frame in collect(plan, 2).values()] == ["many", 3]


@pytest.mark.parametrize("response, calls", [(completion("Hmm."), 3), (BLOCKED, 1)])
def test_a_vote_that_stays_unusable_is_none(server, response, calls):
    server.answer = Script(response)
    (reply,) = rows(once(options=["x", "y"]), [0]).reply
    assert (reply.valid, reply.vote, len(server.requests)) == (False, None, calls)


def test_prose_that_meets_its_cap_keeps_its_words_and_counts_as_unusable(server):
    server.answer = Script(completion("Well, since", finish_reason="length"))
    with pytest.raises(BsyncError, match="(?s)unusable.*max_tokens in `ask`"):
        rows(once(max_tokens=3), range(30))
    replies = rows(once(max_tokens=3), range(30), allow_unusable=1).reply
    assert {(r.valid, r.status, r.text) for r in replies} == {(False, "truncated", "Well, since")}


def test_failures_and_an_outage_change_no_row(server, monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_WAIT", 0.001)
    expected = rows(relay, range(20))
    forget()
    server.requests.clear()
    server.failure_rate = 0.1
    server.answer = lambda r: chatty(r) if r in server.requests[:25] else completion("")
    with pytest.raises(BsyncError, match="Stopped early.*Check the server"):
        rows(relay, range(20))
    server.answer = chatty
    assert rows(relay, range(20)).equals(expected)


def test_simulated_agents_mix_what_is_shown_and_know_the_answer_in_any_order():
    def function(q):
        mixed, turned, prose = yield [
            ask("simulated:self=0.25,peer=0.75", user(0), q.options, shown=("A", ["B", "C", "C"])),
            ask("simulated:skill=100", user(0), q.options[::-1]),
            ask("simulated:", user(0), read=float),
        ]
        assert list(mixed.probabilities.values()) == pytest.approx([0.25, 0.25, 0.5, 0])
        assert mixed.text == f"Answer: {mixed.vote}" and prose.text and prose.value is None
        return {"vote": turned.vote}

    questions = load_questions(write_questions(Path("q.jsonl"), 4))
    assert "".join(rows(function, questions, 0).vote) == "DCBA"
    assert not Path("data").exists()


# Models


def test_functions_mix_with_other_models_and_never_share_a_log(server):
    class Client:
        def __init__(self, text):
            self.text = text

    def asking(client):
        return lambda messages: client.text

    def mixed(item):
        served = yield ask(MODEL, user(item))
        echo, odds = yield [
            ask(
                named(lambda messages, max_tokens: messages[0]["content"][:max_tokens], "echo"),
                user(served.text),
                max_tokens=6,
            ),
            ask(named(lambda messages: [0, 1], "odds"), user(item), ["x", "y"]),
        ]
        return {"echo": echo.text, "odds": odds.probabilities, "vote": odds.text}

    expected = {"echo": "I make", "odds": {"A": 0, "B": 1}, "vote": "Answer: B"}
    for allowed in (6, 0):
        assert rows(mixed, ["a", "b"], allowed).iloc[1, 1:].to_dict() == expected
    assert len(list(Path("data/runs").glob("*.jsonl"))) == 3
    plan = {text: conversations(once(model=asking(Client(text))), [0]) for text in "ab"}
    assert [frame.reply[0].text for frame in collect(plan, 2).values()] == ["a", "b"]


def test_a_real_local_model_votes_and_writes_in_one_chat():
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"

    def function(question):
        chat = user(question.prompt)
        vote = yield ask(model, chat, question.options)
        chat += [{"role": "assistant", "content": vote.text}, *user("Explain at length.")]
        prose = yield ask(model, chat, max_tokens=3, temperature=0)
        return {"vote": vote, "prose": prose}

    frame = rows(function, load_questions("knowledge")[:1], 2)
    assert rows(function, load_questions("knowledge")[:1], 0).equals(frame)
    vote, prose = frame.iloc[0, 1:]
    assert vote.text == f"Answer: {vote.vote}" and 0.5 < vote.mass <= 1
    assert list(vote.probabilities) == list("ABCD")
    assert sum(vote.probabilities.values()) == pytest.approx(1, abs=1e-5)
    assert 1 <= len(prose.text.split()) <= 3 and not prose.valid


def test_no_conversation_waits_for_another(server):
    others_ended = threading.Event()

    def function(item):
        for step in range(3):
            yield ask(MODEL, user(f"{item} {step}"))
        return []

    def answer(request):
        if request.prompt == "2 2":
            others_ended.set()
        return replace(chatty(request), hold=others_ended if request.prompt == "1 0" else None)

    server.answer = answer
    point_at(server, "timeout = 20")
    rows(function, range(3))
    assert [request.prompt for request in server.requests[-2:]] == ["1 1", "1 2"]


def test_a_local_model_ends_conversations_before_it_opens_more_and_alone(monkeypatch):
    events = []

    class Local(Model):
        capacity = 2

        def __init__(self, name, settings):
            self.name = name

        def submit(self, request):
            events.append((self.name, int(request.turns[0][1])))
            future = Future()
            future.set_result(Reply("Yes.", self.name))
            return future

        def close(self):
            events.append((self.name, "closed"))

    def function(item):
        for _ in range(3):
            yield ask(item[0], user(item[1]))
        return []

    monkeypatch.setattr("bsync.calls.collector.open_model", Local)
    monkeypatch.setattr("bsync.calls.collector.check_ready", lambda *_, **__: None)
    rows(function, [(model, n) for n in range(9) for model in ("local:a", "local:b")])
    assert [name for name, _ in events] == ["local:a"] * 28 + ["local:b"] * 28
    asked = [n for _, n in events[:27]]
    assert max(len(set(asked[:i]) & set(asked[i:])) for i in range(27)) <= 2


# Counting and caps


def endless(item, model=MODEL):
    for step in count():
        yield [ask(model, user(step))]


def test_the_error_counts_what_is_missing_and_that_allowance_is_enough(server):
    with pytest.raises(BsyncError, match="That means 12 new calls.*may vary.*max_new_calls = 12"):
        rows(relay, range(4), 0)
    with pytest.raises(BsyncError, match=r"max_new_calls 5\) after 5 calls, with about 7 to go"):
        rows(relay, range(4), 5)
    with pytest.raises(BsyncError, match="That means 7 new calls"):
        rows(relay, range(4), 0)
    assert len(rows(relay, range(4), 7)) == len(server.requests) == 12


def test_a_count_ends_where_a_stand_in_breaks_the_function():
    def function(item):
        reply = yield ask(MODEL, user(item))
        yield ask(MODEL, user(reply.text.split("make it")[1]))
        return []

    with pytest.raises(BsyncError, match="at least 2 new calls"):
        rows(function, range(2), 0)
    rows(function, range(2), 4)


def test_the_caps_hold_against_a_function_without_end(server):
    with pytest.raises(BsyncError, match="at least 300 new calls"):
        rows(endless, range(100), 0)
    with pytest.raises(BsyncError, match="budget is spent"):
        rows(endless, range(3), 20)
    assert len(server.requests) == len(logged()) == 20
    with pytest.raises(BsyncError, match="max_new_calls cannot be -1"):
        rows(endless, range(3), -1)
    with pytest.raises(BsyncError, match="item 0.*not ended after 2,00. steps"):
        rows(lambda item: endless(item, "simulated:"), range(3))


def write_notebook(*sources):
    Path("notebooks").mkdir()
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata["tags"] = ["plan"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "notebooks/mine.ipynb")


def test_a_build_counts_and_keeps_to_its_cost_however_long_the_chat_grows(server):
    write_notebook(f"""from bsync.notebook import ask, conversations
def growing(item):
    chat = []
    while True:
        chat.append({{"role": "user", "content": "word " * 100}})
        yield ask({MODEL!r}, chat, max_tokens=1000)
plan = {{"it": conversations(growing, range(8))}}""")
    server.answer = lambda r: completion("So.", 100 * len(r.body["messages"]), 1000)
    point_at(server, "price_in = 1000\nprice_out = 1000")
    dry = CliRunner().invoke(main, ["build", "mine", "--dry-run"]).stdout
    assert "at least 208 new calls" in dry and not server.requests and not Path("data").exists()
    real = CliRunner().invoke(main, ["build", "mine", "--max-calls", "99", "--max-cost", "12"])
    spent = sum(call["tokens_in"] + call["tokens_out"] for call in logged()) / 1000
    assert "--max-cost 12" in real.stderr and 8 < spent <= 12


def test_a_kernel_reads_what_the_build_recorded_of_a_function(tmp_path):
    plan = GUIDE[2].partition("frame =")[0] + "plan = {0: conversations(delphi, quantities)}"
    write_notebook(plan, "print(collect(plan)[0].estimate.count())")
    build = Build(["mine"], {"max_new_calls": 30})
    build.collect()
    done = notebooks.execute(build.notebooks["mine"], {}, tmp_path)
    assert done.cells[1].outputs[0].text == "30\n"


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGTERM", "SIGHUP"])
def test_a_stopped_script_resumes_and_only_a_kill_loses_the_calls_in_flight(server, stop):
    release = threading.Event()
    server.answer = lambda r: replace(chatty(r), hold=None if r in server.requests[:9] else release)
    script = f"""import signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)
from bsync.notebook import ask, collect, conversations
def function(item):
    yield ask({MODEL!r}, [{{"role": "user", "content": str(item)}}])
    return []
collect({{0: conversations(function, range(30))}}, 30)"""
    process = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE)
    try:
        server.wait_for(9 + 8, timeout=60)
        process.send_signal(signal.Signals[stop])
        with pytest.raises(subprocess.TimeoutExpired) if stop != "SIGKILL" else nullcontext():
            process.wait(1 if stop != "SIGKILL" else 60)
        release.set()
        said = process.communicate(timeout=60)[1].decode()
    finally:
        process.kill()
    assert process.returncode == -signal.Signals[stop] and "Traceback" not in said
    assert ("This run made 17 calls" in said) == (stop != "SIGKILL")
    assert len(logged()) == (9 if stop == "SIGKILL" else 17)
    assert bool(list(Path("data/runs").glob("*.lock"))) == (stop == "SIGKILL")
    rows(once(), range(30))
    assert not list(Path("data/runs").glob("*.lock"))
    assert Counter(Counter(server.seeds).values())[2] == (8 if stop == "SIGKILL" else 0)


# Mistakes


def forgets_to_yield(item):
    return [ask(MODEL, user(item))]


def forgets_one_yield(item):
    yield []
    reply = ask(MODEL, user(item))
    return [{"vote": reply.vote}]


def yields_text(item):
    yield ["Hello"]


def returns_nothing(item):
    yield []


@pytest.mark.parametrize(
    "function, words",
    [
        (forgets_to_yield, "never yields"),
        (forgets_one_yield, r"no 'vote'.*yield it\n  Line \d+, in forgets_one_yield: return"),
        (yields_text, r"`ask` returns, not \['Hello'\].\n  Line \d+, in yields_text: yield"),
        (returns_nothing, "return its rows"),
        (once(model="olama:x"), "Did you mean 'ollama'"),
        (once(model=None), "name or a function"),
        (once(messages="Hello"), "Give a list"),
        (once(messages=[{"role": "user", "content": None}]), "A message is"),
        (once(messages=[{"role": "usr", "content": ""}]), "A message is"),
        (once(messages=user("\ud83d")), "A message is"),
        (once(options="AB"), "2 to 26 texts"),
        (once(max_tokens=0), "max_tokens"),
        (once(temperature=float("nan")), "temperature"),
        (once(options=["x", "y"], shown=("A", ["C"])), "shown is"),
    ],
)
def test_a_mistake_in_the_function_names_the_item_and_costs_nothing(server, function, words):
    with pytest.raises(BsyncError, match=f"failed on item 0, 'pears'.*{words}"):
        rows(function, ["pears"])
    assert not server.requests


@pytest.mark.parametrize("items", ["knowledge", 3, pd.DataFrame({"a": [1]}), [object()], count()])
def test_items_that_cannot_be_meant_are_refused(items):
    with pytest.raises(BsyncError, match="item"):
        conversations(relay, items)


def test_a_function_in_the_wrong_place_is_pointed_to_the_right_one():
    with pytest.raises(BsyncError, match="conversations"):
        experiment(chatty)
    with pytest.raises(BsyncError, match=r"conversations\(function, items\)"):
        collect({"it": relay})


@pytest.mark.parametrize("where", ["function", "read"])
def test_an_exception_shows_its_line_and_loses_no_reply(server, where):
    def check(item, text):
        return json.loads("{}")["missing"] if item == 5 else text

    def function(item):
        read = (lambda text: check(item, text)) if where == "read" else None
        check(item, (yield ask(MODEL, user(item), read=read)))
        return []

    server.latency = lambda request: 0 if request.prompt in "05" else 0.2
    with pytest.raises(
        BsyncError, match="item 5, 5. KeyError: 'missing'\n.* in check: return json"
    ):
        rows(function, range(12))
    assert 5 < len(logged()) == len(server.requests)
    rows(once(), range(12))
    assert len(server.requests) == 12
