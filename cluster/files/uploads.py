"""Files are written without names, and get them in one transaction."""

import time

from django.conf import settings
from django.db.models import F, Sum

from cluster import nodes, requests
from cluster.files import names
from cluster.files.holds import Caller
from cluster.files.transactions import changing
from cluster.models import Block, File, Node, Store
from cluster.problems import RefusalError
from shoal.protocol import files, limits
from shoal.protocol.blocks import BlockRecord, BlocksAdded
from shoal.protocol.files import SCHEME, Targets, block_id
from shoal.protocol.plans import digest_of
from shoal.storage import modes
from shoal.storage.names import stored_path

_GIVEN_UP = "the upload was given up before it was finished"


def extend(call: files.Extend, caller: Caller) -> Targets:
    # A named file is synced as it gets its name, and one sync covers all that came before.
    with changing(durable=call.size is not None and bool(caller.job)):
        file = File.objects.filter(pk=call.id).first() or _begin(call, caller)
        if not caller.holds(call.holder).filter(file=file).exists():
            raise RefusalError(409, _GIVEN_UP)
        caller.renew(call.holder)
        if not file.whole:
            _add_blocks(file, call.blocks)
            if call.size is not None:
                _finish(file, call.size)
    # A job must be able to finish even if the only nodes left are draining or quarantined.
    alive = [] if file.whole else list(Node.objects.exclude(state__in=("lost", "retired")))
    takers = [node for node in alive if node.state == "up"] or alive
    return Targets(
        [nodes.peer(node, "write", file.id) for node in takers], file.turn, file.replicas
    )


def _begin(call: files.Extend, caller: Caller) -> File:
    Store.objects.update(turn=F("turn") + 1)
    file = File.objects.create(
        id=call.id,
        block_size=call.block_size,
        replicas=call.replicas or settings.REPLICAS,
        turn=Store.objects.get().turn,
    )
    caller.hold(call.holder, [file.id], call.label)
    return file


def _add_blocks(file: File, written: list[files.Written]) -> None:
    """The coordinator hears of them at once, so that a node cannot drain away from under them."""
    if written:
        rows = [
            Block(
                id=block_id(file.id, w.index), file=file, index=w.index, size=w.size, nodes=w.nodes
            )
            for w in written
        ]
        Block.objects.bulk_create(rows, ignore_conflicts=True)
        added = [BlockRecord(row.id, row.size, file.replicas, row.nodes) for row in rows]
        requests.submit(BlocksAdded(added))


def _finish(file: File, size: int) -> None:
    if (file.blocks.aggregate(bytes=Sum("size"))["bytes"] or 0) != size:
        raise RefusalError(409, "the upload's blocks do not add up to its size")
    retired = set(Node.objects.filter(mode="retired").values_list("name", flat=True))
    if any(map(retired.issuperset, file.blocks.values_list("nodes", flat=True))):
        raise RefusalError(409, "a node lost part of the upload before it was finished")
    file.whole, file.size, file.modified = True, size, time.time()
    file.save(update_fields=["whole", "size", "modified"])


def _staged(holder: str, named: dict[str, str], caller: Caller) -> dict[str, str]:
    """Each path's file. If a label was written twice, the later file counts."""
    whole = caller.holds(holder).filter(file__whole=True).order_by("pk")
    ids = dict(whole.values_list("label", "file"))
    if not ids.keys() >= named.keys():
        raise RefusalError(409, _GIVEN_UP)
    return {path: ids[label] for label, path in named.items()}


def publish(call: files.Publish, caller: Caller) -> None:
    """The holder keeps its files until it lets go, so a repeated call finds them named."""
    named = {label: stored_path(path) for label, path in call.files.items()}
    if not call.holder:
        return names.check_free(set(named.values()), overwrite=call.overwrite)
    with changing():
        if not caller.holds(call.holder).filter(file__named=True).exists():
            names.give_names(_staged(call.holder, named, caller), overwrite=call.overwrite)
    return None


def commit_folder(call: files.CommitFolder, caller: Caller) -> None:
    path = stored_path(call.path)
    marker = f"{path}/{modes.SUCCESS}"
    # The marker's id comes from the commit's, so a commit that has been done is known.
    marker_id = digest_of(f"{caller.owner(call.holder)} {call.holder}".encode())
    with changing(durable=bool(call.holder)):
        if call.holder and File.objects.filter(pk=marker_id).exists():
            return
        old = [entry.path for entry in names.entries(names.under(path))]
        if old and call.mode == "create":
            raise RefusalError(409, str(modes.taken(SCHEME + path)))
        if not call.holder:
            names.check_free(
                [path if old == [path] and call.mode == "replace" else marker], overwrite=True
            )
            return
        relative = [name.removeprefix(f"{path}/") for name in old]
        gone = set(modes.replaced(call.mode, relative, call.files.values()))
        names.unname([name for name, short in zip(old, relative, strict=True) if short in gone])
        added = set(modes.added(call.mode, relative, call.files.values()))
        named = {
            k: stored_path(f"{path}/{name}") for k, name in call.files.items() if name in added
        }
        empty = {"block_size": limits.BLOCK, "replicas": settings.REPLICAS, "whole": True}
        File.objects.create(id=marker_id, modified=time.time(), **empty)
        names.give_names(_staged(call.holder, named, caller) | {marker: marker_id}, overwrite=True)
        caller.holds(call.holder).delete()
