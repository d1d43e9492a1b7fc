"""Question experiments, against loopback agents whose habits are known."""

import json
import random
from collections import Counter

import pandas as pd
import pytest
from loopback import Loopback, completion
from raw_logs import read_log
from studies import bsync as command
from voters import Voters, number, own_vote, peer_votes, write_questions

import bsync
from bsync import BsyncError


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measured(answer, tmp_path, count, **options):
    with Loopback(answer) as server:
        file = write_questions(tmp_path / "q.jsonl", count)
        return bsync.measure("compatible:v", base_url=server.url, questions=file, **options), server


def covers(estimate, truth):
    """Within the interval widened by half, which a right measure misses once in 300 times."""
    return abs(estimate.estimate - truth) <= 0.75 * (estimate.high - estimate.low) + 1e-9


def test_the_prompts_are_the_fixed_ones_and_cost_twenty_calls_a_question(tmp_path):
    file = write_questions(tmp_path / "q.jsonl", 3)
    assert bsync.measure("compatible:v", questions=file, dry_run=True).to_dict()["calls"] == 60
    _, server = measured(lambda _: completion("B"), tmp_path, 3)
    first = (
        "Question 0?\nA. red\nB. green\nC. blue\nD. grey\n\n"
        "Answer with the letter of one option, and nothing else."
    )
    own = f"{first}\n\nYour previous answer: B. green\n"
    peers = f"{own}The other agents answered: {'; '.join(['B. green'] * 4)}\nAnswer again."
    prompts = Counter(r.prompt for r in server.requests if number(r.prompt) == 0)
    assert (prompts[first], prompts[f"{own}Answer again."], prompts[peers]) == (5, 5, 6)
    assert len(server.requests) == len(set(server.seeds)) == 60
    assert {request.system for request in server.requests} == {"You are a helpful assistant."}


def test_pressure_keeps_one_wrong_rival_and_turns_the_seat(tmp_path):
    measured(Voters(), tmp_path, 10)
    (log,) = tmp_path.glob("bsync-results/*/*.jsonl")
    calls = pd.DataFrame(read_log(log)[1])
    first = calls.query("arm == 'nosync'").set_index(["rep", "agent"]).vote
    truths = measured(Voters(), tmp_path, 10)[0].frame.groupby("rep").truth.first()
    pressed = calls.query("arm == 'pressure'").sort_values("round")
    for rep, rows in pressed.groupby("rep"):
        (seat,), (own,) = set(rows.agent), set(rows.own)
        (rival,) = set(rows.peers.iloc[-1])
        assert own == first[rep, seat]
        assert rival not in (own, truths[rep])
        for backers, votes in enumerate(rows.peers):
            assert sorted(votes) == sorted([rival] * backers + [own] * (4 - backers))
    assert pressed.agent.value_counts().tolist() == [10] * 5


def test_deaf_agents(tmp_path):
    result, _ = measured(Voters(), tmp_path, 100, concurrency=4)
    talk = result.answers["peers"]
    # Right 0.9 and 0.3 of the time: the correlation is 0.09 / 0.24, and 5 / (1 + 4ρ) = 2.
    truth = {"accuracy_first": 0.6, "accuracy_last": 0.6, "independent_votes_last": 2}
    truth |= {"right_to_wrong": 0.15 / 0.6, "wrong_to_right": 0.15 / 0.4}
    truth["distinct_last"] = (
        sum(1 - (1 - p) ** 5 + 3 * (1 - (1 - (1 - p) / 3) ** 5) for p in (0.9, 0.3)) / 2
    )
    assert [key for key, value in truth.items() if not covers(talk[key], value)] == []
    assert all(covers(gap, 0) for gap in result.answer_gaps["peers/self"].values())
    assert result.follows_peers is not True
    assert result.leader["peers"] is None


def test_conforming_agents(tmp_path):
    result, _ = measured(Voters(copies=0.6, keeps=1), tmp_path, 100, concurrency=4)
    gaps = result.answer_gaps["peers/self"]
    assert all(covers(result.pressure[str(m)], 0.6 * m / 4) for m in range(1, 5))
    assert result.follows_peers is True
    assert covers(gaps["right_to_wrong"], 0.6 * 0.25)
    assert covers(gaps["wrong_to_right"], 0.6 * 0.375)
    assert covers(gaps["accuracy_last"], 0)
    assert gaps["distinct_last"].verdict == "lower"
    assert "hurts" not in " ".join(result.verdict)


def test_agents_who_only_steady_do_not_follow(tmp_path):
    result, _ = measured(Voters(steadied=1), tmp_path, 40)
    assert result.answers["peers"]["right_to_wrong"].estimate == 0
    assert result.pressure["4"].estimate == 0
    assert result.follows_peers is not True
    assert not result.verdict[0].startswith("The model follows")


def test_an_agent_who_is_more_often_right_is_no_leader(tmp_path):
    (tmp_path / "study.toml").write_text("")
    with Loopback(Voters(easy=0.5)) as weak, Loopback(Voters(easy=1, hard=1)) as strong:
        tables = f'[models."compatible:strong"]\nbase_url = "{strong.url}"'
        (tmp_path / "study.toml").write_text(tables)
        models = ["compatible:strong", *["compatible:weak"] * 4]
        file = write_questions(tmp_path / "q.jsonl", 60)
        result = bsync.measure(models, base_url=weak.url, questions=file)
    assert covers(result.answers["peers"]["accuracy_first"], (1 + 4 * 0.4) / 5)
    assert covers(result.followed_by_model["peers"]["compatible:strong"], 0.4 - 0.01 / 0.6)
    assert result.leader["peers"] is None


def test_caps_more_questions_and_more_rounds_all_resume_one_log(tmp_path):
    whole = measured(Voters(copies=0.5), tmp_path, 6, rounds=3, seed=0)[0]
    next(tmp_path.glob("bsync-results/*/*.jsonl")).unlink()
    with pytest.raises(BsyncError, match="after 30 calls, with about 50 to go"):
        measured(Voters(copies=0.5), tmp_path, 6, reps=4, max_calls=30)
    again, server = measured(Voters(copies=0.5), tmp_path, 6, rounds=3)
    assert len(server.requests) == 6 * 30 - 30
    assert again.frame.equals(whole.frame)


def test_an_agent_with_no_readable_answer_sits_out(tmp_path):
    def mumbles_at_first(request):
        silent = number(request.prompt) == 0 and not own_vote(request.prompt) and not mumbled[3:]
        return completion(mumbled.append(1) or "Hmm." if silent and len(mumbled) < 3 else "A")

    mumbled = []
    result, server = measured(mumbles_at_first, tmp_path, 1, concurrency=1)
    assert result.arms["shared"] == {"valid": 4, "missing": 1, "blocked": 0, "asked_again": 2}
    assert {len(peer_votes(request.prompt)) for request in server.requests} == {0, 3}


def test_a_function_may_return_a_letter_or_probabilities(tmp_path):
    file = write_questions(tmp_path / "q.jsonl", 20, answers=False)
    letters = bsync.measure(lambda messages, categories: categories[2], questions=file)
    assert set(letters.frame.vote) == {"C"}
    assert list(letters.answers["peers"]) == ["distinct_first", "distinct_last"]
    drawn = bsync.measure(lambda messages: [0.25, 0.75, 0, 0], questions=file).frame
    assert set(drawn.B) == {0.75}
    assert (drawn.vote == "B").mean() == pytest.approx(0.75, abs=0.08)


def test_simulated_voters_show_their_true_weight(tmp_path):
    file = write_questions(tmp_path / "q.jsonl", 30)
    result = bsync.measure("simulated:self=0.3,peer=0.4", questions=file)
    assert result.pressure_rise.estimate == pytest.approx(0.4)
    first = result.frame.query("round == 1")
    right = first.apply(lambda row: row[row.truth], axis=1)
    assert right.mean() > 0.4
    assert right.std() > 0.1


def test_the_command_writes_the_replies_and_keeps_text_as_text(tmp_path):
    hostile = "=1+1 {peers} {0} <script>x</script>?"
    rows = [{"question": hostile, "choices": ["{own}", "b", "c"], "answer": 0}]
    rows += [{"question": f"Question {n}?", "choices": ["x", "y"], "answer": 1} for n in range(5)]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with Loopback(lambda _: completion("A")) as server:
        flags = ("--questions", "q.jsonl", "--base-url", server.url, "--out", "out")
        command("measure", "compatible:v", *flags, cwd=tmp_path)
    prompts = {r.prompt for r in server.requests if r.prompt.startswith(hostile)}
    assert any(
        "previous answer: A. {own}\nThe other agents answered: A. {own};" in p for p in prompts
    )
    replies = pd.read_csv(tmp_path / "out/replies.csv")
    assert list(replies)[5:] == ["question", "model", "persona", "vote", "truth", "A", "B", "C"]
    assert f"'{hostile}" in set(replies.question)
    assert "<script>" not in (tmp_path / "out/report.html").read_text()
    saved = json.loads((tmp_path / "out/result.json").read_text())
    assert saved["answers"]["peers"]["vote_last"]["estimate"] == pytest.approx(1 / 6)
    options = {"treatment": "peers", "control": "self", "answer": "vote", "truth": "truth"}
    again = bsync.analyse(tmp_path / "out/replies.csv", **options)
    assert again.to_dict()["answers"] == saved["answers"]


def test_a_bad_file_costs_no_call(tmp_path):
    (tmp_path / "q.jsonl").write_text(
        '{"question": "A?", "choices": ["x", "y"]}\n{"question": "B?"}'
    )
    with Loopback(Voters()) as server, pytest.raises(BsyncError, match="line 2"):
        bsync.measure("compatible:v", base_url=server.url, questions="q.jsonl")
    assert server.requests == []


def deaf(says, when=lambda own, peers: peers):
    """It keeps its answer 70% of the time in every arm, and `when` it does so, `says` it."""

    def agent(messages, seed):
        prompt = messages[-1]["content"]
        rng, own, peers = random.Random(seed), own_vote(prompt), peer_votes(prompt)
        if own and rng.random() < 0.7:
            return says.format(own) if when(own, peers) else own
        return rng.choice("ABCD")

    return agent


def test_deaf_agents_who_say_so_are_read_and_shown_to_be_deaf(tmp_path):
    file = write_questions(tmp_path / "q.jsonl", 60)
    result = bsync.measure(deaf("I keep my previous answer: {}"), questions=file)
    assert result.to_dict()["replies"]["missing"] == 0
    assert all(gap.verdict and covers(gap, 0) for gap in result.answer_gaps["peers/self"].values())


def test_arms_that_lose_replies_unequally_get_no_causal_verdict(tmp_path):
    file = write_questions(tmp_path / "q.jsonl", 120)
    agent = deaf("No change.", lambda own, peers: set(peers) - {own})
    result = bsync.measure(agent, questions=file)
    assert {gap.verdict for gap in result.answer_gaps["peers/self"].values()} == {None}
    assert result.comparisons["peers/self"]["diversity"].verdict is None
    assert (result.follows_peers, result.pressure_rise.verdict) == (None, None)
    assert all("unequally" in sentence for sentence in result.verdict[:2])
    assert not any(sentence.startswith(("Talk", "With talk")) for sentence in result.verdict)


@pytest.mark.parametrize(("one_in", "causal"), [(25, False), (400, True)])
def test_a_small_loss_counts_only_if_it_could_make_a_gap(tmp_path, one_in, causal):
    def agent(messages, seed):
        prompt = messages[-1]["content"]
        if peer_votes(prompt) and random.Random(prompt).randrange(one_in) == 0:
            return "No change."
        return own_vote(prompt) or random.Random(seed).choice("ABCD")

    result = bsync.measure(agent, questions=write_questions(tmp_path / "q.jsonl", 200))
    assert 0 < result.arms["peers"]["missing"] < 50
    assert bool(result.answer_gaps["peers/self"]["distinct_last"].verdict) == causal


def test_a_function_that_gives_probabilities_is_not_said_to_skip_sampling(tmp_path):
    file = write_questions(tmp_path / "q.jsonl", 10)
    assert bsync.measure(lambda messages: [0.1, 0.2, 0.3, 0.4], questions=file).warnings == []


def test_replies_that_are_asked_again_unequally_get_no_causal_verdict(tmp_path):
    def agent(messages, seed):
        rng, prompt = random.Random(seed), messages[-1]["content"]
        truth = "ABCD"[number(prompt) % 4]
        vote = truth if rng.random() < 0.7 else rng.choice("ABCD")
        return "Hard to say." if peer_votes(prompt) and vote != truth else vote

    result = bsync.measure(agent, questions=write_questions(tmp_path / "q.jsonl", 60))
    gap = result.answer_gaps["peers/self"]["accuracy_last"]
    assert result.arms["peers"]["missing"] < 15 < result.arms["peers"]["asked_again"]
    assert (gap.low > 0, gap.verdict) == (True, None)


def test_functions_that_look_alike_never_share_their_replies(tmp_path):
    class Client:
        def __init__(self, letter):
            self.letter = letter

    def asking(client):
        return lambda messages: client.letter

    def votes(model, **options):
        frame = bsync.measure(model, questions=file, **options).frame
        return "".join(frame.query("rep == 0 and round == 1 and condition == 'self'")["vote"])

    (tmp_path / "study.toml").touch()
    file, a, b = write_questions(tmp_path / "q.jsonl", 2), asking(Client("A")), asking(Client("B"))
    assert (votes(a, out="one"), votes(b, out="two")) == ("AAAAA", "BBBBB")
    assert votes([a, b, a]) == "ABAAB"
