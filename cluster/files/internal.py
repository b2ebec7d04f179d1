"""The block store's calls from jobs, commands and nodes; and the relay of blocks for outsiders."""

import hmac
from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal

from django.db import connection
from django.http import Http404
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from accounts.authentication import authorise
from accounts.models import Role
from cluster import nodes
from cluster.endpoints import bearer, body, in_database, route, signed_subject
from cluster.files import catalogue, health, streams
from cluster.files.holds import Caller
from cluster.internal import require_node
from cluster.problems import RefusalError
from shoal.client import peers
from shoal.protocol import files, limits
from shoal.protocol.blocks import Inventory, Roster
from shoal.protocol.files import FileCall, file_of

# Refuses a call that this job may no longer make.
CheckJob = Callable[[str, FileCall], None]


async def answer(check_job: CheckJob, request: Request) -> object:
    try:
        job, user = signed_subject(request, "job"), None
    except RefusalError:
        job, user = "", await in_database(authorise, request, Role.VIEWER)
    call: FileCall = await body(request, FileCall)  # type: ignore[arg-type]
    role = catalogue.role_for(call)
    if role == Role.ADMIN or (user and role != Role.VIEWER):
        await in_database(authorise, request, role)
    elif job and not isinstance(call, files.Locate | files.FindPayload | files.Release):
        # Those three need an id that the job was given earlier.
        await in_database(check_job, job, call)
    if not isinstance(call, files.Survey | files.Balance | files.DeleteUnknown):
        return await in_database(catalogue.answer, call, Caller(job))

    def slowly() -> object:
        try:
            return catalogue.answer(call, Caller(job))
        finally:
            connection.close()

    return await streams.in_thread(slowly)


async def relay(request: Request) -> Response:
    """Pass a request on to a node, for a client that reaches only web."""
    name, kind, block = (request.path_params[part] for part in ("node", "kind", "block"))
    right: Literal["read", "write"] = (
        "read" if request.method == "GET" or kind == "checks" else "write"
    )
    try:
        peer = await in_database(lambda: nodes.peer(nodes.find(name), right, file_of(block)))
    except Http404:
        # Only a ticket's holder may learn which nodes there are.
        peer = None
    if peer is None or not hmac.compare_digest(bearer(request).encode(), peer.ticket.encode()):
        raise RefusalError(401, "this call needs a ticket")
    path = f"/{kind}/{block}" + (f"?{request.url.query}" if request.url.query else "")
    length = int(request.headers.get("Content-Length", 0))
    stack = ExitStack()

    def ask() -> Any:
        sending = peer.address, peer.ticket, request.method, path, streams.received(request), length
        return stack.enter_context(peers.ask(*sending))

    def pieces() -> Generator[bytes, None, None]:
        with stack:
            yield from iter(lambda: answered.read(limits.MB), b"")

    try:
        answered = await streams.in_thread(ask)
    except peers.PEER_ERRORS as error:
        return Response(str(error), getattr(error, "status", 502))
    return StreamingResponse(streams.sent(pieces()))


async def roster(request: Request) -> Roster:
    return await in_database(nodes.roster_for, signed_subject(request, "node"))


async def inventory(request: Request) -> list[str]:
    await require_node(request)
    found = await body(request, Inventory)
    return await in_database(health.take_inventory, request.path_params["store"], found)


def routes(check_job: CheckJob) -> list[Route]:
    return [
        route("POST", "/files", partial(answer, check_job)),
        *(route(verb, "/relay/{node}/{kind}/{block}", relay) for verb in ("GET", "PUT", "POST")),
        route("GET", "/nodes/roster", roster),
        route("POST", "/nodes/inventory/{store}", inventory),
    ]
