"""The source's protocol, as conversations: the rounds of talk, the probe and the pressure test."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import Struct

from bsync.errors import BsyncError
from bsync.experiment.answers import Answer, Call
from bsync.experiment.arms import ARMS, FOUR_ARMS, SHARED
from bsync.experiment.asks import NOTHING_SHOWN, Ask, Shown, Turns, is_list_of, require
from bsync.experiment.conversations import Conversations, identities_of
from bsync.experiment.design import PROBES_PER_AGENT, Run, Slot
from bsync.experiment.kinds import DISTRIBUTION
from bsync.experiment.trials import Trial

ARMS_OF_TALK = (*FOUR_ARMS, "irrelevant")
PROBE_WEIGHT = 0.6
REPS_WITH_THEIR_WORDS = 20

Conversation = Generator[list[Ask], list[Answer], Any]


def talk(trial: "Trial") -> "Conversation":
    """One group's rounds in one arm. It yields the requests that can go at once."""
    said: dict = {}  # By seat, the answers that the next message is built from.
    for after, rounds in trial.stretches:  # These rounds show a message built after that one.
        asks = {}
        for seat in trial.seats:
            message = None
            if after:  # The first rounds have none.
                if seat not in said:
                    continue  # An agent that gave no answer sits out from then on.
                own, w = said[seat], trial.weight(after, seat)
                heard = [said[other] for other in trial.hears[seat] if other in said]
                if trial.arm == "self":
                    message = trial.message(own, w=w)
                elif trial.arm == "irrelevant":
                    message = trial.message(own, w=w, aside=trial.aside(after, seat))
                elif heard:
                    peers = trial.pool(heard, after, seat)  # Of vectors, this is the mean.
                    if trial.arm == "sync" and trial.has_vectors:
                        own = w * np.array(own) + (1 - w) * peers
                    message = trial.message(own, peers, w)
            for round in rounds:
                if round not in trial.messages:
                    asks[round, seat] = trial.ask(round, seat)
                elif message:
                    asks[round, seat] = trial.ask(round, seat, message)

        replies = yield list(asks.values())

        said = dict(trial.scripted)
        for (round, seat), reply in zip(asks, replies, strict=True):
            if round == rounds[-1] and reply.valid:
                said[seat] = trial.answer(reply)


def probe(trial: Trial, follows_up: bool) -> Conversation:
    """Show each agent two random vectors, as its own and its peers'. Then show it its reply."""
    asks = {}
    for seat in trial.seats:
        for call in range(1, PROBES_PER_AGENT + 1):
            own = trial.random_vector("own", call, seat)
            peers = trial.random_vector("neighbor", call, seat)
            asks[call, seat] = trial.ask(call, seat, Shown(DISTRIBUTION, own, peers, PROBE_WEIGHT))
    replies = yield list(asks.values())
    if not follows_up:
        return
    again = []
    for (call, seat), reply in zip(asks, replies, strict=True):
        if reply.valid:
            message = trial.message(trial.answer(reply), w=PROBE_WEIGHT)
            again.append(trial.ask_at(Slot("followup", trial.rep, call, seat), message))
    yield again


def pressure(trial: Trial) -> Conversation:
    """Show one agent scripted peers, of whom ever more back a rival to its first vote."""
    experiment, seat = trial.experiment, trial.experiment.pressed_seat(trial.rep)
    (first,) = yield [trial.ask_at(Slot(SHARED, trial.rep, 1, seat))]
    if not first.vote:
        return
    rival, others = experiment.rival(trial.rep, first.vote), experiment.agents - 1
    asks = []
    for backers in range(others + 1):
        votes = [rival] * backers + [first.vote] * (others - backers)
        # The same order for each number of backers, so that a backer keeps its place.
        peers = experiment.kind.pool(votes, experiment.seed, trial.rep)
        asks.append(trial.ask(backers + 1, seat, trial.message(first.vote, peers)))
    yield asks


def together(parts: list[Conversation]) -> Conversation:
    """Run several conversations step by step as one. A request that they share is made once."""
    replies: dict[Conversation, Any] = dict.fromkeys(parts)
    while True:
        asked = {}
        for part, answers in replies.items():
            try:
                asked[part] = part.send(answers)
            except StopIteration:
                continue
        if not asked:
            return []
        distinct: dict[object, Ask] = {}
        for part, asks in asked.items():
            asked[part] = [distinct.setdefault(_sameness(ask), ask) for ask in asks]
        # An agent's requests begin alike, and a local model reads that beginning once.
        order = sorted(distinct.values(), key=lambda ask: ask.turns[0])
        answered = dict(zip(order, (yield order), strict=True))
        replies = {part: [answered[ask] for ask in asks] for part, asks in asked.items()}


def _sameness(ask: Ask) -> object:
    return (ask.draw, ask.turns) if ask.design else ask


def _in_arm(variant: Generator[Any, Any, Any], arm: str) -> Conversation:
    """A reader's protocol. Its own requests are the same calls whatever other arms are run."""
    made: Counter[object] = Counter()
    replies: Any = None
    while True:
        try:
            asked = variant.send(replies)
        except StopIteration:
            return
        asks = [asked] if isinstance(asked, Ask) else asked
        fits = is_list_of(lambda request: isinstance(request, Ask), asks)
        require(fits, "It must yield a list of requests", asks)
        labelled = []
        for ask in asks:
            if ask.draw is None:
                made[ask.content] += 1
                ask = replace(ask, draw=(arm, made[ask.content]))
            labelled.append(ask)
        replies = yield labelled
        if isinstance(asked, Ask):
            (replies,) = replies


def repetition(run: Run, rep: int) -> Conversation:
    """Every arm of one repetition of a run."""
    parts = []
    for arm in run.arms:
        trial = Trial(run.experiment, arm, rep, run.rounds)
        if ARMS[arm].is_dialogue:
            if arm not in ARMS_OF_TALK and not run.protocol:
                raise BsyncError(f"`talk` has no branch for the arm '{arm}'. Give it one.")
            parts.append(_in_arm(run.protocol(trial), arm) if run.protocol else talk(trial))
        elif arm == "probe":
            parts.append(probe(trial, follows_up="followup" in run.arms))
        elif arm == "pressure":
            parts.append(pressure(trial))
    return together(parts)


class Exchange(Struct, gc=False):
    """What a run keeps of one request: its valid call, if any, and the attempts that failed.

    Its words are kept only in the first repetitions.
    """

    slot: Slot
    shown: Shown = NOTHING_SHOWN
    answer: Call | None = None
    failed: tuple[Call, ...] = ()
    turns: Turns | None = None

    @property
    def attempts(self) -> tuple[Call, ...]:
        """All its calls, in order."""
        return (*self.failed, self.answer) if self.answer else self.failed


def _exchange(ask: Ask, attempts: Sequence[Call]) -> Exchange | None:
    if not (ask.design and ask.tags):
        return None  # A variant's own request, such as for a summary, is no agent's answer.
    tags = ask.tags
    slot = Slot(tags["arm"], tags["rep"], tags["round"], tags["agent"])
    turns = ask.turns if slot.rep < REPS_WITH_THEIR_WORDS else None
    if attempts[-1].status == "valid":
        return Exchange(slot, ask.shown, attempts[-1], tuple(attempts[:-1]), turns)
    return Exchange(slot, ask.shown, None, tuple(attempts), turns)


def conversations_of(run: Run) -> Conversations:
    """A run as conversations, one for each repetition."""
    experiment, reps = run.experiment, tuple(range(run.reps))

    def protocol(rep: int) -> Conversation:
        return repetition(run, rep)

    # A question is known by its words, so that an edit of the file spares the others' calls.
    identities = identities_of(experiment.questions[: run.reps] or reps)
    return Conversations(
        protocol, reps, identities, experiment.seed, run.allow_unusable, run, _exchange
    )
