"""Parts a reasoning model's thinking from what it then says."""

import re

from bsync.errors import InvalidReply

_THINKING = re.compile(
    r"[<\[](?P<closes>/)?(?:\w{1,12}:)?(?:think|thinking|thought|reasoning|scratchpad)[>\]]"
    r"|<\|channel>thought|(?P<closes_channel><channel\|>)",
    re.IGNORECASE,
)
# gpt-oss writes in named channels. Some servers pass on their markers, and some only their names.
_CHANNEL = re.compile(
    r"(?:<\|channel\|>|assistant|\A\s*(?=analysis[A-Za-z{\[]))(analysis|commentary|final)"
    r"(?:[^<]{0,40}(?:<\|constrain\|>\w{0,20})?<\|message\|>)?"
)


def after_thinking(text: str) -> str:
    """What the model said once it had thought, or InvalidReply if it never got there."""
    has_a_bracket = "<" in text or "[" in text.removeprefix("[0.")  # That opens a vector.
    if not has_a_bracket and "analysis" not in text and "assistant" not in text:
        return text  # As most replies are, and a replay reads every one.
    channels = list(_CHANNEL.finditer(text))
    if channels:
        if channels[-1][1] != "final":
            raise InvalidReply("the thinking never ends")
        text = text[channels[-1].end() :].partition("<|")[0]
    tags = list(_THINKING.finditer(text))
    if not tags:
        return text
    first, last = tags[0], tags[-1]
    if not _closes(last):
        raise InvalidReply("the thinking never ends")
    said = text[last.end() :]
    if not _closes(first) and not said.strip():
        return text[: first.start()]  # It gave its reasons after its answer.
    return said


def _closes(tag: re.Match[str]) -> bool:
    return bool(tag["closes"] or tag["closes_channel"])
