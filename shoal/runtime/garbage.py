"""Runners seldom collect cycles by themselves, so long-lived ones sweep between pieces of work."""

import gc
import time

_EVERY = 1.0
# With a large heap, sweeps are spaced so that they take at most this share of the time.
_SHARE = 0.01

_due = 0.0


def sweep() -> None:
    global _due
    started = time.monotonic()
    if _due and started >= _due:
        gc.collect()
    if started >= _due:
        now = time.monotonic()
        _due = now + max(_EVERY, (now - started) / _SHARE)
