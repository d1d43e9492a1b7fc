"""Opening, resuming and analysing one log of the recorded study's size, and one ten times that."""

import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bsync.recording.archive import Archive
from studies import ROOT

from benchmarks.timing import judged, peak_megabytes, quietly, timed
from bsync.analysis.recording import Recording
from bsync.calls.backends.function import FunctionModel, named
from bsync.calls.budget import Budget
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS
from bsync.experiment.design import Experiment
from bsync.experiment.settings import Study
from bsync.reading.taskfiles import load_task
from bsync.tools.summary import summarise

CALLS_A_REP = 200


def agent(messages, seed):
    weights = random.Random(seed).choices(range(1, 100), k=5)
    return [round(weight / sum(weights), 3) for weight in weights]


def extend_and_analyse(folder, reps):
    model = FunctionModel(named(agent, "agent"), 8)
    run = Experiment(model.name, load_task("stereotypes")).run(FOUR_ARMS + PROBE_ARMS, reps)
    archive = Archive(folder, Study(), {model.name: model})
    archive.collect([run], Budget())
    summarise(Recording(run, archive.transcript(run.experiment)), "jsd")


def in_a_new_process(folder, reps):
    return json.loads(quietly(sys.executable, "-m", __name__, folder, reps))


def main():
    recorded = sum(log.read_bytes().count(b"\n") - 1 for log in ROOT.glob("data/runs/*.jsonl"))
    times = []
    for reps in (recorded // CALLS_A_REP + 1, 10 * (recorded // CALLS_A_REP + 1)):
        with TemporaryDirectory() as folder:
            in_a_new_process(folder, reps)
            seconds, megabytes = in_a_new_process(folder, reps + 1)
        times.append(seconds)
        print(
            f"{reps * CALLS_A_REP:,} calls and one more repetition: {seconds:.1f} s, "
            f"{megabytes:.0f} MB"
        )
    ratio = times[1] / times[0]
    print(judged(ratio, ratio <= 12 and megabytes < 2000, "12x, under 2 GB"))


if __name__ == "__main__":
    seconds = timed(lambda: extend_and_analyse(Path(sys.argv[1]), int(sys.argv[2])))
    print(json.dumps([seconds, peak_megabytes()]))
