"""Three-step conversations: 2,000 calls to a loopback server, and a log of 500,000 read back."""

import json
import os
import random
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import Loopback, completion

from benchmarks.bench_served import CALLS, CONCURRENCY, LATENCY
from benchmarks.timing import judged, peak_megabytes, quietly, timed
from bsync.notebook import ask, collect, conversations
from bsync.calls.checks.served_names import ServedNames
from bsync.recording.talks import Talks
from bsync.experiment.settings import Study

MODEL, OPTIONS = "compatible:agents", ["red", "green", "blue", "grey"]


def debate(item):
    """Five calls in three steps: two votes, a reason, and two votes."""
    chat = [{"role": "user", "content": f"Question {item}?\nA. red\nB. green\nC. blue\nD. grey"}]
    first = yield [ask(MODEL, chat, OPTIONS) for _ in range(2)]
    chats = [[*chat, {"role": "assistant", "content": reply.text}] for reply in first]
    reason = yield ask(MODEL, [*chats[0], {"role": "user", "content": "Why?"}])
    told = {"role": "user", "content": f"One of you said: {reason.text}\nAnswer again."}
    last = yield [ask(MODEL, [*chat, told], OPTIONS) for chat in chats]
    return [{"first": a.vote, "last": b.vote} for a, b in zip(first, last, strict=True)]


def debates(calls):
    return conversations(debate, range(calls // 5))


def reply(is_vote):
    return random.choice("ABCD") if is_vote else f"That is what {random.random()} of us would say."


def in_a_new_process(folder, calls, allowed):
    return json.loads(quietly(sys.executable, "-m", __name__, folder, calls, allowed))


def served():
    """From the first request's arrival to the last reply."""
    server = Loopback(lambda request: completion(reply("letter" in request.prompt)), LATENCY)
    with server, TemporaryDirectory() as folder:
        table = f'[models."{MODEL}"]\nbase_url = "{server.url}"\nconcurrency = {CONCURRENCY}'
        Path(folder, "study.toml").write_text(table)
        in_a_new_process(folder, CALLS, CALLS)
    assert len(server.requests) == CALLS
    ours = server.requests[-1].time + LATENCY - server.requests[0].time
    limit = CALLS * LATENCY / CONCURRENCY
    verdict = judged(ours / limit, ours <= 1.12 * limit, "1.12x")
    print(f"{CALLS:,} served calls {ours:.1f} s, the limit {limit:.1f} s: {verdict}", flush=True)


def write_log(folder, calls):
    """Past the queue, which would take four times as long. Every vote has probabilities."""
    talks, entry = Talks(folder, Study(), {}, ServedNames()), debates(calls)
    usual = {"served": "agents", "server": None, "settings": {}, "provider_fields": {}}
    usual |= {"status": "valid", "seed": 2**30, "tokens_in": 120, "tokens_out": 24, "retries": 0}
    usual |= {"time": "2026-01-01T00:00:00Z", "seconds": 0.5}
    with talks.writing([MODEL]):
        for play in talks.plays(entry):
            for job in (job for step in iter(partial(talks.go_on, play), []) for job in step):
                fields = usual | {"reply": reply(job.ask.options)}
                if job.ask.options:
                    vector = [round(random.random() / 4, 6) for _ in OPTIONS]
                    fields |= {"vote": fields["reply"], "vector": vector, "mass": random.random()}
                talks.log(MODEL).append(job.key, job.ask, fields)
                talks.attempts(job)
    return talks.log(MODEL).path.stat().st_size


def log():
    times = []
    for calls in (50_000, 500_000):
        with TemporaryDirectory() as folder:
            Path(folder, "study.toml").touch()
            size = write_log(Path(folder, "data/runs"), calls)
            seconds, busy, megabytes = in_a_new_process(folder, calls, 0)
        times.append(seconds)
        print(
            f"{calls:,} calls ({size / 1e6:.0f} MB) read and replayed: {seconds:.1f} s "
            f"({busy:.1f} s of CPU), {megabytes:.0f} MB of memory",
            flush=True,
        )
    ratio = times[1] / times[0]
    print(judged(ratio, ratio <= 12 and megabytes < 1000, "12x, under 1 GB"))


def main():
    served()
    log()


if __name__ == "__main__":
    sys.path = list(map(os.path.abspath, sys.path))
    os.chdir(sys.argv[1])
    calls, allowed, started = int(sys.argv[2]), int(sys.argv[3]), time.process_time()
    seconds = timed(lambda: collect({"debate": debates(calls)}, allowed))
    print(json.dumps([seconds, time.process_time() - started, peak_megabytes()]))
