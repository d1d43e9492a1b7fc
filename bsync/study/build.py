"""`bsync build`: check, plan, collect once, run the notebooks, and publish all or nothing."""

import filecmp
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bsync.calls.backends import is_simulated
from bsync.calls.collector import Entry
from bsync.errors import BsyncError, notice, suggestion, writing_in
from bsync.experiment.design import Run
from bsync.publishing import artefacts
from bsync.study import last_build, notebooks
from bsync.study.caps import NO_CAPS, Caps
from bsync.study.collecting import NOT_READY, fulfil, open_collector
from bsync.study.overrides import edited_since, overrides_of
from bsync.study.paper import compile_paper
from bsync.study.parameters import reject_unknown, same
from bsync.study.planning import planned
from bsync.study.root import read_study, writable_root
from bsync.study.staging import replace_together, stage_in

AS_RUN = "paper/notebooks"
"""A notebook that `-p` changed is saved here. Its original keeps its own values and outputs."""
GENERATED = ("figures", "paper/tables", "paper/numbers", AS_RUN)


def _shown(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value!r}" for name, value in values.items())


def _is_simulated(entry: Entry) -> bool:
    """Such a run makes no calls, so the build leaves it to its notebook."""
    return isinstance(entry, Run) and all(map(is_simulated, entry.experiment.group.models))


class Build:
    """Making one checks every parameter. Nothing runs until `forecast` or `run`."""

    def __init__(
        self, names: Sequence[str], overrides: Mapping[str, Any], prefer_study: bool = False
    ) -> None:
        self.root = writable_root()
        self.study = study = read_study()
        self.paths = {path.stem: path for path in sorted(self.root.glob("notebooks/*.ipynb"))}
        self.listed = self._resolved(study.notebooks)
        chosen = self._resolved(names) or self.listed
        if not chosen:
            raise BsyncError("study.toml lists no notebooks. Add some to its 'notebooks' key.")
        self.saved = {name: self.paths[name].read_bytes() for name in chosen}
        self.whole = {name: notebooks.read_whole(path) for name, path in self.paths.items()}
        self.cells = {name: self._parameters_cell(name) for name in self.paths}

        anywhere = {key: value for cell in self.cells.values() for key, value in cell.items()}
        here = {key: value for name in chosen for key, value in self.cells[name].items()}
        reject_unknown(study.parameters, anywhere | NO_CAPS)
        reject_unknown(overrides, here | NO_CAPS)
        own_caps = {name: self.cells[name] for name in chosen}
        self.caps = Caps(own_caps, study.parameters, overrides)
        self.overrides = {
            name: overrides_of(self.cells[name], study.parameters, overrides) for name in chosen
        }
        if not prefer_study:
            self._stop_at_disputes()
        self.notebooks = {
            name: notebooks.with_parameters(
                notebooks.without_tag(self.whole[name], notebooks.INJECTED), outside.lasting
            )
            for name, outside in self.overrides.items()
        }

    def _parameters_cell(self, name: str) -> dict[str, Any]:
        try:
            return notebooks.defaults(self.whole[name])
        except BsyncError as error:
            raise BsyncError(f"notebooks/{name}.ipynb: {error}") from None

    def _stop_at_disputes(self) -> None:
        last, lines = last_build.read(self.root), []
        for name, outside in self.overrides.items():
            for key in outside.in_dispute(last.get(name)):
                lines.append(
                    f"  {key} is {outside.cell[key]!r} in notebooks/{name}.ipynb, and "
                    f"{outside.lasting[key]!r} under [parameters] in study.toml."
                )
        if lines:
            remedy = (
                "To keep the notebook's value, delete the line from study.toml. To write "
                "study.toml's value into the notebook, build once with --prefer-study."
            )
            raise BsyncError("\n".join(["A parameter has two values.", *lines, remedy]))

    def _stop_at_unbuilt_edits(self) -> None:
        """The paper would go on showing results for a value that a notebook no longer has."""
        edited, lines = [], []
        for name, last in last_build.read(self.root).items():
            if name in self.notebooks or name not in self.listed:
                continue
            for key in edited_since(last, self.cells[name]):
                edited.append(name)
                lines.append(
                    f"  {key} is {self.cells[name][key]!r} in notebooks/{name}.ipynb, and was "
                    f"{last.own[key]!r} when that was built into the paper."
                )
        if lines:
            names = " ".join(dict.fromkeys([*self.notebooks, *edited]))
            remedy = f"Build them together: bsync build {names}"
            raise BsyncError("\n".join(["This build would leave out an edit.", *lines, remedy]))

    def _resolved(self, names: Sequence[str]) -> list[str]:
        stems = [Path(name).name.removesuffix(".ipynb") for name in names]
        for stem in stems:
            if stem not in self.paths:
                raise BsyncError(f"There is no notebook '{stem}'. {suggestion(stem, self.paths)}")
        return list(dict.fromkeys(stems))

    @contextmanager
    def _as_a_kernel(self) -> Iterator[None]:
        """In the root, as the notebooks will be, so that a path or an import means the same."""
        sys.path.append(str(self.root))
        try:
            with chdir(self.root):
                yield
        finally:
            sys.path.remove(str(self.root))

    def _plan(self, name: str) -> list[Entry]:
        notebook = notebooks.with_parameters(self.notebooks[name], self.overrides[name].once)
        try:
            with chdir(self.root):  # A cell may leave it, and the next notebook must not follow.
                entries = planned(notebook)
        except BsyncError as error:
            raise BsyncError(f"{name} cannot be planned: {error}") from None
        return [entry for entry in entries if not _is_simulated(entry)]

    def forecast(self) -> str:
        """A quote for each notebook and for all, and what would stop the build."""
        collector = open_collector(may_write=False, allows_bare_functions=False)
        with self._as_a_kernel():
            plans = {name: self._plan(name) for name in self.notebooks}
            every = [entry for entries in plans.values() for entry in entries]
            needs = collector.unmet_needs(every, self.caps.for_a_dry_run())
            plans["total, shared calls once"] = every
            lines = [f"{name:25} {collector.quote(entries)}" for name, entries in plans.items()]
        return "\n".join((*lines, *map(NOT_READY.format, needs)))

    def collect(self) -> None:
        """Make the calls that the notebooks lack, once and for all. They then only read."""
        collector = open_collector(allows_bare_functions=False)
        with self._as_a_kernel():
            plans = {name: self._plan(name) for name in self.notebooks}
            collector.lacking(entry for entries in plans.values() for entry in entries)
            self.caps.stop_at_disputes([name for name in plans if collector.lacking(plans[name])])
            for names, budget in self.caps.budgets():
                fulfil(collector, [entry for name in names for entry in plans[name]], budget)

    def run(self) -> Path:
        """Collect, run the notebooks and compile the paper. Returns the path of the PDF."""
        self._stop_at_unbuilt_edits()
        self.collect()
        with self._stage() as stage:
            pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
            try:
                for name in pool.map(lambda name: self._execute(name, stage), self.notebooks):
                    notice(f"Ran {name}.")
            finally:
                pool.shutdown(cancel_futures=True)
            titles = {name: notebooks.title(self.whole[name]) or name for name in self.listed}
            compile_paper(stage, self._record_runs(stage), titles, self.study)
            self._move_into_place(stage)
        return Path(os.path.relpath(self.root / "paper" / "paper.pdf"))

    def _record_runs(self, stage: Path) -> dict[str, notebooks.LastRun]:
        """Returns what each of the paper's notebooks last ran with."""
        runs = {name: run for name, run in last_build.read(stage).items() if name in self.paths}
        runs |= {name: outside.as_run() for name, outside in self.overrides.items()}
        last_build.write(stage, runs)
        return {n: runs.get(n) or notebooks.last_run(self.whole[n]) for n in self.listed}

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
                (stage / AS_RUN / f"{name}.ipynb").unlink(missing_ok=True)
            os.environ[artefacts.STAGE_VARIABLE] = str(stage)
            try:
                yield stage
            finally:
                del os.environ[artefacts.STAGE_VARIABLE]

    def _execute(self, name: str, stage: Path) -> str:
        notebook, once = self.notebooks[name], self.overrides[name].once
        try:
            done = notebooks.execute(notebook, once, self.root)
        except BsyncError as error:
            raise BsyncError(f"In {name}, {error}\nThe last good build is untouched.") from None
        original = stage / "notebooks" / f"{name}.ipynb"
        if not once:
            notebooks.write(done, original)
            return name
        notebooks.write(done, stage / AS_RUN / original.name)
        if notebook.cells != self.whole[name].cells:  # Its outputs are of values that it has lost.
            notebooks.write(notebooks.without_outputs(notebook), original)
        return name

    def _changes_to(self, name: str) -> Iterator[str]:
        """What the build does to a notebook, beyond its outputs."""
        outside = self.overrides[name]
        if outside.lasting:
            yield f"notebooks/{name}.ipynb now has {_shown(outside.lasting)}, from study.toml."
        used = outside.cell | outside.lasting | outside.once
        left = notebooks.defaults(self.whole[name], notebooks.INJECTED)
        dropped = {key: value for key, value in left.items() if not same(value, used.get(key))}
        if dropped:
            yield (
                f"Removed from notebooks/{name}.ipynb the cell that an earlier run injected, with "
                f"{_shown(dropped)}. Its parameters cell holds the values that count."
            )

    def _move_into_place(self, stage: Path) -> None:
        told: list[str] = []
        for name, saved in self.saved.items():
            if self.paths[name].read_bytes() == saved:
                told += self._changes_to(name)
            else:
                told.append(
                    f"{name} was edited during the build, so its outputs were not saved. "
                    "Build it again for the edit to reach the paper."
                )
                (stage / "notebooks" / f"{name}.ipynb").unlink(missing_ok=True)
        if any(outside.once for outside in self.overrides.values()):
            told.append(f"The notebooks that -p changed are saved, as they ran, in {AS_RUN}.")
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
        for line in told:
            notice(line)
