"""A real scheduler and two worker processes, on loopback."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import pytest

import bsync

pytestmark = pytest.mark.cluster

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def frame_in(folder, monkeypatch, settings=""):
    folder.mkdir()
    (folder / "study.toml").write_text(f"[models.'{MODEL}']\nreply_format = 'digits'\n{settings}")
    monkeypatch.chdir(folder)
    return bsync.measure(MODEL, reps=2, agents=3).frame


@pytest.fixture(scope="module")
def without_a_cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        return frame_in(tmp_path_factory.mktemp("alone") / "run", patch)


def until(condition):
    for _ in range(3000):
        found = condition()
        if found:
            return found
        time.sleep(0.1)
    raise TimeoutError


@pytest.fixture
def cluster(tmp_path):
    from distributed import Client

    with ExitStack() as stack:

        def dask(*arguments):
            common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *common]
            env = os.environ | {"OMP_NUM_THREADS": "1"}
            process = stack.enter_context(subprocess.Popen(command, env=env, cwd=tmp_path))
            stack.callback(process.kill)

        file = tmp_path / "scheduler.json"
        dask("scheduler", "--port", "0", "--scheduler-file", file)
        address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
        for _ in range(2):
            dask("worker", address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client


def test_the_frame_is_the_same_and_each_worker_loads_once(
    cluster, without_a_cluster, tmp_path, monkeypatch
):
    engine = "__import__('importlib').import_module('bsync.calls.backends.engine')"
    cluster.run(
        exec, f"from unittest.mock import Mock; e = {engine}; e.Engine = Mock(wraps=e.Engine)"
    )
    frame = frame_in(tmp_path / "run", monkeypatch, f"scheduler = '{cluster.scheduler.address}'")
    pd.testing.assert_frame_equal(frame, without_a_cluster)
    assert list(cluster.run(eval, f"{engine}.Engine.call_count").values()) == [1, 1]
    assert len(list(tmp_path.rglob("*.jsonl"))) == 1


def test_a_worker_killed_in_a_batch_changes_nothing(
    cluster, without_a_cluster, tmp_path, monkeypatch
):
    pids = cluster.run(os.getpid)

    def kill_a_busy_worker():
        until(lambda: list(tmp_path.rglob("*.jsonl")))
        busy = until(lambda: [worker for worker, tasks in cluster.processing().items() if tasks])
        os.kill(pids[busy[0]], 9)

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_a_busy_worker)
        frame = frame_in(
            tmp_path / "run", monkeypatch, f"scheduler = '{cluster.scheduler.address}'"
        )
        killed.result()
    pd.testing.assert_frame_equal(frame, without_a_cluster)
    assert len(cluster.nthreads()) == 1
