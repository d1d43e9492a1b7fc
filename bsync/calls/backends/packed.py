"""Runs a transformer on many prompts and their continuations at once, with no padding.

A batch has rows. A row holds one prompt, read once, and the branches that continue it. The
linear layers see only real tokens, packed end to end. Attention alone lays them out by row, and
lets each token see its row's prompt and its own branch.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

PROMPT = -1
_EMPTY = -2


class Piece(NamedTuple):
    """Embedded tokens that extend a row's prompt, or one of its branches."""

    row: int
    branch: int
    embeddings: Tensor


class PrepackedLinear(nn.Module):
    """The same float32 product through oneDNN, whose CPU kernels beat the default ones."""

    def __init__(self, linear: Any) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


def prepack(layers: nn.Module) -> None:
    """Swap one linear layer at a time, so that the weights are never held twice."""
    # These operators are private to torch, so a build may lack them.
    needed = ("_reorder_linear_weight", "_linear_pointwise")
    if torch.backends.mkldnn.is_available() and all(hasattr(torch.ops.mkldnn, op) for op in needed):
        for name in [name for name, part in layers.named_modules() if isinstance(part, nn.Linear)]:
            layers.set_submodule(name, PrepackedLinear(layers.get_submodule(name)))


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, **options: Any
) -> tuple[Tensor, None]:
    return options["batch"].attend(module.layer_idx, query, key, value, options["scaling"]), None


AttentionInterface.register("bsync_packed", _attend)


class PackedDecoder:
    """Takes over a Llama-like decoder, which then serves one batch at a time."""

    def __init__(self, decoder: Any) -> None:
        self.decoder = decoder
        decoder.config._attn_implementation = "bsync_packed"
        prepack(decoder.layers)
        self.key_heads = decoder.config.num_key_value_heads
        self.groups = decoder.config.num_attention_heads // self.key_heads
        self.head_size = decoder.layers[0].self_attn.head_dim
        self.storage = torch.zeros(0)

    def begin(self, prefixes: Sequence[Tensor | None], room: int) -> None:
        """Start a batch with a row per cached prefix, and `room` tokens a row in all."""
        shape = (len(self.decoder.layers), 2, len(prefixes), self.key_heads, room, self.head_size)
        size = torch.Size(shape).numel()
        if size > len(self.storage):
            self.storage = torch.zeros(size)
        # What earlier batches left here is finite and masked, so it needs no clearing.
        self.memory = self.storage[:size].view(shape)
        self.owner = torch.full((len(prefixes), room), _EMPTY)
        self.filled = [0 if prefix is None else prefix.shape[-2] for prefix in prefixes]
        self.lengths = Counter({(row, PROMPT): used for row, used in enumerate(self.filled)})
        for row, prefix in enumerate(prefixes):
            if prefix is not None:
                self.memory[:, :, row, :, : self.filled[row]] = prefix
                self.owner[row, : self.filled[row]] = PROMPT

    def read_prefix(self, embeddings: Tensor) -> Tensor:
        """The keys and values of a prefix, for `begin`."""
        self.begin([None], len(embeddings))
        self.feed([Piece(0, PROMPT, embeddings)])
        return self.memory[:, :, 0].clone()

    def feed(self, pieces: Sequence[Piece]) -> Tensor:
        """Read the pieces, and return the last hidden state of each."""
        before = list(self.filled)
        places, ends = [], []
        for row, branch, embeddings in pieces:
            start = self.lengths[row, PROMPT] + (branch != PROMPT) * self.lengths[row, branch]
            for offset in range(len(embeddings)):
                column = self.filled[row] + offset
                places.append((row, column, column - before[row], branch, start + offset))
            self.filled[row] += len(embeddings)
            self.lengths[row, branch] += len(embeddings)
            ends.append(len(places) - 1)
        self.rows, self.columns, self.ranks, branches, positions = torch.tensor(places).T
        self.owner[self.rows, self.columns] = branches
        self._mask(branches)
        hidden = self.decoder(
            inputs_embeds=torch.cat([piece.embeddings for piece in pieces])[None],
            position_ids=positions[None],
            use_cache=False,
            batch=self,
        ).last_hidden_state
        return hidden[0, ends]

    def _mask(self, branches: Tensor) -> None:
        width = max(self.filled)
        owners = self.owner[self.rows, :width]
        visible = (owners == PROMPT) | (owners == branches[:, None])
        visible &= torch.arange(width) <= self.columns[:, None]
        mask = torch.zeros(len(self.filled), int(self.ranks.max()) + 1, width)
        mask[self.rows, self.ranks] = torch.where(visible, 0.0, -torch.inf)
        self.mask = mask.repeat(1, self.groups, 1)[:, None]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = self.memory[layer]
        keys[self.rows, :, self.columns] = key[0].transpose(0, 1)
        values[self.rows, :, self.columns] = value[0].transpose(0, 1)
        rows, _, height, width = self.mask.shape
        queries = query.new_zeros(rows, query.shape[1], height // self.groups, self.head_size)
        queries[self.rows, :, self.ranks] = query[0].transpose(0, 1)
        # Heads that share keys are stacked as extra queries, so the keys are never copied.
        mixed = nn.functional.scaled_dot_product_attention(
            queries.view(rows, self.key_heads, height, self.head_size),
            keys[:, :, :width],
            values[:, :, :width],
            attn_mask=self.mask,
            scale=scale,
        )
        return mixed.reshape(queries.shape)[self.rows, :, self.ranks][None]
