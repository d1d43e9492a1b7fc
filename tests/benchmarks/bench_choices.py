"""Questions answered by a local model, beside the arithmetic limit and lm-evaluation-harness.

BENCH_MODEL names another text model, and BENCH_QUESTIONS another number of questions.
Nobody is charged for loading the model.
"""

import gc
import json
import os
import tempfile
import time
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from scipy.special import softmax
from studies import ROOT

import bsync
from benchmarks.arithmetic import count_prefixes, flops_a_second, flops_a_token
from benchmarks.timing import judged, peak_megabytes, quietly
from bsync.calls.backends import engine

MODEL = os.environ.get("BENCH_MODEL", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
QUESTIONS = int(os.environ.get("BENCH_QUESTIONS", "5"))
PEER_BATCH = 8
HARNESS = """
import json, sys, time
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

model = HFLM(sys.argv[1], device="cpu", dtype="float32", batch_size=int(sys.argv[2]))
model.loglikelihood([Instance("loglikelihood", {}, ("Answer:", " A"), 0)])
requests = [Instance("loglikelihood", {}, tuple(pair), 0) for pair in json.load(sys.stdin)]
start = time.perf_counter()
scores = [score for score, _ in model.loglikelihood(requests)]
print(json.dumps([time.perf_counter() - start, scores]))
"""


def watched(model, work):
    """The seconds from the start of the work to its last reply, and each request with its reply."""
    calls, finished, answer = [], [], model.answer

    def noted(groups):
        replies = answer(groups)
        calls.extend(zip(chain(*groups), replies, strict=True))
        finished.append(time.perf_counter())
        return replies

    with patch.object(model, "answer", noted):
        start = time.perf_counter()
        work()
    return finished[-1] - start, calls


@torch.inference_mode()
def fill_the_cache(model):
    """Occupy all its memory, as a long run does."""
    for keys, values in model.tree.memory:
        keys.zero_()
        values.zero_()


def by_bsync(model):
    measure = bsync.measure  # Its imports are not timed.
    options = {"questions": ROOT / "data/questions/pilot.jsonl", "reps": QUESTIONS}
    with tempfile.TemporaryDirectory() as folder:
        return watched(model, lambda: measure(f"local:{MODEL}", **options, out=Path(folder)))


def by_harness(prompts, tokens):
    """Its seconds for the distinct prompts, and how far its probabilities are from ours.

    It reads each prompt whole, in batches by length. So the middle batch is scaled up by tokens.
    """
    ordered = sorted(prompts, key=lambda text: len(tokens[text]))
    batch = ordered[max(0, (len(ordered) - PEER_BATCH) // 2) :][:PEER_BATCH]
    pairs = []
    for text in batch:
        request, _ = prompts[text]
        pairs += [(text, f" {letter}") for letter in request.categories]
    command = (ROOT / ".tools/lm-eval/bin/python", "-c", HARNESS, MODEL, PEER_BATCH)
    seconds, scores = json.loads(quietly(*command, input=json.dumps(pairs)).splitlines()[-1])
    scores, gaps = iter(scores), []
    for request, reply in (prompts[text] for text in batch):
        theirs = softmax([next(scores) / request.temperature for _ in request.categories])
        gaps.append(np.abs(theirs - reply.probabilities).max())
    share = sum(len(tokens[text]) for text in batch) / sum(map(len, tokens.values()))
    return seconds / share, max(gaps)


def report_limit(model, ours, calls):
    prompts = {model.checkpoint.encode(request).tokens for request, _ in calls}
    new = count_prefixes(prompts)
    print(f"{MODEL}: {len(calls)} choices, {len(prompts)} distinct prompts, {new:,} new tokens")
    print(f"bsync {ours:.1f} s, {new / ours:.1f} new tokens/s, {model.tree.computed:,} computed")
    rate = flops_a_second(model.checkpoint.config)
    limit = new * flops_a_token(model.checkpoint.config) / rate
    verdict = judged(ours / limit, ours <= 1.5 * limit, "at most 1.5x")
    print(f"the limit at {rate / 1e9:.0f} GFLOP/s {limit:.1f} s: {verdict}", flush=True)


def main():
    model = engine.load(MODEL)
    ours, calls = by_bsync(model)
    fill_the_cache(model)
    peak = peak_megabytes() / 1000
    report_limit(model, ours, calls)
    print(f"peak memory {peak:.2f} GB ({'meets' if peak < 10 else 'MISSES'} the target of 10 GB)")
    prompts = {model.checkpoint.prompt(request): (request, reply) for request, reply in calls}
    tokens = {text: tuple(model.checkpoint.tokens(text)) for text in prompts}

    del model
    engine.loaded.clear()
    gc.collect()
    theirs, gap = by_harness(prompts, tokens)
    print(
        f"lm-evaluation-harness {theirs:.1f} s: {judged(theirs / ours, theirs >= 3 * ours, '3x')}"
    )
    print(f"its probabilities differ from ours by at most {gap:.0e}")
