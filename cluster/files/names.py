"""Look up, list, move and remove names. A folder exists while any file is under it."""

from collections.abc import Collection, Iterator

from django.db import connection
from django.db.models import Count, Max, Q, QuerySet, Sum
from django.http import Http404

from cluster.files.holds import Caller
from cluster.files.transactions import changing, in_batches
from cluster.models import Block, File
from cluster.problems import RefusalError
from shoal.errors import UsageError
from shoal.protocol import files, limits
from shoal.protocol.files import SCHEME, Entry
from shoal.storage import modes
from shoal.storage.names import select, stored_path


def under(path: str) -> QuerySet[File]:
    """The file of this name, or all the files in the folder."""
    if not path:
        return File.objects.filter(key__isnull=False)
    key = path.encode()
    # "0" is the byte after "/".
    return File.objects.filter(Q(key=key) | Q(key__gt=key + b"/", key__lt=key + b"0"))


def entries(rows: QuerySet[File]) -> list[Entry]:
    fields = "key", "size", "modified", "id", "block_size", "replicas"
    found = list(rows.order_by("key").values_list(*fields)[: limits.FILES_LISTED + 1])
    if len(found) > limits.FILES_LISTED:
        raise UsageError(f"that is more than {limits.FILES_LISTED:,} files; name fewer at a time")
    return [Entry(bytes(key or b"").decode(), *rest) for key, *rest in found]


def absent(path: str) -> Http404:
    return Http404(f"{SCHEME}{path} does not exist")


def stat(path: str) -> Entry | None:
    for entry in entries(File.objects.filter(key=path.encode())):
        return entry
    sums = under(path).aggregate(bytes=Sum("size"), last=Max("modified"), files=Count("pk"))
    if path and not sums["files"]:
        return None
    return Entry(path, int(sums["bytes"] or 0), sums["last"] or 0, files=sums["files"])


def stat_and_hold(call: files.Stat, caller: Caller) -> Entry | None:
    if call.holder is None:
        return stat(stored_path(call.path))
    with changing(durable=False):
        entry = stat(stored_path(call.path))
        if entry and entry.id:
            caller.hold(call.holder, [entry.id])
        return entry


def children(path: str, first: str = "") -> Iterator[Entry]:
    """A folder's files and folders. It skips through the index, past what is deeper down."""
    prefix = f"{path}/" if path else ""
    start = f"{prefix}{first}".encode()
    while found := _entries_from(path, start):
        for entry in found:
            name, deeper, _ = entry.path.removeprefix(prefix).partition("/")
            start = f"{prefix}{name}{'0' if deeper else chr(0)}".encode()
            if not deeper:
                yield entry
                continue
            if folder := stat(prefix + name):
                yield folder
            break


def _entries_from(path: str, start: bytes) -> list[Entry]:
    first = under(path).filter(key__gte=start).order_by("key").values("pk")[:200]
    return entries(File.objects.filter(pk__in=first))


def list_folder(call: files.ListFolder) -> list[Entry]:
    path = stored_path(call.path)
    whole = call.recursive or File.objects.filter(key=path.encode()).exists()
    found = entries(under(path)) if whole else list(children(path))
    if path and not found and not (found := _matching(path) or []):
        raise absent(path)
    return found


def _matching(pattern: str, *, everything: bool = False) -> list[Entry] | None:
    found: dict[str, Entry] = {}

    def names_under(path: str) -> list[str]:
        found.update(listed := {entry.path: entry for entry in entries(under(path))})
        return list(listed)

    chosen = select(pattern, names_under, everything=everything)
    return None if chosen is None else [found[name] for name in chosen]


def usage(call: files.Usage) -> tuple[int, int, int]:
    path = stored_path(call.path)
    if (entry := stat(path)) is None:
        raise absent(path)
    blocks = Block.objects.filter(file__in=under(path)).values_list("size", "nodes")
    return entry.files, entry.size, sum(size * len(nodes) for size, nodes in blocks)


def list_inputs(
    call: files.ListInputs, caller: Caller
) -> list[tuple[Entry, list[list[str]]]] | None:
    with changing(durable=False):
        path = stored_path(call.pattern)
        if (chosen := _matching(path, everything=call.everything)) is None:
            return None
        holders: dict[str, list[list[str]]] = {entry.id: [] for entry in chosen}
        caller.hold(call.holder, holders)
    for ids in in_batches(list(holders)):
        blocks = Block.objects.filter(file__in=ids).order_by("index")
        for file, nodes in blocks.values_list("file", "nodes"):
            holders[file].append(nodes)
    return [(entry, holders[entry.id]) for entry in chosen]


def unname(paths: Collection[str]) -> None:
    for keys in in_batches([path.encode() for path in paths]):
        File.objects.filter(key__in=keys).update(key=None)


def check_free(paths: Collection[str], *, overwrite: bool) -> None:
    """No name may be both a file and a folder."""
    folders = {folder for path in paths for folder in modes.lineage(path)[:-1]}
    # Plain SQL, here and below: a commit may have many thousands of files, and holds the lock.
    inside = f'SELECT 1 FROM {File._meta.db_table} WHERE "key" > %s AND "key" < %s LIMIT 1'
    with connection.cursor() as cursor:
        for path in paths:
            cursor.execute(inside, [f"{path}/".encode(), f"{path}0".encode()])
            if cursor.fetchone() or not path or path in folders:
                raise RefusalError(409, f"{SCHEME}{path} is a folder")
    for names in in_batches([*folders] if overwrite else [*folders, *paths]):
        for entry in entries(File.objects.filter(key__in=[name.encode() for name in names])):
            how = (
                "is a file" if entry.path in folders else "already exists; --overwrite replaces it"
            )
            raise RefusalError(409, f"{SCHEME}{entry.path} {how}")


def give_names(ids: dict[str, str], *, overwrite: bool) -> None:
    """Within `changing`: `ids` maps paths to whole files."""
    check_free(ids, overwrite=overwrite)
    unname(ids)
    with connection.cursor() as cursor:
        naming = f'UPDATE {File._meta.db_table} SET "key" = %s, named = TRUE WHERE id = %s'
        cursor.executemany(naming, [(path.encode(), file) for path, file in ids.items()])


def move(call: files.Move) -> None:
    source, target = stored_path(call.source), stored_path(call.target)
    if not source or source in modes.lineage(target):
        raise UsageError(f"cannot move {SCHEME}{source} into itself")
    with changing():
        if not (moved := entries(under(source))):
            raise absent(source)
        if moved[0].path != source and under(target).exists():
            raise RefusalError(409, f"{SCHEME}{target} already exists; remove it first")
        under(source).update(key=None)
        renamed = {stored_path(target + e.path.removeprefix(source)): e.id for e in moved}
        give_names(renamed, overwrite=call.overwrite)


def remove(call: files.Remove) -> None:
    path = stored_path(call.path)
    if not path:
        raise UsageError("name what to remove; the whole store cannot be removed at once")
    with changing():
        if entry := stat(path):
            doomed, folder = entries(under(path)), not entry.id
        elif doomed := _matching(path, everything=True) or []:
            folder = any(each.path.count("/") > path.count("/") for each in doomed)
        else:
            raise absent(path)
        if folder and not call.recursive:
            raise RefusalError(409, f"{SCHEME}{path} is a folder; remove it with --recursive")
        unname([each.path for each in doomed])
