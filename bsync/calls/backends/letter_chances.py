"""The chances of a vote's letters, whether a local model or a server gives them."""

from dataclasses import dataclass

import numpy as np

from bsync.calls.backends.model import Reply
from bsync.errors import notice

LITTLE_MASS = 0.5


def tempered(scores: np.ndarray, temperature: float) -> np.ndarray:
    """From the letters' log-probabilities to their chances among themselves, at a temperature."""
    if not temperature:
        return np.eye(len(scores))[scores.argmax()]
    weights = np.exp((scores - scores.max()) / temperature)
    return weights / weights.sum()


@dataclass
class MassWatch:
    """Warns, once, when over a tenth of a model's votes come from letters that hold little."""

    model: str
    votes: int = 0
    faint: int = 0
    warned: bool = False

    def see(self, reply: Reply) -> None:
        """Count a vote, and warn if the time has come."""
        if reply.mass is None or self.warned:
            return
        self.votes += 1
        if reply.mass < LITTLE_MASS:
            self.faint += 1
        if self.faint >= max(3, self.votes / 10):
            self.warned = True
            notice(
                f"In {self.faint} of the first {self.votes} votes of {self.model}, the letters "
                f"held under {LITTLE_MASS:.0%} of the probability (the last, {reply.mass:.1%}), so "
                "it meant to write something else. Reword the prompt, or turn its thinking off."
            )
