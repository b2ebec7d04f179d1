"""Both ways into a job: `connect()` from the user's process, or a program run on a node."""

from shoal.context.connection import connect
from shoal.context.context import Context

__all__ = ["Context", "connect"]
