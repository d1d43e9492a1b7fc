"""Tells whether a question would mean something else with its options in another order."""

import re
from collections.abc import Iterable
from string import ascii_uppercase as LETTERS

from bsync.experiment.tasks import Question

# A false alarm only leaves a question as it was written, so these err on that side.
ORDINAL = r"(first|second|third|fourth|fifth|last|final|next|top|bottom|\d(st|nd|rd|th))"
OPTION = r"(option|choice|answer|alternative|response)s?"
IN_AN_OPTION = [
    r"\b(above|below|previous\w*|prior|preced\w+|foregoing|afore\w+|earlier|following|listed)\b",
    r"\b(former|latter|these|those|them|others?|rest|same|both|n?either|all|none)\b",
    rf"\b{OPTION}\b|\bthe {ORDINAL}\b|\b{ORDINAL}(,| (and|or|one|two|three|only)\b)",
    r"\b(\d|[iv]+)\)? ?(, |&|and|or) ?\(?(\d|[iv]+)\b|\((\d|[a-z])\)|#\d|\b\d only|\bonly \d\b",
    r"anterior|acima|précéd|dessus|sopra|\bob(en|ig)|genannt|boven|выше|перечисл|以上|上述|上記|위의",
]
IN_PROSE = [
    rf"\b{OPTION}( is|:)? \(?([b-h1-9]|(?-i:A))\b|\b{ORDINAL} (\w+ )?{OPTION}\b",
    r"(?<!\w)\(?[a-h]\)|(?-i:\b[A-H](, | and | or | nor )[A-H]\b|\bA[.:] .*\bB[.:] )",
]
CAPITAL = r"(?<![A-Za-z0-9])[A-Z](?![A-Za-z0-9])"
ARTICLE = r"^A (?!(?i:and|or|but|only|alone|is|plus|with|und|et|ou)\b)(?=\w\w)"


def _has_any(patterns: list[str], texts: Iterable[str]) -> bool:
    return any(re.search("|".join(patterns), text, re.I | re.S) for text in texts)


def _named_letters(text: str, letters: str) -> set[str]:
    return set(re.findall(CAPITAL, re.sub(ARTICLE, "", text))) & set(letters)


def refers_to_order(question: Question) -> bool:
    """Whether its text, an option or its reason points at a letter or a place in the list."""
    options, letters = question.options, LETTERS[: len(question.options)]
    reason = str(question.fields.get("reason") or "")
    if _has_any(IN_AN_OPTION, options) or _has_any(IN_PROSE, [question.text, reason]):
        return True
    if _named_letters(reason, letters) or "".join(options).upper() == letters:
        return True
    if any(len(_named_letters(option.upper(), letters)) > 1 for option in options):
        return True
    # Where every option has a capital, as "B minor" and "Vitamin C" do, the capitals are names.
    are_names = all(re.search(CAPITAL, option) for option in options)
    return not are_names and any(_named_letters(option, letters) for option in options)
