"""The runs that notebooks declare, and the one place where they may be recorded."""

from collections.abc import Iterable

from bsync.collecting.archive import Archive
from bsync.collecting.budget import Budget
from bsync.collecting.design import Run
from bsync.collecting.models import can_see, is_simulated
from bsync.collecting.recording import Recording
from bsync.errors import BsyncError
from bsync.study import Study, find_root, read_study


def open_archive() -> Archive:
    return Archive(find_root() / "data" / "runs", read_study())


def is_measurable(run: Run, study: Study) -> bool:
    model = run.experiment.model
    if run.experiment.task.has_images and not can_see(model, study.settings_for(model)):
        return False
    return not (run.experiment.open_text and is_simulated(model))


def fulfil(
    archive: Archive, runs: Iterable[Run], max_new_calls: int, max_cost: float | None = None
) -> None:
    """Make the calls that the runs lack, if that is allowed. It never falls back to simulation."""
    runs = [run for run in runs if is_measurable(run, archive.study)]
    if not max_new_calls and (missing := archive.forecast(runs)).calls:
        raise BsyncError(
            f"{missing.calls:,} calls are missing from data/runs. Recording them takes {missing}. "
            "To allow that, with room for replies that are asked again, add "
            f"-p max_new_calls {missing.calls * 11 // 10 + 2}"
        )
    archive.collect(runs, Budget(max_new_calls, max_cost, calls_option="max_new_calls"))
    for run in runs:
        if run.experiment.open_text:
            Recording(run, archive.transcript(run.experiment)).embeddings()
