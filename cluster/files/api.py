"""REST for the block store."""

import re
from collections.abc import Generator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

import msgspec
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header
from ninja import Field, Query, Router, Schema, Status
from ninja.errors import HttpError
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from accounts.access import require, user_of
from accounts.authentication import authorise
from cluster.endpoints import in_database, release_connection, route
from cluster.files import catalogue, health, names, streams
from cluster.paging import Page, Paging
from cluster.problems import CONTENT_TYPE, document
from shoal.errors import UsageError
from shoal.protocol import files
from shoal.protocol.files import Entry
from shoal.protocol.options import parse_size
from shoal.storage.names import stored_path

router = Router(tags=["files"])

_RANGE = re.compile(r"bytes=([0-9]{0,19})-([0-9]{0,19})")


class FileOut(Schema):
    path: str
    type: Literal["file", "folder"]
    size: int
    modified: datetime
    files: int
    version: str | None
    block_size: int | None
    replicas: int | None


class MoveIn(Schema):
    to: str
    overwrite: bool = False


def describe(entry: Entry) -> FileOut:
    return FileOut(
        path=entry.path,
        type="file" if entry.id else "folder",
        size=entry.size,
        modified=datetime.fromtimestamp(entry.modified, UTC),
        files=entry.files,
        version=entry.id or None,
        block_size=entry.block_size or None,
        replicas=entry.replicas or None,
    )


def _page(path: str, paging: Paging) -> dict[str, Any]:
    start = (paging.cursor or "").encode(errors="replace").decode()
    found = list(islice(names.children(path, start), paging.limit + 1))
    following = None
    if len(found) > paging.limit:
        entry = found.pop()
        following = entry.path.rpartition("/")[2] + ("" if entry.id else "/")
    return {"items": list(map(describe, found)), "next": following}


@router.get("/files", response=Page[FileOut])
def list_root(request: HttpRequest, paging: Query[Paging]) -> Any:
    return _page("", paging)


@router.get("/files/{path:path}", response=Page[FileOut])
def read(request: HttpRequest, path: str, paging: Query[Paging]) -> Any:
    """A folder's listing, or a file's bytes, for which `Range` and `If-Range` are honoured."""
    path = stored_path(path)
    if (entry := names.stat(path)) is None:
        raise names.absent(path)
    return _download(request, path) if entry.id else _page(path, paging)


def _download(request: HttpRequest, path: str) -> HttpResponseBase:
    store = catalogue.own_store()
    version = store.hold(path)
    size, tag = version.entry.size, f'"{version.entry.id}"'
    asked = _RANGE.fullmatch(request.headers.get("Range", ""))
    if asked is None or not any(asked.groups()) or request.headers.get("If-Range", tag) != tag:
        asked, start, stop = None, 0, size
    elif asked[1]:
        start, stop = int(asked[1]), min(size, int(asked[2] or size) + 1)
    else:
        start, stop = max(0, size - int(asked[2])), size
    if asked and start >= stop:
        store.release(version.holder)
        problem = document(416, f"the file has {size:,} bytes")
        return HttpResponse(
            problem, CONTENT_TYPE, 416, headers={"Content-Range": f"bytes */{size}"}
        )

    def pieces() -> Generator[bytes | memoryview, None, None]:
        try:
            content = version.read(start, stop)
            first = next(content, b"")
            yield b""
            yield first
            yield from content
        finally:
            store.release(version.holder)

    # A file that cannot be read at all gets an error, rather than a response that breaks off.
    next(content := pieces())
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": content_disposition_header(True, path.rpartition("/")[2]),
        "Content-Length": str(stop - start),
        "ETag": tag,
    }
    if asked:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    kind, status = "application/octet-stream", 206 if asked else 200
    release_connection()
    return StreamingHttpResponse(streams.sent(content), kind, status, headers=headers)


@router.post("/files/{path:path}", response={204: None})
def move(request: HttpRequest, path: str, move: MoveIn) -> Any:
    """Give a file or folder another name."""
    names.move(files.Move(path, move.to, move.overwrite))
    return Status(204, None)


@router.delete("/files/{path:path}", response={204: None})
def remove(request: HttpRequest, path: str, recursive: bool = False) -> Any:
    names.remove(files.Remove(path, recursive))
    return Status(204, None)


@router.get("/fsck", response=dict[str, Any])
def fsck(request: HttpRequest, path: str = "", verify: bool = False) -> Any:
    """Whether every block has its replicas; with `verify`, after reading all of them."""
    require(user_of(request), catalogue.role_for(survey := files.Survey(path, verify)))
    return msgspec.to_builtins(health.survey(survey))


class UploadOptions(Schema):
    overwrite: bool = False
    block_size: str | None = Field(None, description="Such as `128MB`. By default, 64MB.")
    replicas: int | None = None


_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.put(
    "/files/{path:path}",
    response={201: FileOut},
    openapi_extra={"requestBody": {"content": _BYTES, "required": True}},
)
def put_file(request: HttpRequest, path: str, options: Query[UploadOptions]) -> Any:
    """Store the body as a file, which appears once it is whole and synced."""
    # This declares the call. `upload` answers it, before it can reach Django.
    raise HttpError(501, "uploads need Shoal's own server: `shoal web`")


async def upload(request: Request) -> Response:
    """Django would spool the whole body before it even checked who sent it."""
    await in_database(authorise, request)
    path = stored_path(request.path_params["path"])
    try:
        options = UploadOptions.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise UsageError("; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
    block_size = parse_size(options.block_size) if options.block_size else None
    store = catalogue.own_store()

    def copy() -> Entry | None:
        with store.create(path, block_size, options.replicas, overwrite=options.overwrite) as file:
            file.writelines(streams.received(request))
        return store.stat(path)

    if (entry := await streams.in_thread(copy)) is None:
        raise names.absent(path)
    return Response(describe(entry).model_dump_json(), 201, media_type="application/json")


upload_route = route("PUT", "/api/v1/files/{path:path}", upload)
