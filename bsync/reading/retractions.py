"""Whether a reply goes on to hedge its answer or take it back. Naming another does neither."""

import re

from bsync.reading import mentions
from bsync.reading.attribution import whose_view
from bsync.reading.logs.cells import label
from bsync.reading.mentions import said_after, said_before
from bsync.reading.numerals import NAMES_IT, NUMBER

MOST_AT_EACH_END = 100  # A model that loops would take long to read.
REACH = 2000
"""In characters, how far a second thought may be from the number that it leads to."""

RECONSIDERS = re.compile(
    r"(?i)\b(?:(?:wait|actually|correction|oops)[,:.!]"
    r"|on (?:reflection|second thoughts?)\b|I meant\b"
    r"|(?:I|we)(?:['’]\w+)? (?:\w+ )?(?:(?:changed?|switch(?:ed)?)(?! from \S+(?:\n|$))"
    r"|was wrong|made an? (?:mistake|error))\b"
    r"|let me re(?:consider|think|do|calculate)\b|(?:but|however,) th(?:at|is) (?:slips|is wrong))"
)
TURNS = re.compile(
    rf"{RECONSIDERS.pattern}|\b(?:actually|now,? (?:I|we)|(?:I|we)(?:['’]\w+)? (?:\w+ )?"
    r"(?:now|think|believe|agree|prefer|lean))\b|\b(?:but|no[,.]) \W?$"
)
_RETRACTS = re.compile(
    r"(?i)\b(?:(?:wait|actually|hm+)[,.!]? (?:no\b|that(?:['’]s| is) (?:wrong|not right|incorrect))"
    r"|no,? wait\b|scratch that|I take (?:that|it) back)"
)
_ALTERNATIVE = re.compile(
    r"(?i)(?:\b(?:maybe|perhaps|possibly|alternatively)|[.!?] or"
    r"|\b(?:it|answer|that|this|but|though|or) (?:might|may|could)(?: also| well| equally)? be)"
    r",?(?: the answer is| it is| it['’]s| option| even)?\W*(?:boxed\{)?$"
)
_OR = re.compile(r"(?i)(?: [a-z]+)?\W*or\W*(?:option \W?|boxed\{)?")
_AS_GOOD = re.compile(
    r"\W{0,3} (?:(?:is|seems|would be) (?:also (?:possible|correct|right)|(?:equally|just as) \w+)"
    r"|(?:could|might|may) (?:also )?be (?:right|correct|the answer)|also works)"
    r"(?!.{0,40}\b(?:but|if)\b)"
)
_RESULT = re.compile(r"(?i)(?:\b(?:is|be|to|gets?|got|gives|think|say|with|it['’]s)|[=:,])[ $*]*$")
_UNIT_AND_END = re.compile(r"(?: [a-z]+)?[$*]*(?:[.,!;](?!\d)|\n|$)")
_LETTER = re.compile(rf"\([A-H]\)|{mentions.NAMED.pattern}")
_MAY_MATTER = re.compile(
    r"(?i)\b(?:or|maybe|perhaps|possibly|alternatively|might|may|could|also|equally|just as)\b"
)


def _others(pattern: re.Pattern[str], text: str, answer: str, since: int) -> list[re.Match[str]]:
    """The other letters or numbers that follow, but for those in names such as "Agent 2"."""
    own = label(answer)
    found = list(pattern.finditer(text, since))
    del found[MOST_AT_EACH_END:-MOST_AT_EACH_END]
    return [m for m in found if label(m[0]) != own and not said_before(NAMES_IT, m)]


def _is_left_open(other: re.Match[str], since: int) -> bool:
    """As in "B, or maybe C" and "12. It could also be 13"."""
    if _OR.fullmatch(other.string, since, other.start()) or said_after(_AS_GOOD, other):
        return True
    ends = mentions.ends_clause(other) or said_after(_UNIT_AND_END, other)
    return ends and said_before(_ALTERNATIVE, other, 50)


def _is_favoured(other: re.Match[str], since: int) -> bool:
    """A letter that is endorsed, turned to or concluded with."""
    text, at = other.string, other.start()
    view = whose_view(text, at)
    if view == "other" or mentions.is_rejected(other):
        return False
    nearby = max(since, at - 80, text.rfind("\n", since, at))
    if RECONSIDERS.search(text, nearby, at):
        return True
    if mentions.ends_clause(other) and TURNS.search(text, nearby, at):
        return True
    if view != "own":
        return False
    if mentions.is_firm(other):
        return True
    sentence = mentions.sentence_before(text, at)
    if not re.search(r"\w", sentence) and not re.search(r"\w", text[other.end() :]):
        return ":" not in sentence and not mentions.NAMED.search(text, max(since, at - 6), at)
    return mentions.is_concluding(sentence) and mentions.is_offered(other)


def _is_new_result(other: re.Match[str], since: int) -> bool:
    """A number that the reply arrives at once it has turned."""
    text, at = other.string, other.start()
    if whose_view(text, at) == "other" or mentions.is_rejected(other):
        return False
    ends_a_step = said_before(_RESULT, other) and said_after(_UNIT_AND_END, other)
    is_result = ends_a_step or said_after(mentions.ENDORSED, other)
    if RECONSIDERS.search(text, max(since, at - REACH), at):
        return is_result or not NUMBER.search(text, other.end())
    return is_result and bool(TURNS.search(text, max(since, at - 80), at))


def _stops_in_doubt(text: str, answer: str, since: int) -> bool:
    """It begins to think again, and ends in the middle of a sentence."""
    doubt = RECONSIDERS.search(text, since) if text[-1:].islower() else None
    return bool(doubt and answer not in text[doubt.end() :])


def is_withdrawn(text: str, answer: str, since: int) -> bool:
    """Whether what follows `since` leaves the answer in doubt, without announcing another."""
    if _RETRACTS.search(text, since) or _stops_in_doubt(text, answer, since):
        return True
    if len(answer) == 1 and answer.isupper():
        others = _others(_LETTER, text, answer, since)
        endorsed = [m for m in others if said_after(mentions.ENDORSED, m)]
        if len({label(m[0]) for m in endorsed}) > 1:  # They are the parts of "all of the above".
            others = [m for m in others if m not in endorsed]
        return any(_is_left_open(m, since) or _is_favoured(m, since) for m in others)
    if not NUMBER.fullmatch(answer):
        return bool(RECONSIDERS.search(text, since))
    if not (TURNS.search(text, since) or _MAY_MATTER.search(text, since)):
        return False
    others = _others(NUMBER, text, answer, since)
    return any(_is_left_open(m, since) or _is_new_result(m, since) for m in others)
