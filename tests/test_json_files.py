"""Records are the same however their JSON is laid out, and a fault is named with its line."""

import json

import pytest
from studies import ROOT

from bsync import BsyncError
from bsync.reading.jsonfiles import logged_values_in
from bsync.reading.taskfiles import load_records

RECORDS = [{"Name": "café", "n": 1, "facts": ["# a", "b]\u2028c"]}, {"Name": "two", "n": 2.5}]
ONE, TWO = (json.dumps(record, ensure_ascii=False) for record in RECORDS)
LAYOUTS = {
    "list": json.dumps(RECORDS),
    "indented list": json.dumps(RECORDS, indent=2),
    "lines": f"{ONE}\n\n{TWO}\n",
    "lines with commas": f"{ONE},\n{TWO},\n",
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "fenced": f"```json\n[{ONE},\n{TWO}]\n```\n",
    "comments": f"// Ours\n{ONE}\n# Theirs\n{TWO}",
    "joined files": f"{ONE}\n\ufeff{TWO}\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike(tmp_path, layout, encoding):
    (tmp_path / "t.json").write_text(LAYOUTS[layout], encoding, newline="\r\n")
    assert load_records(tmp_path / "t.json") == RECORDS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{ONE}\n\n{TWO[:-1]}\n{ONE}", "line 3: .*not valid JSON"),
        (f'[\n{ONE},\n{{\n"a": 1,\n"b": no\n}}]', "line 3: .*not valid JSON .*on line 5"),
        (f'{ONE}\n"text"', "line 2: each record must be an object"),
        (f'{ONE}\n{{"a": {"[" * 200}{"]" * 200}}}', "line 2: it is nested deeper"),
        (f'{{"a": {"1" * 5000}}}', "line 1: .*a number is too long"),
        ("[]", "holds no records"),
        ("", "holds no records"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(tmp_path, text, words):
    (tmp_path / "t.json").write_text(text, "utf-8")
    with pytest.raises(BsyncError, match=words):
        load_records(tmp_path / "t.json")


def test_a_large_file_is_refused(tmp_path):
    with (tmp_path / "t.json").open("wb") as file:
        file.truncate(50_000_001)
    with pytest.raises(BsyncError, match="limit of 50 MB"):
        load_records(tmp_path / "t.json")


def test_names_and_paths_are_found_from_the_notebooks(tmp_path, monkeypatch):
    (tmp_path / "study.toml").touch()
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "data/questions").mkdir(parents=True)
    for file in ("data/questions/mine.v2.json", "data/questions/knowledge.jsonl", "loose"):
        (tmp_path / file).write_text(LAYOUTS["lines"], "utf-8")
    monkeypatch.chdir(tmp_path / "notebooks")
    for given in ("mine.v2", "knowledge", "loose", "data/questions/mine.v2.json"):
        assert load_records(given) == RECORDS
    assert load_records("hidden") == json.loads((ROOT / "data/questions/hidden.json").read_bytes())
    with pytest.raises(BsyncError, match="Did you mean 'hidden'"):
        load_records("hiden")


def test_a_log_keeps_its_numbers_as_text_and_outlives_a_torn_line():
    torn, first, second = logged_values_in("log", ['"n": 1}', '{"n": 1.50}', "", '[{"n": 2}],'])
    assert torn[0] == 1 and isinstance(torn[1], ValueError)
    assert [first, second] == [(2, {"n": "1.50"}), (4, [{"n": "2"}])]
