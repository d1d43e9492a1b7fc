"""The least arithmetic that a local model's calls need, and how fast this processor does it."""

from functools import partial

import torch

from benchmarks.timing import timed
from bsync.calls.backends.fast_linear import HalfLinear, PrepackedLinear, can_halve


def count_prefixes(sequences):
    """How many tokens must be read, if sequences that begin alike share that beginning."""
    prefixes = set()
    for tokens in sequences:
        prefixes.update(tuple(tokens[: end + 1]) for end in range(len(tokens)))
    return len(prefixes)


def flops_a_token(config):
    """Two for each weight of the layers' matrices. Attention and the output layer count nothing."""
    heads = config.num_attention_heads + config.num_key_value_heads
    head_size = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    columns = 2 * heads * head_size + 3 * config.intermediate_size
    return 2 * config.num_hidden_layers * config.hidden_size * columns


@torch.inference_mode()
def flops_a_second(config, dtype=torch.float32):
    """The best rate of the model's widest product, by torch's default kernel or by any of ours.

    It is in float32, unless the processor has instructions that make `dtype` faster.
    """
    rows = torch.randn(1024, config.hidden_size)
    layer = torch.nn.Linear(config.hidden_size, config.intermediate_size)
    kernels = [layer, PrepackedLinear(layer, torch.float32)]
    if dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        kernels.append(PrepackedLinear(layer, dtype))
    if dtype == torch.bfloat16 and can_halve():
        kernels.append(HalfLinear(layer))
    seconds = []
    for kernel in kernels:
        seconds += [timed(partial(kernel, rows)) for _ in range(10)]
    return 2 * rows.numel() * config.intermediate_size / min(seconds)
