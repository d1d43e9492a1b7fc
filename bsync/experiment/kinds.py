"""The kinds of answer, and how each is asked for, shown, pooled and compared."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bsync.errors import BsyncError
from bsync.experiment.draws import shuffled
from bsync.experiment.messages import TEMPLATES, Message, standard

ReplyFormat = Literal["json", "forced_json", "digits", "sentence", "letter", "text", "schema"]
Vector = tuple[float, ...]
Options = Mapping[str, str]
"""Each category, or each letter with its option's text."""


SUM_TOLERANCE = 0.05
HUNDREDTHS = [count / 100 for count in range(101)]


def sums_to(total: Any, scale: float) -> Any:
    """Whether a total, or each in an array, is within 5% of `scale`."""
    return abs(total / scale - 1) <= SUM_TOLERANCE + 1e-9


def repeats(answer: Vector, line: Vector) -> bool:
    """Whether an answer has the very numbers of a message's line."""
    return math.dist(answer, line) < 1e-6


def as_shown(vectors: ArrayLike) -> np.ndarray:
    """Round along the last axis to two decimals that sum to 1.00, by largest remainder."""
    # Rounding first keeps float noise from deciding between equal remainders.
    hundredths = np.round(np.asarray(vectors, dtype=float) * 100, 9)
    floors = np.floor(hundredths)
    order = np.argsort(np.round(floors - hundredths, 9), axis=-1, kind="stable")
    spare = 100 - floors.sum(axis=-1, keepdims=True)
    return (floors + (np.argsort(order, axis=-1) < spare)) / 100


@lru_cache(maxsize=256)  # A message has only 101 numbers to choose from.
def _two_decimals(value: float) -> str:
    return f"{value:.2f}"


def with_keys(vector: Vector, options: Options) -> str:
    """A vector written as a reply is, with each category before its number."""
    keys = (json.dumps(name, ensure_ascii=False) for name in options)
    pairs = (f"{key}: {_two_decimals(value)}" for key, value in zip(keys, vector, strict=True))
    return "{" + ", ".join(pairs) + "}"


def _one_as_shown(vector: Sequence[float]) -> Vector:
    """`as_shown` for a single vector, on which NumPy would take five times as long."""
    if min(vector) < 0 or not abs(sum(vector) - 1) < 1e-6:
        raise BsyncError(
            f"A vector in a message must sum to 1, and {np.round(vector, 3)} does not. Scale it."
        )
    counts, remainders = [], []
    for value in vector:
        count, remainder = divmod(round(value * 100 * 1e9), 10**9)  # In billionths of a hundredth.
        counts.append(count)
        remainders.append(remainder)
    by_remainder = sorted(range(len(counts)), key=remainders.__getitem__, reverse=True)
    for place in by_remainder[: 100 - sum(counts)]:
        counts[place] += 1
    return tuple([HUNDREDTHS[count] for count in counts])


class Kind:
    """What is common to all answers."""

    name: str
    reply_format: ReplyFormat
    """How a served model replies. A local one may be held to a form of it."""
    field: str
    """The field of a call that holds the answer."""
    message: Message
    lines: set[str | None] = {None, "reply", "group"}
    """What an arm's two lines can show."""
    distance: str | None = None
    """Where the user's choice of divergence does not apply."""

    def pool(self, answers: Sequence[Any], *identity: object) -> Any:
        """Several agents' answers, as the peers' line holds them."""
        return tuple(answers)

    def rounded(self, line: Any) -> Any:
        """A line of a message, as exactly as it is shown."""
        return line

    def write(self, line: Any, options: Options) -> str:
        """A line of a message, in words."""
        raise NotImplementedError

    def is_copy(self, answer: Any, own: Any, peers: Any) -> bool:
        """Whether an answer merely repeats one of its message's lines."""
        return answer in (own, *(peers or ()))


class Distribution(Kind):
    """A probability for each category. Peers arrive as one mean."""

    name = "distributions"
    reply_format = "json"
    field = "vector"
    message = standard("own", "neighbor", "weight_both", alone="weight_own")
    lines = Kind.lines | {"blend", "random", "aside"}

    def pool(self, answers: Sequence[Vector], *identity: object) -> np.ndarray:
        return np.add.reduce(np.array(answers)) / len(answers)  # `mean`, in a third of its time.

    def rounded(self, line: Sequence[float] | np.ndarray) -> Vector:
        return _one_as_shown(line.tolist() if isinstance(line, np.ndarray) else line)

    def write(self, line: Vector, options: Options) -> str:
        return "[" + ", ".join(map(_two_decimals, line)) + "]"

    def is_copy(self, answer: Vector, own: Vector, peers: Vector | None) -> bool:
        return repeats(answer, own) or bool(peers and repeats(answer, peers))


class Sentence(Kind):
    """Open text, compared by its embedding. Sentences cannot be blended, so sync shows its own."""

    name = "open text"
    reply_format = "sentence"
    field = "sentence"
    message = standard("own_sentence", "neighbor_sentences", "weight_both", alone="weight_own")
    lines = Kind.lines | {"blend", "aside"}
    distance = "cosine"

    def write(self, line: str | Sequence[str], options: Options) -> str:
        return " ".join(f'"{sentence}"' for sentence in ([line] if isinstance(line, str) else line))


class Choice(Kind):
    """One letter. Nothing tells an agent to follow, and no place in the line belongs to a seat."""

    name = "questions"
    reply_format = "letter"
    field = "vote"
    message = standard("own_vote", "neighbor_votes", "again")
    lines = Kind.lines | {"rival"}

    def pool(self, answers: Sequence[str], *identity: object) -> tuple[str, ...]:
        return tuple(shuffled(answers, "peers", *identity))

    def write(self, line: Sequence[str], options: Options) -> str:
        return "; ".join(TEMPLATES["option"].format(letter=v, text=options[v]) for v in line)


DISTRIBUTION, SENTENCE, CHOICE = Distribution(), Sentence(), Choice()
