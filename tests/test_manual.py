"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest
from loopback import Agents, Loopback
from studies import ROOT, bsync, text_of_paper, verdicts

PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "README.md", ROOT / "CHANGELOG.md"]
PAGES.append(ROOT / "data/README.md")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_has_its_file_and_heading(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_interface_lists_only_functions_that_exist():
    import bsync.notebook

    page = (ROOT / "docs/interface.md").read_text()
    section = page[page.index("## Inside a notebook") : page.index("## Fonts")]
    called = set(re.findall(r"`(\w+)\(", section)) - {"publish"}
    assert len(called) > 20 and called <= set(bsync.notebook.__all__)


def test_the_example_of_a_function_as_a_model_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks("interface.md", "python")[0], {})
    assert "'peer_weight': {'reps':" in capsys.readouterr().out


def test_the_example_that_sees_costs_and_sizes_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").touch()
    (example,) = (block for block in blocks("conversations.md", "python") if "quote(" in block)
    exec(example, {})
    quoted, *report, needed = capsys.readouterr().out.splitlines()
    assert quoted == "0 new calls" and "Did talk beat voting at once?" in " ".join(report)
    assert int(needed) > 20 and "The group answered" in Path("talk.html").read_text()


def test_the_page_on_the_sources_study_is_followed_against_a_server(tmp_path, monkeypatch):
    commands = [shlex.split(line) for b in blocks("your-model.md", "sh") for line in b.splitlines()]
    new, change_folder, dry_run, capped = commands
    (settings,) = blocks("your-model.md", "toml")
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-loopback")
    bsync(*new[1:], cwd=tmp_path)
    study = tmp_path / change_folder[1]
    with Loopback(Agents(own=0.3, peer=0.4)) as server:
        settings += f'base_url = "{server.url}"\n'
        assert "n_reps = 30" in settings
        (study / "study.toml").write_text(settings.replace("n_reps = 30", "n_reps = 5"))
        total = bsync(*dry_run[1:], cwd=study).splitlines()[-1]
        assert not server.requests
        said = bsync(*capped[1:], cwd=study)
    figures = re.search(r"([\d,]+) new calls.*about ([\d.]+) and at most ([\d.]+)", total)
    calls, likely, most = (float(figure.replace(",", "")) for figure in figures.groups())
    usages = [request.response.body["usage"] for request in server.requests]
    billed = sum(5 * u["prompt_tokens"] + 15 * u["completion_tokens"] for u in usages) / 1e6
    assert len(server.requests) == calls and likely / 3 < billed < most
    assert f"This run cost {billed:.2f}" in said
    assert "gpt-4o-2024-05-13" in text_of_paper(study) and "Granite" not in text_of_paper(study)
    assert verdicts(study)[0] == "replicates"
    parameters = json.loads((study / "paper/numbers/parameters.json").read_bytes())
    assert "max_cost" not in json.dumps(parameters)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert bsync(*dry_run[1:], cwd=study).splitlines()[-1].endswith(" 0 new calls")
