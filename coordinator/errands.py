"""Work that goes by the clock. Every coordinator does it; the database counts each step once."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import compress
from typing import Any

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from cluster.files.holds import unwanted_files
from jobs import holds, retention, schedules, totals, webhooks

log = logging.getLogger(__name__)

Errand = Callable[[datetime], None]

_LOOK_EVERY = 1.0
_PRUNE_EVERY = 15.0
# An errand that is looked for also runs this often, which is what finds a lapsed hold.
_AT_LEAST_EVERY = 60.0


def start() -> None:
    # Each with the rows that show that it has work.
    errands: dict[Errand, list[QuerySet[Any]]] = {
        schedules.fire_due: [schedules.overdue(Now()), schedules.with_waiting_times()],
        webhooks.deliver_due: [webhooks.overdue(Now())],
        holds.sweep: [holds.outlived(), unwanted_files()],
        retention.prune: [],
        totals.settle: [],
    }
    signs = []
    for errand, finding in errands.items():
        _start(
            _repeat,
            errand,
            wanted := threading.Event(),
            _AT_LEAST_EVERY if finding else _PRUNE_EVERY,
        )
        signs += [(rows, wanted) for rows in finding]
    _start(_look, signs)


def _start(loop: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=loop, args=arguments, name="errand", daemon=True).start()


def _repeat(errand: Errand, wanted: threading.Event, pause: float) -> None:
    while True:
        wanted.wait(pause)
        wanted.clear()
        with _surviving(errand.__name__):
            errand(timezone.now())


def _look(signs: list[tuple[QuerySet[Any], threading.Event]]) -> None:
    """With one query, compiled once, because building queries costs far more than running them."""
    compiled = [rows.values("pk").query.sql_with_params() for rows, _ in signs]
    statement = "SELECT " + ", ".join(f"EXISTS({query})" for query, _ in compiled)
    parameters = [value for _, values in compiled for value in values]
    while True:
        time.sleep(_LOOK_EVERY)
        with _surviving("looking for errands"), connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            for _, wanted in compress(signs, cursor.fetchone()):
                wanted.set()


@contextmanager
def _surviving(what: str) -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError):
        connection.close()
    except Exception:
        log.exception("%s failed, and will be tried again", what)
        connection.close()
