"""The `bsync` command. Each subcommand imports its work when it runs, so that help is instant."""

import io
import sys
from typing import Any

import click

from bsync.errors import BsyncError
from bsync.tools.cli.compendium import build, migrate, new
from bsync.tools.cli.results import analyse, measure


class Commands(click.Group):
    """Prints an expected failure, or an interruption, without a traceback."""

    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a redirected one is not UTF-8.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(context)
        except BsyncError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to resume.", err=True)
            sys.exit(130)


@click.group(cls=Commands, commands=[analyse, build, measure, migrate, new])
@click.version_option(package_name="bsync")
def main() -> None:
    """When LLM agents talk to each other, do they stop thinking differently?"""
