"""The commands for schedules."""

import os
import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shoal.cli.calls import call, print_all, reach, segment
from shoal.cli.flags import AsJson, parse_params, with_job_options

app = typer.Typer()


def _path(name: str) -> str:
    return f"/schedules/{segment(name)}"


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
    from shoal.local.discovery import is_temporary

    body = {"definition": name, "cron": cron, "timezone": options.get("timezone", "UTC")}
    body |= {"params": parse_params(params or []), "options": options, "cwd": os.getcwd()}
    with reach() as connection:
        saved = connection.rest("PUT", _path(called or name), json=body)
        if is_temporary(connection):
            print("warning: it runs only while a cluster is up; see `shoal up`", file=sys.stderr)
    print(f"{saved['name']} is " + ("paused" if saved["paused"] else f"due at {saved['next_due']}"))


@app.command()
def schedules(as_json: AsJson = False) -> None:
    """List the schedules."""
    print_all("/schedules", ["name", "cron", "timezone", "next_due"], as_json=as_json)


@app.command()
def unschedule(name: str) -> None:
    """Delete a schedule. Its jobs stay."""
    call("DELETE", _path(name))


@app.command()
def backfill(
    name: str,
    start: Annotated[str, Option("--from", help="A date or time, in the schedule's time zone.")],
    end: Annotated[str, Option("--to", help="Included; a date counts to its end.")],
    again: Annotated[bool, Option("--again", help="Also those that have succeeded.")] = False,
) -> None:
    """Run a schedule's past due times, the oldest first."""
    body = {"from": start, "to": end, "again": again}
    with reach(may_start=False) as connection:
        count = len(connection.rest("POST", f"{_path(name)}/backfill", json=body)["queued"])
    print(f"{count} due time{'s' * (count != 1)} queued: {connection.url}{_path(name)}/")
