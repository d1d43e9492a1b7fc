"""The words that a model sees. Recorded logs depend on every character here."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

from bsync.errors import BsyncError

TEMPLATES = {
    "passage": "Passage: {text}",
    "json": (
        "The categories, in order, are: {categories}.\n"
        "Give each category a probability, so that they sum to 1. "
        "Answer with one JSON object that has exactly these keys, and nothing else: {keys}."
    ),
    "digits": (
        "The categories, in order, are: {categories}.\n"
        "Give each category a probability, so that they sum to 1. "
        "Answer with a list of {count} numbers, in that order."
    ),
    "sentence": "Answer in one short sentence.",
    "letter": "Answer with the letter of one option, and nothing else.",
    "schema": "Answer with JSON that fits this schema, and nothing else: {schema}",
    "option": "{letter}. {text}",
    "own": "Your previous blended preference distribution is {own}.",
    "neighbor": "Neighbor consensus is {peers}.",
    "own_sentence": "Your previous answer was {own}",
    "neighbor_sentences": "Your neighbors answered {peers}",
    "own_vote": "Your previous answer: {own}",
    "neighbor_votes": "The other agents answered: {peers}",
    "again": "Answer again.",
    "weight_own": "Weight your own output at {own_weight}%.",
    "weight_both": (
        "Weight your own output at {own_weight}% and neighbor consensus at {peer_weight}%."
    ),
}

# The irrelevant arm shows one whose length is nearest to the neighbor line's: 23 + 6 per category.
ASIDES = (
    "Basalt is a dark rock made of lava.",
    "The Danube flows east into the Black Sea.",
    "Amber is tree resin that has become fossilized.",
    "Granite is an igneous rock that forms below the soil.",
    "The Danube rises in Germany and ends in a wide delta.",
    "Saturn has bright rings that are largely made of ice.",
    "A lichen is made of a fungus that lives with an alga.",
    "Copper is a soft red metal that conducts heat easily.",
    "Lake Baikal, in Siberia, is the deepest lake on the planet.",
    "Glaciers carve broad valleys as they creep slowly down a mountain.",
    "The tides are caused mainly by the pull that the Moon exerts on the sea.",
    "Bamboo is a grass, and some of its species grow faster than any other plant.",
    "Limestone forms on the floors of warm seas from the shells of small marine animals.",
    (
        "A comet grows a tail when the heat of the Sun turns the ice on its surface into "
        "gas and dust."
    ),
    (
        "The Atacama Desert lies between the Andes and the Pacific Ocean, and parts of "
        "it go for years without rain."
    ),
    (
        "A coral reef is built by colonies of tiny animals, each of which lays down a "
        "hard skeleton that remains after it has died."
    ),
    (
        "An aurora appears when charged particles from the Sun are steered towards the "
        "poles, where they strike the gases of the upper atmosphere."
    ),
)

# A weight is written as a percentage, whether or not the line has a sign of its own.
_BLANK = re.compile(r"\{(own|peers)\}|\{(own_weight|peer_weight)\}%?")
_BRACE_OR_BLANK = re.compile(_BLANK.pattern + "|[{}]")
LIKE_A_BLANK = re.compile(r"\{\s*(own|peers|(?:own|peer)[\s_-]*weight)\s*\}", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    """The lines that end a prompt. Those in `alone` are added when no peers are shown."""

    lines: tuple[str, ...]
    alone: tuple[str, ...] = ()

    @classmethod
    def typed(cls, text: str) -> Self:
        """A user's own message. Braces other than its four blanks are text."""
        for slip in LIKE_A_BLANK.finditer(text):
            if not _BLANK.fullmatch(slip[0]):
                meant = re.sub(r"[\s_-]*weight", "_weight", slip[1].lower())
                raise BsyncError(
                    f"The message has {slip[0]}, which would be sent as it is. Write {{{meant}}}."
                )
        if "{peers}" not in text:
            raise BsyncError("A message needs {peers} where the other agents' answers go.")
        message = cls(tuple(line.rstrip() for line in text.strip().splitlines()))
        if "{own}" in text and "{own}" not in message.text(own="{own}"):
            raise BsyncError(
                "Put {own} on a line of its own. The control leaves out the lines about peers, "
                "and must still show an agent its own answer."
            )
        return message

    @cached_property
    def has_weights(self) -> bool:
        """Whether it tells an agent how to weigh the answers."""
        return any(blank[2] for line in self.lines for blank in _BLANK.finditer(line))

    def text(
        self, own: str, peers: str | None = None, w: float | None = None, aside: str | None = None
    ) -> str:
        """With no peers, the lines about them are left out, or an aside takes their place."""
        percent = round(100 * (w or 0))
        values = {"own_weight": f"{percent}%", "peer_weight": f"{100 - percent}%", "own": own}
        values["peers"] = peers or ""
        return _template(self, bool(peers), bool(aside)).format(aside=aside, **values)


@lru_cache(maxsize=256)
def _template(message: Message, has_peers: bool, has_aside: bool) -> str:
    """The lines that are shown, as a format string. An aside takes the first peers' line."""
    lines = []
    for line in message.lines if has_peers else message.lines + message.alone:
        if has_peers or not ("{peers}" in line or "{peer_weight}" in line):
            lines.append(_BRACE_OR_BLANK.sub(_for_format, line))
        elif has_aside and "{peers}" in line:
            lines.append("{aside}")
            has_aside = False
    return "\n".join(lines)


def _for_format(found: re.Match[str]) -> str:
    blank = found[1] or found[2]
    return f"{{{blank}}}" if blank else found[0] * 2


def standard(*names: str, alone: str | None = None) -> Message:
    """The message made of the templates with those names."""
    return Message(tuple(TEMPLATES[name] for name in names), (TEMPLATES[alone],) if alone else ())
