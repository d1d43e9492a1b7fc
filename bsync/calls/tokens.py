"""How many tokens a request will probably take, and at most, where no tokenizer is at hand."""

import re

from bsync.calls.budget import MOST_IMAGE_TOKENS
from bsync.calls.requests import Request

CHARACTERS_PER_TOKEN = 4
TYPICAL_IMAGE_TOKENS = 500
TYPICAL_FRAME_A_TURN = 4
MOST_FRAME_A_TURN = 6
MOST_FRAME_A_CALL = 30
"""Some chat templates open with a system prompt of their own."""

# Tokenizers keep common words whole. Three letters to a token leaves room for rare ones.
_SHORTEST_TOKEN = re.compile(rb" ?[A-Za-z][a-z]{0,2}|[\x00-\xff]")


def likely_prompt(request: Request) -> int:
    """The tokens of the prompt, as for ordinary English."""
    size = sum(len(text.encode()) for _, text in request.turns)
    frames = TYPICAL_FRAME_A_TURN * len(request.turns)
    pictures = TYPICAL_IMAGE_TOKENS * len(request.pictures)
    return round(size / CHARACTERS_PER_TOKEN) + frames + pictures


def longest_prompt(request: Request) -> int:
    """The tokens of the prompt, if every digit, sign and byte of another script is one."""
    texts = [text for _, text in request.turns] + [request.schema or ""]
    words = sum(len(_SHORTEST_TOKEN.findall(text.encode())) for text in texts)
    frames = MOST_FRAME_A_CALL + MOST_FRAME_A_TURN * len(request.turns)
    return words + frames + MOST_IMAGE_TOKENS * len(request.pictures)
