"""What calls may cost, the hard stops on a run's spending, and its bill."""

from dataclasses import dataclass, field
from typing import NamedTuple

from bsync.calls.backends.model import Reply
from bsync.calls.requests import Request, is_free
from bsync.errors import BsyncError
from bsync.experiment.settings import ModelSettings

MOST_IMAGE_TOKENS = 4000
FRAME_TOKENS_A_TURN = 20


class Tokens(NamedTuple):
    """Of a prompt, and of its reply."""

    prompt: int
    reply: int


def price(settings: ModelSettings, tokens_in: float, tokens_out: float) -> float | None:
    """The cost at the user's prices per million tokens, if both are given."""
    if settings.price_in is None or settings.price_out is None:
        return None
    return (tokens_in * settings.price_in + tokens_out * settings.price_out) / 1e6


def how_to_price(model: str) -> str:
    """Tells the user where a model's prices go."""
    return (
        f'Set price_in and price_out, per million tokens, under [models."{model}"] in study.toml.'
    )


def money(amount: float) -> str:
    """An amount in the currency of the user's prices."""
    return f"{amount:,.2f}" if amount >= 1 else f"{amount:.3g}"


@dataclass
class Bill:
    """The calls of one run that someone may charge for."""

    calls: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0.0
    is_a_bound: bool = False
    """Whether a worst case stands for a try whose tokens are not known."""
    unpriced: dict[str, None] = field(default_factory=dict)

    def __str__(self) -> str:
        made = f"{self.calls:,} calls ({self.tokens_in:,} tokens in, {self.tokens_out:,} out)"
        if self.unpriced:
            advice = how_to_price(next(iter(self.unpriced)))
            return f"This run made {made}, at an unknown cost. {advice}"
        amount = f"at most {money(self.cost)}" if self.is_a_bound else money(self.cost)
        return f"This run cost {amount}, for {made}."


@dataclass
class Budget:
    """One invocation's allowance. A call starts only if its worst case fits."""

    max_calls: int | None = None
    max_cost: float | None = None
    calls_option: str = "--max-calls"
    cost_option: str = "--max-cost"
    allows_free_calls: bool = True
    """A cap in money, given alone, is no leave to make calls that it would never stop."""
    how_to_resume: str = "Run the same command again to resume"
    calls: int = 0
    cost: float = 0.0
    """What is spent, and what is set aside for the calls on their way."""
    bill: Bill = field(default_factory=Bill)
    largest_prompt: int = 0
    largest_uncapped_reply: int = 0

    def check_prices(self, model: str, settings: ModelSettings) -> None:
        """Raise an error unless the caps can hold that model's calls."""
        rate = price(settings, 1, 1)
        if self.max_cost is not None and rate is None and not is_free(model):
            raise BsyncError(f"A cost limit needs your prices. {how_to_price(model)}")
        if not rate and not self.allows_free_calls:
            raise BsyncError(
                f"Calls of {model} are missing. They cost nothing, so {self.cost_option} does "
                f"not limit them. To allow them, set {self.calls_option} too."
            )

    def _worst_case(self, request: Request, settings: ModelSettings) -> Tokens:
        # No token is shorter than a byte. A server that has billed more is believed.
        prompt = sum(len(text.encode()) for _, text in request.turns)
        prompt += FRAME_TOKENS_A_TURN * max(len(request.turns), 2)
        prompt += MOST_IMAGE_TOKENS * len(request.pictures) + len((request.schema or "").encode())
        # Thinking that the cap does not bind has no worst case, so leave room for it to grow.
        reply = max(request.max_tokens or settings.max_tokens, 2 * self.largest_uncapped_reply)
        return Tokens(max(prompt, self.largest_prompt), reply)

    def reserve(self, request: Request, settings: ModelSettings, tests: int = 0) -> Tokens | None:
        """Set aside a call's worst case, and return it. None means that it does not fit.

        `tests` is how many more requests like it the call may make, to test the server.
        """
        one = self._worst_case(request, settings)
        tokens = Tokens(one.prompt * (1 + tests), one.reply * (1 + tests))
        cost = price(settings, *tokens) or 0.0
        if self.calls == self.max_calls:
            return None
        if self.max_cost is not None and self.cost + cost > self.max_cost:
            return None
        self.calls += 1
        self.cost += cost
        return tokens

    def settle(
        self, model: str, settings: ModelSettings, request: Request, reserved: Tokens, reply: Reply
    ) -> None:
        """Replace the reserve by the real cost. An unknown cost stays at its worst case."""
        tokens_in = reserved.prompt if reply.tokens_in is None else reply.tokens_in
        tokens_out = reserved.reply if reply.tokens_out is None else reply.tokens_out
        self.largest_prompt = max(self.largest_prompt, reply.tokens_in or 0)
        if (reply.tokens_out or 0) > (request.max_tokens or settings.max_tokens):
            self.largest_uncapped_reply = max(self.largest_uncapped_reply, tokens_out)
        worst = price(settings, *reserved)
        cost = (price(settings, tokens_in, tokens_out) or 0.0) + reply.lost_tries * (worst or 0.0)
        self.cost += cost - (worst or 0.0)
        is_ours = is_free(model) or model.startswith("function:")
        if worst or not is_ours:
            self._add_to_the_bill(reply, cost)
        if worst is None and not is_ours:
            self.bill.unpriced[model] = None

    def _add_to_the_bill(self, reply: Reply, cost: float) -> None:
        bill = self.bill
        bill.calls += 1
        bill.tokens_in += reply.tokens_in or 0
        bill.tokens_out += reply.tokens_out or 0
        bill.cost += cost
        if reply.lost_tries or reply.tokens_in is None or reply.tokens_out is None:
            bill.is_a_bound = True

    def spent(self, remaining: int) -> BsyncError:
        """The error for a run that a cap has stopped, with about that many calls to go."""
        if self.calls == self.max_calls:
            limit = f"{self.calls_option} {self.max_calls}"
        else:
            limit = f"{self.cost_option} {self.max_cost:g}"
        advice = f"{self.how_to_resume}, or raise the limit."
        if not self.calls and self.calls != self.max_calls:
            advice = "One call could cost more than that. Raise the limit, or lower max_tokens."
        return BsyncError(
            f"The budget is spent ({limit}) after {self.calls:,} calls, with about {remaining:,} "
            f"to go. {advice}"
        )
