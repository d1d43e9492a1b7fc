import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from test_protocol import TEXT, Scripted, record
from warm import forks

from bsync import BsyncError
from bsync.calls.logs import Logs
from bsync.experiment.arms import FOUR_ARMS

RUN = TEXT.run(FOUR_ARMS, 1)


def opened(log):
    return Logs(log.parent, {}).of(TEXT.model, TEXT)


@pytest.fixture
def log(tmp_path):
    record(RUN, folder=tmp_path)
    return next(tmp_path.glob("*.jsonl"))


def test_cut_at_any_byte_a_log_resumes_to_the_same_frame(log):
    whole, expected = log.read_bytes(), record(RUN).frame
    line_end = whole.index(b"\n", len(whole) // 2)
    for cut in (
        0,
        10,
        whole.index(b"\n"),
        line_end - 1,
        line_end,
        line_end + 1,
        *range(3000, len(whole), 9999),
    ):
        log.write_bytes(whole[:cut])
        kept = max(0, whole[: cut + 1].count(b"\n") - 1)
        model = Scripted()
        assert record(RUN, model, log.parent).frame.equals(expected)
        assert len(model.requests) == 140 - kept
        assert len([json.loads(line) for line in log.read_bytes().splitlines()]) == 141


def test_lines_that_end_in_carriage_returns_are_not_cut_off_as_one_torn_line(log):
    log.write_bytes(log.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(BsyncError, match="line 1, is damaged"):
        opened(log)


@pytest.mark.parametrize("saved", [b"", b"\n", b"\r\n"])
def test_a_reader_drops_a_torn_line_with_a_notice_and_repairs_nothing(log, capsys, saved):
    log.write_bytes(torn := log.read_bytes()[:-20] + saved)
    assert len(opened(log).attempts) == 139
    assert "unfinished last line" in capsys.readouterr().err
    assert log.read_bytes() == torn


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: lines[6][:40],
        lambda lines: lines[6].replace(b"{", b'{"attempt":1,', 1),
        lambda lines: lines[6].replace(b'"vector":[', b'"vector":[0.5,'),
        lambda lines: b"\xff\xfe",
        lambda lines: b"[]",
    ],
)
def test_damage_elsewhere_names_file_and_line(log, damage):
    lines = log.read_bytes().split(b"\n")
    lines[6] = damage(lines)
    log.write_bytes(b"\n".join(lines))
    with pytest.raises(BsyncError, match=f"{log.name}, line 7, is damaged"):
        opened(log)


def test_a_log_from_a_later_version_asks_for_an_upgrade(log):
    log.write_bytes(log.read_bytes().replace(b'"version": 4', b'"version": 5'))
    with pytest.raises(BsyncError, match="Upgrade"):
        opened(log)


def test_a_second_writer_is_refused_and_a_reader_is_not(log):
    writer = opened(log)
    writer.lock()
    assert len(record(RUN, folder=log.parent).frame) == 200
    with pytest.raises(BsyncError, match="Another process is writing"):
        record(TEXT.run(FOUR_ARMS, 2), folder=log.parent)
    writer.unlock()
    record(TEXT.run(FOUR_ARMS, 2), folder=log.parent)
    assert list(log.parent.iterdir()) == [log]


def test_a_lock_whose_file_was_removed_meanwhile_is_taken_again(log, monkeypatch):
    removals = [Path(f"{log}.lock")]

    class RemovedOnce(FileLock):
        def acquire(self, **options):
            held = super().acquire(**options)
            while removals:
                removals.pop().unlink()
            return held

    monkeypatch.setattr("bsync.calls.locks.FileLock", RemovedOnce)
    writer = opened(log)
    writer.lock()
    with pytest.raises(BsyncError, match="Another process is writing"):
        opened(log).lock()
    writer.unlock()


AGENT = """
import os, random, sys, bsync

def agent(messages, seed):
    with open("asked", "a") as asked:
        print(seed, file=asked)
    if os.path.getsize("asked") > int(sys.argv[1]):
        os.kill(os.getpid(), 9)
    rng = random.Random(seed)
    weights = [rng.random() for _ in range(5)]
    return "no idea" if rng.random() < 0.2 else [w / sum(weights) for w in weights]

model = bsync.named(agent, "v1")
bsync.measure(model, reps=2, concurrency=4, out=sys.argv[2]).frame.to_csv(sys.argv[2] + ".csv")
"""


def test_killed_again_and_again_a_recording_repeats_no_logged_call(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)

    def attempt(fatal_size, out):
        (tmp_path / "asked").write_text("")
        command = [sys.executable, forks.__file__, "agent", str(fatal_size), out]
        code = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
        return code, set(map(int, (tmp_path / "asked").read_text().split()))

    def logged():
        lines = (line for log in tmp_path.glob("broken/*.jsonl") for line in log.open())
        return {json.loads(line).get("seed") for line in lines if line.endswith("\n")}

    for fatal_size in (1, 700, 1500, 1900, 10**9):
        before = logged()
        code, asked = attempt(fatal_size, "broken")
        assert code == (0 if fatal_size == 10**9 else -signal.SIGKILL)
        assert asked
        assert not asked & before
    attempt(10**9, "unbroken")
    pd.testing.assert_frame_equal(
        *(pd.read_csv(tmp_path / f"{n}.csv") for n in ("broken", "unbroken"))
    )
