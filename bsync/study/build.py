"""`bsync build`: check, plan, collect once, run the notebooks, and publish all or nothing."""

import ast
import filecmp
import io
import linecache
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bsync.calls.budget import Budget
from bsync.errors import BsyncError, notice, suggestion, writing_in
from bsync.publishing import artefacts
from bsync.recording.archive import NOT_READY, Entry
from bsync.recording.plan import entries_of, fulfil, needing_calls, open_archive
from bsync.study import notebooks
from bsync.study.paper import compile_paper
from bsync.study.parameters import checked, reject_unknown
from bsync.study.root import writable_root
from bsync.study.staging import replace_together, stage_in

GENERATED = ("figures", "paper/tables", "paper/numbers")


def _run_cell(source: str, title: str, namespace: dict[str, Any]) -> None:
    """Statement by statement, as a kernel does, so that a function gets the same fingerprint."""
    lines = ["\n" if line.startswith("%") else line for line in source.splitlines(keepends=True)]
    linecache.cache[title] = (len(source), None, lines, title)  # For an error to show its line.
    for statement in ast.parse("".join(lines), title).body:
        exec(compile(ast.Module([statement], []), title, "exec"), namespace)


class Build:
    """Making one checks every parameter. Nothing runs until `forecast` or `run`."""

    def __init__(self, names: Sequence[str], overrides: Mapping[str, Any]) -> None:
        self.root = writable_root()
        self.archive = open_archive()
        study = self.archive.study
        self.paths = {path.stem: path for path in sorted(self.root.glob("notebooks/*.ipynb"))}
        self.listed = self._resolved(study.notebooks)
        chosen = self._resolved(names) or self.listed
        if not chosen:
            raise BsyncError("study.toml lists no notebooks. Add some to its 'notebooks' key.")
        self.saved = {name: self.paths[name].read_bytes() for name in chosen}
        every = {name: notebooks.read(path) for name, path in self.paths.items()}
        self.notebooks = {name: every[name] for name in chosen}

        defaults = {name: notebooks.defaults(notebook) for name, notebook in every.items()}
        anywhere = {key: value for declared in defaults.values() for key, value in declared.items()}
        here = {key: value for name in chosen for key, value in defaults[name].items()}
        reject_unknown(study.parameters, anywhere)
        reject_unknown(overrides, here | {"max_new_calls": 0})
        given = checked(anywhere, **{**study.parameters, **overrides})
        # The build spends the allowance, once. The notebooks then only read.
        self.max_new_calls = given.pop("max_new_calls", 0)
        self.parameters = {
            name: {key: value for key, value in given.items() if key in defaults[name]}
            for name in chosen
        }

    def _resolved(self, names: Sequence[str]) -> list[str]:
        stems = [Path(name).name.removesuffix(".ipynb") for name in names]
        for stem in stems:
            if stem not in self.paths:
                raise BsyncError(f"There is no notebook '{stem}'. {suggestion(stem, self.paths)}")
        return list(dict.fromkeys(stems))

    def _plan(self, name: str) -> list[Entry]:
        """Run the notebook as far as its cell tagged `plan`, in this process."""
        cells = [cell for cell in self.notebooks[name].cells if cell.cell_type == "code"]
        ends = [i for i, cell in enumerate(cells) if notebooks.has_tag(cell, "plan")]
        if not ends:
            return []
        namespace: dict[str, Any] = {"__name__": "__main__"}
        try:
            with redirect_stdout(io.StringIO()):
                for place, cell in enumerate(cells[: ends[-1] + 1]):
                    _run_cell(cell.source, f"{name}, cell {place + 1}", namespace)
                    if notebooks.has_tag(cell, "parameters"):
                        namespace.update(self.parameters[name])
            runs = entries_of(namespace["plan"])
        except Exception as error:
            cause = error if isinstance(error, BsyncError) else repr(error)
            raise BsyncError(f"{name} cannot be planned: {cause}") from None
        return needing_calls(runs, self.archive.study)

    def forecast(self, max_cost: float | None = None) -> str:
        with chdir(self.root):
            plans = {name: self._plan(name) for name in self.notebooks}
            every = plans["total, shared calls once"] = sum(plans.values(), [])
            self.archive.reuse(every, keep=False)
            needs = self.archive.unmet_needs(every, Budget(**checked(max_cost=max_cost)))
        lines = (f"{name:25} {self.archive.forecast(runs)}" for name, runs in plans.items())
        return "\n".join((*lines, *map(NOT_READY.format, needs)))

    def run(self, max_cost: float | None = None) -> Path:
        with chdir(self.root):  # As the notebooks will, so that a relative path means the same.
            runs = [run for name in self.notebooks for run in self._plan(name)]
            fulfil(self.archive, runs, self.max_new_calls, checked(max_cost=max_cost)["max_cost"])
        with self._stage() as stage:
            pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
            try:
                for name in pool.map(lambda name: self._execute(name, stage), self.notebooks):
                    notice(f"Ran {name}.")
            finally:
                pool.shutdown(cancel_futures=True)
            executed = self.paths | {path.stem: path for path in stage.glob("notebooks/*")}
            compile_paper(
                stage,
                {name: notebooks.last_run(executed[name]) for name in self.listed},
                self.archive.study,
            )
            self._move_into_place(stage)
        return Path(os.path.relpath(self.root / "paper" / "paper.pdf"))

    @contextmanager
    def _stage(self) -> Iterator[Path]:
        """A copy of the paper to publish into, which the kernels find through the environment."""
        with writing_in(self.root):
            try:
                lock = FileLock(self.root / ".build.lock").acquire(timeout=0)
            except Timeout:
                raise BsyncError("Another build is running here. Wait for it to finish.") from None
        for abandoned in self.root.glob(".build-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with lock, stage_in(self.root, ".build-") as stage:
            for folder in (*GENERATED, "notebooks"):
                (stage / folder).mkdir(parents=True)
            for folder in ("paper", "figures"):
                if (self.root / folder).is_dir():
                    shutil.copytree(self.root / folder, stage / folder, dirs_exist_ok=True)
            for name in self.notebooks:
                artefacts.withdraw(stage, name)
            os.environ[artefacts.STAGE_VARIABLE] = str(stage)
            try:
                yield stage
            finally:
                del os.environ[artefacts.STAGE_VARIABLE]

    def _execute(self, name: str, stage: Path) -> str:
        try:
            done = notebooks.execute(self.notebooks[name], self.parameters[name], self.root)
        except BsyncError as error:
            raise BsyncError(f"In {name}, {error}\nThe last good build is untouched.") from None
        notebooks.write(done, stage / "notebooks" / f"{name}.ipynb")
        return name

    def _move_into_place(self, stage: Path) -> None:
        for name, saved in self.saved.items():
            if self.paths[name].read_bytes() != saved:
                notice(f"{name} was edited during the build, so its outputs were not saved.")
                (stage / "notebooks" / f"{name}.ipynb").unlink()
        changes: dict[Path, Path | None] = {
            old: None
            for folder in GENERATED
            for old in self.root.glob(f"{folder}/*.*")
            if not (stage / old.relative_to(self.root)).exists()
        }
        fresh = [
            path for folder in (*GENERATED, "notebooks") for path in stage.glob(f"{folder}/*.*")
        ]
        for new in (*fresh, stage / "paper" / "paper.pdf"):
            old = self.root / new.relative_to(stage)
            if not (old.exists() and filecmp.cmp(new, old, shallow=False)):
                changes[old] = new
        replace_together(changes, stage)
