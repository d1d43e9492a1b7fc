"""A task: what agents are asked, who they are, and what they look at."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PrivateAttr, field_validator, model_validator

from bsync.experiment.kinds import CHOICE
from bsync.experiment.pictures import Picture
from bsync.experiment.settings import Settings

FRAME_COLUMNS = ("condition", "rep", "round", "agent", "w")

# Editors differ in how they store accents, and the log's key must not.
Text = Annotated[
    str, Field(min_length=1), AfterValidator(lambda text: unicodedata.normalize("NFC", text))
]

# A sign is no spacing: -2 is not 2, and A- is not A.
SPACING = re.compile(r"(?<=[^\s_-])(?:[\s_]|(?<![\s_])-|-(?!\d))++(?=.)")


def folded(name: str) -> str:
    """Replies are matched to categories whatever their case and spacing."""
    return SPACING.sub(" ", unicodedata.normalize("NFC", name).casefold().strip())


class Persona(Settings):
    """Who an agent is told that it is."""

    name: Text
    prompt: Text
    temperature: float = Field(1.0, ge=0, le=2)


PLAIN = Persona(name="plain", prompt="You are a helpful assistant.", temperature=1.0)


@dataclass(frozen=True)
class Question:
    """`options` are the texts of A, B, …, and `answer` is the right one's letter, if known."""

    text: str
    options: tuple[str, ...]
    answer: str | None = None
    fields: dict[str, Any] = field(default_factory=dict, compare=False)
    """The rest of its record in the file, which no model sees."""

    @cached_property
    def by_letter(self) -> dict[str, str]:
        """Each option's text, by its letter."""
        return dict(zip(ascii_uppercase, self.options, strict=False))

    @property
    def prompt(self) -> str:
        """The text, and then a line for each lettered option."""
        return "\n".join((self.text, *(CHOICE.write(x, self.by_letter) for x in self.by_letter)))

    @property
    def cluster(self) -> str:
        """Questions of one pair, or one question in two orders, are not independent evidence."""
        pair = self.fields.get("pair")
        return repr((self.text, sorted(self.options)) if pair in (None, "") else pair)


class Stimulus(Settings):
    """A passage, a picture or both."""

    name: Text
    text: Text | None = None
    image: Path | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.text is None and self.image is None:
            raise ValueError("give 'text', 'image' or both")
        return self

    @cached_property
    def picture(self) -> Picture | None:
        """The image, if there is one."""
        return Picture.of(self.image.read_bytes()) if self.image else None


@cache
def _fair_period(personas: int, stimuli: int) -> int:
    """One turn of the personas, if each S repetitions then show all S stimuli. Else, of both."""
    for start in range(0, personas * stimuli, stimuli):
        shown = {(rep + rep // personas) % stimuli for rep in range(start, start + stimuli)}
        if len(shown) < stimuli:
            return math.lcm(personas, stimuli)
    return personas


class Task(Settings):
    """It has either categories to weigh, or questions with their own options."""

    name: Text = "task"
    instruction: Text | None = None
    categories: tuple[Text, ...] = Field((), min_length=2, max_length=20)
    personas: tuple[Persona, ...] = Field((PLAIN,), min_length=1)
    stimuli: tuple[Stimulus, ...] = ()
    questions: tuple[Question, ...] = ()
    _period: int | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.questions and (self.categories or self.stimuli):
            raise ValueError("questions bring their own options: remove categories and stimuli")
        for name in ("instruction", "categories", "personas"):
            if name not in self.model_fields_set and not self.questions:
                raise ValueError(f"{name}: Field required, unless the task has questions")
        return self

    @field_validator("categories")
    @classmethod
    def _tellable_apart(cls, categories: tuple[str, ...]) -> tuple[str, ...]:
        plains = list(map(folded, categories))
        for name, plain in zip(categories, plains, strict=True):
            if plain in FRAME_COLUMNS:
                raise ValueError(f"'{name}' is a column of the tidy frame; rename the category")
            if "\n" in name:
                raise ValueError(f"{name!r} must be a name on one line")
            if plains.count(plain) > 1:
                raise ValueError(f"'{name}' is given twice, ignoring case and spacing")
        return categories

    @field_validator("personas", "stimuli")
    @classmethod
    def _named_once(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        names = [entry.name for entry in entries]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the name '{name}' is given twice")
        return entries

    @property
    def has_images(self) -> bool:
        """Whether any stimulus is a picture."""
        return any(stimulus.image for stimulus in self.stimuli)

    def persona(self, rep: int, agent: int) -> Persona:
        """Who sits in that seat in that repetition."""
        return self.personas[(rep + agent) % len(self.personas)]

    def stimulus(self, rep: int) -> Stimulus | None:
        """What the group looks at in that repetition."""
        if not self.stimuli:
            return None
        return self.stimuli[(rep + rep // self.period) % len(self.stimuli)]

    @property
    def period(self) -> int:
        """After so many repetitions the stimuli skip one, and so meet other personas."""
        return self._period or _fair_period(len(self.personas), len(self.stimuli) or 1)

    def with_period(self, period: int | None) -> Self:
        """The task in the order in which a log recorded it, or for None in the fair one."""
        task = self.model_copy()
        task._period = period
        return task

    def content(self) -> dict[str, Any]:
        """All that reaches a model, with a digest in place of each image."""
        questions = [[q.text, list(q.options), q.answer] for q in self.questions]
        return {
            "instruction": self.instruction,
            "categories": list(self.categories),
            "personas": [[p.name, p.prompt, p.temperature] for p in self.personas],
            "stimuli": [[s.name, s.text, s.picture and s.picture.digest] for s in self.stimuli],
            **({"questions": questions} if questions else {}),
        }
