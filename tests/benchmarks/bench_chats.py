"""Conversations with a local model: choices beside the arithmetic limit, texts beside `generate`.

BENCH_MODEL names another text model. Nobody is charged for loading the model.
"""

import gc
import tempfile
from contextlib import chdir
from pathlib import Path

import torch
import transformers

from benchmarks.bench_choices import MODEL, report_limit, watched
from benchmarks.timing import judged, timed
from bsync.calls.backends import engine
from bsync.notebook import ask, collect, conversations, load_questions

CHOOSING, WRITING, REPLY_TOKENS = 6, 16, 40
PEER_REPLIES = 3


def second_thoughts(question):
    chat = [{"role": "user", "content": question.prompt}]
    first = yield ask(f"local:{MODEL}", chat, options=question.options)
    own, rival = first.vote, "AB"[first.vote == "A"]
    heard = [", ".join([rival] * backers + [own] * (4 - backers)) for backers in (0, 2, 4)]
    turns = ["Answer again.", *(f"Four others answered {votes}. Answer again." for votes in heard)]
    chat.append({"role": "assistant", "content": first.text})
    last = yield [
        ask(f"local:{MODEL}", [*chat, {"role": "user", "content": turn}], options=question.options)
        for turn in turns
    ]
    return [{"vote": reply.vote} for reply in last]


def reasons(question):
    """No two replies share a question, so batching is all that can be gained."""
    chat = [{"role": "user", "content": f"{question.prompt}\nExplain your answer."}]
    reply = yield ask(f"local:{MODEL}", chat, max_tokens=REPLY_TOKENS)
    return [{"text": reply.text}]


def by_bsync(model, function, questions):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("study.toml").touch()
        plan = {0: conversations(function, questions, allow_unusable=1)}  # Texts reach their cap.
        return watched(model, lambda: collect(plan, 1000))


@torch.inference_mode()
def by_generate(work):
    """Its seconds for the same prompts and lengths, scaled up by tokens from the middle few."""
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    def generate(tokens, length):
        lengths = {"min_new_tokens": length, "max_new_tokens": length}
        model.generate(torch.tensor([tokens]), do_sample=True, top_k=None, **lengths)

    generate([0], 1)
    few = sorted(work, key=lambda job: job[1])[(len(work) - PEER_REPLIES) // 2 :][:PEER_REPLIES]
    seconds = timed(lambda: [generate(*job) for job in few])
    # A prompt costs the same however short its reply, so take whichever scale is smaller.
    written = sum(length for _, length in work) / sum(length for _, length in few)
    return seconds * min(written, len(work) / len(few))


def main():
    model, questions = engine.load(MODEL), load_questions("knowledge")
    report_limit(model, *by_bsync(model, second_thoughts, questions[:CHOOSING]))

    ours, calls = by_bsync(model, reasons, questions[-WRITING:])
    work = [(model.checkpoint.encode(asked).tokens, reply.tokens_out) for asked, reply in calls]
    written = sum(length for _, length in work)
    print(f"{len(calls)} written replies, {written:,} tokens: bsync {ours:.1f} s", flush=True)
    del model
    engine.loaded.clear()
    gc.collect()
    theirs = by_generate(work)
    verdict = judged(theirs / ours, theirs >= 3 * ours, "3x")
    print(f"one generate at a time {theirs:.1f} s: {verdict}")
