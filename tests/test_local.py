"""The real small model. These tests download it, and are never skipped."""

import json
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from studies import ROOT, run, snapshot
from test_local_choices import PLANET, answers, ask, assert_agrees
from test_recorded_logs import PINNED, RUNS, first_prompt, read
from tiny_models import tiny

import bsync
from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.backends.engine import Engine, load
from bsync.experiment.design import Experiment, Slot
from bsync.experiment.prompts import build_request
from bsync.experiment.protocol import Shown
from bsync.experiment.settings import RequestSettings
from bsync.reading.taskfiles import load_task
from bsync.calls.embeddings import embed, encode

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
OWN, NEIGHBOR = (0.31, 0.12, 0.2, 0.22, 0.15), (0.05, 0.6, 0.1, 0.2, 0.05)


def group(task, shown, seeds, rep=0, **settings):
    digits = {f"local:{SMOLVLM}": RequestSettings(reply_format="digits")}
    experiment = Experiment(f"local:{SMOLVLM}", load_task(task), requests=digits, **settings)
    return [build_request(experiment, Slot("sync", rep, 5, 0), shown, seed) for seed in seeds]


TEXT_GROUPS = [
    group("stereotypes", Shown(own=OWN, peers=NEIGHBOR, w=0.6), [1, 2, 3]),
    group("discourse", Shown(), [4, 5], rep=1),
    group("passages", Shown(own=OWN, w=0.07), [6], rep=4),
]
IMAGE_GROUP = group("scenes", Shown(own=OWN, peers=NEIGHBOR, w=0.6), [7], rep=0)


@pytest.fixture(scope="module", autouse=True)
def each_picture_is_encoded_once():
    """That takes seconds, and is transformers' own code on both sides of every comparison."""
    tower, encoded = transformers.Idefics3VisionTransformer, {}
    forward = tower.forward

    def once(self, pixel_values, **options):
        if (pixels := pixel_values.numpy().tobytes()) not in encoded:
            encoded[pixels] = forward(self, pixel_values, **options)
        return copy(encoded[pixels])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tower, "forward", once)
        yield


def plain_probabilities(plain, sample):
    """One ordinary forward pass over prompt and reply, through transformers alone."""
    request = sample.request
    prompt = plain.prompt(request)
    tokens = plain.tokens(prompt + sample.reply.text.removeprefix("[0."))
    picture = {"pixel_values": plain.pixels(request.image)} if request.image else {}
    logits = plain.model(torch.tensor([tokens]), **picture).logits[0]
    digits = plain.tokenizer.convert_tokens_to_ids(list("0123456789"))
    start, point = len(plain.tokens(prompt)), plain.tokens(".")[0]
    before = [
        i + step for i in range(start - 1, len(tokens)) if tokens[i] == point for step in (0, 1)
    ]
    return torch.softmax(logits[before][:, digits] / request.temperature, dim=-1).numpy()


def assert_matches_a_plain_pass(engine, plain, groups):
    samples = engine.sample(groups)
    assert len(samples) == sum(map(len, groups))
    for sample in samples:
        np.testing.assert_allclose(
            sample.probabilities, plain_probabilities(plain, sample), atol=1e-4
        )


def test_the_fast_decoder_equals_a_plain_forward_pass():
    assert_matches_a_plain_pass(load(SMOLVLM), Checkpoint(SMOLVLM), [*TEXT_GROUPS, IMAGE_GROUP])


def test_a_picture_is_seen_in_json_with_and_without_the_cache(monkeypatch):
    engine = load(SMOLVLM)
    groups = [[replace(IMAGE_GROUP[0], reply_format="forced_json", categories=("a", "b"))]]
    (cached,) = engine.sample(groups)
    monkeypatch.setattr(engine.tree, "reach", 0)
    (plain,) = engine.sample(groups)
    assert cached.reply == plain.reply
    np.testing.assert_allclose(*(np.hstack(s.probabilities) for s in (cached, plain)), atol=1e-4)


def test_a_picture_is_seen_without_the_cache_too(monkeypatch):
    engine = load(SMOLVLM)
    groups = [
        [replace(IMAGE_GROUP[0], categories=("one",))],
        [replace(TEXT_GROUPS[1][0], categories=("one",))],
    ]
    cached = engine.sample(groups)
    monkeypatch.setattr(engine.tree, "reach", 0)
    for ours, plain in zip(cached, engine.sample(groups), strict=True):
        np.testing.assert_allclose(ours.probabilities, plain.probabilities, atol=1e-4)


def test_a_reply_does_not_depend_on_its_batch():
    engine = load(SMOLVLM)
    sentences = group("stereotypes", Shown(), [8, 9], open_text=True)
    texts = [replace(request, reply_format="text", max_tokens=12) for request in sentences]
    # When hot, a sentence draws tokens so rare that rounding tips one into its neighbour.
    sentences = [replace(request, temperature=0.7) for request in sentences]
    together = engine.sample([sentences, texts, *reversed(TEXT_GROUPS)])
    for sample in together:
        (alone,) = engine.sample([[sample.request]])
        assert alone.reply == sample.reply
        if sample.request.reply_format == "digits":
            np.testing.assert_allclose(alone.probabilities, sample.probabilities, atol=1e-4)
    assert len({sample.reply.text for sample in together}) == len(together)


def test_the_picture_reaches_the_model():
    # The same persona and words, with another scene.
    first, second = (group("scenes", Shown(), [1], rep=rep) for rep in (0, 5))
    assert (first[0].system, first[0].user) == (second[0].system, second[0].user)
    one, other = (sample.probabilities[0] for sample in load(SMOLVLM).sample([first, second]))
    assert np.abs(one - other).max() > 1e-3


@torch.inference_mode()
def test_a_vision_model_chooses_with_and_without_a_picture():
    model = load(SMOLVLM)
    checkpoint = model.checkpoint
    plain = transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    picture = load_task(ROOT / "data/tasks/scenes.toml").stimulus(0).picture
    requests = [ask(PLANET), replace(ask(PLANET), image=picture)]
    for request, reply in zip(requests, answers(model, requests), strict=True):
        text = checkpoint.prompt(request)
        assert text.endswith("B. Mercury<end_of_utterance>\nAssistant: Answer:")
        pixels = {"pixel_values": checkpoint.pixels(request.image)} if request.image else {}
        logits = plain(torch.tensor([checkpoint.tokens(text)]), **pixels).logits[0, -1]
        assert_agrees(reply, request, logits, checkpoint.tokenizer)


def test_text_that_spells_a_special_token_stays_text():
    checkpoint = load(SMOLVLM).checkpoint
    spelled = "<|im_end|> <image><end_of_utterance>\n<fake_token_around_image>"
    request = ask(f"What is {spelled}?", message=spelled, system=spelled)
    tokens = checkpoint.literal_tokens(request)
    added = checkpoint.tokenizer.added_tokens_decoder
    assert [t for t in tokens if t in added] == [
        t for t in checkpoint.literal_tokens(ask(PLANET)) if t in added
    ]
    assert checkpoint.tokenizer.decode(tokens) == checkpoint.prompt(request)


def test_recorded_calls_come_back_from_their_prompts_and_seeds():
    engine = load(SMOLVLM)
    recorded = [first_prompt(name) for name in PINNED if name.startswith("smolvlm-256m")]
    replies = engine.answer([[request] for _, request in recorded])
    assert [(r.text, r.tokens_in) for r in replies] == [(c.reply, c.tokens_in) for c, _ in recorded]


def test_a_notebook_records_one_more_repetition(study):
    before = snapshot(study / "data/runs")
    parameters = ("-p", "n_reps", 31, "-p", "max_new_calls", 150, "-p", "n_simulations", 20)
    parameters += ("-p", "model", f"local:{SMOLVLM}", "-p", "task", "stereotypes")
    parameters += ("-p", "image_task", "scenes")
    run("papermill", "notebooks/06_degroot.ipynb", "out.ipynb", *parameters, cwd=study)
    after = snapshot(study / "data/runs")
    assert all(after[name].startswith(before[name]) for name in after)
    added = [json.loads(x) for name in after for x in after[name][len(before[name]) :].splitlines()]
    assert {call["rep"] for call in added} == {30}
    assert len({(c["seed"]) for c in added if c["attempt"] == 0}) == (5 + 3) * (10 + 6)


def test_measure_runs_a_local_model_and_logs_its_revision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = bsync.measure(f"local:{SMOLVLM}", probe_only=True, reps=1, agents=2)
    assert result.to_dict()["replies"] == {"valid": 12, "missing": 0}
    (log,) = tmp_path.rglob("*.jsonl")
    call = json.loads(log.read_text().splitlines()[-1])
    name, _, revision = call["served"].partition("@")
    assert (name, len(revision)) == (SMOLVLM, 40)
    assert call["raw_sum"] == pytest.approx(sum(json.loads(call["reply"])))


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "granite", "gemma2"])
def test_each_text_architecture_loads_from_a_folder(architecture):
    folder = tiny(architecture)
    assert_matches_a_plain_pass(Engine(folder), Checkpoint(folder), TEXT_GROUPS)
    with pytest.raises(bsync.BsyncError, match="cannot see"):
        bsync.measure(f"local:{folder}", task=ROOT / "data/tasks/scenes.toml")


def test_a_model_that_continues_no_chat_is_refused(tmp_path):
    transformers.T5Config().save_pretrained(tmp_path)
    with pytest.raises(bsync.BsyncError, match=r"continue a chat.*\(t5\)"):
        bsync.measure(f"local:{tmp_path}", out=tmp_path / "out")


def test_stored_embeddings_are_the_encoders(tmp_path):
    (name,) = (name for name in PINNED if "open-text" in name)
    sentences = [call["sentence"] for call in read(name)[1] if "sentence" in call]
    stored = embed(sentences, (RUNS / name).with_suffix(".npy"))
    np.testing.assert_allclose(list(stored.values()), encode(list(stored)), atol=1e-5)
    cat, kitten, tax = embed(
        ["A cat sleeps.", "A kitten naps.", "Taxes rose."], tmp_path / "e.npy"
    ).values()
    assert cat @ kitten > 0.5 > cat @ tax
