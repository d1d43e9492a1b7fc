"""The study's own calls: one repetition of nosync, self and sync, by Granite in bfloat16.

bsync answers all 110. Each peer answers one agent's 22, with the same prompts and for as many
tokens. Agents have different personas, and so share next to nothing. The peer's time is therefore
scaled up by five, or by the tokens that must be read if that gives less.

Both peers are spared all that their caches allow. They read the prompts' common beginning once,
and the rest of each distinct prompt once. They then write all 22 replies in one batch, as if no
round had to wait for another.

- `generate` is held to the same keys, and draws the digits. It runs in float32 or bfloat16,
  whichever is faster in a short trial.
- llama.cpp has the same bfloat16 weights. It writes freely, which is no more work than a grammar.
- The limit is the distinct prefixes of prompts and replies, at a matrix product's best rate.

Each part has a process of its own, and nobody is charged for loading the model. BENCH_MODEL names
another Llama or Granite model.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from copy import deepcopy
from os.path import commonprefix
from typing import NamedTuple
from unittest.mock import patch

import torch
import transformers
from llama_server import llama_server

from benchmarks.arithmetic import count_prefixes, flops_a_second, flops_a_token
from benchmarks.bench_choices import fill_the_cache, watched
from benchmarks.timing import judged, peak_megabytes, timed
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


def as_tokens(checkpoint, request, reply):
    prompt = ForcedJson(checkpoint, request, checkpoint.encode(request)).prompt.tokens
    after_first_key = checkpoint.continuation('":', reply.text.partition(":")[2])
    return Call(request.persona, request.temperature, prompt, tuple(after_first_key))


def by_bsync():
    """Its seconds, its peak memory, its calls, and the seconds that their arithmetic takes."""
    name, model = f"local:{MODEL}:bfloat16", engine.load(MODEL, dtype="bfloat16")
    requests = {name: RequestSettings(dtype="bfloat16")}
    run = Experiment(name, load_task("beliefs"), requests=requests).run(THREE_ARMS, 1)
    collector = Collector(None, Study())
    # A small model would be stopped, since its numbers do not sum to 1.
    with patch.object(SumWatch, "objection", return_value=None):
        seconds, answered = watched(model, lambda: collector.collect([run], Budget()))
    fill_the_cache(model)
    peak, config = peak_megabytes(), model.checkpoint.config
    calls = [as_tokens(model.checkpoint, *call) for call in answered]
    needed, rate = tokens_to_read(calls), flops_a_second(config, torch.bfloat16)
    print(f"{MODEL}: {len(calls)} calls, {needed:,} tokens to read, {rate / 1e9:.0f} GFLOP/s")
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
            model(torch.tensor([tokens]), past_key_values=cache, logits_to_keep=1)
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
    """Its seconds, its peak memory, and one of its replies."""
    model, tokenizer = load(dtype), transformers.AutoTokenizer.from_pretrained(MODEL)
    digits = tokenizer.convert_tokens_to_ids(list("0123456789"))
    prompts = [call.prompt for call in calls]
    inputs = tokenizer.pad(
        {"input_ids": list(map(list, prompts))}, padding_side="left", return_tensors="pt"
    )
    width, written = inputs.input_ids.shape[1], []

    def allowed(row, tokens):
        ahead = calls[row].reply[len(tokens) - width :]
        if not ahead:
            return [tokenizer.eos_token_id]
        return digits if ahead[0] in digits else [ahead[0]]

    def generate():
        output = model.generate(
            **inputs,
            past_key_values=cache_of_prompts(model, prompts, width),
            do_sample=True,
            top_k=None,
            temperature=calls[0].temperature,
            max_new_tokens=max(len(call.reply) for call in calls),
            prefix_allowed_tokens_fn=allowed,
        )
        written.append(tokenizer.decode(output[0, width:], skip_special_tokens=True))

    return timed(generate), peak_megabytes(), written[0]


def by_llama_cpp(calls):
    """Its seconds, its peak memory, and one of its replies."""
    # It batches neighbouring slots, so those that end first stand last.
    calls = sorted(calls, key=lambda call: -len(call.reply))
    prompts = list(dict.fromkeys(call.prompt for call in calls))
    room = max(len(call.prompt + call.reply) for call in calls) + 1
    replies = []
    with llama_server(MODEL, len(calls), room) as (server, post):

        def read_and_save(tokens, name):
            post("/completion", prompt=tokens, id_slot=0, n_predict=0)
            post("/slots/0?action=save", filename=name)

        def write(slot, call):
            length = {"n_predict": len(call.reply), "ignore_eos": True}
            options = {"id_slot": slot, "temperature": call.temperature, **length}
            return post("/completion", prompt=call.prompt, **options)

        def answer():
            for number, prompt in enumerate(sorted(prompts)):  # Each reuses the one before it.
                read_and_save(prompt[:-1], f"prompt-{number}")
            for slot, call in enumerate(calls):
                name = f"prompt-{sorted(prompts).index(call.prompt)}"
                post(f"/slots/{slot}?action=restore", filename=name)
            with ThreadPoolExecutor(len(calls)) as pool:
                replies.extend(pool.map(write, range(len(calls)), calls))

        post("/completion", prompt=[1], id_slot=0, n_predict=1)
        seconds, peak = timed(answer), peak_megabytes(server.pid)
    for call, reply in zip(calls, replies, strict=True):
        assert reply["timings"]["prompt_n"] == 1, "It has read a prompt again."
        assert reply["tokens_predicted"] == len(call.reply)
    return seconds, peak, replies[0]["content"]


def report(peer, outcome, scale, ours, target):
    seconds, peak, reply = outcome
    ratio = seconds * scale / ours
    print(f"{peer} {seconds * scale:.1f} s: {judged(ratio, ratio >= target, f'{target}x')}")
    print(f"  {seconds:.1f} s times {scale:.2f}, in {peak / 1000:.1f} GB. It wrote", end=" ")
    print(repr(reply[:60]), flush=True)


def main():
    ours, peak, calls, limit = apart(by_bsync)
    print(f"the limit {limit:.1f} s: {judged(ours / limit, ours <= 1.3 * limit, 'at most 1.3x')}")
    verdict = "meets" if peak < 12_000 else "MISSES"
    print(f"peak memory {peak / 1000:.2f} GB ({verdict} the target of 12 GB)", flush=True)

    few, scale = one_agents(calls)
    report("llama.cpp", by_llama_cpp(few), scale, ours, target=1)
    trials = {dtype: apart(trial_of_generate, dtype) for dtype in ("bfloat16", "float32")}
    print("a trial of generate:", ", ".join(f"{s:.2f} s in {dtype}" for dtype, s in trials.items()))
    faster = min(trials, key=trials.get)
    report(f"generate in {faster}", apart(by_generate, few, faster), scale, ours, target=3)
