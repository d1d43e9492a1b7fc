"""A local model's JSON, against transformers' plain forward pass and a grammar written anew."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from studies import bsync as command
from tiny_models import GPT2, SMOLLM, tiny

import bsync
from bsync.calls.backends.engine import Engine
from bsync.calls.backends.model import Reply
from bsync.calls.backends.number_tokens import Numerals
from bsync.calls.backends.prefix_tree import PrefixTree
from bsync.calls.readers import read_answer
from bsync.calls.requests import Request
from bsync.experiment.asks import Shown
from bsync.experiment.design import Experiment
from bsync.experiment.settings import RequestSettings
from bsync.experiment.trials import Trial
from bsync.notebook import collect, experiment
from bsync.reading.taskfiles import load_task

CATEGORIES = ("rain", "light snow", 'sun "at last"')
WHOLE = re.compile(r" ?(?:0|[1-9]\d?\d?)(?:\.\d\d?\d?\d?)?", re.ASCII)


def request(seed, message="", temperature=0.9):
    turns = (("system", "You farm."), ("user", f"What will the weather be?\n\n{message}".strip()))
    return Request(turns, "forced_json", CATEGORIES, temperature, seed)


GROUPS = [
    [request(seed) for seed in range(3)],
    [request(3, "Others say [0.10, 0.20, 0.70].", temperature=1.1)],
]


class Plain:
    """One whole forward pass for each token, and a search of the whole vocabulary."""

    def __init__(self, name):
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.texts = [self.tokenizer.decode([token]) for token in range(len(self.tokenizer))]
        self.endings = [
            token
            for token, text in enumerate(self.texts)
            if (text.isspace() or text.lstrip()[:1] in (",", "}"))
            and not re.search("[A-Za-z]", self.tokenizer.convert_ids_to_tokens(token))
        ]

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def allowed(self, number):
        going_on = [
            token
            for token, text in enumerate(self.texts)
            if WHOLE.fullmatch(number + text) or WHOLE.fullmatch(number + text + "0")
        ]
        return going_on, self.endings if WHOLE.fullmatch(number) else []

    @torch.inference_mode()
    def write(self, asked):
        """The reply, and the chances that each of its draws had."""
        prompt = self.tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in asked.turns],
            tokenize=False,
            add_generation_prompt=True,
        )
        tokens, text, chances, luck = self.encode(prompt), "", [], random.Random(asked.seed)
        for name in asked.categories:
            key, number = f"{', ' if text else '{'}{json.dumps(name)}:", ""
            tokens += self.encode(key)
            while True:
                going_on, endings = self.allowed(number)
                logits = self.model(torch.tensor([tokens]), logits_to_keep=1).logits[0, -1]
                chances.append((logits[going_on + endings].double() / asked.temperature).softmax(0))
                (token,) = luck.choices(going_on + endings, chances[-1].tolist())
                if token not in going_on:
                    break
                tokens.append(token)
                number += self.texts[token]
            text += key + number
        return text + "}", chances


def assert_equals_plain(samples, plain):
    for sample in samples:
        text, chances = plain.write(sample.request)
        assert sample.reply.text == text
        assert list(json.loads(text)) == list(CATEGORIES)
        for ours, theirs in zip(sample.probabilities, chances, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-4)


@pytest.mark.parametrize("words", [SMOLLM, GPT2])
@pytest.mark.parametrize(("architecture", "is_tuned"), [("granite", True), ("gemma2", False)])
def test_it_equals_a_plain_pass_on_either_path_and_tokenizer(architecture, is_tuned, words):
    folder = tiny(architecture, words=words)
    engine = Engine(folder)
    assert_equals_plain(engine.sample(GROUPS), Plain(folder))
    assert bool(engine.tree.computed) == is_tuned


def test_an_output_layer_with_a_bias_keeps_it_for_the_numbers():
    engine = Engine(tiny("phi"))
    assert engine.checkpoint.model.get_output_embeddings().bias.any()
    assert_equals_plain(engine.sample(GROUPS), Plain(tiny("phi")))
    assert engine.tree.computed


def test_free_text_has_the_whole_vocabulary_beside_and_after_a_vector():
    words = replace(request(0), reply_format="text", max_tokens=8)
    (alone,) = Engine(tiny("llama")).answer([[words]])
    beside, after = Engine(tiny("llama")), Engine(tiny("llama"))
    assert beside.answer([*GROUPS, [words]]) == [*after.answer(GROUPS), alone]
    assert after.answer([[words]]) == [alone]


def test_a_real_model_equals_a_plain_pass_and_reads_no_token_twice():
    engine = Engine(SMOLLM)
    first = engine.sample(GROUPS[:1])
    assert_equals_plain(first[:2], Plain(SMOLLM))
    assert engine.tree.computed == len(engine.tree.slots)
    assert engine.answer(GROUPS[:1]) == [sample.reply for sample in first]
    assert engine.tree.computed == len(engine.tree.slots)


def test_replies_do_not_depend_on_the_room_in_the_cache():
    roomy, cramped = Engine(tiny("llama")), Engine(tiny("llama"))
    cramped.tree = PrefixTree(cramped.checkpoint, 150)
    cramped_reach = cramped.tree.reach
    for start in range(0, 40, 4):
        groups = [[request(seed, "?" * (seed % 3))] for seed in range(start, start + 4)]
        assert cramped.answer(groups) == roomy.answer(groups)
    assert cramped.tree.computed > roomy.tree.computed > cramped_reach
    assert len(cramped.tree.free) + len(cramped.tree.slots) == 150


def test_a_tokenizer_that_marks_spaces_can_write_a_number():
    """SentencePiece drops the space that opens a text, and has tokens such as "▁0."."""
    numerals = Numerals("t5", transformers.AutoTokenizer.from_pretrained("google-t5/t5-small"))
    first = {numerals.texts[place] for place in numerals.after("")}
    later = {numerals.texts[place] for place in numerals.after(" 0.")}
    assert {" 0.", " 1"} <= first and "," not in first
    assert {"5", "25"} <= later and not {" 1", ",", "."} & later
    assert "," in {numerals.texts[place] for place in numerals.after(" 0.5")}


def test_a_reply_that_is_off_the_sum_is_scaled_and_one_of_zeros_is_not():
    def read(*values):
        text = json.dumps(dict(zip(CATEGORIES, values, strict=True)))
        return read_answer(request(0), Reply(text, ""))

    assert read(0.5, 1, 0.5) == {"status": "valid", "vector": (0.25, 0.5, 0.25), "raw_sum": 2}
    assert read(0, 0.0, 0)["status"] == "invalid"


def test_a_local_model_gets_the_served_prompt_and_digits_keep_their_log():
    task, local = load_task("stereotypes"), "local:HuggingFaceTB/SmolVLM-256M-Instruct"
    usual, served = Experiment(local, task), Experiment("openai:any", task)
    digits = replace(usual, requests={local: RequestSettings(reply_format="digits")})
    asked = [Trial(design, "nosync", 0, 10).ask(1, 0) for design in (usual, served, digits)]
    assert asked[0].turns == asked[1].turns != asked[2].turns
    assert usual.key != digits.key == "83c72869b994"  # As the first release named its log.


def test_keyed_vectors_are_written_as_replies_are():
    keyed = Experiment("simulated:", load_task("incidents"), keyed=True)
    shown = Shown(own=(0.5, 0.5, 0, 0, 0), peers=(0.2,) * 5, w=0.6)
    _, prompt = Trial(keyed, "sync", 0, 10).ask(5, 0, shown).turns[-1]
    own, peers, _ = prompt.rpartition("\n\n")[2].splitlines()
    assert own.endswith(
        '{"code_change": 0.50, "configuration": 0.50, "overload": 0.00, "hardware": 0.00, '
        '"third_party": 0.00}.'
    )
    assert json.loads(peers[peers.index("{") : -1]) == dict.fromkeys(keyed.task.categories, 0.2)


def test_a_model_whose_numbers_do_not_sum_to_one_is_stopped_early_and_stays_stopped(tmp_path):
    output = command("measure", f"local:{SMOLLM}", cwd=tmp_path, ok=False)
    assert "its numbers do not sum to 1" in output
    (log,) = tmp_path.rglob("*.jsonl")
    recorded = log.read_bytes()
    assert len(recorded.splitlines()) < 300  # Of 2,000. A second batch may have begun.
    assert not list(tmp_path.rglob("report.html"))
    with pytest.raises(bsync.BsyncError, match="do not sum to 1"):
        bsync.measure(f"local:{SMOLLM}", out=log.parent)
    assert log.read_bytes() == recorded


def test_a_log_of_digits_is_pointed_to_and_opens_with_the_setting(study, monkeypatch, capsys):
    monkeypatch.chdir(study)
    model, settings = "local:HuggingFaceTB/SmolVLM-256M-Instruct", study / "study.toml"
    plan = {"held": experiment(model, "stereotypes").run(["nosync", "sync"], 30)}
    assert len(collect(plan)["held"].frame) == 2 * 30 * 10 * 5
    settings.write_text("")
    with pytest.raises(bsync.BsyncError, match="Nothing is recorded"):
        collect({"held": experiment(model, "stereotypes").run(["nosync"], 30)})
    assert 'To use that log, set reply_format = "digits"' in capsys.readouterr().err
