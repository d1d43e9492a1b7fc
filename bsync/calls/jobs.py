"""One request of a conversation, from when it is yielded until it is answered."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from string import ascii_uppercase as LETTERS
from typing import Any

from msgspec import structs

from bsync.calls.backends.function import unwrapped
from bsync.calls.backends.simulated import SimulatedModel
from bsync.calls.lines import Asked
from bsync.calls.log import Log
from bsync.calls.readers import json_in, read_answer
from bsync.calls.requests import Request, instruction_for, is_free, with_instruction
from bsync.errors import InvalidReply
from bsync.experiment.answers import Answer, Call
from bsync.experiment.asks import Ask
from bsync.experiment.conversations import Dialogue
from bsync.experiment.draws import seed_from
from bsync.experiment.kinds import ReplyFormat
from bsync.experiment.pictures import Picture
from bsync.experiment.tasks import Question
from bsync.reading.thinking import after_thinking


def text_of(call: Call) -> str:
    """What a model said, after any thinking."""
    if call.is_drawn_here:
        return f"Answer: {call.vote}"
    try:
        return after_thinking(call.reply).strip()
    except InvalidReply:
        return ""


@dataclass(eq=False, slots=True)
class Job:
    """`attempts` are its calls so far, as its `read` judges them. A simulated job has no log."""

    dialogue: Dialogue
    ask: Ask
    model: str
    reply_format: ReplyFormat
    pictures: tuple[Picture, ...]
    log: Log | None
    key: str
    attempts: list[Call] = field(default_factory=list)
    value: Any = None
    is_real: bool = True
    """A rehearsal's jobs are not, and no check counts them."""
    is_counted: bool = False

    @property
    def asked(self) -> Asked:
        """What its log says of it."""
        added = instruction_for(self.ask, self.model, self.reply_format)
        return Asked(self.ask, self.reply_format, self.pictures, added)

    def request(self) -> Request:
        """Its next attempt, as the model gets it."""
        ask = self.ask
        letters = tuple(LETTERS[: len(ask.options)])
        persona = ask.persona
        if persona is None:
            role, text = ask.turns[0]
            persona = text if role == "system" else ""
        return Request(
            turns=with_instruction(ask.turns, self.asked.added),
            reply_format=self.reply_format,
            categories=letters or ask.categories,
            temperature=ask.temperature,
            seed=self._seed(),
            max_tokens=ask.max_tokens,
            pictures=self.pictures,
            schema=ask.schema,
            question=self.question(),
            persona=persona,
            shown=ask.shown,
            function=unwrapped(ask.model) if callable(ask.model) else None,
        )

    def _seed(self) -> int:
        # A server's empty reply is more likely its own fault than the sample's: keep the seed.
        redrawn = sum(call.status != "empty" or is_free(self.model) for call in self.attempts)
        if callable(self.ask.seed):
            return self.ask.seed(redrawn)
        if self.ask.seed is not None and not redrawn:
            return self.ask.seed
        return seed_from(self.key, redrawn)

    def question(self) -> Question | None:
        """The options, and for simulated agents the right one, in whichever order they stand."""
        ask, item, right = self.ask, self.dialogue.item, None
        if ask.question or not ask.options:
            return ask.question
        if isinstance(item, Question) and item.answer:
            letters = dict(zip(ask.options, LETTERS, strict=False))
            right = letters.get(item.by_letter.get(item.answer, ""))
        return Question(self.dialogue.identity[0], ask.options, right)

    def simulate(self, agents: SimulatedModel) -> Call:
        """Its next attempt, answered on the spot."""
        request = self.request()
        reply = agents.reply(request)
        found = read_answer(request, reply)
        call = Call(reply=reply.text, model=self.model, served=reply.served, **found)
        if call.vote:  # Its probabilities are its own, as a local model's are.
            return structs.replace(call, reply=text_of(call), mass=1.0)
        return call

    def hear(self, call: Call) -> None:
        """Take the call as the next attempt. It is invalid if `read` finds nothing in it."""
        if call.status == "valid" and self.ask.read:
            with self.dialogue.blamed(), suppress(ValueError):
                self.value = self.ask.read(text_of(call))
            if self.value is None:
                call = structs.replace(call, status="invalid", reason="`read` found no value in it")
        self.attempts.append(call)

    def answer(self) -> Answer:
        """What the conversation is handed, once the job is settled."""
        call = self.attempts[-1]
        text = text_of(call)
        if call.status != "valid":
            return Answer(text, call.status, mass=call.mass)
        by_letter = None
        if call.vote and call.vector:
            by_letter = dict(zip(LETTERS, call.vector, strict=False))
        return Answer(text, "valid", call.vote, by_letter, call.mass, self.value_of(call))

    def value_of(self, call: Call) -> Any:
        """What its valid call gives, by its `read`, `schema` or `categories`."""
        if self.ask.read or call.vote:
            return self.value
        if self.ask.schema:
            return json_in(text_of(call))
        return call.sentence or call.vector

    def as_a_check(self, log: Log) -> "Job":
        """The same request, to be kept in that log where no conversation reads it."""
        ask, key = replace(self.ask, read=None, tags=None, seed=None), log.spare_key()
        return Job(self.dialogue, ask, self.model, self.reply_format, self.pictures, log, key)
