"""The command that runs Hadoop Streaming jobs."""

import os
from typing import Annotated, Any

import typer

from shoal.cli.calls import reach
from shoal.cli.flags import AsJson, Detach, with_job_options

app = typer.Typer()

_PROGRAM = '''"""A Hadoop Streaming job."""

from shoal.hadoop.job import run


def main(sc, arguments: list[str]):
    return run(sc._session, arguments)
'''


@app.command(context_settings={"ignore_unknown_options": True})
@with_job_options
def streaming(
    arguments: Annotated[list[str], typer.Argument(metavar="-input PATH -output PATH ...")],
    as_json: AsJson = False,
    detach: Detach = False,
    *,
    options: dict[str, Any],
) -> None:
    """Run a mapper and a reducer in any language, with the flags of Hadoop Streaming.

    They are -input -output -mapper -reducer -combiner -file -files -archives -cmdenv
    -numReduceTasks -partitioner and -D. It prints the counters that the programs report.
    """
    from shoal.cli.following import start
    from shoal.cli.programs import read_files, take_own_files
    from shoal.hadoop.arguments import parse
    from shoal.protocol.options import parse_options

    job = parse(arguments)
    options["files"] = [*options.get("files", []), *job.shipped()]
    parse_options(options)
    # A script here that a command names travels too, as in `-mapper "python3 count.py"`.
    named = (word for words in (job.mapper, job.combiner, job.reducer) for word in words[:2])
    scripts = [w for w in named if os.path.isfile(w) and not w.startswith(("/", ".."))]
    files = read_files(scripts) | read_files(take_own_files(options))
    body = {"source": _PROGRAM, "name": job.properties.name[:200], "files": files}
    body |= {"params": {"arguments": arguments}, "options": options, "cwd": os.getcwd()}
    with reach(may_start=not detach) as connection:
        start(connection, "/jobs", body, as_json=as_json, detach=detach)
