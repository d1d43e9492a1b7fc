"""Running all cells again, on a kernel that has already run and does not stop at an error."""

import nbformat
import pytest
from jupyter_core.utils import run_sync
from studies import ROOT

from bsync.study.notebooks import ThisPython, has_tag


class Lab:
    def __init__(self, client, name):
        cells = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4).cells
        self.client, self.cells = client, [cell for cell in cells if cell.cell_type == "code"]
        self.top = None

    def run(self, source):
        """All that the cell shows, apart from errors."""
        shown = []

        def watch(message):
            content = message["content"]
            text = content.get("text") or content.get("data", {}).get("text/plain")
            if content.get("transient", {}).get("display_id"):
                self.top = text
            elif text:
                shown.append(text)

        self.client.execute_interactive(source, output_hook=watch, stop_on_error=False, timeout=600)
        return shown

    def run_all(self, typed):
        sources = (c.source + f"\n{typed}" * has_tag(c, "parameters") for c in self.cells)
        return [text for source in sources for text in self.run(source)]


@pytest.fixture(scope="module")
def client():
    manager = ThisPython(kernel_name="python3")
    run_sync(manager.start_kernel)(cwd=ROOT, extra_arguments=["--HistoryManager.enabled=False"])
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready(300)
    yield client
    client.stop_channels()
    run_sync(manager.shutdown_kernel)(now=True)


def test_after_a_failure_nothing_is_shown_but_the_error(client):
    lab = Lab(client, "01_main_text")
    assert len(lab.run_all("n_reps = 2")) > 30
    assert lab.top.startswith("Too few repetitions: with n_reps = 2")
    assert "The claim is untested. Too little was recorded" in lab.top
    assert "(which cannot be judged" in lab.top
    for typed, error in {
        'model = "simulated:self=0.3,pear=0.2"': "Did you mean 'peer'?",
        'n_reps = "ten"': "n_reps cannot be 'ten'",
        "n_reps = ten": "NameError: name 'ten' is not defined",
        "n_reps = (": "SyntaxError",
        "seed = 1": "Nothing is recorded for these settings",
    }.items():
        assert lab.run_all(typed) == [], typed
        assert lab.top.startswith("There are no findings") and error in lab.top
        assert "Granite" not in lab.top.partition("Nothing is recorded")[0]
    assert lab.run("publish('mine', caf)") == []
    assert lab.run("6 * 7") == ["42"]

    lab.run_all('model = "simulated:peer=0.2"\nn_reps = 5')
    found = lab.top
    assert "simulated: peer=0.2" in found and "Granite" not in found

    lab.run("publish('mine', later)")
    assert "later" in lab.top
    lab.run("later = 1.5")
    assert lab.run("publish('mine', later)") == ["mine = 1.500"]
    assert lab.top == found


def test_each_finding_names_its_own_source(client):
    lab = Lab(client, "11_right_answers")
    second_model = 'second_model = "local:HuggingFaceTB/SmolVLM-500M-Instruct"'
    lab.run_all(f'model = "simulated:peer=0.2"\nn_questions = 12\n{second_model}')
    _, *findings, sources = lab.top.splitlines()
    assert findings[0].endswith("(simulated: peer=0.2)")
    for finding in findings:
        second = finding.startswith("The second model is SmolVLM-500M")
        assert finding.endswith("(recorded: SmolVLM-500M-Instruct)" if second else "peer=0.2)")
    assert sources.startswith("The data here are simulations (peer=0.2), and recorded calls of")
    assert lab.run_all("rounds = 1") == []
    assert "at least 2 rounds" in lab.top
