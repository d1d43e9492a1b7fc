"""The option that a reply chooses: the answer that it states, checked against the options."""

import re

from bsync.errors import InvalidReply
from bsync.experiment.kinds import Options
from bsync.reading.logs.cells import label
from bsync.reading.stated import NAMED, stated_answer
from bsync.reading.voice import UNSETTLED


def _spelt_by(words: str, options: Options) -> set[str]:
    said = label(words)
    return {letter for letter, option in options.items() if label(option) == said != ""}


def _chosen(text: str, options: Options) -> set[str]:
    if len(label(text)) > 1 and (spelt := _spelt_by(text, options)):
        return spelt
    answer = stated_answer(text) or ""
    if re.fullmatch("[A-Z]", letter := label(answer).upper()):
        # As in "A. Mercury", when Mercury is B.
        after = re.findall(rf"\b{letter}[.):\]* –—-]+(.{{1,300}}?)\**\.?$", text, re.MULTILINE)
        spelt = _spelt_by(after[-1], options) if after else set()
        return {letter} if letter in spelt else {letter} | spelt
    if (spelt := _spelt_by(answer, options)) or UNSETTLED.search(text):
        return spelt
    plain = " ".join(text.casefold().split())
    words = {letter: re.escape(option.casefold().rstrip(".")) for letter, option in options.items()}
    spelt = {k for k in words if re.search(rf"(?<![\w.,-]){words[k]}(?!\w|[.,]\d)", plain)}
    return spelt and spelt | set(NAMED.findall(text))


def read_letter(text: str, options: Options) -> str:
    letters = {text} if text in options else _chosen(text.strip(), options)
    if len(letters) != 1:
        raise InvalidReply("it names several options" if letters else "it chooses no option")
    if (letter := letters.pop()) not in options:
        raise InvalidReply(f"there is no option {letter}")
    return letter
