"""What notebooks 14 and 15 both do: carry on a chat, read a vote, and withhold a verdict."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from bsync.experiment.answers import Answer
from bsync.notebook import Estimate, signed

Chat = list[dict[str, str]]
LEAST_ON_THE_LETTERS = 0.8


def chosen_second(second_model: str | None, ours: str, is_our_study: bool) -> str | None:
    """The second model. "auto" is `ours` in our own study, and none in any other."""
    if second_model != "auto":
        return second_model
    return ours if is_our_study else None


def suffixes(names: Iterable[str]) -> dict[str, str]:
    """For each of one or two models, what ends the names that its results are published as."""
    return dict(zip(names, ("", "_second"), strict=False))


def any_simulated(models: Iterable[str]) -> bool:
    """Whether any of the models is simulated, and so cannot read."""
    return any(model.startswith("simulated:") for model in models)


def then(chat: Chat, text: str, role: str = "user") -> Chat:
    """The chat, with one more turn."""
    return [*chat, {"role": role, "content": text}]


def chance_of(letter: str, reply: Answer) -> float:
    """The reply's probability for that letter. One with no probabilities counts as it was drawn."""
    if reply.probabilities:
        return reply.probabilities.get(letter, 0.0)
    return float(reply.vote == letter)


def doubt_about_replies(frame: pd.DataFrame, on_the_letters: float, where: str = "") -> str | None:
    """Why the replies behind a collected frame support no verdict, or None if they do.

    `on_the_letters` is the letters' mean share of the probability, in the worst condition.
    `where` opens the reason, if the frame is only part of a model's replies.
    """
    counts = frame.attrs["replies"]
    if counts["asked_again"] > counts["replies"] / 10:
        return f"{where} over a tenth of the replies had to be asked for again".strip()
    if on_the_letters < LEAST_ON_THE_LETTERS:
        return f"in one condition the letters held only {on_the_letters:.1%} of the probability"
    return None


def unless_doubted(estimate: Estimate, doubt: str | None) -> Estimate:
    """The estimate. If there is a doubt, that takes the place of its verdict."""
    return replace(estimate, verdict=None, note=doubt) if doubt else estimate


def without_unit(gap: Estimate) -> str:
    """A gap in points, such as "+6 [+2, +9]", for a list or a table that names the unit once."""
    return re.sub(" points?", "", signed(gap))
