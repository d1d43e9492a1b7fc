"""The runs that notebooks declare, and the one place where they may be recorded."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from bsync.calls.backends import can_see, is_simulated
from bsync.calls.budget import Budget
from bsync.errors import BsyncError, notice
from bsync.experiment.design import Run
from bsync.recording.archive import Archive, has_log
from bsync.recording.recorded import Recording
from bsync.recording.reuse import RUNS, measured_folders
from bsync.study.root import Study, find_root, read_study, writable_root


def open_archive() -> Archive:
    if not Path.cwd().is_relative_to(root := find_root()):
        notice(f"There is no study.toml here or above, so the study in {root} is used.")
    return Archive(root / RUNS, read_study(), others=measured_folders(root))


def is_measurable(run: Run, study: Study) -> bool:
    model = run.experiment.group.model(0)  # Only questions, which are text, allow several.
    if run.experiment.task.has_images and not can_see(model, study.settings_for(model)):
        return False
    return not (run.experiment.open_text and is_simulated(model))


def needing_calls(runs: Iterable[Run], study: Study) -> list[Run]:
    """The runs that a real model answers, and so that have a log."""
    return [r for r in runs if is_measurable(r, study) and has_log(r.experiment)]


def _recorded_models(folder: Path) -> list[str]:
    models = []
    for path in folder.glob("*.jsonl"):
        with path.open("rb") as log, suppress(ValueError, KeyError, TypeError):
            models.append(json.loads(log.readline())["settings"]["model"])
    return [model for model in models if isinstance(model, str)]


def _what_is_missing(archive: Archive, runs: list[Run]) -> str:
    jobs = archive.lacking(runs)
    by_model, known = Counter(job.model for job in jobs), _recorded_models(find_root() / RUNS)
    opening = "Nothing is recorded for these settings."
    if done := min(job.slot.rep for job in jobs):
        count = "n_questions" if jobs[0].transcript.experiment.questions else "n_reps"
        opening = f"The first {done} are recorded, so {count} = {done} needs no calls."
    for model in by_model.keys() - known:
        for close in get_close_matches(model, known, n=1, cutoff=0.85):
            opening = f"Nothing is recorded for '{model}'. Did you mean '{close}'?"
    allowance = len(jobs) * 11 // 10 + 2  # With room for replies that are asked again.
    return (
        f"{opening} {len(jobs):,} calls are missing from data/runs: "
        f"{', '.join(f'{n:,} of {model}' for model, n in by_model.items())}. That means "
        f"{archive.forecast(runs)}. To allow them, set max_new_calls = {allowance} in the "
        f"parameters cell, or on a command line add -p max_new_calls {allowance}"
    )


def fulfil(
    archive: Archive, runs: Iterable[Run], max_new_calls: int, max_cost: float | None = None
) -> None:
    """Make the calls that the runs lack, if that is allowed. It never falls back to simulation."""
    runs = [run for run in runs if is_measurable(run, archive.study)]
    recorded = needing_calls(runs, archive.study)
    archive.reuse(recorded)
    if archive.lacking(recorded):
        writable_root()
        if not max_new_calls:
            raise BsyncError(_what_is_missing(archive, recorded))
    archive.collect(runs, Budget(max_new_calls, max_cost, calls_option="max_new_calls"))
    for run in runs:
        if run.experiment.open_text:
            Recording(run, archive.transcript(run.experiment)).embeddings()
