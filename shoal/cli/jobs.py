"""The commands that look at jobs and steer them."""

import sys
from typing import Annotated

import typer
from typer import Option

from shoal.cli.calls import call, reach
from shoal.cli.flags import AsJson, JobId
from shoal.cli.listing import print_listing

app = typer.Typer()


@app.command()
def jobs(limit: Annotated[int, Option(min=1, max=1000)] = 50, as_json: AsJson = False) -> None:
    """List the newest jobs."""
    page = call("GET", "/jobs", params={"limit": limit})
    print_listing(page["items"], ["id", "state", "name", "created_at"], as_json=as_json)


@app.command()
def logs(job: JobId) -> None:
    """Print what a job or one attempt has printed, and why the job failed."""
    from shoal.cli.following import print_failure, print_logs

    job_id, _, attempt = job.partition("-")
    with reach() as connection:
        _, why_empty = print_logs(connection, job_id, job if attempt else "", 0, sys.stdout.write)
        if why_empty:
            print(why_empty, file=sys.stderr)
        if not attempt:
            print_failure(connection.rest("GET", f"/jobs/{job_id}/brief"))


@app.command()
def wait(job: JobId, as_json: AsJson = False) -> None:
    """Follow a job until it ends, and print its result."""
    from shoal.cli.following import follow

    with reach() as connection:
        follow(connection, connection.rest("GET", f"/jobs/{job}/brief"), as_json=as_json)


@app.command()
def cancel(job: JobId) -> None:
    """Stop a job."""
    from shoal.cli import following

    with reach() as connection:
        following.cancel(connection, job, sys.stdout)
