"""Whose view a passage of a reply gives, judged by the clause that leads up to it."""

import re
from typing import Literal

_OTHERS = r"agents?(?: \w)?|others|peers?|they|he|she|you"
_REPORTS = r"says?|said|thinks?|thought|believe[sd]?|claim(?:s|ed)?|argue[sd]?|suggest(?:s|ed)?"
_CLAUSE = re.compile(r"(?s).*(?:[.!?,;]\W*?\s|[,{]\s*\"|(?<![:\s])\s*\n|\b(?:but|so|while)\b)")
_AGREES = re.compile(r"(?i)\b(?:I|we) (?:\w+ly |also |still |now |must )?(?:agree|concur)")
KEEPS = re.compile(
    r"(?i)\b(?:I|we)(?:['’]ll| will| still)? (?:keep|maintain|stand by|(?:stay|stick) (?:with|to)) "
    r"(?:my|our) \w+ (?:answer\W*|\w?)$"
)
_NOT_ITS_OWN = re.compile(
    rf"(?i)(?:\b(?:(?:{_OTHERS}) (?:\w+ )?(?:{_REPORTS})"
    r"|says|said|wrote|thinks|thought|believes|claims|if|whether)"
    r"|(?:not|n['’]t) (?:think|believe|agree))"
    r"\W+(?:that )?(?:it is |the (?:\w+ )?)?\w*$"
    r"|(?:\b(?:your|their|his|her|whose|incorrect|wrong|previous|initial|original|earlier|prior"
    r"|old|former)|(?<!\bit)(?<!here)(?<!that)['’]s|s['’])"
    r"[ _]?(?:final )?(?:answer|choice|vote)?\W*\w?$"
)
_DOUBTFUL = re.compile(
    rf"(?i)\b(?:(?:{_OTHERS}|some|their \w+)(?:['’]s? \w+)? (?:\w+ly |all |both )?"
    rf"(?:{_REPORTS}|agrees?|insists?|prefers?|favou?rs?|cho\w+|pick\w*|vot\w+|answered|g[ai]ves?)"
    r"|(?:not|\w+n['’]t|never|wrong|mistake|disagree)(?: \w+){0,3} that"
    r"|doubt|tempt\w+|might|initially|previously|at first)\b(?!.*\b(?:I|we) (?:now|still)\b)"
)
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|according to (?:\w+ ){0,2}(?:agent|other))[^.,\n]*, (?:then )?$"
)


def voice_at(text: str, at: int) -> Literal["own", "other", "doubtful"]:
    """Whether what begins here is the speaker's view now. Its own earlier one is `other` too."""
    before = text[max(0, at - 100) : at]
    opening = _CLAUSE.match(before)
    clause = before[opening.end() :] if opening else before
    if clause.lstrip("\n").startswith("> "):
        return "other"
    if len(clause) > 4 and not (_AGREES.search(clause) or KEEPS.search(clause)):
        if _NOT_ITS_OWN.search(clause[-45:]):
            return "other"
        if _DOUBTFUL.search(clause):
            return "doubtful"
    supposed = opening and "," in opening[0][-2:] and _SUPPOSED.search(opening[0])
    return "doubtful" if supposed else "own"
