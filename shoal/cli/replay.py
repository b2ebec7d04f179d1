"""`shoal replay`: debug one attempt on this machine."""

from typing import Annotated

import typer
from typer import Argument, Option

from shoal.cli.calls import reach

app = typer.Typer()


@app.command()
def replay(
    attempt: Annotated[str, Argument(help="As an error or the job's page names it.")],
    step: Annotated[bool, Option("--step", help="Stop at the first line of your code.")] = False,
) -> None:
    """Run an attempt again on this machine, and open pdb where it fails."""
    from shoal.node.replay import start

    with reach() as connection:
        code = start(connection, attempt, step=step)
    raise typer.Exit(code)
