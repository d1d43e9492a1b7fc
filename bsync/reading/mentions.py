"""Where a reply names an option's letter, and what its sentence does with it."""

import re
from collections.abc import Iterator

from bsync.reading.attribution import UNSETTLED
from bsync.reading.numerals import NAMES_IT

SHORT_CHARACTERS = 300

# X is the placeholder in "answer in the form (X)", which models often copy before their letter.
OPTION = r"(?:\(([A-Z](?<!X)|[a-h])\)|\[([A-J])\]|(?<![\w(+&])([A-J])\)|\b[Oo]ption ([A-J])\b)"
LINKS = (
    r"(?:because|since|as|and|or|but|not|for|given|which|while|whereas|(?:al)?though|despite|even"
    r"|rather|instead|over|with|due|based|here|again|then|after|too|now|this time)\b"
)
"""Words that may follow a finished answer. Any other may make it the subject of a remark."""
NAMED = re.compile(r"[A-H](?<![\w'’-].)(?![\w'’-])(?!(?<=A) (?!is|seems|could|might|may)[a-z])")
ENDORSED = re.compile(
    r"\W{0,3} (?:(?:is|seems) (?:still )?(?:the )?(?:correct|right|best|better|answer)"
    r"|fits(?: best| better)?(?=[.!]|$)|it is(?=[.!]|$))\b"
    r"(?! (?:only|if|when|unless|about|in that)\b|,? but\b)"
)
OPENS = re.compile(
    rf"\W{{0,5}}?(?:{OPTION}"
    r"|([A-WYZ])(?:[.:]\s++(?=[^a-z])(?!.*+\W*+[A-Z][.:] )"
    r"|(?:\*\*)?(?=\.? *\n|: | [-–—] |,? (?:because|since)\b)))"
)

# Left to itself, "option B" mostly opens a rebuttal.
_MENTION = re.compile(rf"(?:(?=[(\[A-J])(?![A-J]\w)(?<!\w)|(?<=is )){OPTION}")
_SECOND = re.compile(
    r"[ *$]*(?:,|,? ?and|,? ?or|[&/+]|[或和]者?| (?:o|ou|oder|y|et|und|или) ) *([A-J])\b(?! [a-z])"
    rf"|[^.\n(]{{0,80}}?(?:,|and|or|&) {OPTION}"
)
_HAS_PREDICATE = re.compile(r"\W{0,2} (?:is|are|was|would|does|do|has|can)(?:n['’]t|not)?\b")
# A bare letter is an option only where its clause ends, or calls it right.
_BARE = re.compile(
    r"([A-Z])(?<![\w'’(-].)(?:\*\*)?(?=[.;!](?!\w)| *(?:\n|$|\(|[-–—] )"
    rf"|,? (?:because|since|as|despite|even|(?:al)?though|not)\b|(?= ){ENDORSED.pattern})"
)
TAKES_UP = re.compile(
    r"(?i)(?:(?:^|[.!]\s|\n|\bI(?:['’](?:ll|m|d)| will| am| would)? )(?:still |now |also )?"
    r"(?:(?:keep|stay|stick|stand|maintain|hold|agree|choose|pick|select|vote|go|prefer|favou?r"
    r"|lean|think|believe|say|guess|answer|choice|option|support)(?:ing)?"
    r"(?:[ :,]+(?:with|in|by|to|towards?|for|of|that|which|is|my|the|same|previous|earlier"
    r"|original|initial|answer|choice|others?|agents|majority)\b)*"
    r"|(?:switch|chang|revis|updat)\w*[^.\n]{0,60}? to)"
    r"|\b(?:it|that|guess|pick)(?:['’]s| is| (?:must|would|should|has to) be)"
    r"(?: still| \w+ly)?)[\s:,*-]+$"
)
_MAY_OPEN_CLAUSE = re.compile(r"(?i)\b(?:think|believe|say|guess|that|option|choice|answer)\W*$")
_GOES_ON = re.compile(rf"[*)\]]*(?::|,? (?!{LINKS})[a-z])")
# Not after a noun, as in "Influenza A".
_AFTER_PLAIN_WORD = re.compile(
    r"(?i)(?:\b(?:is|be|pick|option|in|so|still|then|therefore|thus|hence|with|for|to|\w+ly)"
    r"|[,:.!]) \**$"
)
_REJECTED = re.compile(
    r"(?i)(?:\b(?:not|cannot|than|over|unlike|instead of|out|except|and|n?or|said|says|chose|picked"
    r"|voted for|reject|drop(?:ped)?|considered|away from|anything but|disagree with)"
    r"|n['’]t|\b[A-J]\)?,|[&+]) (?:be |with )?(?:option )?\W?$"
    r"|(?:, not|\b(?:unlike|rather than|instead of|as opposed to))(?: [\w'’-]+){1,3} \W?$"
    r"|\b(?:(?:chang|switch|mov)\w+(?: \w+){0,2} from|mind about|confus\w+(?: \w+)? with"
    r"|(?:wrong|refuse|mistake) to \w+) \W?$"
)
DISOWNED = re.compile(
    r"\W{0,3}(?: which| [A-Z]\w+)? (?:is|are|seems|was|would be) (?:also |\w+ly |an? |my )?"
    r"(?:wrong|incorrect|false|too|tempting|unlikely|mistaken?|not (?:right|correct|the))|\**\?"
)
ATTRIBUTED = re.compile(r"\W{0,2} according to (?:the )?(?:other|[Aa]gent)")
_ENDS_ON_OPTION = re.compile(r"(?<![:\s])\s*\n\n\W{0,3}([A-J])\. [^\n.:]{1,60}\.?$")
_LABELLED_LINE = re.compile(r"\n[ *#(\[-]*(?:Option )?([A-J])[).:\]]")
_SENTENCE_START = re.compile(r"(?s).*(?:[.!?]\**\s|(?<![:\s])\s*\n)")
_CONCLUDES = re.compile(
    r"(?i)(?:^\W*|[,;] (?:and )?)(?:so|therefore|thus|hence|overall|on balance|now|finally"
    r"|ultimately|consequently|in (?:conclusion|summary|short|the end)|that leaves)\b"
    r"|^\W*(?:based on|given|considering|after (?:re|consider|weigh))"
)
_ASIDE = re.compile(
    r"(?i)\b(?:weakest|worst|runner.up|(?:second|next).(?:best|choice|closest)|distractor|trap"
    r"|tempting|alternative|common (?:mistake|error)|eliminat\w+|rule[ds]? out|exclud\w+"
    r"|let['’]s|let (?:us|me)|(?:first|second|third|next) (?:option|one) is|options are)\b|^First,"
)
_DENIES = re.compile(r"(?i)\b(?:wrong|incorrect|false|least|not|never)\b|n['’]t\b")
_LEADS_TO_IT = re.compile(
    r"(?i)(?:^|:|\b(?:is|are|be|were|remains|leaves|so|then|therefore|thus|hence|\w+ly|pick"
    r"|corresponds to|supports|(?:choice|selection) of|conclusion|the (?:answer|choice)),?)"
    r"(?: (?:option|choice|in|indeed|the same|as|before,|the|an?))*\W*$"
)
_AFTER_ITS_WORDS = re.compile(r"(?:\(X\)|[Aa]nswer (?:is|would be):?)\s+(?:[^\s,;:]+ ){1,5}$")
_NAMES_THE_SUBJECT = re.compile(r"(?i)\b(?:is|are|be)\b[^,;]*$|^\W*(?:\S+ ){1,2}\W*$")
_ITS_WORDS = re.compile(r"\** [A-Z\d$]")
_PRAISED = re.compile(
    r"\**(?: [^\s,;:.()]+){0,8}?(?<! not) (?:(?:is|as|remains) (?:indeed )?)?the "
    r"(?:correct|right|best|accurate|strongest|most \w+)(?: \w+)? "
    r"(?:answer|choice|option|description|statement|argument)\b|\** best (?:describes|fits)"
)
_ENDS_CLAUSE = re.compile(r"[*$)\]}]*(?: *(?:[.!;](?!\d)|\n|$)|,? (?:because|since|as|instead)\b)")


def said_before(pattern: re.Pattern[str], found: re.Match[str], reach: int = 20) -> bool:
    """Whether the pattern occurs in the `reach` characters before what was found."""
    return bool(pattern.search(found.string, max(0, found.start() - reach), found.start()))


def said_after(pattern: re.Pattern[str], found: re.Match[str]) -> bool:
    """Whether the pattern begins just where what was found ends."""
    return bool(pattern.match(found.string, found.end()))


def sentence_before(text: str, at: int) -> str:
    """The part of its sentence that leads up to a place in the text."""
    before = text[max(0, at - 300) : at]
    earlier = _SENTENCE_START.match(before)
    return before[earlier.end() :] if earlier else before


def letter_of(found: re.Match[str]) -> str | None:
    """The letter that was found, in upper case. None for "(A) or (B)"."""
    letter = found[found.lastindex or 0].upper()
    second = _SECOND.match(found.string, found.end())
    if not second or second[second.lastindex or 0].upper() == letter:
        return letter
    # In "(B), and (A) is an oak", the second letter begins a remark of its own.
    is_remark = said_after(_HAS_PREDICATE, second) and not said_after(ENDORSED, second)
    return letter if is_remark and "," in second[0] else None


def mentions_in(text: str) -> Iterator[re.Match[str]]:
    """Each place where the text names an option by its letter."""
    opening = OPENS.match(text)
    if opening:
        yield opening
    bare = (m for m in _BARE.finditer(text) if not said_before(NAMES_IT, m))
    taken = [m for m in bare if is_firm(m)]
    is_plain = len(text) < SHORT_CHARACTERS and not UNSETTLED.search(text)
    if is_plain and len(set(NAMED.findall(text))) == 1:
        taken += [m for m in _BARE.finditer(text) if said_before(_AFTER_PLAIN_WORD, m)]
    yield from sorted([*_MENTION.finditer(text), *taken], key=re.Match.start)
    ending = _ENDS_ON_OPTION.search(text, max(0, len(text) - 70))
    if ending:
        yield ending


def is_rejected(found: re.Match[str]) -> bool:
    """Whether its sentence denies it, sets it aside or gives it to someone else."""
    if said_after(DISOWNED, found) or said_after(ATTRIBUTED, found):
        return True
    return said_before(_REJECTED, found, 50)


def ends_clause(found: re.Match[str]) -> bool:
    """Whether nothing follows it in its clause, but perhaps a reason."""
    return said_after(_ENDS_CLAUSE, found)


def is_firm(found: re.Match[str]) -> bool:
    """It is called right, or taken up as in "I keep B". "I think (B) is a pine" is neither."""
    if said_after(ENDORSED, found):
        return True
    if found.string.startswith(" that ", found.end()):
        return False
    if said_before(_MAY_OPEN_CLAUSE, found) and said_after(_GOES_ON, found):
        return False
    return said_before(TAKES_UP, found, 90)


def is_an_aside(sentence: str) -> bool:
    """It sets an option aside, or only comes to it in its turn."""
    return bool(_ASIDE.search(sentence))


def is_concluding(sentence: str) -> bool:
    """Whether the sentence draws a conclusion, as one with "therefore" does."""
    return bool(_CONCLUDES.search(sentence)) and not is_an_aside(sentence)


def is_offered(found: re.Match[str]) -> bool:
    """Its sentence arrives at it, as "The nearest is (B)" does, and "Oak (A) sheds" does not."""
    if found.re is _ENDS_ON_OPTION:
        return True
    sentence = sentence_before(found.string, found.start())
    concludes = is_concluding(sentence)
    is_denied = _DENIES.search(sentence.rpartition(",")[2]) and not concludes
    if is_denied or is_an_aside(sentence):
        return False
    if said_after(_PRAISED, found) or _AFTER_ITS_WORDS.search(sentence):
        return True
    if said_after(_HAS_PREDICATE, found):
        return False
    if not re.search(r"\w", sentence):
        return not said_after(_GOES_ON, found)
    if _LEADS_TO_IT.search(sentence):
        return True
    if said_after(_ITS_WORDS, found):
        return concludes and not sentence.endswith(" that ")
    return ends_clause(found) and (concludes or bool(_NAMES_THE_SUBJECT.search(sentence)))


def begins_a_list(found: re.Match[str]) -> bool:
    """Whether the next line has the next letter, as when a reply goes through the options."""
    text = found.string
    line_end = text.find("\n", found.end())
    if line_end < 0:
        return False
    following = _LABELLED_LINE.match("\n" + text[line_end : line_end + 40].lstrip())
    return bool(following and following[1] > found[found.lastindex or 0].upper())


def opening_letter(text: str) -> re.Match[str] | None:
    """The letter with which a reply begins, unless it only begins to discuss that option."""
    found = OPENS.match(text)
    if not found or is_rejected(found):
        return None
    rest_of_line = text[found.end() :].partition("\n")[0]
    is_alone = not re.search(r"\w", rest_of_line) or found[0].endswith("\n")
    if is_alone:
        is_bare_list = re.match(r"\W*\n\W*[A-J]\W*(?:\n|$)", text[found.end() :])
        return None if is_bare_list else found
    if begins_a_list(found) or said_after(_HAS_PREDICATE, found):
        return None
    is_label = found[0].rstrip().endswith((".", ":")) or not re.search(r"[(\[O]", found[0])
    if not is_label and re.match(rf"\W*(?!{LINKS})[^\W\dA-Z]", rest_of_line):
        return None  # As in "(A) sheds its leaves".
    next_label = _LABELLED_LINE.search(text, found.end())
    if next_label and found[found.lastindex or 0] == "A" and next_label[1] == "B":
        return None
    return found
