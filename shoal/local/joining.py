"""What `shoal node --join` works out for itself."""

import fcntl
import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

from shoal.errors import ClusterError, UsageError
from shoal.local.home import Home

# Marks a folder whose node was named by default; locked for as long as that node runs.
_CLAIM = "unnamed"


def address_towards(url: str) -> str:
    """This machine's address on the network that leads to the server. Nothing is sent."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError(f"--join takes the cluster's web address, such as http://{url}")
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((parts.hostname, 80))
            return str(probe.getsockname()[0])
    except OSError as error:
        raise ClusterError(f"cannot reach {parts.hostname}: {error.strerror}") from None


def default_name(home: Home) -> str:
    """The name of a node that ran here and has stopped, so that its blocks return; else the host's.

    Containers get a new host name each time that they are made, but keep their volume.
    """
    for claim in sorted(home.path.glob(f"nodes/*/{_CLAIM}")):
        if _claim(claim):
            return claim.parent.name
    name = socket.gethostname()
    home.make()
    home.node(name).mkdir(mode=0o700, parents=True, exist_ok=True)
    _claim(home.node(name) / _CLAIM)
    return name


def _claim(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    # The node that this process becomes keeps the lock.
    os.set_inheritable(descriptor, True)
    return True
