"""Loads a Hugging Face model, and turns requests into its tokens."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from PIL import Image
from torch import Tensor

from bsync.calls.backends.base import turns_of
from bsync.errors import BsyncError
from bsync.experiment.prompts import Request

# Packed attention assumes rotary positions, full attention and unscaled logits.
TEXT_ARCHITECTURES = ("llama", "qwen2", "qwen3")
VISION_ARCHITECTURE = "idefics3"
OPENINGS = {"digits": "[0.", "letter": "Answer:"}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def _file(name: str, filename: str, revision: str | None = None) -> Path:
    if Path(name).is_dir():
        return Path(name, filename)
    return Path(hf_hub_download(name, filename, revision=revision))


def current_revision(name: str) -> str | None:
    """The hub commit that `name` points at. A folder has none."""
    return None if Path(name).is_dir() else _file(name, "config.json").parent.name


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EntryNotFoundError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise BsyncError(
            f"Cannot load local:{name}: {cause} "
            "Give a Hugging Face repository that you can reach, or a folder."
        ) from None


def read_config(name: str, revision: str | None = None) -> Any:
    """The settings of a model that we can run. Its weights are not fetched."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
    if config.model_type not in (known := (*TEXT_ARCHITECTURES, VISION_ARCHITECTURE)):
        raise BsyncError(
            f"local: runs {', '.join(known)} models, and {name} is {config.model_type}. "
            "Serve it with vLLM or Ollama instead."
        )
    return config


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.name = name
        with _loading(name):
            self.revision = current_revision(name)
            self._load()
        self.served = f"{name}@{self.revision}" if self.revision else Path(name).resolve().name
        self.image_features = lru_cache(maxsize=64)(self._image_features)

    def _load(self) -> None:
        where: dict[str, Any] = {"revision": self.revision}
        config = read_config(self.name, self.revision)
        self.sees = config.model_type == VISION_ARCHITECTURE
        loader: Any = (
            transformers.AutoModelForImageTextToText
            if self.sees
            else transformers.AutoModelForCausalLM
        )
        config.dtype = None  # So the weights come as they are stored, whatever the config says.
        self.model = loader.from_pretrained(self.name, config=config, dtype="auto", **where).eval()
        # Let go of the mapped file before widening, or it stays in memory beside the wide copy.
        for weight in self.model.parameters():
            weight.data = weight.data.clone()
        self.model.float().requires_grad_(False)
        self.decoder = self.model.model.text_model if self.sees else self.model.model
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(self.name, **where)
        special = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self.special = re.compile(f"({'|'.join(map(re.escape, special)) or '(?!)'})")
        if self.sees:
            # AutoProcessor would need torchvision.
            from transformers.models.idefics3.image_processing_pil_idefics3 import (
                Idefics3ImageProcessorPil,
            )

            self.image_processor = Idefics3ImageProcessorPil.from_pretrained(self.name, **where)
            processor = _file(self.name, "processor_config.json", self.revision)
            self.tokens_per_image = json.loads(processor.read_bytes())["image_seq_len"]
        if not self.tokenizer.chat_template:
            raise BsyncError(f"{self.name} has no chat template. Use an instruction-tuned model.")

    def prompt(self, request: Request) -> str:
        """The conversation as the model reads it, up to its turn."""
        turns: list[dict[str, Any]] = [{"role": r, "content": c} for r, c in turns_of(request)]
        if self.sees:
            for turn in turns:
                turn["content"] = [{"type": "text", "text": turn["content"]}]
            turns[-1]["content"][:0] = [{"type": "image"}] * bool(request.image)
        elif request.image:
            raise BsyncError(
                f"{self.name} cannot see images. "
                f'Set vision = false under [models."local:{self.name}"] in study.toml.'
            )
        text = self.tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        if request.image:
            fence = "<fake_token_around_image>"
            picture = f"{fence}<global-img>{'<image>' * self.tokens_per_image}{fence}"
            text = text.replace("<image>", picture, 1)
        if opening := OPENINGS.get(request.reply_format):
            text += opening if re.search(r"\s\Z", text) else f" {opening}"
        return text

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def literal_tokens(self, request: Request) -> list[int]:
        """The prompt's tokens, of which only the chat template's own are special ones."""
        if not self.special.search("".join(content for _, content in turns_of(request))):
            return self.tokens(self.prompt(request))
        mark = uuid.uuid4().hex  # Breaks up the user's look-alikes until the text is split.
        turns = tuple(
            (role, self.special.sub(lambda found: mark.join(found[0]), content))
            for role, content in turns_of(request)
        )
        text = self.prompt(replace(request, turns=turns))
        return [
            token
            for index, part in enumerate(self.special.split(text))
            for token in self.tokenizer.encode(
                part.replace(mark, ""),
                add_special_tokens=False,
                split_special_tokens=index % 2 == 0,
            )
        ]

    def letter_token(self, letter: str) -> int:
        *opening, token = self.tokens(f"{OPENINGS['letter']} {letter}")
        if opening != self.tokens(OPENINGS["letter"]) or token == self.tokenizer.unk_token_id:
            raise BsyncError(
                f"{self.name} has no single token for ' {letter}', so its choice cannot be read "
                "in one step. Serve it with vLLM or Ollama."
            )
        return token

    def pixels(self, image: bytes) -> Tensor:
        picture = Image.open(BytesIO(image)).convert("RGB")
        return self.image_processor(
            [[picture]], do_image_splitting=False, return_tensors="pt"
        ).pixel_values

    def _image_features(self, image: bytes) -> Tensor:
        return self.model.get_image_features(self.pixels(image)).pooler_output[0]

    def embed(self, tokens: list[int] | tuple[int, ...], image: bytes | None = None) -> Tensor:
        ids = torch.tensor(tokens)
        embeddings = self.decoder.embed_tokens(ids)
        if image:
            places = (ids == self.model.config.image_token_id).nonzero()[: self.tokens_per_image, 0]
            embeddings[places] = self.image_features(image)
        return embeddings
