"""The real small model. These tests download it, and are never skipped."""

import json
import shutil
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from studies import ROOT, run, snapshot
from test_local_choices import PLANET, answers, ask, assert_agrees
from tiny_models import tiny

import bsync
from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.backends.engine import Engine, load
from bsync.calls.embeddings import embed, encode
from bsync.calls.requests import Request
from bsync.experiment.asks import Shown
from bsync.experiment.design import Experiment
from bsync.experiment.pictures import PLACE
from bsync.experiment.settings import RequestSettings
from bsync.experiment.trials import Trial
from bsync.reading.taskfiles import load_task

RUNS = ROOT / "data/runs"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
OWN, NEIGHBOR = (0.31, 0.12, 0.2, 0.22, 0.15), (0.05, 0.6, 0.1, 0.2, 0.05)


def request_of(asked, seed):
    return Request(
        asked.turns,
        asked.reply_format,
        asked.categories,
        asked.temperature,
        seed,
        pictures=asked.pictures,
    )


def group(task, shown, seeds, rep=0, **settings):
    digits = {f"local:{SMOLVLM}": RequestSettings(reply_format="digits")}
    experiment = Experiment(f"local:{SMOLVLM}", load_task(task), requests=digits, **settings)
    asked = Trial(experiment, "sync", rep, 10).ask(5, 0, shown)
    return [request_of(asked, seed) for seed in seeds]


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


def pixels_of(checkpoint, request):
    if not request.pictures:
        return {}
    return {"pixel_values": checkpoint.pixels(request.pictures[0])}


def plain_probabilities(plain, sample):
    """One ordinary forward pass over prompt and reply, through transformers alone."""
    request = sample.request
    prompt = plain.prompt(request)
    tokens = plain.tokens(prompt + sample.reply.text.removeprefix("[0."))
    logits = plain.model(torch.tensor([tokens]), **pixels_of(plain, request)).logits[0]
    digits = plain.tokenizer.convert_tokens_to_ids(list("0123456789"))
    start, point = len(plain.tokens(prompt)), plain.tokens(".")[0]
    before = []
    for place in range(start - 1, len(tokens)):
        if tokens[place] == point:
            before += [place, place + 1]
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
    assert first[0].turns == second[0].turns
    one, other = (sample.probabilities[0] for sample in load(SMOLVLM).sample([first, second]))
    assert np.abs(one - other).max() > 1e-3


@torch.inference_mode()
def test_a_vision_model_chooses_with_and_without_a_picture():
    model = load(SMOLVLM)
    checkpoint = model.checkpoint
    plain = transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    picture = load_task(ROOT / "data/tasks/scenes.toml").stimulus(0).picture
    requests = [ask(PLANET), replace(ask(PLACE + PLANET), pictures=(picture,))]
    for request, reply in zip(requests, answers(model, requests), strict=True):
        text = checkpoint.prompt(request)
        assert text.endswith("B. Mercury<end_of_utterance>\nAssistant: Answer:")
        pixels = pixels_of(checkpoint, request)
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


def read(path):
    header, *calls = map(json.loads, path.read_bytes().splitlines())
    return header, calls


def first_with_a_message(path):
    """That call of the log, or else its first, and its request as the log's own words give it."""
    header, calls = read(path)
    texts = {}
    for call in calls:
        texts |= call.get("texts", {})
    call = min(calls, key=lambda call: "shown" not in call)
    turns = []
    for turn in call["chat"]:
        role, name = turn.split(":")
        turns.append((role, texts[name]))
    stimuli = load_task(header["design"]["task_name"]).stimuli
    known = {stimulus.picture.digest: stimulus.picture for stimulus in stimuli if stimulus.picture}
    return call, Request(
        tuple(turns),
        call["form"],
        tuple(json.loads(texts[call["categories"]])),
        call.get("temperature", 1),
        call["seed"],
        pictures=tuple(known[digest] for digest in call.get("pictures", ())),
    )


def test_recorded_calls_come_back_from_their_prompts_and_seeds():
    recorded = [first_with_a_message(path) for path in sorted(RUNS.glob("smolvlm-256m*.jsonl"))]
    assert {request.reply_format for _, request in recorded} == {"digits", "forced_json"}
    replies = load(SMOLVLM).answer([[request] for _, request in recorded])
    for (call, _), reply in zip(recorded, replies, strict=True):
        assert (reply.text, reply.tokens_in) == (call["reply"], call["tokens_in"])


def test_a_notebook_records_one_more_repetition(study):
    before = snapshot(study / "data/runs")
    parameters = ("-p", "n_reps", 31, "-p", "max_new_calls", 150, "-p", "n_simulations", 20)
    parameters += ("-p", "model", f"local:{SMOLVLM}", "-p", "task", "stereotypes")
    parameters += ("-p", "image_task", "scenes")
    run("papermill", "notebooks/06_degroot.ipynb", "out.ipynb", *parameters, cwd=study)
    after = snapshot(study / "data/runs")
    assert all(after[name].startswith(before[name]) for name in after)
    added = []
    for name in after:
        added += map(json.loads, after[name][len(before[name]) :].splitlines())
    assert {call["tags"]["rep"] for call in added} == {30}
    assert len({call["seed"] for call in added if "attempt" not in call}) == (5 + 3) * (10 + 6)


def test_measure_runs_a_local_model_and_logs_its_revision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = bsync.measure(f"local:{SMOLVLM}", probe_only=True, reps=1, agents=2)
    assert result.to_dict()["replies"] == {"valid": 12, "missing": 0}
    (log,) = tmp_path.rglob("*.jsonl")
    header, (*_, call) = read(log)
    name, _, revision = (header | call)["served"].partition("@")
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
    (log,) = RUNS.glob("*open-text*.jsonl")
    sentences = [call["sentence"] for call in read(log)[1] if "sentence" in call]
    (store,) = RUNS.glob("*_embeddings_*.jsonl")
    copied = Path(shutil.copy(store, tmp_path))
    np.testing.assert_allclose(embed(sentences, tmp_path), encode(sentences), atol=1e-5)
    assert copied.read_bytes() == store.read_bytes()
    cat, kitten, tax = embed(["A cat sleeps.", "A kitten naps.", "Taxes rose."], tmp_path)
    assert cat @ kitten > 0.5 > cat @ tax
