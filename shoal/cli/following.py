"""Start and follow a job from a terminal: progress and prints on stderr, the result on stdout."""

import json
import secrets
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from shoal.client.http import Connection
from shoal.local.discovery import is_temporary
from shoal.protocol.records import ENDINGS

_REFRESH = 0.25
_STAGES_SHOWN = 8


def wait_for(
    connection: Connection, job_id: str, show: Callable[[Any], None] | None = None
) -> dict[str, Any]:
    """The job once it has ended. The server answers at that moment, not at the next refresh."""
    while True:
        wait = _REFRESH if show else 20
        job = connection.rest("GET", f"/jobs/{job_id}/brief", params={"wait": wait})
        if show:
            show(job)
        if job["state"] in ENDINGS:
            return dict(job)


def print_logs(
    connection: Connection, job_id: str, source: str, after: int, write: Callable[[str], object]
) -> tuple[int, str | None]:
    """Write what came after the chunk `after`. Return the last chunk's id, and why if none is."""
    while True:
        params = {"source": source, "cursor": after, "limit": 1000}
        page = connection.rest("GET", f"/jobs/{job_id}/logs", params=params)
        for chunk in page["items"]:
            write(chunk["text"])
            after = chunk["id"]
        if page["next"] is None:
            return after, page["why_empty"]


class _Display:
    def __init__(self, connection: Connection, progress: Progress) -> None:
        self._connection, self._progress = connection, progress
        self._bars: dict[int, TaskID] = {}
        self._printed = 0
        self._waiting = ""

    def __call__(self, job: Any) -> None:
        # Looked up each time, because the progress display stands in for stderr while it runs.
        write = sys.stderr.write
        self._printed, _ = print_logs(self._connection, job["id"], "driver", self._printed, write)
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


def start(
    connection: Connection, path: str, body: dict[str, Any], *, as_json: bool, detach: bool
) -> None:
    """Post a job, and follow it unless `detach`. Ctrl-C cancels it."""
    key = {"Idempotency-Key": secrets.token_hex(16)}
    post = partial(connection.rest, "POST", path, json=body, headers=key)
    job = None
    try:
        job = post()
        if detach:
            print(json.dumps(job) if as_json else job["id"])
        else:
            follow(connection, job, as_json=as_json)
    except KeyboardInterrupt:
        # A post that was cut short may have arrived. With its key, a second one finds that job.
        cancel(connection, (job or post())["id"], sys.stderr)
        raise


def cancel(connection: Connection, job_id: str, output: TextIO) -> None:
    connection.rest("POST", f"/jobs/{job_id}/cancel")
    print(f"job {job_id} {wait_for(connection, job_id)['state']}", file=output)


def follow(connection: Connection, job: Any, *, as_json: bool) -> None:
    """Print the job's result, or exit with 1."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    note = " (while it runs; `shoal up` keeps the pages open)" if is_temporary(connection) else ""
    print(f"job {job['id']}: {job['url']}{note}", file=sys.stderr)
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        job = wait_for(connection, job["id"], _Display(connection, progress))
    if job["state"] != "succeeded":
        print_failure(job)
        raise typer.Exit(1)
    _print_result(job["result"], as_json)


def print_failure(job: Any) -> None:
    if job["state"] in ENDINGS and job["state"] != "succeeded":
        reason = f": {job['error']}" if job["error"] else ""
        print(f"job {job['id']} {job['state']}{reason}", file=sys.stderr)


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
