"""Three-step conversations: 2,000 calls to a loopback server, and a log of 500,000 read back."""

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
from bsync.notebook import ask, collect, conversations

SERVED, OPTIONS = "compatible:agents", ["red", "green", "blue", "grey"]


def agent(messages, seed, categories):
    rng = random.Random(seed)
    return rng.choice(categories) if categories else f"That is what {rng.random()} of us would say."


def debate(model, item):
    """Five calls in three steps: two votes, a reason, and two votes."""
    chat = [{"role": "user", "content": f"Question {item}?\nA. red\nB. green\nC. blue\nD. grey"}]
    first = yield [ask(model, chat, OPTIONS) for _ in range(2)]
    chats = [[*chat, {"role": "assistant", "content": reply.text}] for reply in first]
    why = {"role": "user", "content": "Why?"}
    reason = yield ask(model, [*chats[0], why])
    told = {"role": "user", "content": f"One of you said: {reason.text}\nAnswer again."}
    last = yield [ask(model, [*chat, told], OPTIONS) for chat in chats]
    return [{"first": a.vote, "last": b.vote} for a, b in zip(first, last, strict=True)]


def in_a_new_process(folder, model, calls, allowed):
    return json.loads(quietly(sys.executable, "-m", __name__, folder, model, calls, allowed))


def served():
    """From the first request's arrival to the last reply. The client is another process."""

    def answer(request):
        return completion(agent([], request.seed, "ABCD" * ("letter" in request.prompt)))

    with Loopback(answer, latency=LATENCY) as server, TemporaryDirectory() as folder:
        table = f'[models."{SERVED}"]\nbase_url = "{server.url}"\nconcurrency = {CONCURRENCY}'
        Path(folder, "study.toml").write_text(table)
        in_a_new_process(folder, SERVED, CALLS, CALLS)
    assert len(server.requests) == CALLS
    ours = server.requests[-1].time + LATENCY - server.requests[0].time
    limit = CALLS * LATENCY / CONCURRENCY
    verdict = judged(ours / limit, ours <= 1.12 * limit, "1.12x")
    print(f"{CALLS:,} served calls {ours:.1f} s, the limit {limit:.1f} s: {verdict}", flush=True)


def log():
    times = []
    for calls in (50_000, 500_000):
        with TemporaryDirectory() as folder:
            Path(folder, "study.toml").touch()
            in_a_new_process(folder, "function", calls, calls)
            seconds, busy, megabytes = in_a_new_process(folder, "function", calls, 0)
            size = sum(log.stat().st_size for log in Path(folder).rglob("*.jsonl")) / 1e6
        times.append(seconds)
        print(
            f"{calls:,} calls ({size:.0f} MB) read and replayed: {seconds:.1f} s "
            f"({busy:.1f} s of CPU), {megabytes:.0f} MB of memory",
            flush=True,
        )
    ratio = times[1] / times[0]
    print(judged(ratio, ratio <= 12 and megabytes < 1000, "12x, under 1 GB"))


def main():
    served()
    log()


if __name__ == "__main__":
    folder, name, calls, allowed = sys.argv[1:]
    sys.path = list(map(os.path.abspath, sys.path))
    os.chdir(folder)
    model, started = agent if name == "function" else name, time.process_time()
    plan = {"debate": conversations(lambda item: debate(model, item), range(int(calls) // 5))}
    seconds = timed(lambda: collect(plan, int(allowed)))
    print(json.dumps([seconds, time.process_time() - started, peak_megabytes()]))
