import re
import subprocess

import pytest
from studies import ROOT

from bsync.publishing.escaping import latex

pytestmark = pytest.mark.latex


def compile_twice(folder, name):
    for _ in range(2):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def test_the_sample_document(study):
    assert not re.search("undefined|Overfull", compile_twice(study / "paper", "sample"))


def test_every_table_macro_and_figure(study):
    numbers = sorted(ROOT.glob("paper/numbers/*.tex"))
    macros = re.findall(r"\\newcommand\{(\\\w+)\}", "".join(path.read_text() for path in numbers))
    lines = [
        r"\documentclass{article}\usepackage{booktabs,graphicx}",
        *(rf"\input{{numbers/{path.stem}}}" for path in numbers),
        r"\begin{document}",
        *(rf"{macro}\par" for macro in macros),
        *(rf"\input{{tables/{path.stem}}}\clearpage" for path in ROOT.glob("paper/tables/*.tex")),
        *(
            rf"\includegraphics{{../figures/{path.name}}}\par"
            for path in ROOT.glob("figures/*.pdf")
        ),
        latex(r"\undefined{ $ & % # _ ^ ~ <b> [x] }}"),
        r"\end{document}",
    ]
    (study / "paper" / "everything.tex").write_text("\n".join(lines))
    assert len(macros) > 50
    assert "Output written" in compile_twice(study / "paper", "everything")
