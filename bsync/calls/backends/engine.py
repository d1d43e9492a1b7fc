"""Answers a batch of requests with a local model: in its tree of prefixes, or by `generate`."""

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
    """A loaded model, with its cache of prefixes."""

    def __init__(self, name: str, dtype: str = "float32") -> None:
        self.checkpoint = Checkpoint(name, dtype)
        self.tree = PrefixTree(self.checkpoint)
        if self.tree.reach:
            prepack(self.checkpoint.model)

    @torch.inference_mode()
    def sample(self, groups: list[list[Request]]) -> list[Sample]:
        """Sample each request. The requests of a group have the same prompt."""
        samples = []
        for group in groups:
            prompt = self.checkpoint.encode(group[0])
            for request in group:
                samples.append(SAMPLES[request.reply_format](self.checkpoint, request, prompt))
        self.tree.grow([sample for sample in samples if self._fits_the_tree(sample)])
        generate.grow(self.checkpoint, [s for s in samples if not self._fits_the_tree(s)])
        return samples

    def _fits_the_tree(self, sample: Sample) -> bool:
        return len(sample.prompt.tokens) + sample.longest <= self.tree.reach

    def answer(self, groups: list[list[Request]]) -> list[Reply]:
        """Each request's reply, in the order of the groups."""
        return [sample.reply for sample in self.sample(groups)]


loaded: dict[str, Engine] = {}


def load(name: str, keep: Collection[str] = (), dtype: str = "float32") -> Engine:
    """The model, loaded once. Any other that is not in `keep` gives up its memory first."""
    for other in list(loaded):
        is_at_another_precision = other == name and loaded[other].checkpoint.dtype != dtype
        is_unused = other != name and other not in keep
        if is_at_another_precision or is_unused:
            del loaded[other]
            gc.collect()  # An engine and its caches refer to each other.
    if name not in loaded:
        loaded[name] = Engine(name, dtype)
    return loaded[name]
