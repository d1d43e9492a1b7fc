"""The layers that replace a model's own, against a product in float64."""

import pytest
import torch

from bsync.calls.backends.fast_linear import HalfLinear, can_halve

pytestmark = pytest.mark.skipif(not can_halve(), reason="This torch has no FBGEMM.")


def layer_of(size, bias=True):
    torch.manual_seed(0)
    layer = torch.nn.Linear(96, 40, bias=bias).requires_grad_(False)
    layer.weight.normal_(std=size)
    if bias:
        layer.bias.normal_(std=size)
    return layer.bfloat16()


@pytest.mark.parametrize("size", [0, 1e-12, 0.02, 1e9])
@pytest.mark.parametrize("bias", [True, False])
def test_weights_of_any_size_give_their_product(size, bias):
    layer, x = layer_of(size, bias), torch.randn(1, 7, 96)
    found = HalfLinear(layer)(x)
    assert torch.allclose(found.double(), layer.double()(x.double()), rtol=0, atol=2e-5 * size)


def test_tiny_weights_beside_large_ones_are_held_exactly():
    layer = layer_of(1)
    layer.weight[0, :3] = torch.tensor([255, 255 * 2.0**-31, -(2.0**-23)])
    assert torch.equal(HalfLinear(layer).weight, layer.weight)


def test_the_result_has_the_precision_of_the_input():
    layer, x = layer_of(0.02), torch.randn(3, 96).bfloat16()
    found = HalfLinear(layer)(x)
    assert found.dtype == torch.bfloat16
    assert torch.allclose(found.double(), layer.double()(x.double()), rtol=2**-8, atol=1e-6)
