"""The commands that look after an installation."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from shoal.cli.servers import become
from shoal.errors import Error

if TYPE_CHECKING:
    from shoal.local.checkup import Finding

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Check this machine and its cluster, and say what to fix."""
    well = True
    for finding in _findings():
        print(f"{'FIX' if finding.fix else 'ok ':3}  {finding.text}".replace("\n", "\n     "))
        if finding.fix:
            print(f"     → {finding.fix}")
            well = False
    raise typer.Exit(0 if well else 1)


def _findings() -> "Iterator[Finding]":
    from shoal.context import connect
    from shoal.local import checkup
    from shoal.local.discovery import reach_cluster
    from shoal.local.home import Home

    here = [*checkup.this_machine(Home.current()), *checkup.server_settings()]
    yield from here
    if any(finding.fix for finding in here):
        return
    try:
        with reach_cluster() as connection:
            connection.patience = 5
            yield from (found := list(checkup.cluster(connection)))
            if not any(finding.fix for finding in found):
                with connect(connection.url, connection.token, "doctor", timeout=60) as sc:
                    sc.range(1000).frequencies().count()
                yield checkup.Finding("a job with a shuffle ran")
    except Error as error:
        fix = "check SHOAL_URL and SHOAL_TOKEN, your last `shoal login`, and the servers' logs"
        yield checkup.Finding(str(error), fix)


@app.command()
def backup(file: Path) -> None:
    """Save the database of SHOAL_HOME or DATABASE_URL to one file, also while it is in use."""
    become("shoal_site.backup", "save", str(file))


@app.command()
def restore(file: Path) -> None:
    """Put a backup in place of the database. Stop web, coordinators and nodes first."""
    become("shoal_site.backup", "restore", str(file))
