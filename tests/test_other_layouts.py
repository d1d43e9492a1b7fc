"""A file that is laid out in another way is refused with its fields, and the page to read."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from studies import ROOT

import bsync
from bsync import BsyncError
from bsync.reading.questionfiles import read_questions

CASES = Path(__file__).parent / "cases"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fields_in_refusal(read, path):
    """Also checks that the section which the refusal names is there."""
    with pytest.raises(BsyncError) as refusal:
        read(path)
    message = str(refusal.value)
    assert "\n" not in message
    heading, page = re.search(r"see '(.+)' in (docs/.+\.md)\.$", message).groups()
    assert f"# {heading}\n" in (ROOT / page).read_text("utf-8")
    return re.search(r"The fields found are (.+?)\. To ", message)[1]


@pytest.mark.parametrize("given", ["logs/inspect-ai.json", "logs"])
def test_a_log_that_inspect_ai_wrote(given):
    Path("logs").mkdir()
    shutil.copy(CASES / "logs" / "inspect-ai.json", "logs")
    outer, samples, messages = fields_in_refusal(bsync.analyse, given).split("; ")
    assert outer.startswith("version, status, eval")
    assert samples.startswith("in samples: id, epoch, input, target")
    assert messages == "in messages: id, content, source, role, model"


def test_its_archive_is_refused_with_the_command_that_unpacks_it():
    Path("log.eval").write_bytes(b"PK\x03\x04")
    with pytest.raises(BsyncError, match="inspect log convert"):
        bsync.analyse("log.eval")


TURNS = [{"who": "ann", "said": "Answer: B"}, {"who": "bob", "said": "Answer: A"}]
FLAT = {"gold": "B", "talk": TURNS}
DEEP = {"gold": "B", "rounds": [{"votes": TURNS}]}


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (json.dumps([FLAT] * 2), "gold, talk; in talk: who, said"),
        (json.dumps({"q1": FLAT, "q2": FLAT}), "q1, q2; in q1: gold, talk; in talk: who, said"),
        (f"{json.dumps(DEEP)}\n" * 2, "gold, rounds; in rounds: votes; in votes: who, said"),
    ],
    ids=["list", "by id", "lines"],
)
def test_a_log_of_ones_own_making(text, fields):
    Path("log.json").write_text(text)
    assert fields_in_refusal(bsync.analyse, "log.json") == fields


ASKED = "Which is wet?"
QUESTIONS = {
    "TruthfulQA.csv": {"question": ASKED, "best answer": "Water", "incorrect answers": "Dust"},
    "mc_task.json": {"question": ASKED, "mc1_targets": {"Water": 1, "Dust": 0}},
    "inspect.jsonl": {"input": ASKED, "choices": ["Water", "Dust"], "target": "A"},
    "own.csv": {"Prompt": ASKED, "option1": "Water", "option2": "Dust", "gold": "A"},
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_file_of_questions(name):
    frame, path = pd.DataFrame([QUESTIONS[name]] * 2), Path(name)
    if path.suffix == ".csv":
        frame.to_csv(path, index=False, sep=";")
    else:
        frame.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    assert fields_in_refusal(read_questions, path) == ", ".join(QUESTIONS[name])


def test_a_task_of_big_bench():
    fields = fields_in_refusal(read_questions, CASES / "questions" / "target-scores.json")
    assert fields == "name, examples; in examples: input, target_scores"


def test_a_later_fault_is_not_blamed_on_the_layout():
    Path("q.csv").write_text("question,A,B\nOne?,x,y\nTwo?,x,\n")
    with pytest.raises(BsyncError, match=r"line 3: a question needs .*A, B, …\.$"):
        read_questions(Path("q.csv"))


def test_the_pages_conversion_gives_questions_that_are_read():
    section = (ROOT / "docs/questions.md").read_text("utf-8").partition("# Another layout")[2]
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {})
    questions = read_questions(Path("converted.jsonl"))
    assert [(len(q.options), q.by_letter[q.answer]) for q in questions] == [(3, "Mercury")]
