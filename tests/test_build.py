"""`bsync build` and papermill with other parameters, and when things go wrong."""

import json
import re
import shutil

import nbformat
import pytest
from loopback import Agents, Loopback, completion
from studies import bsync, list_notebooks, published, run, snapshot, text_of_paper, verdicts

from bsync import BsyncError
from bsync.notebook import collect, experiment, start


def papermill(study, *parameters, ok=True):
    flags = [word for name, value in parameters for word in ("-p", name, value)]
    notebook, out = "notebooks/01_main_text.ipynb", study.parent / "out.ipynb"
    return run("papermill", notebook, out, *flags, cwd=study, ok=ok)


def add_cell(study, notebook, source):
    path = study / "notebooks" / f"{notebook}.ipynb"
    content = nbformat.read(path, 4)
    content.cells.append(nbformat.v4.new_code_cell(source))
    nbformat.write(content, path)


def test_papermill_with_fewer_repetitions_changes_no_file(study):
    before = snapshot(study)
    papermill(study, ("n_reps", 10), ("weight", "3,2"))
    assert "(N=10)" in (study.parent / "out.ipynb").read_text()
    assert snapshot(study) == before


def test_papermill_says_how_many_calls_another_repetition_takes(study):
    output = papermill(study, ("n_reps", 31), ok=False)
    # Five agents have ten rounds alone and six in each of three arms. Three more never talk.
    assert f"{5 * (10 + 3 * 6) + 3 * 10} calls are missing" in output
    assert "The first 30 are recorded, so n_reps = 30 needs no calls" in output
    assert "set max_new_calls = 170 in the parameters cell" in output
    assert "-p max_new_calls 170" in output


def test_a_name_misspelt_in_a_notebook_gets_a_suggestion(study, monkeypatch, capsys):
    monkeypatch.chdir(study)
    with pytest.raises(BsyncError, match="Did you mean 'n_reps'"):
        start("01_main_text", {"In": ["seed = 0\nagents = 5\nn_rep = 10"]})
    start("01_main_text", {"In": ["seed = 0\nagents = 5\nagnets = 3\nmine = 1"]})
    assert capsys.readouterr().err.strip().endswith("'agnets'. Did you mean 'agents'?")
    design = experiment("local:HuggingFaceTB/SmolVLM-256M-Instuct", "stereotypes")
    with pytest.raises(
        BsyncError, match="Did you mean 'local:HuggingFaceTB/SmolVLM-256M-Instruct'"
    ):
        collect({"mine": design.run(["self"], 1)})


def test_papermill_rejects_a_misspelt_parameter(study):
    assert "Did you mean 'n_reps'?" in papermill(study, ("n_rep", 10), ok=False)


def test_papermill_on_simulated_agents_says_so_on_top(study):
    before = snapshot(study)
    papermill(study, ("model", "simulated:self=0.3,peer=0.2"), ("n_reps", 6))
    cells = nbformat.read(study.parent / "out.ipynb", 4).cells
    outputs = [o["data"] for cell in cells for o in cell.get("outputs", ()) if "data" in o]
    texts = [data["text/plain"] for data in outputs if "text/html" in data]
    assert len(texts) > 15
    assert "The data here are simulations (self=0.3,peer=0.2), and numbers published" in texts[0]
    assert not any("recorded" in text for text in texts)
    assert snapshot(study) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-p n_rep 10", "Did you mean 'n_reps'?"),
        ("-p n_reps ten", "n_reps cannot be 'ten'"),
        ("-p n_reps 2.5", "n_reps cannot be"),
        ("-p divergence kl", "'jsd' or 'tvd'"),
        ("-p open_text maybe", "open_text cannot be"),
        ("-p group_sizes 1,3", "group_sizes cannot be"),
        ("-p weight 1.5", "weight cannot be"),
        ("-p model gpt-4o", "Write KIND:NAME"),
        ("01_main_text -p open_text false", "no parameter 'open_text'"),
        ("01_main_txet", "Did you mean '01_main_text'?"),
    ],
)
def test_a_bad_parameter_is_rejected_before_anything_runs(study, arguments, words):
    path = study / "notebooks" / "01_main_text.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("open('ran', 'w')"))
    nbformat.write(notebook, path)
    assert words in bsync("build", *arguments.split(), cwd=study, ok=False)
    assert not (study / "ran").exists()


def test_without_logs_it_counts_the_missing_calls_and_stops(study):
    shutil.rmtree(study / "data" / "runs")
    before = snapshot(study)
    # 30 groups of five in four arms and of three in one; 10 with keys, no weights or others.
    assert 30 * (5 * 28 + 3 * 10) + 10 * (5 * 18 + 5 * 6 + 5 * 6) == 6600
    assert "6,600 calls are missing" in bsync("build", "01_main_text", cwd=study, ok=False)
    counted = bsync("build", "01_main_text", "02_image", "--dry-run", cwd=study)
    assert re.search(r"01_main_text +6,600 new calls", counted)
    assert snapshot(study) == before


@pytest.mark.parametrize("broken", ["notebook", "paper"])
def test_a_failed_build_leaves_the_last_good_one(study, broken):
    if broken == "notebook":
        add_cell(study, "06_degroot", "1 / 0")
    else:
        (study / "paper" / "style.typ").write_text("#no-such-function()")
    before = snapshot(study)
    output = bsync("build", "06_degroot", "-p", "n_simulations", 50, cwd=study, ok=False)
    assert ("ZeroDivisionError" if broken == "notebook" else "no-such-function") in output
    assert snapshot(study) == before


def test_the_notebooks_on_questions_build_from_a_few_letters(study):
    """A served model gives no probabilities, and two questions hold no whole pair."""
    list_notebooks(study, *sorted(path.stem for path in study.glob("notebooks/1[!3]*.ipynb")))
    with Loopback(lambda request: completion("AB"[request.seed % 2])) as server:
        with (study / "study.toml").open("a") as file:
            print(f"[models.'compatible:v']\nbase_url = '{server.url}'", file=file)
        given = {"model": "compatible:v", "job_pairs": True, "n_questions": 2}
        flags = (part for item in given.items() for part in ("-p", *item))
        bsync("build", *flags, "--max-calls", 1000, cwd=study)
    quiz = published(study, "11_right_answers")
    assert "quiz_worth" not in quiz
    assert "Whether talk changes that gap cannot be judged" in quiz["quiz_stereotype"]["text"]
    assert (
        "3 of the 3 could not be judged" in published(study, "12_remedies")["remedy_advice"]["text"]
    )


def test_fewer_notebooks_give_a_plain_report_with_no_text_of_the_others(study):
    list_notebooks(study, "03_group_size")
    assert "The PDF is a plain report" in bsync("build", cwd=study)
    report = text_of_paper(study)
    assert "Does the size of the group turn the effect around?" in report
    assert "is not GPT-4o" in report and "mixes" not in report
    assert not re.search("picture|dice|hidden|Smol|DeGroot|gate|Abstract", report)
    assert verdicts(study) == ["does not replicate"]
    bsync("build", "-p", "n_reps", 3, cwd=study)
    assert verdicts(study) == ["untested"]


def test_a_capped_parameter_says_so(study):
    papermill(study, ("n_reps", 3))
    said = "n_variation_reps is at most n_reps: 3 in place of 10."
    assert said in (study.parent / "out.ipynb").read_text()


def test_one_allowance_caps_a_served_build_and_names_stay_text(study):
    model = r"compatible:#panic()_\input{x}$<b>"
    list_notebooks(study, "01_main_text", "04_perturbation")
    with Loopback(Agents(own=0.3, peer=0.2)) as server:
        with (study / "study.toml").open("a") as file:
            print(f"[models.'{model}']\nbase_url = '{server.url}'\nmax_tokens = 99", file=file)
        flags = ["build", "-p", "model", model, "-p", "n_reps", 2, "-p", "max_new_calls"]
        assert "max_new_calls 500" in bsync(*flags, 500, cwd=study, ok=False)
        assert len(server.requests) == 500
        bsync(*flags, 800, cwd=study)
        # 01_main_text's five runs and the irrelevant arm, with shared calls made once.
        assert len(server.requests) == 2 * (140 + 90 + 30 + 30 + 30 + 30)
    log = next(study.glob("data/runs/compatible*.jsonl"))
    assert json.loads(log.read_text().partition("\n")[0])["settings"]["max_tokens"] == 99
    table = (study / "paper" / "tables" / "table_one.tex").read_text()
    assert r"\#panic()\_\textbackslash{}input\{x\}\$\textless{}b" in table


def test_a_paper_of_mixed_models_says_so(study):
    flags = ["-p", "model", "simulated:", "-p", "n_reps", 10]
    assert "mixes notebooks" in bsync("build", "07_models", *flags, cwd=study)
    assert "ran with different values of model" in text_of_paper(study)


def test_a_relative_task_is_found_from_the_root_before_anything_is_spent(study):
    shutil.copy(study / "data/tasks/incidents.toml", study / "notebooks/mine.toml")
    flags = ["build", "04_perturbation", "--dry-run", "-p", "n_reps", 2, "-p", "task"]
    assert "Cannot read" in bsync(*flags, "incidents.toml", cwd=study / "data/tasks", ok=False)
    assert "new calls" in bsync(*flags, "mine.toml", cwd=study / "notebooks")
    assert "new calls" in bsync(*flags, "notebooks/mine.toml", cwd=study / "notebooks")


def test_parameter_cells_can_be_run_again_in_any_order():
    injected = "# Parameters\nflag = 'false'"
    namespace = {"In": ["flag = True", injected, "x = len('a')", injected], "flag": "false"}
    start("any", namespace)
    assert namespace["flag"] is False


def test_new_refuses_a_folder_that_holds_something(study):
    assert "not an empty folder" in bsync("new", study, cwd=study.parent, ok=False)
