"""A Hugging Face model, loaded: its weights, and the inputs that they take."""

import json
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from PIL import Image
from torch import Tensor

from bsync.calls.backends.chat_template import ChatTemplate
from bsync.calls.backends.number_tokens import Numerals
from bsync.calls.requests import Request
from bsync.errors import BsyncError
from bsync.experiment.pictures import Picture

VISION_ARCHITECTURE = "idefics3"
OPENINGS = {"forced_json": '{"', "digits": "[0.", "letter": "Answer:"}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Prompt(NamedTuple):
    """A prompt's tokens, and the pictures that some of them stand for."""

    pictures: tuple[Picture, ...]
    tokens: tuple[int, ...]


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
    except (OSError, ValueError, ImportError, EntryNotFoundError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise BsyncError(
            f"Cannot load local:{name}: {cause} "
            "Give a Hugging Face repository that you can reach, or a folder."
        ) from None


def read_config(name: str, revision: str | None = None) -> Any:
    """The settings of a model that we can run. Its weights are not fetched."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
    _loader(name, config)
    return config


def _loader(name: str, config: Any) -> Any:
    for loader in (transformers.AutoModelForCausalLM, transformers.AutoModelForImageTextToText):
        if type(config) in loader._model_mapping and not config.is_encoder_decoder:
            return loader
    raise BsyncError(
        f"local: runs models that continue a chat, and {name} ({config.model_type}) does not."
    )


def cannot_see(name: str) -> BsyncError:
    """The error for a picture that is shown to that model."""
    return BsyncError(
        f"{name} cannot see images here. Use a SmolVLM model or a served one or, to leave out "
        "the source's runs on pictures, set vision = false in its table in study.toml."
    )


class Checkpoint:
    """A model's weights and tokenizer, at that precision."""

    def __init__(self, name: str, dtype: str = "float32") -> None:
        self.name, self.dtype = name, dtype
        with _loading(name):
            self.revision = current_revision(name)
            config = read_config(name, self.revision)
            self.sees = config.model_type == VISION_ARCHITECTURE
            self._load_tokenizer(revision=self.revision)
            self._load_model(config, revision=self.revision)
        self.served = f"{name}@{self.revision}" if self.revision else Path(name).resolve().name
        self.image_features = lru_cache(maxsize=64)(self._image_features)
        self.letter_token = cache(self._letter_token)
        self.continuation = lru_cache(maxsize=1024)(self._continuation)

    def _load_model(self, config: Any, **where: Any) -> None:
        config.dtype = None  # So the weights come as they are stored, whatever the config says.
        widen = self.dtype == "float32"
        self.model = _loader(self.name, config).from_pretrained(
            self.name, config=config, dtype="auto" if widen else self.dtype, **where
        )
        # Let go of the mapped file, or it stays in memory beside a wide or repacked copy.
        for weight in self.model.parameters():
            weight.data = weight.data.clone()
        if widen:
            self.model.float()
        self.model.eval().requires_grad_(False)
        self.config = self.model.config.get_text_config()
        self.context = getattr(self.config, "max_position_embeddings", None) or sys.maxsize
        ends = self.model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self.stop_tokens = {*self.tokenizer.all_special_ids, *ends}
        # The temperature alone shapes a draw, whatever penalties the model's makers suggest.
        self.model.generation_config = transformers.GenerationConfig()
        if self.sees:
            # AutoProcessor would need torchvision.
            from transformers.models.idefics3.image_processing_pil_idefics3 import (
                Idefics3ImageProcessorPil,
            )

            self.image_processor = Idefics3ImageProcessorPil.from_pretrained(self.name, **where)
            processor = _file(self.name, "processor_config.json", self.revision)
            self.tokens_per_image = json.loads(processor.read_bytes())["image_seq_len"]

    def _load_tokenizer(self, **where: Any) -> None:
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            self.name, trust_remote_code=False, **where
        )
        self.template = ChatTemplate(self.name, self.tokenizer, self.sees)
        special = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self.special = re.compile(f"({'|'.join(map(re.escape, special)) or '(?!)'})")
        self.digits = self.tokenizer.convert_tokens_to_ids(list("0123456789"))

    @contextmanager
    def attending(self, implementation: str) -> Iterator[Any]:
        """The model, with another attention for its text."""
        usual, self.config._attn_implementation = self.config._attn_implementation, implementation
        try:
            yield self.model
        finally:
            self.config._attn_implementation = usual

    def prompt(self, request: Request) -> str:
        """The conversation as the model reads it, up to its turn."""
        if request.pictures and not self.sees:
            raise cannot_see(self.name)
        text = self.template.render(request.turns, bool(request.pictures))
        if request.pictures:
            fence = "<fake_token_around_image>"
            picture = f"{fence}<global-img>{'<image>' * self.tokens_per_image}{fence}"
            text = text.replace("<image>", picture)
        opening = OPENINGS.get(request.reply_format)
        if opening:
            text += opening if re.search(r"(\s|\|>)\Z", text) else f" {opening}"
        return text

    def tokens(self, text: str) -> list[int]:
        """The text's tokens, with none added."""
        return self.tokenizer.encode(text, add_special_tokens=False)

    def literal_tokens(self, request: Request) -> list[int]:
        """The prompt's tokens, of which only the chat template's own are special ones."""
        if not self.special.search("".join(content for _, content in request.turns)):
            return self.tokens(self.prompt(request))
        mark = uuid.uuid4().hex  # Breaks up the user's look-alikes until the text is split.
        turns = []
        for role, content in request.turns:
            turns.append((role, self.special.sub(lambda found: mark.join(found[0]), content)))
        text = self.prompt(replace(request, turns=tuple(turns)))
        tokens = []
        for place, part in enumerate(self.special.split(text)):
            is_text = place % 2 == 0  # The template's special tokens stand between.
            tokens += self.tokenizer.encode(
                part.replace(mark, ""), add_special_tokens=False, split_special_tokens=is_text
            )
        return tokens

    def encode(self, request: Request) -> Prompt:
        """The request as the model reads it, or an error if it is too long."""
        tokens = self.literal_tokens(request)
        if len(tokens) >= self.context:
            raise BsyncError(
                f"A prompt of {len(tokens):,} tokens is too long: {self.name} reads "
                f"{self.context:,}, its reply included. Shorten the question or the chat."
            )
        return Prompt(request.pictures, tuple(tokens))

    @cached_property
    def separator(self) -> list[int]:
        """The tokens between two numbers of a vector."""
        opening, longer = self.tokens("[0."), self.tokens("[0.12, 0.")
        if longer[: len(opening) + 2] != opening + self.digits[1:3]:
            raise BsyncError(
                f"{self.name} does not write numbers digit by digit. Serve it with vLLM or Ollama."
            )
        return longer[len(opening) + 2 :]

    def _continuation(self, before: str, text: str) -> list[int]:
        """The tokens of `text` where it follows `before`. Alone, some tokenizers add a space."""
        options = {"add_special_tokens": False, "split_special_tokens": True}
        start, whole = (self.tokenizer.encode(part, **options) for part in (before, before + text))
        if whole[: len(start)] == start:
            return whole[len(start) :]
        return self.tokenizer.encode(text, **options)

    @cached_property
    def numerals(self) -> Numerals:
        """The tokens that can spell a number."""
        return Numerals(self.name, self.tokenizer)

    def _letter_token(self, letter: str) -> int:
        *opening, token = self.tokens(f"{OPENINGS['letter']} {letter}")
        if opening != self.tokens(OPENINGS["letter"]) or token == self.tokenizer.unk_token_id:
            raise BsyncError(
                f"{self.name} has no single token for ' {letter}', so its choice cannot be read "
                "in one step. Serve it with vLLM or Ollama."
            )
        return token

    def pixels(self, picture: Picture) -> Tensor:
        """The picture as the model's vision tower takes it."""
        # The processor lays it on white. Otherwise, what is transparent would turn black.
        image = Image.open(BytesIO(picture.data))
        return self.image_processor(
            [[image]], do_image_splitting=False, return_tensors="pt"
        ).pixel_values

    def _image_features(self, picture: Picture) -> Tensor:
        return self.model.get_image_features(self.pixels(picture)).pooler_output[0]

    def embed(self, prompt: Prompt) -> Tensor:
        """The embeddings of a prompt that has pictures, with each in its place."""
        ids = torch.tensor(prompt.tokens)
        embeddings = self.model.get_input_embeddings()(ids)
        features = torch.cat([self.image_features(picture) for picture in prompt.pictures])
        places = (ids == self.model.config.image_token_id).nonzero()[: len(features), 0]
        embeddings[places] = features
        return embeddings

    @cached_property
    def guide(self) -> Any:
        """The tokenizer, in the form that holds a reply to a grammar."""
        import llguidance.hf

        try:
            return llguidance.hf.from_tokenizer(self.tokenizer)
        except ValueError as error:
            raise BsyncError(f"{self.name} cannot be held to a schema: {error}") from None
