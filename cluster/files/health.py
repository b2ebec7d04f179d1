"""Compare the catalogue with what the nodes really hold."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from msgspec import msgpack

from cluster import nodes, requests
from cluster.files import names
from cluster.files.transactions import changing, in_batches, store_id
from cluster.models import Block, File, Node
from cluster.problems import RefusalError
from shoal.client import peers
from shoal.protocol import files, limits
from shoal.protocol.blocks import BlockRecord, BlocksRemoved, Inventory, MoveBlocks
from shoal.protocol.files import SCHEME, Health, file_of
from shoal.replication.balance import plan_moves
from shoal.replication.placement import in_one_rack
from shoal.storage.names import stored_path

T = TypeVar("T")

_MOVES_AT_ONCE = 1000
_LOST_FILES_NAMED = 1000
# A node that is slower than this to look at a path is left to the scheduler.
_SIGHTING_PATIENCE = 2.0


def _ask_each(
    asked: list[Node], path: str, body: Callable[[Node], object], kind: type[T], timeout: float
) -> dict[str, T]:
    """The answers of those that answer."""
    answers: dict[str, T] = {}

    def ask(node: Node) -> None:
        request = node.address, nodes.web_token(), "POST", path, msgpack.encode(body(node))
        with suppress(*peers.PEER_ERRORS), peers.ask(*request, timeout=timeout) as answer:
            answers[node.name] = msgpack.decode(answer.read(), type=kind)

    with ThreadPoolExecutor(32) as threads:
        list(threads.map(ask, asked))
    return answers


def blind_nodes(call: files.FindBlindNodes) -> list[list[str]]:
    up = list(Node.objects.filter(state="up"))
    seen = _ask_each(up, "/sightings", lambda _: call.sightings, list[bool], _SIGHTING_PATIENCE)
    return [sorted(n for n in seen if not seen[n][at]) for at in range(len(call.sightings))]


def survey(call: files.Survey) -> Health:
    path = stored_path(call.path)
    if (entry := names.stat(path)) is None:
        raise names.absent(path)
    fields = "id", "nodes", "file__replicas", "file__key"
    blocks = list(Block.objects.filter(file__in=names.under(path)).values_list(*fields))
    members = list(Node.objects.filter(incarnation__gt=0).exclude(mode="retired"))

    def suspects(node: Node) -> list[str]:
        return [block[0] for block in blocks if node.name in block[1]] if call.verify else []

    alive = [node for node in members if node.state != "lost"]
    held = _ask_each(alive, "/survey", suspects, set[str], limits.TRANSFER_STALL)
    racks = {node.name: node.rack for node in members}
    staying = {node.name for node in members if node.mode in ("up", "quarantined")}
    usable = staying & held.keys()
    counts: Counter[str] = Counter()
    lost: set[str] = set()
    for block, listed, replicas, key in blocks:
        good = [name for name in listed if block in held.get(name, ())]
        kept = [name for name in good if name in usable]
        # A replica on a silent node is neither here nor yet replaced.
        waiting = [name for name in listed if name in staying - usable]
        if not good:
            counts["missing"] += 1
            lost.add(SCHEME + bytes(key).decode())
        elif len(kept) < min(replicas, len(usable)) or (waiting and len(kept) < min(replicas, 2)):
            counts["under"] += 1
        elif len(kept) > replicas:
            counts["over"] += 1
        elif in_one_rack(kept, usable, racks):
            counts["crowded"] += 1
    return Health(
        healthy=not counts,
        files=entry.files,
        blocks=len(blocks),
        missing=counts["missing"],
        under_replicated=counts["under"],
        over_replicated=counts["over"],
        in_one_rack=counts["crowded"],
        unknown=sum(node.unknown_blocks for node in members),
        lost_files=sorted(lost)[:_LOST_FILES_NAMED],
        silent_nodes=sorted(staying - usable),
    )


def _removed(ids: Iterable[str]) -> dict[str, bool]:
    """For each file that the database knows, whether it has been removed."""
    return {
        file: removed_at is not None
        for batch in in_batches(list(ids))
        for file, removed_at in File.objects.filter(pk__in=batch).values_list("pk", "removed_at")
    }


def take_inventory(store: str, inventory: Inventory) -> list[str]:
    """Pass it on, and tell the node which of its blocks are of files known to be removed."""
    if store != store_id():
        raise RefusalError(409, "these are the blocks of another database; start the node again")
    everything = inventory.blocks + inventory.damaged
    removed = _removed(set(map(file_of, everything)))
    unknown = sum(file_of(block) not in removed for block in inventory.blocks)
    Node.objects.filter(name=inventory.node).update(unknown_blocks=unknown)
    requests.submit(inventory)
    return [block for block in everything if removed.get(file_of(block))]


def delete_unknown() -> int:
    """Record them as removed; the nodes' next inventories do the rest."""
    alive = list(Node.objects.exclude(state__in=("lost", "retired")))
    held = _ask_each(alive, "/survey", lambda _: [], list[str], limits.TRANSFER_STALL)
    blocks = [block for listed in held.values() for block in listed]
    with changing():
        ids = set(map(file_of, blocks))
        unknown = ids - _removed(ids).keys()
        File.objects.bulk_create(File(id=file, removed_at=time.time()) for file in unknown)
        Node.objects.filter(name__in=held).update(unknown_blocks=0)
        requests.submit(BlocksRemoved([], abandoned=True))
    return sum(file_of(block) in unknown for block in blocks)


def balance() -> int:
    up = list(Node.objects.filter(state="up"))
    # In coarse steps, because free space never stands still.
    capacities = {node.name: int(float(f"{node.disk_used + node.disk_free:.2g}")) for node in up}
    rows = Block.objects.order_by("pk").values_list("id", "size", "file__replicas", "nodes")
    blocks = [BlockRecord(*row) for row in rows]
    moves = plan_moves(blocks, capacities, {node.name: node.rack for node in up})
    if moves:
        requests.submit(MoveBlocks(moves[:_MOVES_AT_ONCE]))
    return len(moves)
