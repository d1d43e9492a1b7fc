"""Grows samples with transformers' `generate`, which serves any model and any length."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.backends.samples import Sample

TOKENS_PER_BATCH = 4096


def _batches(samples: list[Sample], pads: bool) -> Iterator[list[list[Sample]]]:
    """Rows of similar length. Letters with one prompt share a row."""
    rows: dict[object, list[Sample]] = {}
    for sample in sorted(samples, key=lambda sample: len(sample.prompt.tokens)):
        rows.setdefault(sample if sample.longest else sample.prompt, []).append(sample)
    batch: list[list[Sample]] = []
    for row in rows.values():
        width, longest = len(row[0].prompt.tokens), max(r[0].longest for r in [row, *batch])
        full = (len(batch) + 1) * (width + longest) > TOKENS_PER_BATCH
        if batch and (full or (not pads and width > len(batch[0][0].prompt.tokens))):
            yield batch
            batch = []
        batch.append(row)
    yield from filter(None, [batch])


def grow(checkpoint: Checkpoint, samples: list[Sample]) -> None:
    # A model that cannot be told positions may read the padding, or count it.
    pads = "position_ids" in inspect.signature(checkpoint.model.forward).parameters
    for rows in _batches(samples, pads):
        _generate(checkpoint, rows)


def _generate(checkpoint: Checkpoint, rows: list[list[Sample]]) -> None:
    prompts = [row[0].prompt for row in rows]
    tokens = [torch.tensor(prompt.tokens) for prompt in prompts]
    ids, mask = (
        nn.utils.rnn.pad_sequence(parts, batch_first=True, padding_side="left")
        for parts in (tokens, list(map(torch.ones_like, tokens)))
    )
    pixels = [checkpoint.pixels(picture) for prompt in prompts for picture in prompt.pictures]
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
            forced[index, 0 if done[index] else unread[index].pop(0)] = 0
        return forced

    pictures: dict[str, Any] = {"pixel_values": torch.cat(pixels)} if pixels else {}
    checkpoint.model.generate(
        ids,
        attention_mask=mask,
        max_new_tokens=max(row[0].longest for row in rows) + 1,
        logits_processor=[choose],
        stopping_criteria=[lambda *_, **__: done],
        **pictures,
    )
