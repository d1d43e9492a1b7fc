"""Folders of small models with random weights, and the start of a real vocabulary."""

import json
from functools import cache
from tempfile import TemporaryDirectory

import torch
import transformers

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"  # It has tokens such as " 0" and "25", and SmolLM2 only digits.
VOCABULARY = 8000
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "head_dim": 8,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
# What sets each apart from Llama, turned up so that leaving it out would show.
TRAITS = {
    "granite": {
        "attention_multiplier": 0.1,
        "embedding_multiplier": 3.0,
        "residual_multiplier": 0.5,
        "logits_scaling": 2.0,
    },
    "smollm3": {"no_rope_layer_interval": 2},
    "gemma2": {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 3.0},
}
_kept = []


@cache
def tokenizer(name=SMOLLM):
    """The whole one would take longer to load than the model takes to answer."""
    whole = transformers.AutoTokenizer.from_pretrained(name)
    pieces = json.loads(whole.backend_tokenizer.to_str())["model"]
    vocabulary = {token: index for token, index in pieces["vocab"].items() if index < VOCABULARY}
    return transformers.GPT2Tokenizer(
        vocab=vocabulary,
        merges=[(a, b) for a, b in pieces["merges"] if {a, b, a + b} <= vocabulary.keys()],
        chat_template=whole.chat_template or tokenizer().chat_template,
        extra_special_tokens=[token.content for token in whole.added_tokens_decoder.values()],
        **whole.special_tokens_map,
    )


@cache
def tiny(architecture, template=None, words=SMOLLM, **settings):
    """The folder, which lasts as long as the process."""
    folder = TemporaryDirectory(prefix=architecture)
    _kept.append(folder)
    settings = SIZES | TRAITS.get(architecture, {}) | settings
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(tokenizer(words)), **settings
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        if "bias" in name or "norm" in name:
            torch.nn.init.normal_(weight, 0.5, 0.3)
    model.save_pretrained(folder.name)
    tokenizer(words).save_pretrained(folder.name)
    if template:
        with open(f"{folder.name}/chat_template.jinja", "w") as file:
            file.write(template)
    return folder.name
