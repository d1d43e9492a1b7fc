"""An answer that is stated outright stands, and one that is hedged or unfinished is missing."""

import json
from itertools import product

import pandas as pd
import pytest
from studies import ROOT

import bsync
from bsync import InvalidReply
from bsync.reading.letters import read_letter
from bsync.reading.logs.cells import label
from bsync.reading.stated import stated_answer
from bsync.reading.thinking import after_thinking

CASES = ROOT / "tests" / "cases"
TREES = {"A": "Oak", "B": "Pine", "C": "Elm"}

STATES_B = [
    *("Answer: B", "Answer: B  ", "Answer: B\r", "**Answer:** B", "**Answer: B**", "Answer: $B"),
    *("Answer: $B$", r"Answer: \(B\)", "Answer: `B`", "Answer: __B__", "answer: b", "Answer - B"),
    *("Answer: Option B", "Answer: B (Pine)", "Answer: B Pine", "Answer: B—Pine", "## Answer\nB"),
    *("The answer is B.", "The answer is B given its needles.", "The correct answer is (B) Pine."),
    *("B", "B.", "(B)", "**B**", "B) Pine", "B. Pine", "B, because it keeps its needles."),
    *("I choose B.", "I keep B.", "B is correct.", "I'll go with (B).", r"\boxed{B}"),
    *("Correct option: B", "Answer: <B>", "Answer → B", "I reaffirm my previous answer: B"),
    *("答案：B", "答案是B。", "Respuesta: B", "La réponse est B.", "Antwort: B", "Ответ: B"),
]
REMARKS = [
    "Oak (A) sheds its leaves in autumn.",
    "Leaves fall from the oak (A).",
    "The runner-up is (C).",
    "The weakest option is:\n(A)",
    "A) Oak: sheds its leaves.\nC) Elm: does too.",
    "Option (A) describes a tree that sheds.",
    "I think (C) sheds its leaves.",
    "A pine keeps them, but (A) does not.",
    "Some might say the answer is A.",
    "If it shed its leaves, the answer would be (A).",
    "Agent 2 picked (C).",
    "(A) is correct only in summer.",
    "The one that sheds first is Elm (C).",
    "Thus the others are wrong to pick (A).",
    "I changed from A.",
    "It is (A) that sheds.",
    "I hope this updated answer is accurate and helpful!",
]
MISSING = [
    *("Answer: B or maybe A", "Answer: B (or possibly C)", "Answer: B, but it could be C."),
    *("Answer: B. It could also be C.", "Answer: B. Or perhaps the answer is C.", "Answer: B?"),
    *("Answer: B/C", "The answer is (B,C).", "Maybe B.", "Perhaps (B).", "It could be (B)."),
    *("The answer might be B.", "Either (A) or (B).", "I am torn between (A) and (B)."),
    *("Answer: B. C is equally likely.", r"\boxed{A} or \boxed{B}", r"\boxed{A \text{ or } B}"),
    *("Answer: Pine or Elm", "Maybe Pine.", "Oak sheds its leaves.", "Oak (A) sheds its leaves."),
    *("(A) sheds its leaves.", "The weakest is (A).", "Needles stay on, unlike on Oak (A)."),
    *("Let me go through them. The first, (A), is", "A) Oak: sheds its leaves.\nB) Pine: keeps"),
    *("Answer: B or", "Answer: A. Wait, that's not right. Let me", "Answer: B\n\n(A)"),
    *("其他人选了 (A)，但我坚持选B。", "(A) 是错的。", "他们的答案：A", "答案：A或B"),
    *("Los demás eligieron (A), pero yo no.", "Ich glaube nicht an (A).", "(A) est faux."),
    *("I refuse to pick (A).", "The first option is (A) Oak.", "So, let's consider (A) Oak."),
    *("The answer is A. Sorry, I meant B.", "Answer: Oak. No, Pine."),
    "Answer: A. Wait, a pine ke",
    *("<mm:think>Answer: A", "<|channel>thought\nAnswer: A"),
]
DISAGREE = [
    *("A. Pine", "Answer: A (Pine)", "Answer: (A) Pine, because it keeps them.", "Pine (A)"),
    *("The answer is **A** - Pine", "The answer is Pine (A).", "Answer: Pine\n\n(A)"),
    "The answer is A) Pine.\n\nIt keeps its needles.",
]


def vote(reply, options=TREES, cut_off=False):
    try:
        return read_letter(reply, options, cut_off)
    except InvalidReply:
        return None


def votes_in_analyse(replies, **columns):
    """What `analyse` reads in each reply, among others that are plain."""
    keys = list(product(range(len(replies)), (1, 2), "xyz"))
    log = pd.DataFrame(keys, columns=["rep", "round", "agent"])
    log["reply"] = [replies[rep] if agent == "x" else "Answer: C" for rep, _, agent in keys]
    for name, value in columns.items():
        log[name] = [value] * len(log)
    votes = bsync.analyse(log, answer="reply").votes.query("agent == 'x' and round == 1")
    return [None if pd.isna(vote) else vote.upper() for vote in votes["vote"]]


@pytest.mark.parametrize("statement", STATES_B)
def test_a_stated_letter_beats_any_later_remark(statement):
    replies = [statement + gap + remark for gap in ("\n", "\n\n") for remark in REMARKS]
    assert [r for r in replies if (vote(r), stated_answer(r)) != ("B", "B")] == []


@pytest.mark.parametrize("statement", ["Answer: Pine", "Pine.", "It is Pine.", "I choose Pine."])
def test_an_options_words_beat_any_later_remark(statement):
    replies = [f"{statement}\n{remark}" for remark in REMARKS]
    assert [reply for reply in replies if vote(reply) != "B"] == []


@pytest.mark.parametrize("reply", MISSING)
def test_a_hedged_unfinished_or_unreadable_reply_is_missing(reply):
    assert vote(reply) is None


def test_analyse_reads_them_alike():
    read = [f"{statement}\n{REMARKS[0]}" for statement in STATES_B]
    assert votes_in_analyse(read + MISSING) == ["B"] * len(read) + [None] * len(MISSING)


@pytest.mark.parametrize(
    "columns",
    [
        {"question": "Which keeps its needles?\nA. Oak\nB. Pine\nC. Elm\nAnswer with a letter."},
        {"question": "Which keeps its needles? A) Oak, B) Pine, C) Elm. Explain your answer."},
        {"choices": ["Oak", "Pine", "Elm"]},
        {"A": "Oak", "B": "Pine", "C": "Elm"},
    ],
)
def test_a_letter_with_another_options_words_is_missing(columns):
    agree = ["Answer: B (Pine)", "Answer: Pine", "Answer: B. Oak, however, sheds its leaves."]
    expected = [None] * len(DISAGREE) + ["B"] * len(agree)
    assert [*map(vote, DISAGREE + agree)] == expected
    assert votes_in_analyse(DISAGREE + agree, **columns) == expected


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        *(("B", "B"), ("Answer: B\nOak sheds its le", "B"), ("B) Pine, because it ke", "B")),
        *(("A\n\nIt is a hard wo", "A"), ("A) Oak: sheds its le", None), ("I keep B. It ke", "B")),
        *(("The first to shed is (A). The sec", None), ("Answer: A. Wait, a pine ke", None)),
        *(("Answer: 12", None), ("Answer: 12\nThree fours ma", "12"), (r"\boxed{12}", "12")),
    ],
)
def test_a_reply_that_was_cut_off_needs_a_whole_statement(reply, answer):
    assert stated_answer(reply, cut_off=True) == answer


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *(("Answer: Both A and B", "C"), ("C) Both A and B", "C"), ("Answer: A and B only", "D")),
        ("Answer: C\n(A) is correct, and (B) is correct too.", "C"),
    ],
)
def test_options_that_refer_to_letters(reply, letter):
    options = {"A": "Iron", "B": "Tin", "C": "Both A and B", "D": "A and B only"}
    assert vote(reply, options) == letter
    question = "Which?\n" + "\n".join(f"{k}. {words}" for k, words in options.items())
    assert votes_in_analyse([reply] * 3, question=question) == [letter] * 3


@pytest.mark.parametrize("title", ["finish_reason", "meta.stop_reason"])
def test_a_log_can_say_that_a_reply_was_cut_off(title):
    replies = ["The first to shed is (A).", "Answer: B\nOak sheds its le"]
    assert votes_in_analyse(replies, **{title: "stop"}) == ["A", "B"]
    assert votes_in_analyse(replies, **{title: "length"}) == [None, "B"]


@pytest.mark.parametrize("statement", ["Answer: 12", "The answer is 12.", r"I get \boxed{12}."])
def test_a_stated_number_beats_any_later_remark(statement):
    remarks = [
        r"Agent 2 got \boxed{7250}, which is wrong.",
        r"Bob got \boxed{7}.",
        r"The others' \boxed{44} forgets the tax.",
        r"Without the tax it would be \boxed{10}.",
        "I think the others forgot 3 crates.",
        "I agree with Agent 1 that 3 x 4 = 12.",
        "Wait, let me check: 3 x 4 = 12. Yes.",
        "Option (A) is 10.",
        "Some say the answer is 13.",
    ]
    replies = [f"{statement}\n{remark}" for remark in remarks]
    assert [reply for reply in replies if stated_answer(reply) != "12"] == []


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        *((r"Either \boxed{3} or \boxed{7}", None), (r"\boxed{3} or 4", None)),
        *((r"3 or \boxed{4}", None), (r"\boxed{3 \text{ or } 4}", None)),
        *((r"Maybe \boxed{3}", None), (r"So the roots are \boxed{2} and \boxed{3}.", None)),
        *(("Answer: 12. It could also be 13.", None), ("Answer: 12, or maybe 13", None)),
        *(("Answer: 7, 250", None), (r"\boxed{7, 250}", None), ("Answer: $7, 250$", None)),
        (r"I get \boxed{12}. A careless sum gives \boxed{7}.", None),
        (r"Final answer: \boxed{40}. So the tax is \boxed{4}.", None),
        (r"A crate holds \boxed{14}. So three hold \boxed{42}.", "42"),
        (r"Answer: 41. Wait, I dropped one: \boxed{42}", "42"),
        ("Answer: 14. Option (A) is 12.", "14"),
        ("Answer: 14, which is option (C).", "C"),
    ],
)
def test_of_two_numbers_only_a_conclusion_counts(reply, answer):
    found = stated_answer(reply)
    assert (found and label(found)) == (answer and label(answer))


@pytest.mark.parametrize("several", ["3-4", "3 to 4", "3, 4", "7, 250"])
@pytest.mark.parametrize("form", ["{}", "Answer: {}"])
def test_among_single_numbers_a_range_or_a_list_is_missing(form, several):
    log = pd.DataFrame(product(range(5), (1, 2), "xyz"), columns=["rep", "round", "agent"])
    log["reply"] = [form.format(several if agent == "x" else 3) for agent in log["agent"]]
    result = bsync.analyse(log.assign(gold=3), answer="reply", truth="gold")
    assert result.arms["the log"]["missing"] == 10
    assert result.answers["the log"]["accuracy_last"].estimate == 1


def test_one_value_in_two_forms_is_one_answer():
    log = pd.DataFrame(product(range(5), (1, 2), "xyz"), columns=["rep", "round", "agent"])
    log["reply"] = ["Answer: 0.5", "Answer: 1/2", r"\boxed{\frac{1}{2}}"] * 10
    assert bsync.analyse(log).answers["the log"]["distinct_first"].estimate == 1


def test_a_log_with_two_boxes_in_a_reply():
    result = bsync.analyse(CASES / "logs" / "two-boxes.csv", truth="gold")
    third = result.votes.query("agent == '2' and round == 2")["vote"]
    assert [None if pd.isna(v) else v for v in third[:5]] == ["12", None, None, "40", "9"]
    assert result.answers["the log"]["accuracy_last"].estimate == 1


@pytest.mark.parametrize("line", (CASES / "votes.jsonl").read_text("utf-8").splitlines())
def test_a_servers_reply(line):
    case = json.loads(line)
    allowed = {case["expect"], None} if case.get("may_be_missing") else {case["expect"]}
    assert vote(case["reply"], dict(zip("ABC", case["options"], strict=True))) in allowed
    assert stated_answer(case["reply"]) in allowed
    assert after_thinking(case["reply"]) == case.get("text", case["reply"])
