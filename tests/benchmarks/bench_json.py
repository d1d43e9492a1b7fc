"""The study's own calls: one repetition of nosync, self and sync, by Granite in bfloat16.

bsync answers all 110. A peer would take too long, and gets one agent's 22, with the same prompts.
Agents have different personas, and share next to nothing. Its time is therefore scaled up by five,
or by the tokens that must be read if that gives less. It reads all the agent's prompts, and writes
a part of the replies, whose time is scaled up to the length of ours. The peers batch and cache, and
none of their rounds has to wait for another.

- `generate` reads the prompts' common beginning once, and the rest of each distinct prompt once.
  It then writes the first tokens of all 22 replies in one batch, held to the same keys. It runs in
  float32 or bfloat16, whichever is faster in a short trial.
- Ollama has the same bfloat16 weights, and five slots. Each slot has its own cache, and so gets
  prompts that begin alike. It writes five replies at once and freely, which is no more work than a
  grammar, and is timed by the fastest. conda-forge's own llama.cpp is built without AVX, and so
  would be no fair peer.
- The limit is the distinct prefixes of prompts and replies, at a matrix product's best rate. On
  shared cores that rate changes from minute to minute. So it is found again at intervals while
  bsync runs, with the clock stopped, and the limit takes the mean.

Each part has a process of its own, and nobody is charged for loading the model. BENCH_MODEL names
another Llama or Granite model.
"""

import json
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from copy import deepcopy
from math import ceil
from os.path import commonprefix
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

import torch
import transformers
from huggingface_hub import hf_hub_download
from ollama_server import NAME, ollama_server
from studies import ROOT

from benchmarks.arithmetic import count_prefixes, flops_a_second, flops_a_token
from benchmarks.bench_choices import fill_the_cache, watched
from benchmarks.timing import judged, peak_megabytes, quietly, timed
from bsync.calls.backends import engine
from bsync.calls.backends.samples import ForcedJson
from bsync.calls.budget import Budget
from bsync.calls.checks.sums import SumWatch
from bsync.calls.collector import Collector
from bsync.experiment.arms import THREE_ARMS
from bsync.experiment.design import Experiment
from bsync.experiment.settings import RequestSettings, Study
from bsync.reading.taskfiles import load_task

MODEL = os.environ.get("BENCH_MODEL", "ibm-granite/granite-3.3-2b-instruct")
TRIAL_ROWS, TRIAL_TOKENS = 16, 2
SLOTS = 5
STEPS_OF_GENERATE = 12
FEWEST_TOKENS_TO_TIME = 20
SECONDS_BETWEEN_RATES = 30


class Call(NamedTuple):
    """`prompt` ends with the first key, and `reply` has the tokens from there on."""

    persona: str
    temperature: float
    prompt: tuple[int, ...]
    reply: tuple[int, ...]


def apart(function, *arguments):
    """Its result, from a process that gives all its memory back."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tokens_to_read(calls):
    """Nothing follows a reply's last token, so nobody reads it."""
    return count_prefixes(call.prompt + call.reply[:-1] for call in calls)


def tokens_to_write(calls):
    return sum(len(call.reply) for call in calls)


def as_tokens(checkpoint, request, reply):
    prompt = ForcedJson(checkpoint, request, checkpoint.encode(request)).prompt.tokens
    after_first_key = checkpoint.continuation('":', reply.text.partition(":")[2])
    return Call(request.persona, request.temperature, prompt, tuple(after_first_key))


class RateTaker:
    """Stands for a tree's `_compute`, and finds the processor's best rate between its passes."""

    def __init__(self, model):
        self.compute, self.config = model.tree._compute, model.checkpoint.config
        self.rates, self.seconds, self.next_time = [], 0, 0

    def __call__(self, *arguments):
        start = time.perf_counter()
        if start >= self.next_time:
            self.rates.append(flops_a_second(self.config, torch.bfloat16))
            self.seconds += time.perf_counter() - start
            self.next_time = time.perf_counter() + SECONDS_BETWEEN_RATES
        return self.compute(*arguments)


def by_bsync():
    """Its seconds, its peak memory, its calls, and the seconds that their arithmetic takes."""
    name, model = f"local:{MODEL}:bfloat16", engine.load(MODEL, dtype="bfloat16")
    requests = {name: RequestSettings(dtype="bfloat16")}
    run = Experiment(name, load_task("beliefs"), requests=requests).run(THREE_ARMS, 1)
    collector = Collector(None, Study())
    with (
        # A small model would be stopped, since its numbers do not sum to 1.
        patch.object(SumWatch, "objection", return_value=None),
        patch.object(model.tree, "_compute", RateTaker(model)) as taken,
    ):
        seconds, answered = watched(model, lambda: collector.collect([run], Budget()))
    seconds -= taken.seconds
    fill_the_cache(model)
    peak, config = peak_megabytes(), model.checkpoint.config
    calls = [as_tokens(model.checkpoint, *call) for call in answered]
    needed, rate = tokens_to_read(calls), mean(taken.rates)
    print(f"{MODEL}: {len(calls)} calls, {needed:,} tokens to read, {rate / 1e9:.0f} GFLOP/s")
    print("each time, the best rate was", ", ".join(f"{r / 1e9:.0f}" for r in taken.rates))
    print(f"bsync {seconds:.1f} s, for {model.tree.computed:,} tokens", flush=True)
    return seconds, peak, calls, needed * flops_a_token(config) / rate


def one_agents(calls):
    """The calls of the agent with the median work, and by how much to scale their time."""
    by_persona = {}
    for call in calls:
        by_persona.setdefault(call.persona, []).append(call)
    few = sorted(by_persona.values(), key=tokens_to_read)[len(by_persona) // 2]
    return few, min(len(calls) / len(few), tokens_to_read(calls) / tokens_to_read(few))


def load(dtype):
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype)
    model.generate(torch.tensor([[1]]), max_new_tokens=1)
    return model


def trial_of_generate(dtype):
    model, rows = load(dtype), torch.full((TRIAL_ROWS, 1), 100)
    lengths = {"min_new_tokens": TRIAL_TOKENS, "max_new_tokens": TRIAL_TOKENS}
    return timed(lambda: model.generate(rows, **lengths))


def cache_of_prompts(model, prompts, width):
    """A row for each prompt, padded on the left. `generate` reads the last token itself."""

    def read(tokens, cache):
        if tokens:
            model(torch.tensor([tokens]), cache=cache, logits_to_keep=1)
        return cache

    common = commonprefix([prompt[:-1] for prompt in prompts])
    beginning = read(common, transformers.DynamicCache())
    caches = {p: read(p[len(common) : -1], deepcopy(beginning)) for p in set(prompts)}
    batch = transformers.DynamicCache()
    for depth in range(len(beginning.layers)):
        keys, values = [], []
        for prompt in prompts:
            layer, padding = caches[prompt].layers[depth], (0, 0, width - len(prompt), 0)
            keys.append(torch.nn.functional.pad(layer.keys, padding))
            values.append(torch.nn.functional.pad(layer.values, padding))
        batch.update(torch.cat(keys), torch.cat(values), depth)
    return batch


@torch.inference_mode()
def by_generate(calls, dtype):
    """Its seconds for reading and for writing, and something that it wrote."""
    model, tokenizer = load(dtype), transformers.AutoTokenizer.from_pretrained(MODEL)
    digits = tokenizer.convert_tokens_to_ids(list("0123456789"))
    prompts = [call.prompt for call in calls]
    inputs = tokenizer.pad(
        {"input_ids": list(map(list, prompts))}, padding_side="left", return_tensors="pt"
    )
    width = inputs.input_ids.shape[1]

    def allowed(row, tokens):
        ours = calls[row].reply[len(tokens) - width]
        return digits if ours in digits else [ours]

    start = time.perf_counter()
    cache = cache_of_prompts(model, prompts, width)
    has_read = time.perf_counter()
    output = model.generate(
        **inputs,
        cache=cache,
        do_sample=True,
        top_k=None,
        temperature=calls[0].temperature,
        max_new_tokens=STEPS_OF_GENERATE,
        prefix_allowed_tokens_fn=allowed,
    )
    writing = time.perf_counter() - has_read
    writing *= tokens_to_write(calls) / output[:, width:].numel()
    example = tokenizer.decode(output[0, width:])
    return has_read - start, writing, f"{example!r}, in {peak_megabytes() / 1000:.1f} GB"


def as_gguf():
    """The file of the model's weights, which is written once."""
    folder = Path(hf_hub_download(MODEL, "config.json")).parent
    tools = ROOT / ".tools/gguf"
    file = tools / f"{MODEL.rpartition('/')[2]}-{folder.name[:8]}.gguf"
    if not file.exists():
        quietly(tools / "bin/python", ROOT / "tests/benchmarks/write_gguf.py", folder, file)
    return file


def by_ollama(calls):
    """Its seconds for reading and for writing, and something that it wrote."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    calls, share = sorted(calls, key=lambda call: call.prompt), ceil(len(calls) / SLOTS)
    lanes = [calls[start : start + share] for start in range(0, len(calls), share)]
    room = max(len(call.prompt + call.reply) for call in calls) + 8
    opener = build_opener(ProxyHandler({}))
    with (
        ollama_server(as_gguf(), SLOTS, room, num_thread=torch.get_num_threads()) as url,
        ThreadPoolExecutor(SLOTS) as pool,
    ):

        def post(prompt, **options):
            body = {"model": NAME, "prompt": tokenizer.decode(prompt), "raw": True, "stream": False}
            content = json.dumps(body | {"options": options | {"repeat_penalty": 1}}).encode()
            with opener.open(url.replace("/v1", "/api/generate"), content) as response:
                return json.load(response)

        def read(lane):
            for prompt in dict.fromkeys(call.prompt for call in lane):
                counted = post(prompt, num_predict=1)["prompt_eval_count"]
                assert counted == len(prompt), "Ollama has split a prompt into other tokens."

        def write(lane):
            call = lane[-1]
            return post(call.prompt, num_predict=len(call.reply), temperature=call.temperature)

        post([100], num_predict=1)  # Which loads the model.
        reading = timed(lambda: list(pool.map(read, lanes)))
        replies = list(pool.map(write, lanes))
    # The fastest reply sets the pace. Another may have waited while a slot read its prompt again.
    whole = [reply for reply in replies if reply["eval_count"] >= FEWEST_TOKENS_TO_TIME]
    seconds_a_step = min(reply["eval_duration"] / 1e9 / reply["eval_count"] for reply in whole)
    writing = seconds_a_step * tokens_to_write(calls) / len(lanes)
    return reading, writing, repr(replies[0]["response"][:60])


def report(peer, outcome, scale, ours, target):
    reading, writing, example = outcome
    theirs = (reading + writing) * scale
    print(f"{peer} {theirs:.1f} s: {judged(theirs / ours, theirs >= target * ours, f'{target}x')}")
    print(f"  {scale:.2f} times {reading:.1f} s to read and {writing:.1f} s to write {example}")


def main():
    ours, peak, calls, limit = apart(by_bsync)
    print(f"the limit {limit:.1f} s: {judged(ours / limit, ours <= 1.3 * limit, 'at most 1.3x')}")
    verdict = "meets" if peak < 12_000 else "MISSES"
    print(f"peak memory {peak / 1000:.2f} GB ({verdict} the target of 12 GB)", flush=True)

    few, scale = one_agents(calls)
    report("Ollama", by_ollama(few), scale, ours, target=1)
    trials = {dtype: apart(trial_of_generate, dtype) for dtype in ("bfloat16", "float32")}
    print("a trial of generate:", ", ".join(f"{s:.2f} s in {dtype}" for dtype, s in trials.items()))
    faster = min(trials, key=trials.get)
    report(f"generate in {faster}", apart(by_generate, few, faster), scale, ours, target=3)
