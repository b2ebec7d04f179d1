"""In `shoal up --demo`: kill a node, so that a newcomer sees recovery."""

import os
import signal
from contextlib import suppress

from django.conf import settings

from cluster.models import Node
from cluster.problems import RefusalError
from shoal.local.home import Home, read_json


def kill(node: Node) -> None:
    """`shoal up` starts it again, with nothing of what it held."""
    pids = (read_json(Home.current().cluster_file) or {}).get("pids", {}) if settings.DEMO else {}
    if not node.name.startswith("node-") or node.name not in pids:
        raise RefusalError(409, "only the nodes of `shoal up --demo` can be killed from here")
    with suppress(ProcessLookupError):
        os.killpg(pids[node.name], signal.SIGKILL)
