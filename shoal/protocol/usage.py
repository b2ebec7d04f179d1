"""A node's use of its machine. The latest samples are kept in Redis, which may lose them."""

from msgspec import Struct


def usage_stream(node: str) -> str:
    return f"shoal:usage:{node}"


class Usage(Struct):
    """`cpu` is in cores and `memory` in bytes, for the node with all its runners."""

    cpu: float
    memory: int
    disk_used: int
    disk_total: int
