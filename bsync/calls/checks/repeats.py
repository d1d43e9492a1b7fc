"""Warns of a model that gives the same reply whatever its seed."""

from collections import Counter
from collections.abc import Hashable

from bsync.experiment.answers import Call

FEWEST_REPEATS = 15
ENOUGH_REPEATS = 2000
ENOUGH_PROMPTS = 20_000
MOST_THAT_DIFFER = 0.05


class RepeatWatch:
    """Equal requests are separate draws, so at a temperature above 0 their replies should vary."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._keys: set[str] = set()
        self._replies: dict[int, set[str]] = {}
        # Each by whether the replies are votes.
        self._repeats: Counter[bool] = Counter()
        self._differ: Counter[bool] = Counter()
        self._has_seen_enough = False

    def see(self, prompt: Hashable, key: str, call: Call) -> None:
        """Take note of a valid reply to that prompt. A call counts once, by its `key`."""
        has_probabilities = call.vote and call.vector  # Equal ones still give varied votes.
        if has_probabilities or self._has_seen_enough or key in self._keys:
            return
        self._keys.add(key)
        earlier = self._replies.setdefault(hash(prompt), set())
        if earlier:
            self._repeats[bool(call.vote)] += 1
            self._differ[bool(call.vote)] += call.reply not in earlier
        earlier.add(call.reply)
        if self._repeats.total() >= ENOUGH_REPEATS or len(self._replies) >= ENOUGH_PROMPTS:
            self._has_seen_enough = True

    def warning(self) -> str | None:
        """What to tell the user, if the replies hardly varied."""
        repeats, differ = self._repeats.total(), self._differ.total()
        # A model that knows the answer rarely changes its letter, so one change is enough.
        votes_vary = self._differ[True] > 0
        others_vary = self._differ[False] > MOST_THAT_DIFFER * self._repeats[False]
        if votes_vary or others_vary or repeats < FEWEST_REPEATS:
            return None
        return (
            f"Asked again with another seed, {self.model} gave the same reply "
            f"{repeats - differ:,} times out of {repeats:,}, at a temperature above 0. Unless it "
            "is that sure, it is not sampling: look for a cache, or for a default such as "
            "top_k = 1 (see docs/providers.md)."
        )
