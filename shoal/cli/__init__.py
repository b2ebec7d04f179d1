"""The `shoal` command. Each command imports what it needs itself, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from shoal.cli import (
    fs,
    jobs,
    nodes,
    operating,
    replay,
    run,
    schedules,
    secrets,
    servers,
    signing_in,
    sql,
    streaming,
    up,
)
from shoal.errors import Error

app = typer.Typer(
    help="Run map, shuffle and reduce jobs on one laptop or many machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    up,
    run,
    streaming,
    jobs,
    sql,
    replay,
    schedules,
    secrets,
    signing_in,
    nodes,
    fs,
    servers,
    operating,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"shoal {version('shoal')} on Python {sys.version.split()[0]}")
        raise typer.Exit


@app.callback()
def _flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print it and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # httpx would import its own command line, and with it Click, Rich and Pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        app()
    except Error as error:
        sys.exit(f"error: {error}")
