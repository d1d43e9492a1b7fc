"""What a reader meets: the paper's size, and each notebook's opening."""

import json
import re

import nbformat
import pytest
import typst
from studies import ROOT, bsync, published

from bsync import BsyncError
from bsync.notebook import collect, experiment, plots, say, start

LATER = sorted(ROOT.glob("notebooks/1*.ipynb"))
each_later = pytest.mark.parametrize("path", LATER, ids=lambda path: path.stem)


def asked_of_the_paper(study, expression):
    """What Typst finds once it has laid the paper out."""
    source = f'#include "paper/main.typ"\n#context [#metadata({expression}) <asked>]'
    found = typst.query(source.encode(), "<asked>", field="value", one=True, root=str(study))
    return json.loads(found)


def words_in(content):
    if isinstance(content, list):
        return "".join(map(words_in, content))
    inner = (content[key] for key in ("children", "body", "child") if key in content)
    return content.get("text") or words_in([*inner]) or " " * (content["func"] == "space")


def test_the_paper_is_short_and_has_a_figure_for_each_of_the_sources_experiments():
    shown = "end-of-main claims"
    shown += " cal_null forms scenes group_size perturbation models rounds_diversity"
    pages = ", ".join(f"locate(<{name}>).page()" for name in shown.split())
    asked = f"(query(<abstract>).first(), counter(page).final().first(), {pages})"
    abstract, total, last, claims, *figures = asked_of_the_paper(ROOT, asked)
    assert claims == 1
    assert figures == sorted(figures) and figures[-1] <= last <= 10
    assert total - last <= 6
    assert 100 < len(words_in(abstract).split()) <= 200
    assert 0 < len(re.findall(r"(?<![\w.-])\d[\d.]*", words_in(abstract))) <= 6


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/0[1-7]*")), ids=lambda path: path.stem)
def test_a_notebook_of_the_sources_study_opens_with_its_claim_and_our_answer(path):
    title, top = nbformat.read(path, 4).cells[:2]
    assert "**The source's claim:**" in title.source and title.source.endswith("## Our answer")
    page = top.outputs[0]["data"]["text/html"]
    answer = "The source&#x27;s simulation" if "degroot" in path.stem else "The claim (does|is|rep)"
    assert re.search(rf"<b>{answer}[^<]{{40,}}</b><p><img ", page)


def test_the_prose_quotes_every_phrase_that_a_notebook_publishes_for_it():
    prose = "".join(path.read_text() for path in ROOT.glob("paper/*/*.typ"))
    for notebook in published(ROOT, "contents")["manifests"]:
        for name, entry in published(ROOT, notebook).items():
            if entry["kind"] == "phrase" and not name.startswith("readme_"):
                assert f'"{name}"' in prose or f"entries.{name}." in prose


@each_later
def test_a_notebook_opens_with_its_question_its_answer_and_one_picture(path):
    title, top = nbformat.read(path, 4).cells[:2]
    assert title.source.partition("\n")[0].endswith("?")
    page = top.outputs[0]["data"]["text/html"]
    assert re.search(r"<b>[^<]{40,}</b><p><img ", page)
    assert page.count("<img ") == 1


@each_later
def test_at_most_a_quarter_of_the_code_is_folded_and_no_false_is_bare(path):
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    folded = [cell for cell in code if cell.metadata.get("jupyter", {}).get("source_hidden")]
    assert lines_of(folded) <= lines_of(code) / 4
    assert not [cell.source for cell in code if re.search(r"[(,] ?False[,)]", cell.source)]


def lines_of(cells):
    return sum(len(cell.source.splitlines()) for cell in cells)


@pytest.mark.parametrize("path", LATER[-2:], ids=lambda path: path.stem)
def test_the_protocol_is_in_view(path):
    cells = [c for c in nbformat.read(path, 4).cells if "protocol" in c.metadata.get("tags", ())]
    assert any("yield" in cell.source for cell in cells)
    assert not any(cell.metadata.get("jupyter") for cell in cells)


def test_no_notebook_points_to_the_makefile():
    for path in ROOT.glob("notebooks/*.ipynb"):
        assert "`make" not in "".join(cell.source for cell in nbformat.read(path, 4).cells), path


def test_each_recorded_model_has_a_colour_of_its_own_wherever_it_stands():
    names = re.split(
        ", | and ",
        published(ROOT, "summary")["agents"]["text"].removeprefix("The agents are ")[:-1],
    )
    colours = [{plots.look(name, place)["color"] for place in range(3)} for name in names]
    arms = {plots.look(arm, 0)["color"] for arm in plots.TERMS}
    assert len(set.union(*colours) - arms) == sum(map(len, colours)) == len(names) == 5


def test_an_estimate_knows_its_own_sentence():
    design = experiment("simulated:self=0.2,peer=0.7", questions="knowledge")
    run = collect({"run": design.run(["self", "peers", "pressure"])})["run"]
    sentences = {
        "distinct_change": r"Talk lowers the variety of a group's answers \(−\d\.\d\d answers",
        "vote_last_gap": r"Talk, beside asking again, .* how often the vote is right \(.* points",
        "pressure_rise": r"The peers' backing raises how often an agent picks a rival .*\(\+70\.0",
        "diversity": "Seeing its peers makes the model's agents more alike",
    }
    for measure, sentence in sentences.items():
        assert re.match(sentence, say(run.measure(measure)))


@pytest.mark.parametrize(
    ("line", "good"),
    [
        ("rounds = 'two'", "rounds = 3"),
        ("n_boot = 3", "n_boot = 2000"),
        ("second_model = 'gpt'", "second_model = 'simulated:peer=0.3'"),
        ("divergence = 'kl'", "divergence = 'jsd'"),
        ("job_pairs = 'maybe'", "job_pairs = True"),
    ],
)
def test_a_bad_value_is_shown_a_good_one(line, good):
    cell = f"seed = 0\nagents = 5\n{line}"
    exec(cell, namespace := {"In": [cell]})
    with pytest.raises(BsyncError, match=f"for example, {good}$"):
        start("any", namespace)


def test_a_model_of_your_own_is_asked_only_what_you_named(study):
    counted = bsync("build", "--dry-run", "-p", "model", "openai:mine", cwd=study)
    assert re.search(r"11_right_answers +2,400 new calls", counted)
    assert not re.search("Smol|granite", counted)
