"""Every number in the README stands in a sentence that the build wrote, or is checked here."""

import json
import re
import tomllib

from studies import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
NUMBER = r"\S*(?:\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|half|halves|twice)\b)\S*"


def generated_sentences():
    for path in ROOT.glob("paper/numbers/[0-9]*.json"):
        for name, entry in json.loads(path.read_bytes()).items():
            if entry["kind"] in ("sentence", "claim") or name.startswith("readme_"):
                yield from re.split(r"(?<=\.) (?=[A-Z])", entry["text"])


def facts():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (torch,) = (line for line in project["optional-dependencies"]["local"] if "torch" in line)
    logs = set(ROOT.glob("data/runs/*.jsonl")) - set(ROOT.glob("data/runs/*_embeddings_*"))
    calls = sum(len(log.read_bytes().splitlines()) - 1 for log in logs)
    return [
        f"the {calls:,} recorded model calls",
        f"Python {project['requires-python'].removeprefix('>=')} or later",
        f"torch from {torch.removeprefix('torch>=')} on",
        *(path.stem for path in ROOT.glob("notebooks/*.ipynb")),
        *("(Liu, 2026)", "GPT-4o", "Granite 3.3 2B"),  # Conventions and names.
    ]


def unaccounted(readme):
    prose = " ".join(re.sub(r"```.*?```|`.*?`|(?<=\])\(.*?\)", "", readme, flags=re.S).split())
    for known in sorted({*generated_sentences(), *facts()}, key=len, reverse=True):
        prose = prose.replace(known, " ")
    return re.findall(NUMBER, prose)


def test_every_number_is_accounted_for():
    assert unaccounted(README) == []


def test_no_digit_can_change_unnoticed():
    findings = README[README.index("\n- ") : README.index("![")]
    for digit in list(re.finditer(r"\d", findings))[::3]:
        other = str((int(digit[0]) + 1) % 10)
        assert unaccounted(findings[: digit.start()] + other + findings[digit.end() :])


def test_the_first_screen_has_three_findings_the_main_figure_and_both_commands():
    screen = README.partition("**Start with [01_main_text]")[0]
    assert len(screen.splitlines()) <= 25
    assert len(re.findall(r"^- \*\*", screen, re.MULTILINE)) == 3
    assert re.findall(r"!\[.*\]\((.*)\)", screen) == ["figures/forms.png"]
    assert re.findall(r"^make( test)? ", screen, re.MULTILINE) == ["", " test"]
