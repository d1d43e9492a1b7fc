"""The commands that work on a study: `build`, `migrate` and `new`."""

from pathlib import Path

import click

from bsync.errors import BsyncError


@click.command()
@click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]...")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Override a parameter, for this build, in the notebooks that declare it.",
)
@click.option(
    "--prefer-study",
    is_flag=True,
    help="Where study.toml and a notebook disagree, write study.toml's value into the notebook.",
)
@click.option("--max-calls", type=int, help="The same as -p max_new_calls.")
@click.option("--max-cost", type=float, help="Allow paid calls up to this cost. Needs your prices.")
@click.option("--dry-run", is_flag=True, help="Count calls and cost, and check what they need.")
def build(
    notebooks: tuple[str, ...],
    parameters: tuple[tuple[str, str], ...],
    prefer_study: bool,
    max_calls: int | None,
    max_cost: float | None,
    dry_run: bool,
) -> None:
    """Run the notebooks, by default all that study.toml lists, and compile the paper."""
    from bsync.study.build import Build

    overrides: dict[str, object] = dict(parameters)
    if max_calls is not None:
        overrides["max_new_calls"] = max_calls
    if max_cost is not None:
        overrides["max_cost"] = max_cost
    job = Build(notebooks, overrides, prefer_study)
    click.echo(job.forecast() if dry_run else f"Built {job.run()}.")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), required=False, metavar="[DIR]")
def migrate(folder: Path | None) -> None:
    """Rewrite the logs in DIR, by default data/runs, in today's format.

    Logs of earlier releases open without this, though more slowly.
    """
    from bsync.study import migrating
    from bsync.study.collecting import RUNS
    from bsync.study.root import writable_root

    count = migrating.migrate(folder or writable_root() / RUNS)
    click.echo(f"Files rewritten: {count:,}.")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--blank", is_flag=True, help="One short notebook, and none of our data or claims.")
@click.option("--title", help="The title of a blank study's PDF. By default, its notebook's.")
def new(folder: Path, blank: bool, title: str | None) -> None:
    """Copy the compendium to DIR, for a study of your own."""
    from bsync.study import copying

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BsyncError(
            f"{folder} already exists and is not an empty folder. Choose another name."
        )
    if title and not blank:
        raise BsyncError("--title goes with --blank. In a full copy, set title in study.toml.")
    try:
        if blank:
            copying.start_blank(folder, title)
        else:
            copying.copy_compendium(folder)
    except OSError as error:
        raise BsyncError(f"Cannot write in {folder}: {error.strerror}.") from None
    if blank:
        click.echo(f"Made {folder}. Its README.md names the files to edit and the commands to run.")
    else:
        click.echo(
            f"Made {folder}. Edit its notebooks and study.toml, and run `bsync build` there."
        )
