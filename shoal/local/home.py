"""The folder that holds all of Shoal's state on this machine."""

import fcntl
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from platformdirs import user_data_path

from shoal.errors import ClusterError


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        return cls(Path(os.environ.get("SHOAL_HOME") or user_data_path("shoal")).absolute())

    @property
    def cluster_file(self) -> Path:
        return self.path / "cluster.json"

    @property
    def login_file(self) -> Path:
        return self.path / "login.json"

    def node(self, name: str) -> Path:
        return self.path / "nodes" / name

    def log(self, name: str) -> Path:
        self.make()
        (self.path / "logs").mkdir(exist_ok=True)
        return self.path / "logs" / f"{name}.log"

    def make(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ClusterError(f"cannot use {self.path} as SHOAL_HOME: {error.strerror}") from None

    def lock(self, name: str, *, shared: bool = False, wait: bool = False) -> IO[bytes] | None:
        """Held until the file is closed or the process dies. None if it is taken."""
        self.make()
        file = (self.path / f"{name}.lock").open("ab")
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_locked(self, name: str) -> bool:
        probe = self.lock(name, shared=True)
        if probe:
            probe.close()
        return probe is None


def write_private(path: Path, value: Any) -> None:
    """Replace a JSON file in one step. Only its owner can read it."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as file:
        json.dump(value, file, indent=2)
    os.replace(file.name, path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
