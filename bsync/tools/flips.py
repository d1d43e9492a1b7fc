"""The groups whose commonest answer turned wrong or right, from a frame of votes."""

import re
from collections.abc import Callable

import pandas as pd

from bsync.analysis.panel import GROUP

COLUMNS = [*GROUP, "truth", "first", "last", "direction"]
WITH_WORDS = 10
"""Groups of each arm. The rest of a log's text is too large to hold."""


def first_and_last(votes: pd.DataFrame) -> pd.DataFrame:
    """A row for each agent that the measures score: one of two or more who gave both answers."""
    groups = votes.groupby(GROUP, observed=True)
    seats = votes[[*GROUP, "agent"]].assign(
        group=groups.ngroup(), truth=groups["truth"].transform("first"), first=votes["vote"]
    )
    first, last = (
        seats[(votes["round"] == groups["round"].transform(end)) & votes["vote"].notna()]
        for end in ("min", "max")
    )
    both = first.merge(last[["group", "agent"]].assign(last=last["first"]))
    return both[both["group"].duplicated(keep=False)].astype(dict.fromkeys(COLUMNS[2:5], object))


def flips(seats: pd.DataFrame) -> pd.DataFrame:
    """A tie that includes the truth is neither right nor wrong, and any other tie is wrong."""
    seats, leading, right = seats.dropna(subset="truth"), {}, {}
    for when in ("first", "last"):
        backers = seats.groupby(["group", when]).transform("size")
        top = seats[backers == backers.groupby(seats["group"]).transform("max")]
        leading[when] = top = top.drop_duplicates(["group", when]).set_index("group")
        right[when] = (top[when] == top["truth"]).groupby("group").mean()
    turns = {-1.0: "right_to_wrong", 1.0: "wrong_to_right"}
    found = (right["last"] - right["first"]).map(turns).dropna().to_frame("direction")
    for when, top in leading.items():
        tied = top.loc[found.index, when].sort_values() + " | "
        found[when] = tied.groupby("group").sum().str[:-3]  # Far faster than a join for each.
    return found.join(seats.drop_duplicates("group").set_index("group")[COLUMNS[:3]])[COLUMNS]


def with_words(votes: pd.DataFrame, words: Callable[[pd.Index], pd.DataFrame]) -> pd.DataFrame:
    """The votes, with the texts that `words` finds for the rows of the first groups to go wrong."""
    flipped = flips(first_and_last(votes))
    first = flipped.query("direction == 'right_to_wrong'").groupby("condition").head(WITH_WORDS)
    rows = votes[votes["rep"].isin(first["rep"])].join(first.set_index(GROUP)["direction"], GROUP)
    rows = rows.index[rows["direction"].notna()]
    texts = words(rows).set_axis(rows).astype(object).map(_printable, na_action="ignore")
    return votes.assign(**{name: text.astype("category") for name, text in texts.items()})


def _printable(text: object) -> str:
    """JSON can hold half a character, which no file can, and control codes, which end a cell."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", " ", str(text))
