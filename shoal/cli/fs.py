"""`shoal fs`: the block store."""

from __future__ import annotations

import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from shoal.cli.calls import reach
from shoal.cli.flags import AsJson
from shoal.cli.listing import print_listing
from shoal.errors import ClusterError

if TYPE_CHECKING:
    from shoal.client.blocks.store import BlockStore
    from shoal.protocol.files import Entry
    from shoal.storage.transfers import Progress

app = typer.Typer()
fs = typer.Typer(help="Store files in the cluster, as replicated blocks.", no_args_is_help=True)
app.add_typer(fs, name="fs")

Stored = Annotated[str, Argument(metavar="shoal://PATH")]
Overwrite = Annotated[bool, Option("--overwrite", "-f", help="Replace files that exist.")]
Recursive = Annotated[bool, Option("--recursive", "-r", "-R", help="All that a folder holds.")]

_BALANCE_STALL = 120


@contextmanager
def _store() -> Iterator[BlockStore]:
    from shoal.client.blocks.link import Link
    from shoal.client.blocks.store import BlockStore

    # So that being told to stop also clears away a transfer's remains.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with reach() as connection:
        yield BlockStore(Link.through(connection))


@contextmanager
def _bar(label: str) -> Iterator[Progress]:
    from shoal.storage.transfers import Progress

    if not sys.stderr.isatty():
        yield Progress()
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.DownloadColumn(True), progress.TransferSpeedColumn()
    shown = label, *columns, progress.TimeRemainingColumn(elapsed_when_finished=True)
    with progress.Progress(*shown, console=console.Console(stderr=True)) as bar:
        task = bar.add_task(label, total=None)
        yield Progress(lambda total: bar.update(task, total=total), lambda n: bar.advance(task, n))


@fs.command()
def put(
    sources: Annotated[list[str], Argument(help="Files, folders, globs or URLs; - is stdin.")],
    target: Stored,
    block_size: Annotated[str | None, Option(metavar="SIZE", help="By default, 64MB.")] = None,
    replicas: Annotated[int | None, Option(help="By default, 3.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy files into the store. They appear together, once all are whole and synced."""
    from shoal.protocol.options import parse_size
    from shoal.storage import transfers

    how = transfers.Putting(parse_size(block_size) if block_size else None, replicas, overwrite)
    with _store() as store, _bar("put") as progress:
        uploads = transfers.put(store, sources, target, how, progress)
    if any(upload.fell_short for upload in uploads):
        text = "some nodes were full or silent, so some blocks have fewer replicas for now"
        print(f"warning: {text}; see `shoal fs fsck`", file=sys.stderr)


@fs.command()
def get(
    source: Stored, target: Annotated[str | None, Argument()] = None, overwrite: Overwrite = False
) -> None:
    """Copy a file, a folder or a glob out of the store. A target ending in / takes it in."""
    from shoal.storage import transfers

    with _store() as store, _bar("get") as progress:
        transfers.get(store, source, target, overwrite=overwrite, progress=progress)


def _print_entries(entries: list[Entry], columns: list[str], *, as_json: bool) -> None:
    items: list[dict[str, Any]] = [
        {
            "path": f"shoal://{entry.path}",
            "type": "file" if entry.id else "folder",
            "size": entry.size,
            "files": entry.files,
            "replicas": entry.replicas or None,
            "block_size": entry.block_size or None,
            "modified": datetime.fromtimestamp(entry.modified)
            .astimezone()
            .isoformat("T", "seconds"),
        }
        for entry in entries
    ]
    print_listing(items, columns, as_json=as_json)


@fs.command()
def ls(path: Stored = "", recursive: Recursive = False, as_json: AsJson = False) -> None:
    """List a folder, or what a glob matches. Sizes are in bytes."""
    with _store() as store:
        entries = store.entries(path, recursive=recursive)
    _print_entries(entries, ["type", "size", "replicas", "modified", "path"], as_json=as_json)


@fs.command()
def du(path: Stored = "", as_json: AsJson = False) -> None:
    """Add up a folder: its files' bytes, and the bytes of all their replicas."""
    from shoal.protocol.files import Usage
    from shoal.storage.names import stored_path

    with _store() as store:
        count, size, on_disk = store.link.call(Usage(path), tuple[int, int, int])
    item = {
        "files": count,
        "size": size,
        "on_disk": on_disk,
        "path": f"shoal://{stored_path(path)}",
    }
    if as_json:
        print(json.dumps(item))
    else:
        print_listing([item], list(item), as_json=False)


def _contents(paths: list[str]) -> Iterator[memoryview]:
    with _store() as store:
        for path in paths:
            with store.holding(path) as versions:
                for version in versions:
                    yield from version.read(0)


@fs.command()
def cat(paths: Annotated[list[str], Argument(metavar="shoal://PATH…")]) -> None:
    """Write files, or a folder's parts in order, to stdout."""
    sys.stdout.buffer.writelines(_contents(paths))


@fs.command()
def head(path: Stored, lines: Annotated[int, Option("--lines", "-n", min=0)] = 10) -> None:
    """Write the first lines of a file or folder to stdout."""
    for piece in _contents([path]):
        *whole, rest = bytes(piece).split(b"\n", lines)
        sys.stdout.buffer.write(piece[: len(piece) - len(rest)] if len(whole) == lines else piece)
        if not (lines := lines - len(whole)):
            break


@fs.command()
def mv(source: Stored, target: Stored, overwrite: Overwrite = False) -> None:
    """Give a file or folder another name, in one step. A target ending in / takes it in."""
    from shoal.protocol.files import Move
    from shoal.storage.names import stored_path

    with _store() as store:
        there = store.stat(target)
        if target.endswith("/") or (there and not there.id):
            target += "/" + stored_path(source).rpartition("/")[2]
        store.link.call(Move(source, target, overwrite))


@fs.command()
def rm(
    paths: Annotated[list[str], Argument(metavar="shoal://PATH…")], recursive: Recursive = False
) -> None:
    """Remove files. Whoever is reading one can finish."""
    from shoal.protocol.files import Remove

    with _store() as store:
        for path in paths:
            store.link.call(Remove(path, recursive))


@fs.command()
def fsck(
    path: Stored = "",
    verify: Annotated[bool, Option(help="Read and check every replica first.")] = False,
    delete_unknown: Annotated[
        bool, Option("--delete-unknown", help="Delete blocks that the database has never heard of.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that every block has its replicas. Exit 1 unless it is so."""
    import msgspec

    from shoal.protocol.files import DeleteUnknown, Health, Survey

    with _store() as store:
        if delete_unknown:
            print(f"deleting {store.link.call(DeleteUnknown(), int):,} unknown", file=sys.stderr)
        health = store.link.call(Survey(path, verify), Health)
    if as_json:
        print(msgspec.json.encode(health).decode())
    else:
        verdict = "healthy" if health.healthy else "DAMAGED" if health.missing else "DEGRADED"
        print(f"{verdict}: {health.files:,} files in {health.blocks:,} blocks")
        for count, what in (
            (health.missing, "have no good replica within reach"),
            (health.under_replicated, "have too few replicas"),
            (health.over_replicated, "have too many replicas"),
            (health.in_one_rack, "have all their replicas in one rack"),
            (health.unknown, "are unknown to this database, and are kept until --delete-unknown"),
        ):
            if count:
                print(f"  {count:,} blocks {what}")
        for line in (*(f"{n} does not answer" for n in health.silent_nodes), *health.lost_files):
            print(f"  {line}")
    raise typer.Exit(not health.healthy)


@fs.command()
def balance() -> None:
    """Move blocks until the nodes' disks are about equally full."""
    from shoal.protocol.files import Balance

    with _store() as store:
        first = fewest = left = store.link.call(Balance(), int)
        progressed = time.monotonic()
        while left:
            if sys.stderr.isatty():
                print(f"{left:,} blocks to move ", end="\r", file=sys.stderr)
            time.sleep(0.5)
            if (left := store.link.call(Balance(), int)) < fewest:
                fewest, progressed = left, time.monotonic()
            if time.monotonic() - progressed > _BALANCE_STALL:
                raise ClusterError(f"{left:,} blocks would not move; see `shoal fs fsck`")
    print(f"balanced, after moving about {first:,} blocks")
