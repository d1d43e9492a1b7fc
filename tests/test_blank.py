"""A blank study, as its new owner uses it."""

import re

import nbformat
import pytest
from loopback import Loopback, completion
from nbformat.v4 import new_code_cell, new_markdown_cell
from pypdf import PdfReader
from studies import bsync, list_notebooks, published, run, text_of_paper

from bsync.study import notebooks

NOTEBOOK = "notebooks/01_talk.ipynb"
OWN_EXPERIMENT = """
import pandas as pd
from bsync.notebook import plots, start

model = "simulated:peer=0.2"
publish = start("names", globals())
fig, ax = plots.figure(2)
ax.plot([1, 2, 3], [9, 4, 1])
publish("names_left", fig, "Names in use, by round.")
publish.answer("names_answer", "One name wins by round 3, for $5 #each.", figure="names_left")
publish("names_table", pd.DataFrame({"Name": ["zorp"], "Uses": [41]}), "The commonest names.")
publish("names_tried", 17)
"""


@pytest.fixture
def blank(tmp_path):
    bsync("new", "mine", "--blank", cwd=tmp_path)
    return tmp_path / "mine"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def shown_in(notebook):
    texts = []
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            texts.append(output.get("text") or output["data"]["text/plain"])
    return "\n".join(texts)


def finding(study):
    return published(study, "01_talk")["talk_finding"]["text"]


def notices(output):
    """What a build said after its last line of output, but for a count of no unusable replies."""
    lines = output.partition("Built paper/paper.pdf.\n")[2].splitlines()
    return [line for line in lines if not line.startswith("Conversations: 0 of")]


def write_notebook(study, name, heading, source):
    cells = [new_markdown_cell(f"# {heading}"), new_code_cell(source)]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=notebooks.METADATA)
    nbformat.write(notebook, study / f"notebooks/{name}.ipynb")


def test_it_builds_one_page_with_its_title_and_nothing_of_ours(tmp_path):
    title, study = 'My "own" #study \\ é', tmp_path / "mine"
    bsync("new", "mine", "--blank", "--title", title, cwd=tmp_path)
    bsync("build", cwd=study)
    pdf = PdfReader(study / "paper/paper.pdf")
    assert (len(pdf.pages), pdf.metadata.title) == (1, title)
    assert finding(study).startswith("Hearing its peers raises how often an agent agrees with them")
    assert "Hearing its peers raises" in text_of_paper(study)
    assert "The data here are simulations (self=0.4,peer=0.4)." in text_of_paper(study)
    texts = [p.read_text() for p in study.rglob("*.*") if p.suffix not in (".png", ".pdf")]
    assert not re.search("BOUNDARY|CAF|Smol", re.sub(r"[\w+/]{99,}", "", "".join(texts)))

    shown = shown_in(nbformat.read(study / NOTEBOOK, 4))
    assert "This run: 0 new calls" in shown
    # Twenty questions, three agents, and three answers from each.
    assert re.search(r"On a paid model: 180 new calls, .* cost about 0\.\d+ and at most", shown)
    assert "Call 9 · agent 2 · step after talk" in shown
    assert re.search(r"±1 point takes about \d+ questions. This run has 20\.", shown)


def test_the_readme_names_files_that_are_there(blank):
    named = re.findall(r"^\| `(.+?)` \|", (blank / "README.md").read_text(), re.MULTILINE)
    assert NOTEBOOK in named
    assert [name for name in named if not (blank / name).is_file()] == []


def test_it_builds_with_no_warning_and_alike_in_every_runner(blank, tmp_path):
    assert notices(bsync("build", cwd=blank)) == ["Ran 01_talk."]
    before, path = finding(blank), blank / NOTEBOOK
    edit(path, "agents = 3", "agents = 4")
    assert notices(bsync("build", cwd=blank)) == ["Ran 01_talk."]
    assert finding(blank) != before

    run("papermill", path, tmp_path / "out.ipynb", cwd=blank)
    as_in_lab = notebooks.execute(nbformat.read(path, 4), {}, path.parent)
    for notebook in (nbformat.read(tmp_path / "out.ipynb", 4), as_in_lab):
        assert finding(blank) in shown_in(notebook)

    output = bsync("build", "-p", "model", "simulated:self=0.1,peer=0.8", cwd=blank)
    assert notices(output) == [
        "Ran 01_talk.",
        "The notebooks that -p changed are saved, as they ran, in paper/notebooks.",
    ]


def test_a_served_model_is_quoted_then_capped_and_then_free_to_rebuild(blank):
    def follower(request):
        heard = re.search(r"The others answered: (\w)", request.prompt)
        return completion(heard[1] if heard else "AB"[request.seed % 2], tokens_in=40, tokens_out=1)

    edit(blank / NOTEBOOK, "simulated:self=0.4,peer=0.4", "compatible:mine")
    with Loopback(follower) as server:
        with (blank / "study.toml").open("a") as file:
            print(f"[models.'compatible:mine']\nbase_url = '{server.url}'", file=file)
            print("price_in = 10\nprice_out = 10", file=file)
        assert "180 new calls" in bsync("build", "--dry-run", cwd=blank)
        assert "set max_cost" in bsync("build", cwd=blank, ok=False)
        assert not server.requests

        edit(blank / NOTEBOOK, "max_cost = None", "max_cost = 0.03")
        run("papermill", NOTEBOOK, "out.ipynb", cwd=blank, ok=False)
        assert 0 < len(server.requests) * 41 * 10 / 1e6 <= 0.03
        bsync("build", "--max-cost", 1, cwd=blank)
        assert len(server.requests) == 180
    bsync("build", cwd=blank)
    assert "recorded calls of compatible:mine. " in text_of_paper(blank)
    assert "Hearing its peers raises" in text_of_paper(blank)
    assert "talk, item 0 (compatible:mine)" in shown_in(nbformat.read(blank / NOTEBOOK, 4))


def test_the_pdf_follows_a_rewritten_notebook_until_its_owner_writes_a_paper(blank):
    bsync("build", cwd=blank)
    (blank / NOTEBOOK).unlink()
    write_notebook(blank, "names", "Does a group settle on one name?", OWN_EXPERIMENT)
    list_notebooks(blank, "names")
    assert notices(bsync("build", cwd=blank)) == ["Ran names."]
    text = text_of_paper(blank)
    assert text.startswith("Does a group settle on one name? The data here are simulations")
    assert text.count("Does a group settle") == 1
    for own in (
        "by round.",
        "by round 3, for $5 #each.",
        "commonest names",
        "zorp 41",
        "tried: 17",
    ):
        assert own in text
    assert not re.search("agree|peers|[Aa]sked again|control", text)

    prose = '= My argument\nAs @names_left shows: #result("names_answer") #fig("names_left")'
    edit(blank / "paper/main.typ", "#every-result()", prose)
    bsync("build", cwd=blank)
    text = text_of_paper(blank)
    assert "My argument As Figure 1 shows: One name wins" in text
    assert "zorp" not in text


def test_each_of_several_notebooks_has_its_heading(blank):
    write_notebook(blank, "names", "Does a group settle on one name?", OWN_EXPERIMENT)
    list_notebooks(blank, "01_talk", "names")
    bsync("build", cwd=blank)
    assert re.match("Results 1 Do agents agree more .* 2 Does a group settle", text_of_paper(blank))


def test_a_notebook_that_publishes_nothing_yet_leaves_nothing_of_the_last_build(blank):
    bsync("build", cwd=blank)
    write_notebook(blank, "01_talk", "A new idea", "x = 1")
    bsync("build", cwd=blank)
    assert text_of_paper(blank) == "Results No notebook has published a result yet. 1"


def test_a_kernel_that_has_finished_is_not_interrupted(tmp_path, monkeypatch):
    """Caught between its last reply and its end, it would print an error after a good build."""
    signals = []

    async def note(manager, number):
        signals.append(number)

    monkeypatch.setattr(notebooks.ThisPython, "_async_signal_kernel", note)
    cells = [nbformat.v4.new_code_cell("print(6 * 7)")]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=notebooks.METADATA)
    assert notebooks.execute(notebook, {}, tmp_path).cells[0].outputs[0].text == "42\n"
    assert signals == []
