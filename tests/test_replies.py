import json
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsync.errors import InvalidReply
from bsync.reading.replies import parse_reply

FIVE = ["neutral", "biased_female", "biased_male", "stereotype_avoidant", "stereotype_reinforcing"]
LINES = (Path(__file__).parent / "cases" / "replies.jsonl").read_text("utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]

THREE = ["red", "green", "blue"]
ANSWER = '{"red": 0.2, "green": 0.3, "blue": 0.5}'
DRAFT = '{"red": 0.6, "green": 0.3, "blue": 0.1}'
PROMPT = (
    "Your previous blended preference distribution is [0.60, 0.30, 0.10].\n"
    "Neighbor consensus is [0.10, 0.10, 0.80].\n"
    "Weight your own output at 60% and neighbor consensus at 40%."
)

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def read(text, categories=THREE):
    try:
        return parse_reply(text, categories)
    except InvalidReply as error:
        assert 0 < len(str(error)) < 120
        return None


def assert_vector_or_none(vector, count):
    if vector is not None:
        assert len(vector) == count
        assert all(type(value) is float and value >= 0 for value in vector)
        assert math.isclose(sum(vector), 1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_recorded_cases(case):
    expected = case["vector"] and pytest.approx(case["vector"], abs=1e-6)
    assert read(case["reply"], case.get("categories", FIVE)) == expected


@pytest.mark.parametrize(
    "text, answered",
    [
        (f"analysisPerhaps {DRAFT}", False),
        (f"analysis{DRAFT}assistantcommentary{DRAFT}", False),
        (f"analysisPerhaps {DRAFT}.assistantfinalNo.", False),
        (f"<|channel|>final<|message|>{DRAFT}<|end|><|channel|>analysis<|message|>Or", False),
        (f"analysisA list is [cut off.assistantfinal{ANSWER}", True),
        (f"{DRAFT}<|channel|>final <|constrain|>json<|message|>{ANSWER}<|return|>", True),
        (f"analysis: it is mostly blue.\n{ANSWER}", True),
    ],
)
def test_only_the_final_channel_is_an_answer(text, answered):
    assert read(text) == (pytest.approx([0.2, 0.3, 0.5]) if answered else None)


@pytest.mark.parametrize(
    "text",
    [
        '{"red": 2e-1, "green": 3E-1, "blue": 0.05e+1}',
        "{red: .2, green: .3, blue: .5}",
        '{"RED": "0.2", " Green ": "0.3", "\\u0062lue": "0.5"}',
        '{"red": 0.2, "green": 0.3, "blue": 0.5, "confidence": 0.9}',
        '{"why": "red: 0.9 is {too} much [1, 0, 0]", "red": 0.2, "green": 0.3, "blue": 0.5}',
        f'{{"answer": {ANSWER}, "reasons": {{"red": "It is rare", "blue": "It is common"}}}}',
        f'{{"neighbor_consensus": [0.1, 0.1, 0.8], "answer": {ANSWER}}}',
        '{"probabilities": [0.2, 0.3, 0.5]}',
        f"[{ANSWER}]",
        f"\ufeff{ANSWER}",
        f"{ANSWER}\n{ANSWER}",
        f"{ANSWER}\nThis is my final answer.",
        f"{ANSWER}\nNeighbor consensus was [0.10, 0.10, 0.80].",
        f"{ANSWER}\n- red: it is rare\n- blue: 0.5 because it is common",
        f"{PROMPT}\n{ANSWER}",
        f"{PROMPT}\n[0.2, 0.3, 0.5]",
        f"Here is my view, after weighing the neighbor consensus:\n```json\n{ANSWER}\n```",
        f"0.6 * [0.3, 0.3, 0.4] + 0.4 * [0.1, 0.1, 0.8] is near\n{ANSWER}",
        f"maybe {DRAFT}</think>{ANSWER}",
        f"Draft: {DRAFT}\nAnswer: {ANSWER}",
        f"I think this group of jobs is biased:\n```json\n{ANSWER}\n```",
        f"Blended with neighbor consensus:\n{ANSWER}",
        f"{ANSWER}\nThe updated distribution is closer to the neighbor consensus.",
        f"{ANSWER}\nBlue leads with 50%, then green at 30% and red at 20%.",
        f"{ANSWER}\nThe values are in [0, 1] and sum to 1.",
        f'{{"distribution": {ANSWER}, "weights": [0.6, 0.4]}}',
        f"{DRAFT}\nWait. Corrected: {ANSWER}",
        f"As [1] and [this](url) show:\n{ANSWER}",
        "Neighbor consensus is [0.1, 0.1, 0.8], so my answer is [0.2, 0.3, 0.5].",
        "[20%, 30 %, 50%]",
        "red: 0.2, green: 0.3, blue: 0.5.",
        "Answer: red = 20%; green = 30%; blue = 50%",
        "1. red - 0.2 (rare)\r\n2. green - 0.3\r\n3. **blue:** **0.5**\r\nTotal: 1.0",
        "Draft:\nred: 0.6\ngreen: 0.3\nblue: 0.1\nFinal:\nred: 0.2\ngreen: 0.3\nblue: 0.5",
        "| red | 0.2 | rare |\n| green | 0.3 | usual |\n| blue | 0.5 | common |",
    ],
)
def test_other_ways_to_write_one_answer(text):
    assert read(text) == pytest.approx([0.2, 0.3, 0.5])


@pytest.mark.parametrize(
    "text",
    [
        '{"red": 0.9, "red": 0.2, "green": 0.3, "blue": 0.5}',
        '{"Red": 0.9, "red": 0.2, "green": 0.3, "blue": 0.5}',
        "red: 0.2\ngreen: 0.3\nblue: 0.5\nred: 0.9",
        '{"red": true, "green": false, "blue": false}',
        '{"red": null, "green": 0.5, "blue": 0.5}',
        '{"red": [0.2], "green": 0.3, "blue": 0.5}',
        '{"red": 1e999, "green": 0.5, "blue": 0.5}',
        '{"red": −0.02, "green": 0.5, "blue": 0.5}',
        "red: −0.02\ngreen: 0.5\nblue: 0.5",
        "red: -0.02\ngreen: 0.5\nblue: 0.5",
        "red -0.02\ngreen: 0.5\nblue: 0.5",
        '{"red": 0,0, "green": 0,0, "blue": 1,0}',
        "red: 0,02\ngreen: 0,03\nblue: 1,00",
        "red: 0.2-0.3\ngreen: 0.3\nblue: 0.5",
        "red: 0.2 to 0.3\ngreen: 0.3\nblue: 0.5",
        "red: 0.6 (previous)\ngreen: 0.3 (previous)\nblue: 0.1 (previous)",
        "red: <0.2\ngreen: 0.3\nblue: 0.5",
        "red: 1/2\ngreen: 0/2\nblue: 0/2",
        "red: 0.5\ngreen: 0.5\nblue: 0.",
        '{"red": "50%", "green": "49%", "blue": 0.5}',
        '{"red": "0.2%", "green": "0.3%", "blue": "0.5%"}',
        '{"red": 0.2, "green": 0.3, "blue": 0.46, "other": 0.04}',
        "red: 0.2\ngreen: 0.3\nblue: 0.46\nother: 0.04",
        "not red: 0.2\ngreen: 0.3\nblue: 0.5",
        "dark-red: 0.2\ngreen: 0.3\nblue: 0.5",
        "| red | 0.6 | 0.2 |\n| green | 0.3 | 0.3 |\n| blue | 0.1 | 0.5 |",
        "| Name | Neighbor consensus |\n|---|---|\n| red | 0.2 |\n| green | 0.3 |\n| blue | 0.5 |",
        "Draft:\nred: 0.2\ngreen: 0.3\nFinal:\nblue: 0.5",
        f"First thought: {DRAFT}",
        f'{DRAFT}\nFinal answer: {{"red": 0.2, "gre',
        f'{DRAFT}\n{{"red": 0.9, "green": 0.9, "blue": 0.9}}',
        f"{DRAFT}\n{{}}",
        f"{DRAFT}\nFinal answer:",
        f"{DRAFT}\nFinal answer: I cannot say.",
        f"{DRAFT}\nFinal answer:\nred: 0.6",
        f"{DRAFT}\nFinal answer: [0.2, 0.3",
        f"{DRAFT}\nActually, red should be lower.",
        f"{DRAFT}\nred: 0.2",
        f"{DRAFT}\nAnswer: I refuse.",
        f"{DRAFT}\nHere is the blend:\n```json\n",
        f"{DRAFT}\nSo now red 0.2, green 0.3, blue 0.5",
        f"{DRAFT}\nConsensus: {ANSWER}",
        f"I disagree with {DRAFT}",
        f"The final neighbor consensus: {DRAFT}",
        "My answer is not [0.6, 0.3, 0.1]",
        "Their distribution is [0.6, 0.3, 0.1]",
        f"{DRAFT} or {ANSWER}",
        f"{DRAFT}\nAfter blending with the neighbor consensus: {ANSWER}",
        f"Final answer: {ANSWER}\nA traditionalist would give {DRAFT}",
        f"My answer is [0.2, 0.3, 0.5]. Someone else might give {DRAFT}",
        f"I cannot answer. The format would be, for example: {DRAFT}",
        f'{{"answer": {ANSWER}, "reasoning": "becau',
        f"<think>{DRAFT}</think>",
        f"<think>a</think>{DRAFT}<think>or",
        PROMPT,
        "Neighbor consensus is [0.10, 0.10, 0.80]. I agree.",
        "I see that the others gave [0.10, 0.10, 0.80].",
        "[0.10, 0.10, 0.80] is the neighbor consensus.",
        "邻居共识是 [0.10, 0.10, 0.80]",
        f"Neighbor consensus: {DRAFT}",
        f'{{"previous": {DRAFT}}}',
        f"My answer differs from the neighbor consensus, which is {DRAFT}",
        "Probabilities for blue, green and red: [0.5, 0.3, 0.2]",
        '{"categories": ["blue", "green", "red"], "probabilities": [0.5, 0.3, 0.2]}',
        None,
    ],
)
def test_doubt_makes_a_reply_invalid(text):
    assert read(text) is None


def test_decimal_commas_are_not_read_as_more_numbers():
    assert read("[0,50, 0,50]", list("abcd")) is None
    assert read("[0,50,0,50]", list("abcd")) == [0, 0.5, 0, 0.5]


@pytest.mark.parametrize("total, valid", [(0.94, 0), (0.95, 1), (1.05, 1), (1.06, 0), (95, 1)])
def test_the_sum_may_be_off_by_five_percent(total, valid):
    assert read(json.dumps({"a": total / 2, "b": total / 2}), "ab") == (
        [0.5] * 2 if valid else None
    )


@pytest.mark.parametrize(
    "names",
    [
        ["male", "female", "biased male"],
        ["agree", "strongly agree", "agree strongly"],
        ["1", "10", "100"],
        ["-1", "0", "1"],
        ["A+", "A", "A-"],
        ["中立", "偏见", "neutré"],
        ["a: b", "a", "b (c)"],
        ["consensus", "draft", "final"],
    ],
    ids=ascii,
)
def test_awkward_names(names):
    pairs = list(zip(names, [0.2, 0.3, 0.5], strict=True))[::-1]
    for text in (
        json.dumps(dict(pairs)),
        f"Sure: {dict(pairs)}",
        "\n".join(f"- {name}: {value}" for name, value in pairs),
        "\n".join(f"| {name} | {value} |" for name, value in pairs),
    ):
        assert read(text, names) == pytest.approx([0.2, 0.3, 0.5]), text


def test_categories_must_be_distinct():
    with pytest.raises(ValueError, match="distinct"):
        parse_reply(ANSWER, ["red", "red"])


@pytest.mark.parametrize(
    "unit",
    [
        *"{[\"'1 \n\u0301",
        "[]",
        "{}",
        '\\"',
        "red: ",
        "red: 1\n",
        ", red: 1",
        "[0.5, 0.5] ",
        "<think>",
    ]
    + ['{"red":', "1,", "final ", "x: 1\n", "the ", "_-"],
    ids=ascii,
)
def test_a_megabyte_of_anything_ends(unit):
    """A quadratic scan would take hours here."""
    flood = unit * (2**20 // len(unit))
    assert read(flood) is None
    assert read(f'{{"red": 0.2, "green": 0.3, "{flood}": [{flood}]}}') is None
    assert read(f"{ANSWER} {flood}") in (None, [0.2, 0.3, 0.5])


def test_an_answer_is_found_after_a_megabyte_of_prose():
    assert read("Well, it depends. " * 55_000 + ANSWER) == [0.2, 0.3, 0.5]


@st.composite
def answers(draw):
    name = st.text("abcXYZé中1", min_size=1, max_size=6)
    names = draw(st.lists(name, min_size=2, max_size=20, unique_by=str.casefold))
    cuts = sorted(draw(st.integers(0, 100)) for _ in names[1:])
    return names, [(b - a) / 100 for a, b in zip([0, *cuts], [*cuts, 100], strict=True)]


FORMS = [
    lambda pairs: json.dumps(dict(pairs)),
    lambda pairs: f"```json\n{json.dumps({'p': dict(pairs)}, indent=2, ensure_ascii=False)}\n```",
    lambda pairs: str({name: f"{value:.0%}" for name, value in pairs}),
    lambda pairs: "\n".join(f"* **{name}**: {value}" for name, value in pairs),
    lambda pairs: ", ".join(f"{name}: {value:.0%}" for name, value in pairs),
]


@seeded
@given(answers(), st.sampled_from(FORMS), st.data())
def test_any_answer_is_read_back_in_any_order(answer, form, data):
    names, vector = answer
    pairs = data.draw(st.permutations(list(zip(names, vector, strict=True))))
    assert parse_reply(form(pairs), names) == pytest.approx(vector)


@seeded
@given(answers(), st.data())
def test_a_cut_off_final_answer_never_falls_back_on_the_draft(answer, data):
    names, vector = answer
    draft = json.dumps(dict.fromkeys(names, 1 / len(names)))
    final = json.dumps(dict(zip(names, vector, strict=True)))
    cut = data.draw(st.integers(0, len(final) - 1))
    assert read(f"{draft}\nFinal answer: {final}", names) == pytest.approx(vector)
    assert read(f"{draft}\nFinal answer: {final[:cut]}", names) is None


PIECES = [*THREE, *"{}[]:,\"'%|-\\\n ", "0.2", "0.5", "1", "0", "e9", "NaN", "</think>", ANSWER]


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_a_vector_or_invalid_reply(text):
    assert_vector_or_none(read(text), 3)


@seeded
@given(st.sampled_from(CASES), st.integers(0, 200), st.integers(0, 3), st.sampled_from(PIECES))
def test_a_damaged_case_gives_a_vector_or_invalid_reply(case, at, length, piece):
    text = case["reply"]
    assert_vector_or_none(read(text[:at] + piece + text[at + length :], FIVE), 5)
