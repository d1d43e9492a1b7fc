"""What a notebook imports. See docs/interface.md."""

from collections.abc import Mapping
from typing import Any

from bsync.analysis.estimates import NOT_MEASURED, Estimate, contrast
from bsync.analysis.measures import over
from bsync.analysis.resampling import jackknifed, mean_of
from bsync.analysis.variance import variance_explained
from bsync.designing import experiment
from bsync.errors import BsyncError
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS, QUESTION_ARMS, THREE_ARMS
from bsync.experiment.design import Run
from bsync.observed import Observed, estimates
from bsync.publishing import charts, plots
from bsync.publishing.answer_wording import amount, reach, signed
from bsync.publishing.artefacts import PUBLISHED, by_short_name, short_name
from bsync.publishing.claims import Claim, all_of, any_differs
from bsync.publishing.publish import show_findings_here
from bsync.publishing.tables import (
    beside_source,
    mean_and_sd,
    published,
    published_table,
    reply_counts,
    table,
    talk_table,
    verdict_table,
)
from bsync.publishing.wording import (
    closer,
    divergence_named,
    headline,
    listed,
    percent,
    say,
    say_of_null,
    scope,
    span,
    within,
)
from bsync.recording.plan import fulfil, is_measurable, open_archive
from bsync.recording.recorded import Recording
from bsync.study.root import find_root
from bsync.study.starting import start

__all__ = [
    "FOUR_ARMS",
    "NOT_MEASURED",
    "PROBE_ARMS",
    "PUBLISHED",
    "QUESTION_ARMS",
    "THREE_ARMS",
    "BsyncError",
    "Claim",
    "Estimate",
    "all_of",
    "amount",
    "any_differs",
    "beside_source",
    "by_short_name",
    "charts",
    "closer",
    "collect",
    "contrast",
    "divergence_named",
    "estimates",
    "experiment",
    "find_root",
    "headline",
    "jackknifed",
    "listed",
    "mean_and_sd",
    "mean_of",
    "over",
    "percent",
    "plots",
    "published",
    "published_table",
    "reach",
    "reply_counts",
    "say",
    "say_of_null",
    "scope",
    "short_name",
    "show_findings_here",
    "signed",
    "span",
    "start",
    "table",
    "talk_table",
    "variance_explained",
    "verdict_table",
    "within",
]


def collect(
    plan: Mapping[Any, Run], max_new_calls: int = 0, divergence: str = "jsd"
) -> dict[Any, Observed]:
    """Read each run of the plan from the logs, recording what is missing if that is allowed."""
    archive = open_archive()
    fulfil(archive, plan.values(), max_new_calls)
    return {
        name: Observed(
            Recording(run, archive.transcript(run.experiment)),
            is_measurable(run, archive.study),
            divergence,
        )
        for name, run in plan.items()
    }
