"""The same float32 products through oneDNN, whose CPU kernels beat torch's default ones."""

from typing import Any

import torch
from torch import Tensor, nn


class PrepackedLinear(nn.Module):
    def __init__(self, linear: Any) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)
        self.bias = linear.bias

    @property
    def weight(self) -> Tensor:
        """A few models read it themselves."""
        return self.packed.to_dense()

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


def prepack(model: nn.Module) -> None:
    """Swap one linear layer at a time, so that the weights are never held twice."""
    # These operators are private to torch, so a build may lack them.
    needed = ("_reorder_linear_weight", "_linear_pointwise")
    if torch.backends.mkldnn.is_available() and all(hasattr(torch.ops.mkldnn, op) for op in needed):
        for name in [name for name, part in model.named_modules() if type(part) is nn.Linear]:
            model.set_submodule(name, PrepackedLinear(model.get_submodule(name)))
