"""Machines that are not ours: another encoding, a full disk, and Ctrl-C at the worst moment."""

import os
import resource
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from benchmarks.timing import quietly
from loopback import Agents, Loopback
from studies import ROOT, list_notebooks, snapshot

import bsync
from bsync.errors import BsyncError
from bsync.study.build import Build
from bsync.study.staging import replace_together, stage_in

SIMULATED = "simulated:self=0.3,peer=0.2"
COLD = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "1"}  # A forked kernel would have no limit.


def python(*arguments, cwd, encoding="utf-8", room=resource.RLIM_INFINITY):
    """No file can grow beyond `room` bytes, which fails a write just as a full disk does."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | COLD | {"PYTHONIOENCODING": encoding},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        encoding=encoding,
    )


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_result_prints_where_standard_output_is_not_utf_8(tmp_path, encoding):
    code = (
        "import bsync; result = bsync.measure('simulated:self=0,peer=0', agents=2, reps=5); "
        "result.verdict.append('\\u96e8'); print(result)"
    )
    done = python("-c", code, cwd=tmp_path, encoding=encoding)
    assert done.returncode == 0, done.stderr
    assert "[-0.0" in done.stdout and "\\u96e8" in done.stdout


def test_a_command_prints_a_name_that_standard_output_cannot_encode(tmp_path):
    done = python("-m", "bsync", "new", "雨", cwd=tmp_path, encoding="cp1252")
    assert (done.returncode, done.stdout[:11]) == (0, "Made \\u96e8")


def test_a_full_disk_keeps_the_last_report(tmp_path):
    (tmp_path / "result.json").write_text("the last result")
    flags = ["measure", SIMULATED, "--agents", 2, "--reps", 5, "--out", tmp_path]
    done = python("-m", "bsync", *flags, cwd=tmp_path, room=20_000)
    assert done.returncode == 1 and "room" in done.stderr and "Traceback" not in done.stderr
    assert snapshot(tmp_path) == {"result.json": b"the last result"}


def test_a_full_disk_stops_a_recording_that_then_resumes(tmp_path):
    flags = ["-m", "bsync", "measure", "compatible:a", "--agents", 2, "--reps", 1, "--base-url"]
    with Loopback(Agents()) as server, chdir(tmp_path):
        done = python(*flags, server.url, cwd=tmp_path, room=20_000)
        assert done.returncode == 1 and "room" in done.stderr and "Traceback" not in done.stderr
        result = bsync.measure("compatible:a", agents=2, reps=1, base_url=server.url)
    assert result.to_dict()["replies"] == {"valid": 80, "missing": 0}
    assert 80 < len(server.requests) <= 80 + 8


def test_a_full_disk_keeps_the_last_build(study):
    before = snapshot(study)
    done = python("-m", "bsync", "build", "06_degroot", cwd=study, room=20_000)
    assert done.returncode == 1 and "room" in done.stderr and "Traceback" not in done.stderr
    assert len(done.stderr) < 700 and snapshot(study) == before


def fail_on_move(monkeypatch, number, failure, folder=""):
    """That move into `folder` is made, and then fails."""
    move, moves = Path.replace, []

    def failing(source, target):
        move(source, target)
        moves.append(folder in ("", Path(target).parent.name))
        if moves[-1] and sum(moves) == number:
            raise failure

    monkeypatch.setattr(Path, "replace", failing)


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("failure, told", [(KeyboardInterrupt,) * 2, (PermissionError, BsyncError)])
def test_files_are_replaced_together_or_not_at_all(tmp_path, monkeypatch, number, failure, told):
    for name in ("stale", "first", "last"):
        (tmp_path / name).write_text(f"old {name}")
    before = snapshot(tmp_path)
    fail_on_move(monkeypatch, number, failure)
    with pytest.raises(told), stage_in(tmp_path, ".stage") as stage:
        changes = {tmp_path / name: stage / name for name in ("first", "added", "last")}
        for new in changes.values():
            new.write_text("new")
        replace_together({tmp_path / "stale": None, **changes}, stage)
    assert snapshot(tmp_path) == before


def test_ctrl_c_in_a_builds_last_step_leaves_no_new_figure_among_old_ones(study, monkeypatch):
    monkeypatch.chdir(study)
    list_notebooks(study, "06_degroot")
    before = snapshot(study)
    fail_on_move(monkeypatch, 1, KeyboardInterrupt, "figures")
    with pytest.raises(KeyboardInterrupt):
        Build([], {"n_simulations": 50}).run()
    assert snapshot(study) == before


def test_a_benchmarks_peak_memory_is_not_its_parents():
    ballast = b"x" * 300_000_000
    code = "from benchmarks.timing import *; held = b'x' * 50_000_000; print(peak_megabytes())"
    assert 50 < float(quietly(sys.executable, "-c", code, cwd=ROOT / "tests")) < 100
    del ballast
