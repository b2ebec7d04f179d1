"""Plumbing for the internal calls: msgpack bodies, signed tokens, and the database from asyncio."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import msgspec
from django.core import signing
from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, connection
from django.http import Http404
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from cluster.problems import CONTENT_TYPE, RefusalError, document, status_and_detail
from shoal.client.http import MSGPACK
from shoal.errors import Error
from shoal.protocol import limits

P = ParamSpec("P")
T = TypeVar("T")

# Each thread keeps its database connection.
_threads = ThreadPoolExecutor(8, "database")


def to_database(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    def call() -> T:
        try:
            return function(*args, **kwargs)
        except DatabaseError:
            connection.close()
            raise

    return _threads.submit(call)


async def in_database(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(to_database(function, *args, **kwargs))


def release_connection() -> None:
    """Call before a request waits or streams, because PostgreSQL has only so many."""
    if not connection.in_atomic_block:
        connection.close()


def route(method: str, path: str, handler: Callable[[Request], Awaitable[Any]]) -> Route:
    """The handler returns a response, bytes, or anything that msgpack can carry."""

    async def endpoint(request: Request) -> Response:
        try:
            answer = await handler(request)
        except (Error, Http404, OperationalError, InterfaceError, ClientDisconnect) as error:
            status, detail = status_and_detail(error)
            return Response(document(status, detail), status, media_type=CONTENT_TYPE)
        if isinstance(answer, Response):
            return answer
        content = answer if isinstance(answer, bytes) else msgspec.msgpack.encode(answer)
        return Response(content, media_type=MSGPACK)

    return Route(path, endpoint, methods=[method])


async def raw_body(request: Request, limit: int = limits.REQUEST) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise RefusalError(413, f"the request is larger than {limit // limits.MB} MB")
    return b"".join(chunks)


async def body(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(await raw_body(request), type=kind)
    except msgspec.DecodeError as error:
        raise RefusalError(422, f"bad request: {error}") from None


def bearer(request: Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def sign(kind: str, subject: str) -> str:
    """A token that stands for one job or node, and that needs no database to check."""
    return signing.Signer(salt=kind).sign(subject)


def signed_subject(request: Request, kind: str) -> str:
    try:
        return signing.Signer(salt=kind).unsign(bearer(request))
    except signing.BadSignature:
        raise RefusalError(401, f"this call needs a {kind}'s token") from None
