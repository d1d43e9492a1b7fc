from dataclasses import Field, fields
from typing import Any

import click

from bsync.reading.logs.options import Options
from bsync.tools.cli.output import divergence_option, json_option, show


def _option(flag: Field[Any]) -> click.Option:
    """Several names are given with commas, or by repeating the flag."""
    takes, help = flag.metadata["takes"], flag.metadata["help"]
    return click.Option(
        [f"--{flag.name.replace('_', '-')}"],
        metavar=takes,
        help=f"{help}  [default: {flag.default}]" if flag.default else help,
        multiple=takes.endswith("...") or flag.name == "where",
        callback=lambda _, __, given: ",".join(given) or None if takes.endswith("...") else given,
    )


@click.command(params=[_option(flag) for flag in fields(Options)])
@click.argument("file")
@divergence_option
@click.option("--out", metavar="DIR", help="Write a report there.")
@json_option
def analyse(file: str, as_json: bool, **options: Any) -> None:
    """Find out whether the agents in your own log converged, and whether it helped.

    FILE is a table (CSV, TSV, JSON, JSON Lines or xlsx), or transcripts in JSON, JSON Lines or a
    folder. By default a table's columns are condition, rep, round, agent, and one for each
    category or one of answers.
    """
    from bsync.tools import analyse as analysing

    given = {name: value for name, value in options.items() if value is not None}
    show(analysing.analyse(file, **given), as_json)
