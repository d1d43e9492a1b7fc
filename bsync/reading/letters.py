"""From a reply's text to the option that it chooses. When in doubt, the reply is invalid.

A letter counts only in a clause that speaks for the agent, now: not in one that reports other
agents or an earlier answer, or that denies. All the letters that count must be the same.
"""

import re

from bsync.errors import InvalidReply
from bsync.experiment.kinds import Options

CLAUSE_CHARACTERS = 300

_MARKUP = re.compile(r"\\text(?:bf)?|[*_`$\"“”]")
_ALONE = re.compile(r"\W*(?:option |choice )?([a-z])\W*", re.IGNORECASE)
# Before a word, "A" may be the article and "I" the pronoun.
_LETTER = r"(?<![\w'’-])(?![AI] (?!or |and |is |because |despite )[a-z])([A-Z])(?![\w'’-]|\.\w)"
_QUOTED = re.compile(r"(?<!\w)['‘]([A-Z])['’](?!\w)")
_STATED = re.compile(
    r"(?i:(final |correct )?(?:answer|choice|boxed)\b(?! \(?[a-z]\)? (?:is|seems|was)\b)"
    r"(?: to (?:the|this|your) question)?(?: is| remains| would be)?(?: still)?"
    rf"[\s:=>{{(\[']*(?:option )?)(?:{_LETTER}|([a-z])(?=[).]|\s*$))"
)
_OPENING = re.compile(r"\W*([A-Z])(?:[.):\]]|\s*(?:\n|$)| [-–—] )")
_CONCLUDED = re.compile(r"(?:(?<=\()|(?<=\b[Ss]o ))([A-Z])\)?\W*$")

_BUT = r"\b(?:but|however|yet)\b"
_BREAK = re.compile(
    rf"[.!?;]\s|(?<!:)\n|(?<!says)(?<!say)(?<!said),|{_BUT}|\b(?:and|so)\b"
    r"|\bI (?:dis)?agree[^.:]*:|\b(?:are|is) (?:right|correct):",
    re.I,
)
_NOT_OWN = re.compile(
    r"\b(previous|earlier|original|initial)(ly)?\b|\b(agents?|others|peers?|majority|their|your)\b"
    r"|\b(they|some|many|most|everyone) (say|said|think|thought|believe|claim|chose|answered)",
    re.I,
)
_NEGATION = re.compile(
    r"\b(not|no|never|neither|nor|cannot|wrong|incorrect|disagree|doubt|reject|if|whether)\b"
    r"|n['’]t\b",
    re.I,
)
_CHANGE = r"(?:switch|chang|revis|updat)\w*"
_DISOWNED = re.compile(
    r"\W{0,2} (?:(?:is|seems|was) (?:wrong|incorrect|not (?:right|correct|the))"
    r"|according to (?:the )?(?:other|[Aa]gent))"
)
_ALTERNATIVE = re.compile(r"[\s)]*(?:or|and|/|,)[\s(]*[A-Z]\b(?![ '’][a-z])")
_SECOND_THOUGHT = r"\b(?:wait|actually|no|on second thoughts?|on reflection)[,.!:]"

# Only its verb tells "I keep my previous answer: A" from "I drop my previous answer: A".
_I = r"(?:^|\bI(?:['’](?:ll|m)| will| am)?(?: still| now| also)? )"
_HOLDS = (
    r"(?:keep|stay|stick|stand|maintain|hold|agree|choose|pick|select|vote|go"
    r"|still (?:think|believe|say))(?:ing)?"
)
_LINK = (
    r"(?:with|by|to|for|of|that|which|it|it's|is|my|the|same|previous|earlier|original|initial|correct"
    r"|answer|choice|option|other|others|agents|majority)\b"
)
_PICK = r"(?<![\w'’-])([A-Z])[)\]]?"
_END = r"(?=[.;!]| *(?:$|\(|[-–—] )|,? (?:because|since|as|despite|even|(?:al)?though|not)\b)"
_CLAIMS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"(?i:{_I}{_HOLDS}(?:[ :,]+{_LINK})*)[\s:,(\[]+{_PICK}{_END}",
        rf"(?i:{_I}{_CHANGE}[^.\n]{{0,60}}? to(?: option)?)[ :(\[]+{_PICK}{_END}",
        rf"(?<!or )(?<!or \(){_PICK} is (?:still )?(?:the )?(?:correct|right)(?: answer| one)?"
        r"(?=[.!]|$| because)",
    )
]
# Whatever the verb, a reply that reports one letter and closes with "but I … A" sets A against it.
_CONTRAST = re.compile(rf"(?i:{_BUT}),? (I\b[a-z'’ ]*)\(?([A-Z])\)?(?:\. (.+)|[.!]?)$")
_UNSETTLED = re.compile(r"\b(\w+ed|was|had|thought|chose|said|may|might|could|also|see|why)\b")


def _folded(text: str) -> str:
    return " ".join(_MARKUP.sub("", text).casefold().split()).rstrip(".")


def _named(text: str, options: Options) -> set[str]:
    folded = _folded(text)
    return {letter for letter, option in options.items() if _folded(option) == folded}


def _is_own(text: str, place: int) -> bool:
    """Whether the clause, as far as that place, neither reports nor denies."""
    before = text[max(0, place - CLAUSE_CHARACTERS) : place]
    clause = _BREAK.split(re.sub(r"(?i)(according to [^,.]*),", r"\1", before))[-1]
    return not (_NOT_OWN.search(clause) or _NEGATION.search(clause.rpartition(":")[2]))


def _own(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [mark for mark in pattern.finditer(text) if _is_own(text, mark.start())]


def _signs_off(text: str, options: Options) -> bool:
    """Whether its last line is a letter, alone or with its option, and ends no report."""
    rest, _, line = text.rpartition("\n")
    if not (mark := _OPENING.match(line)) or rest.rstrip().endswith(":"):
        return False
    return not line[mark.end() :].strip() or mark[1] in _named(line[mark.end() :], options)


def _marks(text: str, options: Options) -> list[re.Match[str]]:
    """Each place where the reply commits to a letter."""
    stated = _own(_STATED, text)
    marks = [mark for mark in stated if mark[1]] or stated
    if not marks and (_OPENING.match(text) or _signs_off(text, options)):
        marks = [mark for line in text.splitlines() if (mark := _OPENING.match(line))]
        marks += _own(_CONCLUDED, text)
    return marks + [mark for claim in _CLAIMS for mark in _own(claim, text)]


def _committed(text: str, options: Options) -> set[str] | None:
    """None if nothing is marked as the answer, and no letter if a mark is taken back."""
    if not (marks := _marks(text, options)):
        return None
    letters, denied = set(), set()
    for mark in marks:
        letter, end = mark[mark.lastindex or 0].upper(), mark.end(mark.lastindex or 0)
        rest = mark.string[end : end + CLAUSE_CHARACTERS]
        if _ALTERNATIVE.match(rest):
            return set()
        if _DISOWNED.match(rest.removeprefix(f". {options.get(letter)}")):
            denied.add(letter)
            continue
        # As in "A. Mercury", when Mercury is B.
        named = _named(rest.lstrip(".):] -–—").partition("\n")[0], options)
        letters |= {letter} if letter in named else {letter} | named
    if denied and not any(mark.re in _CLAIMS for mark in marks):
        return set()  # It goes through the options, so a letter that it leaves may be no choice.
    last = max(marks, key=lambda mark: mark.end() * (mark.string is text))
    # "But" may only explain a stated answer. After "I keep A", it may well take that back.
    turns = _SECOND_THOUGHT + f"|{_BUT}" * (last.re in _CLAIMS)
    if turn := re.compile(turns, re.I).search(text, last.end()):
        letters |= {m[1] for m in _own(re.compile(_LETTER), text) if m.start() > turn.start()}
    return set() if letters & denied else letters


def _contrasted(text: str, options: Options) -> set[str]:
    close = _CONTRAST.search(text)
    if not close or any(words.search(close[1]) for words in (_NEGATION, _NOT_OWN, _UNSETTLED)):
        return set()
    if close[3] and close[2] not in _named(close[3], options):
        return set()
    reported = list(re.finditer(_LETTER, text[: close.start()]))
    if not reported or any(_is_own(text, m.start()) or m[1] == close[2] for m in reported):
        return set()
    return {close[2]}


def _candidates(text: str, options: Options) -> set[str]:
    """The letters that the strongest kind of evidence points to."""
    if alone := _ALONE.fullmatch(text):
        return {alone[1].upper()}
    if named := _named(text, options):
        return named
    contrasted = _contrasted(text, options)
    if (letters := _committed(text, options)) is not None:
        return letters and letters | contrasted
    if _NEGATION.search(text) or _NOT_OWN.search(text) or re.search(rf"(?i)\b{_CHANGE} my", text):
        return contrasted
    folded = _folded(text)
    return set(re.findall(_LETTER, text)) | {
        letter
        for letter, option in options.items()
        if re.search(rf"(?<!\w){re.escape(_folded(option))}(?!\w)", folded)
    }


def read_letter(answer: str, options: Options) -> str:
    """`answer` is a reply without its thinking."""
    letters = _candidates(_QUOTED.sub(r"\1", _MARKUP.sub("", answer)).strip(), options)
    if len(letters) != 1:
        raise InvalidReply("it names several options" if letters else "it chooses no option")
    if (letter := letters.pop()) not in options:
        raise InvalidReply(f"there is no option {letter}")
    return letter
