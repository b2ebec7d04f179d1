"""The commands that start jobs and store definitions."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from shoal.cli.calls import call, reach
from shoal.cli.flags import AsJson, Detach, JobId, parse_params, with_job_options
from shoal.errors import UsageError

app = typer.Typer()


class _Run(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if hasattr(error, "possibilities"):
                error.message += ". A job's own parameters are written name=value."
            raise


@app.command(cls=_Run)
@with_job_options
def run(
    job: Annotated[str, Argument(help="A .py file, a stored definition or a bundled example.")],
    params: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...")] = None,
    as_json: AsJson = False,
    detach: Detach = False,
    *,
    options: dict[str, Any],
) -> None:
    """Run a job, and print its result."""
    from shoal.cli.following import start
    from shoal.cli.programs import read_files, read_program, take_own_files
    from shoal.protocol.options import parse_options

    parse_options(options)
    is_file = job.endswith(".py") or os.sep in job
    files = take_own_files(options)
    body = (
        read_program(Path(job), files)
        if is_file
        else {"definition": job, "files": read_files(files)}
    )
    body |= {"params": parse_params(params or []), "options": options, "cwd": os.getcwd()}
    try:
        with reach(may_start=not detach) as connection:
            start(connection, "/jobs", body, as_json=as_json, detach=detach)
    except UsageError as error:
        if "no definition" in str(error) and os.path.isfile(f"{job}.py"):
            raise UsageError(f"{error}\nTo run the file that is here, write {job}.py") from None
        raise


@app.command()
def rerun(
    job: JobId,
    resume: Annotated[bool, Option("--resume", help="Skip the actions that finished.")] = False,
    file: Annotated[Path | None, Option(help="The fixed program, if it has moved.")] = None,
    as_json: AsJson = False,
    detach: Detach = False,
) -> None:
    """Run a job again, with its file or definition as it is now."""
    from shoal.cli.following import start
    from shoal.cli.programs import read_program

    with reach(may_start=not detach) as connection:
        origin = connection.rest("GET", f"/jobs/{job}")["path"]
        if file is None and origin and os.path.isfile(origin):
            file = Path(origin)
        body = {"resume": resume} | (read_program(file) if file else {})
        start(connection, f"/jobs/{job}/rerun", body, as_json=as_json, detach=detach)


@app.command()
def define(
    file: Path,
    name: Annotated[str | None, Option(help="By default, the file's name without .py.")] = None,
    files: Annotated[
        list[str] | None, Option(help="A file, folder or glob to store with it.")
    ] = None,
) -> None:
    """Store a job file, so that it runs by name."""
    from shoal.cli.programs import read_program

    body = read_program(file, files or ()) | {"name": name or file.stem}
    stored = call("POST", "/definitions", json=body)
    print(f"{stored['name']} is at version {stored['version']}")
