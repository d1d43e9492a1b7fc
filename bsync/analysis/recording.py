"""A finished run of the source's protocol, as the tidy frame and the counts that analysis needs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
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

COUNTED = ("valid", "missing", "blocked", "asked_again", "shown", "copied")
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

    def attempts(self, slot: Slot) -> tuple[Call, ...]:
        """The slot's calls. There are none if its agent sat out."""
        exchange = self.exchanges.get(slot)
        return exchange.attempts if exchange else ()

    def answer(self, slot: Slot) -> Call | None:
        """The slot's valid call, if it has one."""
        attempts = self.attempts(slot)
        return attempts[-1] if attempts and attempts[-1].status == "valid" else None

    def rows(self) -> Iterator[tuple[str, Slot]]:
        """The arm and the slot of each row of the frame. Shared rounds are in every arm."""
        for arm in self.run.arms:
            if ARMS[arm].is_dialogue:
                for slot in self.run.slots(arm):
                    yield arm, slot

    def _slots(self, arm: str) -> Iterator[Slot]:
        if arm not in self.run.arms:
            raise BsyncError(f"This run has no '{arm}' arm. Add it to the plan.")
        return self.run.slots(arm)

    def _each_slot(self) -> Iterator[Slot]:
        """Once each, arm by arm, whether or not it was asked."""
        shared: set[Slot] = set()
        for arm in sorted(self.run.arms, key=lambda name: bool(ARMS[name].after)):
            for slot in self.run.slots(arm):
                opening = Slot(SHARED, slot.rep, 1, slot.agent) if arm == "pressure" else slot
                if opening.arm == SHARED and opening not in shared:
                    shared.add(opening)
                    yield opening
                if slot.arm != SHARED:
                    yield slot

    def _padded(self, vector: Sequence[float]) -> Vector:
        """An option that is not offered has no probability."""
        return (*vector, *[0.0] * (len(self.categories) - len(vector)))

    def _vector(self, slot: Slot) -> Vector:
        """Blank if there is no answer. A vote with no probabilities is certain."""
        call = self.answer(slot)
        if not call:
            return (np.nan,) * len(self.categories)
        if call.vector is None:
            return tuple(float(letter == call.vote) for letter in self.categories)
        return (
            call.vector if len(call.vector) == len(self.categories) else self._padded(call.vector)
        )

    def _weight(self, slot: Slot) -> float:
        """As shown or, in an arm without a message, as it would have been."""
        experiment, exchange = self.experiment, self.exchanges.get(slot)
        if exchange and exchange.shown.w is not None:
            return exchange.shown.w
        if slot.round not in experiment.messages or not experiment.kind.message.has_weights:
            return np.nan
        return experiment.self_weight(slot.rep, experiment.messages[slot.round], slot.agent)

    def _said(self, slot: Slot) -> Any:
        call = self.answer(slot)
        return getattr(call, self.experiment.kind.field) if call else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row per arm, repetition, round and agent. It is blank where there is no reply."""
        arms = [arm for arm in self.run.arms if ARMS[arm].is_dialogue]
        parts = [self._frame_of(arm, list(self.run.slots(arm))) for arm in arms]
        return pd.concat(parts, ignore_index=True) if parts else self._frame_of(SHARED, [])

    def _frame_of(self, arm: str, slots: list[Slot]) -> pd.DataFrame:
        experiment = self.experiment
        frame = pd.DataFrame(slots, columns=["condition", "rep", "round", "agent"])
        frame = frame.assign(condition=arm, w=list(map(self._weight, slots)))
        if experiment.kind is SENTENCE:
            return frame.assign(sentence=list(map(self._said, slots)))
        if experiment.kind is CHOICE:
            frame = frame.assign(
                question=[experiment.questions[slot.rep].text for slot in slots],
                model=[experiment.group.model(slot.agent) for slot in slots],
                persona=[experiment.task.persona(slot.rep, slot.agent).name for slot in slots],
                vote=list(map(self._said, slots)),
                truth=[experiment.questions[slot.rep].answer for slot in slots],
            )
        return frame.join(pd.DataFrame(list(map(self._vector, slots)), columns=self.categories))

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
        for slot in self._slots("probe"):
            replies.append(self._vector(slot))
            shown = self.exchanges[slot].shown if self.answer(slot) else None
            own.append(self._padded(shown.own) if shown else replies[-1])
            neighbor.append(self._padded(shown.peers) if shown else replies[-1])
        parts = [own, neighbor, replies]
        if "followup" in self.run.arms:
            parts.append(list(map(self._vector, self._slots("followup"))))
        shape = (self.run.reps, PROBES_PER_AGENT, -1, len(self.categories))
        return [np.reshape(part, shape).swapaxes(1, 2) for part in parts]

    def rival_shares(self) -> pd.DataFrame:
        """The rival's probability or vote: a row a repetition, a column a number of backers."""
        shares = np.full((self.run.reps, self.experiment.agents), np.nan)
        for slot in self._slots("pressure"):
            if self.answer(slot):
                rival = self.experiment.rival(slot.rep, self.exchanges[slot].shown.own)
                shares[slot.rep, slot.round - 1] = self._vector(slot)[self.categories.index(rival)]
        return pd.DataFrame(shares).rename_axis("rep")

    def pressed_models(self) -> pd.Series:
        """The model that the pressure test asks, by repetition."""
        group = self.experiment.group
        return pd.Series({slot.rep: group.model(slot.agent) for slot in self._slots("pressure")})

    def unusable_at_first(self) -> pd.DataFrame:
        """The share of first attempts that failed: a row a repetition, a column an arm's round."""
        slots = list(self._each_slot())
        failed = [not self.answer(slot) or len(self.attempts(slot)) > 1 for slot in slots]
        return (
            pd.DataFrame(slots).assign(failed=failed).pivot_table("failed", "rep", ["arm", "round"])
        )

    def calls(self) -> list[PlacedCall]:
        """Every attempt that the run reads, the shared rounds once."""
        placed = []
        for slot in self._each_slot():
            for call in self.attempts(slot):
                shown = self.exchanges[slot].shown
                placed.append(PlacedCall(*slot, shown.own, shown.peers, call))
        return placed

    @property
    def calls_per_rep(self) -> int:
        """How many answers one repetition asks for."""
        return sum(slot.rep == 0 for slot in self._each_slot())

    @cached_property
    def has_probabilities(self) -> bool:
        """Whether there are votes, and each comes with the chances that it was drawn from."""
        answers = (self.answer(slot) for slot in self.exchanges if ARMS[slot.arm].is_dialogue)
        votes = [call for call in answers if call and call.vote]
        return bool(votes) and all(call.vector for call in votes)

    def counts(self) -> pd.DataFrame:
        """Replies by arm. Shared rounds count once, under nosync."""
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for slot in self._each_slot():
            count, exchange = counts[slot.arm], self.exchanges.get(slot)
            if exchange is None:
                continue
            last, shown = exchange.attempts[-1], exchange.shown
            count["valid" if last.status == "valid" else "missing"] += 1
            count["blocked"] += last.status in ("blocked", "refused")
            count["asked_again"] += len(exchange.attempts) - 1
            if last.status == "valid" and shown.own and shown.kind is self.experiment.kind:
                count["shown"] += 1
                count["copied"] += shown.kind.is_copy(self._said(slot), shown.own, shown.peers)
        rows = {arm: [count[name] for name in COUNTED] for arm, count in counts.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=list(COUNTED))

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
        asked: Counter[str] = Counter()
        failed: Counter[str] = Counter()
        for slot, exchange in self.exchanges.items():
            asked[slot.arm] += 1
            failed[slot.arm] += exchange.attempts[0].status != "valid"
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
        for slot in self.run.slots(arm) if arm in self.run.arms else ():
            call, exchange = self.answer(slot), self.exchanges.get(slot)
            if call and exchange and exchange.shown.own and exchange.turns:
                turns = [f"{role.upper()}\n{text}" for role, text in exchange.turns]
                chat = "\n\n".join([*turns, f"REPLY\n{call.reply.strip()}"])
                return chat.replace(PLACE, "[the picture]\n")
        return "No call with a message was answered."
