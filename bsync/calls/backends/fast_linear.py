"""Linear layers that multiply through oneDNN, whose CPU kernels beat torch's default ones."""

import ctypes
import sys
from typing import Any

import torch
from torch import Tensor, nn


class PrepackedLinear(nn.Module):
    """It multiplies in `dtype`, and gives its result in the precision of its input."""

    def __init__(self, linear: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.stored, self.dtype = linear.weight.dtype, dtype
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().to(dtype), 256)
        self.bias = None if linear.bias is None else linear.bias.detach().to(dtype)

    @property
    def weight(self) -> Tensor:
        """A few models read it themselves."""
        return self.packed.to_dense().to(self.stored)

    def forward(self, x: Tensor) -> Tensor:
        """What the layer that it replaced would give."""
        product = torch.ops.mkldnn._linear_pointwise(
            x.to(self.dtype), self.packed, self.bias, "none", [], ""
        )
        return product.to(x.dtype)


def _can_prepack() -> bool:
    # These operators are private to torch, so a build may lack them.
    needed = ("_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported")
    if not torch.backends.mkldnn.is_available():
        return False
    return all(hasattr(torch.ops.mkldnn, name) for name in needed)


def is_widened(model: Any) -> bool:
    """Whether the model is in bfloat16, on a processor that has no instructions for that."""
    if not _can_prepack() or model.dtype != torch.bfloat16:
        return False
    return not torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _give_back_memory() -> None:
    """glibc would keep the holes that old weights leave, which can come to over a gigabyte."""
    if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "malloc_trim"):
        ctypes.CDLL(None).malloc_trim(0)


def prepack(model: Any) -> None:
    """Swap one linear layer at a time, so that the weights are never held twice."""
    if not _can_prepack():
        return
    part, dtype = model.get_decoder(), model.dtype
    if is_widened(model):
        # Without instructions for it, bfloat16 is many times slower, in the last layer too. Those
        # instructions also add up in float32 and round once, so the arithmetic is the same.
        part, dtype = model, torch.float32
    for name in [name for name, layer in part.named_modules() if type(layer) is nn.Linear]:
        part.set_submodule(name, PrepackedLinear(part.get_submodule(name), dtype))
        _give_back_memory()
