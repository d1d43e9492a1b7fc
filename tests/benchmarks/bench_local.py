"""Calls a second on the four arms, N=10, with SmolLM2-135M. Nobody is charged for loading it.

The peers answer the same prompts as bsync did, for one whole repetition.
"""

from concurrent.futures import ThreadPoolExecutor

import openai
import torch
from ollama_server import NAME, REPOSITORY, ollama_server

from benchmarks.bench_choices import watched
from benchmarks.timing import judged, timed
from bsync.calls.backends import engine
from bsync.calls.backends.chats import chat
from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.budget import Budget
from bsync.calls.collector import Collector
from bsync.experiment.arms import FOUR_ARMS
from bsync.experiment.design import Experiment
from bsync.experiment.settings import ModelSettings, Study
from bsync.reading.taskfiles import load_task

BATCH, AT_ONCE = 30, 8


def by_bsync():
    model, budget = f"local:{REPOSITORY}", Budget()
    digits = ModelSettings(reply_format="digits")  # Its JSON does not sum to 1.
    experiment = Experiment(model, load_task("stereotypes"), requests={model: digits.request})
    collector, run = Collector(None, Study(models={model: digits})), experiment.run(FOUR_ARMS, 10)
    seconds, calls = watched(engine.load(REPOSITORY), lambda: collector.collect([run], budget))
    first = set()
    for arm in FOUR_ARMS:
        first.update(experiment.seed_for(slot, 0) for slot in run.slots(arm) if slot.rep == 0)
    requests = [request for request, _ in calls if request.seed in first]
    # Sorting spares the peers padding, and lets them reuse a cached prompt.
    requests.sort(key=lambda request: (len(request.turns[-1][1]), request.turns))
    return budget.calls / seconds, requests


def by_generate(requests):
    plain = Checkpoint(REPOSITORY)
    digits = plain.tokenizer.convert_tokens_to_ids(list("0123456789"))
    pattern = [digits if t == digits[1] else [t] for t in plain.tokens("11" + ", 0.11" * 4)]

    def generate(batch):
        prompts = [plain.prompt(request) for request in batch]
        inputs = plain.tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
        start = inputs.input_ids.shape[1]
        with torch.inference_mode():
            plain.model.generate(
                **inputs,
                do_sample=True,
                top_k=None,
                max_new_tokens=len(pattern),
                prefix_allowed_tokens_fn=lambda _, tokens: pattern[len(tokens) - start],
            )

    batches = [requests[i : i + BATCH] for i in range(0, len(requests), BATCH)]
    return len(requests) / timed(lambda: list(map(generate, batches)))


def by_ollama(requests):
    """It writes freely, up to the length of our replies, which is no more work than a grammar."""
    with ollama_server(parallel=AT_ONCE) as url, ThreadPoolExecutor(AT_ONCE) as pool:
        completions = openai.OpenAI(base_url=url, api_key="none").chat.completions

        def ask(request):
            completions.create(
                model=NAME,
                messages=chat(request),
                max_tokens=26,
                seed=request.seed,
                temperature=request.temperature,
            )

        ask(requests[0])
        return len(requests) / timed(lambda: list(pool.map(ask, requests)))


def main():
    ours, requests = by_bsync()
    print(f"bsync {ours:.1f} calls/s", flush=True)
    for name, peer in {"generate": by_generate, "Ollama": by_ollama}.items():
        theirs = peer(requests)
        print(f"{name} {theirs:.2f} calls/s: {judged(ours / theirs, ours >= 4 * theirs, '4x')}")
