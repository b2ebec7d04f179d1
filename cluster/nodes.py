"""Admit nodes, and steer them through the coordinator."""

from django.conf import settings
from django.db import transaction
from django.db.models import F, Sum
from django.http import Http404

from cluster import endpoints, requests
from cluster.models import Node
from cluster.names import NAME, check_name
from cluster.problems import RefusalError
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.calls import Join, Versions, Welcome
from shoal.protocol.requests import NodeJoined, NodeMode, SteerNode


def check_versions(theirs: Versions, who: str) -> None:
    """Loading another Python's pickles can crash a process."""
    ours = Versions()
    if theirs.python != ours.python:
        text = f"{who} runs Python {theirs.python}, but the cluster runs Python {ours.python}"
        raise RefusalError(409, f"{text}; they must be the same")
    if theirs.protocol != ours.protocol:
        text = f"{who} speaks protocol {theirs.protocol}, but the cluster speaks {ours.protocol}"
        raise RefusalError(409, f"{text}; install the same release of Shoal on both")


def admit(join: Join) -> Welcome:
    check_versions(join.versions, "this node")
    check_name(join.name)
    check_name(join.rack)
    if join.slots < 1 or join.memory < 1:
        raise UsageError("a node needs at least one slot, and some memory")
    with transaction.atomic():
        Node.objects.get_or_create(name=join.name)
        Node.objects.filter(name=join.name).update(joins=F("joins") + 1)
        incarnation = Node.objects.get(name=join.name).joins
        requests.submit(
            NodeJoined(join.name, incarnation, join.rack, join.slots, join.memory, join.address)
        )
    token = endpoints.sign("node", f"{join.name}/{incarnation}")
    return Welcome(incarnation, token, settings.REDIS_URL, endpoints.sign("peer", "peer"))


def check_standing(subject: str) -> None:
    """A node's token ends when it is retired or starts again."""
    name, incarnation = subject.split("/")
    if not Node.objects.filter(name=name, joins=incarnation).exclude(mode="retired").exists():
        raise RefusalError(401, f"node {name} has been retired or replaced")


def find(name: str) -> Node:
    node = Node.objects.filter(name=name).first() if NAME.fullmatch(name) else None
    if node is None:
        raise Http404(f"there is no node {name}")
    return node


def steer(name: str, mode: NodeMode | None = None, rack: str | None = None) -> None:
    if find(name).mode == "retired" and mode != "retired":
        raise RefusalError(409, f"{name} is retired; start it again to bring it back")
    requests.submit(SteerNode(name, mode, rack))


def total_slots() -> int:
    for nodes in (Node.objects.filter(state="up"), Node.objects.filter(mode="up")):
        if slots := nodes.aggregate(slots=Sum("slots"))["slots"]:
            return int(slots)
    return 1


def least_slot_memory() -> int:
    for nodes in (Node.objects.filter(state="up"), Node.objects.filter(mode="up")):
        if shares := [memory // slots for memory, slots in nodes.values_list("memory", "slots")]:
            return min(shares)
    return limits.SLOT_MEMORY
