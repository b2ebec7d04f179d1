"""Work that goes by the clock. Every coordinator does it; the database counts each step once."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime
from itertools import starmap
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
_AT_LEAST_EVERY = 15.0


def start() -> None:
    # Each with the rows that show that it has work.
    errands: dict[Errand, list[QuerySet[Any]]] = {
        schedules.fire_due: [schedules.overdue(Now()), schedules.with_waiting_times()],
        webhooks.deliver_due: [webhooks.overdue(Now())],
        holds.sweep: [holds.outlived(), unwanted_files()],
        retention.prune: [],
        totals.settle: [],
    }
    for arguments in errands.items():
        threading.Thread(target=_repeat, args=arguments, name="errand", daemon=True).start()


def _repeat(errand: Errand, signs: list[QuerySet[Any]]) -> None:
    queries: list[tuple[str, Any]] = []
    regular = time.monotonic() + _AT_LEAST_EVERY
    while True:
        time.sleep(_LOOK_EVERY if signs else _AT_LEAST_EVERY)
        try:
            # Compiled once: building them each second would be most of an idle cluster's work.
            queries = queries or [rows.values("pk")[:1].query.sql_with_params() for rows in signs]
            if time.monotonic() >= regular or any(starmap(_finds_a_row, queries)):
                regular = time.monotonic() + _AT_LEAST_EVERY
                errand(timezone.now())
        except (OperationalError, InterfaceError):
            connection.close()
        except Exception:
            log.exception("%s failed, and will be tried again", errand.__name__)
            connection.close()


def _finds_a_row(statement: str, parameters: Any) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return bool(cursor.fetchall())
