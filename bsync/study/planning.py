"""Runs a notebook as far as its cell tagged `plan`, in this process, to learn what it will ask."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import matplotlib
from IPython.core.interactiveshell import InteractiveShell
from nbformat import NotebookNode
from traitlets.config import Config

from bsync.calls.collector import Entry
from bsync.errors import BsyncError
from bsync.publishing import failed_cells
from bsync.publishing.publish import Publisher
from bsync.study.collecting import entries_of
from bsync.study.notebooks import SKIPPED, has_tag, opening_of


class PlanningShell(InteractiveShell):
    """Reads a cell as a kernel does, with its magics, `!` and `display`, but has no screen."""

    def init_virtualenv(self) -> None:
        """A kernel does not look for another environment either."""

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no window to keep alive."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def showtraceback(self, *arguments: Any, **options: Any) -> None:
        """The build reports the error itself."""


@contextmanager
def _new_shell() -> Iterator[InteractiveShell]:
    """Each notebook gets its own, and leaves nothing of it for the next."""
    main = sys.modules["__main__"]
    matplotlib.use("agg")  # Or `plt.show()` would open a window, and wait.
    failed_cells.kernel.cache_clear()
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
            yield PlanningShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    finally:
        PlanningShell.clear_instance()
        sys.modules["__main__"] = main
        failed_cells.kernel.cache_clear()
        Publisher.top = None


def _run(cell: NotebookNode, shell: InteractiveShell) -> None:
    result = shell.run_cell(cell.source, store_history=True)
    error = result.error_before_exec or result.error_in_exec
    if isinstance(error, KeyboardInterrupt | BsyncError):
        raise error
    if error:
        raise BsyncError(f"{opening_of(cell.source)} raised {type(error).__name__}: {error}")


def planned(notebook: NotebookNode) -> list[Entry]:
    """The entries of the notebook's `plan`, or none if no cell has that tag."""
    cells = [c for c in notebook.cells if c.cell_type == "code" and not has_tag(c, SKIPPED)]
    ends = [place for place, cell in enumerate(cells) if has_tag(cell, "plan")]
    if not ends:
        return []
    with _new_shell() as shell:
        for cell in cells[: ends[-1] + 1]:
            _run(cell, shell)
        if "plan" not in shell.user_ns:
            raise BsyncError("its cell tagged 'plan' does not set the variable `plan`.")
        return entries_of(shell.user_ns["plan"])
