"""The arms. The measures, the simulator and the wording read what each shows from here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from bsync.errors import BsyncError, suggestion

AnchorRule = Literal["previous", "own", "blend"]

OWN_LINES = {
    None: "nothing",
    "reply": "its own last answer",
    "blend": "its last answer blended with its peers'",
    "random": "a random vector as its own",
}
SECOND_LINES = {
    None: "",
    "group": "its peers' answers",
    "random": "a random vector",
    "aside": "an irrelevant sentence",
    "rival": "scripted peers, some of whom back a rival option",
}


@dataclass(frozen=True)
class Arm:
    """What a message's own line shows, and what the agent hears in the second.

    With `after`, the own line is the agent's reply in that arm, and not in an earlier round.
    """

    own: Literal["reply", "blend", "random"] | None
    hears: Literal["group", "random", "aside", "rival"] | None = None
    after: str | None = None

    @cached_property
    def is_dialogue(self) -> bool:
        """Whether its calls form rounds. The other arms ask one agent questions on the side."""
        return not (self.own == "random" or self.hears == "rival" or self.after)

    @property
    def needs_group(self) -> bool:
        """Whether its message depends on the other agents."""
        return self.hears == "group" or self.own == "blend"

    @property
    def anchor(self) -> AnchorRule:
        """What a reply's shift is measured from."""
        if self.own is None:
            return "previous"
        return "blend" if self.own == "blend" else "own"

    def __str__(self) -> str:
        lines = filter(None, (OWN_LINES[self.own], SECOND_LINES[self.hears]))
        return f"showing an agent {' and '.join(lines)}"


ARMS = {
    "nosync": Arm(own=None),
    "self": Arm(own="reply"),
    "peers": Arm(own="reply", hears="group"),
    "sync": Arm(own="blend", hears="group"),
    "irrelevant": Arm(own="reply", hears="aside"),
    "probe": Arm(own="random", hears="random"),
    "followup": Arm(own="reply", after="probe"),
    "pressure": Arm(own="reply", hears="rival"),
}

SHARED = "nosync"
"""Its calls are also every arm's rounds before the first message."""

THREE_ARMS = ("nosync", "self", "sync")
FOUR_ARMS = ("nosync", "self", "peers", "sync")
PROBE_ARMS = ("probe", "followup")
QUESTION_ARMS = ("self", "peers", "pressure")


def arm_named(name: str) -> Arm:
    """The arm with that name, or an error that suggests one."""
    if name not in ARMS:
        raise BsyncError(f"There is no arm '{name}'. {suggestion(name, ARMS)}")
    return ARMS[name]
