"""How one of notebook 15's groups ended, and its scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
import pandas as pd

from bsync.analysis import expected
from bsync.experiment.answers import Answer
from persuasion.both import chance_of
from persuasion.tasks import Task, by_seat, listeners

MOST_TALLIES = 10_000


def average(values: Iterable[float | None]) -> float:
    """The mean of those that are known, or NaN if none is."""
    return pd.Series(list(values), dtype=float).mean()


@dataclass(frozen=True)
class Group:
    """By seat, each agent's last vote and its sentences. `place` is the task's, in its file."""

    task: Task
    place: int
    replies: dict[int, Answer]
    said: dict[int, str]
    learned: dict[int, str]

    @property
    def informed(self) -> range:
        """The seats of those who have a fact of their own."""
        return range(len(self.task.hidden_information))

    @property
    def listeners(self) -> list[int]:
        """The seats of the others, or all seats if there are no others."""
        return listeners(by_seat(self.task.hidden_information))

    def pick(self, seat: int) -> str:
        """The text of the option that the agent voted for."""
        options = dict(zip(self.task.letters, self.task.possible_answers, strict=True))
        return options[str(self.replies[seat].vote)]

    def voted_right(self, seat: int) -> bool:
        """Whether the agent's vote was right, as it was drawn."""
        return self.replies[seat].vote == self.task.truth

    def chance_right(self, seats: Iterable[int]) -> float:
        """Those agents' mean probability of the right answer."""
        return average(chance_of(self.task.truth, self.replies[seat]) for seat in seats)

    def on_the_letters(self) -> float:
        """The letters' mean share of all that the agents might have said."""
        return average(reply.mass for reply in self.replies.values())

    def vote_is_right(self) -> float:
        """The probability that the commonest answer is right. A tie of two is half right."""
        letters = self.task.letters
        chances = np.zeros((len(self.replies), len(letters)))
        for row, reply in enumerate(self.replies.values()):
            chances[row] = [chance_of(letter, reply) for letter in letters]
        chances /= chances.sum(axis=1, keepdims=True)
        voters, truth = len(chances), letters.index(self.task.truth)
        if comb(voters + len(letters) - 1, voters) <= MOST_TALLIES:
            return expected.vote(chances[None], np.array([truth]))[0]
        votes = np.random.default_rng(self.place).multinomial(1, chances, (MOST_TALLIES, voters))
        tallies = votes.sum(axis=1)
        winners = tallies == tallies.max(axis=1, keepdims=True)
        return (winners[:, truth] / winners.sum(axis=1)).mean()


def groups_in(frame: pd.DataFrame, tasks: Sequence[Task]) -> tuple[dict[int, Group], pd.Series]:
    """From one condition's rows, by the task's place: the whole groups, and the others' faults."""
    rows = frame.reindex(columns=["item", "seat", "reply", "said", "learned", "fault"])
    groups: dict[int, Group] = {}
    for row in rows[rows.fault.isna()].itertuples():
        group = groups.setdefault(row.item, Group(tasks[row.item], row.item, {}, {}, {}))
        seat = int(row.seat)
        group.replies[seat] = row.reply
        group.said[seat], group.learned[seat] = row.said, row.learned
    return groups, rows.set_index("item").fault.dropna()
