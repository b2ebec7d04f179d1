"""Work queues: put, claim, settle. A claim is a lease on some items, on the database's clock."""

from django.db import connection, transaction
from django.db.models import Case, Count, F, Q, QuerySet, Sum, Value, When
from django.db.models.functions import Coalesce, Length, Now

from cluster.leases import check_ttl, from_now
from cluster.names import check_name
from cluster.paging import fitting
from jobs.models import Item, Queue
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.coordination import Claim, Counts, ItemRow, ItemState, Put, Settlement

_TABLE = Item._meta.db_table
SIZE = F("size") + Coalesce(Length("result"), 0)
_DUE = Q(due_at=None) | Q(due_at__lte=Now())


def items_of(name: str, state: ItemState | None = None) -> QuerySet[Item]:
    items = Item.objects.filter(queue=check_name(name))
    return items.filter(state=state) if state else items


def configure(name: str, max_attempts: int) -> None:
    if not 1 <= max_attempts <= 1000:
        raise UsageError(f"max_attempts must be from 1 to 1,000, not {max_attempts}")
    Queue.objects.update_or_create(name=check_name(name), defaults={"max_attempts": max_attempts})


def _check_batch(count: int) -> None:
    if count > limits.ITEMS_PER_CALL:
        raise UsageError(f"one call takes at most {limits.ITEMS_PER_CALL:,} items, not {count:,}")


def _check_size(text: str) -> None:
    if len(text) > limits.ITEM:
        raise UsageError(limits.ITEM_TOO_LARGE)


@transaction.atomic
def put(name: str, call: Put) -> int:
    """How many items were new. One whose key the queue has had, in any state, is dropped."""
    _check_batch(len(call.items))
    for item in call.items:
        _check_size(item.value)
        if item.key is not None and not (len(item.key) <= limits.ITEM_KEY and "\0" not in item.key):
            raise UsageError(f"a key is text of at most {limits.ITEM_KEY} characters")
    Queue.objects.get_or_create(name=check_name(name))
    if call.max_attempts is not None:
        configure(name, call.max_attempts)
    with connection.cursor() as cursor:
        cursor.executemany(
            f'INSERT INTO {_TABLE} (queue_id, "key", origin, place, size, "value", state, attempts,'
            " lapsed, claim, worker, error) VALUES (%s, %s, %s, %s, %s, %s, 'pending', 0, FALSE,"
            " '', '', '') ON CONFLICT DO NOTHING",
            [
                (name, item.key, call.origin, place, len(item.value), item.value)
                for place, item in enumerate(call.items)
            ],
        )
    return Item.objects.filter(origin=call.origin).count()


def _max_attempts(name: str) -> int:
    found = Queue.objects.filter(name=name).values_list("max_attempts", flat=True)
    return found.first() or limits.ITEM_ATTEMPTS


def _after_failure(most: int) -> Case:
    return Case(When(attempts__gte=most, then=Value("failed")), default=Value("pending"))


def _take_back_expired(name: str, most: int) -> None:
    items_of(name, "processing").filter(due_at__lte=Now()).update(
        state=_after_failure(most), lapsed=True, error="its claim ran out before it was finished"
    )


@transaction.atomic
def claim(name: str, call: Claim, worker: str) -> list[ItemRow]:
    """The oldest items that are ready, now marked as processing."""
    if call.n < 1:
        raise UsageError(f"claim takes at least one item, not {call.n}")
    _check_batch(call.n)
    until, most = from_now(check_ttl(call.ttl)), _max_attempts(check_name(name))
    _take_back_expired(name, most)
    claimed = Item.objects.filter(claim=call.id)
    if not claimed.exists():
        ready = items_of(name, "pending").filter(_DUE).select_for_update(skip_locked=True)
        found = ready.order_by("id").values_list("id", "size", "lapsed", "attempts")[: call.n]
        Item.objects.filter(pk__in=_batch(list(found), most)).update(
            state="processing",
            claim=call.id,
            worker=worker[:200],
            attempts=F("attempts") + 1,
            claimed_at=Now(),
            due_at=until,
        )
    return [row for row in rows(claimed) if row.state == "processing"]


def _batch(ready: list[tuple[int, int, bool, int]], most: int) -> list[int]:
    """An item that kills its worker must not get the rest of its batch set aside with it.

    So one whose claims keep running out makes its last two tries alone.
    """
    alone_from = max(most - 2, min(2, most - 1))
    suspects = (i for i, (*_, lapsed, tries) in enumerate(ready) if lapsed and tries >= alone_from)
    count = fitting((row[1] for row in ready), limits.ITEM_BATCH)
    return [row[0] for row in ready[: max(1, min(count, next(suspects, count)))]]


def rows(items: QuerySet[Item], limit: int | None = None) -> list[ItemRow]:
    found = items.order_by("id").values_list(*ItemRow.__struct_fields__)[:limit]
    return [ItemRow(*row) for row in found]


def page(name: str, state: ItemState | None, after: int) -> list[ItemRow]:
    """The items that follow this id, as many as fit in one answer."""
    items = items_of(name, state).filter(id__gt=after)
    sizes = items.order_by("id").values_list(SIZE, flat=True)[: limits.ITEMS_PER_CALL]
    return rows(items, fitting(sizes, limits.ITEM_BATCH))


def _standing(claim: str) -> QuerySet[Item]:
    # By claim alone, so that the database uses that index. No one can guess a claim's id.
    return Item.objects.filter(claim=claim, state="processing", due_at__gt=Now())


def extend(claim: str, ttl: float) -> bool:
    """False if nothing is left of the claim."""
    return bool(_standing(claim).update(due_at=from_now(check_ttl(ttl))))


def abandon(claim: str) -> None:
    """Its worker has died, so others need not wait for the claim to run out."""
    _standing(claim).update(due_at=Now())


def abandon_all(name: str, prefix: str) -> None:
    """As `abandon`, for each claim whose id starts so."""
    held = items_of(name, "processing").filter(claim__startswith=prefix, due_at__gt=Now())
    held.update(due_at=Now())


@transaction.atomic
def settle(name: str, settlements: list[Settlement]) -> list[bool]:
    """For each, whether it counts: it does only if its claim still stands."""
    _check_batch(len(settlements))
    most = _max_attempts(check_name(name))
    claimed = Item.objects.filter(claim__in={each.claim for each in settlements} - {""})
    found = claimed.annotate(runs=Q(due_at__gt=Now())).select_for_update().order_by("id")
    fields = found.values_list("id", "claim", "queue", "state", "runs", "lapsed", "result")
    current = {row[:3]: row[3:] for row in fields}
    counts, results = [], []
    for each in settlements:
        key = each.id, each.claim, name
        state, runs, lapsed, stored = current.get(key, ("", False, True, None))
        if state != "processing" or not runs:
            # A repeated call gets the answer of the first.
            settled = state == "done" or (state in ("pending", "failed") and not lapsed)
            counts.append(settled and stored == each.result)
            continue
        counts.append(True)
        current[key] = "done", False, False, each.result
        if each.result is None:
            due = from_now(min(max(0, each.delay), limits.LONGEST_TTL))
            error = each.error[: limits.ERROR_TEXT].replace("\0", "")
            Item.objects.filter(pk=each.id).update(
                state=_after_failure(most), lapsed=False, error=error, due_at=due
            )
        else:
            _check_size(each.result)
            results.append((each.result, each.id))
    with connection.cursor() as cursor:
        finish = f"UPDATE {_TABLE} SET state = 'done', error = '', result = %s WHERE id = %s"
        cursor.executemany(finish, results)
    return counts


def counts(name: str) -> Counts:
    if items_of(name, "processing").filter(due_at__lte=Now()).exists():
        _take_back_expired(name, _max_attempts(name))
    by_state = dict(items_of(name).values_list("state").annotate(Count("id")))
    unfinished = items_of(name).filter(state__in=("pending", "processing", "failed"))
    ready = Count("id", filter=Q(state="pending") & _DUE)
    return Counts(**by_state, **unfinished.aggregate(ready=ready, tries=Sum("attempts", default=0)))


def retry(name: str) -> int:
    """Give the items that were set aside all their attempts again."""
    fresh = {"state": "pending", "attempts": 0, "lapsed": False, "due_at": None, "claim": ""}
    return items_of(name, "failed").update(**fresh)


def delete(name: str) -> None:
    Queue.objects.filter(name=check_name(name)).delete()
