"""Grows samples whose prompts share their beginnings, and computes each shared token once.

Tokens form a tree, in which a prompt and its reply are a path from a root. Each has a slot for its
keys and values. The tree outlives the batch: when it is full, the least recently used leaf gives
way. The model's own code runs on new tokens packed end to end, with no padding. Only its attention
is replaced, by one that lets each token see its path.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from math import ceil
from os.path import commonprefix
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from bsync.calls.backends.checkpoint import Checkpoint, Prompt
from bsync.calls.backends.samples import ForcedJson, Sample
from bsync.calls.backends.tree_attention import attention, blocks_of
from bsync.calls.backends.unread_outputs import (
    SomeLogits,
    SomeRows,
    last_feed_forward,
    standing_in,
)

CACHE_BYTES = 1_250_000_000
FEWEST_SLOTS, MOST_SLOTS = 2048, 16384
ROWS_PER_PASS = 256  # The widest layers run about a tenth slower on more.
UNUSUAL_ATTENTION = ("softcap", "s_aux", "position_bias")
ROOT = -1

Place = tuple[int, str]
"""A slot, and the format of the reply that goes on from it."""


class Branch(NamedTuple):
    """A sample on its way: the tokens that have slots, those slots, and the tokens to come."""

    sample: Sample
    tokens: list[int]
    path: list[int]
    unread: list[int]

    @property
    def place(self) -> Place:
        """Where it has got to."""
        return self.path[-1], self.sample.request.reply_format

    def with_guess(self) -> "Branch":
        """A copy that goes on with the tokens that its sample is likely to draw next."""
        return Branch(self.sample, self.tokens.copy(), self.path.copy(), self.sample.guess())


class Piece(NamedTuple):
    """The last tokens of a path, whose slots are still to be filled."""

    path: list[int]
    tokens: Sequence[int]
    embeddings: Tensor | None = None
    wanted: int = 1
    """How many of its last tokens need logits."""


def _by_beginning(sample: Sample) -> tuple[list[str], tuple[int, ...]]:
    """An order in which prompts that begin alike stand together."""
    return [picture.digest for picture in sample.prompt.pictures], sample.prompt.tokens


def _attend(
    _: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    unusual = [attention_mask, *map(options.get, UNUSUAL_ATTENTION)]
    if "tree" not in options or any(option is not None for option in unusual):
        raise NotImplementedError
    return options["tree"].attend(query, key, value, options.get("scaling")), None


transformers.AttentionInterface.register("bsync_tree", _attend)


class PrefixTree:
    """A model's cache of `size` slots. `computed` counts the tokens that it has read."""

    def __init__(self, checkpoint: Checkpoint, size: int | None = None) -> None:
        self.checkpoint, self.size, self.computed = checkpoint, 1, 0
        self.memory: list[list[Tensor]] = []
        """Keys and values, for each call of attention in a pass."""
        self._last_layer: nn.Module | None = None
        window = self._window()
        if window:
            model = checkpoint.model
            self._last_layer = last_feed_forward(model, attentions=len(self.memory))
            self._number_head = SomeLogits(
                model.get_output_embeddings(), checkpoint.numerals.tokens
            )
        slot_bytes = sum(keys.nbytes + values.nbytes for keys, values in self.memory) or 1
        self.size = size or min(max(CACHE_BYTES // slot_bytes, FEWEST_SLOTS), MOST_SLOTS)
        self.reach = min(self.size, window)
        """The longest path that it can serve."""
        self._clear()

    def _window(self) -> int:
        """How far every layer attends to all tokens alike. 0 if one has another kind of state."""
        model, config = self.checkpoint.model, self.checkpoint.config
        layers = transformers.DynamicCache(config=config).layers
        usual = all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)
        if not (usual and model._supports_attention_backend):
            return 0
        try:
            self._compute([Piece([0], [0])])
        except NotImplementedError:
            return 0
        # Past that many, some models stretch their rotary positions.
        rope = getattr(config, "rope_parameters", None) or {}
        name = "original_max_position_embeddings"
        stretch = rope.get(name) or getattr(config, name, None) or MOST_SLOTS
        return min(stretch, *(getattr(layer, "sliding_window", stretch) for layer in layers))

    def _clear(self) -> None:
        # (parent's slot, pictures, token) to slot. A token always comes before its parent here.
        self.slots: OrderedDict[Hashable, int] = OrderedDict()
        self.free = list(range(self.size))[::-1]
        # By slot, and then by the format of the replies that take them.
        self.logits: dict[int, dict[str, Tensor]] = {}
        self.memory, self.computed = [], 0

    def grow(self, samples: list[Sample]) -> None:
        """Give each sample its reply. All must be within `reach`."""
        try:
            for batch in self._batches(samples):
                self._grow(batch)
        except BaseException:
            self._clear()  # Some slots were handed out and never filled.
            raise

    def _batches(self, samples: list[Sample]) -> Iterator[list[Sample]]:
        """As many at a time as have room for their prompts and their longest replies."""
        batch: list[Sample] = []
        room, last = self.size, Prompt((), ())
        for sample in sorted(samples, key=_by_beginning):
            pictures, tokens = sample.prompt
            shared = len(commonprefix([last.tokens, tokens])) if pictures == last.pictures else 0
            room -= len(tokens) - shared + sample.longest
            if room < 0:
                yield batch
                batch, room = [], self.size - len(tokens) - sample.longest
            batch.append(sample)
            last = sample.prompt
        if batch:
            yield batch

    def _grow(self, samples: list[Sample]) -> None:
        for sample in samples:  # First, so that no token which this batch needs gives way.
            self._touch(sample.prompt)
        branches = [Branch(sample, [], [], list(sample.prompt.tokens)) for sample in samples]
        guesses: list[Branch] = []
        growing = branches
        while growing:
            growing = self._step(growing, guesses)
        for branch in guesses + branches:
            self._touch(Prompt(branch.sample.prompt.pictures, tuple(branch.tokens)))

    def _step(self, branches: list[Branch], guesses: list[Branch]) -> list[Branch]:
        """One pass of the model for all of them. Returns those that then have more to read."""
        pieces: dict[Place, Piece] = {}
        waiting = []
        for branch in branches:
            new = self._follow(branch)
            if new is None:
                continue
            waiting.append(branch)
            if branch.place not in pieces:
                ahead = branch.with_guess()
                if ahead.unread:
                    guesses.append(ahead)
                    self._extend(ahead)
                pieces[branch.place] = self._piece(branch, new, ahead)
        if not waiting:
            return []
        only_numbers = all(isinstance(branch.sample, ForcedJson) for branch in waiting)
        logits = self._compute(list(pieces.values()), only_numbers)
        rows = logits.split([piece.wanted for piece in pieces.values()])
        computed = dict(zip(pieces, rows, strict=True))
        for branch in waiting:
            place = branch.place
            self._remember(branch.sample, pieces[place], computed[place])
            branch.unread.extend(branch.sample.take(branch.sample.needed(computed[place][0])))
        return [branch for branch in waiting if branch.unread]

    def _follow(self, branch: Branch) -> int | None:
        """Let it draw for as long as the logits are known from earlier passes.

        Returns how many of its last tokens are new to the tree, or None if its reply is finished.
        """
        while branch.unread:
            new = self._extend(branch)
            slot, reply_format = branch.place
            logits = self.logits.get(slot, {}).get(reply_format)
            if logits is None:
                return new
            branch.unread.extend(branch.sample.take(logits))
        return None

    def _extend(self, branch: Branch) -> int:
        """Give each unread token a slot, and count those that had none."""
        pictures, new = branch.sample.prompt.pictures, 0
        parent = branch.path[-1] if branch.path else ROOT
        for token in branch.unread:
            edge = (parent, pictures, token)
            if edge in self.slots:
                self.slots.move_to_end(edge)
            else:
                self.slots[edge] = self._free_slot()
                new += 1
            parent = self.slots[edge]
            branch.path.append(parent)
        branch.tokens.extend(branch.unread)
        branch.unread.clear()
        return new

    def _piece(self, branch: Branch, new: int, ahead: Branch) -> Piece:
        """Its new tokens, and its guess. With no new token, the last is read again for logits."""
        pictures, start = branch.sample.prompt.pictures, len(branch.path) - max(new, 1)
        embeddings = None
        if pictures and start < len(branch.sample.prompt.tokens):
            embeddings = self.checkpoint.embed(Prompt(pictures, tuple(ahead.tokens)))[start:]
        wanted = 1 + len(ahead.path) - len(branch.path)
        return Piece(ahead.path, ahead.tokens[start:], embeddings, wanted)

    def _remember(self, sample: Sample, piece: Piece, rows: Tensor) -> None:
        """A whole vocabulary's logits are too many to keep for every token of a reply."""
        if sample.vocabulary is None and len(piece.path) > len(sample.prompt.tokens):
            return
        for slot, logits in zip(piece.path[-piece.wanted :], rows, strict=True):
            known = self.logits.setdefault(slot, {})
            known[sample.request.reply_format] = sample.needed(logits).clone()

    def _free_slot(self) -> int:
        slot = self.free.pop() if self.free else self.slots.popitem(last=False)[1]
        self.logits.pop(slot, None)
        return slot

    def _touch(self, prompt: Prompt) -> None:
        """Mark its tokens as just used, as far as the tree has them, each before its parent."""
        edges, parent = [], ROOT
        for token in prompt.tokens:
            edge = (parent, prompt.pictures, token)
            if edge not in self.slots:
                break
            edges.append(edge)
            parent = self.slots[edge]
        for edge in reversed(edges):
            self.slots.move_to_end(edge)

    def _visible(self, pieces: list[Piece]) -> Tensor:
        """[token, slot]: each token sees its own path, up to itself."""
        lengths = [len(piece.tokens) for piece in pieces]
        visible = torch.zeros(sum(lengths), self.size, dtype=torch.bool)
        for piece, rows in zip(pieces, visible.split(lengths), strict=True):
            causal = torch.ones(len(rows), len(piece.path), dtype=torch.bool)
            rows[:, piece.path] = causal.tril(len(piece.path) - len(rows))
        return visible

    def _inputs(self, pieces: list[Piece], ids: Tensor) -> tuple[str, Tensor]:
        """The model's argument, by name: the tokens, or their embeddings if some are pictures."""
        if all(piece.embeddings is None for piece in pieces):
            return "input_ids", ids
        embeddings = self.checkpoint.model.get_input_embeddings()(ids)
        lengths = [len(piece.tokens) for piece in pieces]
        for piece, rows in zip(pieces, embeddings.split(lengths), strict=True):
            if piece.embeddings is not None:
                rows[:] = piece.embeddings
        return "inputs_embeds", embeddings

    def _stand_ins(self, wanted: Tensor, only_numbers: bool) -> dict[nn.Module, nn.Module]:
        """Cheaper layers for a pass in which only the `wanted` tokens need logits."""
        stand_ins: dict[nn.Module, nn.Module] = {}
        if self._last_layer:
            stand_ins[self._last_layer] = SomeRows(self._last_layer, wanted)
        if only_numbers:
            stand_ins[self.checkpoint.model.get_output_embeddings()] = self._number_head
        return stand_ins

    @torch.inference_mode()
    def _compute(self, pieces: list[Piece], only_numbers: bool = False) -> Tensor:
        """Fill the pieces' slots, and return the logits that each wants, or those of numbers."""
        places = []
        for path, tokens, _, wanted in pieces:
            for position, token in enumerate(tokens, len(path) - len(tokens)):
                places.append((token, path[position], position, position >= len(path) - wanted))
        ids, slots, positions, is_wanted = torch.tensor(places).T
        self.computed += len(ids)
        visible = self._visible(pieces)
        name, inputs = self._inputs(pieces, ids)
        logits = []
        for part in torch.arange(len(ids)).chunk(ceil(len(ids) / ROWS_PER_PASS)):
            self.filling, self.blocks, self.layer = slots[part], blocks_of(visible[part]), 0
            wanted_rows = is_wanted[part].nonzero()[:, 0]
            with (
                self.checkpoint.attending("bsync_tree") as model,
                standing_in(model, self._stand_ins(wanted_rows, only_numbers)),
            ):
                output = model(
                    **{name: inputs[None, part]},
                    position_ids=positions[None, part],
                    logits_to_keep=wanted_rows,
                    use_cache=False,
                    tree=self,
                )
            logits.append(output.logits[0])
        return torch.cat(logits)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """Store a layer's new keys and values, and let each token attend to its path."""
        new = [part[0].transpose(0, 1) for part in (key, value)]
        if self.layer == len(self.memory):
            self.memory.append([part.new_empty(self.size, *part.shape[1:]) for part in new])
        memory = self.memory[self.layer]
        self.layer += 1
        for stored, part in zip(memory, new, strict=True):
            stored[self.filling] = part
        return attention(query, memory[0], memory[1], self.blocks, scale)
