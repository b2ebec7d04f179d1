"""Answers the block store's calls, whether they come over HTTP or from within web."""

from django.http import Http404
from msgspec import msgpack

from accounts.models import Role
from cluster import endpoints, nodes
from cluster.files import health, names, uploads
from cluster.files.holds import Caller
from cluster.models import Block, File, Hold, Node
from shoal.client.blocks.link import Link
from shoal.client.blocks.store import BlockStore
from shoal.protocol import files
from shoal.protocol.files import Entry, FileCall, Layout


def role_for(call: FileCall) -> Role:
    """Verifying changes nothing that a user stored, but has every node read all its blocks."""
    if isinstance(call, files.DeleteUnknown):
        return Role.ADMIN
    verifies = isinstance(call, files.Survey) and call.verify
    return Role.SUBMITTER if verifies or isinstance(call, files.Changing) else Role.VIEWER


def answer(call: FileCall, caller: Caller) -> object:
    match call:
        case files.Stat():
            return names.stat_and_hold(call, caller)
        case files.ListFolder():
            return names.list_folder(call)
        case files.ListInputs():
            return names.list_inputs(call, caller)
        case files.Usage():
            return names.usage(call)
        case files.Locate():
            return _locate(call, caller)
        case files.FindPayload():
            return _find_payload(call.digest, caller)
        case files.Survey():
            return health.survey(call)
        case files.FindBlindNodes():
            return health.blind_nodes(call)
        case files.Extend():
            return uploads.extend(call, caller)
        case files.Balance():
            return health.balance()
        case files.DeleteUnknown():
            return health.delete_unknown()
        case files.Release():
            caller.holds(call.holder).delete()
        case files.Publish():
            uploads.publish(call, caller)
        case files.CommitFolder():
            uploads.commit_folder(call, caller)
        case files.Move():
            names.move(call)
        case files.Remove():
            names.remove(call)
    return None


def _locate(call: files.Locate, caller: Caller) -> Layout:
    if call.holder:
        caller.renew(call.holder)
    holders = list(
        Block.objects.filter(file=call.id).order_by("index").values_list("nodes", flat=True)
    )
    if not holders:
        raise Http404("the file was removed, and its blocks are gone")
    members = Node.objects.filter(incarnation__gt=0).exclude(mode="retired")
    return Layout(holders, [nodes.peer(node, "read", call.id) for node in members])


def _find_payload(key: str, caller: Caller) -> Entry:
    """A resumed job reads what its predecessors stored. Another job's copy may go at any time."""
    holds = Hold.objects.filter(holder=files.PAYLOADS, label=key, file__whole=True)
    for some in (holds.filter(job=caller.job), holds):
        for entry in names.entries(File.objects.filter(pk__in=some.values("file")[:1])):
            return entry
    raise Http404(f"there is no payload {key}")


def own_store() -> BlockStore:
    """For web's own transfers. It blocks, so use it in a thread."""

    def send(call: FileCall) -> bytes:
        return msgpack.encode(endpoints.to_database(answer, call, Caller()).result())

    return BlockStore(Link(send))
