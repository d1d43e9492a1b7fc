"""Runs a notebook through papermill, and strips what would differ between two runs."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from bsync.errors import BsyncError
from bsync.study.parameters import declared, rewritten, same

INJECTED = "injected-parameters"
SKIPPED = "skip-execution"
WIDGET = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


class ThisPython(AsyncKernelManager):
    """`python3` means the running interpreter, whatever kernels the user has installed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

    async def _async_interrupt_kernel(self) -> None:
        # Jupyter interrupts a kernel just before killing it, which it may report as an error.
        if not self.shutting_down:
            await super()._async_interrupt_kernel()


def has_tag(cell: NotebookNode, tag: str) -> bool:
    """Whether the cell has that tag."""
    return tag in cell.metadata.get("tags", ())


def without_tag(notebook: NotebookNode, tag: str) -> NotebookNode:
    """A copy without the cells that have that tag."""
    result = copy.copy(notebook)
    result.cells = [cell for cell in notebook.cells if not has_tag(cell, tag)]
    return result


def read_whole(path: Path) -> NotebookNode:
    """The notebook in that file, or an error that names it."""
    try:
        return nbformat.read(path, as_version=4)
    except (OSError, ValueError, nbformat.ValidationError) as error:
        raise BsyncError(f"Cannot read the notebook {path}: {error}") from None


def read(path: Path) -> NotebookNode:
    """Without a cell that papermill left, which would cancel each edit of the parameters."""
    return without_tag(read_whole(path), INJECTED)


def write(notebook: NotebookNode, path: Path) -> None:
    """Save the notebook as Jupyter would."""
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


def title(notebook: NotebookNode) -> str:
    """Its first heading, or "" if it does not open with one."""
    first_line = notebook.cells[0].source.partition("\n")[0] if notebook.cells else ""
    is_heading = first_line.startswith("# ") and notebook.cells[0].cell_type == "markdown"
    return first_line.removeprefix("# ").strip() if is_heading else ""


def defaults(notebook: NotebookNode, tag: str = "parameters") -> dict[str, Any]:
    """The names and values in the first cell with that tag, if there is one."""
    cells = (cell for cell in notebook.cells if has_tag(cell, tag))
    try:
        return next((declared(cell.source) for cell in cells), {})
    except SyntaxError as error:
        raise BsyncError(
            f"Line {error.lineno} of the parameters cell is not valid Python: {error.msg}."
        ) from None


def with_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> NotebookNode:
    """A copy whose own parameters cell holds these values, so that it shows what it runs with."""
    usual = defaults(notebook)
    changed = {name: value for name, value in parameters.items() if not same(value, usual[name])}
    result = copy.deepcopy(notebook)
    if changed:
        cell = next(cell for cell in result.cells if has_tag(cell, "parameters"))
        cell.source = rewritten(cell.source, changed)
    return result


def without_outputs(notebook: NotebookNode) -> NotebookNode:
    """A copy that looks as if it had never run."""
    result = copy.deepcopy(notebook)
    for cell in result.cells:
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = None, []
    return result


class LastRun(NamedTuple):
    """What a notebook's own cell said when it was built, and what study.toml and `-p` gave it."""

    own: dict[str, Any]
    injected: dict[str, Any]

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that counted."""
        return self.own | self.injected


def last_run(notebook: NotebookNode) -> LastRun:
    """As far as a saved notebook tells, where no build has left a record."""
    return LastRun(defaults(notebook), defaults(notebook, INJECTED))


def opening_of(source: str) -> str:
    """Words by which a reader can find the cell with that source."""
    first_line = source.strip().partition("\n")[0]
    return f"the cell that starts `{first_line}`"


def execute(notebook: NotebookNode, parameters: Mapping[str, Any], folder: Path) -> NotebookNode:
    """The executed copy, with these parameters written into its parameters cell."""
    # Or an older kernel warns that its debugger, which is never used here, may miss breakpoints.
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    with TemporaryDirectory() as temporary:
        source = Path(temporary, "notebook.ipynb")
        write(with_parameters(notebook, parameters), source)
        try:
            executed = papermill.execute_notebook(
                source,
                None,
                kernel_name="python3",
                progress_bar=False,
                kernel_manager_class=ThisPython,
                resources={"metadata": {"path": str(folder)}},
                extra_arguments=["--HistoryManager.enabled=False", "--log-level=ERROR"],
                start_timeout=300,
                shutdown_kernel="immediate",
            )
        except papermill.PapermillExecutionError as error:
            raise BsyncError(
                f"{opening_of(error.source)} raised {error.ename}: {error.evalue}"
            ) from None
        except DeadKernelError:
            raise BsyncError(
                "the kernel died, most often for want of memory. Close other programs, or build "
                "this notebook alone. Recorded calls are kept."
            ) from None
        except RuntimeError as error:  # As when a kernel dies while it starts.
            raise BsyncError(f"the kernel could not run: {error}") from None
    return _repeatable(executed)


def _repeatable(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = nbformat.from_dict(METADATA)
    count = 0
    for cell in notebook.cells:
        kept = {key: cell.metadata.get(key) for key in ("jupyter", "tags")}
        cell.metadata = nbformat.from_dict({key: value for key, value in kept.items() if value})
        if has_tag(cell, SKIPPED) and cell.cell_type == "code":
            cell.execution_count, cell.outputs = None, []
        elif cell.cell_type == "code":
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
