"""`python -m coordinator`: lead the cluster, or stand by to."""

import gc
import signal
import sys
import time

import django

django.setup()

from django.conf import settings  # noqa: E402

from cluster import leases, schema  # noqa: E402
from coordinator import errands  # noqa: E402
from coordinator.loop import Coordinator  # noqa: E402
from coordinator.store import DatabaseStore  # noqa: E402
from coordinator.transport import RedisTransport  # noqa: E402
from shoal.local import liveness  # noqa: E402

schema.await_known()
# Reads like the time of day, for history, but never jumps.
_origin = time.time() - time.monotonic()
coordinator = Coordinator(
    DatabaseStore(), RedisTransport(), lambda: _origin + time.monotonic(), settings.REPAIR_AFTER
)
errands.start()
gc.freeze()
gc.set_threshold(50_000, 20, 100)
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    while True:
        coordinator.tick()
        liveness.show()
except KeyboardInterrupt:
    if coordinator.epoch:
        leases.expire(leases.LEADER, coordinator.epoch)
    sys.exit()
