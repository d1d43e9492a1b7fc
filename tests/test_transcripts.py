"""A transcript as a notebook shows it, and its file as far as that can be told with no browser."""

import html
import re
from base64 import b64decode
from functools import partial
from io import BytesIO, StringIO

import pandas as pd
import pytest
from chatter import AS_SHOWN, MODEL, many_calls, recorded
from PIL import Image
from studies import snapshot

from bsync import BsyncError, named
from bsync.notebook import ask, calls_of, collect, conversations, experiment, transcript
from bsync.publishing.transcripts import page_data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debate")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="module")
def plan(folder):
    return recorded(folder)


def headings(shown):
    return re.findall("^Call .*", str(shown), re.MULTILINE)


def one_agent(*prompts, reply="Fine."):
    """A table in which each call is a new chat of one prompt."""
    calls = many_calls(1, len(prompts))
    calls["messages"] = [[{"role": "user", "content": prompt}] for prompt in prompts]
    return calls.assign(text=reply, status="valid")


def test_it_marks_what_was_cut_off_unreadable_or_asked_again(plan):
    assert headings(transcript({"calm": plan["calm"]}, "trouble")) == [
        "Call 1 · round 1 · agent 0 [unusable] [cut off]",
        "Call 2 · round 1 · agent 1",
        "Call 3 · round 2 · agent 0",
        "Call 4 · round 2 · agent 1 [unusable] [unreadable]",
        "Call 5 · round 2 · agent 1 [asked again]",
    ]


def test_a_call_shows_its_new_turn_and_points_to_the_rest(plan):
    third = str(transcript(plan)).split("\n\n")[3]
    assert third.splitlines()[1:4] == [
        "  (3 earlier turns, as in call 1)",
        "  user:",
        "  | Your peer said: I am agent 1. Do you agree?",
    ]
    assert third.endswith("reply (picks No):\n  | B")


def test_a_shared_call_is_in_each_conversation_that_used_it(plan):
    calls = calls_of(plan)
    assert set(calls.query("round == 1").entry) == {"calm"}
    shown = transcript(calls, "tides", entry="urgent")
    assert ["[shared]" in line for line in headings(shown)] == [True, True, False, False]
    assert "You are agent 1." in str(shown) and "Decide now!" in str(shown)


def test_a_shared_call_stands_where_each_conversation_made_it(folder):
    echo = named(lambda messages: messages[-1]["content"], "echo")

    def says(words, item):
        for word in words:
            yield ask(echo, [{"role": "user", "content": word}], tags={"word": word})
        return []

    plan = {words: conversations(partial(says, words), ["x"]) for words in ("abc", "dcea")}
    collect(plan, 5)
    for words in plan:
        shown = str(transcript(plan, "x", entry=words))
        assert "".join(re.findall(r"^Call \d · word (\w)", shown, re.MULTILINE)) == words


def test_it_makes_no_call_writes_no_log_and_gives_the_same_bytes_again(plan, folder, tmp_path):
    before = snapshot(folder)
    first, second = transcript(plan), transcript(calls_of(plan))
    assert first._repr_html_() == second._repr_html_()
    assert (
        first.save(tmp_path / "a.html").read_bytes()
        == second.save(tmp_path / "new/b.html").read_bytes()
    )
    assert snapshot(folder) == before


def test_rows_that_are_kept_show_all_that_their_agent_saw(plan):
    shown = transcript(calls_of(plan).query("round == 2 and agent == 1"))
    assert headings(shown) == ["Call 1 · round 2 · agent 1"]
    assert re.findall(r"^  (\w+):", str(shown), re.MULTILINE) == [
        "system",
        "user",
        "assistant",
        "user",
    ]


def test_an_agents_text_stays_text(plan):
    shown = transcript(plan, "markup")
    markup = shown._repr_html_()
    assert AS_SHOWN in html.unescape(markup.replace("<br>", "\n"))
    assert not re.search("<script|<img src=x|[\x00-\x1f\u202e]", markup)
    assert markup.startswith('<div class="tex2jax_ignore mathjax_ignore">')
    assert not re.search("[\x00\x1b\u202e]", str(shown))


def test_a_picture_is_held_once_and_is_small_in_a_notebook(plan, tmp_path):
    shown = transcript(plan)
    (small,) = re.findall(r'base64,([^"]+)"', shown._repr_html_())
    assert Image.open(BytesIO(b64decode(small))).size == (240, 160)
    assert "Picture 1 again" in str(shown)
    page = shown.save(tmp_path / "all.html").read_text(encoding="utf-8")
    (whole,) = re.findall(r'image/png;base64,([^"]+)"', page)
    assert Image.open(BytesIO(b64decode(whole))).size == (600, 400)


def test_a_repeated_passage_is_folded_but_old_lines_in_a_new_order_are_not():
    rules = "Follow the rules. " * 15
    peers = [f"Agent {seat} holds " + "a firm view, " * 6 for seat in range(3)]
    prompts = [rules, *peers], [rules, "Round two."], peers[::-1]
    _, _, second, third = str(transcript(one_agent(*map("\n".join, prompts)))).split("\n\n")
    assert "| [Seen before: Follow the rules. Follow the rules. Foll…]\n  | Round two." in second
    assert all(peer in third for peer in peers)


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        (many_calls(1, 500), "the first 60 of 500 calls"),
        (one_agent("Go on.", reply="a" * 10**6 + " The end."), "997,009 more characters"),
        (one_agent(*(f"{n} " * 2000 for n in range(50))), "of 50 calls"),
    ],
    ids=["many calls", "a long reply", "long prompts"],
)
def test_a_notebook_stays_small_and_says_what_it_leaves_out(calls, words):
    markup = transcript(calls)._repr_html_()
    assert len(markup) < 100_000 and words in markup


def test_a_run_of_the_sources_protocol_has_one_too(folder):
    shown = transcript({"run": experiment("simulated:").run(["sync"], 2)})
    assert re.fullmatch(r"Call 1 · arm \w+ · rep 0 · round 1 · agent \d", headings(shown)[0])


def test_too_much_is_refused_and_no_file_is_left(tmp_path, monkeypatch):
    with pytest.raises(BsyncError, match="200,000 calls at most, not 200,001"):
        transcript(pd.DataFrame(index=range(200_001)))
    monkeypatch.setattr(page_data, "MOST_MEGABYTES", 1)
    with pytest.raises(BsyncError, match="holds 1 MB"):
        transcript(one_agent("é" * 600_000)).save(tmp_path / "big.html")
    assert not list(tmp_path.iterdir())


def test_bad_input_is_named(plan, tmp_path):
    calls = calls_of(plan)
    linked = one_agent([{"type": "image_url", "image_url": {"url": "pictures/cat.png"}}])
    (tmp_path / "taken.html").mkdir()
    faults = {
        r"the item 'tide'. There are \['tides', 'markup', 'trouble'\]": lambda: transcript(
            calls, "tide"
        ),
        "the entry 'slow'": lambda: transcript(calls, entry="slow"),
        "no calls to show": lambda: transcript(calls[calls.model != MODEL]),
        "'messages' is gone": lambda: transcript(calls.drop(columns="messages")),
        "through a file": lambda: transcript(pd.read_csv(StringIO(many_calls(1, 1).to_csv()))),
        "A plan is a dict": lambda: transcript(plan["calm"]),
        "cannot fetch 'pictures/cat.png'": lambda: str(transcript(linked)),
        "end its name in .html": lambda: transcript(calls).save(tmp_path / "study.toml"),
        "Cannot write": lambda: transcript(calls).save(tmp_path / "taken.html"),
    }
    for words, attempt in faults.items():
        with pytest.raises(BsyncError, match=words):
            attempt()
