"""Compiles a paper with Typst, which would print a box, unsaid, for a character with no font."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typst

from bsync.errors import BsyncError
from bsync.publishing import fonts

NO_GLYPH = re.compile(r'^error: .*?the text `?"(.*?)"`? could not be displayed', re.MULTILINE)
ESCAPED = re.compile(r"\\u\{([0-9a-f]+)\}")
MOST_NAMED = 10


def _boxes(main: str, options: dict[str, Any]) -> set[str]:
    """Typst reports them only when asked for an archival PDF. Its other demands do not matter."""
    try:
        typst.compile(main, pdf_standards="a-2b", **options)
    except typst.TypstError as error:
        texts = "".join(NO_GLYPH.findall(_details(error)))
        return set(ESCAPED.sub(lambda found: chr(int(found[1], 16)), texts))
    return set()


def _details(error: Exception) -> str:
    return str(getattr(error, "diagnostic", error))


def _named(characters: set[str]) -> str:
    names = [f"{c!r} ({fonts.code_point(c)})" for c in sorted(characters)]
    if len(names) > MOST_NAMED:
        names[MOST_NAMED:] = [f"and {len(names) - MOST_NAMED} more"]
    return ", ".join(names)


def _compiled(root: Path, source: str, borrowed: Path) -> bytes:
    """A font of the machine is used only at need, so that a paper is the same everywhere."""
    main = str(root / "paper" / source)
    folders = [str(root / fonts.FOLDER), str(borrowed)]
    options: dict[str, Any] = {"root": str(root), "ignore_system_fonts": True}
    options["font_paths"] = folders
    pdf = typst.compile(main, **options)
    boxes = _boxes(main, options)
    if not boxes:
        return pdf
    files, _ = fonts.fonts_for(boxes)
    for number, file in enumerate(files):
        shutil.copyfile(file, borrowed / f"{number}{Path(file).suffix}")
    boxes = _boxes(main, options)
    if boxes:
        raise BsyncError(
            f"The paper holds characters that no font here has: {_named(boxes)}. {fonts.REMEDY} "
            "The last paper is untouched."
        )
    return typst.compile(main, **options)


def typeset(root: Path, source: str = "main.typ") -> bytes:
    """The PDF of that file in `paper/` under `root`."""
    try:
        with TemporaryDirectory() as borrowed:
            return _compiled(root, source, Path(borrowed))
    except (typst.TypstError, OSError) as error:
        details = _details(error).replace(f"{root.name}/", "")
        raise BsyncError(
            f"The paper does not compile. The last one is untouched.\n{details}"
        ) from None
