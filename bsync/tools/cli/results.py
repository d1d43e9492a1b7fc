"""The commands that give a result: `measure` and `analyse`."""

import json
from dataclasses import Field, fields
from typing import Any

import click

from bsync.experiment.group import NETWORKS
from bsync.reading.logs.options import Options

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
divergence_option = click.option(
    "--divergence",
    type=click.Choice(["jsd", "tvd"]),
    default="jsd",
    show_default=True,
    help="Jensen-Shannon divergence or total variation distance.",
)


def show(result: Any, as_json: bool) -> None:
    """Print a result, as text or as JSON."""
    click.echo(json.dumps(result.to_dict(), indent=1, allow_nan=False) if as_json else str(result))


@click.command(context_settings={"show_default": True})
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--base-url", metavar="URL", help="The server's address, ending in /v1 as a rule.")
@click.option("--task", metavar="FILE", help="Your own task, as TOML.")
@click.option("--questions", metavar="FILE", help="Multiple-choice questions: JSON Lines or CSV.")
@click.option("--reps", type=int, help="Repetitions.  [default: 10, or every question]")
@click.option("--rounds", type=int, help="Rounds for each question.  [default: 2]")
@click.option("--agents", default=5, help="Agents in a group.")
@click.option(
    "--network",
    type=click.Choice(list(NETWORKS), case_sensitive=False),
    default="complete",
    help="Who hears whom.",
)
@click.option("--stubborn", default=0, help="Scripted seats that hold one wrong answer.")
@click.option("--message", metavar="FILE", help="Your own message, with {own} and {peers}.")
@click.option("--seed", default=0, help="Another seed is another experiment.")
@click.option("--probe-only", is_flag=True, help="Only the probe: 300 calls in place of 2,000.")
@click.option("--logprobs", is_flag=True, help="Log a served model's probability of each letter.")
@click.option("--concurrency", type=int, help="Calls at once.  [default: 8]")
@click.option("--max-calls", type=int, help="Stop after this many new calls.")
@click.option("--max-cost", type=float, help="Stop before spending more. Needs your prices.")
@click.option("--price-in", type=float, help="Your price for a million prompt tokens.")
@click.option("--price-out", type=float, help="Your price for a million reply tokens.")
@click.option("--allow-unusable", default=0.5, help="Stop past this share of unusable replies.")
@divergence_option
@click.option("--dry-run", is_flag=True, help="Count calls, tokens and cost, and call nothing.")
@click.option("--out", metavar="DIR", help="For log and report.  [default: bsync-results/MODEL]")
@json_option
def measure(models: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> None:
    """Find out whether a model's agents follow their peers. Run it again to resume.

    MODEL is openai:NAME, azure:DEPLOYMENT, deepseek:NAME, dashscope:NAME, openrouter:NAME,
    ollama:NAME, compatible:NAME, local:REPO_OR_FOLDER or simulated:self=0.3,peer=0.2.
    With --questions, several models take the seats of one group in turn.
    """
    from bsync.tools import measure as measuring

    folder = out or measuring.default_folder(*models)
    show(measuring.measure(models, out=folder, **options), as_json)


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
