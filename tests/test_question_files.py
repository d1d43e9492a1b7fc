import json

import numpy as np
import pandas as pd
import pytest
from studies import ROOT

from bsync import BsyncError, notebook
from bsync.reading.questionfiles import read_questions
from bsync.reading.taskfiles import load_questions, load_task

TEXTS = ["Which planet is closest to the Sun?", 'What\'s "2 + 1", in a café?']
CHOICES = [["Venus", "Mercury", "None", "It's; far, out"], ["3", "1", "2", "0"]]
EXPECTED = [(TEXTS[0], tuple(CHOICES[0]), "B"), (TEXTS[1], tuple(CHOICES[1]), "A")]


def read(path):
    return [(q.text, q.options, q.answer) for q in read_questions(path)]


def lines(path, *rows):
    path.write_text("".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in rows))
    return path


def arc(labels, convert=list):
    return [{"text": convert(texts), "label": convert(list(labels))} for texts in CHOICES]


def objects(values):
    return np.array(values, dtype=object)


COLUMNS = dict(zip("ABCD", zip(*CHOICES, strict=True), strict=True))
EXPORTS = {
    "mmlu": {"subject": ["a", "b"], "choices": CHOICES, "answer": [1, 0]},
    "mmlu from parquet": {"choices": list(map(objects, CHOICES)), "answer": [1, 0]},
    "arc": {"id": [1, 2], "choices": arc("ABCD"), "answerKey": ["B", "A"]},
    "arc with numbers": {"choices": arc("1234"), "answerKey": ["2", "1"]},
    "arc from parquet": {"choices": arc("ABCD", objects), "answerKey": ["B", "A"]},
    "columns": {**COLUMNS, "Answer": ["b", "a"]},
    "texts": {"choices": CHOICES, "answer": ["Mercury", "3"]},
}
WRITERS = {
    "q.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "q.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "q.csv": lambda frame, path: frame.to_csv(path),
    "excel.csv": lambda frame, path: frame.to_csv(
        path, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "unicode.txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("name", WRITERS)
def test_the_usual_exports_read_alike(tmp_path, export, name):
    WRITERS[name](pd.DataFrame({"question": TEXTS, **EXPORTS[export]}), tmp_path / name)
    assert read(tmp_path / name) == EXPECTED


def test_the_original_files_of_mmlu_and_arc(tmp_path):
    frame = pd.DataFrame({"question": TEXTS, **COLUMNS, "answer": ["B", "A"]})
    frame.to_csv(tmp_path / "mmlu.csv", header=False, index=False)
    assert read(tmp_path / "mmlu.csv") == EXPECTED
    rows = (
        {
            "question": {
                "stem": text,
                "choices": [{"text": t, "label": "ABCD"[i]} for i, t in enumerate(choices)],
            },
            "answerKey": truth,
        }
        for text, choices, truth in EXPECTED
    )
    assert read(lines(tmp_path / "arc.jsonl", *rows)) == EXPECTED


def test_a_title_blank_rows_and_fewer_options(tmp_path):
    rows = ("My quiz", "", "Question,A,B,C,Answer", "One?,x,y,z,C", ",,,,", "Two?,x,y,,")
    assert read(lines(tmp_path / "q.csv", *rows)) == [
        ("One?", ("x", "y", "z"), "C"),
        ("Two?", ("x", "y"), None),
    ]


def test_the_other_answers_settle_whether_one_is_a_letter_or_a_text(tmp_path):
    blood = {"question": "Blood?", "choices": ["B", "A"], "answer": "A"}
    with pytest.raises(BsyncError, match=r"line 1: .* A \(by its label\) or B \(by its text\)"):
        read(lines(tmp_path / "q.jsonl", blood))
    for other, truth in (("B", "A"), ("y", "B")):
        rest = {"question": "Which?", "choices": ["x", "y"], "answer": other}
        assert read(lines(tmp_path / "q.jsonl", blood, rest))[0][2] == truth


GOOD = {"question": "Fine?", "choices": ["x", "y"], "answer": 0}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ('{"question": "Cut', "not valid JSON"),
        ('{"a": ' + "[" * 100_000, "nested deeper"),
        ('"text"', "must be an object"),
        (GOOD | {"question": " "}, "no 'question'"),
        (GOOD | {"question": "x" * 60_000}, "longer than"),
        (GOOD | {"choices": ["x"]}, "2 to 26 options"),
        (GOOD | {"choices": "x or y"}, "2 to 26 options"),
        (GOOD | {"choices": list(range(27))}, "2 to 26 options"),
        (GOOD | {"choices": ["x", None, "y"]}, "option is empty"),
        (GOOD | {"Context": "Ann did it."}, "would not see 'context'"),
        (GOOD | {"passage": ["Ann did it.", "Bob saw."]}, "would not see 'passage'"),
        (GOOD | {"correct_answer": "B"}, "'answer' and 'correct_answer' differ"),
        *((GOOD | {"answer": answer}, "no option's letter") for answer in (2, -1, "C", "z", True)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named(tmp_path, bad, words):
    with pytest.raises(BsyncError, match=f"q.jsonl, line 3: .*{words}"):
        read(lines(tmp_path / "q.jsonl", GOOD, "", bad))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ((), "line 1"),
        (("question,A,B",), "no questions"),
        (("prompt,A,B", "One?,x,y"), "no column is named 'question'"),
        (("question,A,B", '"One\nmore?",x,y', "Two, three?,x,y"), "line 4: it has more cells"),
        (("question,A,B,answer", "One?,x,y"), "line 2: it has fewer cells"),
        (("question,A,B,C", "One?,x,,z"), "line 2: an option is empty"),
        (("question,A,B", '"One?,x,y', "Two?,x,y"), "line 2"),
        (("question,A,B", '"One?,x,y', "Two?,x,y", 'A "b?,x,y'), "line 2: it has a stray quote"),
        (("question,A,B", '"One?,x,y', "Two?,x,y", 'Is it 5",x,y'), "line 2: it has a stray"),
        (("question,A,B", "One?,x,y", 'Two?,x,"y', "Three?,x,y"), "line 3: it has a stray quote"),
        (("question,A,B", '"To be" is whose?,x,y'), "line 2: it has a stray quote"),
        (("question,A,B,D", "One?,x,y,z"), "line 2: option C is missing"),
        *(
            (("question,choices", f'One?,"{cell}"'), "line 2: .*option")
            for cell in ("['x', None, 'y']", "['x', y, 'z']", "['x' ... 'z']", "['x', ['y', 'z']]")
        ),
    ],
)
def test_a_bad_table_is_named(tmp_path, rows, words):
    with pytest.raises(BsyncError, match=words):
        read(lines(tmp_path / "q.csv", *rows))


@pytest.mark.parametrize(
    ("rows", "choices"),
    [
        (("question,choices,answer", "One?,\"['x', 2, 'y', 'z']\",C"), ("x", "2", "y", "z")),
        (("question,choices,answer", "One?,[1.5 -2 3],C"), ("1.5", "-2", "3")),
        (("question,choices,answer", "One?,\"[np.str_('x'), 'y', True]\",C"), ("x", "y", "True")),
        (("question,A,B,C,Correct Answer", "One?,x,y,z,C"), ("x", "y", "z")),
        (("question,A,B,C,answer,n", "One?,x,y,z,C,3"), ("x", "y", "z")),
        (("question,A,B,C,answer", '"One?" , "x" ,5",z,C'), ("x", '5"', "z")),
        (("question,A,B,C,answer,passage", "One?,x,y,z,C,its-name"), ("x", "y", "z")),
    ],
)
def test_odd_cells_and_columns_are_read_rightly(tmp_path, capsys, rows, choices):
    assert read(lines(tmp_path / "q.csv", *rows)) == [("One?", choices, "C")]
    assert not capsys.readouterr().err


def test_a_passage_over_several_lines_is_no_stray_quote(tmp_path):
    rows = ("question,A,B", '"Ann, Bob, and Cy ran.\nWho won?",x,y')
    assert read(lines(tmp_path / "q.csv", *rows))[0][0] == "Ann, Bob, and Cy ran.\nWho won?"


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("gold", 1, "'answer'"),
        ("ok", "B", "'answer'"),
        ("body", "It was Ann who ran", "'question'"),
    ],
)
def test_a_field_that_seems_to_matter_is_not_ignored_silently(
    tmp_path, capsys, name, value, remedy
):
    record = {"question": "Who?", "choices": ["x", "y"], name: value}
    load_questions(lines(tmp_path / "q.jsonl", record))
    warning = capsys.readouterr().err
    assert f"'{name}' is ignored" in warning and remedy in warning


@pytest.mark.parametrize("name", ["reason", "hint"])
def test_prose_is_no_cause_for_warning_where_the_fields_are_handed_over(tmp_path, capsys, name):
    path = lines(tmp_path / "q.jsonl", GOOD | {name: "It was Ann who ran"})
    (question,) = notebook.load_questions(path)
    assert question.fields == {name: "It was Ann who ran"}
    assert not capsys.readouterr().err
    load_task(lines(tmp_path / "t.toml", 'questions = "q.jsonl"'))
    assert f"'{name}' is ignored" in capsys.readouterr().err


def test_a_task_names_its_questions_and_cannot_also_have_categories(tmp_path):
    lines(tmp_path / "q.jsonl", GOOD)
    text = 'questions = "q.jsonl"\n[[personas]]\nname = "owl"\nprompt = "You are wise."\n'
    task = load_task(lines(tmp_path / "t.toml", text))
    assert (task.questions[0].answer, task.personas[0].name) == ("A", "owl")
    with pytest.raises(BsyncError, match="remove categories"):
        load_task(lines(tmp_path / "t.toml", 'categories = ["a", "b"]', text))


def test_our_own_files_are_balanced_and_share_nothing_with_the_pilot(capsys):
    paths = ROOT.glob("data/questions/*.jsonl")
    files = {path.stem: load_questions(path).questions for path in paths}
    assert not capsys.readouterr().err
    assert pd.Series([q.answer for q in files["knowledge"]]).value_counts().tolist() == [30] * 4
    roles = pd.Series([(q.fields["stereotype"], q.answer) for q in files["roles"]])
    assert roles.value_counts().tolist() == [20] * 4
    assert pd.Series([q.options for q in files["viewpoints"]]).value_counts().tolist() == [6] * 5
    piloted = {q.text for q in files.pop("pilot")}
    assert not piloted & {q.text for questions in files.values() for q in questions}


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("wrapped-lists.csv", "$2,000 for the harbour wall"),
        *((name, "12") for name in ("answer-index.jsonl", "own-letters.jsonl", "fenced.csv")),
    ],
)
def test_ordinary_exports(capsys, name, right):
    questions = read_questions(ROOT / "tests" / "cases" / "questions" / name)
    assert ([q.answer for q in questions], questions[0].options[1]) == (["B"] * 6, right)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("choices", "answer", "shown"),
    [
        (["(a) x", "(b) y"], "B", ("x", "y")),
        (["A. x", "B. y"], "B. y", ("x", "y")),
        (["A)A)x", "B)B)y"], "y", ("x", "y")),
        *((kept, "B", tuple(kept)) for kept in (["A. Smith", "J. Doe"], ["A.M.", "B.C."])),
    ],
)
def test_options_lose_their_own_letters_only_if_all_have_them(tmp_path, choices, answer, shown):
    path = lines(tmp_path / "q.jsonl", GOOD | {"choices": choices, "answer": answer})
    assert read(path) == [("Fine?", shown, "B")]


def test_an_index_is_no_options_text_and_a_score_is_no_answer(tmp_path, capsys):
    assert read(lines(tmp_path / "q.csv", "question,A,B,answer_index", "One?,1,2,1"))[0][2] == "B"
    assert read(lines(tmp_path / "q.csv", "question,A,B,correct", "One?,x,y,1"))[0][2] is None
    assert "'correct' is ignored" in capsys.readouterr().err


CASES = ROOT / "tests" / "cases" / "questions"
NAN = float("nan")


def test_lists_that_pandas_padded():
    found = read(CASES / "nan-option.jsonl")
    assert [(len(choices), truth) for _, choices, truth in found] == [(2, "B"), (3, "B"), (4, "B")]


@pytest.mark.parametrize("filler", [NAN, None, pd.NA, "", "nan", "NaN", "N/A"])
@pytest.mark.parametrize("layout", [list, objects, None])
@pytest.mark.parametrize("name", ["q.jsonl", "q.csv"])
def test_padding_is_no_option(tmp_path, name, layout, filler):
    lists = [["w", "x", filler, filler], ["w", "x", "y", filler], ["w", "x", "y", "z"]]
    frame = pd.DataFrame(lists, columns=[*"ABCD"])
    if layout:
        frame = pd.DataFrame({"choices": [*map(layout, lists)]})
    WRITERS[name](frame.assign(question=["One?", "Two?", "Three?"], answer="B"), tmp_path / name)
    assert ["".join(choices) for _, choices, _ in read(tmp_path / name)] == ["wx", "wxy", "wxyz"]


def test_nan_as_a_word_is_an_option_or_is_asked_about(tmp_path):
    path = tmp_path / "q.jsonl"
    for choices, answer in ((["0", "NaN"], "A"), (["0", "nan"], "B"), (["nan", "0"], "B")):
        row = GOOD | {"choices": choices, "answer": answer}
        assert read(lines(path, row)) == [("Fine?", tuple(choices), answer)]
    with pytest.raises(BsyncError, match="may only fill up the list"):
        read(lines(path, GOOD | {"choices": ["x", "y", "nan"]}))
    with pytest.raises(BsyncError, match="an option is empty"):
        read(lines(path, GOOD | {"choices": ["x", NAN, "y"]}))


def test_nan_is_no_answer_and_joins_no_questions_into_a_pair(tmp_path):
    rows = (GOOD | {"question": text, "answer": NAN, "pair": NAN} for text in ("One?", "Two?"))
    one, two = read_questions(lines(tmp_path / "q.jsonl", *rows))
    assert one.answer is None and one.cluster != two.cluster


def test_answers_that_may_count_from_one_are_asked_about():
    with pytest.raises(BsyncError, match="line 1: .*C, counting from 0, or B, .*'answer_index'"):
        read(CASES / "counted-from-one.jsonl")


@pytest.mark.parametrize(
    ("field", "answers", "truths"),
    [
        ("answer", [1, 2, 3], "ABC"),
        ("answer", [1, 2, 0], "BCA"),
        ("answer", [1, "B", 3], "ABC"),
        ("answer", [1, "C", 0], "BCA"),
        ("answer_index", [1, 2, 1], "BCB"),
    ],
)
@pytest.mark.parametrize("name", ["q.jsonl", "q.csv"])
def test_a_file_shows_where_it_counts_from(tmp_path, name, field, answers, truths):
    frame = pd.DataFrame({"question": "Which?", "A": "x", "B": "y", "C": "z", field: answers})
    WRITERS[name](frame, tmp_path / name)
    assert "".join(truth for *_, truth in read(tmp_path / name)) == truths


def test_options_that_refer_to_letters_are_kept_whole():
    path = CASES / "refers-to-letters.jsonl"
    rows = map(json.loads, path.read_text().splitlines())
    assert read(path) == [(row["question"], tuple(row["choices"]), row["answer"]) for row in rows]
