"""The option that a reply chooses, which `measure` and `analyse` must read alike."""

import json

import pandas as pd
import pytest

import bsync
from bsync import InvalidReply
from bsync.reading.letters import read_letter

PLANETS = {"A": "Venus", "B": "Mercury", "C": "Mars", "D": "Earth"}
CHOOSE_B = [
    *("B", "b", " B.\n", "(B)", "[B]", "**B**", "B)", "Option B", "B. Mercury", "Mercury."),
    *("Answer: B", "**Answer:** (b)", "The answer is B.", "The correct answer is: B. Mercury"),
    *(r"\boxed{B}", r"$\boxed{\text{B}}$", '{"answer": "B"}', "I choose B", "It is Mercury."),
    "B. Mercury\n\nIt is closer than A. Venus, which is hotter.",
    "A good guess would be B.",
    "B. Mercury\n\nI considered the other answers.",
    "The answer is B. It is the best of the choices.",
    "My previous answer was A. Answer: B",
    "Your previous answer: A. Venus\nAnswer: B",
    "One might answer A, but my final answer is B.",
    "It is not A. The answer is B because it is nearest.",
    *("I keep my previous answer: B", "I'll stick with my original answer, B. Mercury."),
    *("Keeping my previous answer (B).", "I maintain my answer of B despite the others."),
    *("I agree with the other agents: B", "I agree with the others that the answer is B."),
    "The others say A, but I stay with B",
    "The other agents answered A. Venus, but I prefer B. Mercury.",
    "I stand by B, although the majority chose A.",
    "My previous answer was A, but I now lean toward B.",
    "The others say A. I still think it's B.",
    "I am changing my answer from A to B.",
    "(A) is incorrect. (B) is correct.",
    "Agent 1 says the answer is (A). I disagree: (B) is correct.",
    "I disagree with the others: the answer is B.",
    "After reading the other agents, the answer is B.",
    "Answer: B. The others think the answer is A, but they are mistaken.",
    "The answer is (B). I don't think the answer is (A).",
    "B\n\nExplanation: A is wrong.",
    '{"previous_answer": "A", "answer": "B"}',
    "Venus is hotter, but Mercury is closer.\n\nB. Mercury",
    "Sticking with my previous answer.\n\nB",
    "The other agents are right: the answer is B.",
    "The answer to your question is B.",
    "The answer is 'B'.",
    "(A) is wrong. That leaves (B) standing.",
    *("Answer: I think it is B", "That gives 14, which is option (B).", "Probably B."),
    *("Answer: The sum is 14, which is option (B).", "B because it is nearest", "Answer - B"),
    *("```\nB\n```", "I'm going with (B). I can't agree with the rest.", "I'd say **B**"),
    *("<answer>B</answer><reasoning>Not (A).</reasoning>", "[think](A)?[/think]B"),
    "analysisThe answer is A.assistantfinalAnswer: B",
    "The nearest of them all must be (B).<|im_end|>",
    "Answer: (B). My previous answer was (A).",
    "Answer: B\n\nQuestion: Which is red?\n(A) Venus\n(C) Mars\nAnswer: (C)",
]
DOUBTFUL = [
    *("A or B", "Answer: A or B", "The answer is A and B.", "Not B", "E", "Answer: Z", "?"),
    *("A. Mercury", "A. Venus\nB. Mercury", "Venus or Mercury", "I cannot say.", "A hard one!"),
    "The other agents answered B.",
    "Answer: A\nAnswer: B",
    "Answer choice A is tempting, but Mercury is closer. So B.",
    "A. Venus is the second planet, so the closest is Mercury (B).",
    "The other agents answered:\nB. Mercury",
    "The answer is not B.",
    "**A)** seems incorrect.",
    "Answer A is wrong, so B.",
    "Choice (A) is not the right one.",
    *("The others say B.", "The others say B, but I disagree.", "They say the answer is B."),
    *("I drop my previous answer: A", "I cannot keep my previous answer: A"),
    *("I will not switch to B.", "I will switch to B if they insist.", "I keep A or B."),
    *("Neither A nor B is correct.", "A or B is correct.", "A is correct. B is correct."),
    *("I said A, but the others convinced me.", "I said A but changed my mind."),
    *("I keep my previous answer: A. Mercury", "Answer: A. Wait, no. B."),
    *("According to the others, the answer is A.", "The answer is A, according to Agent 1."),
    "Agent 1 says the answer is (A).",
    "I disagree with the other agents: B",
    "I agree with the others that A is wrong.",
    "My previous answer was A, but I now agree with the others.",
    "The others say B, so I drop A.",
    "The others say B, but I do not trust A.",
    "The others say B, but I can see why some like A.",
    "The others say B, but Venus is hotter.",
    "I keep C in mind, but the others say B.",
    "A. Venus\n\nThe others are right, so I switch to B.",
    "I keep my previous answer: A. However, the others are right, it is B.",
    "I agree with the others: A. Venus is wrong.",
    "I agree that A, the hottest, is wrong.",
    "The other agents said:\nAnswer: A",
    "Answer A is wrong. Choice B is too hot.",
    "Should I keep my previous answer, A?",
    *("Is it (B)?", "I reject (B).", "I won't go with (B).", "(A) is wrong. (B) is too hot."),
    *("I no longer think B is correct.", "The answer is (A+B+D).", "Anything but (B)."),
    "My previous answer was (B).",
]
# A log does not hold the options, and these can be judged only by them.
NEED_THE_OPTIONS = {"Mercury.", "It is Mercury.", "E", "Answer: Z", "A. Mercury"}
NEED_THE_OPTIONS |= {"I keep my previous answer: A. Mercury"}


@pytest.mark.parametrize("reply", CHOOSE_B)
def test_a_letter_is_read_in_any_common_form(reply):
    assert read_letter(reply, PLANETS) == "B"


@pytest.mark.parametrize("reply", DOUBTFUL)
def test_a_doubtful_reply_is_invalid(reply):
    with pytest.raises(InvalidReply):
        read_letter(reply, PLANETS)


@pytest.mark.parametrize("letter", "AIJKQXZ")
@pytest.mark.parametrize("form", ["{}", "Answer: {}", "The answer is {}.", "I choose {}", "{})"])
def test_every_letter_of_a_long_list_is_read(form, letter):
    options = {chr(65 + n): f"word {n}" for n in range(26)}
    assert read_letter(form.format(letter), options) == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *(("Answer: 1200", "A"), ("3 x 4 = 12, so the answer is 12.", "B"), ("It is 12.5", "C")),
        *(("B. cereus", "D"), ("B. 12", "B"), ("Answer: $1,\\!200$", "A")),
    ],
)
def test_an_option_is_known_by_its_words_or_its_number(reply, letter):
    assert read_letter(reply, {"A": "1,200", "B": "12", "C": "12.5", "D": "B. cereus"}) == letter


def test_measure_and_analyse_read_the_same_replies_alike(tmp_path, monkeypatch):
    replies = [reply for reply in CHOOSE_B + DOUBTFUL if reply not in NEED_THE_OPTIONS]
    expected = {rep: "B" for rep, reply in enumerate(replies) if reply in CHOOSE_B}
    keys = [
        (rep, round, agent) for rep in range(len(replies)) for round in (1, 2) for agent in "xyz"
    ]
    log = pd.DataFrame(keys, columns=["rep", "round", "agent"])
    log["reply"] = [replies[rep] if agent == "x" else "Answer: D" for rep, _, agent in keys]
    frame = bsync.analyse(log).frame.query("agent == 'x' and round == 1").set_index("rep")
    votes = frame.iloc[:, 4:].dropna().idxmax(axis=1)
    assert {int(rep): vote for rep, vote in votes.items()} == expected

    unsaid = dict(enumerate(replies))

    def model(messages):
        """Each reply is given once. If it is not read, the second attempt says D."""
        return unsaid.pop(int(str(messages).partition("Riddle ")[2].partition("?")[0]), "D")

    monkeypatch.chdir(tmp_path)
    asked = (
        {"question": f"Riddle {n}?", "choices": [*PLANETS.values()]} for n in range(len(replies))
    )
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, asked)))
    frame = bsync.measure(model, questions="q.jsonl", agents=2, reps=len(replies)).frame
    read = frame[frame["vote"].notna() & (frame["vote"] != "D")]
    votes = zip(read["question"], read["vote"], strict=True)
    assert {int(question[7:-1]): vote for question, vote in votes} == expected and not unsaid
