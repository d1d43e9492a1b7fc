"""Three-step conversations: 2,000 calls to a loopback server, and large logs read back."""

import json
import os
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import Loopback, completion

from benchmarks.bench_served import CALLS, CONCURRENCY, LATENCY
from benchmarks.timing import judged, peak_megabytes, quietly, timed
from benchmarks.writing import fill
from bsync.calls.collector import Collector
from bsync.experiment.settings import Study
from bsync.notebook import ask, calls_of, collect, conversations

MODEL, OPTIONS = "compatible:agents", ["red", "green", "blue", "grey"]


def debate(item):
    """Five calls in three steps: two votes, a reason, and two votes."""
    chat = [{"role": "user", "content": f"Question {item}?\nA. red\nB. green\nC. blue\nD. grey"}]
    first = yield [ask(MODEL, chat, OPTIONS, tags={"round": 1, "agent": seat}) for seat in (0, 1)]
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
    verdict = judged(ours / limit, ours <= 1.10 * limit, "1.10x")
    print(f"{CALLS:,} served calls {ours:.1f} s, the limit {limit:.1f} s: {verdict}", flush=True)


def outcome(job):
    """Every vote has probabilities, from which it is drawn."""
    if not job.ask.options:
        return {"reply": reply(is_vote=False)}
    weights = [random.random() for _ in OPTIONS]
    vector = [round(weight / sum(weights), 6) for weight in weights]
    (vote,) = random.choices("ABCD", vector)
    return {"reply": vote, "vote": vote, "vector": vector, "mass": random.random()}


def write_log(folder, calls):
    fill(Collector(folder, Study()), debates(calls), outcome)
    return sum(log.stat().st_size for log in folder.iterdir())


def table():
    with TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(f'[models."{MODEL}"]\nprice_in = 1\nprice_out = 4')
        write_log(Path(folder, "data/runs"), 100_000)
        seconds, busy, megabytes = in_a_new_process(folder, 100_000, "table")
    verdict = "meets" if seconds < 10 and megabytes < 1000 else "MISSES"
    print(
        f"calls_of, 100,000 calls: {seconds:.1f} s ({busy:.1f} s of CPU), {megabytes:.0f} MB "
        f"({verdict} the target of 10 s and 1 GB)"
    )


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
    print(judged(ratio, ratio <= 12 and megabytes < 700, "12x, under 700 MB"))


def main():
    served()
    table()
    log()


if __name__ == "__main__":
    sys.path = list(map(os.path.abspath, sys.path))
    os.chdir(sys.argv[1])
    plan, started = {"debate": debates(int(sys.argv[2]))}, time.process_time()
    if sys.argv[3] == "table":
        seconds = timed(lambda: calls_of(plan))
    else:
        seconds = timed(lambda: collect(plan, int(sys.argv[3])))
    print(json.dumps([seconds, time.process_time() - started, peak_megabytes()]))
