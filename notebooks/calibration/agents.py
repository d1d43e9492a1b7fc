"""Simulated agents that answer many calls at once: the linear ones, and three that misbehave."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bsync.analysis.divergence import total_variation
from bsync.calls.backends.simulated import SimulatedAgents

Line = np.ndarray | None
"""One line of many messages, [..., category]. None when the messages lack it."""


def dirichlet(alpha: np.ndarray, rng: Generator) -> np.ndarray:
    """Unlike `rng.dirichlet`, this takes a different `alpha` for every draw."""
    draws = rng.standard_gamma(alpha)
    return draws / draws.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Linear(SimulatedAgents):
    """The agents of a `simulated:` model."""

    def reply(self, prior: np.ndarray, own: Line, neighbor: Line, rng: Generator) -> np.ndarray:
        """A drawn reply [..., category] for each prior and the lines that it is shown."""
        return dirichlet(self.tau * self.mean_reply(prior, own, neighbor), rng)


@dataclass(frozen=True)
class Copying(Linear):
    """The weights are the chances of copying each line outright, so the mean reply is Linear's."""

    def reply(self, prior: np.ndarray, own: Line, neighbor: Line, rng: Generator) -> np.ndarray:
        reply = super().reply(prior, None, None, rng)
        luck = rng.random((*reply.shape[:-1], 1))
        if own is not None:
            reply = np.where(luck < self.self, own, reply)
        if neighbor is not None:
            reply = np.where(luck >= 1 - self.peer, neighbor, reply)
        return reply


@dataclass(frozen=True)
class Bounded(Linear):
    """They ignore a neighbor line more than `radius` from their own, in total variation."""

    radius: float = 0.3

    def mean_reply(self, prior: np.ndarray, own: Line, neighbor: Line) -> np.ndarray:
        if own is not None and neighbor is not None:
            # Shown vectors are whole hundredths, so float noise must not decide a tie.
            near = total_variation(own, neighbor).round(9) <= self.radius
            neighbor = np.where(near[..., None], neighbor, prior)
        return super().mean_reply(prior, own, neighbor)


@dataclass(frozen=True)
class Blocked(Linear):
    """Where a neighbor line is shown, their server blocks a reply with an entry above `ceiling`.

    That is sync, peers and the probe, so every comparison loses replies on one side only.
    """

    ceiling: float = 0.7

    def reply(self, prior: np.ndarray, own: Line, neighbor: Line, rng: Generator) -> np.ndarray:
        reply = super().reply(prior, own, neighbor, rng)
        if neighbor is not None:
            reply[reply.max(axis=-1) > self.ceiling] = np.nan
        return reply
