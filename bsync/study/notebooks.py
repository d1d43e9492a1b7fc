"""Runs a notebook through papermill, and strips what would differ between two runs."""

import copy
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from bsync.errors import BsyncError
from bsync.study.parameters import declared, same

INJECTED = "injected-parameters"
WIDGET = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


class ThisPython(AsyncKernelManager):
    """`python3` means the running interpreter, whatever kernels the user has installed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def without_tag(notebook: NotebookNode, tag: str) -> NotebookNode:
    result = copy.copy(notebook)
    result.cells = [cell for cell in notebook.cells if not has_tag(cell, tag)]
    return result


def read(path: Path) -> NotebookNode:
    try:
        return without_tag(nbformat.read(path, as_version=4), INJECTED)
    except (OSError, ValueError, nbformat.ValidationError) as error:
        raise BsyncError(f"Cannot read the notebook {path}: {error}") from None


def write(notebook: NotebookNode, path: Path) -> None:
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


def defaults(notebook: NotebookNode, tag: str = "parameters") -> dict[str, Any]:
    cells = (cell for cell in notebook.cells if has_tag(cell, tag))
    return next((declared(cell.source) for cell in cells), {})


class LastRun(NamedTuple):
    """What a saved notebook was executed with, and the part of that which was injected."""

    parameters: dict[str, Any]
    injected: dict[str, Any]


def last_run(path: Path) -> LastRun:
    notebook = nbformat.read(path, as_version=4)
    injected = defaults(notebook, INJECTED)
    return LastRun(defaults(notebook) | injected, injected)


def execute(notebook: NotebookNode, parameters: Mapping[str, Any], folder: Path) -> NotebookNode:
    """Only parameters that differ from their defaults are injected."""
    usual = defaults(notebook)
    changed = {name: value for name, value in parameters.items() if not same(value, usual[name])}
    with TemporaryDirectory() as temporary:
        source = Path(temporary, "notebook.ipynb")
        write(notebook, source)
        try:
            executed = papermill.execute_notebook(
                source,
                None,
                changed,
                kernel_name="python3",
                progress_bar=False,
                kernel_manager_class=ThisPython,
                resources={"metadata": {"path": str(folder)}},
                extra_arguments=["--HistoryManager.enabled=False", "--log-level=ERROR"],
                start_timeout=300,
                shutdown_kernel="immediate",
            )
        except papermill.PapermillExecutionError as error:
            first_line = error.source.partition("\n")[0]
            raise BsyncError(
                f"the cell that starts `{first_line}` raised {error.ename}: {error.evalue}"
            ) from None
    return _repeatable(executed)


def _repeatable(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = nbformat.from_dict(METADATA)
    count = 0
    for cell in notebook.cells:
        kept = {key: cell.metadata.get(key) for key in ("jupyter", "tags")}
        cell.metadata = nbformat.from_dict({key: value for key, value in kept.items() if value})
        if has_tag(cell, INJECTED):
            cell.id = INJECTED
        if cell.cell_type == "code":
            cell.execution_count = count = count + 1
            cell.outputs = _repeatable_outputs(cell.outputs, count)
    return notebook


def _repeatable_outputs(outputs: list[NotebookNode], count: int) -> list[NotebookNode]:
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.get("name") == "stderr" or WIDGET in output.get("data", {}):
            continue
        if "execution_count" in output:
            output.execution_count = count
        # Where printed text is split into messages depends on timing.
        if kept and output.output_type == kept[-1].output_type == "stream":
            kept[-1].text += output.text
        else:
            kept.append(output)
    return kept
