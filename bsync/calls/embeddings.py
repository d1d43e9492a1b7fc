"""Sentence embeddings. They are logged as calls are, so that a rebuild needs no model."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bsync.calls import migrations
from bsync.calls.lines import Asked
from bsync.calls.log import Log
from bsync.calls.logs import log_of_model
from bsync.errors import BsyncError, import_extra
from bsync.experiment.asks import Ask
from bsync.experiment.draws import digest

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MODEL = f"local:{ENCODER}"
DIMENSIONS = 384
MOST_TOKENS = 256
TEXTS_PER_BATCH = 32
PURPOSE = "Embedding text"


def _key(text: str) -> str:
    return digest(text).hex()[:16]


def load_encoder() -> tuple[Any, Any]:
    """The encoder's tokenizer and model, or an error that says what is missing."""
    import_extra("torch", "local", PURPOSE)
    transformers = import_extra("transformers", "local", PURPOSE)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            ENCODER, revision=REVISION, split_special_tokens=True
        )
        return tokenizer, transformers.AutoModel.from_pretrained(ENCODER, revision=REVISION).eval()
    except (OSError, ValueError):
        raise BsyncError(f"{PURPOSE} needs {ENCODER}, which cannot be downloaded.") from None


def encode(texts: list[str]) -> np.ndarray:
    """A row for each text: mean-pooled and scaled to unit length, as the encoder was trained.

    A text that is longer than the encoder reads is taken in pieces, and pooled over them all.
    """
    tokenizer, model = load_encoder()
    torch = import_extra("torch", "local", PURPOSE)
    options = {"truncation": True, "max_length": MOST_TOKENS, "return_overflowing_tokens": True}
    sums = torch.zeros(len(texts), DIMENSIONS)
    for start in range(0, len(texts), TEXTS_PER_BATCH):
        batch = texts[start : start + TEXTS_PER_BATCH]
        tokens = tokenizer(batch, padding=True, return_tensors="pt", **options)
        owners = tokens.pop("overflow_to_sample_mapping") + start
        for pieces in torch.arange(len(owners)).split(TEXTS_PER_BATCH):
            inputs = {name: values[pieces] for name, values in tokens.items()}
            with torch.no_grad():
                states = model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            sums.index_add_(0, owners[pieces], states.sum(1))
    return torch.nn.functional.normalize(sums).numpy()


def record(log: Log, vectors: Mapping[str, np.ndarray], texts: Mapping[str, str]) -> None:
    """Add those vectors that the log lacks, by key, each with its text if that is known."""
    log.lock(waits=True)  # Two notebooks of a build may both embed.
    try:
        for key, vector in vectors.items():
            if key not in log.attempts:
                ask = Ask(MODEL, (("user", texts[key]),) if key in texts else ())
                reply = base64.b64encode(vector.astype("<f4").tobytes()).decode()
                outcome = {"model": MODEL, "served": f"{ENCODER}@{REVISION}"}
                log.append(key, Asked(ask, "text"), outcome | {"reply": reply, "status": "valid"})
    finally:
        log.unlock()


def log_of_embeddings(folder: Path | None) -> Log:
    """The folder's one log of embeddings."""
    return log_of_model(folder, MODEL, "embeddings")


def embed(texts: Sequence[str], folder: Path | None) -> np.ndarray:
    """A row for each text. Those that the folder's logs lack are computed and added."""
    log, keys = log_of_embeddings(folder), {_key(text): text for text in texts}
    known: dict[str, np.ndarray] = {}
    if folder:
        for store in migrations.embedding_stores(folder):
            known.update(migrations.embeddings_in(store))
    new = [key for key in keys if key not in log.attempts and key not in known]
    if new:
        record(log, dict(zip(new, encode([keys[key] for key in new]), strict=True)), keys)
    for key in keys.keys() & log.attempts.keys():
        known[key] = np.frombuffer(base64.b64decode(log.attempts[key][0].reply), "<f4")
    return np.array([known[_key(text)] for text in texts], float).reshape(-1, DIMENSIONS)
