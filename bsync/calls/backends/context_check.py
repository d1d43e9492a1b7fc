"""Whether a server read a whole chat. Ollama's compatible API drops what passes the context.

Characters do not tell how many tokens a chat should have. But if its oldest turn was read, and
there was room for the reply, then lengthening that turn by as much raises the server's count.
"""

from dataclasses import dataclass, field, replace

from bsync.calls.backends.model import Exchange, Reply
from bsync.calls.requests import Request

SHORTEST_PADDING = 8


def _lengthened(request: Request, padding: str) -> Request:
    """The padding goes to the turn that is dropped first: system turns are always kept."""
    turns = list(request.turns)
    oldest = next((place for place, (role, _) in enumerate(turns) if role != "system"), 0)
    role, content = turns[oldest]
    turns[oldest] = role, content + padding
    return replace(request, turns=tuple(turns))


def _shortest(request: Request) -> Request:
    """It keeps a system turn, or the template might put a longer one of its own there."""
    has_system = request.turns[0][0] == "system"
    roles = ("system", "user") if has_system else ("user",)
    return replace(request, turns=tuple((role, ".") for role in roles), pictures=())


@dataclass
class ContextCheck:
    """Costs one request of one token for each new chat, and up to three where it finds fault."""

    exchange: Exchange
    room: dict[int, int] = field(default_factory=dict)
    """By a chat's hash, how many more tokens are known to fit."""

    async def _count(self, request: Request) -> int:
        reply = await self.exchange(replace(request, reply_format="text", max_tokens=1))
        return reply.tokens_in or 0

    async def fits(self, request: Request, reply: Reply) -> bool:
        """Whether the server read the whole request, and had room for that reply."""
        chat = hash((request.turns, request.pictures))
        needed = max(reply.tokens_out or 0, SHORTEST_PADDING)
        if reply.tokens_in is None or self.room.get(chat, 0) >= needed:
            return True
        longer = await self._count(_lengthened(request, " a" * needed))
        has_grown = longer >= reply.tokens_in + needed
        if not has_grown and await self._is_at_the_limit(request, needed, longer):
            return False
        self.room[chat] = needed
        return True

    async def _is_at_the_limit(self, request: Request, needed: int, count: int) -> bool:
        """A count may also fall short by leaving out cached tokens, or by being a constant."""
        still_longer = await self._count(_lengthened(request, " b" * 2 * needed))
        return still_longer == count and await self._count(_shortest(request)) < count
