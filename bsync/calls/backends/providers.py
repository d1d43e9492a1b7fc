"""How the servers that speak the chat completions API differ. See docs/providers.md."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Provider:
    """What one kind of server needs and takes.

    `fields` go with every request. They turn thinking off wherever every model allows that.
    `neutral` turns off the sampling defaults of its models.
    """

    url: str | None = None
    url_variable: str | None = None
    url_path: str = ""
    key_variable: str | None = None
    key_optional: bool = False
    header_variables: dict[str, str] = field(default_factory=dict)
    token_cap_field: str = "max_tokens"
    takes_seed: bool = True
    takes_a_schema: bool = True
    quota_is_throttle: bool = False
    fields: dict[str, Any] = field(default_factory=dict)
    neutral: dict[str, Any] = field(default_factory=dict)
    top_logprobs: int = 20
    raise_context: str | None = None
    thinking_off: str = 'reasoning_effort = "none"'
    unknown_model: str = "Check the model's name; it may have been retired."


RAISE_OLLAMAS_CONTEXT = (
    "Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 16384, or raise num_ctx in the "
    "model's Modelfile if it sets one."
)

_UNTRIMMED = {"top_p": 1, "min_p": 0, "presence_penalty": 0}
NEUTRAL_BY_OWNER = {
    "vllm": _UNTRIMMED | {"top_k": -1, "repetition_penalty": 1},
    "sglang": _UNTRIMMED | {"top_k": -1, "repetition_penalty": 1},
    "llamacpp": _UNTRIMMED | {"top_k": 0, "repeat_penalty": 1},
}
"""For a `compatible:` server, by the `owned_by` in its list of models. Others may refuse these."""

PROVIDERS = {
    "openai": Provider(
        url="https://api.openai.com/v1",
        key_variable="OPENAI_API_KEY",
        header_variables={
            "OpenAI-Organization": "OPENAI_ORG_ID",
            "OpenAI-Project": "OPENAI_PROJECT_ID",
        },
        token_cap_field="max_completion_tokens",
    ),
    "azure": Provider(
        url_variable="AZURE_OPENAI_ENDPOINT",
        url_path="/openai/v1",
        key_variable="AZURE_OPENAI_API_KEY",
        token_cap_field="max_completion_tokens",
        unknown_model="Check the deployment's name; its model may have been retired.",
    ),
    "deepseek": Provider(
        takes_a_schema=False,
        url="https://api.deepseek.com",
        key_variable="DEEPSEEK_API_KEY",
        takes_seed=False,
        fields={"thinking": {"type": "disabled"}},
        thinking_off='thinking = { type = "disabled" }',
    ),
    "dashscope": Provider(
        takes_a_schema=False,
        url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        key_variable="DASHSCOPE_API_KEY",
        quota_is_throttle=True,
        fields={"enable_thinking": False},
        # A top_k above 100 means none.
        neutral={"top_p": 1, "top_k": 101, "presence_penalty": 0, "repetition_penalty": 1},
        top_logprobs=5,
        thinking_off="enable_thinking = false",
    ),
    "openrouter": Provider(
        url="https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
        # Without this, a host may drop the seed or the temperature unannounced.
        fields={"provider": {"require_parameters": True}},
        thinking_off='reasoning = { effort = "none" }',
    ),
    "ollama": Provider(
        url="http://localhost:11434/v1",
        fields={"reasoning_effort": "none"},
        raise_context=RAISE_OLLAMAS_CONTEXT,
        unknown_model="Check the name with `ollama list`, or fetch the model with `ollama pull`.",
    ),
    "compatible": Provider(
        key_variable="BSYNC_API_KEY",
        key_optional=True,
        thinking_off="chat_template_kwargs = { enable_thinking = false }",
    ),
}
