"""A local model's replies as they grow: a letter, a vector, a sentence or free text."""

import json
import random
import re
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from bsync.calls.backends.checkpoint import OPENINGS, Checkpoint, Prompt
from bsync.calls.backends.letter_chances import tempered
from bsync.calls.backends.model import CUT_OFF, Reply
from bsync.calls.backends.number_tokens import LONGEST_NUMBER
from bsync.calls.requests import Request

MAX_SENTENCE_TOKENS = 64
SENTENCE_END = re.compile(r"[^\W\d]\S*[.!?]|\S\s*\n")


class Sample:
    """One reply on its way. It has its own generator, so that its batch cannot change it."""

    longest = 0
    """The most tokens that the model may have to read after the prompt."""
    vocabulary: Tensor | None = None
    """The only tokens whose logits it takes, if they are few."""
    reply: Reply

    def __init__(self, checkpoint: Checkpoint, request: Request, prompt: Prompt) -> None:
        self.checkpoint, self.request, self.prompt = checkpoint, request, prompt
        self.generator = random.Random(request.seed)
        self.chosen: list[int] = []

    def take(self, logits: Tensor) -> list[int]:
        """Draw a token. Return what the model reads next: nothing, once there is a `reply`."""
        raise NotImplementedError

    def guess(self) -> list[int]:
        """Tokens that it will probably draw next. Reading them ahead changes no draw."""
        return []

    def needed(self, logits: Tensor) -> Tensor:
        """The part of the whole vocabulary's logits that `take` is given."""
        return logits if self.vocabulary is None else logits[self.vocabulary]

    def _draw(self, logits: Tensor) -> np.ndarray:
        probabilities = softmax(logits.double().numpy() / max(self.request.temperature, 1e-6))
        cumulative = probabilities.cumsum()
        self.chosen.append(int(cumulative.searchsorted(self.generator.random() * cumulative[-1])))
        return probabilities

    def _end(self, text: str, tokens_out: int, **fields: Any) -> list[int]:
        fields |= {"tokens_in": len(self.prompt.tokens), "tokens_out": tokens_out}
        self.reply = Reply(text, self.checkpoint.served, **fields)
        return []


class Letter(Sample):
    """A vote, drawn from the letters' probabilities in one step."""

    def take(self, logits: Tensor) -> list[int]:
        request = self.request
        letters = list(map(self.checkpoint.letter_token, request.categories))
        scores = logits.double().log_softmax(0)[letters].numpy()
        probabilities = tempered(scores, request.temperature)
        (vote,) = self.generator.choices(request.categories, probabilities.tolist())
        return self._end(
            f"Answer: {vote}",  # A chat may go on from this turn.
            tokens_out=1,
            probabilities=tuple(probabilities.round(6).tolist()),
            mass=min(float(np.exp(scores).sum()), 1.0),
        )


class ForcedJson(Sample):
    """We write the keys and the punctuation, and the model writes each number and ends it."""

    def __init__(self, checkpoint: Checkpoint, request: Request, prompt: Prompt) -> None:
        opening = OPENINGS["forced_json"]
        self.keys = [json.dumps(name, ensure_ascii=False) for name in request.categories]
        first = checkpoint.continuation(opening, f"{{{self.keys[0]}:".removeprefix(opening))
        super().__init__(checkpoint, request, prompt._replace(tokens=(*prompt.tokens, *first)))
        self.later_keys = [checkpoint.continuation("0", f", {key}:") for key in self.keys[1:]]
        self.key_tokens = sum(map(len, self.later_keys))
        self.usual_start = checkpoint.continuation('":', " 0.")
        self.longest = self.key_tokens + len(self.keys) * (LONGEST_NUMBER + len(self.usual_start))
        self.vocabulary = checkpoint.numerals.tokens
        self.numbers = [""]
        self.probabilities: list[np.ndarray] = []

    def guess(self) -> list[int]:
        return [] if self.numbers[-1] else self.usual_start.copy()

    def take(self, logits: Tensor) -> list[int]:
        numerals = self.checkpoint.numerals
        allowed = numerals.after(self.numbers[-1])
        self.probabilities.append(self._draw(logits[allowed]))
        place = int(allowed[self.chosen[-1]])
        piece = numerals.piece(self.numbers[-1], place)
        if piece:
            self.numbers[-1] += piece
            return [numerals.ids[place]]
        if len(self.numbers) < len(self.keys):
            self.numbers.append("")
            return self.later_keys[len(self.numbers) - 2]
        pairs = (f"{key}:{number}" for key, number in zip(self.keys, self.numbers, strict=True))
        written = len(self.chosen) - len(self.later_keys) + self.key_tokens
        return self._end("{" + ", ".join(pairs) + "}", written)


class Digits(Sample):
    """A list of numbers with two decimals, of which the model writes only those."""

    def __init__(self, checkpoint: Checkpoint, request: Request, prompt: Prompt) -> None:
        super().__init__(checkpoint, request, prompt)
        self.longest = len(request.categories) * (2 + len(checkpoint.separator))
        self.probabilities: list[np.ndarray] = []

    def take(self, logits: Tensor) -> list[int]:
        digits, separator = self.checkpoint.digits, self.checkpoint.separator
        self.probabilities.append(self._draw(logits[digits]))
        if len(self.chosen) < 2 * len(self.request.categories):
            digit = digits[self.chosen[-1]]
            ends_a_number = len(self.chosen) % 2 == 0
            return [digit, *separator] if ends_a_number else [digit]
        pairs = zip(self.chosen[::2], self.chosen[1::2], strict=True)
        text = "[" + ", ".join(f"0.{tens}{ones}" for tens, ones in pairs) + "]"
        return self._end(text, self.longest - len(separator))


class Text(Sample):
    """Free text, up to the request's cap."""

    def __init__(self, checkpoint: Checkpoint, request: Request, prompt: Prompt) -> None:
        super().__init__(checkpoint, request, prompt)
        room = checkpoint.context - len(prompt.tokens)
        self.longest = min(request.max_tokens or room, room)

    def _text(self) -> str:
        words = [token for token in self.chosen if token not in self.checkpoint.stop_tokens]
        return self.checkpoint.tokenizer.decode(words, skip_special_tokens=True)

    def take(self, logits: Tensor) -> list[int]:
        # Rounding tips this draw only at a near tie, and `_draw` between any two rare tokens.
        noise = np.random.default_rng(self.generator.getrandbits(64)).gumbel(size=len(logits))
        self.chosen.append(
            int((logits.double().numpy() + self.request.temperature * noise).argmax())
        )
        if self.chosen[-1] in self.checkpoint.stop_tokens:
            return self._end(self._text(), len(self.chosen))
        if len(self.chosen) == self.longest:
            return self._end(self._text(), self.longest, problem="truncated", reason=CUT_OFF)
        return self.chosen[-1:]


class BySchema(Text):
    """JSON, drawn from the tokens that can still lead to a fit with the request's schema."""

    def __init__(self, checkpoint: Checkpoint, request: Request, prompt: Prompt) -> None:
        from llguidance import LLMatcher

        super().__init__(checkpoint, request, prompt)
        # With free white space, a small model may write nothing else until its cap.
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = LLMatcher.grammar_from_json_schema(request.schema, defaults=spacing)
        self.matcher = LLMatcher(checkpoint.guide, grammar, log_level=0)

    def take(self, logits: Tensor) -> list[int]:
        bias = np.frombuffer(self.matcher.compute_logit_bias(), np.uint8)
        allowed = bias[: len(logits)].nonzero()[0]
        masked = torch.full_like(logits, -torch.inf)
        masked[allowed] = logits[allowed]
        following = super().take(masked)
        self.matcher.consume_token(self.chosen[-1])
        if self.matcher.is_stopped():
            return self._end(self._text(), len(self.chosen))
        return following


class Sentence(Text):
    """Text that ends with its first sentence."""

    def __init__(self, checkpoint: Checkpoint, request: Request, prompt: Prompt) -> None:
        super().__init__(checkpoint, replace(request, max_tokens=MAX_SENTENCE_TOKENS), prompt)

    def take(self, logits: Tensor) -> list[int]:
        self._draw(logits)
        text, count = self._text(), len(self.chosen)
        ended = self.chosen[-1] in self.checkpoint.stop_tokens or SENTENCE_END.search(text)
        if ended or count == self.longest:
            return self._end(text, count)
        return self.chosen[-1:]


SAMPLES = {
    "letter": Letter,
    "forced_json": ForcedJson,
    "digits": Digits,
    "sentence": Sentence,
    "text": Text,
    "schema": BySchema,
}
