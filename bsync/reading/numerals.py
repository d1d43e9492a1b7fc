"""The number that an announcement gives, past any working that leads up to it."""

import re
from contextlib import suppress
from fractions import Fraction

from bsync.reading.logs.cells import SCALE_WORD, THOUSANDS, label

NUMBER = re.compile(
    r"(?:[-−–]|(?i:minus|negative) )?(?:\\?[$€£] ?)?[-−]?"
    rf"(?:\d+(?:(?:{THOUSANDS}|[,./:])\d+)*+|\.\d+)(?:e[-+]?\d+)?(?:\\?%|{SCALE_WORD})?+"
)
# As in "Agent 2" and "vitamin C": part of a name, and so no answer.
NAMES_IT = re.compile(
    r"(?i)\b(?:agents?|round|step|player|vitamin|type|group|class|plan|hepatitis|confidence:?) #?$"
)
_HEDGE = r"(?:(?:about|approximately|around|roughly|exactly) |[≈~] ?)?"
_LEAD = re.compile(rf"(?:[a-z] ?= ?)?{_HEDGE}(?:\\?\( ?|\\num\{{)?")
_SUBJECT = re.compile(rf"(?:(?!not )[A-Za-z]+ ){{1,5}}?(?:is|are|was|has|have|gets?|be|=) {_HEDGE}")
_NOTHING_MORE = re.compile(r"(?: [a-z]{2,})?[.*$]*$")
_SENTENCE_ENDS = re.compile(
    r"(?<!\\)(?:[.!?]\s|;\s(?!\d))|[\"<|\n]|, '|(?<=\d), which| [-–—] [A-Za-z]"
    r"|\b(?:because|since|as|after|not|but|than)\b|$"
)
_NO_PART = re.compile(  # An aside in brackets, or the power of a unit.
    r"(?<=[\w$*] )\((?!(?:thousand|\w+illion)\))(?:[^()=]*[A-Za-z]{2}[^()]*\)|.*\)\W*$)"
    r"|(?<=[a-z]{2}|[ {]m)\}?\^\{?[23]"
)
_WORKING = re.compile(rf"(?!.*(?:, |\b(?:and|or)\b).*=).*(?:=|≈|\bequals\b)[ $*]*{_HEDGE}")
_UNIT = re.compile(r"(?:[kmc]?m|[km]?g|ml|ft|lbs?|mph)\b|\^\{?\\circ|\\(?:text|mathrm)")
_FORMULA_GOES_ON = re.compile(r"[\w^]|!\$| ?(?:[π√]|[xyz]\W*$|\\[a-z]|[-+*×·/^] ?(?:[a-z]\b|\\))")
_UNCLEAR = re.compile(
    r"(?i)(?:m|b)\b| ?(?:k|[bmt]l?n|[bm]il|mio|grand|(?-i:MM?|B)|below|squared|cubed|pi)\b"
    r"| (?:and (?:a|one)|thirds)\b| (?:four|fif|six|eigh|ten)ths"
    r"|.*\b(?:dozen|lakh|crore|hundred|thousand|[a-z]{1,5}illion"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
    r"|(?: ?(?:[+*×x÷]|- |\\times) ?[\d.,]+)+[$*]*$"
)
_ONLY_MATHS = re.compile(r"(?:[^A-Za-z]|(?<![A-Za-z])[A-Za-z]\b|\\[a-z]+)*+")
_PHRASE = re.compile(r"\b(?!(?:in|per)\b)[A-Za-z]+ (?!(?:in|per|each)\b)[A-Za-z]")
_SUMS_UP = re.compile(r"(?i)=|\b(?:so|therefore|thus|hence|total|in all|that is)\b")
_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_TIMES_TEN = re.compile(r" ?(?:\\times|\\cdot|[x×*]) ?10\^\{?([-−]?\d+)\}?")


def numbers_in(text: str, since: int = 0) -> list[str]:
    """The numbers from `since` on, as written, but for those in names such as "Agent 2"."""
    found = NUMBER.finditer(text, since)
    return [n[0] for n in found if not NAMES_IT.search(text, max(0, n.start() - 20), n.start())]


def _number_after(lead: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    found = lead.match(text, at)
    return NUMBER.match(text, found.end()) if found else None


def number_at(text: str, at: int, in_sentence: bool = False) -> tuple[str | None, int] | None:
    """The number and where it ends, or None for a number if that is in doubt.

    None as a whole if there is no number here, or it is only part of a formula.
    """
    first = _number_after(_LEAD, text, at)
    if not first and in_sentence:
        first = _number_after(_SUBJECT, text, at)
    if not first:
        return None
    if _NOTHING_MORE.match(text, first.end()) and not _UNCLEAR.match(text, first.end()):
        return first[0], first.end()
    stop = _SENTENCE_ENDS.search(text, first.end(), first.end() + 300)
    end = stop.start() if stop else first.end()
    said = _NO_PART.sub("", text[first.start() : end])
    working = _WORKING.match(said)
    result = NUMBER.match(said, working.end() if working else 0)
    if not result:
        return None
    rest, number = said[result.end() :], label(result[0])
    if _UNCLEAR.match(rest):
        return None, first.end()
    if _FORMULA_GOES_ON.match(rest) and not _UNIT.match(rest.lstrip()):
        return None
    if any(label(other) != number for other in numbers_in(rest)):
        return None if _ONLY_MATHS.fullmatch(said) else (None, first.end())
    # A sum or a phrase may be only the first step, unless the reply ends on its number.
    is_step = working or _PHRASE.search(text[at : first.start()] + rest)
    if is_step or (re.search("[a-z]", rest) and _SUMS_UP.search(text, end)):
        later = numbers_in(text[end : end + 2000])
        if later and label(later[-1]) != number and (is_step or f"= {result[0]}" not in text):
            return None, first.end()
    return result[0], first.start() + result.end()


def values(answer: str) -> set[Fraction]:
    """What an answer may be worth: `1/2` and `\\frac{1}{2}` are 0.5, and `50%` is that or 50."""
    text = _TIMES_TEN.sub(r"e\1", _FRACTION.sub(r"\1\2/\3", label(answer))).replace("−", "-")
    with suppress(ValueError, ZeroDivisionError):
        if len(text) < 40 and not re.search(r"e[-+]?[\d_]{4}|^0\d|_", text):
            value = Fraction(text.removesuffix("%"))
            return {value, value / 100} if text.endswith("%") else {value}
    return set()
