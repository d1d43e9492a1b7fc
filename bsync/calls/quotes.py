"""What a plan will probably cost, and at most, found without making a call."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from bsync.calls.backends import server_of
from bsync.calls.budget import how_to_price, money, price
from bsync.calls.checks.dropped_pictures import shows_sight
from bsync.calls.checks.unusable import most_unusable
from bsync.calls.player import Player
from bsync.calls.rehearsal import Lack, Rehearsal, distinct, rehearse
from bsync.calls.requests import is_free
from bsync.calls.stand_ins import DEAREST
from bsync.experiment.answers import MAX_ATTEMPTS
from bsync.experiment.conversations import Conversations


@dataclass(frozen=True, repr=False)
class Quote:
    """The new calls that a plan needs, and their cost at the user's prices.

    Attributes:
        calls: How many, before any are asked again.
        likely: The probable cost, or None if a model has no price.
        most: The cost if every reply fills its cap and is passed on, and as many are asked again
            as the plan allows. It is infinite if the plan could not be played to its end.
        tokens_in, tokens_out: The tokens behind `likely`.
        most_tokens_in, most_tokens_out: Those behind `most`.
        by_model: How many calls each model gets.
        unpriced: The models that have no price.
        stopped_by: Why there may be more calls than were counted, if there may.
        may_vary: Whether the count may depend on the replies.
    """

    calls: int
    likely: float | None
    most: float | None
    tokens_in: int
    tokens_out: int
    most_tokens_in: int
    most_tokens_out: int
    by_model: dict[str, int]
    unpriced: tuple[str, ...]
    stopped_by: str | None
    may_vary: bool

    def to_dict(self) -> dict[str, Any]:
        """The figures, for JSON. `cost` is the likely one, and an infinite `most` is null."""
        return {
            "calls": self.calls,
            "tokens_in": self.tokens_in,
            "tokens_out": self.tokens_out,
            "cost": self.likely,
            "most": None if self.most == math.inf else self.most,
        }

    def __repr__(self) -> str:
        if not self.calls:
            return "0 new calls"
        count = f"{self.calls:,} new calls"
        if self.stopped_by:
            count = f"at least {count}"
        text = f"{count}, about {self.tokens_in:,} tokens in and {self.tokens_out:,} out"
        if self.unpriced and not self.stopped_by:
            text += f" (at most {self.most_tokens_in:,} and {self.most_tokens_out:,})"
        text += self._cost()
        if self.stopped_by:
            text += f". The count stopped short, since {self.stopped_by.rstrip('.')}"
        elif self.may_vary:
            text += "; counted with stand-in replies, so it may vary"
        if self.unpriced:
            text += f". {how_to_price(self.unpriced[0]).removesuffix('.')} to see the cost"
        return text

    def _cost(self) -> str:
        if self.likely is None or self.most is None:
            return ", at an unknown cost"
        if not self.most:
            return ", which cost nothing"
        if self.stopped_by:
            return f", which cost about {money(self.likely)} or more, with no known limit"
        return f", which cost about {money(self.likely)} and at most {money(self.most)}"


class Quoter:
    """Quotes entries on one player. Each is rehearsed once, however many quotes it is in."""

    def __init__(self, player: Player) -> None:
        self.player = player
        self._likely = cache(lambda entry: rehearse(player, entry))
        self._dearest = cache(self._dearest_rehearsal)

    def quote(self, entries: Sequence[Conversations]) -> Quote:
        """The quote for those entries together, with shared calls once."""
        likely = [self._likely(entry) for entry in entries]
        dearest = [self._dearest(entry) for entry in entries]
        usual = distinct(lack for rehearsal in likely for lack in rehearsal.calls)
        worst = distinct(lack for rehearsal in dearest for lack in rehearsal.calls)
        usual += self._tests_of_sight(usual)
        worst += self._tests_of_sight(worst) + self._tests_of_temperature(worst)
        worst += self._asked_again(entries, dearest)
        unpriced = dict.fromkeys(
            lack.model for lack in (*usual, *worst) if self._cost(lack) is None
        )
        stopped_by = next(filter(None, (each.stopped_by for each in (*likely, *dearest))), None)
        most = self._total(worst)
        if stopped_by and most:
            most = math.inf
        pairs = zip(entries, likely, strict=True)
        return Quote(
            calls=len(usual),
            likely=None if unpriced else self._total(usual),
            most=None if unpriced else most,
            tokens_in=sum(lack.tokens.prompt for lack in usual),
            tokens_out=sum(lack.tokens.reply for lack in usual),
            most_tokens_in=sum(lack.tokens.prompt for lack in worst),
            most_tokens_out=sum(lack.tokens.reply for lack in worst),
            by_model=dict(Counter(lack.model for lack in usual)),
            unpriced=tuple(unpriced),
            stopped_by=stopped_by,
            may_vary=any(rehearsal.lacking and not entry.run for entry, rehearsal in pairs),
        )

    def _cost(self, lack: Lack) -> float | None:
        cost = price(self.player.known(lack.model).table, *lack.tokens)
        return 0.0 if cost is None and is_free(lack.model) else cost

    def _total(self, lacks: Sequence[Lack]) -> float:
        return math.fsum(self._cost(lack) or 0.0 for lack in lacks)

    def _weight(self, lacks: Sequence[Lack]) -> tuple[float, int]:
        """By cost or, with no prices, by tokens."""
        return self._total(lacks), sum(sum(lack.tokens) for lack in lacks)

    def _dearest_rehearsal(self, entry: Conversations) -> Rehearsal:
        """A function may go on while its agents disagree, or agree, or score low. Try each."""
        first, *others = DEAREST
        dearest = rehearse(self.player, entry, first)
        is_our_protocol = entry.run and not entry.run.protocol  # It asks the same of any answers.
        if is_our_protocol or not any(lack.is_read for lack in dearest.calls):
            return dearest
        for manner in others:
            rehearsal = rehearse(self.player, entry, manner)
            dearest.stopped_by = dearest.stopped_by or rehearsal.stopped_by
            for place, lacks in rehearsal.lacking.items():
                dearest.lacking[place] = max(dearest.lacking[place], lacks, key=self._weight)
        return dearest

    def _asked_again(
        self, entries: Sequence[Conversations], rehearsals: Sequence[Rehearsal]
    ) -> list[Lack]:
        """Every later attempt at the dearest calls, as many of them as may be unusable."""
        again = []
        for entry, rehearsal in zip(entries, rehearsals, strict=True):
            logged = {t.model: t.counts.replies for t in self.player.checks.tallies([entry])}
            by_model = defaultdict(list)
            for lack in rehearsal.calls:
                by_model[lack.model].append(lack)
            for model, lacks in by_model.items():
                allowed = most_unusable(entry, len(lacks) + logged.get(model, 0))
                again += sorted(lacks, key=lambda lack: self._weight([lack]))[-allowed:]
        return distinct(again) * (MAX_ATTEMPTS - 1)

    def _tests_of_sight(self, lacks: Sequence[Lack]) -> list[Lack]:
        """Up to two calls test whether a server sees, unless its log shows that already."""
        by_log = {(lack.model, lack.name[0]): lack for lack in lacks if lack.has_pictures}
        untested = {}
        for (model, log), lack in by_log.items():
            server = server_of(model, self.player.known(model).table)
            if server and log and not shows_sight(log, server):
                untested[model] = lack
        return 2 * list(untested.values())

    def _tests_of_temperature(self, lacks: Sequence[Lack]) -> list[Lack]:
        """One for each server that lists probabilities. It counts with the call that set it off."""
        tests = {}
        for lack in lacks:
            if lack.reply_format == "letter" and self.player.known(lack.model).table.logprobs:
                tests[lack.model] = lack
        return list(tests.values())
