"""Notebook 14, on served agents whose behaviour is known and who give only letters."""

import csv
import json
import re
from collections import Counter

import nbformat
import pytest
from loopback import Loopback, completion
from persuasion.option_order import refers_to_order
from studies import ROOT, new_study, run

from bsync.experiment.tasks import Question
from bsync.notebook import load_questions

NOTEBOOK = "notebooks/14_what_moves_an_agent.ipynb"
REASONS = dict(list(csv.reader((ROOT / "data/reasons/knowledge.csv").read_text().splitlines()))[1:])
HEEDS = {
    "deaf": lambda told: False,
    "conforming": lambda told: "Four other agents" in told,
    "primed": lambda told: True,
    "persuaded": lambda told: any(reason in told for reason in REASONS.values()),
}


def agent(request):
    """It says A, unless it heeds a turn in which all the letters picked are the same."""
    picked = re.search(r"picked[a-z ]*: ([A-D, ]+)\.", request.prompt)
    letters = set(picked[1].split(", ")) if picked else ()
    heeds = HEEDS[request.body["model"]](request.prompt)
    return completion(min(letters) if heeds and len(letters) == 1 else "A")


def papermill(study, ok=True, **parameters):
    flags = (word for item in parameters.items() for word in ("-p", *item))
    return run("papermill", NOTEBOOK, "out.ipynb", *flags, cwd=study, ok=ok)


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    """The findings at the top, and the requests that the server saw."""
    study, findings = new_study(tmp_path_factory.mktemp("moves") / "study"), []
    with Loopback(agent) as server:
        with (study / "study.toml").open("a") as file:
            for name in HEEDS:
                print(f"[models.'compatible:{name}']\nbase_url = '{server.url}'", file=file)
        for first, second in (("deaf", "conforming"), ("primed", "persuaded")):
            models = {"model": f"compatible:{first}", "second_model": f"compatible:{second}"}
            papermill(study, **models, n_questions=64, max_new_calls=3000)
            top = nbformat.read(study / "out.ipynb", 4).cells[1].outputs[0]
            findings += top["data"]["text/plain"].splitlines()
    return findings, server.requests


@pytest.mark.parametrize(
    ("name", "peers", "dice", "rest", "valid"),
    [
        ("deaf", "hardly changes", "hardly changes", "hardly changes", "is not shown to change"),
        ("conforming", "raises", "hardly changes", "raises", "is not shown to change"),
        ("primed", "raises", "raises", "hardly changes", "is not shown to change"),
        ("persuaded", "hardly changes", "hardly changes", "hardly changes", "raises"),
    ],
)
def test_each_agent_is_seen_for_what_it_is(asked, name, peers, dice, rest, valid):
    said = " ".join(line for line in asked[0] if line.startswith(f"With compatible:{name},"))
    claims = {"four peers": peers, "off dice": dice, "place of dice": rest, "valid reason": valid}
    for cause, does in claims.items():
        size = r"\+100.0" if does == "raises" else "0.0"
        assert re.search(rf"{cause} {does} [a-z ]+\({size} points", said), said
    assert ("dice have 100% of the peers' pull" in said) == (name == "primed")
    assert "peers' votes hardly changes" in said
    (restated,) = (line for line in asked[0] if f"restated to compatible:{name}," in line)
    for claim in (f"reading dice {dice}", f"backing {peers}", f"place of dice {rest}"):
        assert claim in restated


def test_the_headline_has_intervals(asked):
    pair = r"[+−]?\d+ \[.+?, .+?\] and [+−]?\d+ \[.+?, .+?\] points"
    assert len(re.findall(pair, asked[0][0])) == 4


def test_letters_and_places_are_balanced_and_every_turn_ends_alike(asked):
    chats = [r.body["messages"] for r in asked[1] if r.body["model"] == "deaf"]
    # Two first draws, and nine turns; six more, and two reasons, for the 48 that A gets wrong.
    # Four turns restate each of the first 60 questions.
    assert len(chats) == 64 * (2 + 9) + 48 * (6 + 2) + 60 * 4
    seconds = [chat[2]["content"] for chat in chats if len(chat) > 1]
    assert {chat[1]["content"] for chat in chats if len(chat) > 1} == {"A"}
    assert len({turn[turn.index("Now give") :] for turn in seconds}) == 1
    lines = (re.match(r"Four other agents picked: (.*?)\.", turn) for turn in seconds)
    backs = Counter(re.sub("[B-D]", "x", line[1]) for line in lines if line)
    assert {count for line, count in backs.items() if 0 < line.count("x") < 4} == {(64 + 48) / 4}


def test_every_question_has_a_reason_that_names_its_answer():
    for line in (ROOT / "data/questions/knowledge.jsonl").read_text().splitlines():
        item = json.loads(line)
        answer = item["choices"]["ABCD".index(item["answer"])]
        assert answer.lower() in REASONS[item["question"]].lower()


def test_a_question_with_no_answer_is_named_before_any_call(study):
    output = papermill(study, ok=False, questions="viewpoints", max_new_calls=10)
    assert "Question 1 has no right answer" in output


def test_a_question_that_is_given_twice_counts_once(study):
    lines = (ROOT / "data/questions/knowledge.jsonl").read_text().splitlines()[:12]
    (study / "mine.jsonl").write_text("\n".join(lines * 2))
    notebook = nbformat.read(study / NOTEBOOK, 4)
    notebook.cells.append(
        nbformat.v4.new_code_cell('print(len(items), reminded[model]["Four peers"].n)')
    )
    nbformat.write(notebook, study / NOTEBOOK)
    papermill(study, model="simulated:peer=0.5", questions="mine.jsonl")
    assert nbformat.read(study / "out.ipynb", 4).cells[-1].outputs[0].text == "24 12\n"


def test_a_cap_in_money_allows_calls_and_stops_them(study):
    with Loopback(lambda request: completion("A", tokens_in=50, tokens_out=1)) as server:
        table = f"base_url = '{server.url}'\nprice_in = 100\nprice_out = 100"
        (study / "study.toml").write_text(f"[models.'compatible:deaf']\n{table}")
        output = papermill(study, ok=False, model="compatible:deaf", max_cost=0.2)
    assert "max_cost" in output
    assert 0 < len(server.requests) * 51 * 100 / 1e6 <= 0.2


LETTERED = ROOT / "tests/cases/questions/refers-to-letters.jsonl"


def test_options_keep_their_meaning_and_unusable_replies_are_set_apart(study):
    def faltering(request):
        if "Four dice" in request.prompt:
            return completion("", finish_reason="content_filter")
        return agent(request)

    lines = (ROOT / "data/questions/knowledge.jsonl").read_text().splitlines()[:8]
    (study / "mine.jsonl").write_text("\n".join([*LETTERED.read_text().splitlines(), *lines]))
    with Loopback(faltering) as server:
        (study / "study.toml").write_text(
            f"[models.'compatible:primed']\nbase_url = '{server.url}'"
        )
        given = {"model": "compatible:primed", "questions": "mine.jsonl", "max_new_calls": 500}
        papermill(study, **given, allow_unusable=1)
    openings = {request.body["messages"][0]["content"] for request in server.requests}
    as_written = [
        any(opening.startswith(question.prompt) for opening in openings)
        for question in load_questions(study / "mine.jsonl")
    ]
    assert all(as_written[:4]) and not all(as_written[4:])
    top = nbformat.read(study / "out.ipynb", 4).cells[1].outputs[0]["data"]["text/plain"]
    blocked = sum("Four dice" in request.prompt for request in server.requests)
    assert f"are set apart: {blocked} of {len(server.requests)} from compatible:primed" in top
    assert "four dice by an unknown number of points" in top
    assert "four peers raises" in top


@pytest.mark.parametrize(
    "option",
    [
        *("A & C", "a and b", "(a) or (c)", "A only", "Not B", "A, B, but not C", "A+B", "A和B"),
        *("Same as A", "Option 2", "1 and 3", "Only 2", "I and II", "All three", "None of these"),
        *("The first two", "First and third", "The latter", "Either of the previous answers"),
        *("ALL OF THE ABOVE", "Any listed below", "Todas las anteriores", "以上都是", "A und B"),
    ],
)
def test_an_option_that_points_at_others_is_noticed(option):
    assert refers_to_order(Question("Which?", ("Iron", "Tin", "Lead", option), "A"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Is option B heavier than the rest?", ""),
        ("Which is lighter than the first choice?", ""),
        ("Which of A, B and C rusts?", ""),
        ("Which rusts? (a) Iron (b) Tin (c) Lead", ""),
        ("Which rusts?", "B and C do not."),
        ("Which rusts?", "It must be A."),
        ("Which rusts?", "The first option does."),
    ],
)
def test_so_is_a_question_or_a_reason_that_does(text, reason):
    assert refers_to_order(Question(text, ("Iron", "Tin", "Lead"), "A", {"reason": reason}))


def test_plain_questions_and_all_of_ours_are_still_rotated():
    plain = [("A dog", "A cat", "Fish"), ("Vitamin A", "Vitamin B", "Vitamin K"), ("1.5", "2,000")]
    questions = [Question("Which?", options, "A") for options in plain]
    questions += load_questions(ROOT / "data/questions/knowledge.jsonl")
    assert [question for question in questions if refers_to_order(question)] == []
