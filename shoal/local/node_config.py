"""How a node is started."""

import os
import sys
from pathlib import Path

import msgspec

# The configuration travels in the environment, because a command line shows its token to all.
_VARIABLE = "SHOAL_NODE"
# A node holds no credentials but its own, and Celery would load Django if it saw its settings.
_WITHHELD = (
    "DJANGO_SETTINGS_MODULE",
    "DATABASE_URL",
    "REDIS_URL",
    "SHOAL_SECRET_KEY",
    "SHOAL_ADMIN_PASSWORD",
    "SHOAL_TOKEN",
    "SHOAL_JOIN_TOKEN",
)
# The exit code of a node that the cluster has sent away, which is not to be started again.
DISMISSED = 3


class NodeConfig(msgspec.Struct):
    url: str
    join_token: str
    name: str
    rack: str
    slots: int
    memory: int
    host: str
    folder: str
    # The data server's; 0 picks a free one.
    port: int = 0
    # The most bytes of blocks that it keeps.
    disk: int | None = None

    @property
    def blocks(self) -> Path:
        return Path(self.folder, "blocks")

    @property
    def member_file(self) -> Path:
        """Exists once the node has joined, and holds its rack."""
        return Path(self.folder, "member")

    @property
    def scratch(self) -> Path:
        return Path(self.folder, "scratch")

    @property
    def ready_file(self) -> Path:
        """Holds the node's process id once it takes work."""
        return Path(self.folder, "ready")

    def command(self) -> tuple[list[str], dict[str, str]]:
        environment = {name: text for name, text in os.environ.items() if name not in _WITHHELD}
        environment[_VARIABLE] = msgspec.json.encode(self).decode()
        return [sys.executable, "-P", "-m", "shoal.node"], environment

    @classmethod
    def from_environment(cls) -> "NodeConfig":
        return msgspec.json.decode(os.environ.pop(_VARIABLE), type=cls)
