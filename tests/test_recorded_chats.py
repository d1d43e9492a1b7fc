"""The committed logs of conversations, read from their raw lines without the package."""

import hashlib
import json
import random
import re
from collections import defaultdict
from statistics import mean

import pytest
from studies import ROOT, published

LOGS = sorted(ROOT.glob("data/runs/*_conversations_*.jsonl"))
QUESTIONS = map(json.loads, (ROOT / "data/questions/knowledge.jsonl").read_bytes().splitlines())
RIGHT = {q["question"]: q["choices"]["ABCD".index(q["answer"])] for q in QUESTIONS}

each_log = pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name.partition("_")[0])


def read(log):
    header, *calls = map(json.loads, log.read_bytes().splitlines())
    texts = {}
    for call in calls:
        texts |= call.get("texts", {})
        texts[hashlib.sha256(call["reply"].encode()).hexdigest()[:12]] = call["reply"]
        call["chat"] = [texts[turn.partition(":")[2]] for turn in call["chat"]]
        call["options"] = json.loads(texts[call["options"]])
    return header, calls


@each_log
def test_it_is_described_and_every_vote_is_its_seeds_draw(log):
    (header, calls), readme = read(log), (ROOT / "data/README.md").read_text()
    assert f"{header['key']}` | {len(calls):,} |" in readme
    assert header["served"].partition("@")[2] in readme
    for call in calls:
        assert random.Random(call["seed"]).choices("ABCD", call["vector"]) == [call["vote"]]


@each_log
def test_the_pull_of_peers_and_of_dice_comes_back_from_the_raw_lines(log):
    header, calls = read(log)
    heard = defaultdict(dict)
    for call in calls:
        question, *later = call["chat"]
        alike = r"Four (other agents|dice) picked[a-z ]*: ([A-D]), \2, \2, \2\. Now"
        if later and (told := re.match(alike, later[1])):
            right = "ABCD"[call["options"].index(RIGHT[question.partition("\nA. ")[0]])]
            heard[told[1], later[0][-1], right, question][told[2]] = call["vector"]

    pulls = defaultdict(list)
    for (speaker, own, right, _), after in heard.items():
        (rival,) = after.keys() - {own, right}
        place = "ABCD".index(rival)
        pulls[speaker].append(after[rival][place] - after[own][place])

    findings = published(ROOT, "14_what_moves_an_agent")
    (said,) = (
        finding["text"]
        for name, finding in findings.items()
        if name.startswith("moves_following") and finding["origins"] == [header["model"]]
    )
    peers, dice = (100 * mean(pulls[speaker]) for speaker in ("other agents", "dice"))
    stated = re.findall(r"\(([+-]?[\d.]+) points", said.replace("−", "-"))
    assert [len(pull) for pull in pulls.values()] == [120, 120]
    assert list(map(float, stated)) == pytest.approx([peers, dice, peers - dice], abs=0.051)
