"""Every notebook, executed in a copy, against what is committed."""

import html
import json
import re
import shutil

import nbformat
import pytest
from studies import (
    ROOT,
    bsync,
    forking,
    new_study,
    published,
    run,
    snapshot,
    text_of_paper,
    verdicts,
)

from bsync import BsyncError
from bsync.study.notebooks import METADATA, execute

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def assert_close(new, old, where):
    if isinstance(old, dict):
        assert new.keys() == old.keys(), where
        for key in old:
            assert_close(new[key], old[key], f"{where}: {key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for pair in zip(new, old, strict=True):
            assert_close(*pair, where)
    else:
        assert new == (pytest.approx(old, abs=1e-5) if isinstance(old, float) else old), where


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """Built from nothing but sources and logs, where importing torch fails."""
    folder = tmp_path_factory.mktemp("rebuilt")
    study = new_study(folder / "study")
    for pattern in ("figures/*", "paper/tables/*", "paper/numbers/*", "paper/paper.pdf"):
        for path in study.glob(pattern):
            path.unlink()
    for module in ("torch", "transformers", "huggingface_hub", "httpx2"):
        (folder / f"{module}.py").write_text(f"raise RuntimeError('the build imported {module}')")
    cells = [nbformat.v4.new_code_cell("import httpx2")]
    with forking(folder):
        with pytest.raises(BsyncError, match="the build imported httpx2"):  # Kernels are held too.
            execute(nbformat.v4.new_notebook(cells=cells, metadata=METADATA), {}, study)
        bsync("build", cwd=study)
    return study


def test_every_committed_number_comes_back(rebuilt):
    committed = sorted(ROOT.glob("paper/*/*.json"))
    assert len(committed) > 20
    for path in committed:
        name = path.relative_to(ROOT)
        assert_close(json.loads((rebuilt / name).read_bytes()), json.loads(path.read_bytes()), name)


def test_the_same_files_are_generated_and_no_log_is_touched(rebuilt):
    for folder in ("figures", "paper"):
        assert snapshot(rebuilt / folder).keys() == snapshot(ROOT / folder).keys()
    assert snapshot(rebuilt / "data/runs") == snapshot(ROOT / "data/runs")
    for path in ROOT.glob("paper/*/*.tex"):
        assert (rebuilt / path.relative_to(ROOT)).read_text() == path.read_text()


def printed(path):
    outputs = (o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", ()))
    return [output.get("text") or output["data"]["text/plain"] for output in outputs]


@pytest.mark.parametrize(
    "path", [n for n in NOTEBOOKS if n.stem != "09_your_own"], ids=lambda path: path.stem
)
def test_committed_notebooks_show_current_outputs(rebuilt, path):
    assert printed(path) == printed(rebuilt / "notebooks" / path.name) != []
    assert not re.search(r"/(tmp|home|root)/|site-packages", "".join(printed(path)))


def test_a_second_build_changes_no_byte(rebuilt):
    before = snapshot(rebuilt)
    bsync("build", "01_main_text", cwd=rebuilt)
    after = snapshot(rebuilt)
    assert [
        name for name in before.keys() | after.keys() if before.get(name) != after.get(name)
    ] == []


def test_the_template_runs_on_the_recorded_model(rebuilt, tmp_path):
    run(
        "papermill",
        "notebooks/09_your_own.ipynb",
        tmp_path / "out.ipynb",
        "-p",
        "n_reps",
        30,
        cwd=rebuilt,
    )
    shown = html.unescape(json.dumps(nbformat.read(tmp_path / "out.ipynb", 4), ensure_ascii=False))
    weight = published(rebuilt, "07_models")["probe_noise"]["text"]
    assert f"{weight} of an answer comes from the peers" in shown


def test_the_build_fails_once_the_data_contradict_the_paper(rebuilt, tmp_path):
    study = shutil.copytree(rebuilt, tmp_path / "study")
    (log,) = study.glob("data/runs/granite*_beliefs_keyed-true_*.jsonl")
    header, *calls = map(json.loads, log.read_bytes().splitlines())
    for call in calls:  # Each agent now holds to a category of its own, whatever it hears.
        tags = call["tags"]
        if tags["arm"] == "sync" and tags["round"] != 7:  # A message is built from round 7.
            call["vector"] = [float(place == tags["agent"]) for place in range(5)]
    log.write_text("".join(json.dumps(line) + "\n" for line in (header, *calls)))
    before = snapshot(study)
    output = bsync("build", "01_main_text", cwd=study, ok=False)
    assert "AssertionError: with labels, talk makes agents alike" in output
    assert snapshot(study) == before


@pytest.fixture(scope="module")
def deaf(rebuilt, tmp_path_factory):
    study = shutil.copytree(rebuilt, tmp_path_factory.mktemp("deaf") / "study")
    given = {"model": "simulated:self=0,peer=0", "n_reps": 10, "open_text": True}
    given |= {"schedules": "toggled,continuous", "category_counts": "5,10", "self_control": True}
    given |= {"variations": "other weight,passages,one persona", "n_wording_reps": 5}
    flags = (part for item in given.items() for part in ("-p", *item))
    assert "The PDF is a plain report" in bsync("build", *flags, cwd=study)
    return study


def test_a_second_build_of_what_asks_no_model_changes_no_byte(rebuilt, deaf):
    before, after = snapshot(rebuilt), snapshot(deaf)
    names = [name for name in before if re.search("08_calibration|/cal_", name)]
    assert len(names) > 20
    assert [name for name in names if before[name] != after[name]] == []


def test_another_model_gets_a_plain_report_with_nothing_of_ours(rebuilt, deaf):
    ours = r"Granite|granite|Smol|model-written|Abstract|Discussion"
    assert set(re.findall(ours, text_of_paper(rebuilt))) >= {"Granite", "Smol", "Discussion"}
    report = text_of_paper(deaf)
    assert re.findall(ours, report) == []
    assert not re.search(r"\[not measured\]|\[cannot be judged\]|score not measured", report)
    assert "Does the one who knows get heard?" in report
    assert "Statements that are left out" in report


def test_deaf_simulated_agents_give_sentences_that_follow(deaf):
    study = deaf
    main = published(study, "01_main_text")
    assert main["following"]["verdict"] != "lower"
    assert abs(published(study, "07_models")["peer_weight_without_copies"]["values"][0]) < 0.05
    assert "backing hardly changes" in published(study, "11_right_answers")["quiz_pressure"]["text"]
    advice = published(study, "12_remedies")["remedy_advice"]["text"]
    assert "no remedy was shown" in advice and "cannot read a message" in advice
    assert "not shown to be able" in published(study, "15_hidden_evidence")["hidden_answer"]["text"]
    moves = published(study, "14_what_moves_an_agent")["moves_following"]
    assert "four peers hardly changes" in moves["text"]
    assert main["caf"]["stamp"] == "simulated: self=0,peer=0"
    assert main["caf"]["values"][0] == pytest.approx(main["caf_null"]["values"][0], abs=0.08)
    assert verdicts(study)[:2] == ["does not replicate", "untested"]
    assert (
        published(study, "05_per_round")["open_text_finding"]["text"]
        == "Open text was not measured."
    )
    assert not (study / "figures" / "open_text.pdf").exists()


def test_no_prose_types_a_result():
    """A result has three decimals, and a setting never has."""
    sources = [path.read_text() for path in ROOT.glob("paper/**/*.typ")]
    cells = (cell for path in NOTEBOOKS for cell in nbformat.read(path, 4).cells)
    sources += [cell.source for cell in cells if cell.cell_type == "markdown"]
    assert [n for source in sources for n in re.findall(r"(?<![\d.])\d\.\d{3}\b", source)] == []
