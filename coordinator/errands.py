"""Work that goes by the clock. Every coordinator does it; the database counts each step once."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from jobs import holds, retention, schedules, webhooks

log = logging.getLogger(__name__)

_EVERY = 1.0
_PRUNE_EVERY = 15.0


def start() -> None:
    for errand in (schedules.fire_due, webhooks.deliver_due, holds.sweep):
        _start(errand, _EVERY)
    _start(retention.prune, _PRUNE_EVERY)


def _start(errand: Callable[..., None], pause: float) -> None:
    threading.Thread(target=_repeat, args=(errand, pause), name="errand", daemon=True).start()


def _repeat(errand: Callable[..., None], pause: float) -> None:
    while True:
        time.sleep(pause)
        try:
            errand(timezone.now())
        except (OperationalError, InterfaceError):
            connection.close()
        except Exception:
            log.exception("%s failed, and will be tried again", errand.__name__)
            connection.close()
