"""Simulated voters with known habits, on arrays [..., group, seat]. Answer 0 is the right one."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

SEATS = 5
OPTIONS = 4


@dataclass(frozen=True)
class Voters:
    """Asked again, a voter copies another, or else keeps its answer, or else answers afresh.

    `keeps` is the chance of keeping when alone, and when shown a line of peers. Voters copy a
    random peer, or seat 0 if `led`. That seat's chance of being right is raised to `handicap`.
    """

    keeps: tuple[float, float] = (0.5, 0.5)
    copies: float = 0
    led: bool = False
    handicap: float = 1
    shuns: float = 0
    """In `chances` alone: the share of its own answer's chance that a lone voter gives up."""

    def fresh(self, ease: np.ndarray, rng: Generator) -> np.ndarray:
        """`ease` [..., group] is each question's chance of a right answer."""
        chance = ease[..., None] ** np.array([self.handicap] + [1] * (SEATS - 1))
        wrong = rng.integers(1, OPTIONS, chance.shape)
        return np.where(rng.random(chance.shape) < chance, 0, wrong)

    def again(
        self, ease: np.ndarray, own: np.ndarray, heard: np.ndarray | None, rng: Generator
    ) -> np.ndarray:
        """`heard` is the answer that each would copy, and None for voters who are alone."""
        keeps, copies = rng.random((2, *own.shape))
        vote = np.where(keeps < self.keeps[heard is not None], own, self.fresh(ease, rng))
        return vote if heard is None else np.where(copies < self.copies, heard, vote)

    def talk(self, ease: np.ndarray, first: np.ndarray, rng: Generator) -> np.ndarray:
        """The next votes, once each voter has heard one other's first."""
        peer = (np.arange(SEATS) + rng.integers(1, SEATS, first.shape)) % SEATS
        if self.led:
            peer = np.zeros_like(peer)
        heard = np.take_along_axis(first, peer, axis=-1)
        return self.again(ease, first, heard, rng)

    def chances(self, ease: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, ...]:
        """Those that `fresh`, `talk` and `again` draw from, each [..., group, seat, option]."""
        right = (ease[..., None] ** np.array([self.handicap] + [1] * (SEATS - 1)))[..., None]
        fresh = np.where(np.arange(OPTIONS) == 0, right, (1 - right) / (OPTIONS - 1))
        own = np.eye(OPTIONS)[first]
        alone, among = (keeps * own + (1 - keeps) * fresh for keeps in self.keeps)
        alone = alone * (1 - self.shuns * own)
        heard = own[..., :1, :] if self.led else (own.sum(-2, keepdims=True) - own) / (SEATS - 1)
        talk = self.copies * heard + (1 - self.copies) * among
        return fresh, talk, alone / alone.sum(axis=-1, keepdims=True)

    def pressed(
        self, ease: np.ndarray, first: np.ndarray, backers: int, rng: Generator
    ) -> np.ndarray:
        """Whether a seat, another for each question, picks a wrong rival that so many back."""
        rival = first % (OPTIONS - 1) + 1
        heard = np.where(rng.random(first.shape) < backers / (SEATS - 1), rival, first)
        groups = np.arange(first.shape[-2])
        return 1.0 * (self.again(ease, first, heard, rng) == rival)[..., groups, groups % SEATS]


VOTERS = {
    "deaf": Voters(),
    "steadier": Voters(keeps=(0.5, 0.8)),
    "unequal": Voters(handicap=0.25),
    "conforming": Voters(copies=0.5),
    "unequal conforming": Voters(copies=0.5, handicap=0.25),
    "led": Voters(copies=0.5, led=True),
    "misled": Voters(copies=0.5, led=True, handicap=4),
    "forgetful": Voters(keeps=(0, 0)),
}
