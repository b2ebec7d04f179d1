"""The commands for schedules."""

from typing import Annotated, Any
from urllib.parse import quote

import typer
from typer import Argument, Option

from shoal.cli.job_options import with_job_options
from shoal.cli.run import AsJson, parse_params
from shoal.cli.tables import print_listing

app = typer.Typer()


def _path(name: str) -> str:
    return f"/schedules/{quote(name, safe='')}"


@app.command()
@with_job_options
def schedule(
    name: Annotated[str, Argument(help="A stored definition or bundled example.")],
    cron: Annotated[str, Argument(help="Like '30 6 * * mon-fri', in the --timezone.")],
    options: dict[str, Any],
    params: Annotated[list[str] | None, Argument(help="name=value, like day={due:date}.")] = None,
    called: Annotated[str, Option("--as", help="A name for a second schedule of it.")] = "",
) -> None:
    """Run a definition once for each due time, without overlap."""
    from shoal.local.discovery import reach_cluster

    body = {"definition": name, "cron": cron, "timezone": options.get("timezone", "UTC")}
    body |= {"params": parse_params(params or []), "options": options}
    with reach_cluster() as connection:
        saved = connection.rest("PUT", _path(called or name), json=body)
    print(f"{saved['name']} is " + ("paused" if saved["paused"] else f"due at {saved['next_due']}"))


@app.command()
def schedules(as_json: AsJson = False) -> None:
    """List the schedules."""
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        items = list(connection.pages("/schedules"))
    print_listing(items, ["name", "cron", "timezone", "next_due"], as_json=as_json)


@app.command()
def unschedule(name: str) -> None:
    """Delete a schedule. Its jobs stay."""
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        connection.rest("DELETE", _path(name))


@app.command()
def backfill(
    name: str,
    start: Annotated[str, Option("--from", help="A date or time, in the schedule's time zone.")],
    end: Annotated[str, Option("--to", help="Included; a date counts to its end.")],
    again: Annotated[bool, Option("--again", help="Also those that have succeeded.")] = False,
) -> None:
    """Run a schedule's past due times, the oldest first."""
    from shoal.local.discovery import reach_cluster

    body = {"from": start, "to": end, "again": again}
    with reach_cluster() as connection:
        count = len(connection.rest("POST", f"{_path(name)}/backfill", json=body)["queued"])
    print(f"{count} due time{'s' * (count != 1)} queued: {connection.url}{_path(name)}/")
