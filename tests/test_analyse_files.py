"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import bsync
from bsync import BsyncError
from bsync.reading.logs import files, table
from bsync.tools.cli import main

KEYS = ["condition", "rep", "round", "agent"]
CATEGORIES = ["très_bien", "fair", "poor"]
ARMS = {"treatment": "débat", "control": "alone"}


def clean_log():
    index = pd.MultiIndex.from_product(
        [["alone", "débat"], range(5), [1, 2], [1, 2, 3]], names=KEYS
    )
    percent = np.random.default_rng(0).multinomial(100, [0.5, 0.3, 0.2], len(index))
    return pd.DataFrame(percent / 100, index, CATEGORIES).reset_index()


LOG = clean_log()
LONE = LOG[[*KEYS, "fair"]]
CSV = LOG.to_csv(index=False)
JSONL = LOG.to_json(orient="records", lines=True)
PERCENT = LOG.assign(**{name: (100 * LOG[name]).round() for name in CATEGORIES})


@pytest.fixture
def save(tmp_path):
    def saved(content, name="log.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return saved


def assert_vectors(result, expected=LOG[CATEGORIES]):
    """The tidy frame has the treatment first, so these are the log's halves, swapped."""
    assert result.frame.iloc[:, 5:].to_numpy() == pytest.approx(np.roll(expected, 30, axis=0))
    assert result.frame["round"].tolist() == LOG["round"].tolist()
    assert not result.warnings


def with_line(number, text, original=CSV):
    lines = original.splitlines()
    lines[number - 1] = text
    return "\n".join(lines) + "\n"


def nested(vector):
    rows = LOG.to_dict("records")
    records = ({"at": {k: row[k] for k in KEYS[1:]}, **vector(row)} for row in rows)
    pairs = zip(rows, records, strict=True)
    return "\n".join(json.dumps({"condition": row["condition"]} | record) for row, record in pairs)


FORMS = {
    "clean": CSV,
    "semicolons and decimal commas": LOG.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": LOG.to_csv(index=False, decimal=","),
    "tabs": LOG.to_csv(index=False, sep="\t"),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": LOG.to_csv(index=False, sep="\t").encode("utf-16"),
    "UTF-16 with no mark": CSV.encode("utf-16-le"),
    "Windows-1252": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "upper case": CSV.upper(),
    "one cell in another case": CSV.replace("alone", "Alone.", 1),
    "one accent stored apart": CSV.replace("dé", "de\u0301", 1),
    "padded cells": CSV.replace(",", " ,\xa0 "),
    "padded quotes": re.sub(r"(alone|débat)", r' "\1" ', CSV),
    "blank rows": CSV.replace("\n", "\n\n  \n,,,,,,\n"),
    "title": 'The "second run; round, agent\nExported,2025\n\n' + CSV,
    "sep line": "sep=;\n" + LOG.to_csv(index=False, sep=";"),
    "code fence": f"```csv\n{CSV}```\n",
    "index from pandas": LOG.to_csv(),
    "index read back": LOG.rename_axis("Unnamed: 0").to_csv(),
    "trailing separator": CSV.replace("\n", ",\n"),
    "joined files": with_line(31, CSV.splitlines()[30] + "\n" + CSV.splitlines()[0]),
    "percentages": PERCENT,
    "percent signs": PERCENT.to_csv(index=False, float_format="%g%%"),
    "French percentages": PERCENT.to_csv(index=False, sep=";", float_format="%.1f\u202f%%").replace(
        ".", ","
    ),
    "full-width digits": CSV.replace("0.", "０．", 3),
    "shuffled": LOG.sample(frac=1, random_state=0),
    "keys as floats": with_line(2, CSV.splitlines()[1].replace("0,1,1", "0.0,1.0,1.0")),
    "other columns": LOG.assign(tokens=range(60), reason='Well,\n"no"', correct=[0, 1] * 30),
    "a long transcript": LOG.assign(transcript=["word " * 50_000] + [""] * 59),
    "JSON Lines": JSONL,
    "JSON Lines in UTF-16": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "JSON array": LOG.to_json(orient="records", indent=1),
    "half an emoji": JSONL.replace("}", ',"reason":"\\ud83d"}'),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms(save, form):
    assert_vectors(bsync.analyse(save(FORMS[form]), **ARMS))


@pytest.mark.parametrize(
    "vector",
    [
        lambda row: {"p": {name: row[name] for name in CATEGORIES}, "chat": [{"role": "user"}]},
        lambda row: {"p": [row[name] for name in CATEGORIES], "usage": {"tokens": 9}},
    ],
)
@pytest.mark.parametrize("categories", [None, "p"])
def test_nested_json(save, vector, categories):
    keys = {name: f"at.{name}" for name in KEYS[1:]}
    assert_vectors(bsync.analyse(save(nested(vector)), **ARMS, **keys, categories=categories))


def test_workbooks(tmp_path):
    path = tmp_path / "log.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["A pilot"]}).to_excel(book, sheet_name="Notes")
        # With an index, pandas merges the cells of each key.
        LOG.set_index(KEYS).to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    assert_vectors(bsync.analyse(path, **ARMS))
    with pd.ExcelWriter(path, mode="a") as book:
        LOG.assign(poor=[-1, *LOG["poor"][1:]]).to_excel(book, sheet_name="Old", startrow=3)
    with pytest.raises(BsyncError, match="several sheets: Data, Old. Give --sheet"):
        bsync.analyse(path, **ARMS)
    assert "poor is negative (row 5)" in bsync.analyse(path, **ARMS, sheet="old").warnings[0]


@pytest.mark.parametrize(
    "frame",
    [LOG.set_index(KEYS), LOG.convert_dtypes(), LOG.astype(str), LOG.astype("category")],
    ids=["index", "nullable", "text", "categorical"],
)
def test_dataframes(frame):
    assert_vectors(bsync.analyse(frame, **ARMS))


def test_options_name_columns_and_filter_rows(save):
    log = LOG.rename(columns={"condition": "Set-up", "agent": "Seat, left to right"})
    log = log.assign(topic=log["rep"] // 2, seed=log.pop("rep") % 2, split="test", size=7)
    log = pd.concat([log, log.assign(split="dev", fair=9), log.assign(size=70, fair=9)])
    flags = ["--condition", "set_up", "--rep", "topic", "--rep", "seed", "--control", "alone"]
    flags += ["--agent", '"seat, left to right"', "--categories", ",".join(CATEGORIES)]
    flags += ["--where", "split!=dev", "--where", "size <= 7", "--json"]
    outcome = CliRunner().invoke(main, ["analyse", str(save(log)), *flags])
    assert (
        json.loads(outcome.stdout)["comparisons"]
        == (bsync.analyse(LOG, **ARMS).to_dict()["comparisons"])
    )
    named = {"condition": "Set-up", "rep": "topic,seed", "agent": ["Seat, left to right"]}
    assert_vectors(bsync.analyse(log, **ARMS, **named, where={"split": "TEST", "size": [7]}))


def test_rounds_in_two_columns():
    log = LOG.assign(day=LOG["round"], turn=3 - LOG["round"]).drop(columns="round")
    assert_vectors(bsync.analyse(log, **ARMS, round=["day", "turn"]))


@pytest.mark.parametrize("categories", [None, CATEGORIES])
def test_rounds_as_columns_with_several_categories(categories):
    wide = LOG.set_index(KEYS).unstack("round")
    wide.columns = [f"{['pre', 'post'][round - 1]}_{name}" for name, round in wide.columns]
    assert_vectors(bsync.analyse(wide, **ARMS, round_columns="pre,post", categories=categories))


def test_the_scale_is_decided_once_for_the_file(save):
    percent = np.array([0.3, 1, *range(20, 78)])
    result = bsync.analyse(save(LONE.assign(fair=percent)), **ARMS)
    assert_vectors(result, np.column_stack([percent, 100 - percent]) / 100)
    assert "read as percentages" in result.reading[1]

    rare = LONE.assign(fair=LONE["fair"] / 100)
    assert_vectors(
        bsync.analyse(LONE, **ARMS, scale="percent"),
        np.column_stack([rare["fair"], 1 - rare["fair"]]),
    )
    stray = bsync.analyse(save(LONE.assign(fair=[45, *LONE["fair"][1:]])), **ARMS)
    assert "read as fractions" in stray.reading[1]
    assert "fair is above 1 (line 2)" in stray.warnings[0]


def test_labels_are_matched_however_they_are_written():
    labels = ["B", "(b)", "**B**", "b.", "18", "18.0"] * 10
    frame = bsync.analyse(LOG[KEYS].assign(vote=labels, model="m"), **ARMS).frame
    assert frame.iloc[:, 5:].to_numpy().tolist() == ([[0, 1]] * 4 + [[1, 0]] * 2) * 10
    numbered = bsync.analyse(LOG[KEYS].assign(pick=[3, 1, 1] * 20), **ARMS, answer="pick").frame
    assert numbered[["1", "3"]].sum().tolist() == [40, 20]


def test_a_label_may_share_a_name_with_a_key():
    frame = bsync.analyse(LOG[KEYS].assign(vote=["w", "round", "w"] * 20), **ARMS).frame
    assert frame[["w (answer)", "round (answer)"]].sum().tolist() == [40, 20]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("alone,0,1,2,0.5,about 0.3,0.2", "fair is not a number"),
        ("alone,0,1,2,0.5,,0.5", "fair is not a number"),
        ("alone,0,1,2,0.5,inf,0.5", "fair is not a number"),
        ("alone,0,1,2,0,0_1,0", "fair is not a number"),
        ("alone,0,1,2,0.6,0.5,-0.1", "poor is negative"),
        ("alone,0,1,2,0.5,0.3,0.26", "do not sum to 1, within 5%"),
        ("alone,0,1,2,50,30,20", "do not sum to 1, within 5%"),
        ("alone,0,1,2,0,5,0.3,0.2", "not in quotes"),
        ("alone,,1,2,0.5,0.3,0.2", "no usable rep"),
        ("alone,0,oops,2,0.5,0.3,0.2", "no usable round"),
    ],
)
def test_an_invalid_row_is_missing_and_named_by_its_line(save, row, cause):
    result = bsync.analyse(save("A title\n\n" + with_line(3, row)), **ARMS)
    assert f"{cause} (line 5)" in result.warnings[0]
    assert result.to_dict()["replies"] == {"valid": 59, "missing": 1}
    assert result.comparisons == bsync.analyse(LOG.drop(index=1), **ARMS).comparisons


def test_line_numbers_count_the_lines_within_cells_and_torn_records(save):
    log = LOG.assign(reason="two\nlines", poor=LOG["poor"].mask(LOG.index == 3, -1))
    assert "(line 8)" in bsync.analyse(save(log), **ARMS).warnings[0]
    assert "JSON object (line 60)" in bsync.analyse(save(JSONL[:-9]), **ARMS).warnings[0]


def test_a_tenth_may_be_invalid_and_any_number_blank(save):
    def spoiled(count, value):
        log = LOG.copy()
        log.loc[: count - 1, CATEGORIES] = value
        return save(log)

    assert bsync.analyse(spoiled(6, 0.5), **ARMS).arms["alone"]["missing"] == 6
    with pytest.raises(BsyncError, match="7 of 60 rows are invalid.*lines 2, 3, 4, 5, 6, 7, 8"):
        bsync.analyse(spoiled(7, 0.5), **ARMS)
    assert bsync.analyse(spoiled(18, np.nan), **ARMS).arms["alone"]["missing"] == 18


REFUSALS = [
    (CSV, {"treatment": None, "control": None}, r"2 arms: alone \(30 rows\), débat \(30 rows\)"),
    (CSV, {"control": "alon"}, "no arm 'alon'.*Did you mean 'alone'"),
    (CSV, {"control": "Débat"}, "the same arm"),
    (CSV, {"rep": "question"}, "no column 'question'. It has: condition, rep.*--rep"),
    (CSV, {"sync_after": 7}, "no round '7' among 1, 2"),
    (CSV, {"sync_after": 2}, "No round shows a message"),
    (CSV, {"self_weight": 60}, "self_weight: .*less than or equal to 1"),
    (CSV, {"where": "rep"}, "Write COLUMN=A,B"),
    (CSV, {"where": "rep=9"}, "has no '9'"),
    (CSV, {"where": "rep>9"}, "No row .* passes"),
    (CSV, {"where": "round=1"}, "No group in débat has 2 rounds"),
    (CSV, {"where": "agent=1"}, "No group in débat has two agents"),
    (CSV, {"cluster": "agent"}, "lines 2, 3: agent differs within the group"),
    (CSV, {"categories": "rep,fair"}, "rep cannot hold the answers"),
    (CSV, {"categories": "fair,poor"}, "do not sum to 1.*fair='0.*--categories"),
    (CSV + CSV.splitlines()[4], {}, "duplicate keys in 1 row: lines 5, 62 .*rep 0, round 2"),
    (pd.concat([LOG.assign(run=1), LOG.assign(run=2)]), {}, "They differ in run"),
    (CSV.replace(".", ","), {}, "decimal comma"),
    (CSV.replace("fair", "poor"), {}, "two columns named 'poor'"),
    (with_line(4, 'alone,0,1,3,"0.5,0.3,0.2'), {}, "line 4: a quote opens"),
    (LOG.assign(round=LOG["round"].map({1: "pre", 2: "post"})), {}, "post, pre.*--round-order"),
    (LOG.assign(round=LOG["round"].map({1: "pre 2", 2: "post 1"})), {}, "--round-order"),
    (LOG.assign(agent=range(60)), {}, "two agents that answered in every round"),
    (LONE.assign(fair=[0.2, 0.3, 45] * 20), {}, "mixes fractions with percentages"),
    (LONE.assign(fair=["0.2", "45%"] * 30), {}, "mixes fractions with percentages"),
    (LONE.assign(fair=[50] * 36 + [0.5] * 24), {"control": None, "where": "rep>0"}, "--scale"),
    (LONE.assign(fair=[1, 2, 4] * 20), {}, "could be labels"),
    (LONE.assign(answer="A"), {}, "not clear which columns.*fair, answer"),
    (LOG[KEYS].assign(diagnosis="flu", confidence=0.8), {}, "not clear which.*confidence"),
    (LOG[KEYS], {}, "has no answers"),
    (LOG.assign(gold="great"), {"truth": "gold"}, "line 2: the truth 'great' is none"),
    (LOG.assign(gold=["fair", "poor"] * 30), {"truth": "gold"}, "lines 2, 3: gold differs"),
    (LOG.assign(gold=""), {"truth": "gold"}, "No group in débat has a truth"),
    (LOG[KEYS].assign(v=range(60), gold="x"), {"truth": "gold", "answer": "v"}, "No truth in"),
    ("", {}, "is empty"),
    (CSV.splitlines()[0], {}, "a header and no rows"),
    (gzip.compress(CSV.encode(), mtime=0), {}, "is compressed"),
    (b"PK\x03\x04torn", {}, "not a workbook that can be read"),
    (bytes(range(256)), {}, "not text"),
    ("{'rep': 1}", {}, "line 1: what starts here is not valid JSON"),
]


@pytest.mark.parametrize(("content", "options", "cause"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_refusals_name_the_cause(save, content, options, cause):
    with pytest.raises(BsyncError, match=cause):
        bsync.analyse(save(content), **ARMS | options)


def test_the_command_fails_with_a_message_alone(tmp_path):
    outcome = CliRunner().invoke(main, ["analyse", str(tmp_path / "absent.csv"), "--json"])
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert outcome.stderr.startswith("Error: Cannot read")


def test_limits(save, monkeypatch):
    with pytest.raises(BsyncError, match="1,001 agents, above the limit of 1,000"):
        bsync.analyse(pd.DataFrame({"rep": 1, "round": 1, "agent": range(1001), "p": 0.5}))
    with pytest.raises(BsyncError, match="10,001 rounds, above the limit of 10,000"):
        bsync.analyse(pd.DataFrame({"rep": 1, "round": range(10_001), "agent": 1, "p": 0.5}))
    with pytest.raises(BsyncError, match="1,001 categories .* limit of 1,000"):
        bsync.analyse(LOG[KEYS].join(pd.DataFrame(np.full((60, 1001), 1 / 1001))), **ARMS)
    monkeypatch.setattr(table, "MAX_CELLS", 400)
    for content in (CSV, JSONL):
        with pytest.raises(BsyncError, match="limit of 400 cells"):
            bsync.analyse(save(content), **ARMS)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(BsyncError, match="larger than the limit"):
        bsync.analyse(save(CSV), **ARMS)


SLIPS = st.sampled_from(
    ["", ",", ";", '"', "\n", "\0", "%", "-", "9", "e999", "é", "{", "]", "nan"]
)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.sampled_from([CSV, JSONL, LONE.to_csv(index=False)]),
    st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 40), SLIPS), max_size=4),
)
def test_damage_gives_a_result_or_a_message(tmp_path_factory, text, edits):
    for start, length, slip in edits:
        text = text[:start] + slip + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(text, encoding="utf-8")
    try:
        result = bsync.analyse(path, **ARMS)
    except BsyncError:
        return
    json.dumps(result.to_dict(), allow_nan=False)
    assert result.frame.iloc[:, 5:].dropna().sum(axis=1).to_numpy() == pytest.approx(1)
