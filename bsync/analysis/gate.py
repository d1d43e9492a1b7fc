"""The gate: whether agents can do a task at all, judged from their replies with no talk."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from bsync.analysis.variance import variance_explained

LEAST_ON_THE_SUM = 0.75
LEAST_BY_PERSONA = 0.20
LEAST_GAIN_BY_STIMULUS = 0.10
FEWEST_SHUFFLES, MOST_SHUFFLES = 99, 500
LABELS_TO_SHUFFLE = 1_000_000
"""The share by chance varies less the more replies there are, so a large run shuffles less."""


class Explained(NamedTuple):
    """A factor's share of the variance in answers, the share with shuffled labels, and its p."""

    share: float
    chance: float
    p: float

    @classmethod
    def by(cls, answers: pd.DataFrame, factor: pd.Series, held_fixed: pd.Series) -> Self | None:
        """None if the factor does not vary."""
        if factor.nunique() < 2:
            return None
        if len(answers.drop_duplicates()) == 1:
            return cls(0, 0, 1)
        cells = pd.Series(pd.factorize(held_fixed)[0])
        shuffles = min(max(LABELS_TO_SHUFFLE // len(answers), FEWEST_SHUFFLES), MOST_SHUFFLES)
        return cls(*variance_explained(answers, factor, cells, shuffles, seed=0).values())

    def __str__(self) -> str:
        return f"{self.share:.0%} (by chance, {self.chance:.0%})"


@dataclass(frozen=True)
class Gate:
    """`on_the_sum` is the share of first attempts whose numbers summed to 1 as written."""

    replies: int
    on_the_sum: float
    persona: Explained | None
    stimulus: Explained | None

    @classmethod
    def of(cls, answers: pd.DataFrame, about: pd.DataFrame) -> Self:
        """A row of each for every reply: its vector, and its persona, stimulus and on_the_sum."""
        given = answers.dropna()
        persona, stimulus = (about.loc[given.index, name] for name in ("persona", "stimulus"))
        return cls(
            replies=len(about),
            on_the_sum=float(about["on_the_sum"].mean()),
            persona=Explained.by(given, persona, held_fixed=stimulus),
            stimulus=Explained.by(given, stimulus, held_fixed=persona),
        )

    @property
    def personas_are_alike(self) -> bool:
        """Beside a stimulus, which takes its own share, it is enough to beat chance."""
        if not self.persona:
            return False
        least = 0 if self.stimulus else LEAST_BY_PERSONA
        return self.persona.p >= 0.05 or self.persona.share < least

    @property
    def faults(self) -> list[str]:
        """Why the agents fail. With none, they pass."""
        faults = []
        if self.on_the_sum < LEAST_ON_THE_SUM:
            faults.append(f"only {self.on_the_sum:.0%} of replies sum to 1")
        if self.stimulus:
            if self.stimulus.share - self.stimulus.chance < LEAST_GAIN_BY_STIMULUS:
                faults.append(f"what they are shown explains only {self.stimulus} of an answer")
        elif self.personas_are_alike:
            faults.append(f"the persona explains only {self.persona} of an answer")
        return faults
