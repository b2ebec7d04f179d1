"""Where blocks lie, and whether they have their replicas, as the database knows it."""

from collections import Counter
from typing import Any

from django.db.models import Count, Sum
from django.http import HttpRequest
from ninja import Query, Router, Schema

from cluster.files import names
from cluster.models import Block, File, Node
from cluster.paging import Page, Paging
from shoal.storage.names import stored_path

router = Router(tags=["files"])


class Replica(Schema):
    name: str
    rack: str
    state: str


class BlockOut(Schema):
    index: int
    size: int
    replicas: list[Replica]


@router.get("/blocks/{path:path}", response=Page[BlockOut])
def list_blocks(request: HttpRequest, path: str, paging: Query[Paging]) -> Any:
    """A file's blocks, and the nodes that hold each."""
    entry = names.stat(stored_path(path))
    if entry is None or not entry.id:
        raise names.absent(path)
    page = paging.page(Block.objects.filter(file=entry.id), "index")
    nodes = Node.objects.in_bulk()
    for block in page["items"]:
        block.replicas = [nodes[name] for name in block.nodes if name in nodes]
    return page


def replication() -> dict[str, int]:
    """Quick, because it asks no node; `fsck` does."""
    files = File.objects.filter(key__isnull=False)
    live = set(Node.objects.exclude(state__in=("lost", "retired")).values_list("pk", flat=True))
    usable = Node.objects.filter(incarnation__gt=0, mode__in=("up", "quarantined")).count()
    counts: Counter[str] = Counter(blocks=0, missing=0, under_replicated=0)
    alike = Block.objects.filter(file__in=files).values_list("nodes", "file__replicas")
    for holders, wanted, count in alike.annotate(Count("pk")):
        held = len(live.intersection(holders))
        counts["blocks"] += count
        if held < min(wanted, max(1, usable)):
            counts["under_replicated" if held else "missing"] += count
    return {**counts, **files.aggregate(files=Count("pk"), size=Sum("size", default=0))}
