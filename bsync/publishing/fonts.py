"""Finds fonts for characters that the usual ones lack, so that nothing is printed as a box."""

import unicodedata
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator

from bsync.study.root import find_root

FOLDER = "paper/fonts"
REMEDY = f"Install a font that has them, or put its file in {FOLDER}."


def code_point(character: str) -> str:
    """Such as "U+4E2D"."""
    return f"U+{ord(character):04X}"


def _installed() -> list[str]:
    """The study's own come first. matplotlib's list would miss a font installed since."""
    own = font_manager.findSystemFonts([str(find_root() / FOLDER)])
    usual = str(font_manager.findfont("DejaVu Sans"))
    return [*sorted(own), usual, *sorted(font_manager.findSystemFonts())]


def _held_by(font: FT2Font, characters: Iterable[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


def fonts_for(characters: set[str]) -> tuple[dict[str, str], set[str]]:
    """The family of each font file that these need, and the characters that no font has."""
    found = []
    for path in _installed():
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # Damaged, or only pictures of a fixed size.
            continue
        is_all_boxes = "lastresort" in font.family_name.lower().replace(" ", "")
        if font.scalable and not is_all_boxes:
            is_styled = font.style_name not in ("Regular", "Book")
            found.append((is_styled, path, font.family_name, _held_by(font, characters)))
    families, left = {}, set(characters)
    for _, path, family, held in sorted(found, key=lambda candidate: candidate[0]):
        if held & left:
            families[path] = family
            left -= held
    return families, left


def _lacking(text: Text) -> set[str]:
    """The characters that none of the text's own fonts has."""
    left = set()
    for character in text.get_text():
        is_invisible = unicodedata.category(character) == "Cf" or character == "\ufe0f"
        if not (" " <= character <= "~" or character == "\n" or is_invisible):
            left.add(character)
    for family in text.get_fontfamily():
        if left:
            wanted = text.get_fontproperties().copy()
            wanted.set_family(family)
            left -= _held_by(font_manager.get_font(font_manager.findfont(wanted)), left)
    return left


def _spell_out(figure: Figure, characters: set[str]) -> None:
    spelled = {ord(character): f"<{code_point(character)}>" for character in characters}
    for axis in figure.findobj(Axis):  # Its labels are written anew at each drawing.
        places = list(axis.get_majorticklocs())
        labels = axis.get_major_formatter().format_ticks(places)
        if characters & set("".join(labels)):
            axis.set_major_locator(FixedLocator(places))
            axis.set_major_formatter(FixedFormatter([x.translate(spelled) for x in labels]))
    for text in figure.findobj(Text):
        text.set_text(text.get_text().translate(spelled))


def make_legible(figure: Figure) -> tuple[bool, str]:
    """Give the figure's texts the fonts that they need, and spell out what no font has.

    Returns whether it needed another font, and what its caption must add.
    """
    for axis in figure.findobj(Axis):
        axis.get_majorticklabels()  # They have no text until they are asked for.
    texts = figure.findobj(Text)
    lacking = set().union(*map(_lacking, texts))
    if not lacking:
        return False, ""
    families, unprintable = fonts_for(lacking)
    for path in families:
        font_manager.fontManager.addfont(path)
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families.values()])
    if not unprintable:
        return True, ""
    _spell_out(figure, unprintable)
    return True, f" Characters that no font has are written as code points. {REMEDY}"
