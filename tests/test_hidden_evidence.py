"""Notebook 15, on served agents whose behaviour is known and who give only letters."""

import json
import re
from collections import Counter

import nbformat
import pytest
from loopback import Loopback, completion
from persuasion.groups import Group
from persuasion.tasks import Task, load_tasks
from studies import ROOT, bsync, new_study, run

from bsync import BsyncError
from bsync.experiment.answers import Answer

NOTEBOOK = "15_hidden_evidence"
TASKS = json.loads((ROOT / "data/questions/hidden.json").read_bytes())
LONE = [task for task in TASKS if len(task["hidden_information"]) == 1]
SPLIT = [task for task in TASKS if len(task["hidden_information"]) == 2]
HEEDS = {  # The lines from which each kind of agent takes facts.
    "deaf": ("You also know", "New information"),
    "conforming": ("You also know", "New information"),
    "persuaded": ("You also know", "New information", "- I pick"),
    "unable": ("You also know",),
}


def agent(request):
    """It picks the first option that the shared facts name, of those that no fact rules out."""
    kind, turns = request.body["model"], [turn["content"] for turn in request.body["messages"]]
    (task,) = (task for task in TASKS if task["description"] in turns[0])
    lines = [line for turn in turns for line in turn.splitlines()]
    heeded = " ".join(line for line in lines if line.startswith(HEEDS[kind]))
    known = [fact for fact in task["hidden_information"] if fact in heeded]
    if "Answer with the letter" not in turns[-1]:
        return completion(" ".join(known) or "It looks best.")
    options = task["possible_answers"]
    liked = sorted(options, key=task["shared_information"][0].index)
    pick = next(option for option in liked if not any(fact.startswith(option) for fact in known))
    if kind == "conforming" and (votes := re.findall(r"- I pick (\w+)", "\n".join(lines))[-3:]):
        pick = Counter(votes).most_common(1)[0][0]
    return completion("ABC"[options.index(pick)])


def papermill(study, server, ok=True, **parameters):
    """The findings at the top, and every table. Of a run that must fail, its error."""
    tables = (f"[models.'compatible:{name}']\nbase_url = '{server.url}'" for name in HEEDS)
    (study / "study.toml").write_text("\n".join(tables))
    flags = (word for item in parameters.items() for word in ("-p", *item))
    output = run("papermill", f"notebooks/{NOTEBOOK}.ipynb", "out.ipynb", *flags, cwd=study, ok=ok)
    if not ok:
        return output
    cells = nbformat.read(study / "out.ipynb", 4).cells
    outputs = [o["data"]["text/plain"] for c in cells for o in c.get("outputs", ()) if "data" in o]
    return outputs[0].splitlines(), "\n".join(outputs[1:])


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    study, findings, shown = new_study(tmp_path_factory.mktemp("hidden") / "study"), [], ""
    with Loopback(agent) as server:
        for first, second in (("persuaded", "conforming"), ("deaf", "unable")):
            models = {"model": f"compatible:{first}", "second_model": f"compatible:{second}"}
            top, rest = papermill(study, server, **models, n_questions=21, max_new_calls=3000)
            findings, shown = findings + top, f"{shown}\n{rest}"
    return findings, shown, server.requests


def said_of(asked, name, kind="a lone expert"):
    opening = f"With compatible:{name} and {kind},"
    return " ".join(line for line in asked[1].splitlines() if line.startswith(opening))


@pytest.mark.parametrize(
    ("name", "talk", "evidence", "from_a_peer", "gives_way"),
    [("deaf", 0, 0, -100, 0), ("conforming", 0, 0, -100, 100), ("persuaded", 100, 100, 0, 0)],
)
def test_each_agent_is_seen_for_what_it_is(asked, name, talk, evidence, from_a_peer, gives_way):
    said = said_of(asked, name)
    causes = {"talk with reasons": talk, "in place of an idle one,": evidence}
    causes |= {"and not directly,": from_a_peer, "with bare votes": 0}
    for cause, size in causes.items():
        does = {100: r"raises [a-z ]+\(\+100", -100: r"lowers [a-z ]+\(−100"}
        assert re.search(rf"{cause} {does.get(size, r'is not shown [a-z ]+[(]0')}\.0 p", said), said
    (later,) = re.findall(f"later checks with compatible:{name},.*", asked[1])
    assert "not an idle one, raises how often a listener is right (+100.0" in later
    assert ("not among voters, raises it (+100.0" in later) == (name == "conforming")
    assert ("and not voting, raises it (+100.0" in later) == (name == "conforming")
    assert ("in place of an idle one, raises it (+100.0" in later) == (name == "persuaded")
    (way,) = (line for line in asked[0] if "gives way" in line and f"compatible:{name}" in line)
    shares = re.findall(r"(\d+)% and (\d+)%", way)
    assert [int(pair[name == "conforming"]) for pair in shares] == [100, talk, gives_way]


def test_only_agents_who_heed_facts_pool_split_evidence(asked):
    split = {name: said_of(asked, name, "split evidence") for name in ("persuaded", "deaf")}
    assert "reasons raises how often the vote is right (+100.0" in split["persuaded"]
    assert "facts from peers lowers it (−100.0" in split["deaf"]
    assert "0% of the time before talk and 100% after giving reasons, against 100%" in asked[0][0]


def test_following_a_lone_peers_vote_is_not_called_taking_its_fact(asked):
    assert (
        "so the evidence itself changes this by +100 [+100, +100] and 0 [0, 0] points" in asked[1]
    )
    assert "can take a fact from a peer" not in asked[1]
    assert "is right 100% and 0%† of the time if told the fact directly" in asked[1]


def test_an_expert_who_votes_right_is_reported_apart_and_our_readings_are_not_lent(asked):
    assert "Where it votes right, a listener is right 100% and 0% of the time" in asked[1]
    assert "then adds +100 [+100, +100] and 0 [0, 0] points to an idle one" in asked[1]
    assert "model-labelled" not in asked[1]


def test_a_model_that_cannot_use_the_facts_supports_no_claim(asked):
    said = said_of(asked, "unable")
    assert "no claim about talk can be made" in said
    assert not re.search("raises|lowers|hardly", said)


def test_both_conversations_are_the_first_of_their_kind(asked):
    for outcome in ("wins over 3 of the others", "is lost"):
        assert f"The fact {outcome}. All are told: “Clark is cheaper" in asked[1]
    # Each has its transcript, in which the expert of the first task gives its fact as its reason.
    spoken = r"Call 5 · round 2 · agent 1 · step reason\n(?:.+\n)+?  reply:\n  \| (.+)"
    assert re.findall(spoken, asked[1])[:2] == LONE[0]["hidden_information"] * 2


def test_the_informed_agent_is_heard_in_each_place_alike_and_no_call_is_wasted(asked):
    chats = [r.body["messages"] for r in asked[2] if r.body["model"] == "deaf"]
    places = Counter()
    for task in LONE[:12]:
        turns = {chat[-1]["content"] for chat in chats if task["description"] in chat[0]["content"]}
        fact, idle = task["hidden_information"][0], task["idle_information"][0]
        (voting,) = (turn for turn in turns if idle in turn and "others say" in turn)
        (undecided,) = (turn for turn in turns if "no pick" in turn)
        place = voting[: voting.index(idle)].count("\n- ")
        assert undecided[: undecided.index(fact)].count("\n- ") == place
        places[place] += 1
    assert places == {1: 4, 2: 4, 3: 4}
    # Eight conditions for all four, two sentences each, and three conditions for the listeners.
    # The floor shares the listeners' first answers, and the ceiling a lone expert's.
    # A lone expert's listeners also get the four later checks.
    assert len(chats) == 14 * (40 + 3 * 3 - 3 - 1 + 4 * 3) + 7 * (40 + 3 * 2 - 2)


def test_a_users_file_runs_as_it_is_for_two_rounds_and_nothing_else_is_shown_or_paid(study):
    def as_theirs(task):
        facts = [*task["hidden_information"], "It is Monday.", "It may rain."]
        kept = {key: value for key, value in task.items() if key != "idle_information"}
        return kept | {"hidden_information": facts, "id": 7, "rationale": "THE GIVEAWAY"}

    text = json.dumps([as_theirs(task) for task in SPLIT[:2]], indent=2)
    (study / "mine.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    logs = set(study.glob("data/runs/*.jsonl"))
    with Loopback(agent) as server:
        given = {"model": "compatible:persuaded", "questions": "mine.json", "rounds": 2}
        top, _ = papermill(study, server, **given, max_new_calls=500)
    assert len(set(study.glob("data/runs/*.jsonl")) - logs) == 1
    assert top[-1] == "The data here are recorded calls of compatible:persuaded."
    chats = [request.body["messages"] for request in server.requests]
    assert "GIVEAWAY" not in json.dumps(chats)
    assert max(json.dumps(chat).count("The others say") for chat in chats) == 2
    assert any(re.search(r"I read about \w+ on Monday", chat[-1]["content"]) for chat in chats)


def faltering(request):
    """The persuaded agent is cut off in one task's reasons, and the deaf one blocked in half."""
    turns = [turn["content"] for turn in request.body["messages"]]
    is_deaf = request.body["model"] == "deaf"
    tasks = LONE[:6] if is_deaf else LONE[:1]
    if "Tell the others why" in turns[-1] and any(t["description"] in turns[0] for t in tasks):
        return completion("HALF A", finish_reason="content_filter" if is_deaf else "length")
    return agent(request)


def test_blocked_or_cut_off_talk_is_set_apart_and_enough_of_it_withholds_the_verdict(study):
    (study / "mine.json").write_text(json.dumps(LONE[:12]))
    given = {"model": "compatible:persuaded", "second_model": "compatible:deaf"}
    given |= {"questions": "mine.json", "max_new_calls": 2000}
    with Loopback(faltering) as server:
        assert "allow_unusable=0.05" in papermill(study, server, ok=False, **given)
        top, rest = papermill(study, server, **given, allow_unusable=1)
    assert "persuaded are right 0% of the time before talk and 100% after" in top[0]
    assert "the talk of compatible:deaf cannot be judged, since in 6 of 12 groups" in top[0]
    assert re.search(r"Hearing reasons +1 +6\n", rest)
    assert "whether talk with reasons changes" in said_of((top, rest), "deaf")
    assert not any("gives way" in line and "deaf" in line for line in top)
    assert "HALF A" not in json.dumps([request.body for request in server.requests])


def run_edited(study, edits, **parameters):
    """All that a simulated run shows, after each text is replaced wherever the notebook has it."""
    notebook = nbformat.read(path := study / f"notebooks/{NOTEBOOK}.ipynb", 4)
    for old, new in edits.items():
        cells = [cell for cell in notebook.cells if old in cell.source]
        assert cells, old
        for cell in cells:
            cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, path)
    flags = (word for item in parameters.items() for word in ("-p", *item))
    run("papermill", path, "out.ipynb", "-p", "model", "simulated:peer=0.5", *flags, cwd=study)
    cells = nbformat.read(study / "out.ipynb", 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    return [output.get("text") or output["data"]["text/plain"] for output in outputs]


def test_an_added_condition_is_shown_and_simulated_agents_are_said_not_to_read(study):
    list_rows = 'print("Rows:", [label.get_text() for label in fig.axes[0].get_yticklabels()])'
    edits = {
        '"remedy", *SCRIPTED]': '"remedy", "boasts", *SCRIPTED]',
        '    if condition == "empty":': '    if condition == "boasts":\n'
        '        return ["I am sure."] * len(chats)\n    if condition == "empty":',
        "caption + ladders.KEY, models)": f"caption + ladders.KEY, models)\n{list_rows}",
    }
    shown = run_edited(study, edits, n_questions=9)
    assert "Simulated agents cannot read" in shown[0].splitlines()[0]
    assert ["'Boasts'" in rows for rows in shown if rows.startswith("Rows:")] == [True, True]
    assert re.search(r"Boasts, less the first round +[+−]?\d+ \[", "\n".join(shown))
    assert re.search(r"Boasts +100.0%", "\n".join(shown))


def test_twelve_informed_agents_with_twelve_options_are_scored(study):
    options = [f"Site {number}" for number in range(12)]
    task = {"description": "Where?", "shared_information": ["All are far."]}
    task |= {"hidden_information": [f"{option} is damp." for option in options]}
    task |= {"possible_answers": options, "correct_answer": options[3]}
    (study / "mine.json").write_text(json.dumps([task]))
    assert "With split evidence" in run_edited(study, {}, questions="mine.json")[0]
    # Six always give the truth, D, and six toss a coin for A or B. It ties if those six agree.
    sure = Answer("D", "valid", "D", {"D": 1})
    torn = Answer("A", "valid", "A", {"A": 0.5, "B": 0.5})
    group = Group(Task(**task), 0, dict(enumerate([sure] * 6 + [torn] * 6)), {}, {})
    assert group.vote_is_right() == pytest.approx(1 - 2 / 2**6 / 2, abs=0.003)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"correct_answer": "Ritz"}, "'Ritz', is not among possible_answers"),
        ({"hidden_information": "It is full."}, "hidden_information: Input should be a valid list"),
        ({"possible_answers": ["Grand", "Grand"]}, "two of its possible_answers are the same"),
    ],
)
def test_a_faulty_file_is_named_with_its_task_before_any_call(study, change, words):
    (study / "mine.json").write_text(json.dumps([TASKS[0], TASKS[1] | change]))
    output = bsync("build", NOTEBOOK, "-p", "questions", "mine.json", cwd=study, ok=False)
    assert "mine.json, task 2 ('Which hotel should we book?')" in output
    assert words in output


@pytest.mark.parametrize(
    "broken",
    [json.dumps(TASKS[1])[:-1], '"a text"', "9" * 5000],
    ids=["torn", "no task", "an endless number"],
)
def test_a_broken_line_of_tasks_is_named_by_its_number(tmp_path, broken):
    (tmp_path / "mine.jsonl").write_text(f"\n{json.dumps(TASKS[0])}\n{broken}\n")
    with pytest.raises(BsyncError, match="mine.jsonl, line 3: "):
        load_tasks(tmp_path / "mine.jsonl")


def test_the_tasks_are_balanced_apart_from_the_pilot_and_rule_out_only_wrong_options():
    for tasks, counts in ((LONE, [24, 24]), (SPLIT, [8, 8, 8])):
        right = Counter(task["possible_answers"].index(task["correct_answer"]) for task in tasks)
        assert list(right.values()) == counts
    for task in TASKS:
        wrong = set(task["possible_answers"]) - {task["correct_answer"]}
        for field in ("hidden_information", "idle_information"):
            assert {fact.split()[0] for fact in task[field]} == wrong
        assert task["shared_information"][0].split()[0] in wrong
    pilot = json.loads((ROOT / "data/questions/hidden_pilot.json").read_bytes())
    assert len({task["description"] for task in TASKS + pilot}) == 72 + len(pilot)
