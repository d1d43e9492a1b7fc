"""Every number in the README stands in a sentence that the build wrote, or is checked here."""

import json
import re
import tomllib

from studies import ROOT, published

README = (ROOT / "README.md").read_text(encoding="utf-8")
NUMBER = r"\S*(?:\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|half|halves|twice)\b)\S*"


def generated_sentences():
    for path in ROOT.glob("paper/numbers/[0-9]*.json"):
        for entry in json.loads(path.read_bytes()).values():
            if entry["kind"] in ("sentence", "claim"):
                yield from re.split(r"(?<=\.) (?=[A-Z])", entry["text"])


def facts():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (torch,) = (line for line in project["optional-dependencies"]["local"] if "torch" in line)
    calls = sum(len(log.read_bytes().splitlines()) - 1 for log in ROOT.glob("data/runs/*.jsonl"))
    size = re.match(r"Groups of (\d)", published(ROOT, "11_right_answers")["quiz_design"]["text"])
    in_words = dict(enumerate(["two", "three", "four", "five", "six", "seven"], 2))
    return [
        f"the {calls:,} recorded model calls",
        f"{in_words[int(size[1])]} copies",
        f"Python {project['requires-python'].removeprefix('>=')} or later",
        f"torch from {torch.removeprefix('torch>=')} on",
        published(ROOT, "11_right_answers")["quiz_vote"]["stamp"].removeprefix("recorded: "),
        published(ROOT, "01_main_text")["caf"]["stamp"].removeprefix("recorded: "),
        published(ROOT, "11_right_answers")["quiz_second"]["stamp"].removeprefix("recorded: "),
        *(path.stem for path in ROOT.glob("notebooks/*.ipynb")),
        *("95% intervals", "(Liu, 2026)", "GPT-4o"),  # Conventions and names.
    ]


def unaccounted(readme):
    prose = " ".join(re.sub(r"```.*?```|`.*?`|(?<=\])\(.*?\)", "", readme, flags=re.S).split())
    for known in sorted({*generated_sentences(), *facts()}, key=len, reverse=True):
        prose = prose.replace(known, " ")
    return re.findall(NUMBER, prose)


def test_every_number_is_accounted_for():
    assert unaccounted(README) == []


def test_no_digit_can_change_unnoticed():
    findings = README[: README.index("bsync is a research")]
    for digit in list(re.finditer(r"\d", findings))[::7]:
        other = str((int(digit[0]) + 1) % 10)
        assert unaccounted(findings[: digit.start()] + other + findings[digit.end() :])
