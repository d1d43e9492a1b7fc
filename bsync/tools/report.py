"""A result's folder: the estimates, the tidy CSVs, and one self-contained HTML report."""

import json
from pathlib import Path

from bsync.errors import notice, writing_in
from bsync.publishing.escaping import write_csv
from bsync.study.staging import replace_together, stage_in
from bsync.tools.result import Result

TABLES = ("replies.csv", "flips.csv")


def prepare_folder(folder: Path) -> None:
    """Make the folder, or say why nothing can be written there."""
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_report(result: Result, folder: str | Path) -> None:
    """Write report.html, result.json and the CSVs, in place of the folder's last report."""
    # The page needs matplotlib, whose import a run without a report need not pay for.
    from bsync.tools.page.whole import whole_page

    folder = Path(folder)
    prepare_folder(folder)
    with stage_in(folder, ".report-") as stage:
        estimates = json.dumps(result.to_dict(), indent=1, allow_nan=False)
        (stage / "result.json").write_text(estimates + "\n", encoding="utf-8")
        if result.frame is not None and len(result.frame):
            write_csv(result.frame, stage / "replies.csv")
        if result.flips is not None:
            write_csv(result.flips, stage / "flips.csv")
        (stage / "report.html").write_text(whole_page(result), encoding="utf-8")
        changes: dict[Path, Path | None] = {folder / new.name: new for new in stage.iterdir()}
        if (folder / "result.json").exists():
            for stale in TABLES:  # They belong to the last result.
                changes.setdefault(folder / stale, None)
        replace_together(changes, stage)
    notice(f"The report is {folder / 'report.html'}.")
