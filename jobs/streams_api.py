"""REST for streams. A name may be a path, so it travels as `?name=`."""

from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema, Status

from accounts.access import user_of
from cluster.paging import Page, Paging
from jobs import streams
from jobs.models import Stream
from shoal.protocol.streams import Steer

router = Router(tags=["streams"])


class StreamOut(Schema):
    name: str
    job: str
    running: bool
    progress: dict[str, int | float | None]

    @staticmethod
    def resolve_running(stream: Stream) -> bool:
        return streams.is_running(stream.name)


@router.get("", response=Page[StreamOut])
def list_streams(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Stream.objects.defer("point"), "name")


@router.post("/{order}", response={204: None})
def steer(request: HttpRequest, order: Literal["stop", "refresh", "clear_late"], name: str) -> Any:
    """End the stream after its batch, reload its tables, or delete its late records."""
    streams.steer(user_of(request), Steer(name, order))
    return Status(204, None)


@router.delete("", response={204: None})
def delete_stream(request: HttpRequest, name: str) -> Any:
    """Forget a stopped stream's offsets, state and late records. Its output stays."""
    streams.steer(user_of(request), Steer(name, "delete"))
    return Status(204, None)
