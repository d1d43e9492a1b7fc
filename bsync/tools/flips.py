"""The groups whose commonest answer turned wrong or right, from a frame of votes."""

import re
from collections.abc import Callable
from functools import cached_property
from string import ascii_uppercase

import pandas as pd

from bsync.analysis import shares
from bsync.analysis.panel import GROUP, KEYS

LETTERS = tuple(ascii_uppercase)
COLUMNS = [*GROUP, "truth", "first", "last", "direction"]
TIE = " | "
# A page that shows more than this is too slow to open.
MOST_LISTED = 1_000
MOST_REPLIES = 50_000
MOST_CHARACTERS = 5_000_000
LONGEST_TEXT = 4_000
SHORTEST_CUT = 200
ALWAYS_LISTED = 3


class Ballots:
    """Every vote of a run or a log, and what a report works out from them, once.

    Attributes:
        votes: A row for each arm, group, round and agent, with any chances by letter.
        replies: The votes of the flips that a page lists, once `quote` has added their words.
    """

    def __init__(self, votes: pd.DataFrame, clusters: pd.Series | None = None) -> None:
        self.votes = votes.filter([*KEYS, "model", "vote", "truth", *LETTERS])
        self.clusters = clusters
        self.replies = self.votes.head(0)

    @cached_property
    def has_truth(self) -> bool:
        """Whether any group has a right answer."""
        return bool(self.votes["truth"].notna().any())

    @cached_property
    def seats(self) -> pd.DataFrame:
        """Each agent's first answer and its last."""
        return first_and_last(self.votes)

    @cached_property
    def flips(self) -> pd.DataFrame:
        """A row for each group that turned wrong or right."""
        return flips(self.seats)

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The flips that a page lists. If they are too many, the first of each kind."""
        sizes = self.votes.groupby(GROUP, observed=True).size().rename("replies")
        turn = self.flips.groupby(["condition", "direction"], observed=True).cumcount()
        in_turn = self.flips.assign(turn=turn).sort_values("turn", kind="stable").head(MOST_LISTED)
        replies = in_turn.join(sizes, on=GROUP)["replies"].cumsum()
        fits = (replies <= MOST_REPLIES) | (in_turn["turn"] < ALWAYS_LISTED)
        return self.flips[self.flips.index.isin(in_turn.index[fits])]

    def quote(self, words: Callable[[pd.Index], pd.DataFrame]) -> None:
        """Keep what was said in the listed flips.

        `words` takes labels of `votes`, and gives those rows' `place`, `asked` or `said`.
        """
        if not self.has_truth:
            return
        rows = self.votes[self.votes["rep"].isin(self.listed["rep"])]
        directions = rows[GROUP].join(self.listed.set_index(GROUP)["direction"], GROUP)["direction"]
        rows = rows[directions.notna()]
        texts = words(rows.index).set_axis(rows.index).astype(object)
        texts = texts.map(_printable, na_action="ignore")
        if "said" in texts:
            texts["said"] = _cut_to_fit(texts["said"])
        self.replies = rows.join(texts)

    @cached_property
    def _units(self) -> pd.Series:
        """By group, the independent unit that it belongs to: its cluster, or else itself."""
        groups = pd.Index(self.votes["rep"].drop_duplicates())
        if self.clusters is None:
            return groups.to_series().astype(object)
        return pd.Series(pd.factorize(self.clusters.loc[groups], sort=True)[0], groups)

    def share(self, events: pd.Series, trials: pd.Series | int = 1) -> shares.Measured:
        """Events over trials, both by group, with an interval from the independent units."""
        counts = pd.DataFrame({"events": events, "trials": trials}).dropna().astype(float)
        sums = counts.groupby(self._units.loc[counts.index].to_numpy()).sum()
        sums = sums.reindex(self._units.unique()).fillna(0)
        return shares.share(sums["events"].to_numpy(), sums["trials"].to_numpy())


def first_and_last(votes: pd.DataFrame) -> pd.DataFrame:
    """A row for each agent that the measures score: one of two or more who gave both answers."""
    groups = votes.groupby(GROUP, observed=True)
    seats = votes[[*GROUP, "agent"]].assign(
        group=groups.ngroup(), truth=groups["truth"].transform("first"), first=votes["vote"]
    )
    has_voted = votes["vote"].notna()
    first = seats[has_voted & (votes["round"] == groups["round"].transform("min"))]
    last = seats[has_voted & (votes["round"] == groups["round"].transform("max"))]
    both = first.merge(last[["group", "agent"]].assign(last=last["first"]))
    both = both[both["group"].duplicated(keep=False)]
    return both.astype({"truth": object, "first": object, "last": object})


def _commonest(seats: pd.DataFrame, when: str) -> pd.DataFrame:
    """By group, a seat for each answer that no other outnumbers at that time."""
    backers = seats.groupby(["group", when]).transform("size")
    leading = seats[backers == backers.groupby(seats["group"]).transform("max")]
    return leading.drop_duplicates(["group", when]).set_index("group")


def flips(seats: pd.DataFrame) -> pd.DataFrame:
    """The groups that turned, from `first_and_last`.

    A tie that includes the truth is neither right nor wrong, and any other tie is wrong.
    """
    seats = seats.dropna(subset="truth")
    leading, right = {}, {}
    for when in ("first", "last"):
        leading[when] = _commonest(seats, when)
        right[when] = (leading[when][when] == leading[when]["truth"]).groupby("group").mean()
    turns = {-1.0: "right_to_wrong", 1.0: "wrong_to_right"}
    found = (right["last"] - right["first"]).map(turns).dropna().to_frame("direction")
    for when, answers in leading.items():
        tied = answers.loc[found.index, when].sort_values() + TIE
        # Summing the texts is far faster than a join for each group.
        found[when] = tied.groupby("group").sum().str[: -len(TIE)]
    groups = seats.drop_duplicates("group").set_index("group")[[*GROUP, "truth"]]
    return found.join(groups)[COLUMNS]


def _cut_to_fit(said: pd.Series) -> pd.Series:
    """Long replies lose their middle, since an answer stands at the start or at the end."""
    most = LONGEST_TEXT
    lengths = said.dropna().astype(str).str.len()
    while most > SHORTEST_CUT and lengths.clip(upper=most).sum() > MOST_CHARACTERS:
        most //= 2

    def ends_of(text: str) -> str:
        return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"

    return said.map(ends_of, na_action="ignore")


def _printable(text: object) -> str:
    """JSON can hold half a character, which no file can, and control codes, which end a cell."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", " ", str(text))
