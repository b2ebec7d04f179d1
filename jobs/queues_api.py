"""REST for work queues."""

import json
import secrets
from datetime import datetime
from typing import Annotated, Any

from django.http import Http404, HttpRequest
from msgspec.structs import asdict
from ninja import Field, Query, Router, Schema, Status

from accounts.access import user_of
from cluster.names import check_name
from cluster.paging import Page, Paging
from cluster.problems import RefusalError
from jobs import queues
from jobs.models import Item, Queue
from shoal.errors import UsageError
from shoal.protocol.coordination import Claim, ItemState, NewItem, Put, Settlement

router = Router(tags=["queues"])

ClaimId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class QueueIn(Schema):
    max_attempts: int


class QueueOut(QueueIn):
    name: str
    pending: int
    processing: int
    done: int
    failed: int


class NewItemIn(Schema):
    value: Any
    key: str | None = None


class PutIn(Schema):
    items: list[NewItemIn]


class PutOut(Schema):
    added: int


class ItemOut(Schema):
    id: int
    key: str | None
    value: Any
    state: ItemState
    attempts: int
    worker: str
    claimed_at: datetime | None
    result: Any
    error: str

    @staticmethod
    def resolve_value(item: Item) -> Any:
        return json.loads(item.value)

    @staticmethod
    def resolve_result(item: Item) -> Any:
        return json.loads(item.result or "null")


class ClaimIn(Schema):
    n: int = 1
    ttl: float = 30


class ClaimOut(Schema):
    claim: str
    items: list[ItemOut]


class ExtendIn(Schema):
    claim: ClaimId
    ttl: float = 30


class ResultIn(Schema):
    id: int
    result: Any = None


class FinishIn(Schema):
    claim: ClaimId
    items: list[ResultIn]


class FailIn(Schema):
    claim: ClaimId
    id: int
    error: str = ""
    delay: float = 0


def _text(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _described(queue: Queue) -> dict[str, Any]:
    counts = asdict(queues.counts(queue.name))
    return {"name": queue.name, "max_attempts": queue.max_attempts, **counts}


def _settle(name: str, settlements: list[Settlement]) -> Status[None]:
    counted = queues.settle(name, settlements)
    if refused := [str(s.id) for s, counts in zip(settlements, counted, strict=True) if not counts]:
        raise RefusalError(409, f"the claim no longer stands for items {', '.join(refused)}")
    return Status(204, None)


@router.get("", response=Page[QueueOut])
def list_queues(request: HttpRequest, paging: Query[Paging]) -> Any:
    page = paging.page(Queue.objects.all(), "name")
    return page | {"items": list(map(_described, page["items"]))}


@router.get("/{name}", response=QueueOut)
def get_queue(request: HttpRequest, name: str) -> Any:
    for queue in Queue.objects.filter(name=check_name(name)):
        return _described(queue)
    raise Http404(f"there is no queue {name}")


@router.put("/{name}", response=QueueOut)
def set_queue(request: HttpRequest, name: str, body: QueueIn) -> Any:
    """Make or change a queue: how often an item is tried before it is set aside."""
    queues.configure(name, body.max_attempts)
    return get_queue(request, name)


@router.delete("/{name}", response={204: None})
def delete_queue(request: HttpRequest, name: str) -> Any:
    """Delete it, with all its items, keys and results."""
    queues.delete(name)
    return Status(204, None)


@router.post("/{name}/items", response={201: PutOut})
def put(request: HttpRequest, name: str, body: PutIn) -> Any:
    """Add items, making the queue if need be. One whose key it has had is dropped."""
    items = [NewItem(_text(item.value), item.key) for item in body.items]
    return Status(201, {"added": queues.put(name, Put(secrets.token_hex(16), items))})


@router.get("/{name}/items", response=Page[ItemOut])
def list_items(
    request: HttpRequest, name: str, paging: Query[Paging], state: ItemState | None = None
) -> Any:
    return paging.page(queues.items_of(name, state), "id", queues.SIZE)


@router.post("/{name}/claim", response=ClaimOut)
def claim(request: HttpRequest, name: str, body: ClaimIn | None = None) -> Any:
    """Mark up to `n` items as processing, for `ttl` seconds."""
    body = body or ClaimIn()
    call = Claim(secrets.token_hex(16), body.ttl, body.n)
    queues.claim(name, call, user_of(request).username)
    return {"claim": call.id, "items": list(Item.objects.filter(claim=call.id).order_by("id"))}


@router.post("/{name}/extend", response={204: None})
def extend(request: HttpRequest, name: str, body: ExtendIn) -> Any:
    """Keep a claim for `ttl` seconds from now. 409 if it no longer stands."""
    if not queues.extend(body.claim, body.ttl):
        raise RefusalError(409, "the claim no longer stands")
    return Status(204, None)


@router.post("/{name}/finish", response={204: None})
def finish(request: HttpRequest, name: str, body: FinishIn) -> Any:
    """Store results. 409 names the items whose claim no longer stands; the others are stored."""
    return _settle(name, [Settlement(i.id, body.claim, _text(i.result)) for i in body.items])


@router.post("/{name}/fail", response={204: None})
def fail(request: HttpRequest, name: str, body: FailIn) -> Any:
    """Have an item tried again after `delay` seconds, or set aside after its last attempt."""
    return _settle(name, [Settlement(body.id, body.claim, None, body.error, body.delay)])


@router.post("/{name}/retry", response=PutOut)
def retry(request: HttpRequest, name: str) -> Any:
    """Put back the items that were set aside."""
    return {"added": queues.retry(name)}
