"""REST for nodes and pools."""

from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from cluster import nodes, pools
from cluster.models import Node, Pool
from cluster.paging import Page, Paging
from shoal.protocol.records import NodeState
from shoal.protocol.requests import NodeMode

router = Router(tags=["cluster"])


class NodeOut(Schema):
    name: str
    rack: str
    state: NodeState
    reason: str
    slots: int
    memory: int
    incarnation: int


class PoolIn(Schema):
    weight: Annotated[float, Field(ge=0.001, le=1e6)] = 1.0
    limit: Annotated[int | None, Field(ge=0, le=1_000_000)] = None


class PoolOut(PoolIn):
    name: str


@router.get("/nodes", response=Page[NodeOut])
def list_nodes(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Node.objects.filter(incarnation__gt=0), "name")


def _steer(name: str, mode: NodeMode) -> Status[Node]:
    nodes.steer(name, mode)
    return Status(202, nodes.find(name))


@router.post("/nodes/{name}/drain", response={202: NodeOut})
def drain(request: HttpRequest, name: str) -> Any:
    """Let the node finish its work, and give it no more."""
    return _steer(name, "draining")


@router.post("/nodes/{name}/resume", response={202: NodeOut})
def resume(request: HttpRequest, name: str) -> Any:
    """Give a drained or quarantined node work again."""
    return _steer(name, "up")


@router.post("/nodes/{name}/retire", response={202: NodeOut})
def retire(request: HttpRequest, name: str) -> Any:
    """Take the node out of the cluster, and revoke its credentials."""
    return _steer(name, "retired")


@router.get("/pools", response=Page[PoolOut])
def list_pools(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Pool.objects.all(), "name")


@router.put("/pools/{name}", response=PoolOut)
def set_pool(request: HttpRequest, name: str, pool: PoolIn) -> Any:
    """Make or change a pool: its weight among pools, and the most slots that it may use."""
    return pools.set_pool(name, pool.weight, pool.limit)
