"""Writes a Llama or Granite model's bfloat16 weights as a GGUF file, one tensor at a time.

    .tools/gguf/bin/python write_gguf.py FOLDER FILE

It needs only the `gguf` package.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np


def describe_model(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def describe_tokenizer(writer, config, tokenizer):
    ids = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def stored_tensors(folder):
    """Each one's name, and its bits, which stay on the disk until they are used."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        for name, about in header.items():
            if about["dtype"] != "BF16":
                sys.exit(f"{name} is stored as {about['dtype']}, and not in bfloat16.")
            start = 8 + length + about["data_offsets"][0]
            yield name, np.memmap(path, np.uint16, "r", start, tuple(about["shape"]))


def converted(name, bits, config):
    if bits.ndim == 1:  # llama.cpp keeps norms in float32, whose upper half is bfloat16.
        return (bits.astype(np.uint32) << 16).view(np.float32)
    if "q_proj" in name or "k_proj" in name:
        # It rotates neighbouring rows of a head together, and transformers the head's two halves.
        head_size = config["hidden_size"] // config["num_attention_heads"]
        halves = bits.reshape(-1, 2, head_size // 2, bits.shape[1])
        return halves.swapaxes(1, 2).reshape(bits.shape)
    return bits


def main(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    family = {"llama": gguf.MODEL_ARCH.LLAMA, "granite": gguf.MODEL_ARCH.GRANITE}
    names = gguf.get_tensor_name_map(family[config["model_type"]], config["num_hidden_layers"])
    unfinished = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(unfinished, config["model_type"])
    describe_model(writer, config)
    describe_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    for name, bits in stored_tensors(folder):
        tensor = converted(name, bits, config)
        kind = gguf.GGMLQuantizationType.BF16 if tensor.ndim > 1 else None
        new_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor_info(new_name, tensor.shape, tensor.dtype, tensor.nbytes, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, bits in stored_tensors(folder):
        writer.write_tensor_data(converted(name, bits, config))
    writer.close()
    unfinished.replace(target)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
