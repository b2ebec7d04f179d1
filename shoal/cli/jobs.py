"""The commands that look at jobs and steer them."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from shoal.cli.run import AsJson
from shoal.cli.tables import print_listing

app = typer.Typer()


@app.command()
def jobs(limit: Annotated[int, Option(min=1, max=1000)] = 50, as_json: AsJson = False) -> None:
    """List the newest jobs."""
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        page = connection.rest("GET", "/jobs", params={"limit": limit})
    print_listing(page["items"], ["id", "state", "name", "created_at"], as_json=as_json)


@app.command()
def logs(job: Annotated[str, Argument(help="A job, or one of its attempts.")]) -> None:
    """Print what a job's driver and tasks have printed."""
    from shoal.cli.following import print_logs
    from shoal.local.discovery import reach_cluster

    job_id, _, attempt = job.partition("-")
    with reach_cluster() as connection:
        print_logs(connection, job_id, job if attempt else "", 0, sys.stdout.write)


@app.command()
def wait(job: str, as_json: AsJson = False) -> None:
    """Follow a job until it ends, and print its result."""
    from shoal.cli.following import follow
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        follow(connection, connection.rest("GET", f"/jobs/{job}"), as_json=as_json, cancels=False)


@app.command()
def cancel(job: str) -> None:
    """Stop a job."""
    from shoal.cli.following import wait_for
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        connection.rest("POST", f"/jobs/{job}/cancel")
        print(f"job {job} {wait_for(connection, job)['state']}")
