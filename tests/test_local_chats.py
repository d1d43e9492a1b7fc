"""Chats with any local model, against transformers' plain forward pass."""

import random
from contextlib import closing
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import torch
import transformers
from tiny_models import SMOLLM, tiny

from bsync.calls.backends import engine, open_model
from bsync.calls.backends.checkpoint import Checkpoint, Prompt
from bsync.calls.backends.engine import Engine
from bsync.calls.backends.prefix_tree import PrefixTree
from bsync.calls.backends.samples import Letter
from bsync.calls.requests import Request
from bsync.errors import BsyncError
from bsync.experiment.settings import ModelSettings

QUESTION = ("user", "Which planet is closest to the Sun?\nA. Venus\nB. Mercury")
AGAIN = (QUESTION, ("assistant", "Answer: A"), ("user", "Answer again."))
CHATS = [
    (QUESTION,),
    AGAIN,
    (QUESTION, ("assistant", "Answer: A"), ("user", "Four peers say B. Answer again.")),
    (("system", "You are a poet."), QUESTION),
]
TURNS = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}"


def choose(turns, **changes):
    return replace(Request(turns, "letter", ("A", "B")), **changes)


def write(turns, max_tokens, **changes):
    return choose(turns, reply_format="text", categories=(), max_tokens=max_tokens, **changes)


def answers(model, requests):
    return model.answer([[request] for request in requests])


class Plain:
    """transformers alone, with no cache and no batch."""

    def __init__(self, name, dtype=torch.float32):
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def tokens(self, request, opening=""):
        text = self.tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in request.turns],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        for form in ("%B %d, %Y", "%d %B %Y"):
            text = text.replace(f"{date.today():{form}}", f"{date(2026, 1, 1):{form}}")
        return self.tokenizer.encode(text + opening, add_special_tokens=False)

    @torch.inference_mode()
    def chances(self, tokens):
        output = self.model(torch.tensor([tokens]), use_cache=False, logits_to_keep=1)
        return output.logits[0, -1].double().softmax(0).numpy()

    def assert_chose(self, request, reply, tolerance=5e-5):
        tokens = self.tokens(request, "Answer:")
        letters = [self.tokenizer.encode(f" {c}", add_special_tokens=False)[0] for c in "AB"]
        chances = self.chances(tokens)[letters]
        np.testing.assert_allclose(reply.probabilities, chances / chances.sum(), atol=tolerance)
        assert reply.mass == pytest.approx(chances.sum(), rel=20 * tolerance)
        assert reply.text in ("Answer: A", "Answer: B") and reply.tokens_in == len(tokens)

    def assert_wrote(self, request, reply):
        tokens, written, luck = self.tokens(request), [], random.Random(request.seed)
        while len(written) < request.max_tokens and self.tokenizer.eos_token_id not in written:
            chances = self.chances(tokens + written)
            noise = np.random.default_rng(luck.getrandbits(64)).gumbel(size=len(chances))
            written.append(int(np.argmax(np.log(chances) + noise)))
        assert reply.text == self.tokenizer.decode(written, skip_special_tokens=True)
        assert (reply.tokens_in, reply.tokens_out) == (len(tokens), len(written))


@pytest.mark.parametrize(
    ("architecture", "settings", "cached"),
    [
        ("llama", {}, 8),
        ("granite", {}, 8),
        ("smollm3", {}, 8),
        ("mistral", {"sliding_window": 70}, 4),  # The two long chats outgrow the window.
        ("gemma3_text", {"sliding_window": 8}, 0),
        ("gemma2", {}, 0),
        ("mamba", {}, 0),
        ("rwkv", {}, 0),  # It would read padding.
    ],
)
def test_choices_and_texts_equal_a_plain_pass(architecture, settings, cached):
    folder = tiny(architecture, **settings)
    model, plain = Engine(folder), Plain(folder)
    choices = [choose(turns) for turns in CHATS]
    texts = [write(turns, 2 + seed, seed=seed) for seed, turns in enumerate(CHATS)]
    in_tree, grow = [], model.tree.grow
    model.tree.grow = lambda samples: (in_tree.extend(samples), grow(samples))
    replies = answers(model, choices + texts)
    for request, reply in zip(choices, replies[:4], strict=True):
        plain.assert_chose(request, reply)
    for request, reply in zip(texts, replies[4:], strict=True):
        plain.assert_wrote(request, reply)
    assert len(in_tree) == cached


def test_a_follow_up_costs_only_the_tokens_that_it_adds():
    model = Engine(tiny("granite"))
    (first,) = answers(model, [choose((QUESTION,))])
    (second,) = answers(model, [choose(AGAIN)])
    assert first.tokens_in < second.tokens_in == model.tree.computed


def test_a_written_reply_is_not_read_again():
    model = Engine(tiny("granite"))
    (sample,) = model.sample([[write((QUESTION,), 9)]])
    before, (pictures, prompt) = model.tree.computed, sample.prompt
    onward = Letter(model.checkpoint, choose(AGAIN), Prompt(pictures, (*prompt, *sample.chosen)))
    model.tree.grow([onward])
    assert model.tree.computed - before == 1
    afresh = Letter(model.checkpoint, choose(AGAIN), onward.prompt)
    PrefixTree(model.checkpoint).grow([afresh])
    assert onward.reply.probabilities == pytest.approx(afresh.reply.probabilities, abs=1e-5)


def test_long_replies_do_not_depend_on_the_room_for_them():
    roomy, cramped = Engine(tiny("llama")), Engine(tiny("llama"))
    cramped.tree = PrefixTree(cramped.checkpoint, 170)
    requests = [write(CHATS[n % 4], n, seed=n + 1) for n in (150, 70, 3, 20, 21, 1)]
    replies = answers(roomy, requests)
    assert [reply.tokens_out for reply in replies] == [150, 70, 3, 20, 21, 1]
    assert {reply.problem for reply in replies} == {"truncated"}
    assert answers(cramped, requests) == replies
    assert len(cramped.tree.free) + len(cramped.tree.slots) == 170


def test_a_text_is_drawn_from_the_models_probabilities_at_its_temperature():
    folder = tiny("llama", initializer_range=1.0)
    plain, draws = Plain(folder), [write(CHATS[0], 1, seed=n, temperature=0.5) for n in range(400)]
    chances = plain.chances(plain.tokens(draws[0])) ** 2
    likeliest, texts = chances.argmax(), [reply.text for reply in Engine(folder).answer([draws])]
    expected = chances[likeliest] / chances.sum()
    assert 0.1 < expected < 0.9
    assert texts.count(plain.tokenizer.decode(likeliest)) / 400 == pytest.approx(expected, abs=0.07)


def test_a_reply_ends_with_the_models_context():
    (reply,) = answers(Engine(tiny("llama", max_position_embeddings=60)), [write(CHATS[0], 999)])
    assert (reply.tokens_in + reply.tokens_out, reply.problem) == (60, "truncated")


def test_a_real_model_ends_its_own_reply_and_the_settings_cap_it():
    request = write((("user", "What is the capital of France?"),), None, temperature=0)
    with closing(open_model(f"local:{SMOLLM}", ModelSettings(max_tokens=3))) as model:
        futures = [model.submit(replace(request, max_tokens=cap)) for cap in (None, 40)]
        short, whole = (future.result() for future in futures)
    assert (short.text, short.problem) == ("The capital of", "truncated")
    assert (whole.text, whole.problem) == ("The capital of France is Paris.", None)


def test_bfloat16_is_used_when_asked_for():
    folder, replies = tiny("granite"), {}
    for dtype in ("float32", "bfloat16"):
        with closing(open_model(f"local:{folder}", ModelSettings(dtype=dtype))) as model:
            replies[dtype] = model.submit(choose(AGAIN)).result()
        weights = engine.loaded[folder].checkpoint.model.parameters()
        assert {weight.dtype for weight in weights} == {getattr(torch, dtype)}
    Plain(folder, torch.bfloat16).assert_chose(choose(AGAIN), replies["bfloat16"], 0.01)
    assert replies["bfloat16"].probabilities != replies["float32"].probabilities


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (TURNS + "<think>\n\n", "Mercury\n<think>\n\n</think>\n\nAnswer:"),
        (TURNS + "<think></think>\n\n", "Mercury\n<think></think>\nAnswer:"),
        (TURNS + "{{ strftime_now('%d %B %Y') }}", "01 January 2026 Answer:"),
        (TURNS + "<|end_of_role|>", "Mercury\n<|end_of_role|>Answer:"),
        ("{% for part in messages[0].content %}{{ part.text }}{% endfor %}", "Mercury Answer:"),
    ],
)
def test_the_reply_opens_where_the_template_leaves_room(template, ending):
    assert Checkpoint(tiny("llama", template)).prompt(choose((QUESTION,))).endswith(ending)


def test_a_template_without_a_system_role_is_told_of_the_setting_which_then_works():
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
    name = f"local:{tiny('llama', refusal + TURNS)}"
    with closing(open_model(name, ModelSettings())) as model:
        with pytest.raises(BsyncError, match="No system.*system_role = false"):
            model.submit(choose(CHATS[3])).result()
        by_hand = model.submit(choose((("user", f"You are a poet.\n\n{QUESTION[1]}"),))).result()
    with closing(open_model(name, ModelSettings(system_role=False))) as model:
        assert model.submit(choose(CHATS[3])).result() == by_hand


def test_a_turn_that_the_template_would_drop_is_refused():
    template = TURNS.replace("in messages", "in messages if turn.role != 'developer'")
    with pytest.raises(BsyncError, match=r"drops the developer turn \(number 2\).*system_role"):
        Checkpoint(tiny("llama", template)).prompt(choose((QUESTION, ("developer", "Be brief."))))


@pytest.mark.parametrize(("name", "warnings"), [(SMOLLM, 0), (None, 1)])
def test_letters_that_hold_little_are_warned_of_once(name, warnings, capsys):
    with closing(open_model(f"local:{name or tiny('llama')}", ModelSettings())) as model:
        for seed in range(8):
            model.submit(choose(AGAIN, seed=seed)).result()
    assert capsys.readouterr().err.count("meant to write something else") == warnings


@pytest.mark.large
@pytest.mark.parametrize(
    "name", ["ibm-granite/granite-3.3-2b-instruct", "HuggingFaceTB/SmolLM3-3B"]
)
def test_a_real_model_of_another_family_equals_a_plain_pass(name):
    question = ("user", f"{QUESTION[1]}\n\nAnswer with a letter.")
    choices = [choose((question,)), choose((question, *AGAIN[1:]))]
    text = write((("user", "Name a planet."),), 3)
    *chosen, written = answers(engine.load(name), [*choices, text])
    engine.load(tiny("llama"))  # Which frees the memory.
    assert chosen[0].probabilities[1] > 0.5 and min(reply.mass for reply in chosen) > 0.5
    plain = Plain(name)
    for request, reply in zip(choices, chosen, strict=True):
        plain.assert_chose(request, reply)
    plain.assert_wrote(text, written)
