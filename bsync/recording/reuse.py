"""Each `measure`, and `build`, keeps its own logs, and takes over what the others paid for."""

from pathlib import Path

from bsync.recording.collector import Job
from bsync.recording.log import CallLog, recorded_period
from bsync.study.root import find_root

RESULTS = Path("bsync-results")
RUNS = Path("data/runs")


def measured_folders(root: Path) -> list[Path]:
    """Where `measure` has written in a study: by default, or with --out as far as its report."""
    depths = ("", "[!.]*/", "[!.]*/*/")
    folders = {path for depth in depths for path in root.glob(f"{depth}{RESULTS}/*")}
    return sorted(folders | {p.parent for d in depths for p in root.glob(f"{d}*/result.json")})


def folders_beside(folder: Path | None) -> list[Path]:
    """Where `measure` looks: all over its study or, with none, among its own default folders."""
    if Path.cwd().is_relative_to(root := find_root()):
        return [root / RUNS, *measured_folders(root)]
    return sorted(RESULTS.glob("*")) if folder and folder.parent == RESULTS else []


def twin_of(log: CallLog, folder: Path) -> CallLog | None:
    """The folder's log of the same experiment, if its prompts were made as ours will be."""
    experiment = log.experiment
    if not log.path or recorded_period(experiment, [folder]) != experiment.task.period:
        return None
    twin = CallLog(experiment, folder)
    return twin if twin.header and twin.has_todays_wording else None


def take(job: Job, twin: CallLog, keep: bool) -> int:
    """Copy a slot's calls, if they showed the message that ours would, to the same server."""
    transcript, slot = job
    calls, server = twin.attempts.get(slot, []), transcript.servers[job.model]
    if not calls or transcript.attempts(slot) or transcript.settled(slot):
        return 0
    if server and any(call.server != server for call in calls):
        return 0
    ready = all(map(transcript.settled, transcript.needs(slot)))
    if not ready or calls[0].shown != transcript.message(slot):
        return 0
    for call in calls:
        if keep and twin.header:
            transcript.log.append(call, twin.header["provider_fields"])
        else:
            transcript.log.index(call)
    return len(calls)
