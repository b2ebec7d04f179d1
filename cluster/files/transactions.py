"""Changes to the catalogue happen one at a time, and those that are acknowledged are on disk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from django.db import connection, transaction
from django.db.models import F

from cluster.models import Store

T = TypeVar("T")


def store_id() -> str:
    return Store.objects.get_or_create(pk=1)[0].identity


@contextmanager
def changing(*, durable: bool = True) -> Iterator[None]:
    """SQLite is otherwise set to sync only now and then, which a power cut would show."""
    sync = durable and connection.vendor == "sqlite" and not connection.in_atomic_block
    if sync:
        _set_synchronous("FULL")
    try:
        with transaction.atomic():
            # Writing the one row locks it until the commit.
            while not Store.objects.update(turn=F("turn")):
                store_id()
            yield
    finally:
        if sync:
            _set_synchronous("NORMAL")


def _set_synchronous(level: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA synchronous={level}")


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Few enough for one statement's parameters."""
    return (items[start : start + 500] for start in range(0, len(items), 500))
