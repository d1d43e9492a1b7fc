"""The option that a reply chooses: the answer that it states, checked against the options."""

import re
from collections.abc import Iterator
from functools import lru_cache

from bsync.errors import InvalidReply
from bsync.experiment.kinds import Options
from bsync.reading import mentions
from bsync.reading.attribution import whose_view
from bsync.reading.logs.cells import label
from bsync.reading.mentions import said_after, said_before
from bsync.reading.retractions import RECONSIDERS, TURNS, is_withdrawn
from bsync.reading.stated import said_aloud, statement_in

MOST_PLACES = 100

_ANNOUNCES = re.compile(
    r"(?i)(?:\banswer(?: is| remains)?|\(X\)|\b(?:actually|no|wait),|I meant)"
    r"[\s:*\"']*(?:the |an? )?$"
)
_STARTS = re.compile(r"[\s*\"']*")
_ENDS = re.compile(r"[*\"')\]$]*(?: *(?:[.!;](?!\w)|\n|$)|,? (?:because|since|as|which)\b)")
_LINK_OR_END = re.compile(rf"{_ENDS.pattern}|\**(?:[,:]| [-–—(])")
_LETTER_BEFORE = re.compile(
    r"(?<![\w'’-])([A-WYZ])(?:(\)|\]|\**(?: [-–—]| ?\())|[.:,]|\*\*)[ *:(\"]*\Z"
)
_LETTER_AFTER = re.compile(r"\** ?\((?:[Oo]ption )?([A-WYZ])\)")
_OPENS_PHRASE = re.compile(r"(?i)(?:^|[\n:.]|\b(?:is|be|pick|choose|with))[ *]*(?:the |an? )?$")
_WHOLE_WORDS = re.compile(r"(?s)(?<![\w.,-]).+")
_GOES_ON = re.compile(r"\w|[.,]\d")
_RELATIVE = re.compile(r"\bthat is $")
_LABELLED = re.compile(r"(?m)^[ *(]*[A-Z][).][ *]+")
_IS = re.compile(r" (?:is|be)[ *]+$")
_OR = re.compile(r"\W*(?:or|and)\b")


_label = lru_cache(4096)(label)


def _spelt_by(words: str, options: Options) -> set[str]:
    said = label(words)
    if not said:
        return set()
    return {letter for letter, option in options.items() if _label(option) == said}


def _places(text: str, options: Options) -> list[re.Match[str]]:
    """Where the reply has an option's words. One that is a letter cannot be told from a label."""
    lowered = text.replace("İ", "I").lower()  # That letter alone would grow, and shift the rest.
    spans = []
    for option in options.values():
        words = option.strip().rstrip(".").lower()
        if len(words) > 1 or words.isdigit():
            found = re.finditer(re.escape(words), lowered)
            spans += [m.span() for m in found if not _GOES_ON.match(text, m.end())]
    places: list[re.Match[str]] = []
    # The longest first, so that "Oak and elm" is not found as "Oak".
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if places and start < places[-1].end():
            continue
        place = _WHOLE_WORDS.match(text, start, end)
        if place:
            places.append(place)
    return places[-MOST_PLACES:]


def _letters_beside(words: re.Match[str]) -> Iterator[str]:
    """The letter that labels these words, as in "A. Mercury" and "Mercury (A)"."""
    text = words.string
    before = _LETTER_BEFORE.search(text, max(0, words.start() - 12), words.start())
    # After "B.", the words may begin a sentence about another option.
    if before and said_after(_LINK_OR_END if before[2] else _ENDS, words):
        yield before[1]
    after = _LETTER_AFTER.match(text, words.end())
    if after and not before and said_before(_OPENS_PHRASE, words):
        yield after[1]


def _spelt_beside(letter: str, places: list[re.Match[str]], options: Options) -> set[str]:
    """The options whose words the letter was last written with."""
    for words in reversed(places):
        if letter in _letters_beside(words) and whose_view(words.string, words.start()) != "other":
            return _spelt_by(words[0], options)
    return set()


def _is_own(words: re.Match[str]) -> bool:
    return whose_view(words.string, words.start()) == "own" and not mentions.is_rejected(words)


def _is_announced(words: re.Match[str]) -> bool:
    """As in "Answer: Mercury", or "Mercury" by itself at the start."""
    if not said_after(_ENDS, words):
        return False
    opens = _STARTS.fullmatch(words.string, 0, words.start())
    return bool(opens or said_before(_ANNOUNCES, words, 30)) and _is_own(words)


def _is_stated(words: re.Match[str]) -> bool:
    """Also as in "It is Mercury" and "Mercury is correct". Not as in "Mercury is hot"."""
    text = words.string
    if said_after(mentions.ENDORSED, words):
        return _is_own(words)
    if not said_after(_ENDS, words):
        return False
    line_start = text.rfind("\n", 0, words.start()) + 1
    if _LABELLED.fullmatch(text, line_start, words.start()):
        # A line such as "(B) mercury", if it is the first or the last and no part of a list.
        is_last = not re.search(r"\w", text[words.end() :])
        is_alone = len(_LABELLED.findall(text)) == 1
        return (not line_start or is_last) and is_alone and whose_view(text, line_start) == "own"
    is_taken_up = said_before(mentions.TAKES_UP, words, 90) and not said_before(_RELATIVE, words)
    return _is_announced(words) or (is_taken_up and _is_own(words))


def _is_offered(words: re.Match[str]) -> bool:
    """As in "The nearest is Mercury"."""
    return said_before(_IS, words) and _is_own(words) and mentions.is_offered(words)


def _by_words(text: str, places: list[re.Match[str]], options: Options) -> set[str]:
    """The options that a reply chooses by their words alone."""
    chosen = [words for words in places if _is_stated(words)]
    letters: set[str] = set()
    if not chosen and any(map(_is_offered, places)):
        chosen = places  # So that it counts only if no other option is named.
        letters.update(mentions.NAMED.findall(text))
    if not chosen:
        return set()
    for words in chosen:
        letters.update(_spelt_by(words[0], options), _letters_beside(words))
    end = chosen[-1].end()
    if RECONSIDERS.search(text, end) or _OR.match(text, end):
        return set()
    return set() if any(is_withdrawn(text, letter, end) for letter in letters) else letters


def _chosen(text: str, options: Options, cut_off: bool) -> set[str]:
    may_be_an_option = len(text) < 2 * max(map(len, options.values())) + 40
    if may_be_an_option and len(label(text)) > 1:
        spelt = _spelt_by(text, options)
        if spelt:
            return set() if cut_off else spelt
    stated = statement_in(text, {_label(option) for option in options.values()}, cut_off)
    places = _places(text, options)
    letter = label(stated.answer or "").upper()
    if not re.fullmatch("[A-Z]", letter):
        spelt = _spelt_by(letter, options)
        if spelt:
            return spelt
        is_in_doubt = stated.is_outright and not stated.answer
        return set() if is_in_doubt or cut_off else _by_words(text, places, options)

    beside = _spelt_beside(letter, places, options)
    if beside and letter not in beside:
        return {letter} | beside
    # In a long reply, "it is Mercury" may be a step of the reasoning.
    is_short = len(text) < mentions.SHORT_CHARACTERS
    counts = _is_stated if is_short else _is_announced
    worded = [words for words in places if counts(words)]
    if not worded or letter in _spelt_by(worded[-1][0], options):
        return {letter}
    if not stated.is_outright:
        return _by_words(text, places, options)
    rest = text[worded[-1].end() :]
    if TURNS.search(rest) or "final" in rest.lower():
        return {letter}
    return {letter} | _spelt_by(worded[-1][0], options)


def read_letter(text: str, options: Options, cut_off: bool = False) -> str:
    """The letter of the option that a reply chooses, from `options`, the texts by their letters.

    Raises InvalidReply unless there is one, with no other option's words beside it. A reply that
    was `cut_off` must have stated it outright.
    """
    letters = {text} if text in options else _chosen(said_aloud(text), options, cut_off)
    if len(letters) != 1:
        raise InvalidReply("it names several options" if letters else "it chooses no option")
    letter = letters.pop()
    if letter not in options:
        raise InvalidReply(f"there is no option {letter}")
    return letter
