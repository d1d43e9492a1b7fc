from collections.abc import Callable
from typing import Any

import click

from bsync.cli.output import divergence_option, json_option, show


def _list_option(flag: str, metavar: str, help: str) -> Callable[[Any], Any]:
    """Takes several names, with commas or by being given again."""

    def joined(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Any:
        return ",".join(values) if values else None

    return click.option(flag, metavar=f"{metavar},...", multiple=True, callback=joined, help=help)


@click.command()
@click.argument("file")
@click.option("--treatment", metavar="ARM", help="The arm whose agents see each other.")
@click.option("--control", metavar="ARM", help="The arm to compare it with.")
@click.option("--truth", metavar="COLUMN", help="The right answer, to score accuracy.")
@_list_option("--condition", "COLUMN", "The arm.  [default: condition, if there is one]")
@_list_option("--rep", "COLUMN", "The group: one question, debate or run.  [default: rep]")
@_list_option("--round", "COLUMN", "The round.  [default: round]")
@_list_option("--agent", "COLUMN", "The member of the group.  [default: agent]")
@_list_option("--cluster", "COLUMN", "The independent unit, when one holds several groups.")
@_list_option("--categories", "COLUMN", "The probabilities. One column p means [p, 1-p].")
@click.option("--answer", metavar="COLUMN", help="Answer labels, in place of probabilities.")
@click.option(
    "--scale",
    type=click.Choice(["fraction", "percent", "label"], case_sensitive=False),
    help="How to read the answers.  [default: decided once for the file]",
)
@_list_option("--round-columns", "COLUMN", "Rounds that are columns, first to last.")
@_list_option("--round-order", "LABEL", "The order of rounds that have no numbers.")
@click.option("--min-rounds", type=int, help="Leave out the groups that end sooner.")
@click.option(
    "--where",
    metavar="FILTER",
    multiple=True,
    help="Keep rows with COLUMN=A,B, COLUMN!=A or COLUMN<=NUMBER. May be given again.",
)
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@_list_option("--sync-after", "ROUND", "The rounds that a message follows.  [default: all]")
@click.option(
    "--shown-for", type=int, help="Rounds that show a message.  [default: until the next]"
)
@click.option("--self-weight", type=float, help="For the blend, unless logged.  [default: 0.6]")
@click.option("--weight-column", metavar="COLUMN", help="Logged self weights.  [default: w]")
@divergence_option
@click.option("--out", metavar="DIR", help="Write a report there.")
@json_option
def analyse(file: str, as_json: bool, **options: Any) -> None:
    """Find out whether the agents in your own log converged, and whether it helped.

    FILE is CSV, TSV, JSON Lines or xlsx. By default its columns are condition, rep, round, agent,
    and one for each category or one of answer labels.
    """
    from bsync import analysing

    given = {name: value for name, value in options.items() if value is not None}
    show(analysing.analyse(file, **given), as_json)
