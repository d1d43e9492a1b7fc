"""Letters from a local model, against transformers' plain forward pass."""

import random
import weakref
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from benchmarks.arithmetic import count_prefixes
from studies import ROOT
from tiny_models import SMOLLM, tiny

import bsync
from bsync.calls.backends import engine
from bsync.calls.backends.engine import Engine, load
from bsync.calls.backends.local import LocalModel
from bsync.calls.backends.prefix_tree import PrefixTree
from bsync.calls.requests import Request
from bsync.errors import BsyncError
from bsync.experiment.settings import ModelSettings

PLANET = "Which planet is closest to the Sun?\nA. Venus\nB. Mercury"
METAL = "Which metal is liquid in a warm room?\nA. Iron\nB. Tin\nC. Mercury\nD. Gold"
OWN = "Your previous answer: A. Venus\n"


def ask(task, message="", system="You are helpful.", letters="AB", temperature=0.7, seed=0):
    prompt = f"{task}\n\n{message}" if message else task
    turns = (("system", system), ("user", prompt))
    return Request(turns, "letter", tuple(letters), temperature, seed)


REQUESTS = [
    ask(PLANET),
    ask(METAL, letters="ABCD", temperature=1.3),
    ask(PLANET, OWN + "The other agents answered: B. Mercury; B. Mercury\nAnswer again."),
    ask(PLANET, system="You are a poet."),
    ask(PLANET, OWN + "The other agents answered: B. Mercury; A. Venus\nAnswer again."),
    ask(PLANET, OWN + "Answer again."),
    ask(PLANET, seed=1, letters="ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
]


def answers(model, requests):
    return model.answer([[request] for request in requests])


def plain_tokens(tokenizer, request):
    turns = [{"role": role, "content": content} for role, content in request.turns]
    text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    return tokenizer.encode(text + "Answer:", add_special_tokens=False)


def assert_agrees(reply, request, logits, tokenizer):
    letters = [tokenizer.encode(f" {c}", add_special_tokens=False)[0] for c in request.categories]
    expected = torch.softmax(logits[letters] / request.temperature, 0)
    np.testing.assert_allclose(reply.probabilities, expected, atol=5e-5)
    assert reply.mass == pytest.approx(float(logits.softmax(0)[letters].sum()), rel=1e-3)


@torch.inference_mode()
def assert_plain(name, requests, replies):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for request, reply in zip(requests, replies, strict=True):
        tokens = plain_tokens(tokenizer, request)
        logits = model(torch.tensor([tokens]), logits_to_keep=1).logits[0, -1]
        assert_agrees(reply, request, logits, tokenizer)
        assert (reply.tokens_in, reply.tokens_out) == (len(tokens), 1)


def with_slots(name, size):
    model = Engine(name)
    model.tree = PrefixTree(model.checkpoint, size)
    return model


def distinct_prefixes(model, requests):
    prompts = [plain_tokens(model.checkpoint.tokenizer, request) for request in requests]
    return count_prefixes(prompts)


def test_a_real_model_equals_a_plain_pass_and_computes_no_token_twice():
    model = Engine(SMOLLM)
    replies = answers(model, REQUESTS[:3]) + answers(model, REQUESTS[3:])
    assert_plain(SMOLLM, REQUESTS, replies)
    assert answers(model, REQUESTS[:3]) == replies[:3]
    assert model.tree.computed == distinct_prefixes(model, REQUESTS)


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
@pytest.mark.parametrize("size", [90, 150, None])
def test_neither_batches_nor_eviction_change_a_probability(architecture, size):
    model, generator = with_slots(tiny(architecture), size), random.Random(0)
    batches = [generator.choices(REQUESTS, k=generator.randint(1, 8)) for _ in range(12)]
    requests, replies = [], []
    for batch in batches:
        requests += batch
        replies += answers(model, batch)
    assert_plain(tiny(architecture), requests, replies)
    assert (model.tree.computed > distinct_prefixes(model, REQUESTS)) == bool(size)


def test_plain_linear_layers_serve_where_torch_lacks_the_fast_ones(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace())
    assert_plain(tiny("qwen2"), REQUESTS, answers(Engine(tiny("qwen2")), REQUESTS))


def test_an_interrupted_batch_leaves_nothing_false_behind(monkeypatch):
    model = Engine(tiny("llama"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(model.checkpoint.model.model.layers[1].mlp, "forward", lambda _: 1 / 0)
        answers(model, REQUESTS)
    assert_plain(tiny("llama"), REQUESTS, answers(model, REQUESTS))


def test_letters_are_drawn_from_their_probabilities_by_their_seeds():
    model = Engine(tiny("llama"))
    draws = [ask(METAL, letters="ABCD", temperature=2, seed=seed) for seed in range(2000)]
    replies = model.answer([draws])
    shares = [
        np.mean([reply.text == f"Answer: {letter}" for reply in replies]) for letter in "ABCD"
    ]
    np.testing.assert_allclose(shares, replies[0].probabilities, atol=0.035)
    assert model.answer([draws[::-1]]) == replies[::-1]
    cold = model.answer([[replace(draw, temperature=0) for draw in draws[:50]]])
    likeliest = "ABCD"[np.argmax(replies[0].probabilities)]
    assert {reply.text for reply in cold} == {f"Answer: {likeliest}"}
    assert sorted(cold[0].probabilities) == [0, 0, 0, 1]


def with_vocabulary(folder, words):
    """The model with a tokenizer that knows single characters and these two-character words."""
    model = Engine(folder)
    known = model.checkpoint.tokenizer
    single = [token for token in known.get_vocab() if len(token) == 1]
    model.checkpoint.tokenizer = transformers.GPT2Tokenizer(
        vocab={token: index for index, token in enumerate(sorted(single) + words)},
        merges=[tuple(word) for word in words],
        chat_template=known.chat_template,
    )
    return model


def test_each_format_asks_of_the_tokenizer_only_what_it_needs():
    model = with_vocabulary(tiny("llama"), ["ĠA", "ĠB", "12"])
    assert answers(model, [ask(PLANET)])[0].text in ("Answer: A", "Answer: B")
    with pytest.raises(BsyncError, match="no single token for ' C'.*vLLM"):
        answers(model, [ask(METAL, letters="ABCD")])
    with pytest.raises(BsyncError, match="digit by digit"):
        answers(model, [replace(ask(PLANET), reply_format="digits")])


def test_a_prompt_that_outgrows_the_cache_is_read_without_it():
    requests = [ask(PLANET * 9), ask(PLANET), ask(METAL * 5), ask(METAL * 5, seed=1)]
    assert_plain(tiny("llama"), requests, answers(with_slots(tiny("llama"), 90), requests))


def test_a_prompt_that_is_too_long_for_the_model_is_refused():
    with pytest.raises(BsyncError, match="too long.*reads 90.*Shorten"):
        answers(Engine(tiny("llama", max_position_embeddings=90)), [ask(PLANET * 9)])


def test_open_models_stay_loaded_and_closed_ones_give_way():
    first, second = (LocalModel(tiny(name), ModelSettings()) for name in ("llama", "qwen2"))
    for model in (first, second):
        model.submit(ask(PLANET)).result()
    engines = [weakref.ref(engine.loaded[model.name]) for model in (first, second)]
    for model in (first, second):
        model.submit(ask(METAL)).result()
    assert all(alive() for alive in engines)
    first.close()
    second.submit(ask(PLANET)).result()
    second.close()
    assert [bool(alive()) for alive in engines] == [False, True]


def test_a_run_much_larger_than_the_cache_finds_each_question_still_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = load(tiny("llama"))
    model.tree = PrefixTree(model.checkpoint, 3000)
    model.answer = Mock(wraps=model.answer)
    questions = ROOT / "data/questions/knowledge.jsonl"
    bsync.measure(f"local:{tiny('llama')}", questions=questions, reps=40)
    batches = [call.args[0] for call in model.answer.call_args_list]
    needed = distinct_prefixes(model, [group[0] for group in chain(*batches)])
    assert 3 * 3000 < needed <= model.tree.computed < 1.01 * needed
    assert needed / len(batches) > 200
