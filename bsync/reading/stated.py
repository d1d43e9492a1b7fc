"""The answer that one reply states. A reply that does not commit to one gives None."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from bsync.reading.logs.cells import label
from bsync.reading.voice import KEEPS, voice_at

# X is the placeholder in "answer in the form (X)", which models often copy before their letter.
_OPTION = r"(?:\(([A-Z](?<!X)|[a-h])\)|\[([A-J])\]|(?<![\w(])([A-J])\)|\b[Oo]ption ([A-J])\b)"
_ALONE = (
    r"([A-J])(?!(?<![*'].)[*'](?!\*))"  # A* and A' are other answers.
    r"(?=[*\"']*(?:[.,:;!]?(?:[\n<}]|$)|[.,:;!][ \"]| [-–(]| (?:because|as|since|and|or)\b))"
)
_LETTER = re.compile(rf"{_OPTION}|{_ALONE}")
# Left to itself, "option B" mostly opens a rebuttal.
_MENTION = re.compile(rf"(?:(?=[(\[A-J])(?![A-J]\w)(?<!\w)|(?<=is )){_OPTION}")
_SECOND = re.compile(
    rf"[ *]*(?:,|,? ?and|,? ?or|[&/+]) *([A-J])\b(?! [a-z])"
    rf"|[^.\n(]{{0,80}}?(?:,|and|or|&) {_OPTION}"
)
_NUMBER = re.compile(
    r"[-−]?(?:\\?[$€£] ?)?[-−]?(?:\d+(?:(?:[,./:]|\{,\}|[ \xa0\u202f](?=\d{3}\b))\d+)*+|\.\d+)"
    r"(?:e[-+]?\d+)?(?:\\?%)?+"
    r"(?![\w^π√]|!\$|\$? ?(?:[-–+*×x÷·=^/]|or|to|and) ?\$?\d| ?(?:\\(?![)\]\\]|text)|[π√])| \d+/\d"
    r"| (?:thousand|[mb]illion))"
)
# What may stand before a number: a hedge, or the sum that it comes from.
_LEADS_TO_NUMBER = re.compile(
    r"(?:(?:about|approximately|around|roughly) |≈ ?"
    r"|(?:[\d .,()+\-−*×x÷/^$]|\\(?:times|div|cdot)){1,60}= ?)?"
)
_FORMULA = re.compile(r"(?<=\$)[^$\n]{1,60}(?=\$)")
_UNIT = re.compile(r"(?<=\d)[\\, ]*\\text\{ ?(?!thousand|[mb]illion)[a-z]{2}[a-z ]*\}$")
_YES_OR_NO = re.compile(r"(?i)(yes|no|true|false)\**(?=[,;:!]| [-–—(]| (?:because|since|as)\b)")
_WORDS = re.compile(
    r"(\S{1,60}?(?: \S{1,60}?){0,3}?)"
    r"(?:(?:\"?[,}]|\.|</answer>|\*\*){0,3} *(?:\n|$)|\"\s*[,}]|(?<=[a-z]{3})(?=(\. [A-Z])))"
)
_NO_ANSWER = re.compile(
    r"(?i)\W*$|\(X\)|.*:|(?:not (?:sure|clear|certain|yet|changed|\(?[A-J\d]\b)"
    r"|un(?:clear|changed|known|certain)|(?:the )?same|as|that|I)\b"
)
# "Verdict: incorrect" gives a label, and "the answer is incorrect" may only pass judgement.
_JUDGEMENT = re.compile(r"(?i)(?:not|(?:in)?correct|right|wrong|(?:in)?valid)\b")
_CUE = re.compile(
    r"(?:(?P<noun>nswer|NSWER|hoice|erdict|ecision|stimate|[Vv]ote)[\"'*]*"
    r"(?P<labelled> ?[:=>])?(?(labelled)| (?:is|remains|stays|would be|should be|must be)\b)"
    r"|(?:correct|right|best) option is\b|I (?:change|switch|revise) my (?:answer|vote) to\b"
    r"|I(?:['’]ll| will)? (?:pick|choose|select|vote for|(?:go|stay|stick) with)\b"
    r"|####(?= [-\d,.]+\s*$)"
    r"|\(X\)(?:(?<![^\n]...)|(?! *\n)))"
    r"(?:[\s:*\"'`]|\(X\)|\$(?=[^$\n]{1,60}\$)|(?:the same|unchanged):"
    r"|\b(?:still|indeed|now|therefore|also|likely|clearly|definitely|certainly)\b,?)*+"
)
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
_TURNS = re.compile(
    r"(?i)\b(?:(?P<outright>wait|actually|on reflection|on second thoughts?|correction)[,:.!]"
    r"|(?:actually|now,? (?:I|we)|(?:I|we)(?:['’]\w+)? (?:\w+ )?"
    r"(?:now|think|believe|agree|changed?|switch(?:ed)?|prefer|lean|was wrong))\b"
    r"|\b(?:but|no[,.]) \W?$)"
)
_NAMED = re.compile(r"[A-H](?<![\w'’-].)(?![\w'’-])(?!(?<=A) (?!is)[a-z])")
# As in "Agent 2" and "vitamin C": part of a name, and so no answer.
_NAMES_IT = re.compile(
    r"(?i)\b(?:agent|round|step|player|vitamin|type|group|class|plan|hepatitis) #?$"
)
_ENDORSED = re.compile(r"\W{0,3} is (?:the )?(?:correct|right|best|better|answer)\b")
_CLOSES = re.compile(r"\W*$")
_THINKING = re.compile(r"(?is).*</(?:think|thinking|thought|scratchpad)>")
_STILL_THINKING = re.compile(r"(?i)<(?:think|thinking|thought|scratchpad)>")
_REJECTED = re.compile(
    r"(?i)(?:\b(?:not|cannot|than|over|unlike|instead of|out|except|and|or|said|says|chose|picked)"
    r"|n['’]t|\b[A-J]\)?,|[&+]) (?:be |with )?\W?$"
)
_DISOWNED = re.compile(
    r"\W{0,2} (?:is|are|seems|was) (?:also )?(?:wrong|incorrect|not (?:right|correct|the))"
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)\}")
_SIGNED_OFF = re.compile(rf"(?:\n|[.!?] )\W{{0,3}}?{_OPTION}\W*$|\n\W{{0,3}}([A-J])\W*$")
_LISTED = re.compile(r"\n\(?[A-J]\)$")
_OPENS = re.compile(
    rf"\W{{0,3}}?(?:{_OPTION}"
    r"|([A-J])(?:[.:]\s+(?=[^a-z])|(?=\** is (?:the )?(?:correct|right)\b)))"
)


class _Claim(NamedTuple):
    """An announcement. One that is not `sure` is never the answer, but may contradict it.

    `cue` is its noun, without the initial. A box counts as a letter: it outranks words.
    """

    answer: str | None
    start: int
    end: int
    sure: bool
    is_letter: bool
    cue: str = ""


def _letter(found: re.Match[str]) -> str | None:
    """None for "(A) or (B)"."""
    both = filter(None, (found, _SECOND.match(found.string, found.end())))
    letter, *others = {match[match.lastindex or 0].upper() for match in both}
    return None if others else letter


def _said_before(pattern: re.Pattern[str], found: re.Match[str], reach: int = 20) -> bool:
    return bool(pattern.search(found.string, max(0, found.start() - reach), found.start()))


def _number_at(text: str, at: int) -> re.Match[str] | None:
    lead = _LEADS_TO_NUMBER.match(text, at)
    return _NUMBER.match(text, lead.end() if lead else at)


def _claims(text: str, labels: Container[str]) -> Iterator[_Claim]:
    answer: str | None
    for box in _BOXED.finditer(text):
        if (voice := voice_at(text, box.start())) != "other":
            answer = _only_option(box[1]) or _UNIT.sub("", box[1])
            yield _Claim(answer, *box.span(), voice == "own", True, "boxed")
    for cue in _CUE.finditer(text):
        if found := _LETTER.match(text, cue.end()):
            answer = _letter(found)
        elif cue[0].startswith("(X)") or text.find("\\boxed", cue.end(), cue.end() + 12) >= 0:
            continue
        elif found := _number_at(text, cue.end()):
            if "\n" in cue[0] and text.startswith(". ", found.end()):
                continue  # It numbers a list.
            answer = found[0]
        elif found := _FORMULA.match(text, cue.end()) or _YES_OR_NO.match(text, cue.end()):
            answer = found[found.lastindex or 0]
        elif found := _WORDS.match(text, cue.end()):
            loose = not cue["labelled"] and (found[2] or _JUDGEMENT.match(found[1]))
            if (loose or _NO_ANSWER.match(found[1])) and label(found[1]) not in labels:
                continue
            answer = _only_option(found[1]) or found[1]
        else:
            continue
        plain = not cue["noun"] or _said_before(_PLAIN, cue) or _said_before(KEEPS, cue, 40)
        voice = voice_at(text, cue.start())
        noun = "boxed" if cue[0].startswith("#") else (cue["noun"] or "").lower()
        if voice != "other" and (plain or noun == "nswer"):
            sure = plain and voice == "own"
            yield _Claim(answer, cue.start(), found.end(), sure, found.re is _LETTER, noun)


def _is_taken_back(text: str, claim: _Claim) -> bool:
    """Whether the reply goes on to favour something else, without announcing it."""
    answer = claim.answer or ""
    if len(answer) == 1 and answer.isupper():
        return any(
            (_is_favoured(found, claim.end) or _closes(found, claim.end))
            and voice_at(text, found.start()) != "other"
            and not (_is_rejected(found) or _said_before(_NAMES_IT, found))
            for found in _NAMED.finditer(text, claim.end)
            if found[0] != answer
        )
    if not (turn := _TURNS.search(text, claim.end)):
        return False
    if not _NUMBER.fullmatch(answer):
        return bool(turn["outright"])
    later = (n for n in _NUMBER.finditer(text, turn.end()) if not _said_before(_NAMES_IT, n))
    return any(label(number[0]) != label(answer) for number in later)


def _closes(found: re.Match[str], since: int) -> bool:
    """A letter that ends the reply, and that no cue accounts for."""
    return bool(_CLOSES.match(found.string, found.end()) and not _CUE.search(found.string, since))


def _is_favoured(found: re.Match[str], since: int) -> bool:
    text, at = found.string, found.start()
    turn = _TURNS.search(text, max(since, at - 80, text.rfind("\n", since, at)), at)
    return bool(turn or _ENDORSED.match(text, found.end()))


def stated_answer(text: str, labels: Container[str] = ()) -> str | None:
    """The answer that the speaker announces as its own, or else the only option that it names.

    Of announcements that differ, the last counts only if it is marked as the conclusion.
    `labels` are known to be answers, whatever their words.
    """
    if "<" in text:
        thought = _THINKING.match(text)
        text = _STILL_THINKING.split(text[thought.end() if thought else 0 :])[0].strip()
    found = _SIGNED_OFF.search(text, max(0, len(text) - 20))
    listed = found and _LISTED.search(text, max(0, found.start() - 80), found.start())
    if found and not listed and voice_at(text, found.start(found.lastindex or 0)) == "own":
        return _letter(found)
    claims = sorted(_claims(text, labels), key=lambda claim: claim.start)
    if letters := [claim for claim in claims if claim.is_letter]:
        # Other words spell the letter out, unless they come later and are new.
        later = claims[claims.index(letters[-1]) + 1 :][-1:]
        new = [c for c in later if c.sure and text.lower().count(label(c.answer or "")) == 1]
        claims = letters + new
    sure = [claim for claim in claims if claim.sure]
    if not sure:
        return _only_option(text) if not claims or claims[-1].is_letter else None
    last = sure[-1]
    if len(claims) > 1:
        marked = _CONCLUDES.search(text, max(0, last.start - 160), last.start)
        concludes = last.cue == "boxed" or (marked and last.cue in ("nswer", sure[0].cue))
        rivals = claims[claims.index(last) :] if concludes else claims
        if len({label(claim.answer or "") for claim in rivals}) > 1:
            return None
    if _is_taken_back(text, last):
        return None
    in_words = not (last.is_letter or _NUMBER.fullmatch(last.answer or ""))
    return (in_words and _only_option(text[last.end :])) or last.answer


def _is_rejected(found: re.Match[str]) -> bool:
    return _said_before(_REJECTED, found) or bool(_DISOWNED.match(found.string, found.end()))


def _only_option(text: str) -> str | None:
    """The one option that is named and not rejected: in all the text, or its last paragraph."""
    last_paragraph = text.rstrip().rfind("\n\n") + 1
    every = filter(None, (_OPENS.match(text), *_MENTION.finditer(text)))
    voices = {found: voice_at(text, found.start()) for found in every if not _is_rejected(found)}
    # Another's option is passed over only for one that the speaker clearly takes up.
    taken_up = "other" in voices.values() and any(
        _is_favoured(found, 0) for found in voices if voices[found] == "own"
    )
    named = [found for found in voices if voices[found] != "other" or not taken_up]
    for mentions in (named, [found for found in named if found.start() >= last_paragraph]):
        letters = {_letter(found) for found in mentions}
        if len(letters) == 1 and any(voices[found] == "own" for found in mentions):
            claim = _Claim(letters.pop(), *mentions[-1].span(), True, True)
            return None if _is_taken_back(text, claim) else claim.answer
    return None
