"""One supervised process, which leads its own group and is started again when it dies."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from shoal.local.node_config import DISMISSED
from shoal.local.tether import Tether

_LOG_PART = 10 << 20
_STEADY_AFTER = 10.0
_LONGEST_PAUSE = 3.0
_LONGEST_FREEZE = 5.0


@dataclass
class Supervised:
    name: str
    command: list[str]
    environment: dict[str, str]
    log: Path
    descriptors: tuple[int, ...] = ()
    _process: subprocess.Popen[bytes] = field(init=False)
    _tether: Tether = field(init=False)
    _started: float = 0.0
    _pause: float = 0.0
    _seen_running: float = 0.0

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self.descriptors,
                start_new_session=True,
            )
        self._tether = Tether(self._process.pid)
        self._started = self._seen_running = time.monotonic()

    def end_if_frozen(self) -> None:
        if self.exit_code is not None or psutil.Process(self.pid).status() != psutil.STATUS_STOPPED:
            self._seen_running = time.monotonic()
        elif time.monotonic() - self._seen_running > _LONGEST_FREEZE:
            self.stop()

    def revive(self) -> bool:
        """Start it again if it has died, less eagerly each time that it dies young."""
        if self.exit_code in (None, DISMISSED):
            return False
        self._tether.cut()
        age = time.monotonic() - self._started
        if age < self._pause:
            return False
        self._pause = 0 if age > _STEADY_AFTER else min(_LONGEST_PAUSE, 2 * self._pause + 0.25)
        self.start()
        return True

    def stop(self) -> None:
        """Every part is built to be killed, so there is no gentler way to get wrong."""
        self._tether.cut()
        self._process.wait()

    def trim_log(self) -> None:
        """The process appends, so it carries on at the start of the emptied file."""
        with suppress(FileNotFoundError):
            if self.log.stat().st_size > _LOG_PART:
                shutil.copyfile(self.log, self.log.with_suffix(".old.log"))
                os.truncate(self.log, 0)

    def last_words(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
