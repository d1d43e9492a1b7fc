"""Samples a batch of replies from a local model: a letter, a vector's digits, or a sentence."""

import gc
import random
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import groupby

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from bsync.calls.backends.base import Reply
from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.backends.packed import PROMPT, PackedDecoder, Piece
from bsync.calls.backends.tree import PrefixTree, Prompt
from bsync.errors import BsyncError
from bsync.experiment.prompts import Request

MAX_SENTENCE_TOKENS = 64
MAX_BATCH_TOKENS = 20_000
SENTENCE_END = re.compile(r"[^\W\d]\S*[.!?]|\S\s*\n")


@dataclass
class Sample:
    """One reply as it grows, with its own generator, so that its batch cannot change it."""

    request: Request
    row: int
    prompt_tokens: int
    generator: random.Random
    chosen: list[int] = field(default_factory=list)
    digit_probabilities: list[np.ndarray] = field(default_factory=list)
    text: str = ""
    written: int = 0

    def draw(self, logits: Tensor) -> int:
        scaled = logits.double().numpy() / max(self.request.temperature, 1e-6)
        probabilities = softmax(scaled)
        if self.request.reply_format == "digits":
            self.digit_probabilities.append(probabilities)
        cumulative = probabilities.cumsum()
        self.chosen.append(int(cumulative.searchsorted(self.generator.random() * cumulative[-1])))
        return self.chosen[-1]


class Engine:
    def __init__(self, name: str) -> None:
        self.checkpoint = checkpoint = Checkpoint(name)
        self.decoder = PackedDecoder(checkpoint.decoder)
        self.digits = checkpoint.tokenizer.convert_tokens_to_ids(list("0123456789"))
        self.head = checkpoint.model.get_output_embeddings().weight
        self.stop_tokens = set(checkpoint.tokenizer.all_special_ids)
        self.prefix = lru_cache(maxsize=64)(self._read_prefix)
        self.tree = PrefixTree(checkpoint.decoder, checkpoint.embed)
        self.letter_token = cache(checkpoint.letter_token)

    @cached_property
    def separator(self) -> list[int]:
        """The tokens between two numbers of a vector."""
        opening, longer = self.checkpoint.tokens("[0."), self.checkpoint.tokens("[0.12, 0.")
        if longer[: len(opening) + 2] != opening + self.digits[1:3]:
            raise BsyncError(
                f"{self.checkpoint.name} does not write numbers digit by digit. "
                "Serve it with vLLM or Ollama."
            )
        return longer[len(opening) + 2 :]

    def _read_prefix(self, tokens: tuple[int, ...], image: bytes | None) -> Tensor:
        return self.decoder.read_prefix(self.checkpoint.embed(tokens, image))

    def _split(self, request: Request) -> tuple[tuple[int, ...], list[int]]:
        """The prompt's tokens: those that many calls share, and the rest."""
        text = self.checkpoint.prompt(request)
        tokens = self.checkpoint.literal_tokens(request)
        shared = len(tokens) - 1
        if request.message:
            lead_in = re.split(r'[\d"]', request.message)[0]
            shared = len(self.checkpoint.tokens(text[: text.rfind(request.message)] + lead_in)) - 1
        return tuple(tokens[:shared]), tokens[shared:]

    def _longest_reply(self, request: Request) -> int:
        if request.reply_format == "sentence":
            return MAX_SENTENCE_TOKENS
        if request.reply_format == "text":
            return request.max_tokens or MAX_SENTENCE_TOKENS
        return len(request.categories) * (2 + len(self.separator))

    @torch.inference_mode()
    def sample(self, groups: list[list[Request]]) -> list[Sample]:
        """Sample each request. The requests of a group have the same prompt."""
        prompts = [self._split(group[0]) for group in groups]
        lengths = [len(shared) + len(rest) for shared, rest in prompts]
        replies = [sum(map(self._longest_reply, group)) for group in groups]
        room = max(map(sum, zip(lengths, replies, strict=True)))
        if max(lengths) > self.checkpoint.decoder.config.max_position_embeddings:
            raise BsyncError(f"A prompt of {max(lengths):,} tokens is too long for this model.")
        if room * len(groups) > MAX_BATCH_TOKENS and len(groups) > 1:
            half = len(groups) // 2
            return self.sample(groups[:half]) + self.sample(groups[half:])

        images = [group[0].image for group in groups]
        prefixes = [self.prefix(p[0], image) for p, image in zip(prompts, images, strict=True)]
        self.decoder.begin(prefixes, room)
        embed = self.checkpoint.embed
        rests = [Piece(row, PROMPT, embed(rest)) for row, (_, rest) in enumerate(prompts)]
        samples = [
            Sample(request, row, lengths[row], random.Random(request.seed))
            for row, group in enumerate(groups)
            for request in group
        ]
        hidden = self.decoder.feed(rests)[[sample.row for sample in samples]]
        growing = list(range(len(samples)))
        while True:
            extensions = self._extend([samples[index] for index in growing], hidden)
            pieces = [
                Piece(samples[index].row, index, embed(tokens))
                for index, tokens in zip(growing, extensions, strict=True)
                if tokens
            ]
            if not pieces:
                return samples
            growing = [piece.branch for piece in pieces]
            hidden = self.decoder.feed(pieces)

    def _extend(self, samples: list[Sample], hidden: Tensor) -> list[list[int]]:
        """Draw a token for each sample. Return what each reads next: nothing, if it is done."""
        wordy = [sample.request.reply_format != "digits" for sample in samples]
        word_logits = iter(hidden[wordy] @ self.head.T)
        digit_logits = hidden @ self.head[self.digits].T
        return [
            self._add_word(sample, next(word_logits)) if words else self._add_digit(sample, logits)
            for sample, words, logits in zip(samples, wordy, digit_logits, strict=True)
        ]

    def _add_digit(self, sample: Sample, logits: Tensor) -> list[int]:
        tokens = [self.digits[sample.draw(logits)]]
        sample.written += 1
        if len(sample.chosen) == 2 * len(sample.request.categories):
            pairs = zip(sample.chosen[::2], sample.chosen[1::2], strict=True)
            sample.text = "[" + ", ".join(f"0.{tens}{ones}" for tens, ones in pairs) + "]"
            return []
        if len(sample.chosen) % 2:
            return tokens
        sample.written += len(self.separator)
        return tokens + self.separator

    def _add_word(self, sample: Sample, logits: Tensor) -> list[int]:
        token = sample.draw(logits)
        sample.written += 1
        sample.text = self.checkpoint.tokenizer.decode(sample.chosen, skip_special_tokens=True)
        whole = sample.request.reply_format == "sentence" and SENTENCE_END.search(sample.text)
        full = sample.written == self._longest_reply(sample.request)
        return [] if token in self.stop_tokens or whole or full else [token]

    def choose(self, groups: list[list[Request]]) -> list[Reply]:
        """Draw each request's letter from one forward pass over its prompt."""
        prompts = [
            Prompt(tuple(self.checkpoint.literal_tokens(group[0])), group[0].image or b"")
            for group in groups
        ]
        rows = (self.tree.read(prompts) @ self.head.T).double().numpy()
        return [
            self._letter(request, logits, len(prompt.tokens))
            for group, prompt, logits in zip(groups, prompts, rows, strict=True)
            for request in group
        ]

    def _letter(self, request: Request, logits: np.ndarray, tokens_in: int) -> Reply:
        letters = [self.letter_token(letter) for letter in request.categories]
        if request.temperature:
            probabilities = softmax(logits[letters] / request.temperature)
        else:
            probabilities = np.eye(len(letters))[logits[letters].argmax()]
        (vote,) = random.Random(request.seed).choices(request.categories, probabilities.tolist())
        return Reply(
            f"Answer: {vote}" if request.turns and not request.task else vote,
            self.checkpoint.served,
            tokens_in=tokens_in,
            tokens_out=1,
            probabilities=tuple(probabilities.round(6).tolist()),
            mass=min(float(softmax(logits)[letters].sum()), 1.0),
        )

    def _write(self, groups: list[list[Request]]) -> list[Reply]:
        served = self.checkpoint.served
        return [
            Reply(sample.text, served, tokens_in=sample.prompt_tokens, tokens_out=sample.written)
            for sample in self.sample(groups)
        ]

    def answer(self, groups: list[list[Request]]) -> list[Reply]:
        runs = groupby(groups, lambda group: group[0].reply_format == "letter")
        return [
            reply
            for letters, run in runs
            for reply in (self.choose if letters else self._write)(list(run))
        ]


loaded: dict[str, Engine] = {}


def load(name: str, keep: Collection[str] = ()) -> Engine:
    """The model, loaded once. Any other that is not in `keep` gives up its memory first."""
    for other in set(loaded) - {name, *keep}:
        del loaded[other]
        gc.collect()  # An engine and its caches refer to each other.
    if name not in loaded:
        loaded[name] = Engine(name)
    return loaded[name]
