"""What an experiment is, and the identity that its log and its seeds derive from."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple, Self

from scipy.special import betaincinv

from bsync.errors import BsyncError, suggestion
from bsync.experiment.arms import ARMS, SHARED, Arm, arm_named
from bsync.experiment.draws import digest, one_of, seed_from, shuffled, uniform
from bsync.experiment.group import Group
from bsync.experiment.kinds import CHOICE, DISTRIBUTION, SENTENCE, Kind, Options, ReplyFormat
from bsync.experiment.messages import Message
from bsync.experiment.schedules import ROUNDS, SCHEDULES, Schedule, messages_after
from bsync.experiment.settings import RequestSettings
from bsync.experiment.tasks import Persona, Question, Task

PROBES_PER_AGENT = 6
UNUSABLE_IN_A_RUN = 0.5
"""A run allows more than a conversation does, since it counts them beside each result."""
QUESTION_ROUNDS = 2
MOST_QUESTION_ROUNDS = 100
AFTER_EVERY_ROUND = messages_after(range(1, MOST_QUESTION_ROUNDS), MOST_QUESTION_ROUNDS, 1)

# A log's key holds only what differs from these. Changing one orphans every recorded log.
FROZEN_DEFAULTS: dict[str, Any] = {
    "agents": 5,
    "schedule": "windowed",
    "weight": (3.0, 2.0),
    "temperature": None,
    "open_text": False,
    "seed": 0,
    "network": "complete",
    "stubborn": 0,
    "message": None,
    "keyed": False,
}


USUAL_REQUEST = RequestSettings()


class Slot(NamedTuple):
    """One answer that the protocol asks for. Rounds count from 1, the others from 0."""

    arm: str
    rep: int
    round: int
    agent: int


def slug(text: str) -> str:
    """A short file name. Long texts that end alike still get different ones."""
    name = re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")
    return name if 0 < len(name) <= 56 else f"{name[:48]}-{digest(text).hex()[:6]}".lstrip("-")


@lru_cache(maxsize=4096)  # Each arm asks for it.
def _drawn_weight(beta: tuple[float, float], *message: int) -> float:
    # Rounded, so that no library's last digits can change a prompt.
    return round(float(betaincinv(*beta, uniform("w", *message))), 6)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Everything that changes a prompt or the sampling.

    `model` is one name, or several that take the seats in turn. `weight` is a fixed self weight,
    or the two parameters of the Beta that it is drawn from. `temperature` overrides the personas'
    own, and `message` the usual lines. With `keyed`, a message writes each number after its
    category, and not in a bare list. `requests` holds each model's request settings.
    """

    model: str | tuple[str, ...]
    task: Task
    agents: int = FROZEN_DEFAULTS["agents"]
    schedule: str = FROZEN_DEFAULTS["schedule"]
    weight: float | tuple[float, float] = FROZEN_DEFAULTS["weight"]
    temperature: float | None = FROZEN_DEFAULTS["temperature"]
    open_text: bool = FROZEN_DEFAULTS["open_text"]
    seed: int = FROZEN_DEFAULTS["seed"]
    network: str = FROZEN_DEFAULTS["network"]
    stubborn: int = FROZEN_DEFAULTS["stubborn"]
    message: str | None = FROZEN_DEFAULTS["message"]
    requests: Mapping[str, RequestSettings] = field(default_factory=dict)
    keyed: bool = FROZEN_DEFAULTS["keyed"]

    def __post_init__(self) -> None:
        for name, value in self._spelt_one_way().items():
            object.__setattr__(self, name, value)
        if self.schedule not in SCHEDULES:
            hint = suggestion(self.schedule, SCHEDULES)
            raise BsyncError(f"There is no schedule '{self.schedule}'. {hint}")
        weight = self.weight
        is_beta = isinstance(weight, tuple) and len(weight) == 2 and min(weight) > 0
        if not (is_beta or (isinstance(weight, float) and 0 <= weight <= 1)):
            raise BsyncError("A weight is a number from 0 to 1, or a Beta's two parameters.")
        if self.keyed and self.open_text:
            raise BsyncError("Only vectors have keys, so 'keyed' cannot go with 'open_text'.")
        if self.task.questions:
            self._check_for_questions()
        elif len(self.group.models) > 1 or self.stubborn:
            raise BsyncError("Several models, and stubborn agents, need a file of questions.")

    def _spelt_one_way(self) -> dict[str, Any]:
        """1 and 1.0 are the same setting, so they must give the same key."""
        models = (self.model,) if isinstance(self.model, str) else tuple(self.model)
        if not models or not all(isinstance(model, str) for model in models):
            raise BsyncError(f"A model is a name, or a list of names, not {self.model!r}.")
        weight: Any = self.weight
        is_beta = isinstance(weight, tuple | list)
        return {
            "model": models if len(set(models)) > 1 else models[0],
            "weight": tuple(map(float, weight)) if is_beta else float(weight),
            "temperature": None if self.temperature is None else float(self.temperature),
            "message": "\n".join(Message.typed(self.message).lines) if self.message else None,
        }

    def _check_for_questions(self) -> None:
        for name in self._departures.keys() & {"schedule", "weight", "open_text", "keyed"}:
            raise BsyncError(f"'{name}' belongs to the source's protocol, and not to questions.")
        if self.lines(CHOICE).has_weights:
            raise BsyncError("A message for questions has no {own_weight} or {peer_weight}.")
        if self.group.stubborn and not all(question.answer for question in self.task.questions):
            raise BsyncError(
                "Stubborn agents hold a wrong answer, so every question needs its right one."
            )

    def but(self, **changes: Any) -> Self:
        """The same experiment, with these settings changed."""
        known = [setting.name for setting in fields(self)]
        for name in changes:
            if name not in known:
                raise BsyncError(f"An experiment has no '{name}'. {suggestion(name, known)}")
        return replace(self, **changes)

    def run(
        self,
        arms: Iterable[str],
        reps: int | None = None,
        rounds: int | None = None,
        *,
        protocol: Callable[[Any], Any] | None = None,
        allow_unusable: float = UNUSABLE_IN_A_RUN,
    ) -> "Run":
        """Make an entry of a plan.

        Args:
            arms: The arms' names.
            reps: How many repetitions. By default, one for each question.
            rounds: For questions, 2 by default. The source's protocol has 10.
            protocol: Your own version of the function `talk`, which notebook 01 shows.
            allow_unusable: The run stops once clearly more than this share of a model's first
                attempts are unusable.
        """
        if reps is None and not self.questions:
            raise BsyncError("Say how many repetitions to run, as in reps=10.")
        if reps is None or 0 < len(self.questions) < reps:
            reps = len(self.questions)
        if rounds is None:
            rounds = QUESTION_ROUNDS if self.questions else ROUNDS
        return Run(self, tuple(dict.fromkeys(arms)), reps, rounds, protocol, allow_unusable)

    @cached_property
    def group(self) -> Group:
        """Who sits where, and who hears whom."""
        models = (self.model,) if isinstance(self.model, str) else self.model
        return Group(models, self.agents, self.network, self.stubborn)

    @property
    def title(self) -> str:
        """The models' names."""
        return " + ".join(self.group.models)

    @cached_property
    def kind(self) -> Kind:
        """What sort of answer the agents give."""
        if self.task.questions:
            return CHOICE
        return SENTENCE if self.open_text else DISTRIBUTION

    @cached_property
    def questions(self) -> list[Question]:
        """A question for each repetition."""
        return shuffled(self.task.questions, "questions", self.seed)

    def options(self, rep: int) -> Options:
        """What an answer in that repetition chooses among."""
        return self.questions[rep].by_letter if self.questions else self._categories

    @cached_property
    def _categories(self) -> Options:
        return {name: name for name in self.task.categories}

    @property
    def categories(self) -> list[str]:
        """The columns of an answer. With questions, the letters of the one with most."""
        widest = max([self._categories, *(q.by_letter for q in self.questions)], key=len)
        return list(widest)

    @property
    def messages(self) -> Schedule:
        """Each round that shows a message, with the round that it is built after."""
        return AFTER_EVERY_ROUND if self.task.questions else SCHEDULES[self.schedule]

    def lines(self, kind: Kind) -> Message:
        """The wording of a message that shows that kind of answer."""
        return Message.typed(self.message) if self.message else kind.message

    def request(self, model: str) -> RequestSettings:
        """That model's request settings."""
        return self.requests.get(model) or USUAL_REQUEST

    @cached_property
    def unusual_settings(self) -> dict[str, dict[str, Any]]:
        """By model, its request settings that differ from the defaults."""
        return {m: self.request(m).model_dump(exclude_defaults=True) for m in self.group.models}

    def temperature_of(self, persona: Persona) -> float:
        """The temperature at which that persona answers."""
        return persona.temperature if self.temperature is None else self.temperature

    def self_weight(self, rep: int, after: int, seat: int) -> float:
        """The weight in a seat's message that is built after that round, the same in every arm."""
        if not isinstance(self.weight, tuple):
            return self.weight
        return _drawn_weight(self.weight, self.seed, rep, after, seat)

    def pressed_seat(self, rep: int) -> int:
        """Whom the pressure test asks. The seat does not turn in step with the personas."""
        seats = len(self.group.seats)
        return (rep + rep // seats) % seats

    def rival(self, rep: int, own: str) -> str:
        """What scripted peers back: not the `own` vote, nor the right one if another is left."""
        question = self.questions[rep]
        others = [letter for letter in question.by_letter if letter != own]
        wrong = [letter for letter in others if letter != question.answer]
        return one_of(wrong or others, "rival", self.seed, rep)

    def stubborn_vote(self, rep: int) -> str:
        """The wrong answer that the stubborn seats hold in that repetition."""
        question = self.questions[rep]
        wrong = [letter for letter in question.by_letter if letter != question.answer]
        return one_of(wrong, "stubborn", self.seed, rep)

    def reply_format(self, model: str) -> ReplyFormat:
        """The form of that model's replies. A local model is held to a distribution's."""
        if self.kind is not DISTRIBUTION or not model.startswith("local:"):
            return self.kind.reply_format
        return "digits" if self.request(model).reply_format == "digits" else "forced_json"

    def home(self, arm: str, seat: int) -> Self:
        """The simplest experiment that makes the same call. Its log holds the call for them all."""
        home = self._homes.get((arm, seat))
        if home is None:
            home = self._homes[arm, seat] = self._simplest(ARMS[arm], seat)
        return home

    @cached_property
    def _homes(self) -> dict[tuple[str, int], Self]:
        return {}

    def _simplest(self, arm: Arm, seat: int) -> Self:
        if arm.needs_group:
            return self
        unused = ["network", "stubborn"]
        if arm.own is None:
            unused += ["weight", "schedule", "message", "keyed"]
        usual = {name: FROZEN_DEFAULTS[name] for name in unused}
        simpler = replace(self, model=self.group.model(seat), **usual)
        # One object for all who share it, so that its key is worked out once.
        for known in (self, *self._homes.values()):
            if (known.model, known._departures) == (simpler.model, simpler._departures):
                return known
        return simpler

    def _request_settings(self, exclude_defaults: bool = False) -> Any:
        each = []
        for model in self.group.models:
            settings = self.request(model).model_dump(exclude_defaults=exclude_defaults)
            if self.reply_format(model) == "forced_json":  # A log of digits has no such entry.
                settings["reply_format"] = "json"
            each.append(settings)
        return each if len(each) > 1 else each[0]

    def settings(self) -> dict[str, Any]:
        """Everything that defines the experiment, as its log's header holds it."""
        return {
            "model": self.model,
            "task": self.task.content(),
            **{name: getattr(self, name) for name in FROZEN_DEFAULTS},
            "request": self._request_settings(),
        }

    @cached_property
    def _departures(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in FROZEN_DEFAULTS}
        return {name: value for name, value in values.items() if value != FROZEN_DEFAULTS[name]}

    @cached_property
    def key(self) -> str:
        """What its log and its seeds are known by."""
        request = self._request_settings(exclude_defaults=True)
        return digest(self.model, self.task.content(), self._departures, request).hex()[:12]

    @cached_property
    def family(self) -> str:
        """What stays the same when the questions, their personas or the message are edited."""
        if not self.questions:
            return self.key
        lasting = {name: value for name, value in self._departures.items() if name != "message"}
        return digest(self.model, lasting, self._request_settings(True)).hex()[:12]

    @property
    def log_stem(self) -> str:
        """The start of its log's name: the models, the task and the unusual settings."""
        words = [" ".join(model.rpartition("/")[2] for model in self.group.models), self.task.name]
        for name, value in self._departures.items():
            words.append(name if name == "message" else f"{name} {value}")
        return "_".join(map(slug, words))

    def seed_for(self, slot: Slot, attempt: int) -> int:
        """The seed of a slot's call, after that many unusable replies."""
        return seed_from(self.seed, self.key, slot, attempt)

    @cached_property
    def _first_message(self) -> int:
        return min(self.messages)

    def arm_that_asks(self, arm: str, round: int) -> str:
        """Rounds before the first message are asked once, and shared by the arms."""
        is_shared = round < self._first_message and ARMS[arm].is_dialogue
        return SHARED if is_shared else arm

    def slot(self, arm: str, rep: int, round: int, agent: int) -> Slot:
        """Where that answer of the arm is asked for."""
        return Slot(self.arm_that_asks(arm, round), rep, round, agent)


@dataclass(frozen=True)
class Run:
    """Some arms of an experiment, for its first `reps` repetitions and `rounds` rounds."""

    experiment: Experiment
    arms: tuple[str, ...]
    reps: int
    rounds: int
    protocol: Callable[[Any], Any] | None = None
    allow_unusable: float = UNUSABLE_IN_A_RUN

    def __post_init__(self) -> None:
        kind = self.experiment.kind
        if self.reps < 1:
            raise BsyncError(f"A run needs at least 1 repetition, not {self.reps}.")
        if not 1 <= self.rounds <= MOST_QUESTION_ROUNDS:
            raise BsyncError(f"A run has 1 to {MOST_QUESTION_ROUNDS} rounds, not {self.rounds}.")
        if not (isinstance(self.allow_unusable, Real) and 0 <= self.allow_unusable <= 1):
            raise BsyncError(f"allow_unusable is a share from 0 to 1, not {self.allow_unusable!r}.")
        if self.protocol is not None and not inspect.isgeneratorfunction(self.protocol):
            raise BsyncError("protocol is a function that yields requests, as `talk` does.")
        if kind is not CHOICE and self.rounds != ROUNDS:
            raise BsyncError(
                f"The source's protocol has {ROUNDS} rounds. Only questions can vary that."
            )
        for name in self.arms:
            arm = arm_named(name)
            if arm.after and arm.after not in self.arms:
                raise BsyncError(f"The '{name}' arm needs the '{arm.after}' arm.")
            # A choice has a probability for each option, so the probe's vectors can be shown to it.
            probed = kind is CHOICE and arm.own == arm.hears == "random"
            if not (probed or {arm.own, arm.hears} <= kind.lines):
                raise BsyncError(f"The '{name}' arm, {arm}, cannot run on {kind.name}.")

    def slots(self, arm: str) -> Iterator[Slot]:
        """Each answer that an arm asks for, by repetition, round and seat.

        Outside the rounds of talk, a round merely numbers an agent's calls.
        """
        experiment = self.experiment
        rounds = self.rounds if ARMS[arm].is_dialogue else PROBES_PER_AGENT
        for rep in range(self.reps):
            seats: Iterable[int] = experiment.group.seats
            if ARMS[arm].hears == "rival":
                rounds, seats = experiment.agents, [experiment.pressed_seat(rep)]
            for round in range(1, rounds + 1):
                asked_in = experiment.arm_that_asks(arm, round)
                for seat in seats:
                    yield Slot(asked_in, rep, round, seat)

    @property
    def designs(self) -> list[Experiment]:
        """The experiments whose logs hold its calls."""
        experiment, homes = self.experiment, {}
        for arm in self.arms:
            has_shared_calls = ARMS[arm].is_dialogue or ARMS[arm].hears == "rival"
            for name in (SHARED, arm) if has_shared_calls else (arm,):
                for seat in experiment.group.seats:
                    home = experiment.home(name, seat)
                    homes[home.key] = home
        return list(homes.values())
