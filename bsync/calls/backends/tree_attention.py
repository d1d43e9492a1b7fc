"""Attention over a tree's slots, in blocks of neighbouring tokens that see much the same ones."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

MOST_QUERIES = 64
# Measured costs, in units of one query attending to one slot.
GATHERING_A_SLOT = 4
STARTING_A_BLOCK = 1000


class Block(NamedTuple):
    """Neighbouring tokens that attend together."""

    rows: slice
    slots: Tensor
    """Those that any of its tokens sees."""
    mask: Tensor


def _cost(queries: int, seen: np.ndarray) -> int:
    return STARTING_A_BLOCK + (queries + GATHERING_A_SLOT) * int(np.count_nonzero(seen))


def _starts_of_blocks(rows: np.ndarray) -> list[int]:
    """A token joins the block before it where that costs less than starting another."""
    starts, seen = [0], rows[0]
    for place, row in enumerate(rows[1:], 1):
        queries, wider = place - starts[-1], seen | row
        is_cheaper = _cost(queries + 1, wider) <= _cost(queries, seen) + _cost(1, row)
        if is_cheaper and queries < MOST_QUERIES:
            seen = wider
        else:
            starts.append(place)
            seen = row
    return starts


def blocks_of(visible: Tensor) -> list[Block]:
    """The blocks for a pass, given what is `visible`, as [token, slot]."""
    edges = [*_starts_of_blocks(visible.numpy()), len(visible)]
    blocks = []
    for start, end in pairwise(edges):
        slots = visible[start:end].any(0).nonzero()[:, 0]
        mask = torch.where(visible[start:end, slots], 0.0, -torch.inf)
        blocks.append(Block(slice(start, end), slots, mask))
    return blocks


def _gathered(memory: Tensor, slots: Tensor) -> Tensor:
    return memory.index_select(0, slots).float().transpose(0, 1)[None]


def attention(
    query: Tensor, keys: Tensor, values: Tensor, blocks: list[Block], scale: float | None
) -> Tensor:
    """From a query [1, head, token, width] and memory [slot, head, width], to [1, token, head, …].

    It runs in float32, which for so few queries is faster than bfloat16 too. Heads that share
    their keys go as further queries of one head, so that those keys are read once.
    """
    heads, key_heads = query.shape[1], keys.shape[1]
    wide, mixed = query.float(), []
    for rows, slots, mask in blocks:
        stacked = wide[:, :, rows].reshape(1, key_heads, -1, query.shape[-1])
        attended = nn.functional.scaled_dot_product_attention(
            stacked,
            _gathered(keys, slots),
            _gathered(values, slots),
            mask.repeat(heads // key_heads, 1),
            scale=scale,
        )
        mixed.append(attended.reshape(1, heads, len(mask), -1))
    return torch.cat(mixed, 2).transpose(1, 2).to(query.dtype).contiguous()
