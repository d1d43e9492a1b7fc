"""An edited parameter reaches the paper or stops the build, and every way to run agrees."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from loopback import Loopback, completion
from nbformat.v4 import new_code_cell
from studies import bsync, list_notebooks, published, run, snapshot

from bsync import BsyncError
from bsync.study import notebooks
from bsync.study.overrides import overrides_of
from bsync.study.parameters import checked, declared, rewritten
from bsync.study.root import find_file


def tagged(source, tag):
    return new_code_cell(source, metadata={"tags": [tag]})


def save(study, name, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(cells), metadata=notebooks.METADATA)
    nbformat.write(notebook, study / f"notebooks/{name}.ipynb")


def add_notebook(study, name, *cells, parameters="agents = 3  # in a group"):
    """It publishes the square of `agents`, under its own name."""
    opening = f"from bsync.notebook import *\npublish = start({name!r}, globals())"
    result = new_code_cell(f"publish({name!r}, agents**2)")
    save(study, name, tagged(parameters, "parameters"), new_code_cell(opening), *cells, result)


def edit(study, name, old, new):
    path = study / f"notebooks/{name}.ipynb"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def set_in_study(study, lines):
    path = study / "study.toml"
    path.write_text(f"{path.read_text().partition('[parameters]')[0]}\n[parameters]\n{lines}\n")


def shown(path):
    """A notebook's first cell, and the result that it displays."""
    cells = nbformat.read(path, 4).cells
    assert not any(notebooks.has_tag(cell, "injected-parameters") for cell in cells)
    return cells[0].source, [
        output["data"]["text/plain"].split()[2] for output in cells[-1].outputs
    ]


def notices(output):
    """What a build wrote to standard error, which follows its standard output.

    A count of replies that finds none unusable is left out.
    """
    lines = output.partition("Built paper/paper.pdf.\n")[2].splitlines()
    return [line for line in lines if not line.startswith("Conversations: 0 of")]


def in_paper(study, name):
    return published(study, name)[name]["text"]


@pytest.fixture
def tiny(tmp_path):
    bsync("new", "tiny", "--blank", cwd=tmp_path)
    study = tmp_path / "tiny"
    (study / "notebooks/01_talk.ipynb").unlink()
    (study / "paper/main.typ").write_text("A paper.")
    add_notebook(study, "one")
    list_notebooks(study, "one")
    return study


def test_a_flag_lasts_one_build_and_no_notebook_shows_results_of_another_value(tiny):
    original, as_run = tiny / "notebooks/one.ipynb", tiny / "paper/notebooks/one.ipynb"
    bsync("build", cwd=tiny)
    bsync("build", "-p", "agents", 5, cwd=tiny)
    assert in_paper(tiny, "one") == "25"
    assert shown(original) == ("agents = 3  # in a group", ["9"])
    assert shown(as_run) == ("agents = 5  # in a group", ["25"])
    bsync("build", cwd=tiny)
    assert in_paper(tiny, "one") == "9"
    assert not as_run.exists()


def test_an_edit_of_study_toml_is_written_into_the_notebook_but_undoes_no_edit_there(tiny):
    set_in_study(tiny, "agents = 3\nmax_new_calls = 0")
    bsync("build", cwd=tiny)
    set_in_study(tiny, "agents = 4")
    assert "notebooks/one.ipynb now has agents = 4" in bsync("build", cwd=tiny)
    assert in_paper(tiny, "one") == "16"
    assert shown(tiny / "notebooks/one.ipynb") == ("agents = 4  # in a group", ["16"])

    edit(tiny, "one", "agents = 4", "agents = 6")
    before = snapshot(tiny)
    for flags in ([], ["--dry-run"], ["-p", "agents", 7]):
        output = bsync("build", *flags, cwd=tiny, ok=False)
        assert "agents is 6 in notebooks/one.ipynb, and 4 under [parameters] in study" in output
    assert snapshot(tiny) == before
    set_in_study(tiny, "")
    bsync("build", cwd=tiny)
    assert in_paper(tiny, "one") == "36"


def test_with_no_record_of_which_was_edited_the_user_chooses(tiny):
    set_in_study(tiny, "agents = 4")
    assert "--prefer-study" in bsync("build", cwd=tiny, ok=False)
    bsync("build", "--prefer-study", cwd=tiny)
    assert shown(tiny / "notebooks/one.ipynb") == ("agents = 4  # in a group", ["16"])


@pytest.mark.parametrize(("flags", "outputs"), [([], ["9"]), (["-p", "agents", 5], [])])
def test_an_injected_cell_goes_with_its_results(tiny, flags, outputs):
    path = tiny / "notebooks/one.ipynb"
    run("papermill", path, path, "-p", "agents", 8, cwd=tiny)
    assert "injected, with agents = 8" in bsync("build", *flags, cwd=tiny)
    assert shown(path) == ("agents = 3  # in a group", outputs)


def test_building_one_notebook_does_not_pass_over_an_edit_of_another(tiny):
    add_notebook(tiny, "two")
    list_notebooks(tiny, "one", "two")
    bsync("build", cwd=tiny)
    edit(tiny, "two", "agents = 3", "agents = 4")
    output = bsync("build", "one", cwd=tiny, ok=False)
    assert "agents is 4 in notebooks/two.ipynb, and was 3" in output
    assert "bsync build one two" in output
    bsync("build", "two", cwd=tiny)
    assert (in_paper(tiny, "one"), in_paper(tiny, "two")) == ("9", "16")


def test_a_notebooks_own_allowance_pays_for_its_calls_and_for_no_others(tiny):
    def asking(name, allowance):
        plan = f"""def talk(item):
    yield ask("compatible:m", [{{"role": "user", "content": f"{name} {{item}}"}}])
    return []
plan = {{0: conversations(talk, range(3))}}"""
        cell = f"agents = 3\nmax_new_calls = {allowance}"
        add_notebook(tiny, name, tagged(plan, "plan"), parameters=cell)

    asking("one", 50)
    asking("two", 0)
    with Loopback(lambda request: completion(f"Reply {request.seed}.")) as server:
        table = f"[models.'compatible:m']\nbase_url = '{server.url}'"
        set_in_study(tiny, f"max_new_calls = 0\n{table}")
        output = bsync("build", cwd=tiny, ok=False)
        assert "max_new_calls is 50 in notebooks/one.ipynb, and 0 under [parameters]" in output
        set_in_study(tiny, table)
        assert "3 calls are missing" in bsync("build", "--max-calls", 0, cwd=tiny, ok=False)
        assert not server.requests
        assert "3 calls are missing" in bsync("build", "one", "two", cwd=tiny, ok=False)
        assert len(server.requests) == 3
        bsync("build", cwd=tiny)


def test_planning_reads_cells_as_a_kernel_does(tiny):
    (tiny / "helper.py").write_text("ITEMS = 4")
    plan = """def talk(item):
    yield ask("openai:m", [{"role": "user", "content": str(item)}])
    return []
plan = {0: conversations(talk, range(ITEMS * int(said[0]) + timed))}"""
    cells = [
        new_code_cell(
            "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot()\nplt.show()"
        ),
        new_code_cell("display('a table')\nsaid = !echo 2\n!echo noise\nfrom helper import ITEMS"),
        new_code_cell("%%time\ntimed = (7\n% 4)"),
        new_code_cell("%%writefile note.txt\nThis is no Python."),
        new_code_cell("import asyncio\nawait asyncio.sleep(0)"),
        tagged("raise KeyError", "skip-execution"),
        tagged(plan, "plan"),
    ]
    add_notebook(tiny, "one", *cells, parameters="%precision 3\nagents = 3")
    output = bsync("build", "--dry-run", "-p", "agents", 4, cwd=tiny)
    assert output.split()[:4] == ["one", "11", "new", "calls,"]
    assert "noise" not in output and "a table" not in output and "Warning" not in output


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (tagged("1 / 0", "plan"), "starts `1 / 0` raised ZeroDivisionError"),
        (tagged("plans = {}", "plan"), "does not set the variable `plan`"),
        (tagged("%no_such_magic", "plan"), "no_such_magic"),
        (new_code_cell("import os\nos.kill(os.getpid(), 9)"), "In one, the kernel died"),
    ],
)
def test_a_cell_that_fails_or_kills_its_kernel_is_told_plainly(tiny, cell, words):
    add_notebook(tiny, "one", cell)
    before = snapshot(tiny)
    assert words in bsync("build", cwd=tiny, ok=False)
    assert snapshot(tiny) == before


def test_a_broken_parameters_cell_is_named(tiny):
    add_notebook(tiny, "one", parameters="agents = 3\nseed = (")
    output = bsync("build", cwd=tiny, ok=False)
    assert "notebooks/one.ipynb: Line 2 of the parameters cell" in output


def test_papermill_from_another_studys_folder_reads_the_notebooks_own(tiny, tmp_path):
    reading = "print(find_root().name, open('mark.txt').read(), open(file).read())"
    add_notebook(tiny, "one", new_code_cell(reading), parameters="agents = 3\nfile = ''")
    other = shutil.copytree(tiny, tmp_path / "other")
    (tiny / "mark.txt").write_text("ours")
    (other / "mark.txt").write_text("theirs")
    command = [sys.executable, "-m", "papermill", "../tiny/notebooks/one.ipynb", "out.ipynb"]
    unforked = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([*command, "-p", "file", "mark.txt"], cwd=other, env=unforked, check=True)
    cells = nbformat.read(other / "out.ipynb", 4).cells
    assert cells[-2].outputs[0].text == "tiny ours theirs\n"


@pytest.mark.parametrize("folder", [".", "notebooks"])
def test_a_relative_path_names_one_file_in_jupyterlab_and_in_a_build(tmp_path, monkeypatch, folder):
    (tmp_path / "notebooks").mkdir()
    for name in ("study.toml", "top.csv", "both.csv", "notebooks/beside.csv", "notebooks/both.csv"):
        (tmp_path / name).write_text(name)
    monkeypatch.chdir(tmp_path / folder)
    assert find_file(Path("top.csv")).read_text() == "top.csv"
    assert find_file(Path("beside.csv")).read_text() == "notebooks/beside.csv"
    assert find_file(tmp_path / "both.csv").read_text() == "both.csv"
    with pytest.raises(BsyncError, match="could be .*both.csv or .*notebooks.both.csv"):
        find_file(Path("both.csv"))


def test_only_the_values_in_a_cell_are_rewritten():
    cell = 'é = "ü"; seed: int = 0  # 0 = first\nmodels = [\n    "a",\n]  # all\nagents = 5\n'
    hostile = '"\nimport os  # \\'
    new = rewritten(cell, {"seed": 12, "models": [hostile]})
    assert (
        new == f'é = "ü"; seed: int = 12  # 0 = first\nmodels = [{hostile!r}]  # all\nagents = 5\n'
    )
    assert declared(new) == {"é": "ü", "seed": 12, "models": [hostile], "agents": 5}
    with pytest.raises(BsyncError, match="seed cannot be nan"):
        rewritten(cell, {"seed": float("nan")})


@pytest.mark.parametrize("text", ["5", "0.5", "True", "word"])
def test_a_parameter_with_no_default_is_read_as_papermill_reads_it(tmp_path, text):
    (tmp_path / "notebooks").mkdir()
    save(tmp_path, "one", tagged("mine = None", "parameters"))
    flags = ["--prepare-only", "-p", "mine", text]
    run("papermill", "notebooks/one.ipynb", "out.ipynb", *flags, cwd=tmp_path)
    theirs = json.loads((tmp_path / "out.ipynb").read_bytes())["metadata"]["papermill"]
    assert repr(overrides_of({"mine": None}, {}, {"mine": text}).once) == repr(theirs["parameters"])


def test_lists_of_models_optional_models_and_counts_are_typed():
    given = {"gate_models": "simulated:self=0,peer=0,openai:x", "noise_model": "none"}
    assert checked(**given, n_probe_reps="4") == {
        "gate_models": ["simulated:self=0,peer=0", "openai:x"],
        "noise_model": None,
        "n_probe_reps": 4,
    }
    with pytest.raises(BsyncError, match="n_variation_reps cannot be 0"):
        checked(n_variation_reps=0)
    with pytest.raises(BsyncError, match="allow_unusable cannot be 5"):
        checked(allow_unusable=5)
