"""Fills report.html.jinja, which escapes whatever it is given."""

import re
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

NAME = "report.html.jinja"
ARMS_IN_A_TABLE = 3


@cache
def environment() -> Environment:
    """Where the package's template is found, with the filters that it uses."""
    made = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"narrow": narrow, "on_their_side": on_their_side}
    made.filters |= {"pieces": pieces, "thousands": "{:,}".format}
    made.tests["long_name"] = has_a_long_name
    return made


def render(**fields: Any) -> str:
    """The package's template, filled. It needs a `result`, and for a whole page its `parts`."""
    return environment().get_template(NAME).render(**fields)


def pieces(cell: object) -> list[str]:
    """A cell's text, cut where a line may break: after a _ or /, and never within an interval."""
    text = re.sub(r"(?<=\d,) (?=[−+\d])| (?=→)", "\u00a0", str(cell))
    return re.split(r"(?<=\w[_/])", text)


def has_a_long_name(cell: object) -> bool:
    """Whether the cell would be too wide for a phone, unless it may break anywhere."""
    return any(re.search(r"[^\s_/]{13}", piece) for piece in pieces(cell))


def narrow(table: pd.DataFrame) -> pd.DataFrame:
    """One of a result's tables in fewer columns, with each verdict beside its estimate."""
    table = table.astype(str)
    if "measure" in table:
        table["measure"] += ", " + table.pop("of")
    for verdict, value in (("verdict", "estimate"), ("gap's verdict", "gap")):
        if verdict in table:
            table[f"{value} [95% interval]"] += " " + table.pop(verdict)
    return table


def on_their_side(counts: pd.DataFrame) -> list[pd.DataFrame]:
    """The counts of replies with a column for each arm, in tables that fit a phone."""
    tables = []
    for start in range(0, len(counts), ARMS_IN_A_TABLE):
        some = counts[start : start + ARMS_IN_A_TABLE]
        tables.append(some.set_index("arm").T.reset_index(names=""))
    return tables
