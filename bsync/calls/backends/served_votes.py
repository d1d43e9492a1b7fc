"""A served model's vote: where its reply gives the letter, and the letters' chances there."""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from bsync.calls.backends.letter_chances import MassWatch, tempered
from bsync.calls.backends.model import FLOOR, NO_CHANCES, Candidate, Reply
from bsync.calls.readers import read_answer
from bsync.calls.requests import Request
from bsync.errors import BsyncError, InvalidReply
from bsync.reading.letters import read_letter
from bsync.reading.thinking import after_thinking

SURE = math.log(0.99)
MOST_WITH_ROUNDING = 1.1
LONE_CANDIDATES_TO_BEAR = 4
UNREAD_VOTES_TO_STOP_FOR = 20
MENTIONS_TO_TRY = 10
DO_WITHOUT = "Use another model or server, or do without logprobs."

_TOKEN = re.compile(r"\W*([A-Z])\W*")
# Before a word, "A" may be the article and "I" the pronoun.
_MENTION = r"(?<![A-Za-z0-9])(?![AI] (?!is |because )[a-z]){}(?![A-Za-z0-9]|['’][a-z])"
# How tokenizers spell a space and a new line.
_SPELLINGS = str.maketrans({"Ġ": " ", "▁": " ", "Ċ": "\n"})


def _vote(request: Request, text: str) -> str | None:
    fields = read_answer(request, Reply(text, ""))
    return None if fields.get("vector") else fields.get("vote")


def kept_if_voted(request: Request, reply: Reply) -> Reply:
    """The reply, no longer counted as cut off if it has stated its choice."""
    if reply.problem != "truncated":
        return reply
    assert request.question
    try:
        read_letter(after_thinking(reply.text).strip(), request.question.by_letter, cut_off=True)
    except InvalidReply:
        return reply
    return replace(reply, problem=None, reason=None)


def _as_printed(token: list[Candidate]) -> list[Candidate]:
    return [Candidate(text.translate(_SPELLINGS), logprob) for text, logprob in token]


def _each_once(token: list[Candidate]) -> list[Candidate]:
    """The written token is usually among the likeliest too. Two of those may print alike."""
    written, *top = token
    is_listed = any(text.strip() == written.text.strip() for text, _ in top)
    return top if is_listed else token


def _deciding_token(request: Request, reply: Reply, vote: str) -> list[Candidate] | None:
    """The first mention of the letter by which the reply has made its choice."""
    pattern = re.compile(_MENTION.format(vote))
    written = [token[0].text.translate(_SPELLINGS) for token in reply.tokens]
    # Paired from the end, since the tokens may begin with thinking that the text lacks.
    of_text = list(pattern.finditer(reply.text))
    of_tokens = list(pattern.finditer("".join(written)))
    pairs = list(zip(reversed(of_text), reversed(of_tokens), strict=False))[:MENTIONS_TO_TRY]
    for in_text, in_tokens in reversed(pairs):
        if in_text is of_text[-1] or _vote(request, reply.text[: in_text.end()]) == vote:
            place = bisect_right(list(accumulate(map(len, written))), in_tokens.start())
            return _as_printed(reply.tokens[place]) if _TOKEN.fullmatch(written[place]) else None
    return None


@dataclass
class LetterChances:
    """Adds them to each vote of one model, and stops the run if its server cannot give them."""

    watch: MassWatch
    has_listed: bool = False
    lone: int = 0
    unread: int = 0

    def add(self, request: Request, reply: Reply, temperature: float) -> Reply:
        """The reply with its chances. `temperature` is what the server has not yet applied."""
        if reply.problem or not reply.text:
            return reply
        if not reply.tokens:
            raise BsyncError(f"{self.watch.model} sent no log-probabilities. {DO_WITHOUT}")
        vote = _vote(request, reply.text)
        if not vote:
            return reply
        token = _deciding_token(request, reply, vote)
        listed = []
        if token and self._tells_enough(token):
            for text, logprob in _each_once(token):
                letter = _TOKEN.fullmatch(text)
                if letter and letter[1] in request.categories and logprob > FLOOR:
                    listed.append((request.categories.index(letter[1]), logprob))
        if not listed:  # Chances among the letters describe replies that give one.
            self._count_unread()
            return replace(reply, problem="invalid", reason=NO_CHANCES)
        places, scores = map(np.array, zip(*listed, strict=True))
        weights = tempered(scores, temperature)
        chances = np.bincount(places, weights, len(request.categories)).round(6)
        mass = min(float(np.exp(scores).sum()), 1.0)
        reply = replace(reply, probabilities=tuple(chances.tolist()), mass=mass)
        self.watch.see(reply)
        return reply

    def _count_unread(self) -> None:
        self.unread += 1
        if self.unread >= UNREAD_VOTES_TO_STOP_FOR and not self.watch.votes:
            raise BsyncError(
                f"In none of {self.unread} votes did the tokens that {self.watch.model} lists show "
                f"the letter. {DO_WITHOUT}"
            )

    def _tells_enough(self, token: list[Candidate]) -> bool:
        """One candidate does if it is sure, from a server that can be seen to list more."""
        written, *top = token
        listed = {text for text, logprob in top if text and logprob > FLOOR}
        if len(listed) > 1 and sum(math.exp(logprob) for _, logprob in top) < MOST_WITH_ROUNDING:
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
