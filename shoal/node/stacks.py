"""A runner's current stack, on request.

A signal makes `faulthandler` write it, which needs neither the interpreter's lock nor the right
to trace processes.
"""

import faulthandler
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

_SIGNAL = signal.SIGUSR2
_PATIENCE = 3.0

# For each job and attempt or driver that is running: its runner's pid and scratch folder.
running: dict[tuple[str, str], tuple[int, str]] = {}


def _file(scratch: str, job: str, pid: int) -> Path:
    return Path(scratch, job, f"stack-{pid}")


def offer(scratch: str, job: str) -> None:
    """In the runner."""
    path = _file(scratch, job, os.getpid())
    # The file's existence says that the signal is safe to send.
    signal.signal(_SIGNAL, lambda *_: None)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        faulthandler.register(_SIGNAL, path.open("a"), all_threads=True)


def stack_of(job: str, source: str) -> str | None:
    """None if it has not started yet, or has just ended."""
    with suppress(KeyError, OSError):
        pid, scratch = running[job, source]
        path, text = _file(scratch, job, pid), ""
        os.truncate(path, 0)
        os.kill(pid, _SIGNAL)
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            time.sleep(0.05)
            text, before = path.read_text(errors="replace"), text
            if text and text == before:
                return text
    return None
