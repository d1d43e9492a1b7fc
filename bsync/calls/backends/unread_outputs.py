"""Spares a pass of the model the outputs that nothing reads. The others come out the same."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class SomeLogits(nn.Module):
    """An output layer that computes the logits of `tokens` alone, and gives 0 for the rest."""

    def __init__(self, head: Any, tokens: Tensor) -> None:
        super().__init__()
        self.width = len(head.weight)
        self.tokens = tokens[tokens < self.width]  # A tokenizer may have more than its model.
        self.weight = head.weight[self.tokens].float()
        self.bias = None if head.bias is None else head.bias[self.tokens].float()

    def forward(self, x: Tensor) -> Tensor:
        """As wide as the layer that it stands for."""
        logits = x.new_zeros(*x.shape[:-1], self.width)
        some = nn.functional.linear(x.float(), self.weight, self.bias)
        logits[..., self.tokens] = some.to(x.dtype)
        return logits


class SomeRows(nn.Module):
    """A layer that is run for the tokens in `rows` alone, and gives 0 for the rest."""

    def __init__(self, layer: nn.Module, rows: Tensor) -> None:
        super().__init__()
        self.layer, self.rows = layer, rows

    def forward(self, x: Tensor) -> Tensor:
        """From [1, token, width] to the same."""
        output = torch.zeros_like(x)
        if len(self.rows):
            output[:, self.rows] = self.layer(x[:, self.rows])
        return output


def last_feed_forward(model: Any, attentions: int) -> nn.Module | None:
    """The layer after the last attention, whose output for a token leads only to its logits.

    None unless the model has the usual shape, with one dense layer after each of its `attentions`.
    """
    layers = getattr(model.get_decoder(), "layers", ())
    if not layers or len(layers) != attentions:
        return None
    last = getattr(layers[-1], "mlp", None)
    return last if hasattr(last, "down_proj") else None


@contextmanager
def standing_in(model: Any, stand_ins: dict[nn.Module, nn.Module]) -> Iterator[None]:
    """Within the block, each of those layers of the model gives way to its stand-in."""
    usual = {name: layer for name, layer in model.named_modules() if layer in stand_ins}
    try:
        for name, layer in usual.items():
            model.set_submodule(name, stand_ins[layer])
        yield
    finally:
        for name, layer in usual.items():
            model.set_submodule(name, layer)
