"""`bsync.analyse` on the table of `calls_of`, against the rows that each function returned."""

import json
import random
import re
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from studies import ROOT

import bsync
from bsync import BsyncError, named
from bsync.notebook import (
    FOUR_ARMS,
    PROBE_ARMS,
    QUESTION_ARMS,
    ask,
    calls_of,
    collect,
    conversations,
    experiment,
    load_questions,
)
from bsync.tools.summary import summarise

SIMULATED = "simulated:self=0.3,peer=0.4"
SEATS = range(3)
TREES = ["oak", "pine", "elm"]


@pytest.fixture(autouse=True)
def in_a_study(tmp_path, monkeypatch):
    (tmp_path / "study.toml").touch()
    monkeypatch.chdir(tmp_path)


def user(text):
    return [{"role": "user", "content": text}]


def played(function, items=range(12)):
    """The function's own rows, and its calls."""
    plan = {"talk": conversations(function, list(items), allow_unusable=0.5)}
    return collect(plan, max_new_calls=10_000)["talk"], calls_of(plan)


def analysed(calls, **flags):
    """The result, which must be the same from the frame, from its CSV and with shuffled rows."""
    result = bsync.analyse(calls, **flags)
    calls.to_csv("calls.csv")
    for same in ("calls.csv", calls.sample(frac=1, random_state=0)):
        again = bsync.analyse(same, **flags)
        assert (again.verdict, again.arms) == (result.verdict, result.arms)
        pd.testing.assert_frame_equal(again.frame, result.frame)
    return result


def measured(result, arm="talk"):
    return {name: estimate.estimate for name, estimate in result.answers[arm].items()}


def vote_is_right(answers, truth):
    """A tie of n answers that includes the truth counts 1/n."""
    tally = Counter(answers)
    leading = [answer for answer in tally if tally[answer] == max(tally.values())]
    return (truth in leading) / len(leading)


def assert_same_answers(found, rows):
    """`rows` has an agent's `first` and `last` answers, and the `truth`."""
    groups = [group for _, group in rows.groupby("item")]
    for when in ("first", "last"):
        votes = [vote_is_right(group[when], group["truth"].iloc[0]) for group in groups]
        assert found[f"vote_{when}"] == pytest.approx(np.mean(votes))
        assert found[f"accuracy_{when}"] == pytest.approx((rows[when] == rows["truth"]).mean())
        distinct = [group[when].nunique() for group in groups]
        assert found[f"distinct_{when}"] == pytest.approx(np.mean(distinct))


def test_the_debate_in_the_manual_gets_the_report(tmp_path):
    manual = (ROOT / "docs/conversations.md").read_text(encoding="utf-8")
    source = next(c for c in re.findall(r"```python\n(.*?)```", manual, re.S) if "def debate" in c)
    example = {"load_questions": lambda name: load_questions(ROOT / f"data/questions/{name}.jsonl")}
    exec(source.replace(", load_questions", "", 1), example)

    def tagged(question):
        """A reason has the round and the agent of the vote that it explains."""
        debate, replies = example["debate"](question), None
        for round in (1, 1, 2):
            asks = debate.send(replies)
            for seat, request in enumerate(asks):
                request.tags = {"round": round, "agent": seat, "truth": question.answer}
            replies = yield asks
        try:
            debate.send(replies)
        except StopIteration as end:
            return end.value

    rows, calls = played(tagged, example["load_questions"]("knowledge")[:40])
    result = analysed(calls)
    assert_same_answers(measured(result), rows)
    assert result.arms["talk"]["valid"] == 240
    assert "120 calls that gave no vote, such as a reason, left out." in result.reading

    bsync.analyse(calls, out="report")
    page = BeautifulSoup((tmp_path / "report/report.html").read_text("utf-8"), "html.parser")
    flipped = int(re.match(r"Group (\d+)", page.article.summary.text)[1])
    question = example["load_questions"]("knowledge")[flipped]
    assert question.prompt[:40] in page.article.text


def likes_trees(messages, seed):
    """It chooses by the option's words, and at times says nothing of use."""
    rng, text = random.Random(seed), messages[-1]["content"]
    if "stubborn" in text or rng.random() < 0.1:
        return "Hard to say."
    tree = rng.choice(["oak", "oak", "pine", "elm"])
    return f"Answer: {re.search(rf'([ABC]) {tree}', text)[1]}"


def in_own_orders(item, truth="text"):
    answers = {}
    for round in (1, 2):
        for seat in SEATS:
            order = random.Random(f"{item} {round} {seat}").sample(TREES, 3)
            lettered = dict(zip("ABC", order, strict=True))
            text = ", ".join(f"{letter} {tree}" for letter, tree in lettered.items())
            right = {"text": "Oak", "letter": "ABC"[order.index("oak")], "fixed": "A"}[truth]
            tags = {"round": round, "agent": seat, "truth": right}
            (reply,) = yield [ask(named(likes_trees, "v1"), user(text), order, tags=tags)]
            answers[round, seat] = lettered.get(reply.vote)
    return [{"first": answers[1, s], "last": answers[2, s], "truth": "oak"} for s in SEATS]


@pytest.mark.parametrize("truth", ["text", "letter"])
def test_votes_are_compared_by_the_option_and_only_last_attempts_count(truth):
    rows, calls = played(partial(in_own_orders, truth=truth))
    assert calls["attempt"].max() > 0 and rows.notna().all(axis=None)
    result = analysed(calls)
    assert_same_answers(measured(result), rows)
    assert (result.arms["talk"]["valid"], result.arms["talk"]["missing"]) == (72, 0)
    with pytest.raises(BsyncError, match="different orders.*Drop --answer"):
        bsync.analyse(calls, answer="text")


def test_one_letter_as_the_truth_of_different_orders_is_refused():
    _, calls = played(partial(in_own_orders, truth="fixed"))
    with pytest.raises(BsyncError, match="tag the truth by its text"):
        bsync.analyse(calls)


def test_a_request_that_never_got_an_answer_is_missing_and_a_check_is_nothing():
    def talk(item):
        for round in (1, 2):
            for seat in SEATS:
                text = "stubborn" if (item, round, seat) == (3, 2, 0) else "A oak B pine C elm"
                tags = {"round": round, "agent": seat}
                yield [ask(named(likes_trees, "v1"), user(text), TREES, tags=tags)]
        yield [ask(named(likes_trees, "v1"), user("Sum up: A oak B pine C elm"), TREES)]
        return []

    _, calls = played(talk)
    check = calls.iloc[[0]].assign(status="check")
    result = analysed(pd.concat([calls, check], ignore_index=True))
    assert (result.arms["talk"]["valid"], result.arms["talk"]["missing"]) == (71, 1)
    assert "12 calls with no round or agent left out." in result.reading


def two_steps(model, hears, item):
    def tags(round, seat):
        return {"round": round, "agent": seat, "truth": "A"}

    first = yield [ask(model, user(f"{item}?"), TREES, tags=tags(1, s)) for s in SEATS]
    again = []
    for seat in SEATS:
        peers = [first[other].vote for other in SEATS if hears and other != seat]
        chat, shown = user(f"{item}, after {peers}?"), (first[seat].vote, peers)
        again.append(ask(model, chat, TREES, shown=shown, tags=tags(2, seat)))
    last = yield again
    return [{"first": first[s].vote, "last": last[s].vote, "truth": "A"} for s in SEATS]


def guesses(messages, seed):
    return f"Answer: {random.Random(seed).choice('AAB')}"


def test_entries_are_arms_and_a_shared_call_counts_in_each():
    model, items = named(guesses, "v1"), np.arange(12)
    plan = {
        "talk": conversations(partial(two_steps, model, True), list(items)),
        "alone": conversations(partial(two_steps, model, False), list(items)),
    }
    rows, calls = collect(plan, max_new_calls=1000), calls_of(plan)
    assert calls["also_for"].map(len).sum() == 36
    with pytest.raises(BsyncError, match="2 arms.*--treatment"):
        bsync.analyse(calls)
    result = analysed(calls, control="alone")
    for arm in plan:
        assert_same_answers(measured(result, arm), rows[arm])
    assert_same_answers(measured(analysed(calls, where="entry!=talk"), "alone"), rows["alone"])


def test_a_tag_is_the_arm_and_a_round_without_it_is_common():
    def both(item):
        first = yield [
            ask(SIMULATED, user(f"{item}?"), TREES, tags={"round": 1, "agent": s}) for s in SEATS
        ]
        rows = []
        for arm in ("with", "without"):
            tags = [{"round": 2, "agent": s, "condition": arm, "truth": "B"} for s in SEATS]
            last = yield [ask(SIMULATED, user(f"{item} {arm}"), TREES, tags=t) for t in tags]
            for before, after in zip(first, last, strict=True):
                rows.append({"arm": arm, "first": before.vote, "last": after.vote, "truth": "B"})
        return rows

    rows, calls = played(both)
    result = analysed(calls, treatment="with", control="without")
    for arm, own in rows.groupby("arm"):
        assert_same_answers(measured(result, arm), own)
    assert "36 calls of rounds that the arms share counted in each." in result.reading
    with pytest.raises(BsyncError, match="both the tags.*--condition"):
        bsync.analyse(calls.assign(arm="x"))


def saying(draw, truth=None, reasons=False, **how):
    """Three agents answer twice, each with what `draw` makes of a random generator."""

    def agent(messages, seed):
        return draw(random.Random(seed))

    def talk(item):
        rows = []
        for round in (1, 2):
            for seat in SEATS:
                tags = {"round": round, "agent": seat, "truth": truth}
                (reply,) = yield [ask(model, user(f"{item} {round}"), tags=tags, **how)]
                rows.append({"round": round, "value": reply.value, "text": reply.text})
                if reasons:
                    yield [ask(model, user("Why?"), tags=tags)]
        return rows

    model = named(agent, "v1")
    return played(talk)


def test_numbers_are_quantities_and_reasons_beside_them_are_left_out():
    rows, calls = saying(lambda rng: str(rng.randint(200, 900)), 500, reasons=True, read=float)
    result = analysed(calls)
    spread = rows.groupby(["item", "round"])["value"].std().unstack()
    assert result.convergence["talk"].estimate == pytest.approx((spread[2] / spread[1]).mean())
    off = (rows.groupby(["item", "round"])["value"].median() - 500).abs().unstack()
    assert measured(result)["median_nearer"] == pytest.approx((off[2] < off[1]).mean())
    assert "72 calls that gave no value, such as a reason, left out." in result.reading


def test_a_lost_value_is_missing_and_a_lost_reason_is_not():
    _, calls = saying(lambda rng: str(rng.randint(200, 900)), reasons=True, read=float)
    calls.loc[[0, 3], ["status", "value"]] = "truncated", None
    assert analysed(calls).arms["talk"]["missing"] == 1


def test_numbers_up_to_one_are_probabilities():
    rows, calls = saying(lambda rng: str(rng.randint(1, 99) / 100), True, read=float)
    last = rows[rows["round"] == 2].groupby("item")["value"].median()
    brier = analysed(calls).accuracy["talk"]["brier_last"]
    assert brier.estimate == pytest.approx(((1 - last) ** 2).mean())


def distinct_last(rows, answers):
    return answers[rows["round"] == 2].groupby(rows["item"]).nunique().mean()


@pytest.mark.parametrize(
    ("draw", "how", "flags"),
    [
        (lambda rng: rng.choice(TREES), {"read": str.upper}, {}),
        (lambda rng: f"I like it. Answer: {rng.choice('ABC')}", {}, {}),
        (lambda rng: rng.choice("123"), {"read": int}, {"scale": "label"}),
        (lambda rng: rng.choice(TREES), {"read": lambda text: 1}, {"answer": "text"}),
        (
            lambda rng: json.dumps({"tree": rng.choice(TREES), "why": "tall"}),
            {"schema": {"type": "object"}},
            {"answer": "value.tree"},
        ),
    ],
)
def test_labels_come_from_values_or_texts(draw, how, flags):
    rows, calls = saying(draw, **how)
    found = measured(analysed(calls, **flags))
    assert found["distinct_last"] == pytest.approx(distinct_last(rows, rows["text"]))


def chances(rng):
    first, second = rng.randrange(1, 30, 2), rng.randint(31, 45)  # So that none tie.
    return json.dumps(dict(zip(TREES, (first, second, 100 - first - second), strict=True)))


def test_vectors_are_read_and_a_truth_needs_their_names():
    rows, calls = saying(chances, "pine", categories=TREES)
    with pytest.raises(BsyncError, match="do not name the categories.*--categories"):
        bsync.analyse(calls)
    unnamed = analysed(calls.assign(truth=None)).frame
    assert sorted(unnamed["value.3"]) == pytest.approx(sorted(v[2] for v in rows["value"]))
    first = rows[rows["round"] == 1]["value"]
    right = np.mean([np.argmax(vector) == 1 for vector in first])
    found = measured(analysed(calls, categories=TREES))
    assert found["accuracy_first"] == pytest.approx(right)


@pytest.mark.parametrize(
    ("draw", "truth", "how", "words"),
    [
        (lambda rng: rng.choice("123"), None, {"read": int}, "--scale label or --scale number"),
        (lambda rng: str(rng.randint(5, 95)), 1, {"read": int}, "--scale percent"),
        (lambda rng: "So.", None, {"reasons": True}, "2 calls answer for entry talk, item 0"),
        (
            lambda rng: '{"tree": "oak", "sure": 1}',
            None,
            {"schema": {"type": "object"}},
            "value.tree, value.sure. Name the answer with --answer",
        ),
    ],
)
def test_what_is_ambiguous_names_the_cause_and_the_flag(draw, truth, how, words):
    _, calls = saying(draw, truth, **how)
    with pytest.raises(BsyncError, match=words):
        bsync.analyse(calls)


def test_other_tags_are_named_with_flags():
    rows, calls = played(partial(two_steps, SIMULATED, True))
    renamed = calls.rename(columns={"round": "turn"})
    with pytest.raises(BsyncError, match="no tag 'round'.*--round"):
        bsync.analyse(renamed)
    assert_same_answers(measured(analysed(renamed, round="turn")), rows)
    twice = pd.concat([calls.assign(rep=1), calls.assign(rep=2)], ignore_index=True)
    with pytest.raises(BsyncError, match="differ in rep.*--where rep=1.*--rep"):
        bsync.analyse(twice)
    assert analysed(twice, rep="item,rep").arms["talk"]["repetitions_kept"] == 24


def test_a_run_on_questions_gives_the_answers_that_it_measured():
    design = experiment(SIMULATED, questions=ROOT / "data/questions/knowledge.jsonl")
    plan = {"run": design.run(QUESTION_ARMS, 20, 3)}
    wanted = summarise(collect(plan)["run"].recording, "jsd")
    result = analysed(calls_of(plan))
    for arm in ("peers", "self"):
        assert measured(result, arm) == pytest.approx(measured(wanted, arm))


@pytest.mark.parametrize("schedule", ["windowed", "toggled", "continuous"])
def test_a_run_of_vectors_gives_the_diversity_that_it_measured(schedule):
    design = experiment(SIMULATED, ROOT / "data/tasks/beliefs.toml", agents=3, schedule=schedule)
    plan = {"run": design.run(FOUR_ARMS + PROBE_ARMS, 5)}
    run, calls = collect(plan)["run"], calls_of(plan)
    for flags, arms in (
        ({}, ("peers", "self")),
        ({"treatment": "sync", "control": "nosync"}, ("sync", "nosync")),
    ):
        found = bsync.analyse(calls, **flags).comparisons["/".join(arms)]["diversity"]
        wanted = run.diversity(*arms)
        assert (found.estimate, found.low) == pytest.approx((wanted.estimate, wanted.low))


def test_a_judge_who_speaks_only_at_the_end_is_no_lost_agent():
    def judged(question):
        for round, agents in ((1, SEATS), (2, [*SEATS, "judge"])):
            tags = [{"round": round, "agent": agent} for agent in agents]
            yield [ask(SIMULATED, user(question.prompt), question.options, tags=t) for t in tags]
        return []

    result = analysed(played(judged, load_questions("knowledge")[:12])[1])
    assert result.to_dict()["replies"] == {"valid": 12 * 6, "missing": 0}
    assert "judge" in " ".join(result.reading) and "missing" not in " ".join(result.warnings)
