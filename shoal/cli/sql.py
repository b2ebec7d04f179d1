"""The commands for SQL and named tables."""

import sys
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shoal.cli.calls import call, print_all, segment
from shoal.cli.flags import AsJson, parse_params, with_job_options
from shoal.errors import UsageError

app = typer.Typer()
table = typer.Typer(help="Store names for files, which every job's SQL can use.")
app.add_typer(table, name="table", no_args_is_help=True)


class Output(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command()
@with_job_options
def sql(
    options: dict[str, Any],
    query: Annotated[str | None, Argument(help="Without it, a prompt or standard input.")] = None,
    table: Annotated[list[str] | None, Option(help="name=PATH, for these queries.")] = None,
    param: Annotated[list[str] | None, Option(help="name=value, for $name.")] = None,
    format: Annotated[Output, Option(help="How to print the rows.")] = Output.table,
    as_json: AsJson = False,
) -> None:
    """Answer SQL over files and named tables."""
    import shoal
    from shoal.cli.sql_console import Console

    paths, params = parse_params(table or []), parse_params(param or [])
    with shoal.connect(name=" ".join(["sql:", *(query or "prompt").split()])[:80], **options) as sc:
        console = Console(sc, paths, params, Output.json if as_json else format)
        if query is None and sys.stdin.isatty():
            console.prompt()
        else:
            console.run(sys.stdin.read() if query is None else query)


@table.command()
def define(
    name: str,
    path: str,
    format: Annotated[str | None, Option(help="parquet, csv, json or text.")] = None,
    options: Annotated[str, Option(help='For the reader, as JSON: {"delimiter": ";"}.')] = "{}",
) -> None:
    """Name a file, a folder or a glob, in place of any table of that name."""
    import msgspec

    import shoal

    try:
        given = msgspec.json.decode(options, type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise UsageError(f"--options must be a JSON object: {error}") from None
    with shoal.connect(name=f"define table {name}") as sc:
        sc.define_table(name, path, format, **given)  # type: ignore[arg-type]


@table.command()
def ls(as_json: AsJson = False) -> None:
    """List the named tables."""
    print_all("/tables", ["name", "format", "path"], as_json=as_json)


@table.command()
def drop(name: str) -> None:
    """Forget a named table. Its files stay."""
    call("DELETE", f"/tables/{segment(name)}")
