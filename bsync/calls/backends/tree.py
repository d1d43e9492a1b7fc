"""Reads prompts that share their beginnings, and computes each shared token once.

Tokens form a tree, in which a prompt is a path from a root. Each has a slot for its keys and
values. The tree outlives the batch: when it is full, the least recently used leaf gives way.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import pairwise
from math import ceil
from os.path import commonprefix
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from bsync.errors import BsyncError

CACHE_BYTES = 1_250_000_000
FEWEST_SLOTS, MOST_SLOTS = 2048, 8192
QUERIES_PER_BLOCK = 96
ROWS_PER_PRODUCT = 256  # The widest layers run about a tenth slower on more.


class Prompt(NamedTuple):
    tokens: tuple[int, ...]
    image: bytes

    @property
    def steps(self) -> tuple[Any, ...]:
        """The last token is a leaf of its own, since only it goes through the whole last layer."""
        return (*((self.image, token) for token in self.tokens[:-1]), (self.image, *self.tokens))


class PrefixTree:
    def __init__(self, decoder: Any, embed: Callable[..., Tensor], size: int | None = None) -> None:
        self.decoder, self.embed = decoder, embed
        self.head_size = decoder.layers[0].self_attn.head_dim
        layers, heads = len(decoder.layers), decoder.config.num_key_value_heads
        affordable = CACHE_BYTES // (layers * 2 * heads * self.head_size * 4)
        self.size = size or min(max(affordable, FEWEST_SLOTS), MOST_SLOTS)
        self.memory = torch.empty(layers, 2, self.size, heads, self.head_size)
        self.last_hidden = torch.empty(self.size, decoder.config.hidden_size)
        # (parent's slot, step) to slot. A token always comes before its parent in this order.
        self.slots: OrderedDict[Hashable, int] = OrderedDict()
        self.computed = 0

    @torch.inference_mode()
    def read(self, prompts: list[Prompt]) -> Tensor:
        """The last hidden state of each prompt."""
        limit = min(self.size, self.decoder.config.max_position_embeddings)
        if (longest := max(len(prompt.tokens) for prompt in prompts)) > limit:
            raise BsyncError(
                f"A prompt of {longest:,} tokens is too long: this model reads {limit:,} here. "
                "Shorten the question, or serve the model with vLLM or Ollama."
            )
        distinct = sorted(set(prompts), key=lambda prompt: (prompt.image, prompt.tokens))
        shared = sum(len(commonprefix([a.steps, b.steps])) for a, b in pairwise(distinct))
        if sum(len(prompt.tokens) for prompt in distinct) - shared > self.size:
            half = len(prompts) // 2
            return torch.cat([self.read(prompts[:half]), self.read(prompts[half:])])
        for prompt in distinct:  # First, so that no token which this batch needs gives way.
            self._walk(prompt, grow=False)
        try:
            ends, paths, embeddings = {}, [], []
            for prompt in distinct:
                known = len(self._walk(prompt, grow=False))
                path = self._walk(prompt, grow=True)
                ends[prompt] = path[-1]
                if known < len(path):
                    paths.append((path, known))
                    embeddings.append(self.embed(*prompt)[known:].clone())
            if paths:
                self._compute(paths, torch.cat(embeddings))
        except BaseException:
            self.slots.clear()  # Some were handed out and never filled.
            raise
        return self.last_hidden[[ends[prompt] for prompt in prompts]]

    def _walk(self, prompt: Prompt, grow: bool) -> list[int]:
        """The slots of the prompt's tokens, as far as the tree has them or grows to have them."""
        edges, path = [], [-1]
        for step in prompt.steps:
            edge = (path[-1], step)
            if edge not in self.slots:
                if not grow:
                    break
                full = len(self.slots) == self.size
                self.slots[edge] = self.slots.popitem(last=False)[1] if full else len(self.slots)
            edges.append(edge)
            path.append(self.slots[edge])
        for edge in reversed(edges):
            self.slots.move_to_end(edge)
        return path[1:]

    def _compute(self, paths: list[tuple[list[int], int]], hidden: Tensor) -> None:
        """Fill the slots of each path, but for the number at its start that are already known."""
        self.computed += len(hidden)
        positions = torch.cat([torch.arange(known, len(path)) for path, known in paths])
        slots = torch.tensor([slot for path, known in paths for slot in path[known:]])
        ends = torch.tensor([len(path) - known for path, known in paths]).cumsum(0) - 1
        visible = torch.zeros(len(hidden), self.size, dtype=torch.bool)
        for (path, known), end in zip(paths, ends.tolist(), strict=True):
            causal = torch.ones(len(path) - known, len(path), dtype=torch.bool).tril(known)
            visible[end + 1 - len(causal) : end + 1, path] = causal
        blocks = _blocks(visible)
        cos, sin = self.decoder.rotary_emb(hidden, positions[None])

        def heads(projected: Tensor, norm: nn.Module | None) -> Tensor:
            split = projected.unflatten(-1, (-1, self.head_size))[None]
            split = norm(split) if norm else split
            return apply_rotary_pos_emb(split, split[:, :, :0], cos, sin, unsqueeze_dim=2)[0][0]

        for layer, (keys, values) in zip(self.decoder.layers, self.memory, strict=True):
            attention, normed = layer.self_attn, layer.input_layernorm(hidden)
            keys[slots] = heads(attention.k_proj(normed), getattr(attention, "k_norm", None))
            values[slots] = attention.v_proj(normed).unflatten(-1, (-1, self.head_size))
            if layer is self.decoder.layers[-1]:
                hidden, normed, cos, sin = hidden[ends], normed[ends], cos[:, ends], sin[:, ends]
                blocks = _blocks(visible[ends])
            queries = heads(attention.q_proj(normed), getattr(attention, "q_norm", None))
            mixed = [
                _attend(block, keys.index_select(0, seen), values.index_select(0, seen), mask)
                for block, (seen, mask) in zip(
                    queries.split(QUERIES_PER_BLOCK), blocks, strict=True
                )
            ]
            hidden += attention.o_proj(torch.cat(mixed))
            for rows in hidden.chunk(ceil(len(hidden) / ROWS_PER_PRODUCT)):
                rows += layer.mlp(layer.post_attention_layernorm(rows))
        self.last_hidden[slots[ends]] = self.decoder.norm(hidden)


def _blocks(visible: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Neighbouring tokens see much the same few slots. For each block: those slots, and a mask."""
    return [
        (seen := block.any(0).nonzero()[:, 0], torch.where(block[:, seen], 0.0, -torch.inf))
        for block in visible.split(QUERIES_PER_BLOCK)
    ]


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    queries, keys, values = (part.transpose(0, 1)[None] for part in (queries, keys, values))
    mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
    return mixed[0].transpose(0, 1).flatten(1)
