"""`make test-lowest`: the notebooks, on the lowest versions that pyproject.toml allows."""

import json
import os
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from studies import ROOT, new_study
from test_rebuild import assert_close

pytestmark = pytest.mark.lowest


def lowest(*arguments, cwd=ROOT, ok=True):
    """With the tests' PYTHONPATH, kernels would be forks of the usual environment."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [os.environ["LOWEST_PYTHON"], *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def test_each_dependency_is_installed_at_its_bound():
    lines = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounds = {Requirement(line).name: Version(line.partition(">=")[2]) for line in lines}
    code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    installed = map(Version, lowest("-c", code, *bounds).stdout.split())
    assert dict(zip(bounds, installed, strict=True)) == bounds


def test_the_notebooks_publish_the_committed_numbers(tmp_path):
    study = new_study(tmp_path / "study")
    for path in study.glob("paper/*/*.json"):
        path.unlink()
    lowest("-m", "bsync", "build", cwd=study)
    committed = sorted(ROOT.glob("paper/*/*.json"))
    assert len(committed) > 20
    for path in committed:
        name = path.relative_to(ROOT)
        assert_close(json.loads((study / name).read_bytes()), json.loads(path.read_bytes()), name)


def test_the_template_makes_a_report(tmp_path):
    flags = ["--questions", "knowledge", "--reps", 12, "--out", "out"]
    done = lowest("-m", "bsync", "measure", "simulated:peer=0.3", *flags, cwd=tmp_path)
    assert "<img" in (tmp_path / "out/report.html").read_text(), done.stderr


def test_a_blank_study_builds_quietly_and_its_paper_has_no_boxes(tmp_path):
    lowest("-m", "bsync", "new", tmp_path, "--blank")
    counted, *rest = lowest("-m", "bsync", "build", cwd=tmp_path).stderr.splitlines()
    assert counted.startswith("Conversations: 0 of") and rest == ["Ran 01_talk."]
    with (tmp_path / "paper/main.typ").open("a", encoding="utf-8") as paper:
        paper.write("\U0003fff0")  # Unicode gives this no character, so no font has it.
    assert "U+3FFF0" in lowest("-m", "bsync", "build", cwd=tmp_path, ok=False).stderr
