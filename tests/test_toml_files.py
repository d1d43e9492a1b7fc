"""Task files and study.toml: read as people save them, with each mistake named by its key."""

import unicodedata

import pytest
from PIL import Image

from bsync import BsyncError
from bsync.experiment.settings import Study
from bsync.reading.taskfiles import load_task
from bsync.reading.tomlfiles import read_toml

TASK = """\
instruction = "Judge the café's menu."
categories = ["good", "bad"]

[[personas]]
name = "critic"
prompt = "You review restaurants."
temperature = 0.7

[[personas]]
name = "guest"
prompt = "You are hungry."

[[stimuli]]
name = "lunch"
text = "Soup of the day."
"""

STUDY = """\
# Café study
notebooks = ["01_main_text"]

[parameters]
n_reps = 10

[models."openai:My-Model"]
base_url = "http://localhost:8000/v1"
price_in = 2.5
"""


def upper_case_keys(text):
    lines = (line.partition(" = ") for line in text.splitlines())
    return "\n".join(key.upper().replace("_", "-") + a + b if a else key for key, a, b in lines)


FORMS = {
    "clean": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "accents stored apart": lambda text: unicodedata.normalize("NFD", text).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "code fence": lambda text: f"```toml\n{text}```\n".encode(),
    "padding": lambda text: text.replace('= "', '= "  ').replace("\n", "  \n\n  ").encode(),
    "upper-case keys": lambda text: upper_case_keys(text).encode(),
    "quoted numbers": lambda text: text.replace("0.7", '"0.7"').replace("2.5", '"2.5"').encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_task_as_people_save_it(tmp_path, form):
    (tmp_path / "menu.toml").write_bytes(FORMS[form](TASK))
    task = load_task(tmp_path / "menu.toml")
    assert task.name == "menu"
    assert task.content() == {
        "instruction": "Judge the café's menu.",
        "categories": ["good", "bad"],
        "personas": [["critic", "You review restaurants.", 0.7], ["guest", "You are hungry.", 1]],
        "stimuli": [["lunch", "Soup of the day.", None]],
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_study_as_people_save_it(tmp_path, form):
    (tmp_path / "study.toml").write_bytes(FORMS[form](STUDY))
    study = read_toml(Study, tmp_path / "study.toml")
    assert (study.notebooks, study.parameters) == (["01_main_text"], {"n_reps": 10})
    assert study.settings_for("OpenAI:My-Model").model_dump(exclude_defaults=True) == {
        "base_url": "http://localhost:8000/v1",
        "price_in": 2.5,
    }


def test_an_image_is_found_beside_its_task_by_a_windows_path(tmp_path):
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (4, 4)).save(tmp_path / "pictures/soup.png")
    (tmp_path / "menu.toml").write_text(TASK + r"image = 'pictures\soup.png'", encoding="utf-8")
    picture = load_task(tmp_path / "menu.toml").stimuli[0].picture
    assert picture.data == (tmp_path / "pictures/soup.png").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("instruction", "instructions", "unknown key 'instructions'. Did you mean 'instruction'"),
        ('prompt = "You are hungry."', "", r"personas\[2\].prompt: Field required"),
        ("0.7", "7", r"personas\[1\].temperature: .* less than or equal to 2"),
        ("0.7", "true", "'temperature' must be a number"),
        ("0.7", "0,7", "line 7.*'temperature'. Write decimals with a point"),
        ('"guest"', "“guest”", "line 10.*'name'. Use straight quotes"),
        ('"guest"', "guest", "'name'. Put text in quotes"),
        ('"guest"', '"critic"', "personas: the name 'critic' is given twice"),
        ('"bad"', '"Good"', "categories: 'good' is given twice"),
        ('"bad"', '"round"', "categories: 'round' is a column"),
        (', "bad"', "", "categories: .*at least 2"),
        ('text = "Soup of the day."', "", r"stimuli\[1\]: give 'text', 'image' or both"),
        ('text = "Soup of the day."', 'image = "a.png"', r"stimuli\[1\].image: 'a.png' is not"),
    ],
)
def test_mistakes_in_a_task(tmp_path, old, new, cause):
    (tmp_path / "menu.toml").write_text(TASK.replace(old, new), encoding="utf-8")
    with pytest.raises(BsyncError, match=f"menu.toml.*{cause}"):
        load_task(tmp_path / "menu.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[parameters]", "[parameter]", "unknown key 'parameter'. Did you mean 'parameters'"),
        ("n_reps = 10", "n_reps = 10\nN-Reps = 5", "parameters: the key 'n_reps' is given twice"),
        ("price_in", "price", "openai:My-Model: unknown key 'price'"),
        ("2.5", "-1", "openai:My-Model.price_in: .*greater than or equal to 0"),
        ("price_in = 2.5", "vision = False", "'vision'. Write true and false in lower case"),
        ("price_in = 2.5", "extra = {seed = 1}", "extra: 'seed' cannot be set"),
        ("openai:", "", "models: 'My-Model' is no model name"),
        ('["01_main_text"]', '"01_main_text"', "notebooks: .*list"),
    ],
)
def test_mistakes_in_a_study(tmp_path, old, new, cause):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new), encoding="utf-8")
    with pytest.raises(BsyncError, match=f"study.toml.*{cause}"):
        read_toml(Study, tmp_path / "study.toml")


def test_a_fence_keeps_line_numbers_and_a_faulty_value_is_not_repeated(tmp_path):
    (tmp_path / "study.toml").write_text("```toml\napi_key = hunter2\n```")
    with pytest.raises(BsyncError, match="line 2.*'api_key'") as caught:
        read_toml(Study, tmp_path / "study.toml")
    assert "hunter2" not in str(caught.value)


def test_white_space_in_an_extra_field_is_sent_as_typed(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY + r'extra = { stop = ["\n", " END"] }', "utf-8")
    settings = read_toml(Study, tmp_path / "study.toml").settings_for("openai:My-Model")
    assert settings.request.extra == {"stop": ["\n", " END"]}
