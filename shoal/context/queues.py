"""A list of work items that any process can claim, and that each get exactly one result."""

import itertools
import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from msgspec import msgpack, structs

from shoal.client.job import JobClient
from shoal.client.keeper import process_name
from shoal.context import draining
from shoal.context.results import to_json
from shoal.dataset.session import Session
from shoal.errors import UsageError
from shoal.protocol.coordination import Claim, Counts, ItemRow, ItemState, NewItem, Put, Settlement
from shoal.protocol.plans import digest_of
from shoal.runtime import attempt

T = TypeVar("T")


@dataclass(frozen=True)
class Item:
    id: int
    key: str | None
    value: Any
    state: ItemState
    attempts: int
    claim: str = field(repr=False)
    claimed_at: datetime | None
    result: Any
    error: str


class Queue:
    """Values and results are stored as JSON. Tasks may capture a queue."""

    def __init__(self, name: str, session: Session | None = None) -> None:
        if not isinstance(name, str) or not name.strip(".") or "/" in name:
            raise UsageError(f"{name!r} cannot be a name: use letters, digits, '.', '-' and '_'")
        self.name = name
        self._session = session
        # A restarted driver repeats its puts, until a claim lets the outside world steer it.
        self._puts: Iterator[int] | None = itertools.count() if session else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Queue, (self.name,)

    @property
    def client(self) -> JobClient:
        return self._session.client if self._session else attempt.client_of_task()

    def call(self, verb: str, body: object, kind: type[T]) -> T:
        return self.client.call(f"/queues/{quote(self.name)}/{verb}", body, kind)

    def configure(self, max_attempts: int) -> None:
        """Set how often an item is tried before it is set aside."""
        self.call("put", Put(secrets.token_hex(16), [], max_attempts), int)

    def put(self, value: Any, key: str | int | None = None) -> bool:
        """Add an item. False if the queue has had one with this key, even a finished one."""
        return bool(self.put_many([value], lambda _: key))

    def put_many(self, values: Iterable[T], key: Callable[[T], Any] | None = None) -> int:
        """Add items, each under `key(value)` if that is given. Returns how many were new."""
        items = (NewItem(draining.as_json(v), _key(key and key(v))) for v in values)
        chunks = draining.chunks(items, lambda item: len(item.value))
        return sum(self.call("put", Put(self._origin(chunk), chunk), int) for chunk in chunks)

    def _origin(self, items: list[NewItem]) -> str:
        if self._puts is None or self._session is None or self._session.in_round:
            return secrets.token_hex(16)
        job = self.client.briefing
        call = job.started_at, job.seed, self.name, next(self._puts), items
        return digest_of(msgpack.encode(call))

    def claim(self, n: int = 1, ttl: float = 30) -> list[Item]:
        """Mark up to `n` of the oldest items as processing, for `ttl` seconds. It does not wait."""
        self._puts = None
        call = Claim(secrets.token_hex(16), float(ttl), n, process_name())
        return list(map(_item, self.call("claim", call, list[ItemRow])))

    def extend(self, item: Item, ttl: float = 30) -> bool:
        """Keep the item, and all that were claimed with it, for `ttl` seconds from now."""
        return self.client.call("/claims/renew", Claim(item.claim, float(ttl)), bool)

    def finish(self, item: Item, result: Any = None) -> bool:
        """Store the item's result. False, and nothing is stored, if the claim no longer stands."""
        return self.finish_many([(item, result)])[0]

    def finish_many(self, results: Iterable[tuple[Item, Any]]) -> list[bool]:
        """`finish` for each `(item, result)`, in few calls."""
        return self.settle(Settlement(i.id, i.claim, draining.as_json(r)) for i, r in results)

    def fail(self, item: Item, error: object = "", delay: float = 0) -> bool:
        """Have the item tried again after `delay` seconds, or set aside after its last attempt."""
        return self.settle([Settlement(item.id, item.claim, None, str(error), float(delay))])[0]

    def settle(self, settlements: Iterable[Settlement]) -> list[bool]:
        if mask := self.client.mask:
            settlements = (structs.replace(each, error=mask(each.error)) for each in settlements)
        chunks = draining.chunks(settlements, lambda each: len(each.result or each.error))
        return [counts for chunk in chunks for counts in self.call("settle", chunk, list[bool])]

    def process(
        self,
        function: Callable[[Any], Any],
        *,
        batch: int | None = None,
        ttl: float = 30,
        workers: int | None = None,
    ) -> dict[str, int]:
        """Store `function(value)` for every item, across the cluster. Returns `counts()`.

        Each worker claims `batch` items at a time; by default, about a quarter second's work.
        """
        if self._session is None:
            raise UsageError("a task cannot run actions such as `process`; only the driver can")
        draining.drain(self._session, self, function, batch, float(ttl), workers)
        return self.counts()

    def counts(self) -> dict[str, int]:
        """How many items are `pending`, `processing`, `done`, and `failed` for good."""
        counts = self.call("counts", None, Counts)
        return {name: getattr(counts, name) for name in ("pending", "processing", "done", "failed")}

    def items(self, state: ItemState | None = None) -> Iterator[Item]:
        """The items in the order that they were put; with `state`, only those in it."""
        after = 0
        while rows := self.call("items", (state, after), list[ItemRow]):
            yield from map(_item, rows)
            after = rows[-1].id

    def results(self) -> Iterator[tuple[Any, Any]]:
        """`(value, result)` for each finished item."""
        return ((item.value, item.result) for item in self.items("done"))

    def retry(self) -> int:
        """Put back the items that were set aside. Returns how many."""
        return self.call("retry", None, int)

    def delete(self) -> None:
        """Delete the queue, with all its items, keys and results."""
        if self._session is None:
            self.call("delete", None, type(None))
        else:
            # A restarted driver must not delete what it has put and finished since.
            self._session.recorded(
                f"delete queue {self.name}", lambda: self.call("delete", None, type(None))
            )


def _key(key: object) -> str | None:
    return key if key is None or isinstance(key, str) else to_json(key)


def _item(row: ItemRow) -> Item:
    value, result = json.loads(row.value), json.loads(row.result or "null")
    return Item(
        row.id,
        row.key,
        value,
        row.state,
        row.attempts,
        row.claim,
        row.claimed_at,
        result,
        row.error,
    )
