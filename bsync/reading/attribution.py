"""Whose view a passage of a reply gives, judged by the clause that leads up to it."""

import re
from typing import Literal

_OTHERS = r"agents?(?: \w)?|others|peers?|majority|everyone|they|he|she|you"
_REPORTS = r"says?|said|thinks?|thought|believe[sd]?|claim(?:s|ed)?|argue[sd]?|suggest(?:s|ed)?"
_FINDS = r"got|gets?|found|obtain(?:s|ed)|comput(?:es|ed)|calculate[sd]|arrive[sd] at|boxed|put"
_CLAUSE = re.compile(r"(?s).*(?:[.!?,;]\W*?\s|[,{]\s*\"|(?<![:\s])\s*\n|\b(?:but|so|while)\b)")
_AGREES = re.compile(r"(?i)\b(?:I|we) (?:\w+ly |also |still |now |must )?(?:agree|concur)")
KEEPS = re.compile(
    r"(?i)(?:^|\b(?:I|we)(?:['’](?:ll|m)| will| am| still)? )"
    r"(?:keep|maintain|stand|stay|stick|reaffirm)(?:ing)?"
    r" (?:by |with |to )?(?:my|our) \w+ (?:(?:answer|choice)(?: of)?\W*|\w?)$"
)
# With none of these, a reply neither reports, denies, asks nor changes its mind.
UNSETTLED = re.compile(
    r"(?i)\b(?:previous|earlier|original|initial|agent|other|peer|switch|chang|revis)\w*|n['’]t\b|\?"
    r"|\b(?:majority|their|your|they|some|many|most (?:say|think)|everyone|not|no|never|neither|nor"
    r"|cannot|wrong|incorrect|disagree|doubt|reject|if|whether)\b"
)
_NOT_ITS_OWN = re.compile(
    rf"(?i)(?:\b(?:(?:{_OTHERS}) (?:\w+ )?(?:{_REPORTS})"
    r"|says|said|wrote|thinks|thought|believes|claims|if|whether)"
    r"|(?:not|n['’]t) (?:think|believe|agree|sure|say))"
    r"\W+(?:that )?(?:it is |it['’]s |the (?:\w+ )?(?:is )?|with )?\(?\w*$"
    r"|(?:\b(?:your|their|his|her|whose|incorrect|wrong|previous|initial|original|earlier|prior"
    r"|old|former)|(?<!\bit)(?<!here)(?<!that)['’]s|s['’])"
    r"[ _]?(?:final )?(?:(?:answer|choice|vote)(?: was)?)?\W*\w?$"
)
_DOUBTFUL = re.compile(
    rf"(?i)\b(?:(?:{_OTHERS}|some|many|most|their \w+)(?:['’]s? \w+)? (?:\w+ly |all |both )?"
    rf"(?:{_REPORTS}|agrees?|insists?|prefers?|favou?rs?|cho\w+|pick\w*|vot\w+|answered|g[ai]ves?"
    rf"|{_FINDS})"
    r"|(?:not|\w+n['’]t|never|wrong|mistake|disagree)(?: \w+){0,3} that"
    r"|(?:not|\w+n['’]t|no longer|nobody \w+) (?:agree|go|pick|choose|think|believe|vote)"
    r"|was going to|earlier I|doubt|tempt\w+|might|initially|previously|at first)\b"
    r"(?!.*\b(?:I|we) (?:now|still)\b)"
)
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|had (?:I|we|it)|according to (?:\w+ ){0,2}(?:agent|other)s?)\b"
    r"[^.,\n]*, (?:then )?$"
)
_TENTATIVE = re.compile(
    r"(?i)(?:\b(?:maybe|perhaps|possibly|either|between|(?:may|could)(?: \w+)? be|I hope)"
    r"(?: (?:the|my|this|it|it['’]s|is|correct|updated|answer|option))*"
    r"|\b(?:if|without|otherwise|had)\b.*\bwould (?:be|get|give|have been))\W*\w?$"
)
# As in "Bob got", whoever Bob is.
_SOMEONE_FINDS = re.compile(
    r"^\W*(?!We|It|This|That)[A-Z][a-z]+(?: \d)?"
    r" (?:got|found|chose|picked)\W*$"
)


def whose_view(text: str, at: int) -> Literal["own", "other", "doubtful"]:
    """Whether what begins here is the speaker's view now. Its own earlier one is `other` too."""
    before = text[max(0, at - 100) : at]
    opening = _CLAUSE.match(before)
    clause = before[opening.end() :] if opening else before
    if clause.lstrip("\n").startswith("> "):
        return "other"
    if len(clause) > 4 and not (_AGREES.search(clause) or KEEPS.search(clause)):
        if _NOT_ITS_OWN.search(clause[-45:]):
            return "other"
        if _DOUBTFUL.search(clause) or _TENTATIVE.search(clause) or _SOMEONE_FINDS.match(clause):
            return "doubtful"
    if opening and "," in opening[0][-2:] and _SUPPOSED.search(opening[0]):
        return "doubtful"
    return "own"
