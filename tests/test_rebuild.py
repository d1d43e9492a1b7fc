"""Every notebook, executed in a copy, against what is committed."""

import html
import json
import os
import re

import nbformat
import pytest
from studies import ROOT, bsync, new_study, published, run, snapshot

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
    for module in ("torch", "transformers", "huggingface_hub", "openai"):
        (folder / f"{module}.py").write_text(f"raise RuntimeError('the build imported {module}')")
    bsync("build", cwd=study, env=os.environ | {"PYTHONPATH": str(folder)})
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
    bsync("build", "01_main_text", "08_calibration", cwd=rebuilt)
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
    assert published(rebuilt, "07_models")["headline"]["text"].partition(", the ")[2] in shown


def test_no_prose_types_a_result():
    """A result has three decimals, and a setting never has."""
    sources = [path.read_text() for path in ROOT.glob("paper/**/*.typ")]
    cells = (cell for path in NOTEBOOKS for cell in nbformat.read(path, 4).cells)
    sources += [cell.source for cell in cells if cell.cell_type == "markdown"]
    assert [n for source in sources for n in re.findall(r"(?<![\d.])\d\.\d{3}\b", source)] == []
