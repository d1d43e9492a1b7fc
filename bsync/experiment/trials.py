"""One group in one arm of an experiment: its draws, and the words of its requests."""

import json
import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from bsync.experiment.answers import Answer
from bsync.experiment.arms import SHARED
from bsync.experiment.asks import NOTHING_SHOWN, Ask, Shown, Turns
from bsync.experiment.design import Experiment, Slot
from bsync.experiment.draws import one_of, uniforms
from bsync.experiment.kinds import DISTRIBUTION, Options, ReplyFormat, Vector, with_keys
from bsync.experiment.messages import ASIDES, TEMPLATES
from bsync.experiment.pictures import PLACE


@lru_cache(maxsize=256)
def how_to_answer(reply_format: ReplyFormat, categories: tuple[str, ...]) -> str:
    """The source's instruction for a reply in that format."""
    template = TEMPLATES["json" if reply_format == "forced_json" else reply_format]
    keys = json.dumps(list(categories), ensure_ascii=False)[1:-1]
    return template.format(categories=", ".join(categories), keys=keys, count=len(categories))


def aside_for(categories: int, *identity: object) -> str:
    """An irrelevant sentence, about as long as the peers' line with that many categories."""
    length = len(TEMPLATES["neighbor"].format(peers=DISTRIBUTION.write((0,) * categories, {})))
    gap = min(abs(len(aside) - length) for aside in ASIDES)
    nearest = [aside for aside in ASIDES if abs(len(aside) - length) == gap]
    return one_of(nearest, "aside", *identity)


def _opening(experiment: Experiment, rep: int, model: str) -> str:
    """The prompt up to its message."""
    task, reply_format = experiment.task, experiment.reply_format(model)
    stimulus = task.stimulus(rep)
    paragraphs = [task.instruction] if task.instruction else []
    if stimulus and stimulus.text:
        paragraphs.append(TEMPLATES["passage"].format(text=stimulus.text))
    if task.questions:
        paragraphs.append(experiment.questions[rep].prompt)
    is_held_to_a_letter = reply_format == "letter" and model.startswith("local:")
    if not is_held_to_a_letter:
        paragraphs.append(how_to_answer(reply_format, task.categories))
    opening = "\n\n".join(paragraphs)
    if stimulus and stimulus.picture:
        opening = PLACE + opening.replace(PLACE, "")
    return opening


@lru_cache(maxsize=1024)  # Each call of each arm asks for it.
def _without_a_message(experiment: Experiment, rep: int, seat: int) -> Ask:
    """What all of a seat's requests have in common."""
    task = experiment.task
    model, persona = experiment.group.model(seat), task.persona(rep, seat)
    stimulus = task.stimulus(rep)
    question = experiment.questions[rep] if task.questions else None
    return Ask(
        model,
        turns=(("system", persona.prompt), ("user", _opening(experiment, rep, model))),
        temperature=experiment.temperature_of(persona),
        pictures=(stimulus.picture,) if stimulus and stimulus.picture else (),
        options=question.options if question else (),
        categories=task.categories,
        reply_format=experiment.reply_format(model),
        persona=persona.name,
        question=question,
    )


class Trial:
    """What a protocol is given: repetition `rep` of an experiment, in the arm named `arm`.

    Attributes:
        seats: The agents that a model answers for.
        hears: For each seat, the seats that it hears.
        scripted: The fixed answer of each stubborn seat.
        messages: The rounds that show a message.
        has_vectors: Whether the answers are distributions, and not votes or sentences.
    """

    def __init__(self, experiment: Experiment, arm: str, rep: int, rounds: int) -> None:
        self.experiment, self.arm, self.rep, self.rounds = experiment, arm, rep, rounds
        self.seats, self.hears = experiment.group.seats, experiment.group.hears
        self.messages = {} if arm == SHARED else experiment.messages
        self.has_vectors = experiment.kind is DISTRIBUTION
        stubborn = range(len(self.seats), experiment.agents)
        self.scripted = {seat: experiment.stubborn_vote(rep) for seat in stubborn}
        self._options = experiment.options(rep)
        self._latest: tuple[Shown, Ask | None, Turns] = NOTHING_SHOWN, None, ()

    @property
    def stretches(self) -> list[tuple[int, range]]:
        """The rounds that can be asked at once, each after the round that their message is from.

        The first stretch has no message, and so comes after round 0.
        """
        built = sorted({after for shown, after in self.messages.items() if shown <= self.rounds})
        starts, ends = [0, *built], [*built, self.rounds]
        return [(after, range(after + 1, end + 1)) for after, end in zip(starts, ends, strict=True)]

    def weight(self, after: int, seat: int) -> float:
        """The self weight in the seat's message after that round, the same in every arm."""
        return self.experiment.self_weight(self.rep, after, seat)

    def pool(self, answers: list[Any], after: int, seat: int) -> Any:
        """The peers' answers as one line: the mean of vectors, or votes in a drawn order."""
        return self.experiment.kind.pool(answers, self.experiment.seed, self.rep, after, seat)

    def aside(self, after: int, seat: int) -> str:
        """The irrelevant sentence in the seat's message after that round."""
        return aside_for(len(self._options), self.experiment.seed, self.rep, after, seat)

    def random_vector(self, role: str, call: int, seat: int) -> Vector:
        """A Dirichlet(1) draw for one line of a probe. Every model is shown the same ones."""
        slot = Slot(self.arm, self.rep, call, seat)
        chances = uniforms(len(self._options), role, self.experiment.seed, slot)
        draws = [-math.log(chance) for chance in chances]
        total = sum(draws)
        return DISTRIBUTION.rounded([draw / total for draw in draws])

    def message(
        self, own: Any, peers: Any = None, w: float | None = None, aside: str | None = None
    ) -> Shown:
        """A message with these lines. Vectors are rounded to two decimals that sum to 1."""
        kind = self.experiment.kind
        if peers is not None:
            peers = kind.rounded(peers)
        if not kind.message.has_weights:  # Nothing tells a voter how to weigh the votes.
            w = None
        return Shown(kind, kind.rounded(own), peers, w, aside)

    def answer(self, reply: Answer) -> Any:
        """A valid reply's vote, vector or sentence."""
        return reply.vote or reply.value

    def ask(self, round: int, seat: int, message: Shown = NOTHING_SHOWN) -> Ask:
        """The seat's request in that round: its persona, the task, and then the message."""
        slot = self.experiment.slot(self.arm, self.rep, int(round), int(seat))  # Not NumPy's.
        return self.ask_at(slot, message)

    def ask_at(self, slot: Slot, message: Shown = NOTHING_SHOWN) -> Ask:
        """As `ask`, for a slot of this repetition in any arm."""
        arm, _, round, seat = slot
        plain = _without_a_message(self.experiment, self.rep, seat)
        home = self.experiment.home(arm, seat)
        return Ask(
            plain.model,
            plain.turns if message.own is None else self._turns(plain, message),
            plain.temperature,
            pictures=plain.pictures,
            options=plain.options,
            categories=plain.categories,
            shown=message,
            tags={"arm": arm, "rep": self.rep, "round": round, "agent": seat},
            draw=(arm, round, seat),
            seed=partial(home.seed_for, slot),
            design=home,
            reply_format=plain.reply_format,
            persona=plain.persona,
            question=plain.question,
        )

    def _turns(self, plain: Ask, message: Shown) -> Turns:
        """The plain request's chat, with the message at its end."""
        last_message, last_plain, turns = self._latest
        if message is last_message and plain is last_plain:  # It is shown for several rounds.
            return turns
        persona, (role, opening) = plain.turns
        turns = persona, (role, f"{opening}\n\n{self._words(message)}")
        self._latest = message, plain, turns
        return turns

    def _words(self, message: Shown) -> str:
        write: Callable[[Any, Options], str] = message.kind.write
        if self.experiment.keyed and message.kind is DISTRIBUTION:
            write = with_keys
        own = write(message.own, self._options)
        peers = write(message.peers, self._options) if message.peers else None
        return self.experiment.lines(message.kind).text(own, peers, message.w, message.aside)
