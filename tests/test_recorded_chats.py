"""The committed logs of conversations, read from their raw lines without the package."""

import json
import random
import re
from collections import defaultdict
from itertools import product
from math import prod
from statistics import mean

import pytest
from raw_logs import read_log
from studies import ROOT, published

LOGS = sorted(ROOT.glob("data/runs/*_conversations_*.jsonl"))
QUESTIONS = map(json.loads, (ROOT / "data/questions/knowledge.jsonl").read_bytes().splitlines())
RIGHT = {q["question"]: q["choices"]["ABCD".index(q["answer"])] for q in QUESTIONS}

TASKS = json.loads((ROOT / "data/questions/hidden.json").read_bytes())
WHY = "Tell the others why"


def logs_of(*models):
    logs = [log for log in LOGS if log.name.startswith(models)]
    return pytest.mark.parametrize("log", logs, ids=lambda log: log.name.partition("_")[0])


@logs_of("")
def test_it_is_described_and_every_vote_is_its_seeds_draw(log):
    (header, calls), readme = read_log(log), (ROOT / "data/README.md").read_text()
    assert f"{header['key']}` | {len(calls):,} |" in readme
    assert header["served"].partition("@")[2] in readme
    for call in (call for call in calls if call["options"]):
        letters = "ABCD"[: len(call["options"])]
        assert random.Random(call["seed"]).choices(letters, call["vector"]) == [call["vote"]]


@logs_of("smollm2", "granite")
def test_the_pull_of_peers_and_of_dice_comes_back_from_the_raw_lines(log):
    header, calls = read_log(log)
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


@logs_of("granite", "smollm3")
def test_what_a_lone_expert_achieves_comes_back_from_the_raw_lines(log):
    (header, calls), votes, evidence, alone = read_log(log), [], [], []
    cut_off = 0
    for task in (task for task in TASKS if len(task["hidden_information"]) == 1):
        right = task["possible_answers"].index(task["correct_answer"])
        ours = [c for c in calls if task["description"] in c["chat"][0] and c["options"]]
        heard = [(c["chat"][2], c["vector"][right]) for c in ours if len(c["chat"]) == 3]
        talk = [(turn, p) for turn, p in heard if turn.count("- I pick") == 3]
        lone = [(turn, p) for turn, p in heard if turn.startswith("A colleague says")]
        alone.append([p if task["hidden_information"][0] in turn else -p for turn, p in lone])

        reasons = [
            p for turn, p in talk if re.search(r"pick \w+\. ", turn) and "it over." not in turn
        ]
        assert len(reasons) == 4
        whys = [c for c in calls if task["description"] in c["chat"][0] and WHY in c["chat"][-1]]
        cut_off += any(call["status"] == "truncated" for call in whys if not call["options"])
        votes.append(0)
        for rights in product((0, 1), repeat=4):
            chance = prod(
                p if is_right else 1 - p for p, is_right in zip(reasons, rights, strict=True)
            )
            votes[-1] += chance * [0, 0, 0.5, 1, 1][sum(rights)]

        fact, idle = (
            mean(p for turn, p in talk if "it over." in turn and task[field][0] in turn)
            for field in ("hidden_information", "idle_information")
        )
        evidence.append(fact - idle)

    findings = published(ROOT, "15_hidden_evidence")
    (name,) = (n for n in findings if "heard" in n and findings[n]["origins"] == [header["model"]])
    stated = re.search(r"\(([+-]?[\d.]+) points", findings[name]["text"].replace("−", "-"))
    assert float(stated[1]) == pytest.approx(100 * mean(evidence), abs=0.051)
    later = findings[name.replace("heard", "later")]["text"]
    stated = re.search(r"in place of an idle one, [a-z ]+ \(\+([\d.]+)", later)
    assert float(stated[1]) == pytest.approx(100 * mean(sum(ps) / 3 for ps in alone), abs=0.051)
    model = findings[name]["stamp"].removeprefix("recorded: ")
    apart = json.loads((ROOT / "paper/tables/hidden_apart.json").read_bytes())
    (row,) = (row for row in apart["rows"] if row[0] == "Hearing reasons")
    assert row[apart["columns"].index(f"{model}: a lone expert")] == str(cut_off)
    said = rf"{model} are right \d+% of the time before talk and {mean(votes):.0%} after"
    assert bool(re.search(said, findings["hidden_answer"]["text"])) == (not cut_off)
