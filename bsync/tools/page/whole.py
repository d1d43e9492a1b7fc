"""The whole report: every section's content, in the package's template or a study's own."""

from dataclasses import dataclass

from bsync.errors import notice
from bsync.study.root import find_root
from bsync.tools.page import template
from bsync.tools.page.agents import Agents, agents_of
from bsync.tools.page.changes import Changes, changes_of
from bsync.tools.page.figures import Picture, pictures_of
from bsync.tools.page.stopping import Stopping, stopping_of
from bsync.tools.page.terms import Terms, terms_of
from bsync.tools.result import Result


@dataclass
class Parts:
    """What the page shows beside the result's own fields. A section with None is left out."""

    changes: Changes | None
    agents: Agents | None
    stopping: Stopping | None
    pictures: dict[str, Picture]
    terms: Terms


def parts_of(result: Result) -> Parts:
    """Work out each section of the report."""
    stopping = stopping_of(result)
    pictures = pictures_of(result, stopping)
    terms = terms_of(result, stopping, pictures)
    return Parts(changes_of(result), agents_of(result), stopping, pictures, terms)


def whole_page(result: Result) -> str:
    """The text of report.html."""
    fields = {"result": result, "parts": parts_of(result)}
    own = find_root() / template.NAME
    if own.is_file():
        try:
            source = own.read_text(encoding="utf-8-sig")
            return template.environment().from_string(source).render(**fields)
        except Exception as error:  # No mistake in a user's template may cost them the result.
            notice(f"Warning: the report was made without {own}, since it failed: {error}")
    return template.render(**fields)
