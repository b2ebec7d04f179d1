"""Admit nodes, and steer them through the coordinator."""

from typing import Literal

from django.conf import settings
from django.db import transaction
from django.db.models import F, Sum
from django.http import Http404

from cluster import endpoints, requests
from cluster.files.transactions import store_id
from cluster.models import Node
from cluster.names import NAME, check_name
from cluster.problems import RefusalError
from shoal.client.peers import is_loopback
from shoal.errors import JobError, UsageError
from shoal.protocol import limits
from shoal.protocol.blocks import Roster, ticket, token_digest
from shoal.protocol.calls import Join, Versions, Welcome
from shoal.protocol.files import Peer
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
    if is_loopback(settings.REDIS_URL) and not is_loopback(join.address):
        raise UsageError(
            "this cluster's REDIS_URL is a loopback address, which no other machine can use"
        )
    if join.returning and Node.objects.filter(name=join.name, mode="retired").exists():
        raise JobError(f"{join.name} was retired; give it another --name to join as a new node")
    with transaction.atomic():
        Node.objects.get_or_create(name=join.name)
        Node.objects.filter(name=join.name).update(joins=F("joins") + 1)
        incarnation = Node.objects.get(name=join.name).joins
        requests.submit(
            NodeJoined(join.name, incarnation, join.rack, join.slots, join.memory, join.address)
        )
    token, peer_token = (_token(kind, join.name, incarnation) for kind in ("node", "peer"))
    return Welcome(incarnation, token, settings.REDIS_URL, peer_token, store_id())


def _token(kind: str, name: str, incarnation: int) -> str:
    return endpoints.sign(kind, f"{name}/{incarnation}")


def web_token() -> str:
    """What web shows to data servers."""
    return endpoints.sign("peer", "peer")


def roster() -> Roster:
    members = list(Node.objects.exclude(mode="retired"))
    tokens = [web_token(), *(_token("peer", node.name, node.joins) for node in members)]
    return Roster(set(map(token_digest, tokens)), {node.name: node.address for node in members})


def peer(node: Node, right: Literal["read", "write"], file: str) -> Peer:
    granted = ticket(_token("node", node.name, node.incarnation), right, file)
    return Peer(node.name, node.rack, node.address, node.state != "lost", granted)


def check_standing(subject: str) -> None:
    """A node's token ends when it is retired or starts again."""
    name, incarnation = subject.split("/")
    if not Node.objects.filter(name=name, joins=incarnation).exclude(mode="retired").exists():
        raise _dismissed(subject)


def roster_for(subject: str) -> Roster:
    """Every node asks all the time, so the roster itself serves to check its standing."""
    if token_digest(endpoints.sign("peer", subject)) not in (current := roster()).digests:
        raise _dismissed(subject)
    return current


def _dismissed(subject: str) -> RefusalError:
    return RefusalError(401, f"node {subject.partition('/')[0]} has been retired or replaced")


def find(name: str) -> Node:
    node = Node.objects.filter(name=name).first() if NAME.fullmatch(name) else None
    if node is None:
        raise Http404(f"there is no node {name}")
    return node


def steer(
    name: str, mode: NodeMode | None = None, rack: str | None = None, *, force: bool = False
) -> None:
    """A node is retired once its blocks are safe without it; with `force`, at once."""
    if find(name).mode == "retired" and mode != "retired":
        raise RefusalError(409, f"{name} is retired; join it again under another name")
    requests.submit(SteerNode(name, "retiring" if mode == "retired" and not force else mode, rack))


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
