"""Keep one runaway caller from taking a web process for itself."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable

from django.conf import settings
from starlette.requests import HTTPConnection

from shoal.protocol import limits

_CALLERS_KEPT = 10_000


class Rates:
    """Each caller may run `REQUEST_BURST` seconds ahead of a steady rate."""

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.rate, self._clock = rate, clock
        # When each caller's requests so far would have been made at the steady rate.
        self._paid_at: OrderedDict[int, float] = OrderedDict()

    def wait(self, caller: int) -> int:
        """Count a request and give 0, or give the seconds after which it would be taken."""
        now = self._clock()
        paid_at = max(now, self._paid_at.pop(caller, now))
        early = paid_at - now - limits.REQUEST_BURST
        self._paid_at[caller] = paid_at if early >= 0 else paid_at + 1 / self.rate
        if len(self._paid_at) > _CALLERS_KEPT:
            self._paid_at.popitem(last=False)
        return math.floor(early) + 1 if early >= 0 else 0


def caller_of(request: HTTPConnection) -> int:
    """By token or session first: behind a proxy, or on one machine, all have the same address."""
    token = request.headers.get("Authorization")
    session = request.cookies.get(settings.SESSION_COOKIE_NAME)
    return hash(token or session or (request.client and request.client.host))
