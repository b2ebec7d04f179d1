"""When cycles are collected. Records are many small containers, and seldom cyclic."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_EVERY = 1.0
# With a large heap, sweeps are spaced so that they take at most this share of the time.
_SHARE = 0.01

_due = 0.0


def sweep() -> None:
    """Runners seldom collect by themselves, so long-lived ones sweep between pieces of work."""
    global _due
    started = time.monotonic()
    if _due and started >= _due:
        gc.collect()
    if started >= _due:
        now = time.monotonic()
        _due = now + max(_EVERY, (now - started) / _SHARE)


@contextmanager
def paused() -> Iterator[None]:
    """While a result is built, collections would go over it again and again, and free nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
