"""REST for nodes and pools."""

from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from accounts import audit
from accounts.access import user_of
from accounts.authentication import signed_in
from accounts.models import Role
from cluster import demo, nodes, steering, usage
from cluster.models import Node, Pool
from cluster.paging import Page, Paging
from shoal.protocol.records import NodeState

router = Router(tags=["cluster"])
_admin = signed_in(Role.ADMIN)


class NodeOut(Schema):
    name: str
    rack: str
    state: NodeState
    reason: str
    slots: int
    memory: int
    disk_used: int
    disk_free: int
    incarnation: int


class RackIn(Schema):
    rack: str


class PoolIn(Schema):
    weight: Annotated[float, Field(ge=0.001, le=1e6)] = 1.0
    limit: Annotated[int | None, Field(ge=0, le=1_000_000)] = None


class PoolOut(PoolIn):
    name: str


@router.get("/nodes", response=Page[NodeOut])
def list_nodes(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Node.objects.filter(incarnation__gt=0), "name")


@router.get("/nodes/{name}/usage", response=list[dict[str, float]])
def get_usage(request: HttpRequest, name: str) -> Any:
    """Its last hour: `at`, `cpu` in cores, and `memory`, `disk_used` and `disk_total` in bytes."""
    return usage.recent([nodes.find(name).name])[name]


@router.post("/nodes/{name}/drain", response={202: NodeOut}, auth=_admin)
def drain(request: HttpRequest, name: str) -> Any:
    """Let the node finish its work, move its blocks away, and give it no more."""
    return Status(202, steering.steer(user_of(request), name, "drain"))


@router.post("/nodes/{name}/resume", response={202: NodeOut}, auth=_admin)
def resume(request: HttpRequest, name: str) -> Any:
    """Give a drained or quarantined node work again."""
    return Status(202, steering.steer(user_of(request), name, "resume"))


@router.post("/nodes/{name}/quarantine", response={202: NodeOut}, auth=_admin)
def quarantine(request: HttpRequest, name: str) -> Any:
    """Keep work away from a node that is suspect."""
    return Status(202, steering.steer(user_of(request), name, "quarantine"))


@router.post("/nodes/{name}/retire", response={202: NodeOut}, auth=_admin)
def retire(request: HttpRequest, name: str, force: bool = False) -> Any:
    """Once its blocks are safe without it, or at once with `force`, revoke its credentials."""
    return Status(202, steering.steer(user_of(request), name, "retire", force=force))


@router.put("/nodes/{name}/rack", response={202: NodeOut}, auth=_admin)
def change_rack(request: HttpRequest, name: str, body: RackIn) -> Any:
    return Status(202, steering.move(user_of(request), name, body.rack))


@router.post("/nodes/{name}/kill", response={202: NodeOut}, auth=_admin)
def kill(request: HttpRequest, name: str) -> Any:
    """Only in `shoal up --demo`: kill the node's processes, to show recovery."""
    node = nodes.find(name)
    demo.kill(node)
    audit.record(user_of(request), node, "kill")
    return Status(202, node)


@router.get("/pools", response=Page[PoolOut])
def list_pools(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Pool.objects.all(), "name")


@router.put("/pools/{name}", response=PoolOut, auth=_admin)
def set_pool(request: HttpRequest, name: str, pool: PoolIn) -> Any:
    """Make or change a pool: its weight among pools, and the most slots that it may use."""
    return steering.set_pool(user_of(request), name, pool.weight, pool.limit)
