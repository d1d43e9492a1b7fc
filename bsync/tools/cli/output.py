"""What the commands that give a result have in common."""

import json
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
divergence_option = click.option(
    "--divergence",
    type=click.Choice(["jsd", "tvd"]),
    default="jsd",
    show_default=True,
    help="Jensen-Shannon divergence or total variation distance.",
)


def show(result: Any, as_json: bool) -> None:
    click.echo(json.dumps(result.to_dict(), indent=1, allow_nan=False) if as_json else str(result))
