"""The answer that a reply states, for `ask`, `measure` and `analyse`. In doubt, there is none.

An announcement comes first, then a letter that is taken up, and last one that a sentence arrives
at. None of them gives way to a mere mention of another answer.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from bsync.errors import InvalidReply
from bsync.reading import mentions
from bsync.reading.attribution import KEEPS, whose_view
from bsync.reading.languages import in_plain_form, is_english
from bsync.reading.logs.cells import SCALE_WORD, label
from bsync.reading.mentions import LINKS, OPTION, letter_of, said_after, said_before
from bsync.reading.numerals import NUMBER, number_at
from bsync.reading.retractions import RECONSIDERS, TURNS, is_withdrawn
from bsync.reading.thinking import after_thinking

MOST_CUES = 100  # A model that loops would take minutes to read.
MOST_LABEL_WORDS = 12

_ALONE = (
    r"([A-J]|[K-WYZ](?!\. ?[a-z]|\.\w))(?!(?<![*'].)[*'](?!\*))"  # A* and A' are other answers.
    r"(?=[*_`$\"']*(?:[.,:;!]?(?:[\n<>}]|$)|\.[A-Z][a-z]|[.,:;!][ \"*]|[\t—(]"
    r"|\\\)| [-–—(|]| ?[^\x00-\u024f]"
    rf"| {LINKS}| is (?:the )?(?:correct|right|best)|(?<![AI]) [A-Z][a-z]))"
)
_LETTER = re.compile(rf"{OPTION}|{_ALONE}")
_SMALL_LETTER = re.compile(r"([a-h])(?=\)|\**\.?(?:\n|$))")
_FORMULA = re.compile(r"(?<=\$)[^$\n]{1,60}(?=\$)")
_YES_OR_NO = re.compile(r"(?i)(yes|no|true|false)\**(?=[,;:!]| [-–—(]| (?:because|since|as)\b)")
_WORDS = re.compile(
    r"(\S{1,60}?(?: \S{1,60}?){0,3}?)"
    r"(?:(?:\"?[,}]|\.|</answer>|\*\*){0,3} *(?:\n|$)|\"\s*[,}]|(?<=[a-z]{3})(?=(\. [A-Z])))"
)
_NO_ANSWER = re.compile(
    r"(?i)\W*$|- \d|\(X\)|.*:|(?:not (?:sure|clear|certain|yet|changed|\(?[A-J\d]\b)"
    r"|un(?:clear|changed|known|certain)|(?:the )?same|as|that|I)\b"
)
# "Verdict: incorrect" gives a label, and "the answer is incorrect" may only pass judgement.
_JUDGEMENT = re.compile(
    r"(?i)(?:not|(?:in)?correct|right|wrong|(?:in)?valid|(?:in)?accurate|helpful|more|clear"
    r"|consistent|based|supported)\b"
)
_CUE = re.compile(
    r"(?:(?P<noun>nswer|NSWER|hoice|erdict|ecision|stimate|[Vv]ote)[\"'*]*"
    r"(?: to (?:the|this|your) question)?"
    r"(?P<labelled> ?[:=>]| [-–—→](?= \W?[A-J]\b)|(?<=nswer)(?=\n+\W{0,3}[A-J]\b))?"
    r"(?(labelled)| (?:is|remains|stays|would be|should be|must be)\b)"
    r"|(?:[Cc]orrect|right|best) (?:option|one|letter)(?: is\b|\**:)"
    r"|I (?:change|switch|revise) my (?:answer|vote) to\b"
    r"|I(?:['’](?:ll|d)| will| would)? (?:pick|choose|select|vote for|(?:go|stay|stick) with)\b"
    r"|####(?= ?[-$]*[\d,.]*\d *(?:\n|$)| [-\d,.]+\s*$)"
    r"|\(X\)(?:(?<![^\n]...)|(?! *\n)))"
    r"(?:[\s:*_\"'`]|\(X\)|\$(?=[^$\n]{1,60}\$|[A-J]\b)|\\\((?= ?[A-J] ?\\\))"
    r"|[<{](?=[A-J][>}])"
    r"|(?:the same|unchanged):|(?:[Oo]ption|[Cc]hoice|[Ll]etter) (?=\W?[A-J]\b)"
    r"|I (?:think|believe|would say)(?: that)?(?: it is| it['’]s)?(?= )"
    r"|\b(?:still|indeed|now|therefore|also|(?:most )?likely|probably"
    r"|clearly|definitely|certainly)\b,?)*+"
)
_CUE_WORDS = (
    "nswer NSWER hoice erdict ecision stimate Vote vote Correct correct right best I #### (X)"
)
_CUE_STARTS = [re.compile(re.escape(word)) for word in _CUE_WORDS.split()]
# Any other word before the noun, as in "confidence estimate", may make it something else.
_PLAIN = re.compile(
    r"(?i)(?:^|[^a-z_ ] *|(?<![a-z])(?:the|my|our|an?|answer|so|final|correct(?:ed)?|right|best"
    r"|updated?|revised|changed|new|current|own|short|point|actual|true|closest|likely|probable"
    r"|plausible|accurate|appropriate|suitable|fitting|numeric(?:al)?)[_ ]?|^ +)[acdev]?$"
)
_CONCLUDES = re.compile(
    r"(?i)(?:\b(?:final|updated|revised)|(?:^|[.!?\n])\W*"
    r"(?:therefore|thus|hence|so|based on|in summary|in conclusion|on reflection|actually)\b"
    r"(?:[^.\n]*,)? (?:the|my)(?: \w+){0,3})[ _]?\w?$"
)
_NEW_QUESTION = re.compile(
    r"\n[ #*\[]*(?:(?i:(?:next |new |another |follow.up )?(?:question|problem|exercise))"
    r"(?: #?\d+)?(?:[*\]]*[:\n]|\])|(?:Q\d*|Human|User|USER|Input|Instruction)\**:|user\n"
    r"|<\|\w*\W*)"
)
_ASKS = re.compile(
    r"\?(?!\s*No\b)|\n\W*(?:Find|Compute|Calculate|Evaluate|Solve|Simplify|Example)\b"
    r"|\b(?:[Aa]nother|[Nn]ext|new|similar) (?:question|problem|exercise)\b"
)
_QUIZ = re.compile(r"\?\s+\(?A[.)] .*\n\(?B[.)] ")
_PREAMBLE = re.compile(r"(?i)^\W*$|:\W*$|question|problem|step|solve|\blet\b")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)\}")
# "\boxed{2.5} million" may answer "how many?" or "how many million?".
_SCALED = re.compile(rf"(?:\\\)|\*\*)?{SCALE_WORD}")
_NEGATED = re.compile(r"(?i)(?:\b(?:negative|minus) [$*\\(]*|[ $][-−])$")
_SIGNED_OFF = re.compile(rf"(?:\n|[.!?] )\W{{0,3}}?{OPTION}\W*$|\n\W{{0,3}}([A-J])\W*$")
_LISTED = re.compile(r"\n\(?[A-J]\)$")
_ANNOUNCED = re.compile(r"(?i)\banswer\W*(?:is\W*)?$")
_ONE_OF_TWO = re.compile(r"[\d}][$*\\) ,]* or [$*\\( ]*$")
_CALLED_FINAL = re.compile(r"(?i)\b(?:final|corrected|revised|updated)\b")
# "7, 250" may be one number or two.
_SPACED_DIGITS = re.compile(r"\W*\d{1,3}(?:(?:, +| +, *|\. )\d{3})+(?:\.\d+)?(?: [a-z]+)?\W*")
_ITS_OPTION = re.compile(
    rf"\W*(?:[a-z]+\W+)?(?:(?:which is|that is|i\.e\.,?|or|so) )?(?i:option )?{OPTION}"
)
_HEDGED_WORDS = re.compile(
    r"(?i)\b(?:or|either|maybe|perhaps|possibly)\b|\?$|^[A-J] ?[/&+] ?[A-J]$"
)
_DANGLES = re.compile(
    r"(?:,|\b(?:is|are|the|an|of|to|and|or|but|because|since|which|that|with|than|while|if))$"
)


class Statement(NamedTuple):
    """`is_outright` is false for an option that the reply only arrives at, in other words."""

    answer: str | None
    is_outright: bool = True


_NONE = Statement(None, False)
_IN_DOUBT = Statement(None)


class _Claim(NamedTuple):
    """An announcement. One that is not `sure` is never the answer, but may contradict it.

    `cue` is its noun, without the initial.
    """

    answer: str | None
    start: int
    end: int
    sure: bool
    is_letter: bool
    cue: str = ""


class _Announced(NamedTuple):
    """What follows a cue, and where that ends. `answer` is None if it is in doubt."""

    answer: str | None
    end: int
    is_letter: bool = False


def _in_box(content: str) -> str | None:
    if re.fullmatch("[a-z]", label(content)):
        return content.strip() if "\\" not in content else label(content).upper()
    if _SPACED_DIGITS.fullmatch(content) or re.search(r"\bor\b", content):
        return None
    inner = re.sub(r"^\\(?:text|math)\w*\{", "", content.strip())
    number = number_at(inner, 0)
    option = _only_option(inner).answer
    if option:
        return option
    return number[0] if number and content[-1] != "!" else content


def _boxes(text: str) -> Iterator[_Claim]:
    for box in list(_BOXED.finditer(text))[-MOST_CUES:]:
        if whose_view(text, box.start()) != "own" or said_after(mentions.DISOWNED, box):
            continue
        is_part = said_after(_SCALED, box) or said_before(_NEGATED, box)
        answer = None if is_part or said_before(_ONE_OF_TWO, box) else _in_box(box[1])
        is_letter = bool(answer and re.fullmatch("[A-Z]", answer))
        yield _Claim(answer, *box.span(), sure=True, is_letter=is_letter, cue="boxed")


def _cues(text: str) -> Iterator[re.Match[str]]:
    """As `_CUE.finditer`, which is slower: it cannot skip ahead to a word."""
    starts = []
    for word in _CUE_STARTS:
        starts += [found.start() for found in word.finditer(text)]
    end = 0
    for start in sorted(starts):
        cue = _CUE.match(text, start) if start >= end else None
        if cue:
            end = cue.end()
            yield cue


def _announced(cue: re.Match[str], labels: Container[str]) -> _Announced | None:
    """What follows a cue, or None if that is no answer."""
    text, at = cue.string, cue.end()
    whole = _WORDS.match(text, at) if labels else None
    if whole:
        known = label(whole[1])
        if len(known) > 1 and known in labels:  # It may begin with a letter: "A and B only".
            return _Announced(whole[1], whole.end())
    letter = _LETTER.match(text, at) or _SMALL_LETTER.match(text, at)
    if letter:
        if "\n" in cue[0] and mentions.begins_a_list(letter):
            return None
        return _Announced(letter_of(letter), letter.end(), is_letter=True)
    if cue[0].startswith("(X)") or text.find("\\boxed", at, at + 12) >= 0:
        return None
    number = number_at(text, at, in_sentence=bool(cue["labelled"]))
    if number:
        answer, end = number
        numbers_a_list = "\n" in cue[0] and text.startswith(". ", end)
        return None if numbers_a_list else _Announced(answer, end)
    return _announced_in_words(cue)


def _announced_in_words(cue: re.Match[str]) -> _Announced | None:
    text, at = cue.string, cue.end()
    found = _FORMULA.match(text, at) or _YES_OR_NO.match(text, at)
    if found:
        words = found[found.lastindex or 0]
    else:
        found = _WORDS.match(text, at)
        if not found:
            return None
        words = found[1]
        loose = not cue["labelled"] and (found[2] or _JUDGEMENT.match(words))
        if loose or _NO_ANSWER.match(words):
            return None
    if _SPACED_DIGITS.fullmatch(words) or _HEDGED_WORDS.search(words):
        return _Announced(None, found.end())
    ends_on_letter = re.fullmatch(r"[^()]+ \(([A-J])\)", words)
    option = ends_on_letter[1] if ends_on_letter else _only_option(words).answer
    return _Announced(option or words, found.end(), is_letter=bool(option))


def _announcements(text: str, labels: Container[str]) -> Iterator[_Claim]:
    for cue in list(_cues(text))[-MOST_CUES:]:
        announced = _announced(cue, labels)
        if not announced:
            continue
        answer, end, is_letter = announced
        if mentions.ATTRIBUTED.match(text, end) or whose_view(text, cue.start()) != "own":
            continue
        plain = not cue["noun"] or said_before(_PLAIN, cue) or said_before(KEEPS, cue, 40)
        noun = "####" if cue[0].startswith("#") else (cue["noun"] or "").lower()
        if plain or noun == "nswer":
            yield _Claim(answer, cue.start(), end, plain, is_letter, noun)


def _opening(text: str) -> Iterator[_Claim]:
    """A first line that is a letter, with its option's words at most."""
    found = mentions.opening_letter(text)
    if found and len(text.partition("\n")[0].split()) <= MOST_LABEL_WORDS:
        letter = letter_of(found)
        if letter and letter < "I":  # That one may number a heading.
            yield _Claim(letter, 0, found.end(), sure=True, is_letter=True, cue="opening")


def _claims(text: str, labels: Container[str]) -> list[_Claim]:
    """In order. Words that only spell out a letter or a box are left out."""
    found = [*_opening(text), *_boxes(text), *_announcements(text, labels)]
    claims = sorted(found, key=lambda claim: claim.start)
    marked = [claim for claim in claims if claim.is_letter or claim.cue == "boxed"]
    if not marked:
        return claims
    if not marked[-1].is_letter:
        marked = [c for c in claims if c in marked or NUMBER.fullmatch(c.answer or "")]
    last = claims[-1]
    is_new = last.sure and text.lower().count(label(last.answer or "")) == 1
    if last not in marked and is_new and _is_called_final(text, last):
        marked.append(last)
    return marked


def said_aloud(text: str) -> str:
    """The reply without its thinking, in the form that the rules read. Empty if it only thinks."""
    is_marked_up = "<" in text or "[" in text or "assistant" in text or text[:8] == "analysis"
    try:
        return in_plain_form(after_thinking(text) if is_marked_up else text)
    except InvalidReply:
        return ""


def stated_answer(text: str, labels: Container[str] = (), cut_off: bool = False) -> str | None:
    """The answer that the speaker gives as its own, or None.

    `labels` are known to be answers, whatever their words. A reply that was `cut_off` has an
    answer only if it had stated one outright.
    """
    return statement_in(said_aloud(text), labels, cut_off).answer


def statement_in(text: str, labels: Container[str] = (), cut_off: bool = False) -> Statement:
    """As `stated_answer`, of a text from `said_aloud`. A model may run on into other questions."""
    text = text.replace(" Question:", "\nQuestion:").replace("Human:", "\nHuman:")
    text = text.replace("<|", "\n<|").replace("</s>", "\n<|")
    own, *more = _NEW_QUESTION.split(f"\n{text}")
    if not more:
        is_unfinished = cut_off or _DANGLES.search(text, max(0, len(text) - 10))
        return _before_the_cut(text, labels) if is_unfinished else _stated(text, labels)
    first = _stated(own.strip(), labels)
    later = {_stated(part.strip(), labels).answer for part in more} - {None}
    if not first.answer:  # It may only have repeated the question.
        is_answered = len(later) == 1 and _PREAMBLE.search(own) and not cut_off
        return Statement(later.pop()) if is_answered else _IN_DOUBT
    announces = _CUE.search(own) or "\\boxed" in own or len(own) < 20
    ran_on = announces and not TURNS.search(text, len(own))
    return first if ran_on or later <= {first.answer} else _IN_DOUBT


def _before_the_cut(text: str, labels: Container[str]) -> Statement:
    """Only an announcement that was whole, and that the reply had not begun to go back on."""
    found = _stated(text, labels)
    claims = [c for c in _claims(text, labels) if c.sure and c.answer == found.answer]
    if not found.answer or re.search(r"\b(?:or|maybe|perhaps)\W*$", text[-12:]):
        return _IN_DOUBT
    if not claims:
        is_lone_letter = label(text).upper() == found.answer
        is_taken_up = found.is_outright and re.search(r"\bI\b", text) and len(found.answer) == 1
        return found if is_lone_letter or (is_taken_up and not TURNS.search(text)) else _IN_DOUBT
    last = claims[-1]
    rest = text[last.end :]
    if RECONSIDERS.search(rest):
        return _IN_DOUBT
    if last.cue == "opening" and last.is_letter:  # It may have begun to weigh that option.
        if re.match(r"[^\n:]{0,60}(?:\n|\bbecause\b)|\W*$", rest) or text[1:2] == "\n":
            return found
        # After a whole sentence on A, it may yet go through the rest.
        has_a_sentence = re.match(r"\W*\w[^\n:.]{0,60}(?:\. +\w|, since\b)", rest)
        return found if has_a_sentence and last.answer != "A" else _IN_DOUBT
    may_go_on = not (last.is_letter or last.cue == "boxed" or "\n" in text[last.end - 1 :])
    return _IN_DOUBT if may_go_on and not re.search(r"[.,;!] +\w", rest) else found


def _stated(text: str, labels: Container[str]) -> Statement:
    if len(text) < 9 and text != "(X)" and re.fullmatch("[a-z]", label(text)):
        return Statement(label(text).upper())
    claims = _claims(text, labels)
    sure = [claim for claim in claims if claim.sure]
    signed_off = _signed_off(text, sure, labels)
    if signed_off:
        return signed_off
    if not sure:
        return _only_option(text) if not claims or claims[-1].is_letter else _IN_DOUBT
    last = sure[-1]
    if len(claims) > 1 and len({label(c.answer or "") for c in _rivals(text, claims, sure)}) > 1:
        return _IN_DOUBT
    if is_withdrawn(text, last.answer or "", last.end):
        return _IN_DOUBT
    if last.is_letter or last.cue == "boxed":
        return Statement(last.answer)
    if NUMBER.fullmatch(last.answer or ""):  # As in "14, which is option (C)".
        option = _ITS_OPTION.match(text[last.end :].partition("\n")[0])
        is_its_own = option and mentions.ends_clause(option) and not mentions.is_rejected(option)
        return Statement(letter_of(option) if option and is_its_own else last.answer)
    # Words give way to a letter only where the reply goes on to choose one.
    later = _only_option(text[last.end :], must_conclude=True)
    return later if later.answer else Statement(last.answer)


def _signed_off(text: str, sure: list[_Claim], labels: Container[str]) -> Statement | None:
    """What a letter that stands alone at the end settles, if there is one."""
    found = _SIGNED_OFF.search(text, max(0, len(text) - 20))
    if not found or _LISTED.search(text, max(0, found.start() - 80), found.start()):
        return None
    at = found.start(found.lastindex or 0)
    if whose_view(text, at) != "own" or "?" in text[at:]:
        return None
    letter = letter_of(found)
    quiz = _QUIZ.search(text) if "?" in text else None
    if quiz:
        ran_on = _stated(text[: quiz.start()].rpartition("\n")[0].strip(), labels).answer
        if ran_on and ran_on != letter:
            return _IN_DOUBT
    lead = mentions.sentence_before(text, at)
    if ":" in lead and mentions.is_an_aside(lead):
        return None
    earlier, since = None, 0
    if sure and sure[-1].is_letter:
        earlier, since = sure[-1].answer or "several", sure[-1].end
    elif found.start() < mentions.SHORT_CHARACTERS:
        taken_up = _only_option(text[: found.start() + 1])
        earlier = taken_up.answer if taken_up.is_outright else None
    if earlier in (None, letter) or RECONSIDERS.search(text, since) or mentions.is_concluding(lead):
        return Statement(letter)
    return None if ":" in lead else _IN_DOUBT


def _is_called_final(text: str, claim: _Claim) -> bool:
    return bool(_CONCLUDES.search(text, max(0, claim.start - 160), claim.start))


def _box_concludes(text: str, earlier: _Claim, box: _Claim) -> bool:
    """A box overrules an answer that it corrects, or a box that was a step on the way to it."""
    between = text[earlier.end : box.start]
    lead = mentions.sentence_before(between, len(between))
    if RECONSIDERS.search(between) or _CALLED_FINAL.search(lead):
        return True
    if _ANNOUNCED.search(lead) and mentions.is_concluding(lead):
        return True
    was_announced = _ANNOUNCED.search(text, max(0, earlier.start - 30), earlier.start)
    if earlier.cue != "boxed" or was_announced:
        return False
    return bool(_ANNOUNCED.search(lead)) or mentions.is_concluding(lead)


def _rivals(text: str, claims: list[_Claim], sure: list[_Claim]) -> list[_Claim]:
    """The claims that must agree. A conclusion overrules those before it, on the same question."""
    last, place = sure[-1], claims.index(sure[-1])
    if not place:
        return claims
    earlier = claims[place - 1]
    between = text[earlier.end : last.start]
    runs_on = _ASKS.search(between) and not TURNS.search(between)
    if runs_on or earlier.cue == last.cue == "####":
        return claims
    if last.cue == "boxed":
        concludes = _box_concludes(text, earlier, last)
    else:
        is_same_kind = last.cue in ("nswer", sure[0].cue)
        concludes = last.cue == "####" or (is_same_kind and _is_called_final(text, last))
    if concludes:
        return claims[place:]
    return [c for c in claims if c.answer or c.is_letter or c.start >= last.start]  # Past working.


def _only_option(text: str, must_conclude: bool = False) -> Statement:
    """The one option that is taken up, or else that is offered with no other beside it."""
    named = [found for found in mentions.mentions_in(text) if not mentions.is_rejected(found)]
    own = [found for found in named if whose_view(text, found.start()) == "own"]
    opening = None if must_conclude else mentions.opening_letter(text)
    chosen = [found for found in own if mentions.is_firm(found)]
    if opening:
        chosen.insert(0, opening)
    is_outright = bool(chosen)
    if not chosen and own and is_english(text):
        chosen = _arrived_at(text, named, own, must_conclude)
    letters = set(map(letter_of, chosen))
    if len(letters) != 1:
        return _NONE
    letter = letters.pop()
    if not letter or is_withdrawn(text, letter, chosen[-1].end()):
        return _IN_DOUBT
    return Statement(letter, is_outright)


def _arrived_at(
    text: str, named: list[re.Match[str]], own: list[re.Match[str]], must_conclude: bool
) -> list[re.Match[str]]:
    """The mentions that must agree, if a sentence arrives at one of them. Otherwise none."""
    rivals = named
    if len(set(map(letter_of, named))) != 1:
        last_paragraph = text.rstrip().rfind("\n\n")
        rivals = [found for found in named if found.start() > last_paragraph]
    for found in rivals:
        if found not in own or not found.start() or not mentions.is_offered(found):
            continue
        if not must_conclude:
            return rivals
        if mentions.is_concluding(mentions.sentence_before(text, found.start())):
            return rivals
    return []
