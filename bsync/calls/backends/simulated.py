"""Agents whose true weights are known: they draw a distribution, or a vote."""

import json
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, softmax

from bsync.calls.backends.model import Reply
from bsync.calls.requests import Request
from bsync.errors import BsyncError, suggestion
from bsync.experiment.draws import uniform
from bsync.experiment.kinds import CHOICE
from bsync.experiment.tasks import Question

SENTENCE = "That is how it seems to me."


@lru_cache(maxsize=4096)
def persona_prior(persona: str, categories: int, spread: float) -> np.ndarray:
    """Softmax of `spread` times standard normal scores that the persona's name fixes."""
    scores = ndtri([uniform("prior", persona, category) for category in range(categories)])
    return softmax(spread * scores)


def question_prior(persona: str, question: Question, spread: float, skill: float) -> np.ndarray:
    """The right answer's score is raised by 0 to twice `skill`, so some questions are easier."""
    scores = np.log(persona_prior(f"{persona} {question.text}", len(question.options), spread))
    right = np.array([letter == question.answer for letter in question.by_letter])
    return softmax(scores + right * 2 * skill * uniform("ease", question.text))


@dataclass(frozen=True)
class SimulatedAgents:
    """Replies are Dirichlet(tau * mean), so a larger `tau` is less noise."""

    self: float = 0.0
    peer: float = 0.0
    tau: float = 30.0
    spread: float = 0.5
    skill: float = field(default=1.5, kw_only=True)

    @classmethod
    def parse(cls, text: str) -> Self:
        """The agents that a text such as "self=0.3,peer=0.2" describes."""
        names = [setting.name for setting in fields(cls)]
        values: dict[str, float] = {}
        for setting in filter(str.strip, text.split(",")):
            name, _, value = (part.strip() for part in setting.partition("="))
            if name not in names:
                raise BsyncError(f"Simulated agents have no '{name}'. {suggestion(name, names)}")
            if name in values:
                raise BsyncError(f"simulated: '{name}' is given twice.")
            try:
                values[name] = float(value)
            except ValueError:
                raise BsyncError(f"simulated: '{name}' needs a number, as in {name}=0.3.") from None
        agents = cls(**values)
        if not (agents.self >= 0 and agents.peer >= 0 and agents.self + agents.peer <= 1 + 1e-12):
            raise BsyncError("simulated: self and peer must be 0 or more, and sum to 1 or less.")
        if not (0.1 <= agents.tau < np.inf and 0 <= agents.spread < np.inf):
            raise BsyncError("simulated: tau must be 0.1 or more, spread 0 or more, both finite.")
        if not abs(agents.skill) <= 100:
            raise BsyncError("simulated: skill must be between -100 and 100.")
        return agents

    def mean_reply(
        self, prior: np.ndarray, own: np.ndarray | None, neighbor: np.ndarray | None
    ) -> np.ndarray:
        """The expected reply. A vector that is not shown leaves its weight with the prior."""
        mean = prior
        if own is not None:
            mean = mean + self.self * (own - prior)
        if neighbor is not None:
            mean = mean + self.peer * (neighbor - prior)
        return np.maximum(mean, 0)


def _as_vector(line: Any, request: Request) -> np.ndarray | None:
    """A line of the message, if it is shown. Votes count as each letter's share."""
    if not line:
        return None
    if request.shown.kind is CHOICE:
        return np.array([line.count(letter) / len(line) for letter in request.categories])
    return np.array(line)


class SimulatedModel:
    """Answers on the spot. Its replies cost nothing, so they meet no queue and no log."""

    def __init__(self, agents: SimulatedAgents) -> None:
        self.agents = agents

    def reply(self, request: Request) -> Reply:
        """One fixed sentence, or the probabilities of the request's categories as JSON."""
        if request.reply_format == "text":
            return Reply(SENTENCE, served="simulated")
        agents, shown, names = self.agents, request.shown, request.categories
        if request.question:
            prior = question_prior(request.persona, request.question, agents.spread, agents.skill)
        else:
            prior = persona_prior(request.persona, len(names), agents.spread)
        own, peers = _as_vector(shown.own, request), _as_vector(shown.peers, request)
        mean = agents.mean_reply(prior, own, peers)
        if not request.question:
            mean = np.random.default_rng(request.seed).dirichlet(agents.tau * mean)
        # For a question these are the probabilities that its vote is drawn from.
        return Reply(json.dumps(dict(zip(names, mean.tolist(), strict=True))), served="simulated")
