"""After an edit of its files, `measure --questions` pays only for the prompts that changed."""

import json
from collections import Counter
from pathlib import Path

import pytest
from loopback import Loopback, voters
from raw_logs import read_log
from voters import number, write_questions

import bsync

FILE = Path("q.jsonl")


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_questions(FILE, 4)
    with Loopback(voters) as server:
        yield server


def paid(server, **options):
    """The prompts that a run pays for, and its replies."""
    server.requests.clear()
    result = bsync.measure("compatible:a", base_url=server.url, questions=FILE, **options)
    return [request.prompt for request in server.requests], result.frame


def edit(change):
    rows = change(list(map(json.loads, FILE.read_text().splitlines())))
    FILE.write_text("".join(json.dumps(row) + "\n" for row in rows))


def places(prompts):
    """For each log, oldest first: where each call stands, and the prompt that its seed was sent."""
    for log in sorted(Path().rglob("*_*.jsonl"), key=lambda log: log.stat().st_mtime_ns):
        calls = read_log(log)[1]
        yield {c["seed"]: (c["arm"], c["round"], c["agent"], prompts[c["seed"]]) for c in calls}


def test_a_corrected_right_answer_costs_at_most_its_changed_rival(server):
    _, before = paid(server)
    edit(lambda rows: [rows[0] | {"answer": "C"}, *rows[1:]])
    forecast = bsync.measure("compatible:a", base_url=server.url, questions=FILE, dry_run=True)
    prompts, after = paid(server)
    assert forecast.to_dict()["calls"] == len(prompts) <= 4
    assert all(number(prompt) == 0 for prompt in prompts)
    assert after.drop(columns="truth").equals(before.drop(columns="truth"))
    assert set(after.query("question == 'Question 0?'").truth) == {"C"}


def test_a_reworded_question_costs_its_own_calls(server):
    paid(server, out="out")
    edit(lambda rows: [*rows[:3], rows[3] | {"question": "Question 9?"}])
    assert Counter(map(number, paid(server, out="out")[0])) == {9: 20}


@pytest.mark.parametrize(
    "change",
    [lambda rows: rows[1:], lambda rows: rows[::-1], lambda rows: [rows[2], *rows]],
    ids=["removed", "reordered", "given twice"],
)
def test_every_unchanged_call_is_reused_once_wherever_its_question_moves(server, change):
    paid(server, rounds=3)
    sent = {request.seed: request.prompt for request in server.requests}
    edit(change)
    paid(server, rounds=3)
    old, new = places(sent | {request.seed: request.prompt for request in server.requests})
    count = len(FILE.read_text().splitlines())
    assert len(new) == 30 * count  # No call stands in two places.
    assert all(new[seed] == old[seed] for seed in new.keys() & old.keys())
    bought, unused = ({a[s] for s in a.keys() - b.keys()} for a, b in ((new, old), (old, new)))
    assert not bought & unused
    assert sum(new[seed][0] == "nosync" for seed in new.keys() - old.keys()) == 5 * (count == 5)


def test_an_edit_of_the_peers_line_spares_the_control(server):
    paid(server, message="Mine: {own}\nTheirs: {peers}")
    prompts, _ = paid(server, message="Mine: {own}\nOthers: {peers}")
    assert len(prompts) == 4 * 10 and all("Others" in prompt for prompt in prompts)


def test_nothing_is_reused_from_another_seed_or_server(server):
    paid(server)
    edit(lambda rows: rows[:3])
    assert len(paid(server, seed=1)[0]) == 60
    with Loopback(voters) as other:
        assert len(paid(other)[0]) == 60


def test_an_unknown_blank_is_warned_of_and_other_braces_are_not(capsys):
    Path("m.txt").write_text('{own}\n{peers} because {reasons}\nWrite \\boxed{letter} or {"a": 1}')
    bsync.measure("simulated:", questions=FILE, message="m.txt", dry_run=True)
    (warning,) = capsys.readouterr().err.splitlines()
    assert "{reasons}" in warning and "conversations.md" in warning
