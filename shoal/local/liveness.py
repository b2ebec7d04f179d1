"""`python -m shoal.local.liveness`: a container's health check for a node or a coordinator.

It succeeds if a process on this host has lately shown that its loop turns.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

_VARIABLE = "SHOAL_HEALTH_FILE"
_STALE_AFTER = 15.0


def show() -> None:
    if path := os.environ.get(_VARIABLE):
        with suppress(OSError):
            Path(path).touch()


if __name__ == "__main__":
    file = Path(os.environ[_VARIABLE])
    sys.exit(not (file.exists() and time.time() - file.stat().st_mtime < _STALE_AFTER))
