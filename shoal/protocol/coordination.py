"""The bodies of the calls about locks and queues. Each call is safe to repeat."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

ItemState = Literal["pending", "processing", "done", "failed"]


class Acquire(Struct):
    """`ticket` is unique to one wait for a lock: it keeps the caller's place in the line."""

    name: str
    ticket: str
    process: str
    ttl: float
    wait: float


class Acquired(Struct):
    """With no token, `holder` says who has the lock instead."""

    token: int | None
    holder: str


class Held(Struct):
    name: str
    token: int
    ttl: float


class NewItem(Struct, array_like=True):
    """Values and results are JSON text."""

    value: str
    key: str | None = None


class Put(Struct):
    """`origin` is unique to the call. `max_attempts` changes the queue's own."""

    origin: str
    items: list[NewItem]
    max_attempts: int | None = None


class Claim(Struct):
    id: str
    ttl: float
    n: int = 1
    process: str = ""


class ItemRow(Struct, array_like=True):
    id: int
    key: str | None
    value: str
    state: ItemState
    attempts: int
    claim: str
    claimed_at: datetime | None
    result: str | None
    error: str


class Settlement(Struct, array_like=True):
    """An item's result or, with none, its error and the seconds until its next try."""

    id: int
    claim: str
    result: str | None
    error: str = ""
    delay: float = 0.0


class Counts(Struct):
    """How many items are in each state."""

    pending: int = 0
    processing: int = 0
    done: int = 0
    failed: int = 0
    # How many a claim could take now; and the attempts made at those that are not done.
    ready: int = 0
    tries: int = 0
