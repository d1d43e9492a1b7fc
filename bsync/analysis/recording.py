"""A finished run of the source's protocol, as the tidy frame and the counts that analysis needs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bsync.errors import BsyncError
from bsync.experiment.answers import Call
from bsync.experiment.arms import ARMS, SHARED
from bsync.experiment.design import PROBES_PER_AGENT, Run, Slot
from bsync.experiment.kinds import CHOICE, SENTENCE, Vector
from bsync.experiment.pictures import PLACE
from bsync.experiment.protocol import Exchange

UNUSABLE_TO_WARN_OF = 0.1
FEWEST_FOR_AN_ARM = 100


@dataclass(frozen=True, slots=True)
class PlacedCall:
    """A call, with its slot and what it was shown. It has all the fields of the call too."""

    arm: str
    rep: int
    round: int
    agent: int
    own: Any
    peers: Any
    call: Call

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "call"), name)


def _each_slot(run: Run) -> Iterator[Slot]:
    """Once each, arm by arm, whether or not it was asked."""
    shared: set[Slot] = set()
    for arm in sorted(run.arms, key=lambda name: bool(ARMS[name].after)):
        for slot in run.slots(arm):
            opening = Slot(SHARED, slot.rep, 1, slot.agent) if arm == "pressure" else slot
            if opening.arm == SHARED and opening not in shared:
                shared.add(opening)
                yield opening
            if slot.arm != SHARED:
                yield slot


@dataclass(eq=False)
class Recording:
    """`exchanges` has each request that was made. `doubts` are the checks' warnings."""

    run: Run
    exchanges: dict[Slot, Exchange] = field(repr=False)
    doubts: list[str]
    other_servers: list[str]
    embed: Callable[[Sequence[str]], np.ndarray]

    def __post_init__(self) -> None:
        self.experiment = self.run.experiment
        self.categories = self.experiment.categories
        self._by_arm: dict[str, list[Exchange]] = {}

    def attempts(self, slot: Slot) -> tuple[Call, ...]:
        """The slot's calls. There are none if its agent sat out."""
        exchange = self.exchanges.get(slot)
        return exchange.attempts if exchange else ()

    def answer(self, slot: Slot) -> Call | None:
        """The slot's valid call, if it has one."""
        exchange = self.exchanges.get(slot)
        return exchange.answer if exchange else None

    def _of(self, arm: str) -> list[Exchange]:
        """One for each of the arm's slots, in order. Where an agent sat out, it has no attempts."""
        if arm not in self.run.arms:
            raise BsyncError(f"This run has no '{arm}' arm. Add it to the plan.")
        if arm not in self._by_arm:
            slots = self.run.slots(arm)
            self._by_arm[arm] = [self.exchanges.get(slot) or Exchange(slot) for slot in slots]
        return self._by_arm[arm]

    @cached_property
    def rows(self) -> list[Exchange]:
        """The exchange behind each row of the frame. Shared rounds are in every arm."""
        rows = []
        for arm in self.run.arms:
            if ARMS[arm].is_dialogue:
                rows += self._of(arm)
        return rows

    def _padded(self, vector: Vector) -> Vector:
        """An option that is not offered has no probability."""
        lacking = len(self.categories) - len(vector)
        return (*vector, *[0.0] * lacking) if lacking else vector

    def _vector(self, exchange: Exchange) -> Vector:
        """Blank if there is no answer. A vote with no probabilities is certain."""
        call = exchange.answer
        if not call:
            return (np.nan,) * len(self.categories)
        if call.vector is None:
            return tuple(float(letter == call.vote) for letter in self.categories)
        return self._padded(call.vector)

    def _weight(self, exchange: Exchange) -> float:
        """As shown or, in an arm without a message, as it would have been."""
        if exchange.shown.w is not None:
            return exchange.shown.w
        experiment, slot = self.experiment, exchange.slot
        after = experiment.messages.get(slot.round)
        if after is None or not experiment.kind.message.has_weights:
            return np.nan
        return experiment.self_weight(slot.rep, after, slot.agent)

    def _said(self, exchange: Exchange) -> Any:
        call = exchange.answer
        return getattr(call, self.experiment.kind.field) if call else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row per arm, repetition, round and agent. It is blank where there is no reply."""
        arms = [arm for arm in self.run.arms if ARMS[arm].is_dialogue]
        parts = [self._frame_of(arm, self._of(arm)) for arm in arms]
        return pd.concat(parts, ignore_index=True) if parts else self._frame_of(SHARED, [])

    def _frame_of(self, arm: str, exchanges: list[Exchange]) -> pd.DataFrame:
        experiment, slots = self.experiment, [exchange.slot for exchange in exchanges]
        frame = pd.DataFrame(slots, columns=["condition", "rep", "round", "agent"])
        frame = frame.assign(condition=arm, w=list(map(self._weight, exchanges)))
        if experiment.kind is SENTENCE:
            return frame.assign(sentence=list(map(self._said, exchanges)))
        if experiment.kind is CHOICE:
            frame = frame.assign(
                question=[experiment.questions[slot.rep].text for slot in slots],
                model=[experiment.group.model(slot.agent) for slot in slots],
                persona=[experiment.task.persona(slot.rep, slot.agent).name for slot in slots],
                vote=list(map(self._said, exchanges)),
                truth=[experiment.questions[slot.rep].answer for slot in slots],
            )
        vectors = np.reshape(list(map(self._vector, exchanges)), (-1, len(self.categories)))
        return frame.join(pd.DataFrame(vectors, columns=self.categories))

    def embeddings(self) -> np.ndarray:
        """For open text, a row for each of the frame's rows. It is blank where they are."""
        if self.experiment.kind is not SENTENCE:
            raise BsyncError("Only open text has embeddings.")
        sentences = self.frame["sentence"]
        known = self.embed(list(sentences.dropna()))
        vectors = np.full((len(sentences), known.shape[1]), np.nan)
        vectors[sentences.notna()] = known
        return vectors

    def probe_arrays(self) -> list[np.ndarray]:
        """Own, neighbor, reply and, if run, follow-up, each [rep, agent, call, category]."""
        own, neighbor, replies = [], [], []
        for exchange in self._of("probe"):
            replies.append(self._vector(exchange))
            shown = exchange.shown if exchange.answer else None
            own.append(self._padded(shown.own) if shown else replies[-1])
            neighbor.append(self._padded(shown.peers) if shown else replies[-1])
        parts = [own, neighbor, replies]
        if "followup" in self.run.arms:
            parts.append(list(map(self._vector, self._of("followup"))))
        shape = (self.run.reps, PROBES_PER_AGENT, -1, len(self.categories))
        return [np.reshape(part, shape).swapaxes(1, 2) for part in parts]

    def rival_shares(self) -> pd.DataFrame:
        """The rival's probability or vote: a row a repetition, a column a number of backers."""
        shares = np.full((self.run.reps, self.experiment.agents), np.nan)
        for exchange in self._of("pressure"):
            if exchange.answer:
                slot = exchange.slot
                rival = self.categories.index(self.experiment.rival(slot.rep, exchange.shown.own))
                shares[slot.rep, slot.round - 1] = self._vector(exchange)[rival]
        return pd.DataFrame(shares).rename_axis("rep")

    def pressed_models(self) -> pd.Series:
        """The model that the pressure test asks, by repetition."""
        slots = [exchange.slot for exchange in self._of("pressure")]
        return pd.Series({slot.rep: self.experiment.group.model(slot.agent) for slot in slots})

    def unusable_at_first(self) -> pd.DataFrame:
        """The share of first attempts that failed: a row a repetition, a column an arm's round."""
        slots = list(_each_slot(self.run))
        failed = [not self.answer(slot) or len(self.attempts(slot)) > 1 for slot in slots]
        return (
            pd.DataFrame(slots).assign(failed=failed).pivot_table("failed", "rep", ["arm", "round"])
        )

    def calls(self) -> list[PlacedCall]:
        """Every attempt that the run reads, the shared rounds once."""
        placed = []
        for slot in _each_slot(self.run):
            for call in self.attempts(slot):
                shown = self.exchanges[slot].shown
                placed.append(PlacedCall(*slot, shown.own, shown.peers, call))
        return placed

    @cached_property
    def _first_slots(self) -> list[Slot]:
        return list(_each_slot(replace(self.run, reps=1)))

    @property
    def calls_per_rep(self) -> int:
        """How many answers one repetition asks for."""
        return len(self._first_slots)

    @cached_property
    def has_probabilities(self) -> bool:
        """Whether there are votes, and each comes with the chances that it was drawn from."""
        answers = (
            each.answer for each in self.exchanges.values() if ARMS[each.slot.arm].is_dialogue
        )
        votes = [call for call in answers if call and call.vote]
        return bool(votes) and all(call.vector for call in votes)

    def counts(self) -> pd.DataFrame:
        """Replies by arm. Shared rounds count once, under nosync."""
        by_arm: dict[str, list[Exchange]] = {slot.arm: [] for slot in self._first_slots}
        scored = {(slot.arm, slot.round) for slot in self._first_slots}
        for slot, exchange in self.exchanges.items():
            if (slot.arm, slot.round) in scored:  # A variant may ask for further rounds.
                by_arm[slot.arm].append(exchange)
        rows = {arm: self._counts_of(exchanges) for arm, exchanges in by_arm.items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    def _counts_of(self, exchanges: list[Exchange]) -> dict[str, int]:
        kind = self.experiment.kind
        lost = [exchange.failed[-1].status for exchange in exchanges if not exchange.answer]
        are_copies = []
        for exchange in exchanges:
            shown = exchange.shown
            if shown.own and shown.kind is kind and exchange.answer:
                are_copies.append(kind.is_copy(self._said(exchange), shown.own, shown.peers))
        return {
            "valid": len(exchanges) - len(lost),
            "missing": len(lost),
            "blocked": lost.count("blocked") + lost.count("refused"),
            "asked_again": sum(len(exchange.failed) for exchange in exchanges) - len(lost),
            "shown": len(are_copies),
            "copied": sum(are_copies),
        }

    def warnings(self) -> list[str]:
        """Signs in the calls that the run did not measure what was meant."""
        found = [*self.doubts, *self._often_unusable()]
        task = self.experiment.task
        if task.period != task.with_period(None).period:
            found.append(
                "This log keeps the order in which it began, which does not show the stimuli "
                "equally often. Another seed starts a log that does."
            )
        return found

    def _often_unusable(self) -> list[str]:
        """An agent that refuses to disagree, and is asked until it answers, seems to agree."""
        asked = Counter(slot.arm for slot in self.exchanges)
        failed = Counter(slot.arm for slot, exchange in self.exchanges.items() if exchange.failed)
        shares = {arm: failed[arm] / asked[arm] for arm in sorted(asked)}
        overall = failed.total() / max(asked.total(), 1)
        large = [shares[arm] for arm in shares if asked[arm] >= FEWEST_FOR_AN_ARM]
        if max([overall, *large]) <= UNUSABLE_TO_WARN_OF:
            return []
        worst = max(shares, key=shares.__getitem__)
        return [
            f"{overall:.0%} of first attempts were unusable ({shares[worst]:.0%} in {worst}). "
            "Those that replaced them may not be typical: an agent that refuses when it disagrees "
            "seems to follow. Read the unusable replies in the log."
        ]

    def served(self) -> list[str]:
        """What the models called themselves."""
        return sorted({call.served for e in self.exchanges.values() for call in e.attempts})

    def exchange(self, arm: str) -> str:
        """The arm's first answered call that shows a message, as the model saw it."""
        for exchange in self._of(arm) if arm in self.run.arms else ():
            call = exchange.answer
            if call and exchange.shown.own and exchange.turns:
                turns = [f"{role.upper()}\n{text}" for role, text in exchange.turns]
                chat = "\n\n".join([*turns, f"REPLY\n{call.reply.strip()}"])
                return chat.replace(PLACE, "[the picture]\n")
        return "No call with a message was answered."
