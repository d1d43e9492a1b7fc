"""A served model's vote: where its reply gives the letter, and the letters' chances there."""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from bsync.calls.backends.base import NO_CHANCES, Candidate, MassWatch, Reply, tempered
from bsync.calls.readers import read_answer
from bsync.errors import BsyncError
from bsync.experiment.prompts import Request
from bsync.reading.replies import after_thinking

FLOOR = -9999
SURE = math.log(0.99)
MOST_WITH_ROUNDING = 1.1
LONE_CANDIDATES_TO_BEAR = 4
MENTIONS_TO_TRY = 10
DO_WITHOUT = "Use another model or server, or do without logprobs."

_TOKEN = re.compile(r"\W*([A-Z])\W*")
# Before a word, "A" may be the article and "I" the pronoun.
_MENTION = r"(?<![A-Za-z0-9])(?![AI] (?!is |because )[a-z]){}(?![A-Za-z0-9]|['’][a-z])"
_OPENING = r"\W*(?i:(?:the |my )?(?:correct |final )?answer(?: is)?\W*)?"


def _vote(request: Request, text: str) -> str | None:
    fields = read_answer(request, Reply(text, ""))
    return None if fields.get("vector") else fields.get("vote")


def kept_if_voted(request: Request, reply: Reply) -> Reply:
    """A reply that opens with its letter loses nothing to the token cap."""
    vote = reply.problem == "truncated" and _vote(request, reply.text)
    if vote and re.match(_OPENING + _MENTION.format(vote), after_thinking(reply.text)):
        return replace(reply, problem=None, reason=None)
    return reply


def _deciding_token(request: Request, reply: Reply, vote: str) -> list[Candidate] | None:
    """The first mention of the letter by which the reply has made its choice."""
    pattern, written = re.compile(_MENTION.format(vote)), [token[0].text for token in reply.tokens]
    # Paired from the end, since the tokens may begin with thinking that the text lacks.
    found = (list(pattern.finditer(text))[::-1] for text in (reply.text, "".join(written)))
    pairs = list(zip(*found, strict=False))[:MENTIONS_TO_TRY]
    for in_text, in_tokens in reversed(pairs):
        if in_text is pairs[0][0] or _vote(request, reply.text[: in_text.end()]) == vote:
            place = bisect_right(list(accumulate(map(len, written))), in_tokens.start())
            return reply.tokens[place] if _TOKEN.fullmatch(written[place]) else None
    return None


@dataclass
class LetterChances:
    """Adds them to each vote of one model, and stops the run if its server cannot give them."""

    watch: MassWatch
    tempers: bool
    has_listed: bool = False
    lone: int = 0

    def add(self, request: Request, reply: Reply) -> Reply:
        if reply.problem or not reply.text:
            return reply
        if not reply.tokens:
            raise BsyncError(f"{self.watch.model} sent no log-probabilities. {DO_WITHOUT}")
        if not (vote := _vote(request, reply.text)):
            return reply
        token = _deciding_token(request, reply, vote) or []
        listed = {
            text: (request.categories.index(letter[1]), logprob)
            for text, logprob in (token if token and self._tells_enough(token) else ())
            if (letter := _TOKEN.fullmatch(text)) and letter[1] in request.categories
            if logprob > FLOOR
        }
        if not listed:  # Chances among the letters describe replies that give one.
            return replace(reply, problem="invalid", reason=NO_CHANCES)
        places, scores = map(np.array, zip(*listed.values(), strict=True))
        # Servers report them before the temperature, which the vote was drawn at.
        weights = tempered(scores, request.temperature if self.tempers else 1)
        chances = np.bincount(places, weights, len(request.categories)).round(6)
        mass = min(float(np.exp(scores).sum()), 1.0)
        reply = replace(reply, probabilities=tuple(chances.tolist()), mass=mass)
        self.watch.see(reply)
        return reply

    def _tells_enough(self, token: list[Candidate]) -> bool:
        """One candidate does if it is sure, from a server that can be seen to list more."""
        written, *top = token
        listed = {text: math.exp(logprob) for text, logprob in top if text and logprob > FLOOR}
        if len(listed) > 1 and sum(listed.values()) < MOST_WITH_ROUNDING:
            self.has_listed = True
            return True
        self.lone += 1
        may_yet = len(top) == 1 and written.logprob > SURE and self.lone <= LONE_CANDIDATES_TO_BEAR
        if not (self.has_listed or may_yet):
            raise BsyncError(
                f"{self.watch.model} sent log-probabilities for one candidate at most, or that "
                f"add up to over 1, and so say nothing of the other letters. {DO_WITHOUT}"
            )
        return written.logprob > SURE and len(listed) < 2
