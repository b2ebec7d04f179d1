"""What admins do to nodes and pools, from REST, pages or the admin: audited, then requested."""

from django.db import transaction

from accounts import audit
from accounts.access import require
from accounts.models import Role, User
from cluster import nodes, pools
from cluster.models import Node, Pool
from cluster.names import check_name
from shoal.protocol.requests import NodeMode

VERBS: dict[str, NodeMode] = {
    "drain": "draining",
    "resume": "up",
    "quarantine": "quarantined",
    "retire": "retired",
}


@transaction.atomic
def steer(user: User, name: str, verb: str, *, force: bool = False) -> Node:
    node = nodes.find(name)
    audit.record(require(user, Role.ADMIN), node, verb)
    nodes.steer(name, VERBS[verb], force=force)
    return node


@transaction.atomic
def move(user: User, name: str, rack: str) -> Node:
    node = nodes.find(name)
    audit.record(require(user, Role.ADMIN), node, f"move to rack {check_name(rack)}")
    nodes.steer(name, rack=rack)
    return node


@transaction.atomic
def set_pool(user: User, name: str, weight: float, limit: int | None) -> Pool:
    require(user, Role.ADMIN)
    pool = pools.set_pool(name, weight, limit)
    audit.record(user, pool, f"weight {weight:g}, limit {'none' if limit is None else limit}")
    return pool
