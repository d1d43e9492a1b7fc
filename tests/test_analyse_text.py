"""Answers in free text, and the spellings of one answer."""

import re

import pandas as pd
import pytest

import bsync
from bsync import BsyncError
from bsync.reading.logs.cells import label
from bsync.reading.stated import stated_answer

STATED = {
    "B": [
        "Having weighed it, I pick (B).",
        "Answer: B",
        "**Final answer:** B",
        "ANSWER: B. Mercury is nearest.",
        "The answer is **B**, since Venus is farther.",
        "So it is $\\boxed{B}$.",
        "<answer>B</answer>",
        '{"reason": "It is nearest", "answer": "B"}',
        "At first my answer was (A). My answer is now (B).",
        "The answer is (A).\n\nOn reflection, the answer is (B).",
        "The answer is (B). Option A is tempting, and (C) is absurd.",
        "My answer remains (B). Agent 2's answer is (A), which is mistaken.",
        "It has to be (B), not (A).",
        "(A) is wrong. That leaves (B) standing.",
        "Therefore, the correct answer is:\n\n(X) B) Mercury",
        "Venus (A) is second, and Mars (C) fourth.\n\n(B)",
        "B. Mercury",
        "I choose option B for its orbit.",
        "It is (b), surely.",
        "My previous answer: A. After reading the others, I now think (B) is right.",
        "Answer: B. The others think the answer is A, but they are mistaken.",
        "Answer: B\n\nBob believes the answer is A.",
        "The answer is (B). I don't think the answer is (A).",
        "I agree with the other agents that the answer is B.",
        "Having read the other agents' replies, the answer is B.",
        "I stand by my original answer: B",
        "Answer: B\nSecond choice: A",
        "Initial answer: A\nFinal answer: B",
        "Answer: A\nFinal answer: B",
        '{"answer": "B", "previous_answer": "A"}',
        '{"finalAnswer":"B","previousAnswer":"A"}',
        "<think>Maybe the answer is A. Hmm no.</think>\n\nMercury is closest, so (B) it is.",
        "Maybe \\boxed{A}.</think>Answer: B",
        "Answer: B\n\nAgent 2's answer:\n(A)",
        "The correct answer is (B) Vitamin C.",
        "Answer: B\n\nI agree with Agent A.",
        "The answer is clearly B.",
        "The correct option is B.",
        "B is the correct answer.",
        "I'll stick with B.",
        "I change my answer to B.",
        "My answer remains the same: B.",
    ],
    "42": [
        "So we get \\boxed{42}.",
        "Answer: 42",
        "The answer is 42. I agree with Agent 2.",
        "The answer is approximately 42.",
        "The answer is 6 x 7 = 42.",
        "Answer: 84 ÷ 2 = 42",
        *("Answer: 3 crates x 14 jars = 42 jars", "Answer: 3 (crates) × 14 (jars) = **42**."),
        *("Answer: (3 + 4) * 6 = 40 + 2 = 42", "Answer: 6 times 7 equals 42.", "Answer: x = 42"),
        *(r"\boxed{6 \times 7 = 42}", r"\boxed{42^\circ}", r"\boxed{42\,\text{cm}^2}"),
        *(r"\boxed{42 dollars}", "Answer: 42kg", "Answer: She has 42 jars", "Answer: It is 42."),
        *("Answer: 42 jars (3 crates x 14)", "Answer: 42, because 6 x 7 = 42 and 50 - 42 = 8"),
        *("Answer: 42, not 41.", "Answer: 42, which is 6 x 7.", "Answer: 42, confidence 90%"),
        *("{'answer': 42, 'confidence': 0.9}", "Answer: 42 jars in total.\n\nA crate has 14."),
        "Answer: 3 crates hold 14 jars each. The answer is 42.",
        "Answer: 3 x 12 = 36 jars\n36 + 6 = 42 jars\n#### 42",
        "#### 42\n\nQuestion: A hen lays 7. How many?\nAnswer: It is 7.\n#### 7",
        "#### 42 Question: A hen lays 7. How many? #### 7",
        "The answer is 42.\n\nQ: A hen lays 7. How many?\nA: The answer is 7.",
        "So \\boxed{42}.\n\n**Problem 2:** A hen lays 7.\nSo \\boxed{7}",
        *("Answer: 42<|endoftext|>Final answer: 7", "Answer: 42\nHuman: 3 + 4?\nFinal answer: 7"),
        *("#### 42Human: 3 + 4?\nAssistant: #### 7", "Answer: 42\nuser\n3 + 4.\nFinal answer: 7"),
        "The answer is 42.\n[Question]3 + 4?\n[Answer]The answer is 7.",
        "So \\boxed{42}\n\nFollow-up question: A hen lays 7. So \\boxed{7}",
        "Question: What is half of 84?\nAnswer: 42",
        "Let me see.\nProblem: What is half of 84?\nAnswer: 42",
        "Answer: 41. Is that right? No, 84/2 = 42. Final answer: 42",
        "So \\boxed{42 \\text{ apples}}",
        "Answer: 42\nConfidence estimate: 85",
        "I get \\boxed{42}. Agent 2 says \\boxed{41}.",
        "The answer is 42.",
        "The answer is $42$.",
        "The final answer is 42 apples, after (a) adding and (b) halving.",
        "6 times 7.\n#### 42",
        "First \\boxed{41}, but that slips: \\boxed{\\text{42}}",
    ],
    "1200": ["The answer is $1,200.", "Answer: 1 200", "\\boxed{1{,}200}", "\\boxed{\\$1,200.00}"],
    "7250": [
        *(rf"The answer is $7{mark}250$." for mark in (r",\!", r",\! ", r"\,", r"\;", "~", "{,}")),
        *(r"\boxed{\$7{,}\!250}", r"\boxed{7,\!250 \text{ dollars}}", "Answer: 7.25 thousand"),
        *(r"\boxed{7,\,250}", r"\boxed{7\text{,}250}", r"The answer is \num{7250}."),
    ],
    "2500000": [
        *("Answer: 2.5 million", "Answer: $2.5 Million dollars", "The answer is $2.5$ million."),
        r"\boxed{2.5 \text{ million}}",
    ],
    "-5": ["Answer: negative 5", "The answer is minus 5 degrees.", "Answer: –5", "Answer: -$5"],
    **{
        formula: [rf"So \boxed{{{formula}}}."]
        for formula in ("2x", "3 + 4i", "(1, 2)", "2^{10}", "5!", "x=5, y=3", "y = 2x + 1")
    },
    "-0.5": ["My estimate is −0.50, roughly."],
    "\\frac{1}{2}": ["Hence \\boxed{\\frac{1}{2}}.", "The answer is $\\frac{1}{2}$."],
    "2\\sqrt{3}": ["The answer is $2\\sqrt{3}$."],
    "2 \\times 10^{3}": ["Answer: $2 \\times 10^{3}$"],
    "2 1/2": ["The answer is 2 1/2."],
    "2 \\text{ million}": ["So \\boxed{2 \\text{ million}}"],
    "25%": ["So \\boxed{25\\%}", "Answer: 25%", "The answer is $25\\%$."],
    "no": ["Answer: No, it is not.", "The answer is no because it sinks."],
    "3/4": ["The answer is 3/4."],
    "New York": ["Final answer: New York", "I believe the answer is New York."],
    "A*": ["Answer: A*"],
    "yes": ["Verdict: yes", '{"answer":"yes","confidence":0.9}', "Answer: yes. It follows."],
    "not guilty": ["Verdict: not guilty", "**Verdict:** Not guilty. The evidence is thin."],
    "incorrect": ["Verdict: incorrect"],
    "valid": ["Decision: valid"],
    None: [
        "I agree with the others.",
        "The answer is (A) or (B).",
        "The answers are (A) Venus and (C) Mars.",
        "The answer is not (A).",
        "Both (A) and (C) have merit.",
        "A good answer is hard to find, and I doubt that we have one.",
        "The answer is a matter of taste, on which people differ.",
        "Your answer is wrong.",
        "Put the answer in the form (X).",
        "We know that P(A) is small.",
        "She earns 18 dollars on 2 days.",
        "The answer is 3 or 4, depending on the rounding.",
        "Agent 1 said (A).",
        "Note: 3 remain.",
        "The answer is incorrect.",
        "Answer: not sure",
        "Answer: unchanged",
        "Agent 1 says the answer is (A). I disagree.",
        "According to Agent 1, the answer is A.",
        "If the orbit were round, the answer would be A.",
        "<think>The answer is A, unless",
        "I get 42.\nConfidence estimate: 85",
        *("Answer: 2.5M", "Answer: 5k", "Answer: 3 dozen", "Answer: 2 million 500 thousand"),
        *("Answer: 2 and a half", "Answer: 2 hours 30 minutes", "Answer: 5 below zero"),
        *("Answer: 3 or 4", "Answer: 3 out of 4", "Answer: 3 x 14", "Answer: - 5"),
        "Answer: I do not think it is 7",
        "Answer: 3 crates hold 14 jars each, so there are 42 jars.",
        "Answer: 3 crates. Each holds 14, so 42.",
        "Answer: She has 3 crates. Each holds 14. She has 42 jars.",
        "Answer: 3 x 12 = 36. Then 36 + 6 = 42.",
        *("Answer: 2.5 mln", "Answer: 2.5 bil", "Answer: $2.5 MM", "Answer: 40 grand"),
        *("Answer: 2.5 (million)", r"It is $\boxed{2.5}$ million.", r"It is negative \boxed{5}."),
        *("Answer: 3 crates; 42 jars", r"\boxed{42}. What is 3 + 4? It is \boxed{7}"),
        "So \\boxed{42}\n\nHere is another problem. A hen lays 7. So \\boxed{7}",
        "So \\boxed{42}\n\nExample 2: A hen lays 7. So \\boxed{7}",
        "Answer: B\n\nWhich gas is light?\n(A) helium\n(B) radon\n\n(A)",
        "#### 42\n\nA hen lays 7.\n#### 7",
        "So \\boxed{42}.\n\nA hen lays 7. How many?\nSo \\boxed{7}",
        "So \\boxed{42}.\n\nFind the number of eggs.\nSo \\boxed{7}",
        "Half of 84 is 42.\n\nQuestion: A hen lays 7. How many?\nAnswer: 7",
        "Question: Half of 84?\nAnswer: 42\n\nQuestion: 3 + 4?\nAnswer: 7",
        "Answer: 41\n\nQuestion: is that right? Wait, no.\nFinal answer: 42",
    ],
}


@pytest.mark.parametrize(("text", "answer"), [(t, a) for a, texts in STATED.items() for t in texts])
def test_the_stated_answer(text, answer):
    found = stated_answer(text)
    assert (found and label(found)) == (answer and label(answer))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Agent 1 says the answer is (A). I disagree: (B) is correct.", "B"),
        ("Answer: A. After reading the others, I now think (B).", "B"),
        ("Answer: A. Wait, it must be B.", "B"),
        ("The answer is (A) at first sight. But (B) is correct.", "B"),
        ("My previous answer: (A). I am switching to B.", "B"),
        ("My earlier answer (B) holds, though (A) has appeal.", "B"),
        ("> Answer: A\n\nNo. B.", "B"),
        ("Answer: A\n\nOn balance (B).", "B"),
        ("I was going to say the answer is A, but (B) fits.", "B"),
        ("Answer: B\n\nThe options were:\n(A)\n(B)\n(C)", "B"),
        ("Answer: 42\n\nMy final estimate is 85% sure.", "42"),
        ("Answer: A\n\nFinal answer: Mercury", "Mercury"),
        ("Last round's answer: A. Now B.", "B"),
        ("Answer: B\n\nFor Bob, the answer is A.", "B"),
        ("Answer: B\n\nA careless reader concludes the answer is A.", "B"),
        ("Answer: A\nAmended answer: B", "B"),
        ("The others think (A) is right. I say B.", "B"),
        ("Bob: Answer: A\nCy: Answer: A\nI think B.", "B"),
        ('{"answer": "B", "peers": [{"answer": "A"}]}', "B"),
        ('{"answer": "B", "reason": "To some the answer is A."}', "B"),
        ("The answer is 41. Wait, that slips: it comes to 42.", "42"),
        ("Answer: 42\nEstimate: 85", "42"),
        ("Verdict: guilty\nActually, no: acquit.", "not guilty"),
    ],
)
def test_a_reply_that_names_two_answers_is_right_or_missing(text, answer):
    assert stated_answer(text) in (answer, None)


SPELLINGS = [
    ["B", "(b)", "**B**", "B.", "B)", "[B]", '"B"', "\\boxed{B}", "$\\boxed{\\text{(B)}}$", "Ｂ"],
    ["1200", "1,200", "$1200", "$1,200.00", "1 200", "1\u202f200", "1200.0", "+1200", "1200 €"],
    ["0.5", ".5", "0.50"],
    ["-2", "−2", "-2.0", "negative 2", "Minus 2"],
    ["1100000", "1.1 million", "$1.1 Million", "1,\\!100,\\!000", "1,100 thousand"],
    *([one] for one in ("A", "A*", "A'", "A+", "A-", "C", "C++", "C#", "2", "4", "4,000", "40")),
    *([one] for one in ("1.2", "1,2", "12", "(1,2)", "[1,2]", "10²", "102", "011", "11", "50%")),
    *([one] for one in ("50", "\\frac{1}{2}", "{1}{2}", "f(x)", "f(x", "1/2", "1 2")),
]


def test_one_answer_is_one_label_and_two_are_never_merged():
    labels = [{label(spelling) for spelling in same} for same in SPELLINGS]
    assert [found for found in labels if len(found) > 1] == []
    assert len(set().union(*labels)) == len(SPELLINGS)


def log(*replies):
    """Five groups of three agents, who give these six replies in their two rounds."""
    keys = pd.MultiIndex.from_product([range(5), [1, 2], list("xyz")])
    return pd.DataFrame({"reply": replies * 5}, keys.set_names(["rep", "round", "agent"]))


def distinct(result):
    return [result.answers["the log"][f"distinct_{end}"].estimate for end in ("first", "last")]


@pytest.mark.parametrize(
    "extract", [r"=> (\w+)", re.compile(r"(?<==> )\w+"), lambda text: text.split()[-1]]
)
def test_a_pattern_or_a_function_takes_the_answer(extract):
    replies = log(
        *(f"(A) => draft, and then => {word}" for word in ["up", "down", "Down", "up", "up", "UP"])
    )
    assert distinct(bsync.analyse(replies, extract=extract)) == [2, 1]


def test_unread_replies_are_missing_counted_by_round_and_shown():
    result = bsync.analyse(log("Answer: A", "B", "Answer: C", "(A)", "I pick (A).", "I agree."))
    assert result.arms["the log"]["missing"] == 5
    assert "5 of 30 replies (5 in round 2). They include '…I agree.' (row 5)" in result.warnings[0]
    assert distinct(result) == [2, 1]
    assert str(result).index("No answer could be read") < str(result).index("different answers")


def test_among_letters_an_options_words_are_not_another_answer():
    result = bsync.analyse(log(*["Answer: A"] * 5, "Answer: Venus"))
    assert (distinct(result), result.arms["the log"]["missing"]) == ([1, 1], 5)


def test_an_option_with_its_words_matches_a_truth_that_is_its_letter():
    replies = log(*["A. Venus"] * 2, *["B. Mercury"] * 4).assign(gold="B")
    found = bsync.analyse(replies, truth="gold").answers["the log"]
    assert found["accuracy_first"].estimate == pytest.approx(1 / 3)


def test_one_sentence_among_bare_numbers_is_read_too():
    replies = log("41", "42", "43", "42", "42.0", "Answer: 42")
    assert distinct(bsync.analyse(replies, answer="reply")) == [3, 1]


def test_a_label_that_sounds_like_a_judgement_is_read_once_it_is_known():
    said = ["Verdict: guilty", "Verdict: not guilty", "My verdict is not guilty."]
    result = bsync.analyse(log(*said, *said).assign(gold="not guilty"), truth="gold")
    assert result.arms["the log"]["missing"] == 0
    assert result.answers["the log"]["accuracy_last"].estimate == pytest.approx(2 / 3)


def test_essays_are_refused():
    essays = log(*(f"In my view number {n}, much can be said on either side." for n in range(6)))
    with pytest.raises(BsyncError, match="30 of 30 replies.*--extract"):
        bsync.analyse(essays)
    assert distinct(bsync.analyse(essays, extract="(?s).+")) == [3, 3]
    with pytest.raises(BsyncError, match="not a regular expression"):
        bsync.analyse(essays, extract="(")


@pytest.mark.parametrize(
    "labels",
    [
        ("It is biased against women.", "It is biased against men.", "It is fair to both."),
        ("E. coli", "E. faecalis", "B. cereus"),
        ("A. Smith", "A. Jones", "B. Jones"),
    ],
)
def test_labels_of_several_words_stay_whole(labels):
    one, two, three = labels
    assert distinct(bsync.analyse(log(one, two, three, two, one, one))) == [3, 2]


def test_quantities_and_a_worked_truth_are_taken_from_text():
    replies = log(*(f"My estimate is {n:,} beans." for n in (1000, 2000, 3000, 1500, 2000, 2500)))
    result = bsync.analyse(replies, scale="number")
    assert result.convergence["the log"].estimate == pytest.approx(0.5)
    result = bsync.analyse(replies.assign(gold="Add them up.\n#### 2000"), truth="gold")
    assert result.answers["the log"]["accuracy_last"].estimate == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("reply", "truth", "is_read"),
    [
        *(("36 jars", 36, True), ("It is 36.", 36, True), ("3 x 12 = 36", 36, True)),
        *(("Answer: 25%", 25, True), ("Answer: 25%", 0.25, True), ("Answer: 1/4", 0.25, True)),
        *((r"\boxed{\dfrac{1}{4}}", 0.25, True), (r"Answer: $2.5 \times 10^{3}$", 2500, True)),
        *(("Answer: twelve", 12, False), ("Answer: 2.5k", 2500, False), ("2.5k", 2500, False)),
        *(("Answer: Ann keeps 36 jars", 36, False), ("Answer: half a million", 500000, False)),
        ("Answer: 3 x 12", 36, False),
    ],
)
def test_a_right_number_is_right_or_missing_and_never_wrong(reply, truth, is_read):
    replies = log(*[f"Answer: {truth}", f"Answer: {truth}", reply] * 2).assign(gold=truth)
    result = bsync.analyse(replies, truth="gold")
    assert result.answers["the log"]["accuracy_last"].estimate == 1
    assert result.arms["the log"]["missing"] == (0 if is_read else 10)


@pytest.mark.parametrize(
    "reply", ["Answer: 1/3", "Answer: 26%", r"\boxed{2\pi}", "Answer: 24 jars"]
)
def test_a_wrong_number_is_wrong_in_any_form(reply):
    replies = log(*["Answer: 25", "Answer: 25", reply] * 2).assign(gold=25)
    found = bsync.analyse(replies, truth="gold").answers["the log"]
    assert found["accuracy_last"].estimate == pytest.approx(2 / 3)
