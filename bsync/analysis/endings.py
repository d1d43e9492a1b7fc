"""How far groups that end in different rounds can be compared."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

FEW_PER_ROOT = 1 / 3
"""Of n groups, this many times √n can move a mean by only a fraction of its standard error."""
UNEVEN = "the groups end in different rounds"
WARNING = (
    "The groups end in different rounds. If they stop once they agree, even agents who never hear "
    "each other seem to converge, improve and follow a leader. So answers are judged at round {}, "
    "which all or nearly all reach. Figures at each group's own last round get no verdict."
)


def shared_round(arms: Iterable[pd.Series]) -> int | None:
    """From each group's last round: the last that all but a few reach. None if it is the longest.

    A group that stops once it agrees has a last round picked for its agreement. Why a group
    stopped is not in the log, so any difference in length is taken to be of that kind.
    """
    reached, longest = [], 0
    for last_rounds in arms:
        if len(last_rounds):
            in_order = np.sort(last_rounds)
            few = int(FEW_PER_ROOT * len(in_order) ** 0.5)
            reached.append(int(in_order[few]))
            longest = max(longest, in_order[-1])
    shared = min(reached, default=0)
    return shared if shared < longest else None
