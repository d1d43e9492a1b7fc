"""Keeps a running notebook from showing its last run's numbers as new.

Jupyter may go on through its queue after a cell fails, on the variables of the run before.
"""

import ast
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from IPython import get_ipython
from IPython.core.error import InputRejected

from bsync.errors import BsyncError

SETS_PARAMETERS = re.compile(r"^(model|seed|analysis_seed|max_new_calls|max_cost) *=", re.MULTILINE)
STARTS = re.compile(r"\b(start|show_findings_here)\(")


class Stopped(BsyncError, InputRejected):
    """Raised by a cell that would go on with the last run's variables after a failure."""

    def __str__(self) -> str:
        return "An earlier cell failed. Mend it and run it again, or run all cells."


class Failure(NamedTuple):
    """What went wrong, and in which cell."""

    message: str
    cell: Any


def _sets_parameters(cell: Any) -> bool:
    return bool(SETS_PARAMETERS.search(cell.raw_cell))


class Kernel(ast.NodeTransformer):
    """A failure stands until its cell succeeds, or the notebook starts again."""

    def __init__(self) -> None:
        self.failure: Failure | None = None
        self.changed: Callable[[], None] = lambda: None
        self._cell: Any = None
        self._ran: set[str] = set()
        self._stale: set[str] = set()
        shell = get_ipython()
        if shell:
            shell.events.register("pre_run_cell", self._before)
            shell.events.register("post_run_cell", self._after)
            shell.ast_transformers.append(self)

    def is_stopped(self) -> bool:
        """Whether there is a failure, and this cell is no new try at the one that failed."""
        if not self.failure:
            return False
        now, then = self._cell, self.failure.cell
        return not (
            (now.cell_id and now.cell_id == then.cell_id)
            or now.raw_cell == then.raw_cell
            or (_sets_parameters(now) and _sets_parameters(then))
        )

    def _before(self, cell: Any) -> None:
        self._cell = cell

    def visit(self, node: ast.AST) -> ast.AST:
        """Cells of the last run wait for the mending. New ones may run, to help with it."""
        if self.is_stopped() and self._cell.raw_cell in self._stale:
            raise Stopped
        return node

    def _after(self, result: Any) -> None:
        self._cell = cell = result.info
        error, before = result.error_before_exec or result.error_in_exec, self.failure
        if not self.is_stopped():
            kind = "" if isinstance(error, BsyncError) else f"{type(error).__name__}: "
            self.failure = Failure(f"{kind}{error}", cell) if error else None
        if not (error or _sets_parameters(cell) or STARTS.search(cell.raw_cell)):
            self._stale.discard(cell.raw_cell)
            self._ran.add(cell.raw_cell)
        if self.failure is not before:
            self.changed()

    def start_again(self, from_the_top: bool = False) -> None:
        """Begin a new run, so that the cells that ran so far count as the last run's."""
        self._stale |= self._ran
        self._ran = set()
        half_set = self.failure and _sets_parameters(self.failure.cell)
        if half_set and self.is_stopped() and not from_the_top:
            raise Stopped
        self.failure = None


kernel = cache(Kernel)
