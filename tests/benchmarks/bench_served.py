"""2,000 calls to a loopback server that takes 500 ms, timed by the server."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import Agents, Loopback
from studies import ROOT

from benchmarks.timing import judged, quietly

CALLS, LATENCY, CONCURRENCY = 2000, 0.5, 64
INSPECT_TASK = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample

@task
def calls():
    return Task([Sample(f"Question {{i}}") for i in range({CALLS})])
"""


def seconds_a_call(client, calls=CALLS):
    """From the first request's arrival to the last reply. The client is another process."""
    with (
        Loopback(Agents(own=0.3, peer=0.2), latency=LATENCY) as server,
        TemporaryDirectory() as folder,
    ):
        client(server.url, Path(folder))
        assert len(server.requests) == calls, f"{len(server.requests)} of {calls} calls were made"
        return (server.requests[-1].time + LATENCY - server.requests[0].time) / calls


def measure(*flags):
    command = [sys.executable, "-m", "bsync", "measure", "compatible:agents", *flags]
    return lambda url, folder: quietly(*command, "--base-url", url, cwd=folder)


def inspect(url, folder):
    (folder / "calls.py").write_text(INSPECT_TASK)
    flags = [
        "--model",
        "openai-api/mock/agents",
        "--max-connections",
        CONCURRENCY,
        "--display",
        "none",
    ]
    env = os.environ | {"MOCK_BASE_URL": url, "MOCK_API_KEY": "none"}
    quietly(ROOT / ".tools/inspect/bin/inspect", "eval", "calls.py", *flags, cwd=folder, env=env)


def main():
    limit = CALLS * LATENCY / CONCURRENCY
    ours = CALLS * seconds_a_call(measure("--concurrency", CONCURRENCY))
    print(
        f"bsync {ours:.1f} s, the limit {limit:.1f} s: "
        f"{judged(ours / limit, ours <= 1.10 * limit, '1.10x')}"
    )
    one_by_one = measure("--concurrency", 1, "--probe-only", "--reps", 1)
    peers = {"one call at a time, from 30": (one_by_one, 30), "inspect_ai": (inspect, CALLS)}
    for name, (client, calls) in peers.items():
        theirs = CALLS * seconds_a_call(client, calls)
        print(f"{name} {theirs:.1f} s: {judged(theirs / ours, theirs > ours, 'being ahead')}")
