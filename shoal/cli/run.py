"""The commands that start jobs and store definitions."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shoal.cli.job_options import with_job_options
from shoal.errors import UsageError

app = typer.Typer()

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Detach = Annotated[bool, Option("--detach", help="Print the job's id and return at once.")]


@app.command()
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
    start("/jobs", body, as_json=as_json, detach=detach)


@app.command()
def rerun(
    job: str,
    resume: Annotated[bool, Option("--resume", help="Skip the actions that finished.")] = False,
    file: Annotated[Path | None, Option(help="The fixed program, if it has moved.")] = None,
    as_json: AsJson = False,
    detach: Detach = False,
) -> None:
    """Run a job again, with its file or definition as it is now."""
    from shoal.cli.programs import read_program
    from shoal.local.discovery import reach_cluster

    with reach_cluster(may_start=not detach) as connection:
        origin = connection.rest("GET", f"/jobs/{job}")["path"]
        if file is None and origin and os.path.isfile(origin):
            file = Path(origin)
        body = {"resume": resume} | (read_program(file) if file else {})
        start(f"/jobs/{job}/rerun", body, as_json=as_json, detach=detach)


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
    from shoal.local.discovery import reach_cluster

    body = read_program(file, files or ()) | {"name": name or file.stem}
    with reach_cluster() as connection:
        stored = connection.rest("POST", "/definitions", json=body)
    print(f"{stored['name']} is at version {stored['version']}")


def parse_params(words: list[str]) -> dict[str, Any]:
    """A name that is given several times makes a list."""
    values: dict[str, list[str]] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise UsageError(f"write the parameter {word!r} as name=value")
        values.setdefault(name.replace("-", "_"), []).append(value)
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}


def start(path: str, body: dict[str, Any], *, as_json: bool, detach: bool) -> None:
    """Post a job, and follow it unless `detach`."""
    import json
    import secrets

    from shoal.cli.following import follow
    from shoal.local.discovery import reach_cluster

    with reach_cluster(may_start=not detach) as connection:
        key = {"Idempotency-Key": secrets.token_hex(16)}
        job = connection.rest("POST", path, json=body, headers=key)
        if detach:
            print(json.dumps(job) if as_json else job["id"])
        else:
            follow(connection, job, as_json=as_json, cancels=True)
