"""Linear layers that multiply through oneDNN or FBGEMM, which beat torch's default on a CPU."""

import ctypes
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

TOP_EXPONENT_OF_FLOAT16 = 15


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


class HalfLinear(nn.Module):
    """It keeps bfloat16 weights in two bytes, and widens each as it multiplies in float32.

    A pass of a few tokens mostly waits for the weights, so halving them nearly halves its time.
    The kernel takes float16, which has more digits than bfloat16 and less range. Scaled by a power
    of two, every weight down to 2**-31 of the layer's largest is held exactly.
    """

    def __init__(self, linear: Any) -> None:
        super().__init__()
        self.stored, weight = linear.weight.dtype, linear.weight.detach().float()
        _, exponent = math.frexp(weight.abs().max())
        self.unit = 2.0 ** (exponent - TOP_EXPONENT_OF_FLOAT16)
        self.bias = linear.bias
        bias = None if linear.bias is None else linear.bias.detach().float() / self.unit
        self.packed = torch.ops.quantized.linear_prepack_fp16(weight / self.unit, bias)

    @property
    def weight(self) -> Tensor:
        """A few models read it themselves."""
        scaled, _ = torch.ops.quantized.linear_unpack_fp16(self.packed)
        return (scaled * self.unit).to(self.stored)

    def forward(self, x: Tensor) -> Tensor:
        """What the layer that it replaced would give."""
        product = torch.ops.quantized.linear_dynamic_fp16(x.float(), self.packed)
        return product.to(x.dtype).mul_(self.unit)


def can_halve() -> bool:
    """Whether this build of torch has the kernel of `HalfLinear`."""
    has_fbgemm = torch.backends.quantized.engine in ("x86", "fbgemm")
    return has_fbgemm and hasattr(torch.ops.quantized, "linear_prepack_fp16")


def _can_prepack() -> bool:
    # These operators are private to torch, so a build may lack them.
    needed = ("_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported")
    if not torch.backends.mkldnn.is_available():
        return False
    return all(hasattr(torch.ops.mkldnn, name) for name in needed)


def _give_back_memory() -> None:
    """glibc would keep the holes that old weights leave, which can come to over a gigabyte."""
    if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "malloc_trim"):
        ctypes.CDLL(None).malloc_trim(0)


def prepack(model: Any) -> None:
    """Swap one linear layer at a time, so that the weights are never held twice."""
    if not _can_prepack():
        return
    part = model.get_decoder()
    faster: Callable[[Any], nn.Module] = partial(PrepackedLinear, dtype=model.dtype)
    if model.dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        # Without instructions for it, bfloat16 is many times slower, in the last layer too. Those
        # instructions also add up in float32 and round once, so the arithmetic is the same.
        part = model
        faster = HalfLinear if can_halve() else partial(PrepackedLinear, dtype=torch.float32)
    for name in [name for name, layer in part.named_modules() if type(layer) is nn.Linear]:
        part.set_submodule(name, faster(part.get_submodule(name)))
        _give_back_memory()
