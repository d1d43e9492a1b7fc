"""Answers a batch of requests with a local model: in its tree of prefixes, or else plainly."""

import gc
from collections.abc import Collection

import torch

from bsync.calls.backends import generate
from bsync.calls.backends.checkpoint import Checkpoint
from bsync.calls.backends.fast_linear import prepack
from bsync.calls.backends.model import Reply
from bsync.calls.backends.prefix_tree import PrefixTree
from bsync.calls.backends.samples import SAMPLES, Sample
from bsync.calls.requests import Request


class Engine:
    def __init__(self, name: str, dtype: str = "float32") -> None:
        self.checkpoint = Checkpoint(name, dtype)
        self.tree = PrefixTree(self.checkpoint)
        if self.tree.reach:
            prepack(self.checkpoint.model)

    @torch.inference_mode()
    def sample(self, groups: list[list[Request]]) -> list[Sample]:
        """Sample each request. The requests of a group have the same prompt."""
        checkpoint, reach = self.checkpoint, self.tree.reach
        prompts = [checkpoint.encode(group[0]) for group in groups]
        samples = [
            SAMPLES[request.reply_format](checkpoint, request, prompt)
            for group, prompt in zip(groups, prompts, strict=True)
            for request in group
        ]
        fits = {sample: len(sample.prompt.tokens) + sample.longest <= reach for sample in samples}
        self.tree.grow([sample for sample in samples if fits[sample]])
        generate.grow(checkpoint, [sample for sample in samples if not fits[sample]])
        return samples

    def answer(self, groups: list[list[Request]]) -> list[Reply]:
        return [sample.reply for sample in self.sample(groups)]


loaded: dict[str, Engine] = {}


def load(name: str, keep: Collection[str] = (), dtype: str = "float32") -> Engine:
    """The model, loaded once. Any other that is not in `keep` gives up its memory first."""
    for other in list(loaded):
        if loaded[other].checkpoint.dtype != dtype if other == name else other not in keep:
            del loaded[other]
            gc.collect()  # An engine and its caches refer to each other.
    if name not in loaded:
        loaded[name] = Engine(name, dtype)
    return loaded[name]
