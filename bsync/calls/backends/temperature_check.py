"""Whether a server has applied the temperature to the probabilities that it lists."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bsync.calls.backends.model import FLOOR, Exchange, Reply
from bsync.calls.requests import Request

PROBE_TOKENS = 16
LEAST_SPREAD = 0.05


def _first_candidates(reply: Reply) -> dict[str, float]:
    """Of two that print alike, the likelier."""
    top = sorted(reply.tokens[0][1:], key=lambda token: token.logprob) if reply.tokens else []
    return {text: logprob for text, logprob in top if logprob > FLOOR}


def _spread(logprobs: Sequence[float]) -> float:
    return max(logprobs, default=0) - min(logprobs, default=0)


@dataclass
class TemperatureCheck:
    """SGLang, and some hosts, list probabilities after the temperature. Most list them before.

    No field says which, so one prompt is sent again at another temperature, once for each host.
    """

    exchange: Exchange
    found: dict[str, bool] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def is_applied(self, request: Request, reply: Reply) -> bool:
        """Whether the probabilities in that reply are at the request's temperature already."""
        host = reply.served.partition(" via ")[2]
        async with self.lock:
            can_tell = _spread(list(_first_candidates(reply).values())) >= LEAST_SPREAD
            if host not in self.found and can_tell:
                self.found[host] = await self._moves_with_temperature(request, reply)
        return self.found.get(host, False)

    async def _moves_with_temperature(self, request: Request, reply: Reply) -> bool:
        # Twice or half, within the range that every server takes.
        factor = 2 if request.temperature <= 0.5 else 0.5
        other = replace(request, temperature=request.temperature * factor, max_tokens=PROBE_TOKENS)
        first, second = _first_candidates(reply), _first_candidates(await self.exchange(other))
        both = first.keys() & second.keys()
        before = _spread([first[text] for text in both])
        after = _spread([second[text] for text in both])
        return abs(after - before / factor) < abs(after - before)
