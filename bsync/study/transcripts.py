"""A transcript of a plan's calls."""

from typing import Any

import pandas as pd

from bsync.publishing.transcripts import Transcript
from bsync.study.plans import Plan, calls_of


def transcript(
    plan_or_calls: Plan | pd.DataFrame, item: Any = None, *, entry: Any = None
) -> Transcript:
    """What the agents saw and said. It makes no call. See docs/transcripts.md.

    Args:
        plan_or_calls: A plan, or any rows of its `calls_of`.
        item: The item to show, as the column `item` names it. By default, the first.
        entry: Its entry's name in the plan. By default, the first that has the item.

    Returns:
        What a notebook displays as one chat. Its `.save(path)` writes all items as one HTML file.
    """
    if isinstance(plan_or_calls, pd.DataFrame):
        return Transcript(plan_or_calls, item, entry)
    return Transcript(calls_of(plan_or_calls), item, entry)
