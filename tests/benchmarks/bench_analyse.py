"""Time and peak memory of `bsync analyse`, at 100,000 and 1,000,000 rows.

    python tests/benchmarks/bench_analyse.py [csv] [semicolons] [labels] [jsonl]

The log has two arms of five agents and ten rounds, in shuffled rows. Its answers are five
probabilities at full precision, or one of ten labels. The default is csv.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

SIZES = (100_000, 1_000_000)
FORMS = ("csv", "semicolons", "labels", "jsonl")


def write_log(path, rows, form):
    random = np.random.default_rng(0)
    keys = [["debate", "alone"], range(rows // 100), range(1, 11), range(5)]
    index = pd.MultiIndex.from_product(keys, names=["condition", "rep", "round", "agent"])
    if form == "labels":
        log = pd.DataFrame({"answer": random.choice(list("ABCDEFGHIJ"), rows)}, index)
    else:
        log = pd.DataFrame(random.dirichlet(np.ones(5), rows), index, list("abcde"))
    log = log.reset_index().sample(frac=1, random_state=0)
    if form == "jsonl":
        log.to_json(path, orient="records", lines=True)
    else:
        sep, decimal = ";," if form == "semicolons" else ",."
        log.to_csv(path, index=False, sep=sep, decimal=decimal)


def run(path, rows):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    command = [sys.executable, "-m", "bsync", "analyse", path, "--control", "alone", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert json.loads(output)["replies"] == {"valid": rows, "missing": 0}
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, usage.ru_utime + usage.ru_stime, peak / 1e6


def main(forms=("csv",)):
    if unknown := set(forms) - set(FORMS):
        sys.exit(f"There is no form {', '.join(unknown)}. Choose from {', '.join(FORMS)}.")
    print(f"{'form':<11}{'rows':>10}{'seconds':>9}{'CPU s':>8}{'peak MB':>9}")
    # A child starts with its parent's peak memory, so another process writes the logs.
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        for form in forms:
            costs, path = [], Path(folder) / "log"
            for rows in SIZES:
                writer.submit(write_log, path, rows, form).result()
                costs.append(cost := run(path, rows))
                print(f"{form:<11}{rows:>10,}{cost[0]:>9.1f}{cost[1]:>8.1f}{cost[2]:>9.0f}")
            clock, cpu, memory = np.divide(costs[1], costs[0])
            print(f"{form:<11}{'ratio':>10}{clock:>9.1f}{cpu:>8.1f}{memory:>9.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["csv"])
