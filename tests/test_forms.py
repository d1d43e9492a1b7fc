"""Pictures, categories, schemas and embeddings, as a notebook uses them."""

import base64
import json
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from typing import Literal

import jsonschema
import numpy as np
import pytest
import torch
import transformers
from loopback import Agents, Loopback, Response, Script, completion
from PIL import ExifTags, Image
from pydantic import BaseModel, Field
from test_servers import logged, newer, own_reply, point_at, turn
from tiny_models import GPT2, SMOLLM, tiny

import bsync
from bsync.calls.backends import engine
from bsync.notebook import BsyncError, ask, calls_of, collect, conversations, embed

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
COLOURS = {"red": (255, 0, 0), "green": (0, 128, 0), "blue": (0, 0, 255), "purple": (128, 0, 128)}
WEATHER = ["rain", "light snow", "sun"]
QUESTION = [turn("user", "What will the weather be?")]


class Wind(BaseModel, extra="forbid"):
    force: int = Field(ge=0, le=12)


class Forecast(BaseModel, extra="forbid"):
    sky: Literal["clear", "grey , wet", "雨"]
    wind: Wind
    warnings: list[bool] = Field(min_length=1, max_length=2)


FORECAST = {"sky": "雨", "wind": {"force": 3}, "warnings": [True]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").touch()


def plan_of(model, *chats, **form):
    def once(place):
        reply = yield ask(model, chats[place], **form)
        return {"text": reply.text, "value": reply.value, "valid": reply.valid}

    return {"once": conversations(once, range(len(chats)))}


def rows(model, *chats, calls=100, **form):
    return collect(plan_of(model, *chats, **form), calls)["once"]


def square(colour):
    return Image.new("RGB", (32, 32), colour)


def saved(image, name, **options):
    image.save(name, **options)
    return Path(name)


def as_openais_part(image):
    encoded = base64.b64encode(saved(image, "part.png").read_bytes()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}}


def opened(part):
    return Image.open(BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2])))


def colour_of(image):
    gaps = np.subtract(list(COLOURS.values()), image.convert("RGB").getpixel((0, 0)))
    return list(COLOURS)[np.abs(gaps).sum(1).argmin()]


def retell(messages):
    """The chat in one line, with each picture as its colour."""
    words = []
    for message in messages:
        words.append(f"{message['role']}:")
        if isinstance(message["content"], str):
            words.append(message["content"])
            continue
        for part in message["content"]:
            words.append(part["text"] if "text" in part else f"<{colour_of(opened(part))}>")
    return " ".join(words)


def seeing(request):
    return completion(retell(request.body["messages"]))


def album():
    """Each way to give a picture, between texts and in several turns."""
    red, green = saved(square("red"), "red.jpg"), as_openais_part(square("green"))
    return [
        turn("system", ["Recall", square("blue")]),
        turn("user", ["Is", red, {"type": "text", "text": "like"}, green, red, "?"]),
        turn("assistant", "No."),
        turn("user", square("blue")),
    ]


ALBUM = "system: Recall <blue> user: Is <red> like <green> <red> ? assistant: No. user: <blue>"


# Pictures.


def test_a_server_gets_each_picture_in_its_place_and_the_log_holds_it_once():
    with Loopback(seeing) as server:
        model = point_at(server)
        first = rows(model, album(), album(), album()[:2])
    assert list(first.text) == [ALBUM, ALBUM, ALBUM.partition(" assistant")[0]]
    stored = []
    for call in logged():
        for data in call.get("images", {}).values():
            stored.append(colour_of(Image.open(BytesIO(base64.b64decode(data)))))
    assert sorted(stored) == ["blue", "green", "purple", "red"]  # Purple tested the server.
    assert rows(model, album(), album(), album()[:2], calls=0).equals(first)


def test_a_function_gets_them_as_a_server_does_and_so_does_the_table_of_calls():
    plan = plan_of(retell, album())
    assert list(collect(plan, 1)["once"].text) == [ALBUM]
    assert retell(calls_of(plan).messages[0]) == ALBUM


def test_a_picture_is_known_by_what_it_holds_and_not_by_its_name():
    model = bsync.named(retell, "v1")

    def shown(path, calls):
        return rows(model, [turn("user", path)], calls=calls).text[0]

    assert shown(saved(square("red"), "a.png"), 1) == "user: <red>"
    assert shown(saved(square("red"), "b.png"), 0) == "user: <red>"
    assert shown(saved(square("blue"), "a.png"), 1) == "user: <blue>"


def test_ollamas_own_api_gets_each_picture_in_its_place_and_the_schema():
    with Loopback(Script(own_reply("Purple."), own_reply(json.dumps(FORECAST)))) as server:
        assert rows(newer(server), album(), schema=Forecast).value[0] == FORECAST
    body, told = server.requests[-1].body, []
    for message in body["messages"]:
        images = [Image.open(BytesIO(base64.b64decode(x))) for x in message.get("images", ())]
        told.append((message["role"], list(map(colour_of, images)), message["content"].strip()[:6]))
    assert told == [
        ("system", [], "Recall"),
        ("system", ["blue"], ""),
        ("user", [], "Is"),
        ("user", ["red"], "like"),
        ("user", ["green", "red"], "?"),
        ("assistant", [], "No."),
        ("user", ["blue"], "Answer"),
    ]
    assert body["format"] == Forecast.model_json_schema()


def test_a_server_that_drops_pictures_is_caught_before_any_answer():
    with Loopback(Agents(sees=False)) as server:
        plan = plan_of(point_at(server), album(), [turn("user", ["What?", square("red")])])
        with pytest.raises(BsyncError, match="drop images"):
            collect(plan, 100)
    assert len(server.requests) == len(logged()) == 2
    assert all(call["key"].startswith("check-") for call in logged())


def test_the_checks_of_ollamas_context_do_not_pass_for_a_pictures_tokens():
    def blind(request):
        words = retell(request.body["messages"]).split()
        return completion("Well.", len(words), tokens_out=200 if request.has_image else 2)

    with Loopback(blind) as server, pytest.raises(BsyncError, match="drop images"):
        rows(point_at(server, "ollama"), [turn("user", ["What?", square("red")])])
    assert len(server.requests) == 2


def as_received(picture):
    parts = []
    rows(lambda messages: parts.extend(messages[0]["content"]) or "Seen.", [turn("user", picture)])
    return parts[0]


@pytest.mark.parametrize("as_given", [Path, Image.open])
def test_a_photo_taken_sideways_arrives_upright(as_given):
    stored = Image.new("RGB", (64, 32), "blue")
    stored.paste("red", (0, 16, 64, 32))  # A quarter turn clockwise brings this to the left.
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    seen = opened(as_received(as_given(saved(stored, "photo.jpg", exif=exif))))
    assert (seen.size, colour_of(seen)) == ((32, 64), "red")
    assert ExifTags.Base.Orientation not in seen.getexif()


def test_a_cameras_jpeg_with_a_second_frame_goes_as_a_jpeg():
    frames = {"format": "MPO", "save_all": True, "append_images": [square("blue")]}
    part = as_received(saved(square("red"), "photo.jpg", **frames))
    assert part["image_url"]["url"].startswith("data:image/jpeg;")


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (Path("absent.png"), "no picture 'absent.png'"),
        (Path("study.toml"), "not a readable PNG"),
        (Path("half.png"), "not a readable PNG"),
        ({"type": "image_url", "image_url": {"url": "http://127.0.0.1/a.png"}}, "Download it"),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,é"}}, "A data URL"),
        (Image.new("I;16", (4, 4), 30000), "more than 8 bits"),
        (Image.new("RGB", (0, 0)), "no pixels"),
        (np.zeros((4, 4, 3), np.uint8), "PIL image"),
    ],
)
def test_what_is_no_picture_is_refused_before_any_call(picture, message):
    whole = saved(Image.effect_noise((64, 64), 50), "half.png").read_bytes()
    Path("half.png").write_bytes(whole[: len(whole) // 2])
    with Loopback(seeing) as server, pytest.raises(BsyncError, match=message):
        rows(point_at(server), QUESTION, [turn("user", ["What?", picture])])
    assert not server.requests


def test_a_local_model_reads_several_pictures_as_transformers_does():
    words = "Which colour is the second picture?\nA. Red\nB. Blue"
    red, blue = square("red"), square("blue")

    def compare(pair):
        first, second = [(red, blue), (blue, red)][pair]
        chat = [turn("user", ["Here is", first]), turn("assistant", "I see.")]
        chat.append(turn("user", ["And", second, words]))
        reply = yield ask(f"local:{SMOLVLM}", chat, options=["Red", "Blue"])
        return reply.probabilities

    chances = collect({0: conversations(compare, [0, 1])}, 2)[0]
    assert abs(chances.A[0] - chances.A[1]) > 0.01

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLVLM)
    picture = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    text = (
        f"<|im_start|>User: Here is{picture}<end_of_utterance>\n"
        "Assistant: I see.<end_of_utterance>\n"
        f"User: And{picture}{words}<end_of_utterance>\nAssistant: Answer:"
    )
    pixels = torch.tensor([[COLOURS["red"], COLOURS["blue"]]]) / 127.5 - 1
    with torch.inference_mode():
        logits = (
            engine.load(SMOLVLM)
            .checkpoint.model(
                torch.tensor([tokenizer.encode(text, add_special_tokens=False)]),
                pixel_values=pixels[..., None, None].repeat(1, 1, 1, 512, 512),
            )
            .logits[0, -1]
        )
    expected = logits[tokenizer.encode(" A B", add_special_tokens=False)].softmax(0)
    assert [chances.A[0], chances.B[0]] == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_local_model_names_a_colour_in_each_form_and_sees_what_is_transparent_as_white():
    model, asked = f"local:{SMOLVLM}", "What colour is this picture?"
    red = [turn("user", [square("red"), asked])]
    clear = [turn("user", [Image.new("RGBA", (32, 32), (0, 0, 0, 0)), asked])]
    told = rows(model, red, clear, temperature=0, max_tokens=20).text
    assert "red" in told[0].lower() and "white" in told[1].lower()
    schema = {"enum": ["red", "blue"]}
    assert rows(model, red, schema=schema, temperature=0).value[0] == "red"
    assert sum(rows(model, red, categories=["red", "blue"]).value[0]) == pytest.approx(1)


# Categories.


def test_categories_give_a_servers_vector_in_their_order():
    reply = completion('Sure! {"sun": 0.7, "rain": 0.2, "light snow": 0.1}')
    with Loopback(Script(reply)) as server:
        model = point_at(server, table='json_mode = "json_schema"')
        assert rows(model, QUESTION, categories=WEATHER).value[0] == pytest.approx((0.2, 0.1, 0.7))
    (request,) = server.requests
    assert request.prompt.startswith("What will the weather be?\n\n")
    assert request.prompt.endswith('"rain", "light snow", "sun".')
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == WEATHER


@pytest.mark.parametrize("shape", [dict, lambda pairs: np.array([value for _, value in pairs])])
def test_a_function_is_given_the_categories(shape):
    def forecaster(messages, categories):
        return shape(zip(categories, [0.5, 0.25, 0.25], strict=True))

    assert rows(forecaster, QUESTION, categories=WEATHER).value[0] == (0.5, 0.25, 0.25)


def test_a_local_models_numbers_are_scaled_to_a_vector():
    ((_, text, value, _),) = rows(f"local:{SMOLLM}", QUESTION, categories=WEATHER).to_numpy()
    written = json.loads(text)
    assert list(written) == WEATHER
    assert value == pytest.approx(np.divide(list(written.values()), sum(written.values())))


# Schemas.


@pytest.mark.parametrize("schema", [Forecast, Forecast.model_json_schema()])
def test_a_server_is_sent_the_schema_and_asked_again_until_its_reply_fits(schema):
    misfit, fenced = FORECAST | {"wind": {"force": 13}}, f"```json\n{json.dumps(FORECAST)}\n```"
    replies = map(completion, ("It will rain.", json.dumps(misfit), fenced))
    with Loopback(Script(*replies)) as server:
        plan = plan_of(point_at(server), QUESTION, schema=schema)
        assert collect(plan, 3)["once"].value[0] == FORECAST
    assert collect(plan)["once"].value[0] == FORECAST
    first, second, _ = calls_of(plan).reason
    assert "not JSON" in first and "13 is greater" in second
    sent = server.requests[0]
    assert sent.body["response_format"]["json_schema"]["schema"] == Forecast.model_json_schema()
    assert json.dumps(Forecast.model_json_schema(), ensure_ascii=False) in sent.prompt


def test_read_turns_the_json_into_the_pydantic_object():
    form = {"schema": Forecast, "read": Forecast.model_validate_json}
    assert rows(lambda _: FORECAST, QUESTION, **form).value[0] == Forecast(**FORECAST)


def test_a_provider_that_takes_no_schema_is_asked_for_an_object(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-0123456789")
    with Loopback(Script(completion(json.dumps(FORECAST)))) as server:
        assert rows(point_at(server, "deepseek"), QUESTION, schema=Forecast).value[0] == FORECAST
    assert server.requests[0].body["response_format"] == {"type": "json_object"}


def test_a_server_that_refuses_the_schema_costs_one_call_and_the_remedy_helps():
    def picky(request):
        if request.body["response_format"]["type"] == "json_schema":
            return Response(400, {"error": {"message": "json_schema is not supported."}})
        return completion(json.dumps(FORECAST))

    with Loopback(picky) as server:
        with pytest.raises(BsyncError, match='json_mode.*"json_object"') as caught:
            rows(point_at(server), QUESTION, QUESTION, schema=Forecast)
        assert len(server.requests) == 1 and '"off"' not in str(caught.value)
        model = point_at(server, table='json_mode = "json_object"')
        assert rows(model, QUESTION, schema=Forecast).value[0] == FORECAST


@pytest.mark.parametrize("answer", [FORECAST, Forecast(**FORECAST), json.dumps(FORECAST)])
def test_a_function_is_given_the_schema(answer):
    def forecaster(messages, schema):
        assert schema == Forecast.model_json_schema()
        return answer

    assert rows(forecaster, QUESTION, schema=Forecast).value[0] == FORECAST


@pytest.mark.parametrize("words", [SMOLLM, GPT2])
@pytest.mark.parametrize(("architecture", "is_tuned"), [("granite", True), ("gemma2", False)])
def test_random_weights_are_held_to_a_schema_on_either_path(architecture, is_tuned, words):
    folder = tiny(architecture, words=words)
    values = rows(f"local:{folder}", *[QUESTION] * 12, schema=Forecast, temperature=3).value
    for value in values:
        Forecast.model_validate(value, strict=True)
    assert len(logged()) == 12 and len(set(map(str, values))) > 1
    assert bool(engine.loaded[folder].tree.computed) == is_tuned


def test_both_paths_draw_the_same_json(monkeypatch):
    model = f"local:{tiny('llama')}"
    in_the_tree = rows(model, *[QUESTION] * 4, schema=Forecast)
    next(Path("data/runs").glob("*.jsonl")).unlink()
    monkeypatch.setattr(engine.load(tiny("llama")).tree, "reach", 0)
    assert rows(model, *[QUESTION] * 4, schema=Forecast).equals(in_the_tree)


def test_a_real_model_fills_a_schema_with_what_it_knows():
    city = {"type": "string", "maxLength": 12}
    schema = {"type": "object", "properties": {"capital": city}, "required": ["capital"]}
    chat = [turn("user", "What is the capital of France?")]
    value = rows(f"local:{SMOLLM}", chat, schema=schema, temperature=0, max_tokens=60).value[0]
    jsonschema.validate(value, schema)
    assert value["capital"] == "Paris"


def test_json_that_the_cap_cuts_off_has_no_value():
    schema = {"type": "integer", "minimum": 1, "multipleOf": 10**6}
    plan = plan_of(f"local:{tiny('llama')}", QUESTION, schema=schema, max_tokens=2)
    assert collect(plan, 1)["once"].value[0] is None
    assert list(calls_of(plan).status) == ["truncated"]


PICTURED = [turn("user", ["What?", square("red")])]
UNIQUE = {"type": "array", "uniqueItems": True}


@pytest.mark.parametrize(
    ("model", "chat", "form", "message"),
    [
        (f"local:{SMOLLM}", PICTURED, {}, "cannot see"),
        ("simulated:", PICTURED, {}, "cannot see"),
        ("compatible:m", PICTURED, {}, "cannot see"),
        ("simulated:", QUESTION, {"schema": Forecast}, "cannot follow a schema"),
        (f"local:{SMOLLM}", QUESTION, {"schema": UNIQUE}, "cannot be held.*uniqueItems"),
        ("compatible:m", QUESTION, {"schema": {"type": "text"}}, "not a JSON Schema"),
        ("compatible:m", QUESTION, {"schema": {"items": {"$ref": "#/$defs/a"}}}, "which it lacks"),
        ("compatible:m", QUESTION, {"schema": {"$ref": "other.json"}}, "which it lacks"),
        ("compatible:m", QUESTION, {"schema": {"sky": "string"}}, "no keyword"),
    ],
)
def test_what_a_model_cannot_do_is_refused_before_any_call(model, chat, form, message):
    with Loopback(seeing) as server:
        served = point_at(server, table="vision = false")
        plan = {"fine": plan_of(served, QUESTION)["once"]} | plan_of(model, chat, **form)
        with pytest.raises(BsyncError, match=message):
            collect(plan, 100)
    assert not server.requests and not logged()


# Embeddings.


def by_transformers(*pieces):
    """One vector for these lists of tokens, each read alone and with no padding."""
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    with torch.inference_mode():
        states = [model(torch.tensor([[101, *ids, 102]])).last_hidden_state[0] for ids in pieces]
    mean = torch.cat(states).mean(0).numpy()
    return mean / np.linalg.norm(mean)


def test_embeddings_agree_with_transformers_and_read_a_long_text_to_its_end():
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    short, long = "A cat sleeps.", "The cat sleeps on the mat. " * 40 + "Taxes rose again. " * 20
    ids = tokenizer.encode(long, add_special_tokens=False)
    texts = [short, *(f"Number {n}." for n in range(40)), long, short, "a [SEP] b", "a [ sep ] b"]
    first, *_, whole, again, special, spaced = embed(texts)
    assert 254 < len(ids) < 2 * 254 and len(logged()) == len(texts) - 1
    expected = by_transformers(tokenizer.encode(short, add_special_tokens=False))
    np.testing.assert_allclose([first, again], [expected, expected], atol=1e-5)
    np.testing.assert_allclose(whole, by_transformers(ids[:254], ids[254:]), atol=1e-5)
    np.testing.assert_allclose(special, spaced, atol=1e-5)


WITHOUT_TORCH = """
import sys
import scipy.stats  # It would take the None below for torch.
sys.modules.update(torch=None, transformers=None, llguidance=None)
from bsync.notebook import ask, collect, conversations, embed

def once(_):
    chat = [{"role": "user", "content": "What will the weather be?"}]
    return {"value": (yield ask(sys.argv[1], chat, schema={"enum": ["wet", "dry"]})).value}

print(collect({0: conversations(once, [0])})[0].value[0], embed(["雨 falls."]).tolist())
embed(["Something new."])
"""


def test_embeddings_and_a_local_models_json_rebuild_without_torch():
    model = f"local:{tiny('llama')}"
    value = rows(model, QUESTION, schema={"enum": ["wet", "dry"]}).value[0]
    vectors = embed(["Another text.", "雨 falls."])
    command = [sys.executable, "-c", WITHOUT_TORCH, model]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == f"{value} {vectors[1:].tolist()}\n", done.stderr
    assert "BsyncError: Embedding text needs" in done.stderr


@pytest.mark.parametrize("texts", ["One text.", ["Fine.", None], ["Fine.", " "]])
def test_what_is_no_list_of_texts_is_not_embedded(texts):
    with pytest.raises(BsyncError, match="list of texts|Text 1"):
        embed(texts)
    assert embed([]).shape == (0, 384) and not logged()
