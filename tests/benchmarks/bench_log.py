"""Opening, extending and analysing an experiment's log of 50,000 calls, and one of 500,000."""

import json
import os
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import judged, peak_megabytes, quietly, timed
from benchmarks.writing import fill
from bsync import measure, named
from bsync.calls.collector import Collector
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS
from bsync.experiment.design import Experiment
from bsync.experiment.settings import Study
from bsync.reading.taskfiles import load_task

CALLS_A_REP = 200


def agent(messages=None, seed=None):
    weights = random.Random(seed).choices(range(1, 100), k=5)
    return [round(weight / sum(weights), 3) for weight in weights]


def outcome(job):
    weights = agent()
    return {"reply": json.dumps(weights), "vector": [weight / sum(weights) for weight in weights]}


def write_log(folder, reps):
    run = Experiment("function:agent", load_task("stereotypes")).run(FOUR_ARMS + PROBE_ARMS, reps)
    fill(Collector(folder, Study(), {"function:agent": None}), run, outcome)


def main():
    times = []
    for reps in (250, 2500):
        with TemporaryDirectory() as folder:
            write_log(Path(folder, "bsync-results/function-agent"), reps)
            said = quietly(sys.executable, "-m", __name__, folder, reps + 1)
        seconds, busy, megabytes = json.loads(said)
        times.append(busy)
        print(
            f"{reps * CALLS_A_REP:,} calls and one more repetition: {seconds:.1f} s "
            f"({busy:.1f} s of CPU), {megabytes:.0f} MB",
            flush=True,
        )
    ratio = times[1] / times[0]
    print(judged(ratio, ratio <= 12 and megabytes < 700, "12x, under 700 MB"))


if __name__ == "__main__":
    sys.path = [str(Path(folder).resolve()) for folder in sys.path]
    os.chdir(sys.argv[1])
    started, model = time.process_time(), named(agent, "agent")
    seconds = timed(lambda: measure(model, reps=int(sys.argv[2]), max_calls=CALLS_A_REP))
    print(json.dumps([seconds, time.process_time() - started, peak_megabytes()]))
