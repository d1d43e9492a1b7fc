"""What the user says about a log, and the limits on its size.

Each field is a flag of `bsync analyse` and a keyword of `bsync.analyse`. The command's help reads
this file, so it imports nothing slow.
"""

import csv
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from bsync.errors import BsyncError

MAX_TEXT_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_CELLS = 100_000_000
MAX_AGENTS = 1_000
MAX_CATEGORIES = 1_000
MAX_ROUNDS = 10_000

Names = tuple[str, ...]


def split(value: Any) -> list[str]:
    """A list, or a text with commas. Double quotes keep a name that has a comma whole."""
    if isinstance(value, str):
        value = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
    elif value is None:
        value = []
    elif not isinstance(value, Iterable):
        value = [value]
    return [str(item).strip() for item in value]


def _filters(value: Any) -> Any:
    """--where as a list of texts, from one text, several, or a dict of the values to keep."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, Mapping):
        return value or []
    filters = []
    for name, wanted in value.items():
        texts = [wanted] if isinstance(wanted, str) else split(wanted)
        quoted = ['"' + text.replace('"', '""') + '"' for text in texts]
        filters.append(f"{name}={','.join(quoted)}")
    return filters


def _flag(takes: str, help: str, default: Any = None, **bounds: float) -> Any:
    return field(default=default, metadata={"takes": takes, "help": help, **bounds})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `bsync analyse`. `Options.of` makes and checks them."""

    __pydantic_config__ = {"coerce_numbers_to_str": True, "allow_inf_nan": False}

    treatment: str | None = _flag("ARM", "The arm whose agents see each other.")
    control: str | None = _flag("ARM", "The arm to compare it with.")
    truth: str | None = _flag("COLUMN", "The right answer, to score accuracy.")
    condition: Names = _flag("COLUMN,...", "The arm.  [default: condition, if there is one]", ())
    rep: Names = _flag("COLUMN,...", "The group: one question, debate or run.", "rep", min_length=1)
    round: Names = _flag("COLUMN,...", "The round.", "round", min_length=1)
    agent: Names = _flag("COLUMN,...", "The member of the group.", "agent", min_length=1)
    cluster: Names = _flag("COLUMN,...", "The independent unit, when one holds several groups.", ())
    categories: Names = _flag("COLUMN,...", "The probabilities. One column p means [p, 1-p].", ())
    answer: str | None = _flag(
        "COLUMN", "Labels, quantities or replies, in place of probabilities."
    )
    extract: str | re.Pattern[str] | Callable[[str], Any] | None = _flag(
        "REGEX", "Takes the answer from a reply: the last match, or its first group."
    )
    scale: Literal["fraction", "percent", "label", "number"] | None = _flag(
        "SCALE", "What the answers are: fraction, percent, label or number."
    )
    round_columns: Names = _flag("COLUMN,...", "Rounds that are columns, first to last.", ())
    round_order: Names = _flag("LABEL,...", "The order of rounds that have no numbers.", ())
    min_rounds: int | None = _flag("N", "Leave out the groups that end sooner.", ge=2)
    where: Names = _flag(
        "FILTER", "Keep rows with COLUMN=A,B, COLUMN!=A or COLUMN<=NUMBER. May be given again.", ()
    )
    sheet: str | None = _flag("NAME", "The sheet of a workbook.")
    sync_after: Names = _flag("ROUND,...", "The rounds that a message follows.  [default: all]", ())
    shown_for: int | None = _flag("N", "Rounds that show a message.  [default: to the next]", ge=1)
    self_weight: float = _flag("SHARE", "For the blend, unless logged.", 0.6, ge=0, le=1)
    weight_column: str | None = _flag("COLUMN", "Logged self weights.  [default: w]")

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> Self:
        """Checked, from keywords or from the texts of a command."""
        from pydantic import TypeAdapter, ValidationError

        from bsync.experiment.settings import explain

        given = vars(cls(**flags))
        for flag in fields(cls):
            if flag.metadata["takes"].endswith("..."):
                given[flag.name] = [name for name in split(given[flag.name]) if name]
        given["where"] = _filters(given["where"])
        given["scale"] = given["scale"] and str(given["scale"]).lower()
        try:
            self = TypeAdapter(cls).validate_python(given)
        except ValidationError as error:
            raise BsyncError(f"{explain(error)}.") from None
        if self.categories and (self.answer or self.extract):
            raise BsyncError("--categories names probabilities: drop --answer and --extract.")
        if self.round_columns and self.answer:
            raise BsyncError("--round-columns hold the answers: for labels, add --scale label.")
        if self.round_columns and (self.round != ("round",) or self.round_order):
            raise BsyncError("--round-columns gives the rounds: drop --round and --round-order.")
        return self

    @property
    def key_columns(self) -> Names:
        """The names by which the header is recognised."""
        return (*self.condition, *self.rep, *self.agent, *(self.round_columns or self.round))
