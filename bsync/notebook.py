"""What a notebook imports. See docs/interface.md."""

from bsync.analysis.estimates import NOT_MEASURED, Estimate, contrast
from bsync.analysis.measures import over
from bsync.analysis.observed import estimates
from bsync.analysis.resampling import jackknifed, mean_of
from bsync.analysis.variance import variance_explained
from bsync.errors import BsyncError
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS, QUESTION_ARMS, THREE_ARMS
from bsync.experiment.asks import ask
from bsync.experiment.conversations import conversations
from bsync.experiment.protocol import talk
from bsync.publishing import charts, plots
from bsync.publishing.answer_wording import amount, reach, signed
from bsync.publishing.claims import (
    Claim,
    against_controls,
    all_of,
    any_differs,
    as_a_fall,
    judged,
    why_untested,
)
from bsync.publishing.origins import PUBLISHED, by_short_name, short_name
from bsync.publishing.publish import show_findings_here
from bsync.publishing.tables import (
    beside_source,
    effects_table,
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
from bsync.reading.taskfiles import load_records
from bsync.study.designs import experiment, load_questions
from bsync.study.plans import calls_of, collect, embed, quote
from bsync.study.root import find_root
from bsync.study.starting import capped, start
from bsync.study.transcripts import transcript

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
    "against_controls",
    "all_of",
    "amount",
    "any_differs",
    "as_a_fall",
    "ask",
    "beside_source",
    "by_short_name",
    "calls_of",
    "capped",
    "charts",
    "closer",
    "collect",
    "contrast",
    "conversations",
    "divergence_named",
    "effects_table",
    "embed",
    "estimates",
    "experiment",
    "find_root",
    "headline",
    "jackknifed",
    "judged",
    "listed",
    "load_questions",
    "load_records",
    "mean_of",
    "over",
    "percent",
    "plots",
    "published",
    "published_table",
    "quote",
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
    "talk",
    "talk_table",
    "transcript",
    "variance_explained",
    "verdict_table",
    "why_untested",
    "within",
]
