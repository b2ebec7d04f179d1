"""Follow a job from a terminal: progress and prints on stderr, the result on stdout."""

import json
import sys
from collections.abc import Callable
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from shoal.client.http import Connection
from shoal.protocol.records import ENDINGS

_REFRESH = 0.25
_STAGES_SHOWN = 8


def wait_for(
    connection: Connection, job_id: str, show: Callable[[Any], None] | None = None
) -> dict[str, Any]:
    """The job once it has ended. The server answers at that moment, not at the next refresh."""
    while True:
        job = connection.rest("GET", f"/jobs/{job_id}", params={"wait": _REFRESH if show else 20})
        if show:
            show(job)
        if job["state"] in ENDINGS:
            return dict(job)


def print_logs(
    connection: Connection, job_id: str, source: str, after: int, write: Callable[[str], object]
) -> int:
    """Write what came after the chunk `after`, and return the last chunk's id."""
    while True:
        params = {"source": source, "cursor": after}
        page = connection.rest("GET", f"/jobs/{job_id}/logs", params=params)
        for chunk in page["items"]:
            write(chunk["text"])
            after = chunk["id"]
        if page["next"] is None:
            return after


class _Display:
    def __init__(self, connection: Connection, progress: Progress) -> None:
        self._connection, self._progress = connection, progress
        self._bars: dict[int, TaskID] = {}
        self._printed = 0
        self._waiting = ""

    def __call__(self, job: Any) -> None:
        # Looked up each time, because the progress display stands in for stderr while it runs.
        write = sys.stderr.write
        self._printed = print_logs(self._connection, job["id"], "driver", self._printed, write)
        if job["waiting"] and job["waiting"] != self._waiting:
            write(f"waiting: {job['waiting']}\n")
        self._waiting = job["waiting"]
        shown = {stage["id"]: stage for stage in job["stages"][-_STAGES_SHOWN:]}
        for number in self._bars.keys() - shown.keys():
            self._progress.remove_task(self._bars.pop(number))
        for number, stage in shown.items():
            if number not in self._bars:
                self._bars[number] = self._progress.add_task(
                    stage["name"], total=stage["partitions"]
                )
            self._progress.update(self._bars[number], completed=stage["done"])


def follow(connection: Connection, job: Any, *, as_json: bool, cancels: bool) -> None:
    """Print the job's result, or exit with 1. If `cancels`, Ctrl-C cancels the job."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    print(f"job {job['id']}: {job['url']}", file=sys.stderr)
    try:
        with Progress(*columns, console=console, redirect_stdout=False) as progress:
            job = wait_for(connection, job["id"], _Display(connection, progress))
    except KeyboardInterrupt:
        if cancels:
            connection.rest("POST", f"/jobs/{job['id']}/cancel")
            print(f"job {job['id']} {wait_for(connection, job['id'])['state']}", file=sys.stderr)
        raise typer.Exit(130) from None
    if job["state"] != "succeeded":
        reason = f": {job['error']}" if job["error"] else ""
        print(f"job {job['id']} {job['state']}{reason}", file=sys.stderr)
        raise typer.Exit(1)
    _print_result(job["result"], as_json)


def _print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
    elif isinstance(result, list):
        for row in result:
            print("\t".join(map(_text, row)) if isinstance(row, list) else _text(row))
    elif isinstance(result, dict):
        for key, value in result.items():
            print(f"{key}\t{_text(value)}")
    elif result is not None:
        print(_text(result))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
