"""Grows samples with transformers' `generate`, which serves any model and any length."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.backends.samples import Sample

TOKENS_PER_BATCH = 4096


Row = list[Sample]
"""The samples that one row of a batch serves."""


def _width(row: Row) -> int:
    return len(row[0].prompt.tokens)


def _rows(samples: list[Sample]) -> list[Row]:
    """Shortest first. Votes with one prompt write nothing, and so share a row."""
    rows: dict[object, Row] = {}
    for sample in sorted(samples, key=lambda sample: len(sample.prompt.tokens)):
        owner = sample if sample.longest else sample.prompt
        rows.setdefault(owner, []).append(sample)
    return list(rows.values())


def _has_room(batch: list[Row], row: Row, may_pad: bool) -> bool:
    if not may_pad and _width(row) > _width(batch[0]):
        return False
    longest = max(member[0].longest for member in [*batch, row])
    return (len(batch) + 1) * (_width(row) + longest) <= TOKENS_PER_BATCH


def grow(checkpoint: Checkpoint, samples: list[Sample]) -> None:
    """Give each sample its reply, in batches of similar length."""
    # A model that cannot be told positions may read the padding, or count it.
    may_pad = "position_ids" in inspect.signature(checkpoint.model.forward).parameters
    batches: list[list[Row]] = []
    for row in _rows(samples):
        if batches and _has_room(batches[-1], row, may_pad):
            batches[-1].append(row)
        else:
            batches.append([row])
    for batch in batches:
        _generate(checkpoint, batch)


def _padded(rows: list[Tensor]) -> Tensor:
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side="left")


def _generate(checkpoint: Checkpoint, rows: list[Row]) -> None:
    prompts = [row[0].prompt for row in rows]
    tokens = [torch.tensor(prompt.tokens) for prompt in prompts]
    pixels: list[Tensor] = []
    for prompt in prompts:
        pixels.extend(map(checkpoint.pixels, prompt.pictures))
    unread: list[list[int]] = [[] for _ in rows]
    done = torch.zeros(len(rows), dtype=torch.bool)

    def choose(_: Tensor, logits: Tensor) -> Tensor:
        """The samples draw for themselves, and leave `generate` one token to pick."""
        forced = torch.full_like(logits, -torch.inf)
        for index, row in enumerate(rows):
            if not (unread[index] or done[index]):
                for sample in row:
                    unread[index] += sample.take(sample.needed(logits[index]))
                done[index] = not unread[index]
            token = 0 if done[index] else unread[index].pop(0)
            forced[index, token] = 0
        return forced

    pictures: dict[str, Any] = {"pixel_values": torch.cat(pixels)} if pixels else {}
    checkpoint.model.generate(
        _padded(tokens),
        attention_mask=_padded(list(map(torch.ones_like, tokens))),
        max_new_tokens=max(row[0].longest for row in rows) + 1,
        logits_processor=[choose],
        stopping_criteria=[lambda *_, **__: done],
        **pictures,
    )
